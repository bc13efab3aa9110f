#![doc = include_str!("../README.md")]

mod directory;
mod game;
#[cfg(feature = "http")]
mod http;

pub use directory::{Directory, Eviction, Hosting, Presence, ServerInfo};
#[cfg(feature = "tokio")]
pub use game::Server;
pub use game::{
    Admission, EndCause, Guard, PlayerStats, ServerBuilder, ServerConfig, ServerCore, ServerEvent,
    ServerIo, ServerStats, SetupError, TickTimes,
};
#[cfg(feature = "http")]
pub use http::{HttpServer, HttpSource, Report, ServedContent};
