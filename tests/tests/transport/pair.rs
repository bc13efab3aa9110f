//! Short names for the two ends, and a record of every datagram between them.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use tickwire_rpg::Rpg;
use tickwire_seal::{Claims, DatagramKey, Secrets};
use tickwire_sim::{ClientId, Direction, Fate, RawClient, RawServer, ServerId, Simulation};
use tickwire_transport::internal::MAX_DATAGRAM;
use tickwire_transport::{Channel, Conditions, DialerConfig, DropCause, Link, ListenerConfig};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Sealed,
    Lane,
}

pub(crate) const MODES: [Mode; 2] = [Mode::Sealed, Mode::Lane];
pub(crate) const STATE: Channel = Channel::new(0).unwrap();
/// The default round trip.
pub(crate) const RTT: Duration = ms(40);

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) fn keyed(key: &str) -> ListenerConfig {
    let mut config = ListenerConfig::default();
    config.datagram_key = DatagramKey::parse(key).ok();
    config
}

/// A datagram as it left either end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Sent {
    pub(crate) is_up: bool,
    pub(crate) address: SocketAddr,
    pub(crate) bytes: Vec<u8>,
}

pub(crate) struct Pair {
    pub(crate) sim: Simulation<Rpg>,
    pub(crate) id: ClientId,
    pub(crate) sent: Vec<Sent>,
    /// What happens to the datagrams with these indexes in `sent`.
    pub(crate) faults: Vec<(usize, Fate)>,
    server: ServerId,
    conditions: Conditions,
}

impl Pair {
    /// A pair whose client is about to join. The client takes its settings from the server's.
    pub(crate) fn new(mode: Mode, config: ListenerConfig, seed: u64) -> Self {
        let (mut sim, mut dialer) = (Simulation::new(seed), DialerConfig::default());
        (dialer.link, dialer.datagram_key) = (config.link, config.datagram_key.clone());
        let conditions = Conditions::from_round_trip(RTT, Duration::ZERO, 0.0);
        let server = sim.add_raw_server(config).unwrap();
        let id = sim.add_raw_client(server, dialer, conditions).unwrap();
        let claims = Claims::join("ann", "raw", "token", sim.wall_clock());
        let client = sim.raw_client(id);
        client.offer.take_if(|_| mode == Mode::Sealed);
        client.join(Secrets::development_join().sign(&claims), Vec::new());
        Self {
            sim,
            id,
            sent: Vec::new(),
            faults: Vec::new(),
            server,
            conditions,
        }
    }

    pub(crate) fn joined(mode: Mode) -> Self {
        Self::joined_with(mode, ListenerConfig::default())
    }

    /// A pair that has joined and gone quiet, with `sent` empty.
    pub(crate) fn joined_with(mode: Mode, config: ListenerConfig) -> Self {
        let mut pair = Self::new(mode, config, 1);
        assert!(pair.join());
        pair.run(RTT * 2);
        pair.sent.clear();
        pair
    }

    /// Runs the handshake, and takes its frames out of the inboxes.
    pub(crate) fn join(&mut self) -> bool {
        let replies = 2 + usize::from(self.near().offer.is_some());
        let joined = self.run_until(ms(5000), |pair| pair.near().inbox.frames.len() == replies);
        self.near().inbox.frames.clear();
        self.far().inbox.frames.clear();
        joined
    }

    pub(crate) fn near(&mut self) -> &mut RawClient {
        self.sim.raw_client(self.id)
    }

    pub(crate) fn far(&mut self) -> &mut RawServer {
        self.sim.raw_server(self.server)
    }

    pub(crate) fn client(&mut self) -> &mut Link {
        self.near().link()
    }

    pub(crate) fn server(&mut self) -> &mut Link {
        self.far().link().unwrap()
    }

    pub(crate) fn home(&self) -> SocketAddr {
        self.sim.client_address(self.id)
    }

    pub(crate) fn is_alive(&mut self) -> bool {
        self.client()
            .close_cause()
            .or(self.far().close_cause)
            .is_none()
    }

    pub(crate) fn drops(&mut self, cause: DropCause) -> u64 {
        self.far().listener.stats().drops.get(cause)
    }

    /// Changes the conditions of both directions.
    pub(crate) fn network(&mut self, change: impl Fn(&mut Conditions)) {
        change(&mut self.conditions);
        self.sim.set_conditions(self.id, self.conditions).unwrap();
    }

    pub(crate) fn set_loss(&mut self, direction: Direction, loss: f64) {
        let mut conditions = self.conditions;
        conditions.loss = loss;
        (self.sim.set_one_way(self.id, direction, conditions)).unwrap();
    }

    /// Hands the listener a datagram at once.
    pub(crate) fn inject(&mut self, from: SocketAddr, datagram: &[u8]) {
        let now = self.sim.instant();
        (self.far().listener).handle_datagram(now, from, &mut datagram.to_vec());
    }

    /// Hands the dialer a datagram at once.
    pub(crate) fn inject_down(&mut self, datagram: &[u8]) {
        let now = self.sim.instant();
        (self.near().dialer).handle_datagram(now, &mut datagram.to_vec());
    }

    /// The client's next datagram, kept off the network.
    pub(crate) fn intercept(&mut self) -> Vec<u8> {
        let (now, mut datagram) = (self.sim.instant(), Vec::new());
        assert!(self.near().dialer.poll_transmit(now, &mut datagram));
        datagram
    }

    pub(crate) fn run(&mut self, span: Duration) {
        self.run_until(span, |_| false);
    }

    pub(crate) fn run_until(&mut self, limit: Duration, done: impl Fn(&mut Self) -> bool) -> bool {
        let sent = Rc::new(RefCell::new(std::mem::take(&mut self.sent)));
        let (record, faults) = (Rc::clone(&sent), self.faults.clone());
        self.sim.set_filter(move |datagram| {
            assert!((1..=MAX_DATAGRAM).contains(&datagram.bytes.len()));
            let mut record = record.borrow_mut();
            let fault = faults.iter().find(|(index, _)| *index == record.len());
            record.push(Sent {
                is_up: datagram.direction == Direction::Up,
                address: datagram.address,
                bytes: datagram.bytes.clone(),
            });
            fault.map_or(Fate::Pass, |(_, fate)| *fate)
        });
        let end = self.sim.now() + limit;
        while !done(self) && self.sim.now() < end {
            let now = self.sim.now();
            assert!(self.sim.run_until(end - now, |sim| sim.now() > now));
        }
        assert_eq!(self.sim.spinner(), None);
        self.sent = sent.take();
        done(self)
    }
}
