//! One client and one server, joined by two conditioners.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use tickwire_seal::{DatagramKey, Entropy};
use tickwire_transport::{
    Channel, CloseCause, Conditioner, Conditions, Dialer, DialerConfig, DropCause, Link, LinkId,
    Listener, ListenerConfig, ListenerEvent, MAX_DATAGRAM,
};

pub(crate) use crate::peers::Mode;
use crate::peers::{Inbox, Peer};

pub(crate) const MODES: [Mode; 2] = [Mode::Sealed, Mode::Lane];
pub(crate) const STATE: Channel = Channel::new(0).unwrap();
pub(crate) const HOME: SocketAddr = address(1, 4000);
/// The default round trip.
pub(crate) const RTT: Duration = ms(40);

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) const fn address(host: u8, port: u16) -> SocketAddr {
    SocketAddr::new(IpAddr::V4(Ipv4Addr::new(192, 0, 2, host)), port)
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
    /// The client's side of the path.
    pub(crate) address: SocketAddr,
    pub(crate) bytes: Vec<u8>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Fault {
    Lost,
    Doubled,
    Late(Duration),
}

pub(crate) struct Pair {
    pub(crate) now: Instant,
    pub(crate) dialer: Dialer,
    pub(crate) listener: Listener,
    pub(crate) up: Conditioner<SocketAddr>,
    pub(crate) down: Conditioner<SocketAddr>,
    /// Where the client sends from, and the only address at which it hears.
    pub(crate) client_address: SocketAddr,
    pub(crate) sent: Vec<Sent>,
    /// What happens to the datagrams with these indexes in `sent`.
    pub(crate) faults: Vec<(usize, Fault)>,
    /// Why the server's first link ended.
    pub(crate) server_end: Option<CloseCause>,
    mode: Mode,
    client: Peer,
    server: Option<(LinkId, Peer)>,
    late: Vec<(Instant, Sent)>,
}

impl Pair {
    /// A pair whose client is about to join. The client takes its settings from the server's.
    pub(crate) fn new(mode: Mode, config: ListenerConfig, seed: u64) -> Self {
        let now = Instant::now();
        let mut entropy = Entropy::from_seed(seed);
        let mut dialer_config = DialerConfig::default();
        dialer_config.link = config.link;
        dialer_config.datagram_key = config.datagram_key.clone();
        let mut dialer = Dialer::new(now, dialer_config, entropy.fork()).unwrap();
        let conditions = Conditions::from_round_trip(RTT, Duration::ZERO, 0.0);
        Self {
            now,
            client: Peer::client(mode, dialer.link_mut()),
            dialer,
            listener: Listener::new(config, entropy.fork()).unwrap(),
            up: Conditioner::new(conditions, entropy.next_u64()).unwrap(),
            down: Conditioner::new(conditions, entropy.next_u64()).unwrap(),
            client_address: HOME,
            sent: Vec::new(),
            faults: Vec::new(),
            server_end: None,
            mode,
            server: None,
            late: Vec::new(),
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

    pub(crate) fn join(&mut self) -> bool {
        self.run_until(ms(5000), |pair| pair.client.has_joined())
    }

    pub(crate) fn id(&self) -> LinkId {
        self.server.as_ref().unwrap().0
    }

    pub(crate) fn client(&mut self) -> &mut Link {
        self.dialer.link_mut()
    }

    pub(crate) fn server(&mut self) -> &mut Link {
        self.listener.link_mut(self.id()).unwrap()
    }

    pub(crate) fn client_inbox(&mut self) -> &mut Inbox {
        &mut self.client.inbox
    }

    pub(crate) fn server_inbox(&mut self) -> &mut Inbox {
        &mut self.server.as_mut().unwrap().1.inbox
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.dialer.link().close_cause().is_none() && self.server_end.is_none()
    }

    pub(crate) fn drops(&self, cause: DropCause) -> u64 {
        self.listener.stats().drops.get(cause)
    }

    /// Changes the conditions of both directions.
    pub(crate) fn network(&mut self, change: impl Fn(&mut Conditions)) {
        alter(&mut self.up, &change);
        alter(&mut self.down, &change);
    }

    /// Hands the listener a datagram at once.
    pub(crate) fn inject(&mut self, from: SocketAddr, datagram: &[u8]) {
        self.listener
            .handle_datagram(self.now, from, &mut datagram.to_vec());
    }

    /// The client's next datagram, kept off the network.
    pub(crate) fn intercept(&mut self) -> Vec<u8> {
        let mut datagram = Vec::new();
        assert!(self.dialer.poll_transmit(self.now, &mut datagram));
        datagram
    }

    pub(crate) fn run(&mut self, span: Duration) {
        self.run_until(span, |_| false);
    }

    /// Goes from deadline to deadline until `done`, or for `limit`. Says if it was done.
    pub(crate) fn run_until(
        &mut self,
        limit: Duration,
        mut done: impl FnMut(&mut Self) -> bool,
    ) -> bool {
        let end = self.now + limit;
        let mut rounds_without_time = 0;
        loop {
            self.round();
            if done(self) {
                return true;
            }
            if self.now == end {
                return false;
            }
            let deadlines = [
                self.dialer.poll_timeout(),
                self.listener.poll_timeout(),
                self.up.poll_timeout(),
                self.down.poll_timeout(),
                self.late.iter().map(|(at, _)| *at).min(),
            ];
            let next = deadlines.into_iter().flatten().fold(end, Instant::min);
            rounds_without_time = if next > self.now {
                0
            } else {
                rounds_without_time + 1
            };
            assert!(rounds_without_time < 5, "a deadline is never cleared");
            self.now = self.now.max(next);
        }
    }

    fn round(&mut self) {
        let (now, mut bytes) = (self.now, Vec::new());
        for (_, sent) in self
            .late
            .extract_if(.., |(at, _)| *at <= now)
            .collect::<Vec<_>>()
        {
            self.launch(&sent);
        }
        while let Some(from) = self.up.poll(now, &mut bytes) {
            self.listener.handle_datagram(now, from, &mut bytes);
        }
        while let Some(to) = self.down.poll(now, &mut bytes) {
            if to == self.client_address {
                self.dialer.handle_datagram(now, &mut bytes);
            }
        }
        self.dialer.handle_timeout(now);
        self.listener.handle_timeout(now);

        self.client.read(self.dialer.link_mut());
        while let Some(event) = self.listener.poll_event() {
            self.on_event(event);
        }

        while self.dialer.poll_transmit(now, &mut bytes) {
            self.send(true, self.client_address, &bytes);
        }
        while let Some(to) = self.listener.poll_transmit(now, &mut bytes) {
            self.send(false, to, &bytes);
        }
    }

    fn on_event(&mut self, event: ListenerEvent) {
        let (id, peer) = self.server.get_or_insert_with(|| {
            let connection_id = self.listener.connection_id(event.link()).unwrap();
            (event.link(), Peer::server(self.mode, connection_id))
        });
        match event {
            _ if event.link() != *id => {}
            ListenerEvent::Readable(id) => peer.read(self.listener.link_mut(id).unwrap()),
            ListenerEvent::Closed(_, cause) => self.server_end = Some(cause),
            _ => {}
        }
    }

    fn send(&mut self, is_up: bool, address: SocketAddr, bytes: &[u8]) {
        assert!((1..=MAX_DATAGRAM).contains(&bytes.len()));
        let sent = Sent {
            is_up,
            address,
            bytes: bytes.to_vec(),
        };
        let fault = self
            .faults
            .iter()
            .find(|(index, _)| *index == self.sent.len());
        match fault.map(|(_, fault)| *fault) {
            None => self.launch(&sent),
            Some(Fault::Lost) => {}
            Some(Fault::Doubled) => (0..2).for_each(|_| self.launch(&sent)),
            Some(Fault::Late(by)) => self.late.push((self.now + by, sent.clone())),
        }
        self.sent.push(sent);
    }

    fn launch(&mut self, sent: &Sent) {
        let path = if sent.is_up {
            &mut self.up
        } else {
            &mut self.down
        };
        path.push(self.now, sent.address, &sent.bytes);
    }
}

pub(crate) fn alter(path: &mut Conditioner<SocketAddr>, change: impl Fn(&mut Conditions)) {
    let mut conditions = path.conditions();
    change(&mut conditions);
    path.set_conditions(conditions).unwrap();
}

/// A bare KCP push, written by hand.
pub(crate) fn push(conv: u32, number: u32, payload: &[u8]) -> Vec<u8> {
    let words = [conv, 0x0080_0051, 0, number, 0, payload.len() as u32];
    [words.map(u32::to_le_bytes).as_flattened(), payload].concat()
}

/// The first datagram of a conversation, holding a one-byte frame.
pub(crate) fn opener(conv: u32) -> Vec<u8> {
    push(conv, 0, &[0, 0, 0, 1, b'!'])
}
