//! A game server's program.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use tickwire_game::Game;
use tickwire_server::{ServerCore, ServerIo};
use web_time::{Instant, SystemTime};

use crate::ServerId;
use crate::measure::Truth;
use crate::network::Socket;

pub(crate) type Hosts<G> = BTreeMap<ServerId, Host<G>>;

pub(crate) struct Host<G: Game> {
    pub(crate) core: ServerCore<G>,
    pub(crate) truth: Truth,
}

impl ServerIo for Socket<'_> {
    fn now(&self) -> Instant {
        Socket::now(self)
    }

    fn wall_clock(&self) -> SystemTime {
        Socket::wall_clock(self)
    }

    fn receive(&mut self, datagram: &mut Vec<u8>) -> Option<SocketAddr> {
        let from;
        (from, *datagram) = Socket::receive(self)?;
        Some(from)
    }

    fn send(&mut self, to: SocketAddr, datagram: &[u8]) {
        Socket::send(self, to, datagram);
    }
}
