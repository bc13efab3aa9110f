#![doc = include_str!("../README.md")]

mod blobs;
mod bytes;
mod conditioner;
mod config;
mod congestion;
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
mod route;
mod stats;
mod stream;

pub use conditioner::{Conditioner, Conditions};
pub use config::{DialerConfig, LinkConfig, ListenerConfig};
pub use dialer::Dialer;
pub use endpoint::{Endpoint, EndpointError};
pub use error::{CloseCause, SendError};
pub use lane::{Channel, ConnectionId};
pub use link::Link;
pub use listener::{LinkId, Listener, ListenerEvent};
// The TCP side of the gateway hop, which the client and the gateway drive.
#[cfg(feature = "tokio")]
#[doc(hidden)]
pub use net::{ByteStream, FrameStream};
#[cfg(feature = "tokio")]
pub use net::{ConditionedSocket, DatagramSocket, UdpSocket};
#[cfg(feature = "tls")]
pub use net::{TlsClient, TlsError, TlsServer};
pub use rate::Rate;
pub use route::{Arrival, Route};
pub use stats::{DropCause, Drops, LinkStats, ListenerStats, Traffic};
pub use tickwire_config::ConfigError;
pub use tickwire_wire::{BlobError, BlobEvent, BlobId};

/// What the other tickwire crates share. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::lane::{MAX_DATAGRAM, MAX_UNRELIABLE, Messages};
    #[cfg(feature = "tokio")]
    pub use crate::net::{
        ConditionedStats, ConditionsHandle, FrameStreamError, PeerSocket, background::Background,
        ignore_peer_error, tcp,
    };
    pub use crate::rate::{RateLimiter, address_group};

    /// The largest datagram that a link takes from its peer, in bytes of UDP payload.
    pub const MAX_INBOUND_DATAGRAM: usize = crate::stream::MAX_INBOUND;
}
