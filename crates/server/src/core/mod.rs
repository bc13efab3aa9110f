//! The game server as a state machine with no I/O.
//!
//! The parts own their state: the [`Gate`] checks handshakes, the [`Roster`] has each peer's stage,
//! the [`Listing`] speaks to the fleet, and each [`HostedWorld`] runs a world. The core moves peers from
//! stage to stage, and decides what each turn's time is spent on.

mod admission;
mod endings;
mod handshake;
mod inbound;
mod rules;
mod shutdown;
mod turn;
mod worlds;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use derive_where::derive_where;
use tickwire_game::{Game, fingerprint};
use tickwire_replay::Recorder;
use tickwire_replica::classic::ClassicAdapter;
use tickwire_replica::{PlayerId, Task, World};
use tickwire_seal::{Entropy, ServerIdentity};
use tickwire_transport::{LinkId, Listener, ListenerEvent};
use tickwire_wire::proto::LaneOffer;
use tickwire_wire::{Encoding, Reason};
use web_time::{Instant, SystemTime};

use self::inbound::Lookahead;
use self::shutdown::Shutdown;
pub use self::turn::{NextTurn, ServerIo};
use crate::catalog::Catalog;
use crate::context::{Context, start_encoders};
use crate::event::Events;
use crate::gate::Gate;
use crate::gathering::Gathering;
use crate::hosted::{GameRecorder, HostedWorld, Life, WorldId, Worlds};
use crate::listing::Listing;
use crate::roster::{Roster, Stage, UnheardKicks};
use crate::tokens::Tokens;
use crate::{Admission, PlayerStats, ServerBuilder, ServerEvent, ServerStats, SetupError};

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
    cx: Context,
    gate: Gate,
    roster: Roster<G>,
    kicks: UnheardKicks,
    listing: Listing,
    catalog: Catalog<G>,
    worlds: Worlds<G>,
    events: Events,
    shutdown: Option<Shutdown>,

    adapter: Option<Arc<dyn ClassicAdapter<G>>>,
    loopback_only: bool,
    recorder: Option<GameRecorder<G>>,
    /// How often housekeeping has run.
    rounds: u64,
    /// The links that may have a step of their handshake to read.
    unread_handshakes: BTreeSet<LinkId>,
    slots_made: u64,
    /// Player ids are unique across the worlds.
    players_made: u64,
    started: Instant,
    next_housekeeping: Instant,
    next_warning: Instant,
    buffer: Vec<u8>,
    lookahead: Lookahead,
    /// The datagrams read since the last turn, if the driver reads before an engine's ticks.
    read_for_ticks: Option<usize>,
}

impl<G: Game> ServerBuilder<G> {
    /// Makes the server's state machine alone, for the simulator or a driver of your own.
    /// `address` is where clients reach it, and `now` and `wall` are one moment on both clocks.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or the address or the
    /// [public one](crate::ServerConfig::public_address) is beyond loopback while the
    /// [admission](crate::ServerConfig::admission) is fit only for development.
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
        let (address, key) = (exposure.address.to_string(), identity.public_key());
        let gate = Gate {
            tokens: Tokens::new(&config.admission, &config.server_id),
            identity,
            entropy,
            offer: LaneOffer::new(fingerprint::<G>(), G::VERSION, 0),
            has_classic_mode: self.adapter.is_some(),
        };
        let standing = self.rules.is_some().then(|| config.world_key());
        let catalog = Catalog::new(Arc::clone(&self.game), standing.clone(), self.factories);
        let mut first = match standing.zip(self.rules) {
            Some((key, rules)) => {
                let (world, data_hash) = (config.world.clone(), catalog.game(&key).1);
                let mut hosted = HostedWorld::new(key, self.game, rules, world, &config, now);
                if let Some(recorder) = &self.recorder {
                    recorder.start(&mut hosted, (&config.world, &config), data_hash, wall);
                }
                hosted
            }
            None => HostedWorld::placeholder(self.game, config.world.start_tick, &config, now),
        };
        first.inspector = self.inspector;
        let mut worlds = Worlds::new();
        worlds.insert(first);

