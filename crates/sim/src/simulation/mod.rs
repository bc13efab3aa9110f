//! Setting up a simulation, and running it.
//!
//! A run is a function of its seed and the calls made on it: all randomness is forked from the seed,
//! and machines that are due at one instant run in a fixed order. Time always moves on, because the
//! work of one instant is bounded and a condition is asked once for each.

mod backend;
mod faults;
mod observing;
mod raw;
mod results;

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tickwire_client::{Client, ClientBuilder};
use tickwire_fleet::{GatewayConfig, GatewayCore, MemoryRegistry};
use tickwire_game::Game;
use tickwire_seal::Entropy;
use tickwire_server::{ServerBuilder, ServerCore};
use tickwire_transport::Conditions;
use web_time::{Instant, SystemTime};

use crate::backend::{Backend, RegistryLink};
use crate::gateway::Gateway;
use crate::host::{Host, Hosts, key_of};
use crate::network::{Clock, GATEWAY, Network, RETRY, Site};
use crate::player::Player;
use crate::trial::Applied;
use crate::{ClientId, Frames, RawClient, RawServer, ServerId, SimError};

/// When a run starts, in Unix time. It is fixed so that tokens are the same in each run.
const DEFAULT_DATE: Duration = Duration::from_secs(1_800_000_000);
/// How often machines may answer each other within one instant, on links with no latency.
const MAX_ROUNDS: usize = 64;
const NO_CLIENT: &str = "no game client of this simulation has that id";
const NO_SERVER: &str = "no game server of this simulation has that id";

/// Game servers, a gateway and clients on a virtual network and clock.
///
/// Nothing touches a socket or sleeps, and the same seed and calls give the same run, byte for
/// byte. Times are spans from the start of the run.
///
/// # Panics
///
/// A method that takes a [`ClientId`] or a [`ServerId`] may panic if it is from another simulation,
/// or names a raw peer where a game's client or server is needed.
pub struct Simulation<G: Game> {
    seed: u64,
    entropy: Entropy,
    network: Network,
    registry: Arc<MemoryRegistry>,
    backend: Option<Backend>,
    gateway: Gateway,
    hosts: Hosts<G>,
    players: BTreeMap<ClientId, Player<G>>,
    raw_servers: BTreeMap<ServerId, RawServer>,
    raw_clients: BTreeMap<ClientId, RawClient>,
    buffer: Vec<u8>,
    /// A fault run is looking on, and nobody wants measurements.
    observed: bool,
    catch_panics: bool,
}

impl<G: Game> Simulation<G> {
    /// A network with only a gateway on it, which has the default settings.
    pub fn new(seed: u64) -> Self {
        Self::starting_on(SystemTime::UNIX_EPOCH + DEFAULT_DATE, seed)
    }

    /// As [`new`](Self::new), with every wall clock set to `date`.
    pub fn starting_on(date: SystemTime, seed: u64) -> Self {
        let mut sim = Self {
            seed,
            entropy: Entropy::from_seed(seed),
            // An `Instant` can come from nowhere else. Only spans from this one ever matter.
            network: Network::new(Clock::exact(Instant::now(), date)),
            registry: Arc::new(MemoryRegistry::new()),
            // A stream of its own, so that a game's use of the store leaves the links as they were.
            backend: Some(Backend::new(Entropy::from_seed(!seed))),
            gateway: Gateway::default(),
            hosts: BTreeMap::new(),
            players: BTreeMap::new(),
            raw_servers: BTreeMap::new(),
            raw_clients: BTreeMap::new(),
            buffer: Vec::new(),
            observed: false,
            catch_panics: false,
        };
        sim.restart_gateway(GatewayConfig::default())
            .expect("the defaults are valid");
        sim
    }

    /// Starts a game server at [`ServerId::address`], and announces it to the gateway.
    ///
    /// # Errors
    ///
    /// If its settings are refused, or there are 256 servers already.
    pub fn add_server(&mut self, server: ServerBuilder<G>) -> Result<ServerId, SimError> {
        let id = self.network.next_server()?;
        let host = self.start_host(id, server, self.network.clock)?;
        self.network.add_server();
        self.hosts.insert(id, host);
        Ok(id)
    }

