use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

#[cfg(native_tls)]
use tickwire_transport::TlsClient;
use tickwire_transport::{DatagramSocket, UdpSocket};

pub(super) type OpenSocket =
    dyn Fn(SocketAddr) -> io::Result<Box<dyn DatagramSocket>> + Send + Sync;

/// How a driver makes its connections.
#[derive(Clone)]
pub(crate) struct Sockets {
    #[cfg(native_tls)]
    pub(crate) tls: Option<TlsClient>,
    pub(super) open: Arc<OpenSocket>,
}

impl Default for Sockets {
    fn default() -> Self {
        Self {
            #[cfg(native_tls)]
            tls: None,
            open: Arc::new(|server| Ok(Box::new(UdpSocket::for_peer(server)?))),
        }
    }
}
