//! One client's connection to everything else.

use std::cell::Cell;
use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use tickwire_client::GatewayEnd;
use tickwire_seal::Entropy;
use tickwire_transport::{Carrier, Conditioner, Conditions, Transport};
use web_time::Instant;

use super::{ClientId, Clock, Site};
use crate::SimError;

/// A datagram about to enter the network, as a [filter](crate::Simulation::set_filter) sees it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Datagram<'a> {
    /// Whose link it is on.
    pub client: ClientId,
    /// The address at the client's end: the one that it comes from, or is sent to.
    pub address: SocketAddr,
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

type Filter = Box<dyn FnMut(Datagram<'_>) -> Fate>;

/// What every datagram passes on its way into the network.
#[derive(Default)]
pub(crate) struct Tap {
    pub(crate) filter: Option<Filter>,
    pub(crate) digest: Sha256,
    buffer: Vec<u8>,
}

/// A reliable connection. It has its link's latency, loses nothing, and waits out a blackout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stream {
    pub(crate) from: IpAddr,
    pub(super) client: ClientId,
    pub(super) listener: Site,
    number: u64,
    latency: Duration,
    /// When the handshake lets the client start writing.
    established: Duration,
}

/// What travels on a [`Stream`].
#[derive(Debug)]
pub(crate) enum Segment {
    Open,
    Bytes(Vec<u8>),
    End(GatewayEnd),
}

impl Segment {
    pub(crate) const CLOSE: Self = Self::End(GatewayEnd::Closed);

    pub(super) fn refusal() -> Self {
        Self::End(GatewayEnd::Unreachable("connection refused".to_owned()))
    }
}

pub(crate) struct Link {
    pub(crate) up: Path,
    pub(crate) down: Path,
    /// With the time of arrival, soonest first.
    segments: VecDeque<(Duration, (Stream, Direction, Segment))>,
    moves: u8,
    sockets_opened: u16,
}

impl Link {
    pub(super) fn new(
        client: ClientId,
        conditions: Conditions,
        entropy: &mut Entropy,
    ) -> Result<Self, SimError> {
        Ok(Self {
            up: Path::new(client, Direction::Up, conditions, entropy.next_u64())?,
            down: Path::new(client, Direction::Down, conditions, entropy.next_u64())?,
            segments: VecDeque::new(),
            moves: 0,
            sockets_opened: 0,
        })
    }

    /// Where the client sends from, and the only address at which it hears.
    pub(crate) fn address(&self) -> SocketAddr {
        (self.up.client.ip(self.moves), 0xC000 | self.sockets_opened).into()
    }

    pub(super) fn carrier(&self) -> Carrier {
        match self.up.conditions().websocket {
            true => Carrier::stream(Transport::WebSocket),
            false => Carrier::UDP,
        }
    }

    pub(super) fn rebind(&mut self) {
        self.sockets_opened = self.sockets_opened.wrapping_add(1);
    }

    pub(crate) fn change_network(&mut self) {
        self.moves = self.moves.wrapping_add(1);
        self.rebind();
    }

    pub(super) fn next_arrival(&self) -> Duration {
        let datagram = self.up.next_arrival.min(self.down.next_arrival);
        datagram.min(self.next_segment())
    }

    pub(super) fn open_stream(&self, now: Duration, number: u64, listener: Site) -> Stream {
        let latency = self.up.conditions().latency;
        Stream {
            from: self.address().ip(),
            client: self.up.client,
            listener,
            number,
            latency,
            established: now + latency * 2,
        }
    }

    pub(super) fn send_segment(
        &mut self,
        now: Duration,
        stream: Stream,
        direction: Direction,
        segment: Segment,
    ) {
        let arrival = now.max(stream.established) + stream.latency;
        let place = self.segments.partition_point(|(at, _)| *at <= arrival);
        (self.segments).insert(place, (arrival, (stream, direction, segment)));
    }

