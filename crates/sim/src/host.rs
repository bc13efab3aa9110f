use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use tickwire_game::Game;
use tickwire_server::ServerCore;

use crate::clock::Clock;
use crate::measure::Truth;
use crate::network::{Ends, Network};
use crate::player::{ClientId, Player};

/// Datagrams that wait for a stalled server, as in a socket's buffer. Later ones are lost.
const SOCKET_BUFFER: usize = 1024;
const FIRST_PORT: u16 = 7777;

/// Names one server of a [`Simulation`](crate::Simulation).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServerId(pub(crate) u8);

impl ServerId {
    /// Where clients reach the server, inside the simulation.
    pub fn address(self) -> SocketAddr {
        (Ipv4Addr::new(192, 0, 2, 2), FIRST_PORT + u16::from(self.0)).into()
    }

    pub(crate) fn at(address: SocketAddr) -> Option<Self> {
        let id = Self(address.port().checked_sub(FIRST_PORT)?.try_into().ok()?);
        (id.address() == address).then_some(id)
    }

    pub(crate) fn index(self) -> usize {
        self.0.into()
    }
}

/// A game server's machine.
pub(crate) struct Host<G: Game> {
    pub(crate) core: ServerCore<G>,
    pub(crate) clock: Clock,
    pub(crate) truth: Truth,
    pub(crate) stopped: bool,
    pub(crate) stalled_until: Duration,
    id: ServerId,
    inbox: VecDeque<(SocketAddr, Vec<u8>)>,
    wake: Duration,
}

impl<G: Game> Host<G> {
    pub(crate) fn new(id: ServerId, core: ServerCore<G>, clock: Clock) -> Self {
        Self {
            core,
            clock,
            truth: Truth::default(),
            stopped: false,
            stalled_until: Duration::ZERO,
            id,
            inbox: VecDeque::new(),
            wake: Duration::ZERO,
        }
    }

    pub(crate) fn next_wake(&self) -> Option<Duration> {
        (!self.stopped).then(|| self.wake.max(self.stalled_until))
    }

    /// Has the core looked at again without delay.
    pub(crate) fn rouse(&mut self) {
        self.wake = Duration::ZERO;
    }

    pub(crate) fn deliver(&mut self, from: SocketAddr, datagram: &[u8]) {
        if !self.stopped && self.inbox.len() < SOCKET_BUFFER {
            self.inbox.push_back((from, datagram.to_vec()));
            self.rouse();
        }
    }

    pub(crate) fn run(&mut self, players: &mut [Player<G>], network: &mut Network) {
        if self.next_wake().is_none_or(|wake| wake > network.now) {
            return;
        }
        let now = self.clock.instant(network.now);
        if self.core.poll_timeout() <= now {
            self.core.handle_timeout(now);
        }
        for (from, mut datagram) in self.inbox.drain(..) {
            self.core.handle_datagram(now, from, &mut datagram);
        }
        // A stall should not look like a leak to whoever counts memory.
        self.inbox.shrink_to(64);
        let world = self.core.world();
        if !network.observed && world.tick() != self.truth.tick() {
            self.truth.record(world, network.now);
            for player in players
                .iter_mut()
                .filter(|player| player.server() == Some(self.id))
            {
                player.meter.handle_tick(network.now, world, &self.truth);
            }
        }
        while let Some(client) = self.core.poll_transmit(now, &mut network.buffer) {
            if let Some(player) = ClientId::at(client).and_then(|id| players.get_mut(id.index())) {
                let server = self.id.address();
                player.down.send(Ends { client, server }, network);
            }
        }
        self.wake = self.clock.wake_for(self.core.poll_timeout(), network.now);
    }
}