        let mut core = ServerCore {
            gate,
            roster: Roster::default(),
            kicks: UnheardKicks::default(),
            listing: Listing::new(&config, address, key, self.registry, now),
            catalog,
            worlds,
            events: Events::new(config.capacity),
            shutdown: None,
            adapter: self.adapter,
            loopback_only: exposure.loopback_only,
            recorder: self.recorder,
            rounds: 0,
            unread_handshakes: BTreeSet::new(),
            slots_made: 0,
            players_made: 0,
            started: now,
            next_housekeeping: now + HOUSEKEEPING_INTERVAL,
            next_warning: now,
            buffer: Vec::new(),
            lookahead: Lookahead::default(),
            read_for_ticks: None,
            cx: Context {
                encoders: start_encoders(config.snapshot_threads),
                listener,
                config,
                stats: ServerStats::new(),
                gathering: Gathering::new(now),
                now,
                wall,
            },
        };
        core.listing.is_whole_game = !matches!(core.cx.config.admission, Admission::Tokens(_));
        core.update_listing();
        Ok(core)
    }
}

impl<G: Game> ServerCore<G> {
    /// The next thing that happened. See [`ServerEvent`].
    pub fn poll_event(&mut self) -> Option<ServerEvent> {
        self.events.pop()
    }

    /// The next work that the rules have asked for, such as a load or a save. Spawn it where it
    /// cannot hold up a turn. Its result finds its own way back.
    pub fn poll_task(&mut self) -> Option<Task> {
        self.worlds.poll_task()
    }

    /// The world that the server started with. If it has none, or that has ended, this is an empty
    /// one that nobody can join. See also [`worlds`](Self::worlds).
    pub fn world(&self) -> &World<G> {
        self.worlds[WorldId::FIRST].realm.world()
    }

    /// That world, to change it between ticks. Pushes and kicks go out by the next tick.
    pub fn world_mut(&mut self) -> &mut World<G> {
        self.worlds[WorldId::FIRST].realm.world_mut()
    }

    /// The next request for that world's coming [`tick`](Self::tick), for an engine that owns both
    /// the loop and the simulation. What it does not take goes to `Rules::simulate`. There is none
    /// in a pause, or while [`auto_tick`](crate::ServerConfig::auto_tick) is on.
    pub fn poll_request(&mut self) -> Option<tickwire_game::Request<G>> {
        self.worlds[WorldId::FIRST].poll_request(&mut self.cx)
    }

    /// Hands back a request that has been run. A step's states go into the world at once.
    pub fn answer(&mut self, request: tickwire_game::Request<G>) {
        self.worlds[WorldId::FIRST].realm.answer(request);
    }

    /// The id that join tokens for this server have to name.
    pub fn server_id(&self) -> &str {
        &self.cx.config.server_id
    }

    /// The key that the server signs its handshakes with, which is new at every start.
    pub fn identity_key(&self) -> [u8; 32] {
        self.gate.identity.public_key()
    }

    /// The player of a user who is connected or whose slot is held.
    pub fn player_of(&self, user_id: &str) -> Option<PlayerId> {
        match self.roster.holder(user_id)? {
            (_, Stage::Saving(_)) => None,
            (_, stage) => stage.slot().map(|slot| slot.player),
        }
    }

    /// Says whether gateways may send new players here. Turn it off to let a server empty before it
    /// is shut down: play goes on, and join tokens that are already out stay good.
    pub fn set_assignable(&mut self, assignable: bool) {
        let capacity = if assignable {
            self.cx.config.capacity
        } else {
            0
        };
        let load = self.roster.slots();
        (self.listing).amend(self.cx.now, |it| (it.capacity, it.load) = (capacity, load));
    }

    /// The server's counters.
    pub fn stats(&self) -> ServerStats {
        let mut stats = ServerStats {
            tick: self.world().tick(),
            slots: self.roster.load(),
            joining: self.roster.applicants(),
            worlds: self.worlds.open().len(),
            world: self.worlds.stats(),
            transport: self.cx.listener.stats(),
            recorder: self.recorder().map(Recorder::stats).unwrap_or_default(),
            ..self.cx.stats.clone()
        };
        stats.world.add_counts(&self.cx.stats.world);
        for session in self.worlds.iter().flat_map(|it| it.sessions.values()) {
            stats.players += 1;
            stats.add_inputs(session.inputs.stats());
        }
        stats
    }

    pub(crate) fn recorder(&self) -> Option<&Recorder> {
        Some(&self.recorder.as_ref()?.recorder)
    }

    /// Only a driver can tell how long a tick took.
    #[cfg(feature = "tokio")]
    pub(crate) fn record_tick_time(&mut self, busy: Duration) {
        self.cx.stats.tick_times.record(busy);
    }

    /// The players of all worlds.
    #[cfg(feature = "tokio")]
    pub(crate) fn players(&self) -> impl Iterator<Item = PlayerId> {
        self.roster.players()
    }