    pub(super) fn receive_segment(
        &mut self,
        now: Duration,
    ) -> Option<(Stream, Direction, Segment)> {
        if self.next_segment() > now {
            return None;
        }
        self.segments.pop_front().map(|(_, segment)| segment)
    }

    fn next_segment(&self) -> Duration {
        let is_cut = || self.up.conditions().blackout || self.down.conditions().blackout;
        let next = self.segments.front().filter(|_| !is_cut());
        next.map_or(Duration::MAX, |(arrival, _)| *arrival)
    }
}

/// The two addresses of a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ends {
    pub(super) client: SocketAddr,
    pub(super) server: SocketAddr,
}

/// One direction of a client's link.
pub(crate) struct Path {
    client: ClientId,
    direction: Direction,
    conditioner: Conditioner<Ends>,
    /// Until when its bottleneck is busy. Other paths may have the same one.
    pub(crate) bottleneck: Rc<Cell<Option<Instant>>>,
    datagrams: u64,
    bytes: u64,
    next_arrival: Duration,
}

impl Path {
    fn new(
        client: ClientId,
        direction: Direction,
        conditions: Conditions,
        seed: u64,
    ) -> Result<Self, SimError> {
        Ok(Self {
            client,
            direction,
            conditioner: Conditioner::new(conditions, seed)?,
            bottleneck: Rc::default(),
            datagrams: 0,
            bytes: 0,
            next_arrival: Duration::MAX,
        })
    }

    pub(crate) fn conditions(&self) -> Conditions {
        self.conditioner.conditions()
    }

    pub(crate) fn set_conditions(
        &mut self,
        mut conditions: Conditions,
        clock: Clock,
    ) -> Result<(), SimError> {
        conditions.websocket = self.conditions().websocket;
        self.conditioner.set_conditions(conditions)?;
        // A WebSocket holds its datagrams through a blackout.
        self.schedule(clock);
        Ok(())
    }

    pub(crate) fn set_blackout(&mut self, blackout: bool, clock: Clock) {
        let mut conditions = self.conditions();
        conditions.blackout = blackout;
        // The rest was valid before, so this cannot fail.
        let _ = self.set_conditions(conditions, clock);
    }

    /// Payload bytes sent, whether or not they arrived.
    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(super) fn send(
        &mut self,
        time: Duration,
        clock: Clock,
        ends: Ends,
        bytes: &[u8],
        tap: &mut Tap,
    ) {
        tap.digest.update(time.as_nanos().to_le_bytes());
        tap.digest.update(bytes);
        bytes.clone_into(&mut tap.buffer);
        let datagram = Datagram {
            client: self.client,
            address: ends.client,
            direction: self.direction,
            number: self.datagrams,
            time,
            bytes: &mut tap.buffer,
        };
        self.datagrams += 1;
        self.bytes += bytes.len() as u64;
        let (copies, delay) = match tap.filter.as_mut().map(|filter| filter(datagram)) {
            None | Some(Fate::Pass) => (1, Duration::ZERO),
            Some(Fate::Drop) => (0, Duration::ZERO),
            Some(Fate::Duplicate) => (2, Duration::ZERO),
            Some(Fate::Delay(delay)) => (1, delay),
        };
        let departure = clock.instant(time.saturating_add(delay));
        *self.conditioner.bottleneck_mut() = self.bottleneck.get();
        for _ in 0..copies {
            self.conditioner.push(departure, ends, &tap.buffer);
        }
        self.bottleneck.set(*self.conditioner.bottleneck_mut());
        self.schedule(clock);
    }

    pub(super) fn receive(&mut self, now: Duration, clock: Clock) -> Option<(Ends, Vec<u8>)> {
        if self.next_arrival > now {
            return None;
        }
        let mut bytes = Vec::new();
        let ends = self.conditioner.poll(clock.instant(now), &mut bytes);
        self.schedule(clock);
        Some((ends?, bytes))
    }

    fn schedule(&mut self, clock: Clock) {
        let arrival = self.conditioner.poll_timeout();
        self.next_arrival = arrival.map_or(Duration::MAX, |arrival| clock.time_of(arrival));
    }
}
