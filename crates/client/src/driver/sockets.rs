use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

#[cfg(feature = "tls")]
use tickwire_transport::TlsClient;
use tickwire_transport::{Conditions, DatagramSocket, UdpSocket};

pub(super) type OpenSocket =
    dyn Fn(SocketAddr) -> io::Result<Box<dyn DatagramSocket>> + Send + Sync;

/// How a driver makes its connections.
#[derive(Clone)]
pub(crate) struct Sockets {
    #[cfg(feature = "tls")]
    pub(crate) tls: Option<TlsClient>,
    pub(super) open: Arc<OpenSocket>,
    pub(super) conditions: Option<Conditions>,
}

impl Default for Sockets {
    fn default() -> Self {
        Self {
            #[cfg(feature = "tls")]
            tls: None,
            open: Arc::new(|server| Ok(Box::new(UdpSocket::for_peer(server)?))),
            conditions: None,
        }
    }
}