    /// The measurements of one player's session, if it is connected.
    pub fn player_stats(&self, player: PlayerId) -> Option<PlayerStats> {
        let (link, slot) = self.roster.slot_of(player)?;
        let session = self.worlds[slot.world].sessions.get(&link)?;
        let budget = (session.codec).budget(self.cx.listener.link(link)?, self.cx.now);
        Some(PlayerStats {
            address: self.cx.listener.address(link)?,
            on_lane: budget.is_some(),
            budget,
            link: self.cx.listener.link(link)?.stats(),
            input: session.inputs.stats(),
        })
    }

    /// Serves the timers that have run out.
    fn handle_timeout(&mut self, now: Instant) {
        let now = self.cx.advance(now);
        self.cx.listener.handle_timeout(now);
        self.handle_link_events(now);
        if now >= self.next_housekeeping {
            self.next_housekeeping = now + HOUSEKEEPING_INTERVAL;
            self.housekeeping();
        }
    }

    /// What has become readable came when it `arrived`.
    fn handle_link_events(&mut self, arrived: Instant) {
        while let Some(event) = self.cx.listener.poll_event() {
            match event {
                ListenerEvent::Accepted(id) if self.shutdown.is_some() => {
                    self.cx.stats.count_refusal(Reason::ServerShutdown.as_str());
                    self.cx.listener.remove(id);
                }
                ListenerEvent::Accepted(id) => {
                    let deadline = self.cx.now + self.cx.config.handshake_timeout;
                    let encoding = Encoding::Protobuf;
                    (self.roster).put(id, Stage::AwaitingToken { deadline, encoding });
                }
                ListenerEvent::Readable(id) => self.handle_readable(id, arrived),
                ListenerEvent::Closed(id, cause) => self.handle_closed(id, cause),
            }
        }
    }

    /// What a client sends while it waits for a slot stays in its link.
    fn handle_readable(&mut self, id: LinkId, arrived: Instant) {
        if !self.read_session(id, arrived)
            && self.roster.stage(id).is_some_and(Stage::is_handshaking)
        {
            self.unread_handshakes.insert(id);
        }
    }

    /// Reads from a peer if it is playing, and says whether it was.
    fn read_session(&mut self, id: LinkId, arrived: Instant) -> bool {
        let Some(world) = self.roster.playing_in(id) else {
            return false;
        };
        let (hosted, buffer) = (&mut self.worlds[world], &mut self.buffer);
        if let Err(cause) = hosted.read(&mut self.cx, &self.listing, id, arrived, buffer) {
            self.end(id, cause);
        }
        true
    }

    fn housekeeping(&mut self) {
        let now = self.cx.now;
        self.expire_stages();
        self.apply_evictions();
        self.for_each_world(|core, world| match core.worlds[world].life {
            Life::Empty { until } if until <= now => core.end_world(world),
            Life::Stopped { until } if until <= now => {
                core.worlds[world].realm.give_up();
                core.worlds[world].queue.is_ready = true;
            }
            Life::Empty { .. } if !core.worlds[world].realm.has_tasks() => {}
            _ => {
                core.worlds[world].poll_heartbeats(&mut core.cx);
                core.worlds[world].follow_speed(&mut core.cx);
                // Tasks finish and claims are granted without waking the server.
                core.worlds[world].queue.is_ready = true;
            }
        });
        self.rounds += 1;
        self.for_each_recorded(|core, world| {
            core.worlds[world].poll_recording(&core.cx, core.rounds)
        });
        self.kicks.forget_expired(now);
        self.gate.tokens.forget_expired(self.cx.wall);
        if self.listing.is_stale(now) {
            self.update_listing();
        }
    }

    fn for_each_awake(&mut self, mut action: impl FnMut(&mut Self, WorldId)) {
        let mut nth = 0;
        while let Some(world) = self.worlds.awake(nth) {
            action(self, world);
            nth += 1;
        }
    }

    fn for_each_world(&mut self, mut action: impl FnMut(&mut Self, WorldId)) {
        let mut previous = None;
        while let Some(world) = self.worlds.after(previous) {
            action(self, world);
            previous = Some(world);
        }
    }

    fn for_each_recorded(&mut self, mut action: impl FnMut(&mut Self, WorldId)) {
        if self.recorder.is_some() {
            self.for_each_world(|core, world| {
                if core.worlds[world].realm.is_recorded() {
                    action(core, world);
                }
            });
        }
    }

    fn push_event(&mut self, event: ServerEvent) {
        if let (Some(shutdown), ServerEvent::SaveLost { user_id, .. }) =
            (&mut self.shutdown, &event)
        {
            shutdown.unsaved.insert(user_id.clone());
        }
        self.cx.stats.events_dropped += self.events.push(event);
    }
}
