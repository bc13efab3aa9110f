//! The game server.

mod builder;
mod clock;
mod config;
mod core;
#[cfg(feature = "tokio")]
mod driver;
mod error;
mod event;
mod offer;
mod roster;
mod session;
mod stats;
mod tokens;

pub use self::builder::ServerBuilder;
pub use self::config::{Admission, ServerConfig};
pub use self::core::ServerCore;
#[cfg(feature = "tokio")]
pub use self::driver::Server;
pub use self::error::SetupError;
pub use self::event::{EndCause, ServerEvent};
pub use self::stats::{PlayerStats, ServerStats};
