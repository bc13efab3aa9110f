//! The game server as a state machine with no I/O.
//!
//! A link is first in `handshakes` and then in `sessions`, and never in both. The roster has a slot
//! for every player in the realm. Snapshots that are still due read the world, so anything that can
//! change it finishes them first.

mod frames;
mod handshake;
mod slots;
mod snapshots;
mod tick;
mod turn;

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use derive_where::derive_where;
use tickwire_game::{Game, fingerprint};
use tickwire_predict::History;
use tickwire_replica::classic::ClassicAdapter;
use tickwire_replica::internal::Realm;
use tickwire_replica::{PlayerId, World};
use tickwire_seal::{Entropy, ServerIdentity};
use tickwire_transport::{CloseCause, LinkId, Listener, ListenerEvent};
use tickwire_wire::Reason;
use tickwire_wire::proto::LaneOffer;
use web_time::{Instant, SystemTime};

use self::handshake::Handshake;
use self::snapshots::SnapshotRound;
pub use self::turn::ServerIo;
use crate::builder::Inspector;
use crate::clock::TickClock;
use crate::event::Events;
use crate::roster::Roster;
use crate::session::{Session, WaitingCommand};
use crate::tokens::Tokens;
use crate::{
    EndCause, Guard, PlayerStats, ServerBuilder, ServerConfig, ServerEvent, ServerStats, SetupError,
};

/// How often deadlines that need no precision are checked, so that no session has its own timer.
const HOUSEKEEPING_INTERVAL: Duration = Duration::from_millis(100);

/// A game server with no I/O and no clock: datagrams and time go in, datagrams come out.
///
/// Games do not need it: [`ServerBuilder::bind`] runs it on a real socket. It is for the
/// simulator, and for a platform with sockets of its own, which implements [`ServerIo`] and calls
/// [`turn`](Self::turn).
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct ServerCore<G: Game> {
    config: ServerConfig,
    adapter: Option<Arc<dyn ClassicAdapter<G>>>,
    inspector: Option<Inspector<G>>,
    /// The game as a client has to offer it.
    offer: LaneOffer,
    identity: ServerIdentity,
    entropy: Entropy,
    now: Instant,
    /// The date at the start of the turn, by which tokens are checked.
    wall: SystemTime,
    clock: TickClock,
    next_housekeeping: Instant,
    next_warning: Instant,
    shutting_down: bool,
    loopback_only: bool,

    listener: Listener,
    tokens: Tokens,
    handshakes: BTreeMap<LinkId, Handshake<G>>,
    sessions: BTreeMap<LinkId, Session<G>>,
    roster: Roster,
    realm: Realm<G>,
    commands: VecDeque<(LinkId, WaitingCommand<G>)>,
    round: SnapshotRound,

    events: Events,
    stats: ServerStats,
    buffer: Vec<u8>,
}

impl<G: Game> ServerBuilder<G> {
    /// Makes the server's state machine alone, for the simulator or a driver of your own.
    /// `address` is where clients reach it, and `now` and `wall` are one moment on both clocks.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or the address or the
    /// [public one](ServerConfig::public_address) is beyond loopback while the
    /// [admission](ServerConfig::admission) is fit only for development.
    pub fn build(
        self,
        address: SocketAddr,
        now: Instant,
        wall: SystemTime,
        mut entropy: Entropy,
    ) -> Result<ServerCore<G>, SetupError> {
        self.validate()?;
        let exposure = self.check_exposure(address)?;
        let mut config = self.config;
        let listener = Listener::new(config.listener(), entropy.fork())?;
        let identity = ServerIdentity::generate(&mut entropy);
        if config.server_id.is_empty() {
            let random = identity.public_key().map(|byte| format!("{byte:02x}"));
            config.server_id = format!("game-{}", random[..8].concat());
        }
        let rate = config.tick_rate;
        let offer = LaneOffer::new(fingerprint::<G>(), G::VERSION, self.game.data_hash());
        let mut realm = Realm::new(self.game, self.rules, rate, config.world.clone());
        realm.set_cohorts(config.snapshot_interval());
        if !config.max_rewind.is_zero() {
            realm.set_rewind(Box::new(History::new(rate, config.max_rewind)));
        }

        Ok(ServerCore {
            roster: Roster::new(
                &config,
                exposure.address.to_string(),
                identity.public_key(),
                self.registry,
                now,
            ),
            tokens: Tokens::new(&config.admission, &config.server_id),
            events: Events::new(config.capacity),
            config,
            adapter: self.adapter,
            inspector: self.inspector,
            offer,
            identity,
            entropy,
            now,
            wall,
            clock: TickClock::new(rate, now),
            next_housekeeping: now + HOUSEKEEPING_INTERVAL,
            next_warning: now,
            shutting_down: false,
            loopback_only: exposure.loopback_only,
            listener,
            handshakes: BTreeMap::new(),
            sessions: BTreeMap::new(),
            realm,
            commands: VecDeque::new(),
            round: SnapshotRound::default(),
            stats: ServerStats::new(),
            buffer: Vec::new(),
        })
    }
}

