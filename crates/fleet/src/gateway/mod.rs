//! The gateway: logs clients in, and sends each to a game server with a join token.

mod admission;
mod config;
mod connection;
mod core;
#[cfg(feature = "tokio")]
mod driver;
mod entry;
mod error;
mod login;
mod outbox;
mod parties;
#[cfg(feature = "tokio")]
mod service;
mod shared;
#[cfg(feature = "tokio")]
mod socket;
mod stats;
#[cfg(test)]
mod tests;
mod turn;

pub use config::GatewayConfig;
#[cfg(feature = "tokio")]
pub use driver::{Gateway, GatewayBuilder};
pub use error::GatewayError;
pub use outbox::{ConnectionKey, GatewayOutput};
pub use parties::{Membership, Parties};
pub use stats::GatewayStats;

pub use self::core::GatewayCore;
