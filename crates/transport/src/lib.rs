#![doc = include_str!("../README.md")]

mod bytes;
mod conditioner;
mod config;
mod dialer;
mod endpoint;
mod error;
mod estimate;
mod keyed;
mod lane;
mod link;
mod listener;
#[cfg(feature = "tokio")]
mod net;
mod rate;
mod stats;
mod stream;

pub use conditioner::{Conditioner, Conditions, InvalidConditions};
pub use config::{DialerConfig, LinkConfig, ListenerConfig};
pub use dialer::Dialer;
pub use endpoint::{Endpoint, EndpointError};
pub use error::{CloseCause, SendError};
pub use lane::{Channel, ConnectionId, MAX_DATAGRAM, MAX_UNRELIABLE};
pub use link::Link;
pub use listener::{LinkId, Listener, ListenerEvent};
#[cfg(feature = "tokio")]
pub use net::{
    ByteStream, ConditionedSocket, ConditionedStats, ConditionsHandle, DatagramSocket, FrameStream,
    FrameStreamError, UdpSocket, ignore_peer_error,
};
#[cfg(feature = "tls")]
pub use net::{TlsClient, TlsError, TlsServer};
pub use rate::{Rate, RateLimiter, address_group};
pub use stats::{DropCause, Drops, LinkStats, ListenerStats, Traffic};
pub use tickwire_config::ConfigError;

/// The largest datagram that a link takes from its peer, in bytes of UDP payload.
pub const MAX_INBOUND_DATAGRAM: usize = stream::MAX_INBOUND;

/// What the other tickwire crates share. It may change in any release.
#[doc(hidden)]
pub mod internal {
    #[cfg(feature = "tokio")]
    pub use crate::net::{background::Background, tcp};
}
