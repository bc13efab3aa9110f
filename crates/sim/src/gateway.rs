use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use tickwire_client::GatewayEnd;
use tickwire_fleet::{ConnectionKey, GatewayCore, GatewayOutput};
use tickwire_game::Game;

use crate::clock::Clock;
use crate::network::Direction;
use crate::player::{ClientId, Player};

/// The gateway's machine and the streams to it. A stream has its client's latency, loses nothing,
/// and waits out a blackout.
pub(crate) struct Gateway {
    core: Option<GatewayCore>,
    clock: Clock,
    streams: BTreeMap<u64, Stream>,
    dials: u64,
    /// By time of arrival, then in the order sent.
    in_flight: BTreeMap<(Duration, u64), InFlight>,
    segments: u64,
    /// Segments that met a blackout, in order.
    held: Vec<InFlight>,
    core_wake: Option<Duration>,
}

pub(crate) enum Segment {
    Open(IpAddr),
    Bytes(Vec<u8>),
    End(GatewayEnd),
}

struct Stream {
    client: ClientId,
    latency: Duration,
    /// When the handshake lets the client start writing.
    established: Duration,
    key: Option<ConnectionKey>,
}

struct InFlight {
    stream: u64,
    client: ClientId,
    direction: Direction,
    segment: Segment,
}

impl Gateway {
    pub(crate) const ADDRESS: SocketAddr =
        SocketAddr::new(IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1)), 7000);

    pub(crate) fn new(core: GatewayCore, clock: Clock) -> Self {
        Self {
            core: Some(core),
            clock,
            streams: BTreeMap::new(),
            dials: 0,
            in_flight: BTreeMap::new(),
            segments: 0,
            held: Vec::new(),
            core_wake: None,
        }
    }

    pub(crate) fn core(&self) -> Option<&GatewayCore> {
        self.core.as_ref()
    }

    pub(crate) fn has_spun(&self) -> bool {
        self.clock.has_spun()
    }

    /// Ends the running gateway, and with it every connection, and starts `core` if there is one.
    pub(crate) fn replace(&mut self, core: Option<GatewayCore>, now: Duration) {
        (self.core, self.core_wake) = (core, None);
        let open = self
            .streams
            .iter()
            .filter(|(_, stream)| stream.key.is_some());
        for stream in open.map(|(number, _)| *number).collect::<Vec<_>>() {
            self.hang_up(stream, GatewayEnd::Closed, now);
        }
    }

    pub(crate) fn dial(
        &mut self,
        client: ClientId,
        from: IpAddr,
        latency: Duration,
        now: Duration,
    ) -> u64 {
        self.dials += 1;
        let stream = Stream {
            client,
            latency,
            established: now + latency * 2,
            key: None,
        };
        self.streams.insert(self.dials, stream);
        self.send(self.dials, Direction::Up, Segment::Open(from), now);
        self.dials
    }

    pub(crate) fn send(
        &mut self,
        stream: u64,
        direction: Direction,
        segment: Segment,
        now: Duration,
    ) {
        if let Some(&Stream {
            client,
            latency,
            established,
            ..
        }) = self.streams.get(&stream)
        {
            let flight = InFlight {
                stream,
                client,
                direction,
                segment,
            };
            self.segments += 1;
            self.in_flight
                .insert((now.max(established) + latency, self.segments), flight);
        }
    }

    pub(crate) fn next_wake(&self) -> Option<Duration> {
        let arrival = self
            .in_flight
            .first_key_value()
            .map(|((arrival, _), _)| *arrival);
        arrival.into_iter().chain(self.core_wake).min()
    }

    /// Tries again to deliver what a blackout held back.
    pub(crate) fn resume<G: Game>(&mut self, players: &mut [Player<G>], now: Duration) {
        for flight in std::mem::take(&mut self.held) {
            self.deliver(flight, players, now);
        }
        self.drive_core(now);
    }

    pub(crate) fn run<G: Game>(&mut self, players: &mut [Player<G>], now: Duration) {
        if self.next_wake().is_none_or(|wake| wake > now) {
            return;
        }
        while let Some(next) = self
            .in_flight
            .first_entry()
            .filter(|next| next.key().0 <= now)
        {
            let flight = next.remove();
            self.deliver(flight, players, now);
        }
        self.drive_core(now);
    }

    fn deliver<G: Game>(&mut self, flight: InFlight, players: &mut [Player<G>], now: Duration) {
        let player = &mut players[flight.client.index()];
        match flight.direction {
            _ if player.is_cut_off() => self.held.push(flight),
            Direction::Down => player.handle_gateway(flight.stream, flight.segment, now),
            Direction::Up => self.receive(flight.stream, flight.segment, now),
        }
    }

    fn receive(&mut self, number: u64, segment: Segment, time: Duration) {
        let Some(stream) = self.streams.get_mut(&number) else {
            return;
        };
        let Some(core) = &mut self.core else {
            return self.hang_up(
                number,
                GatewayEnd::Unreachable("connection refused".to_owned()),
                time,
            );
        };
        let now = self.clock.instant(time);
        match (segment, stream.key) {
            (Segment::Open(from), _) => {
                stream.key = core.handle_open(from, now);
                if stream.key.is_none() {
                    self.hang_up(number, GatewayEnd::Closed, time);
                }
            }
            (Segment::Bytes(bytes), Some(key)) => {
                core.handle_bytes(key, &bytes, now, self.clock.wall(time))
            }
            (Segment::End(_), Some(key)) => {
                core.handle_closed(key);
                self.streams.remove(&number);
            }
            (_, None) => {}
        }
    }

    fn drive_core(&mut self, now: Duration) {
        let Some(mut core) = self.core.take() else {
            return;
        };
        core.handle_timeout(self.clock.instant(now), self.clock.wall(now));
        while let Some(output) = core.poll_output() {
            let (GatewayOutput::Send { connection, .. } | GatewayOutput::Close { connection }) =
                output
            else {
                continue;
            };
            let stream = self
                .streams
                .iter()
                .find(|(_, stream)| stream.key == Some(connection));
            match (stream.map(|(number, _)| *number), output) {
                (Some(stream), GatewayOutput::Send { bytes, .. }) => {
                    self.send(stream, Direction::Down, Segment::Bytes(bytes.to_vec()), now);
                }
                (Some(stream), GatewayOutput::Close { .. }) => {
                    self.hang_up(stream, GatewayEnd::Closed, now)
                }
                _ => {}
            }
        }
        self.core_wake = core
            .poll_timeout()
            .map(|deadline| self.clock.wake_for(deadline, now));
        self.core = Some(core);
    }

    fn hang_up(&mut self, stream: u64, end: GatewayEnd, now: Duration) {
        self.send(stream, Direction::Down, Segment::End(end), now);
        self.streams.remove(&stream);
    }
}