    /// Lets the servers that start from now on catch their game's panics, as real ones do. Without
    /// this a panic unwinds through the simulation, so that an assertion in the rules fails a test.
    pub fn catch_panics(&mut self) {
        self.catch_panics = true;
    }

    /// Starts a client whose link has the conditions `link` in each direction. Give its builder
    /// [`ServerId::address`] or [`Self::gateway_address`].
    ///
    /// # Errors
    ///
    /// If its settings or `link` are refused, or there are 65,536 clients already.
    pub fn add_client(
        &mut self,
        client: ClientBuilder<G>,
        link: Conditions,
    ) -> Result<ClientId, SimError> {
        let now = self.instant();
        let ends = unguarded(client).build(now, self.wall_clock(), self.entropy.fork())?;
        let mut entropy = self.entropy.fork();
        let id = self.network.add_client(link, &mut entropy)?;
        let mut player = Player::new(id, ends, entropy, self.now());
        player.applied = self.observed.then(Applied::new);
        self.players.insert(id, player);
        Ok(id)
    }

    /// Has `script` play the client. It is called with the time at the start of each frame, before
    /// the client is updated, to set input, send commands and drain events.
    pub fn set_script(
        &mut self,
        client: ClientId,
        script: impl FnMut(Duration, &mut Client<G>) + 'static,
    ) {
        self.player_mut(client).script = Some(Box::new(script));
    }

    /// Has `script` called in each of the client's frames after the update, and before the frame is
    /// measured: to run its [requests](Client::poll_request), or to look at what it draws.
    pub fn set_late_script(
        &mut self,
        client: ClientId,
        script: impl FnMut(Duration, &mut Client<G>) + 'static,
    ) {
        self.player_mut(client).late_script = Some(Box::new(script));
    }

    /// Sets how long the client's frames take.
    ///
    /// # Errors
    ///
    /// If there is no frame, or one is shorter than 0.1 ms or longer than an hour.
    pub fn set_frames(&mut self, client: ClientId, frames: Frames) -> Result<(), SimError> {
        frames.validate()?;
        self.player_mut(client).frames = frames;
        Ok(())
    }

    /// Lets `span` pass.
    pub fn run_for(&mut self, span: Duration) {
        let end = self.now().saturating_add(span);
        let mut next = self.settle();
        while self.now() < end {
            self.network.now = next.min(end);
            next = self.settle();
        }
    }

    /// Runs until `done` holds or `limit` has passed, and returns whether it held.
    ///
    /// `done` is asked at the start, and then once at each instant at which something has happened.
    /// It may use the simulation freely, to drain a client's events for example.
    #[must_use = "the limit may have passed first"]
    pub fn run_until(&mut self, limit: Duration, mut done: impl FnMut(&mut Self) -> bool) -> bool {
        let end = self.now().saturating_add(limit);
        self.settle();
        while !done(self) {
            // `done` may have woken a machine. It is not asked again until time has moved.
            let next = self.settle();
            if self.now() >= end {
                return false;
            }
            self.network.now = next.min(end);
            self.settle();
        }
        true
    }

    /// The time since the run began.
    pub fn now(&self) -> Duration {
        self.network.now
    }

    /// The present on a clock that keeps true time, for calls such as `ServerCore::tick`.
    pub fn instant(&self) -> Instant {
        self.network.clock.instant(self.now())
    }

    /// The date inside the simulation, for signing tokens.
    pub fn wall_clock(&self) -> SystemTime {
        self.network.clock.date(self.now())
    }

    /// Where clients reach the gateway, inside the simulation.
    pub fn gateway_address(&self) -> SocketAddr {
        GATEWAY
    }

    /// The gateway, unless it is stopped.
    pub fn gateway(&self) -> Option<&GatewayCore> {
        self.gateway.core()
    }

    /// The registry that the gateway and the servers share.
    pub fn registry(&self) -> &MemoryRegistry {
        &self.registry
    }

    /// A server. One that is stopped stays as it was.
    pub fn server(&self, server: ServerId) -> &ServerCore<G> {
        &self.hosts.get(&server).expect(NO_SERVER).core
    }

