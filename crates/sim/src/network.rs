use std::hash::Hasher;
use std::net::SocketAddr;
use std::time::Duration;

use rustc_hash::FxHasher;
use tickwire_transport::{Conditioner, Conditions};

use crate::clock::Clock;
use crate::{ClientId, SimError};

/// A datagram about to enter the network, as a [filter](crate::Simulation::set_filter) sees it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Datagram<'a> {
    /// Whose link it is on.
    pub client: ClientId,
    /// Which way it is going.
    pub direction: Direction,
    /// How many datagrams went that way on that link before it.
    pub number: u64,
    /// The time since the run began.
    pub time: Duration,
    /// Its bytes, which the filter may change.
    pub bytes: &'a mut Vec<u8>,
}

/// One way along a client's link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From the client to the server.
    Up,
    /// From the server to the client.
    Down,
}

/// What a filter does with a datagram. The link's conditions apply afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fate {
    /// Sends it.
    Pass,
    /// Loses it.
    Drop,
    /// Sends it twice.
    Duplicate,
    /// Sends it this much later.
    Delay(Duration),
}

pub(crate) type Filter = Box<dyn FnMut(Datagram<'_>) -> Fate>;

/// What all links share.
pub(crate) struct Network {
    pub(crate) clock: Clock,
    pub(crate) now: Duration,
    pub(crate) filter: Option<Filter>,
    /// The datagram being sent or delivered.
    pub(crate) buffer: Vec<u8>,
    /// A fault run is looking on, and nobody wants measurements.
    pub(crate) observed: bool,
    digest: FxHasher,
}

impl Network {
    pub(crate) fn new(clock: Clock) -> Self {
        Self {
            clock,
            now: Duration::ZERO,
            filter: None,
            buffer: Vec::new(),
            observed: false,
            digest: FxHasher::default(),
        }
    }

    pub(crate) fn digest(&self) -> u64 {
        self.digest.finish()
    }
}

/// The two addresses of a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ends {
    pub(crate) client: SocketAddr,
    pub(crate) server: SocketAddr,
}

/// One direction of a client's link.
pub(crate) struct Path {
    client: ClientId,
    direction: Direction,
    conditioner: Conditioner<Ends>,
    datagrams: u64,
    bytes: u64,
    next_arrival: Option<Duration>,
}

impl Path {
    pub(crate) fn new(
        client: ClientId,
        direction: Direction,
        conditions: Conditions,
        seed: u64,
    ) -> Result<Self, SimError> {
        Ok(Self {
            client,
            direction,
            conditioner: Conditioner::new(conditions, seed)?,
            datagrams: 0,
            bytes: 0,
            next_arrival: None,
        })
    }

    pub(crate) fn conditions(&self) -> Conditions {
        self.conditioner.conditions()
    }

    pub(crate) fn set_conditions(&mut self, conditions: Conditions) -> Result<(), SimError> {
        Ok(self.conditioner.set_conditions(conditions)?)
    }

    pub(crate) fn set_blackout(&mut self, blackout: bool) {
        let mut conditions = self.conditions();
        conditions.blackout = blackout;
        // The rest was valid before, so this cannot fail.
        let _ = self.set_conditions(conditions);
    }

    /// Payload bytes sent, whether or not they arrived.
    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(crate) fn next_arrival(&self) -> Option<Duration> {
        self.next_arrival
    }

    /// Sends the network's buffer.
    pub(crate) fn send(&mut self, ends: Ends, network: &mut Network) {
        network.digest.write_u128(network.now.as_nanos());
        network.digest.write(&network.buffer);
        self.bytes += network.buffer.len() as u64;
        let datagram = Datagram {
            client: self.client,
            direction: self.direction,
            number: self.datagrams,
            time: network.now,
            bytes: &mut network.buffer,
        };
        self.datagrams += 1;
        let (copies, delay) = match network.filter.as_mut().map(|filter| filter(datagram)) {
            None | Some(Fate::Pass) => (1, Duration::ZERO),
            Some(Fate::Drop) => (0, Duration::ZERO),
            Some(Fate::Duplicate) => (2, Duration::ZERO),
            Some(Fate::Delay(delay)) => (1, delay),
        };
        let departure = network.clock.instant(network.now.saturating_add(delay));
        for _ in 0..copies {
            self.conditioner.push(departure, ends, &network.buffer);
        }
        self.schedule(network);
    }

    /// Puts the next datagram that has arrived in the network's buffer.
    pub(crate) fn receive(&mut self, network: &mut Network) -> Option<Ends> {
        self.next_arrival
            .filter(|arrival| *arrival <= network.now)?;
        let now = network.clock.instant(network.now);
        let ends = self.conditioner.poll(now, &mut network.buffer);
        self.schedule(network);
        ends
    }

    fn schedule(&mut self, network: &Network) {
        let arrival = self.conditioner.poll_timeout();
        self.next_arrival = arrival.map(|arrival| network.clock.time_of(arrival));
    }
}
