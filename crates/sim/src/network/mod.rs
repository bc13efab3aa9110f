//! The virtual network: machines, the links between them, and the one true time.
//!
//! This is a discrete-event simulation. Time jumps from one arrival or deadline to the next, and
//! running code takes none of it. Each client has a link of its own, and the servers and the gateway
//! sit at the far end of every link. The network knows nothing of the programs on its machines:
//! each gets a [`Socket`] for one turn when its machine is due.

mod address;
mod clock;
mod link;
mod machine;
mod work;

use std::net::SocketAddr;
use std::time::Duration;

use tickwire_seal::Entropy;
use tickwire_transport::Conditions;

pub use self::address::{ClientId, ServerId};
pub(crate) use self::address::{GATEWAY, Site};
pub(crate) use self::clock::{Clock, RETRY};
pub use self::link::{Datagram, Direction, Fate};
pub(crate) use self::link::{Link, Segment, Stream, Tap};
pub(crate) use self::machine::{Machine, Socket};
pub use self::work::spend;
use crate::SimError;

pub(crate) struct Network {
    /// True time, as a span from the start of the run.
    pub(crate) now: Duration,
    pub(crate) clock: Clock,
    pub(crate) tap: Tap,
    links: Vec<Link>,
    clients: Vec<Machine>,
    servers: Vec<Machine>,
    gateway: Machine,
    streams_opened: u64,
}

impl Network {
    pub(crate) fn new(clock: Clock) -> Self {
        Self {
            now: Duration::ZERO,
            clock,
            tap: Tap::default(),
            links: Vec::new(),
            clients: Vec::new(),
            servers: Vec::new(),
            gateway: Machine::new(clock),
            streams_opened: 0,
        }
    }

    pub(crate) fn add_client(
        &mut self,
        conditions: Conditions,
        entropy: &mut Entropy,
    ) -> Result<ClientId, SimError> {
        let id = ClientId::nth(self.clients.len())?;
        self.links.push(Link::new(id, conditions, entropy)?);
        self.clients.push(Machine::new(self.clock));
        Ok(id)
    }

    /// The id that [`add_server`](Self::add_server) will use.
    pub(crate) fn next_server(&self) -> Result<ServerId, SimError> {
        ServerId::nth(self.servers.len())
    }

    pub(crate) fn add_server(&mut self) {
        self.servers.push(Machine::new(self.clock));
    }

    pub(crate) fn link(&self, client: ClientId) -> &Link {
        &self.links[client.index()]
    }

    pub(crate) fn link_mut(&mut self, client: ClientId) -> &mut Link {
        &mut self.links[client.index()]
    }

    pub(crate) fn machine(&mut self, site: impl Into<Site>) -> &mut Machine {
        match site.into() {
            Site::Client(client) => &mut self.clients[client.index()],
            Site::Server(server) => &mut self.servers[server.index()],
            Site::Gateway => &mut self.gateway,
        }
    }

    /// The server or the gateway at `address`, if there is one.
    fn site_at(&self, address: SocketAddr) -> Option<Site> {
        let server = ServerId::at(address).filter(|id| id.index() < self.servers.len());
        (server.map(Site::Server)).or((address == GATEWAY).then_some(Site::Gateway))
    }

    /// The next arrival or deadline, which may have passed.
    pub(crate) fn next_event(&self) -> Duration {
        let machines = self.clients.iter().chain(&self.servers);
        let events =
            (machines.map(Machine::next_turn)).chain(self.links.iter().map(Link::next_arrival));
        events.fold(self.gateway.next_turn(), Duration::min)
    }

    /// Hands all that has arrived to its machine.
    pub(crate) fn deliver(&mut self) {
        for index in 0..self.links.len() {
            if self.links[index].next_arrival() <= self.now {
                self.deliver_datagrams(index);
                self.deliver_segments(index);
            }
        }
    }

    /// Which kind of machine, if any, has been in a busy loop.
    pub(crate) fn spinner(&self) -> Option<&'static str> {
        let kinds = [
            ("server", &self.servers[..]),
            ("client", &self.clients[..]),
            ("gateway", std::slice::from_ref(&self.gateway)),
        ];
        let mut kinds = kinds.into_iter();
        let spinner = kinds.find(|(_, machines)| machines.iter().any(|one| one.clock.has_spun()));
        spinner.map(|(kind, _)| kind)
    }

    fn deliver_datagrams(&mut self, index: usize) {
        let link = &mut self.links[index];
        while let Some((ends, bytes)) = link.up.receive(self.now, self.clock) {
            let server = ServerId::at(ends.server).and_then(|id| self.servers.get_mut(id.index()));
            if let Some(server) = server {
                server.deliver(self.now, ends.client, bytes);
            }
        }
        while let Some((ends, bytes)) = link.down.receive(self.now, self.clock) {
            if ends.client == link.address() {
                self.clients[index].deliver(self.now, ends.server, bytes);
            }
        }
    }

    fn deliver_segments(&mut self, index: usize) {
        let now = self.now;
        while let Some((stream, direction, segment)) = self.links[index].receive_segment(now) {
            let machine = self.machine(match direction {
                Direction::Up => stream.listener,
                Direction::Down => stream.client.into(),
            });
            if direction == Direction::Down || machine.listens {
                machine.deliver_segment(stream, segment);
            } else if matches!(segment, Segment::Open) {
                self.links[index].send_segment(now, stream, Direction::Down, Segment::refusal());
            }
        }
    }
}
