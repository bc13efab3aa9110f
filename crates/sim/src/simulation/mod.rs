mod faults;
mod observing;
mod results;

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tickwire_client::{Client, ClientBuilder};
use tickwire_fleet::{GatewayConfig, GatewayCore, MemoryRegistry};
use tickwire_game::Game;
use tickwire_seal::Entropy;
use tickwire_server::{ServerBuilder, ServerCore};
use tickwire_transport::Conditions;

use crate::clock::{Clock, RETRY};
use crate::gateway::Gateway;
use crate::host::Host;
use crate::network::Network;
use crate::player::Player;
use crate::{ClientId, Frames, ServerId, SimError};

/// When a run starts, in Unix time. It is fixed so that tokens are the same in each run.
const DEFAULT_DATE: Duration = Duration::from_secs(1_800_000_000);
/// How often machines may answer each other within one instant, on links with no latency.
const MAX_ROUNDS: usize = 64;

/// Game servers, a gateway and clients on a virtual network and clock.
///
/// Nothing touches a socket or sleeps, and the same seed and calls give the same run, byte for
/// byte. Times are spans from the start of the run.
///
/// # Panics
///
/// A method that takes a [`ClientId`] or a [`ServerId`] may panic if it is from another simulation.
pub struct Simulation<G: Game> {
    seed: u64,
    entropy: Entropy,
    network: Network,
    registry: Arc<MemoryRegistry>,
    gateway: Gateway,
    hosts: Vec<Host<G>>,
    players: Vec<Player<G>>,
}

impl<G: Game> Simulation<G> {
    /// A network with only a gateway on it, which has the default settings.
    pub fn new(seed: u64) -> Self {
        Self::starting_on(SystemTime::UNIX_EPOCH + DEFAULT_DATE, seed)
    }

    /// As [`new`](Self::new), with every wall clock set to `date`.
    pub fn starting_on(date: SystemTime, seed: u64) -> Self {
        let mut entropy = Entropy::from_seed(seed);
        // An `Instant` can come from nowhere else. Only spans from this one ever matter.
        let clock = Clock::exact(Instant::now(), date);
        let registry = Arc::new(MemoryRegistry::new());
        let gateway = GatewayCore::new(GatewayConfig::default(), registry.clone(), entropy.fork());
        Self {
            seed,
            entropy,
            network: Network::new(clock),
            registry,
            gateway: Gateway::new(gateway, clock),
            hosts: Vec::new(),
            players: Vec::new(),
        }
    }

    /// Starts a game server at [`ServerId::address`], and announces it to the gateway.
    ///
    /// # Errors
    ///
    /// If its settings are refused, or there are 256 servers already.
    pub fn add_server(&mut self, server: ServerBuilder<G>) -> Result<ServerId, SimError> {
        let index = self.hosts.len().try_into();
        let id =
            ServerId(index.map_err(|_| SimError::Setting("there can be at most 256 servers"))?);
        let host = self.start_host(id, server, self.network.clock)?;
        self.hosts.push(host);
        Ok(id)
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
        let index = self.players.len().try_into();
        let id =
            ClientId(index.map_err(|_| SimError::Setting("there can be at most 65,536 clients"))?);
        let (now, wall) = (self.network.clock.instant(self.now()), self.wall_clock());
        let ends = client.build(now, wall, self.entropy.fork())?;
        self.players.push(Player::new(
            id,
            ends,
            link,
            self.entropy.fork(),
            &self.network,
        )?);
        Ok(id)
    }

    /// Has `script` play the client. It is called with the time at the start of each frame, before
    /// the client is updated, to set input, send commands and drain events.
    pub fn set_script(
        &mut self,
        client: ClientId,
        script: impl FnMut(Duration, &mut Client<G>) + 'static,
    ) {
        self.players[client.index()].script = Some(Box::new(script));
    }

    /// Sets how long the client's frames take.
    ///
    /// # Errors
    ///
    /// If there is no frame, or one is shorter than 0.1 ms or longer than an hour.
    pub fn set_frames(&mut self, client: ClientId, frames: Frames) -> Result<(), SimError> {
        frames.validate()?;
        self.players[client.index()].frames = frames;
        Ok(())
    }

    /// Lets `span` pass.
    pub fn run_for(&mut self, span: Duration) {
        let _ = self.run_until(span, |_| false);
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

    /// The date inside the simulation, for signing tokens.
    pub fn wall_clock(&self) -> SystemTime {
        self.network.clock.wall(self.now())
    }

    /// Where clients reach the gateway, inside the simulation.
    pub fn gateway_address(&self) -> SocketAddr {
        Gateway::ADDRESS
    }

    /// The gateway, unless it is stopped.
    pub fn gateway(&self) -> Option<&GatewayCore> {
        self.gateway.core()
    }

    /// A server. One that is stopped stays as it was.
    pub fn server(&self, server: ServerId) -> &ServerCore<G> {
        &self.hosts[server.index()].core
    }

    /// A server, to change its world or shut it down.
    pub fn server_mut(&mut self, server: ServerId) -> &mut ServerCore<G> {
        let host = &mut self.hosts[server.index()];
        host.rouse();
        &mut host.core
    }

    /// A client, as of its latest frame.
    pub fn client(&self, client: ClientId) -> &Client<G> {
        &self.players[client.index()].client
    }

    /// A client, to set its input, send commands, drain events or disconnect.
    pub fn client_mut(&mut self, client: ClientId) -> &mut Client<G> {
        let player = &mut self.players[client.index()];
        player.rouse();
        &mut player.client
    }

    /// Every client, in the order added.
    pub fn clients(&self) -> impl Iterator<Item = ClientId> + use<G> {
        (0..=u16::MAX).map(ClientId).take(self.players.len())
    }

    /// Runs all that is due at the present instant, and returns the next one, which is later.
    fn settle(&mut self) -> Duration {
        for _ in 0..MAX_ROUNDS {
            let hosts = self.hosts.iter().filter_map(Host::next_wake);
            let players = self.players.iter().filter_map(Player::next_wake);
            let next = hosts.chain(players).chain(self.gateway.next_wake()).min();
            if next.is_none_or(|next| next > self.now()) {
                return next.unwrap_or(Duration::MAX);
            }
            for host in &mut self.hosts {
                host.run(&mut self.players, &mut self.network);
            }
            self.gateway.run(&mut self.players, self.network.now);
            for player in &mut self.players {
                player.run(&mut self.hosts, &mut self.gateway, &mut self.network);
            }
        }
        self.now() + RETRY
    }

    fn start_host(
        &mut self,
        id: ServerId,
        server: ServerBuilder<G>,
        clock: Clock,
    ) -> Result<Host<G>, SimError> {
        let (now, wall) = (clock.instant(self.now()), self.wall_clock());
        let server = server.registry(self.registry.clone());
        let core = server.build(id.address(), now, wall, self.entropy.fork())?;
        Ok(Host::new(id, core, clock))
    }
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
