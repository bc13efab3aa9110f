//! The game server.

mod builder;
mod clock;
mod config;
mod core;
mod denial;
#[cfg(feature = "tokio")]
mod driver;
mod error;
mod event;
mod exposure;
mod guard;
mod offer;
mod roster;
#[cfg(feature = "tokio")]
mod server;
mod session;
mod stats;
mod tick_times;
mod tokens;
mod turn;

pub use self::builder::ServerBuilder;
pub use self::config::{Admission, ServerConfig};
pub use self::core::ServerCore;
pub use self::error::SetupError;
pub use self::event::{EndCause, ServerEvent};
pub use self::guard::Guard;
#[cfg(feature = "tokio")]
pub use self::server::Server;
pub use self::stats::{PlayerStats, ServerStats};
pub use self::tick_times::TickTimes;
pub use self::turn::ServerIo;
