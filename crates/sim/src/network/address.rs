//! The names and addresses of machines. An address alone tells whose it is.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use tickwire_game::ConfigError;

use crate::SimError;

pub(crate) const GATEWAY: SocketAddr =
    SocketAddr::new(IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1)), 7000);
const FIRST_PORT: u16 = 7777;

/// Names one client of a [`Simulation`](crate::Simulation).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(u16);

/// Names one server of a [`Simulation`](crate::Simulation).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServerId(u8);

/// Names any machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Site {
    Client(ClientId),
    Server(ServerId),
    Gateway,
}

impl ClientId {
    pub(super) fn nth(index: usize) -> Result<Self, SimError> {
        ConfigError::require(index <= u16::MAX.into(), "clients", "at most 65,536")?;
        Ok(Self(index as u16))
    }

    /// The client's address after it has changed networks `moves` times.
    pub(super) fn ip(self, moves: u8) -> IpAddr {
        let [high, low] = self.0.to_be_bytes();
        Ipv4Addr::new(10, moves, high, low).into()
    }

    pub(super) fn at(address: SocketAddr) -> Option<Self> {
        match address.ip() {
            IpAddr::V4(ip) => match ip.octets() {
                [10, _, high, low] => Some(Self(u16::from_be_bytes([high, low]))),
                _ => None,
            },
            IpAddr::V6(_) => None,
        }
    }

    pub(crate) fn index(self) -> usize {
        self.0.into()
    }
}

impl ServerId {
    /// Where clients reach the server, inside the simulation.
    pub fn address(self) -> SocketAddr {
        (Ipv4Addr::new(192, 0, 2, 2), FIRST_PORT + u16::from(self.0)).into()
    }

    pub(super) fn nth(index: usize) -> Result<Self, SimError> {
        ConfigError::require(index <= u8::MAX.into(), "servers", "at most 256")?;
        Ok(Self(index as u8))
    }

    pub(crate) fn at(address: SocketAddr) -> Option<Self> {
        let id = Self(address.port().checked_sub(FIRST_PORT)?.try_into().ok()?);
        (id.address() == address).then_some(id)
    }

    pub(crate) fn index(self) -> usize {
        self.0.into()
    }
}

impl From<ClientId> for Site {
    fn from(client: ClientId) -> Self {
        Self::Client(client)
    }
}

impl From<ServerId> for Site {
    fn from(server: ServerId) -> Self {
        Self::Server(server)
    }
}
