#![doc = include_str!("../README.md")]

mod builder;
mod catalog;
mod clock;
mod config;
mod context;
mod core;
mod directory;
#[cfg(feature = "tokio")]
mod driver;
mod error;
mod event;
mod exposure;
mod factory;
mod gate;
mod gathering;
mod guard;
mod hosted;
#[cfg(feature = "http")]
mod http;
mod join_error;
mod listing;
mod offer;
mod roster;
#[cfg(feature = "tokio")]
mod server;
mod session;
#[cfg(feature = "tokio")]
mod shared;
#[cfg(feature = "tokio")]
mod spawner;
mod stats;
mod tick_times;
mod tokens;
#[cfg(feature = "web")]
mod web;

pub use self::builder::ServerBuilder;
pub use self::config::{Admission, Protocol, ServerConfig};
pub use self::core::{NextTurn, ServerCore, ServerIo};
pub use self::directory::{
    Claim, ClaimError, Directory, Eviction, PartyMap, PartyWorld, Presence, ServerInfo,
};
pub use self::error::{SetupError, Unsaved};
pub use self::event::{EndCause, ServerEvent};
pub use self::factory::WorldFactory;
pub use self::guard::Guard;
#[cfg(feature = "http")]
pub use self::http::{HttpServer, HttpSource, Report, ServedContent};
#[cfg(feature = "tokio")]
pub use self::server::Server;
pub use self::stats::{PlayerStats, ServerStats};
pub use self::tick_times::TickTimes;

/// For the other tickwire crates only. It can change in any release.
#[doc(hidden)]
pub mod internal {
    pub use tickwire_replica::WorldKey;

    pub use crate::exposure::on_simulated_network;
}
