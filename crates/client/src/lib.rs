#![doc = include_str!("../README.md")]

mod auth;
#[cfg(browser)]
mod browser;
mod builder;
mod client;
mod command;
#[cfg(driver)]
mod conditions;
mod config;
#[cfg(content)]
mod content;
mod core;
mod destination;
#[cfg(native)]
mod driver;
mod error;
mod event;
mod frontend;
mod gateway;
mod health;
mod inbox;
mod join;
mod pace;
mod play;
mod policy;
mod protocol;
mod replication;
mod request;
mod session;
mod setup;
mod shared;
mod stand_in;
mod stats;
#[cfg(test)]
mod test_game;
mod turn;

pub use self::auth::{AuthError, AuthProvider, AuthRequest, DevAuth, Ticket, TicketProvider};
pub use self::builder::ClientBuilder;
pub use self::client::Client;
pub use self::command::{CommandError, CommandId};
pub use self::config::{ClientConfig, ConnectConfig, ReconnectConfig};
#[cfg(content)]
pub use self::content::{Content, ContentClient, ContentConfig, ContentError};
pub use self::core::ClientCore;
pub use self::destination::Destination;
pub use self::error::{ConnectError, DisconnectCause, Hop, SetupError};
pub use self::event::{Event, JoinInfo, Mode, Security, Slot, State};
pub use self::health::{Health, Motion, Smoothness};
pub use self::protocol::Protocol;
pub use self::request::{GatewayEnd, IoRequest};
pub use self::stats::ClientStats;
pub use self::turn::ClientIo;
pub use tickwire_wire::{BlobError, BlobEvent, BlobId, Reason};
