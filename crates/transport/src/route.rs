//! Where a datagram travels, and when it came.

use std::net::IpAddr;

use web_time::Instant;

use crate::Address;

/// The two ends of a datagram's way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Route {
    /// The other end.
    pub peer: Address,
    /// This host's end, on a socket that is bound to several addresses. A peer takes answers only
    /// from the address that it sent to. With `None` the system chooses.
    pub local: Option<IpAddr>,
}

/// How a datagram came.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Arrival {
    /// The way back.
    pub route: Route,
    /// When it reached this host, if that is known. The time that it then waited to be read does
    /// not count as the network's.
    pub at: Option<Instant>,
}

impl<A: Into<Address>> From<A> for Route {
    fn from(peer: A) -> Self {
        let peer = peer.into();
        Self { peer, local: None }
    }
}

impl<A: Into<Address>> From<A> for Arrival {
    fn from(peer: A) -> Self {
        let route = Route::from(peer);
        Self { route, at: None }
    }
}