impl<G: Game> ServerCore<G> {
    /// Takes a datagram, decrypting it in place. A bad one is counted and never answered.
    fn handle_datagram(&mut self, now: Instant, from: SocketAddr, datagram: &mut [u8]) {
        if self.loopback_only && !from.ip().to_canonical().is_loopback() {
            return self.stats.count(Guard::NotLoopback);
        }
        self.advance_clock(now);
        self.listener.handle_datagram(self.now, from, datagram);
        self.handle_link_events();
    }

    /// Serves the timers that have run out, and runs the ticks that are due.
    fn handle_timeout(&mut self, now: Instant) {
        self.advance_clock(now);
        self.listener.handle_timeout(self.now);
        self.handle_link_events();
        if self.now >= self.next_housekeeping {
            self.next_housekeeping = self.now + HOUSEKEEPING_INTERVAL;
            self.housekeeping();
        }
        if self.auto_ticks() {
            self.run_due_ticks();
        }
    }

    /// Runs one tick, for an engine that owns the loop. See [`ServerConfig::auto_tick`].
    pub fn tick(&mut self, now: Instant) {
        self.advance_clock(now);
        self.clock.restart(self.now);
        self.run_tick();
        self.start_snapshots();
    }

    /// Replaces the contents of `out` with the next datagram, and says where to send it.
    ///
    /// Snapshots are encoded here, until the next tick is due. So read the clock for each call.
    fn poll_transmit(&mut self, now: Instant, out: &mut Vec<u8>) -> Option<SocketAddr> {
        self.now = self.now.max(now);
        loop {
            let to = self.listener.poll_transmit(self.now, out);
            if to.is_some() || !self.round.has_work() {
                return to;
            }
            self.continue_snapshots();
        }
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next.
    fn poll_timeout(&self) -> Instant {
        if self.round.has_work() {
            return self.now;
        }
        let tick = self.auto_ticks().then(|| self.clock.next_tick());
        [tick, self.listener.poll_timeout()]
            .into_iter()
            .flatten()
            .fold(self.next_housekeeping, Instant::min)
    }

    /// The next session that began or ended. See [`ServerEvent`].
    pub fn poll_event(&mut self) -> Option<ServerEvent> {
        self.events.pop()
    }

    /// The world.
    pub fn world(&self) -> &World<G> {
        self.realm.world()
    }

    /// The world, to change it between ticks. Pushes and kicks go out with the next tick.
    pub fn world_mut(&mut self) -> &mut World<G> {
        self.finish_snapshots();
        self.realm.world_mut()
    }

    /// The id that join tokens for this server have to name.
    pub fn server_id(&self) -> &str {
        &self.config.server_id
    }

    /// The key that the server signs its handshakes with, which is new at every start.
    pub fn identity_key(&self) -> [u8; 32] {
        self.identity.public_key()
    }

    /// The player of a user who is connected or whose slot is held.
    pub fn player_of(&self, user_id: &str) -> Option<PlayerId> {
        self.roster.slot(user_id).map(|slot| slot.player)
    }

    /// Tells every client that the server is shutting down, lets the rules save every player, and
    /// admits nobody else. Keep driving the core until it [is drained](Self::is_drained).
    pub fn shut_down(&mut self) {
        self.finish_snapshots();
        self.shutting_down = true;
        self.roster.withdraw();
        self.run_commands(|_| true);
        let links = self.handshakes.keys().chain(self.sessions.keys());
        for link in links.copied().collect::<Vec<_>>() {
            self.end(link, EndCause::Shutdown);
        }
        self.release_held(|_, _| true);
    }

    /// Whether the server has shut down and its last frames are delivered or given up.
    pub fn is_drained(&self) -> bool {
        self.shutting_down && self.listener.stats().links == 0
    }

    /// The server's counters.
    pub fn stats(&self) -> ServerStats {
        let mut stats = ServerStats {
            tick: self.world().tick(),
            players: self.roster.links().len(),
            world: self.realm.stats(),
            transport: self.listener.stats(),
            ..self.stats.clone()
        };
        for session in self.sessions.values() {
            stats.add_inputs(session.inputs.stats());
        }
        stats
    }

    /// Only a driver can tell how long a tick took.
    #[cfg(feature = "tokio")]
    pub(crate) fn record_tick_time(&mut self, busy: Duration) {
        self.stats.tick_times.record(busy);
    }

    /// The measurements of one player's session, if it is connected.
    pub fn player_stats(&self, player: PlayerId) -> Option<PlayerStats> {
        let link = self.link_of(player)?;
        let session = self.sessions.get(&link)?;
        let budget = session.codec.budget(self.now);
        Some(PlayerStats {
            address: self.listener.address(link)?,
            on_lane: budget.is_some(),
            budget,
            link: self.listener.link(link)?.stats(),
            input: session.inputs.stats(),
        })
    }

    fn prefetch(&self, id: LinkId) {
        if let Some(session) = self.sessions.get(&id) {
            session.prefetch();
        }
    }

    fn advance_clock(&mut self, now: Instant) {
        self.now = self.now.max(now);
        self.finish_snapshots();
    }

    fn handle_link_events(&mut self) {
        while let Some(event) = self.listener.poll_event() {
            match event {
                ListenerEvent::Accepted(link) if self.shutting_down => {
                    self.stats.count_refusal(Reason::ServerShutdown.as_str());
                    self.listener.remove(link);
                }
                ListenerEvent::Accepted(link) => {
                    let deadline = self.now + self.config.handshake_timeout;
                    self.handshakes.insert(link, Handshake::new(deadline));
                }
                ListenerEvent::Readable(link) => self.read(link),
                ListenerEvent::Closed(link, cause) => {
                    // Its last frames may include a goodbye.
                    self.read(link);
                    if let Some(guard) = Guard::of_close(cause) {
                        self.stats.count(guard);
                    }
                    if self.handshakes.contains_key(&link) {
                        self.stats.count_refusal("link_ended");
                    }
                    self.end(link, EndCause::Link(cause));
                    // An evicted client that acknowledges its kick was alive, so nobody resumes.
                    if matches!(cause, CloseCause::Closed | CloseCause::PeerClosed) {
                        self.release_held(|_, evicted| evicted == Some(link));
                    }
                }
            }
        }
    }

    fn housekeeping(&mut self) {
        let now = self.now;
        self.expire_handshakes();
        self.poll_heartbeats();
        self.release_held(|until, _| until <= now);
        self.apply_evictions();
        self.tokens.forget_expired(self.wall);
        self.roster.refresh(now);
    }

    fn auto_ticks(&self) -> bool {
        self.config.auto_tick && !self.shutting_down
    }

    fn link_of(&self, player: PlayerId) -> Option<LinkId> {
        self.roster.link_of(self.world().player(player)?.user_id())
    }

    fn push_event(&mut self, event: ServerEvent) {
        self.stats.events_dropped += self.events.push(event);
    }
}
