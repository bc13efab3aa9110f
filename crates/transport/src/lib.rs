#![doc = include_str!("../README.md")]

mod address;
mod blobs;
mod browser;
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
#[cfg(all(feature = "tokio", not(target_family = "wasm")))]
mod net;
mod rate;
mod route;
mod stats;
mod stream;

pub use address::{Address, Carrier, Standing, Transport};
pub use conditioner::{Conditioner, Conditions};
pub use config::{DialerConfig, LinkConfig, ListenerConfig};
pub use dialer::Dialer;
pub use endpoint::{Endpoint, EndpointError};
pub use error::{CloseCause, SendError};
pub use lane::{Channel, ConnectionId};
pub use link::Link;
pub use listener::{LinkId, Listener, ListenerEvent};
// The TCP side of the gateway hop, which the client and the gateway drive.
#[cfg(all(feature = "web", not(target_family = "wasm")))]
pub use net::web::WebConfig;
#[cfg(all(feature = "tokio", not(target_family = "wasm")))]
#[doc(hidden)]
pub use net::{ByteStream, FrameStream};
#[cfg(all(feature = "tokio", not(target_family = "wasm")))]
pub use net::{ConditionedSocket, DatagramSocket, UdpSocket};
#[cfg(all(feature = "tls", not(target_family = "wasm")))]
pub use net::{TlsClient, TlsError, TlsServer};
pub use rate::Rate;
pub use route::{Arrival, Route};
pub use stats::{DropCause, Drops, LinkStats, ListenerStats, Traffic, TransportStats};
pub use tickwire_config::ConfigError;
pub use tickwire_wire::{BlobError, BlobEvent, BlobId};

/// What the other tickwire crates share. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::browser::{ECHO, Hello, LastWords};
    pub use crate::lane::{MAX_DATAGRAM, MAX_UNRELIABLE, Messages};
    #[cfg(all(feature = "web", not(target_family = "wasm")))]
    pub use crate::net::web::{Origins, WebSockets, accept_byte_stream};
    #[cfg(all(feature = "tokio", not(target_family = "wasm")))]
    pub use crate::net::{
        ConditionedStats, ConditionsHandle, FrameStreamError, PeerSocket, background::Background,
        ignore_peer_error, tcp, timer::Timer,
    };
    pub use crate::rate::{RateLimiter, address_group};

    /// The largest datagram that a link takes from its peer, in bytes of UDP payload.
    pub const MAX_INBOUND_DATAGRAM: usize = crate::stream::MAX_INBOUND;
}
