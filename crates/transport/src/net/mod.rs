//! Real sockets, on tokio.

mod alarm;
pub(crate) mod background;
mod batch;
mod byte_stream;
mod conditioned;
mod dial;
mod frame_stream;
#[cfg(feature = "tls")]
mod pem;
mod socket;
pub mod tcp;
pub(crate) mod timer;
#[cfg(feature = "tls")]
mod tls;
#[cfg(feature = "tls")]
mod tls_error;
#[cfg(feature = "tls")]
mod tls_server;
mod udp;
#[cfg(feature = "web")]
pub(crate) mod web;

use std::{fmt, io};

pub use self::byte_stream::ByteStream;
pub use self::conditioned::{ConditionedSocket, ConditionedStats, ConditionsHandle};
pub use self::dial::PeerSocket;
pub(crate) use self::dial::in_dialing_order;
pub use self::frame_stream::{FrameStream, FrameStreamError};
pub use self::socket::{DatagramSocket, ignore_peer_error};
#[cfg(feature = "tls")]
pub use self::tls::TlsClient;
#[cfg(feature = "tls")]
pub use self::tls_error::TlsError;
#[cfg(feature = "tls")]
pub use self::tls_server::TlsServer;
pub use self::udp::UdpSocket;

/// An error of the same kind that also says what was being tried.
pub(crate) fn explain(error: io::Error, action: fmt::Arguments<'_>) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {action}: {error}"))
}
