use std::future::Future;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use tickwire_client::{Authorization, Client, ClientCore, GatewayEnd, IoRequest};
use tickwire_game::Game;
use tickwire_seal::Entropy;
use tickwire_transport::{Conditions, Endpoint};

use crate::clock::Clock;
use crate::gateway::{Gateway, Segment};
use crate::host::{Host, ServerId};
use crate::measure::{BothEnds, Meter, Traffic};
use crate::network::{Direction, Ends, Network, Path};
use crate::trial::Applied;
use crate::{Frames, SimError};

/// Names one client of a [`Simulation`](crate::Simulation).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(pub(crate) u16);

impl ClientId {
    /// The client's address after it has changed networks `moves` times.
    fn ip(self, moves: u8) -> IpAddr {
        let [high, low] = self.0.to_be_bytes();
        Ipv4Addr::new(10, moves, high, low).into()
    }

    pub(crate) fn at(address: SocketAddr) -> Option<Self> {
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

pub(crate) type Script<G> = Box<dyn FnMut(Duration, &mut Client<G>)>;

/// A client's machine: its game loop, its network thread and its link.
pub(crate) struct Player<G: Game> {
    pub(crate) client: Client<G>,
    pub(crate) core: ClientCore<G>,
    pub(crate) clock: Clock,
    pub(crate) up: Path,
    pub(crate) down: Path,
    pub(crate) meter: Meter<G>,
    pub(crate) applied: Applied<G>,
    pub(crate) script: Option<Script<G>>,
    pub(crate) frames: Frames,
    pub(crate) next_frame: Duration,
    pub(crate) stopped: bool,
    id: ClientId,
    moves: u8,
    sockets_opened: u16,
    /// The game server that the open socket is for.
    dialled: Option<SocketAddr>,
    /// The number of the open gateway connection.
    connection: Option<u64>,
    authorization: Option<Authorization>,
    frames_run: usize,
    entropy: Entropy,
    core_wake: Option<Duration>,
}

impl<G: Game> Player<G> {
    pub(crate) fn new(
        id: ClientId,
        (client, core): (Client<G>, ClientCore<G>),
        link: Conditions,
        mut entropy: Entropy,
        network: &Network,
    ) -> Result<Self, SimError> {
        Ok(Self {
            client,
            core,
            clock: network.clock,
            up: Path::new(id, Direction::Up, link, entropy.next_u64())?,
            down: Path::new(id, Direction::Down, link, entropy.next_u64())?,
            meter: Meter::new(network.now),
            applied: Applied::new(),
            script: None,
            frames: Frames::default(),
            // Frames start at a random phase, so that no seed lines them up with ticks for ever.
            next_frame: network.now + Duration::from_millis(10).mul_f64(entropy.next_f64()),
            stopped: false,
            id,
            moves: 0,
            sockets_opened: 0,
            dialled: None,
            connection: None,
            authorization: None,
            frames_run: 0,
            entropy,
            core_wake: Some(network.now),
        })
    }

    /// Replaces the client's process, whose sockets close without a word.
    pub(crate) fn restart(&mut self, ends: (Client<G>, ClientCore<G>), now: Duration) {
        (self.client, self.core) = ends;
        (self.dialled, self.connection, self.authorization) = (None, None, None);
        (self.stopped, self.next_frame) = (false, now);
        self.applied = Applied::new();
        self.rouse();
    }

    pub(crate) fn address(&self) -> SocketAddr {
        (self.id.ip(self.moves), 0xC000 | self.sockets_opened).into()
    }

    pub(crate) fn change_address(&mut self) {
        self.moves = self.moves.wrapping_add(1);
        self.sockets_opened = self.sockets_opened.wrapping_add(1);
    }

    pub(crate) fn server(&self) -> Option<ServerId> {
        ServerId::at(self.dialled?)
    }

    pub(crate) fn is_cut_off(&self) -> bool {
        self.up.conditions().blackout || self.down.conditions().blackout
    }

    pub(crate) fn next_wake(&self) -> Option<Duration> {
        let own =
            [Some(self.next_frame), self.core_wake].map(|wake| wake.filter(|_| !self.stopped));
        let links = [self.up.next_arrival(), self.down.next_arrival()];
        own.into_iter().chain(links).flatten().min()
    }

    /// Has the core looked at again without delay.
    pub(crate) fn rouse(&mut self) {
        self.core_wake = Some(Duration::ZERO);
    }

    pub(crate) fn handle_gateway(&mut self, connection: u64, segment: Segment, now: Duration) {
        if self.connection == Some(connection) && !self.stopped {
            let now = self.clock.instant(now);
            match segment {
                Segment::Bytes(bytes) => self.core.handle_gateway_bytes(now, &bytes),
                Segment::End(end) => self.core.handle_gateway_end(now, end),
                Segment::Open(_) => {}
            }
            self.rouse();
        }
    }

    pub(crate) fn run(
        &mut self,
        hosts: &mut [Host<G>],
        gateway: &mut Gateway,
        network: &mut Network,
    ) {
        while let Some(Ends { client, server }) = self.up.receive(network) {
            if let Some(host) = ServerId::at(server).and_then(|id| hosts.get_mut(id.index())) {
                host.deliver(client, &network.buffer);
            }
        }
        while let Some(ends) = self.down.receive(network) {
            if Some(ends) == self.ends() && !self.stopped {
                self.core
                    .handle_datagram(self.clock.instant(network.now), &mut network.buffer);
                self.rouse();
            }
        }
        if self.stopped {
            return;
        }
        if self.next_frame <= network.now {
            self.run_frame(hosts, network);
        }
        if self.core_wake.is_some_and(|wake| wake <= network.now) {
            self.drive_core(gateway, network);
        }
    }

    pub(crate) fn traffic(&self, hosts: &[Host<G>]) -> Traffic {
        let inputs = self.host(hosts).and_then(|host| {
            let player = host.core.player_of(&self.client.join_info()?.user_id)?;
            Some(host.core.player_stats(player)?.input)
        });
        Traffic {
            up_bytes: self.up.bytes(),
            down_bytes: self.down.bytes(),
            inputs: inputs.unwrap_or_default(),
        }
    }

    fn run_frame(&mut self, hosts: &[Host<G>], network: &Network) {
        let now = network.now;
        if let Some(script) = &mut self.script {
            script(now, &mut self.client);
        }
        let instant = self.clock.instant(now);
        if network.observed {
            (self.client).update_inspecting(instant, |update| self.applied.add(update));
        } else {
            self.client.update_at(instant);
            self.measure(hosts, now);
        }
        self.next_frame = now + self.frames.length(self.frames_run, &mut self.entropy);
        self.frames_run += 1;
        self.rouse();
    }

    fn measure(&mut self, hosts: &[Host<G>], now: Duration) {
        let ends = self
            .client
            .scene()
            .zip(self.host(hosts))
            .map(|(scene, host)| BothEnds {
                client: &self.client,
                scene,
                world: host.core.world(),
                truth: &host.truth,
            });
        self.meter.handle_frame(now, ends);
        if self.meter.is_sample_due(now) {
            self.meter.take_sample(now, self.traffic(hosts));
        }
    }

    fn drive_core(&mut self, gateway: &mut Gateway, network: &mut Network) {
        let now = self.clock.instant(network.now);
        if self
            .core
            .poll_timeout()
            .is_some_and(|deadline| deadline <= now)
        {
            self.core.handle_timeout(now);
        }
        loop {
            if let Some(request) = self.core.poll_request() {
                self.carry_out(request, now, gateway, network);
            } else if !self.poll_authorization(now) {
                break;
            }
        }
        while self.core.poll_transmit(now, &mut network.buffer) {
            if let Some(ends) = self.ends() {
                self.up.send(ends, network);
            }
        }
        let deadline = self.core.poll_timeout();
        self.core_wake = deadline.map(|deadline| self.clock.wake_for(deadline, network.now));
    }

    /// Says whether a provider answered. One that is not ready is asked again every frame.
    fn poll_authorization(&mut self, now: Instant) -> bool {
        let mut context = Context::from_waker(Waker::noop());
        let answer = self
            .authorization
            .as_mut()
            .map(|future| Pin::new(future).poll(&mut context));
        let Some(Poll::Ready(credentials)) = answer else {
            return false;
        };
        self.authorization = None;
        self.core.handle_credentials(now, credentials);
        true
    }

    fn carry_out(
        &mut self,
        request: IoRequest,
        now: Instant,
        gateway: &mut Gateway,
        network: &Network,
    ) {
        match request {
            IoRequest::Authorize(future) => self.authorization = Some(future),
            IoRequest::CancelAuthorize => self.authorization = None,
            IoRequest::DialGateway(endpoint) => {
                self.close_gateway(gateway, network.now);
                if resolve(&endpoint) == Some(Gateway::ADDRESS) {
                    let latency = self.up.conditions().latency;
                    self.connection =
                        Some(gateway.dial(self.id, self.address().ip(), latency, network.now));
                } else {
                    self.core
                        .handle_gateway_end(now, GatewayEnd::Unreachable(NO_SUCH_HOST.to_owned()));
                }
            }
            IoRequest::SendGateway(bytes) => {
                if let Some(connection) = self.connection {
                    gateway.send(
                        connection,
                        Direction::Up,
                        Segment::Bytes(bytes),
                        network.now,
                    );
                }
            }
            IoRequest::CloseGateway => self.close_gateway(gateway, network.now),
            IoRequest::DialGame(endpoint) => {
                self.sockets_opened = self.sockets_opened.wrapping_add(1);
                self.dialled = resolve(&endpoint);
                match self.dialled {
                    Some(_) => self.core.handle_game_opened(now),
                    None => self.core.handle_game_failed(now, &NO_SUCH_HOST),
                }
            }
            IoRequest::CloseGame => self.dialled = None,
            _ => {}
        }
    }

    fn close_gateway(&mut self, gateway: &mut Gateway, now: Duration) {
        if let Some(connection) = self.connection.take() {
            gateway.send(
                connection,
                Direction::Up,
                Segment::End(GatewayEnd::Closed),
                now,
            );
        }
    }

    fn host<'h>(&self, hosts: &'h [Host<G>]) -> Option<&'h Host<G>> {
        hosts.get(self.server()?.index())
    }

    fn ends(&self) -> Option<Ends> {
        Some(Ends {
            client: self.address(),
            server: self.dialled?,
        })
    }
}

const NO_SUCH_HOST: &str = "the simulation has no such host";

/// No name is ever looked up.
fn resolve(endpoint: &Endpoint) -> Option<SocketAddr> {
    endpoint.to_string().parse().ok()
}
