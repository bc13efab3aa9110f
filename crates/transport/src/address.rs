//! Who a peer is, on any transport.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use crate::lane::{MAX_DATAGRAM, MIN_DATAGRAM};

/// The kind of network that carries a link's datagrams.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Transport {
    /// What native clients use.
    #[default]
    Udp,
    /// A browser's datagrams, over QUIC.
    WebTransport,
    /// A browser's fallback, over TCP.
    WebSocket,
    /// One of your own, such as a store's relay network.
    Other,
}

/// What a link has to know of its transport.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Carrier {
    transport: Transport,
    max_datagram: u16,
    is_stream: bool,
}

/// Names a peer: a UDP socket, or one connection of another transport.
///
/// A link over UDP can move to another socket. One over a connection stays on it, and ends when
/// the transport gives an empty datagram from its address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Address {
    pub(crate) carrier: Carrier,
    /// Unspecified for a connection that has none.
    pub(crate) socket: SocketAddr,
    pub(crate) id: u64,
}

/// What a listener has decided about a connection. Its transport needs to know.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// The peer has proved itself, so limits on unauthenticated connections no longer apply.
    Authenticated,
    /// Its link has ended. Close it, once what was sent has left.
    Ended,
}

impl Transport {
    /// Every transport.
    pub const ALL: &[Self] = &[Self::Udp, Self::WebTransport, Self::WebSocket, Self::Other];

    /// A stable lowercase name, fit for a metric's label.
    pub fn name(self) -> &'static str {
        match self {
            Self::Udp => "udp",
            Self::WebTransport => "webtransport",
            Self::WebSocket => "websocket",
            Self::Other => "other",
        }
    }
}

impl Carrier {
    /// Plain UDP.
    pub const UDP: Self = Self::datagrams(Transport::Udp, MAX_DATAGRAM);

    /// A transport that may lose or reorder datagrams, and takes none over `max_datagram` bytes.
    /// A link needs 512, and uses 1200 at most.
    pub const fn datagrams(transport: Transport, max_datagram: usize) -> Self {
        let max_datagram = match max_datagram {
            ..MIN_DATAGRAM => MIN_DATAGRAM,
            MAX_DATAGRAM.. => MAX_DATAGRAM,
            between => between,
        };
        Self {
            transport,
            max_datagram: max_datagram as u16,
            is_stream: false,
        }
    }

    /// A transport that delivers in order and resends by itself, as TCP does. A link then sends
    /// nothing twice that was not dropped, and gives it no state while it is held up.
    pub const fn stream(transport: Transport) -> Self {
        Self {
            is_stream: true,
            ..Self::datagrams(transport, MAX_DATAGRAM)
        }
    }

    /// Its kind.
    pub fn transport(self) -> Transport {
        self.transport
    }

    pub(crate) fn max_datagram(self) -> u16 {
        self.max_datagram
    }

    pub(crate) fn is_stream(self) -> bool {
        self.is_stream
    }
}

impl Address {
    /// A connection, which `id` tells from the transport's others, past and present.
    ///
    /// Give its `remote` socket if it has one. The limits for each IP address then apply, and a
    /// server with development settings takes it if that is loopback.
    pub fn connection(carrier: Carrier, id: u64, remote: Option<SocketAddr>) -> Self {
        Self {
            carrier,
            socket: remote.unwrap_or((Ipv4Addr::UNSPECIFIED, 0).into()),
            id,
        }
    }

    /// What carries its datagrams.
    pub fn transport(self) -> Transport {
        self.carrier.transport
    }

    /// The id of its [connection](Self::connection). `None` for a UDP socket.
    pub fn connection_id(self) -> Option<u64> {
        (self.transport() != Transport::Udp).then_some(self.id)
    }

    /// The peer's socket, unless its transport has none to give.
    pub fn socket_addr(self) -> Option<SocketAddr> {
        let is_known = !self.is_connection() || !self.socket.ip().is_unspecified();
        is_known.then_some(self.socket)
    }

    /// The peer's IP address, unless its transport has none to give.
    pub fn ip(self) -> Option<IpAddr> {
        Some(self.socket_addr()?.ip())
    }

    pub(crate) fn is_connection(self) -> bool {
        self.connection_id().is_some()
    }
}

impl From<SocketAddr> for Address {
    fn from(socket: SocketAddr) -> Self {
        Self::connection(Carrier::UDP, 0, Some(socket))
    }
}

impl PartialEq<SocketAddr> for Address {
    fn eq(&self, socket: &SocketAddr) -> bool {
        *self == Self::from(*socket)
    }
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Udp => "UDP",
            Self::WebTransport => "WebTransport",
            Self::WebSocket => "WebSocket",
            Self::Other => "another transport",
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.socket_addr(), self.transport()) {
            (Some(socket), Transport::Udp) => socket.fmt(f),
            (Some(socket), transport) => write!(f, "{socket} over {transport}"),
            (None, transport) => write!(f, "connection {} over {transport}", self.id),
        }
    }
}