    /// A server, to change its world or shut it down.
    pub fn server_mut(&mut self, server: ServerId) -> &mut ServerCore<G> {
        self.network.machine(server).rouse();
        &mut self.host_mut(server).core
    }

    /// A client, as of its latest frame.
    pub fn client(&self, client: ClientId) -> &Client<G> {
        &self.player(client).client
    }

    /// A client, to set its input, send commands, drain events or disconnect.
    pub fn client_mut(&mut self, client: ClientId) -> &mut Client<G> {
        self.network.machine(client).rouse();
        &mut self.player_mut(client).client
    }

    /// Whether a client has no socket open, no token being fetched and no timer running.
    pub fn is_idle(&self, client: ClientId) -> bool {
        self.player(client).is_idle()
    }

    /// Every client but the raw ones, in the order added.
    pub fn clients(&self) -> impl Iterator<Item = ClientId> + use<G> {
        self.players.keys().copied().collect::<Vec<_>>().into_iter()
    }

    /// Runs all that is due at the present instant, and returns the next one, which is later.
    fn settle(&mut self) -> Duration {
        let (now, instant) = (self.now(), self.instant());
        self.backend_mut().advance(now);
        (self.hosts.values()).for_each(|host| host.registry.advance(instant));
        for _ in 0..MAX_ROUNDS {
            let frames = self.players.values().map(|player| player.next_frame);
            let next = frames.fold(self.network.next_event(), Duration::min);
            if next > self.now() || next == Duration::MAX {
                return next;
            }
            self.network.deliver();
            self.run_hosts();
            self.run_raw_peers();
            (self.network).turn(Site::Gateway, |socket| self.gateway.turn(socket));
            for player in self.players.values_mut() {
                player.run(&self.hosts, &mut self.network, &mut self.buffer);
            }
        }
        self.now().saturating_add(RETRY)
    }

    fn run_hosts(&mut self) {
        for (&id, host) in &mut self.hosts {
            let (backend, buffer) = (&mut self.backend, &mut self.buffer);
            (self.network).turn(id, |socket| Some(host.turn(socket, backend, buffer)));
            if self.observed {
                continue;
            }
            let now = self.network.now;
            host.record(now, |core, key, world, truth| {
                for player in self.players.values_mut() {
                    if player.server() == Some(id) && key_of(core, &player.client) == Some(key) {
                        player.meter.handle_tick(now, world, truth);
                    }
                }
            });
        }
    }

    fn player(&self, client: ClientId) -> &Player<G> {
        self.players.get(&client).expect(NO_CLIENT)
    }

    fn player_mut(&mut self, client: ClientId) -> &mut Player<G> {
        self.players.get_mut(&client).expect(NO_CLIENT)
    }

    fn host_mut(&mut self, server: ServerId) -> &mut Host<G> {
        self.hosts.get_mut(&server).expect(NO_SERVER)
    }

    fn start_host(
        &mut self,
        id: ServerId,
        server: ServerBuilder<G>,
        clock: Clock,
    ) -> Result<Host<G>, SimError> {
        let (now, wall) = (clock.instant(self.now()), self.wall_clock());
        let registry = Arc::new(RegistryLink::new(self.registry.clone(), self.instant()));
        let server =
            tickwire_server::internal::on_simulated_network(server.registry(registry.clone()));
        let server = server.configure(|config| config.world.catch_panics &= self.catch_panics);
        let core = server.build(id.address(), now, wall, self.entropy.fork())?;
        Ok(Host {
            core,
            truths: BTreeMap::new(),
            registry,
            tasks: Vec::new(),
        })
    }
}

/// Nobody can listen in on a simulated network, and it has no TLS.
fn unguarded<G: Game>(client: ClientBuilder<G>) -> ClientBuilder<G> {
    client.configure(|config| config.allow_plaintext = true)
}

impl<G: Game> fmt::Debug for Simulation<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulation")
            .field("seed", &self.seed)
            .field("now", &self.now())
            .field("servers", &self.hosts.len())
            .field("clients", &self.players.len())
            .finish_non_exhaustive()
    }
}
