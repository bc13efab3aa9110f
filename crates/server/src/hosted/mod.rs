//! One running world: its realm and clock, its players' sessions, and what waits for its rules.
//!
//! It knows nothing of users or of other worlds. Whatever changes a slot is left to the core, as a
//! [`Report`].

mod blobs;
mod calls;
mod inbound;
mod outgoing;
mod queue;
mod recording;
mod requests;
mod snapshots;
mod speed;
mod worlds;

use std::collections::{BTreeMap, VecDeque};
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use indexmap::map::RawEntryApiV1;
use rustc_hash::FxBuildHasher;
use tickwire_game::internal::{Speed, prefetch};
use tickwire_game::{Game, StampedInput, Tick, TickTime};
use tickwire_predict::internal::{poll_dropped_presses, prefetch_input};
use tickwire_replica::internal::{InputDecoder, Realm, TaskId};
use tickwire_replica::{PlayerId, Reason, Refusal, Rules, World, WorldConfig, WorldKey};
use tickwire_transport::LinkId;
use tickwire_wire::proto::PressesDropped;
use web_time::Instant;

pub(crate) use self::queue::Call;
use self::queue::Queue;
pub(crate) use self::recording::GameRecorder;
use self::snapshots::SnapshotRound;
pub(crate) use self::worlds::{WorldId, Worlds};
use crate::builder::Inspector;
use crate::clock::TickClock;
use crate::context::Context;
use crate::session::{Receipt, Session};
use crate::{EndCause, Guard, ServerConfig, ServerEvent};

/// How many sessions ahead of a tick's walk their inputs are fetched.
const INPUTS_AHEAD: usize = 6;

pub(crate) struct HostedWorld<G: Game> {
    pub(crate) key: WorldKey,
    pub(crate) life: Life,
    /// It has had a player.
    pub(crate) was_entered: bool,
    pub(crate) realm: Realm<G>,
    pub(crate) clock: TickClock,
    pub(crate) queue: Queue<G>,
    /// Side by side, since each tick walks them.
    pub(crate) sessions: IndexMap<LinkId, Session<G>, FxBuildHasher>,
    decoder: InputDecoder<G>,
    /// The speed that every session has been told, if they agree.
    told_speed: Option<Speed>,
    /// The peer that has each player's slot, whether connected, held or saving.
    pub(crate) holders: BTreeMap<PlayerId, LinkId>,
    /// The peer that each load is for.
    pub(crate) loads: BTreeMap<TaskId, LinkId>,
    abandoned: Vec<TaskId>,
    /// The commands that will be answered later.
    replies: BTreeMap<TaskId, (LinkId, Receipt)>,
    reports: VecDeque<Report>,
    round: SnapshotRound,
    pub(crate) inspector: Option<Inspector<G>>,
    /// What the realm's timeouts count from.
    started: Instant,
    auto_tick: bool,
    /// A tick has run, and the time after it has not been used yet.
    pub(crate) has_ticked: bool,
}

/// How far a world is from its end. Only a running one ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Life {
    Running,
    /// It was made on demand and has no slot left. It ends then, unless somebody comes.
    Empty {
        until: Instant,
    },
    /// It admits nobody, and its players are being saved.
    Ending,
    /// `Rules::stop` has run, and only tasks may be left. They are given up then, since each may
    /// start another.
    Stopped {
        until: Instant,
    },
}

impl Life {
    pub(crate) fn is_open(self) -> bool {
        matches!(self, Self::Running | Self::Empty { .. })
    }
}

struct NoRules;

impl<G: Game> Rules<G> for NoRules {
    fn join(&mut self, _: &mut World<G>, _: PlayerId, _: &G::JoinData) -> Result<(), Refusal> {
        Err(Reason::MapNotAvailable.into())
    }
}

/// Something in a world that concerns a slot, or whoever runs the server.
pub(crate) enum Report {
    /// A session cannot go on.
    Failed(LinkId, EndCause),
    Kicked(LinkId, String),
    Loaded(LinkId, Result<PlayerId, Refusal>),
    /// The player is out of the world, and has no save under way.
    Left(LinkId),
    Event(ServerEvent),
}

impl<G: Game> HostedWorld<G> {
    pub(crate) fn new(
        key: WorldKey,
        game: Arc<G>,
        rules: Box<dyn Rules<G>>,
        world: WorldConfig,
        config: &ServerConfig,
        now: Instant,
    ) -> Self {
        let rate = config.tick_rate;
        let mut realm = Realm::new(game, rules, rate, world).with_history(config.max_rewind);
        // The other half is for a player who is slower than most, and for replies.
        realm.serve_links(config.transport.link.send_buffer / 2);
        Self {
            key,
            life: Life::Running,
            was_entered: false,
            realm,
            clock: TickClock::new(rate, now),
            queue: Queue::default(),
            sessions: IndexMap::default(),
            decoder: InputDecoder::new(),
            told_speed: None,
            holders: BTreeMap::new(),
            loads: BTreeMap::new(),
            abandoned: Vec::new(),
            replies: BTreeMap::new(),
            reports: VecDeque::new(),
            round: SnapshotRound::default(),
            inspector: None,
            started: now,
            auto_tick: config.auto_tick,
            has_ticked: false,
        }
    }

    /// An empty world that nobody can join, which counts the ticks of a server that has no world of
    /// its own.
    pub(crate) fn placeholder(
        game: Arc<G>,
        tick: Tick,
        config: &ServerConfig,
        now: Instant,
    ) -> Self {
        let mut world = config.world.clone();
        world.start_tick = tick;
        Self::new(
            WorldKey::map(""),
            game,
            Box::new(NoRules),
            world,
            config,
            now,
        )
    }

    pub(crate) fn is_placeholder(&self) -> bool {
        self.key.map_id().is_empty()
    }

    /// Whether it has stopped, and all that it began has ended and been reported.
    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.life, Life::Stopped { .. })
            && !self.realm.has_tasks()
            && self.reports.is_empty()
    }

    /// Whether it needs a turn before its next tick.
    pub(crate) fn has_work(&self) -> bool {
        self.round.is_under_way() || self.is_between_ticks()
    }

    /// How long the slots of its players are held.
    pub(crate) fn hold(&self, config: &ServerConfig) -> Duration {
        match self.key.group_id() {
            Some(_) => config.instance_reconnect_hold,
            None => config.reconnect_hold,
        }
    }

    /// When its next tick is due, if it ticks by itself.
    pub(crate) fn next_tick(&self) -> Option<Instant> {
        (self.auto_tick && self.life == Life::Running).then(|| self.clock.next_tick())
    }

    /// Whether finished tasks and slots that come and go have their turn: after a tick or, in a
    /// world that does not tick by itself, as soon as there are any.
    pub(crate) fn is_between_ticks(&self) -> bool {
        self.has_ticked || (self.queue.is_ready && self.next_tick().is_none())
    }

    /// Gives the world each player's input for the coming tick, unless it has them.
    fn take_inputs(&mut self, cx: &mut Context) {
        if self.realm.has_begun_tick() {
            return;
        }
        let tick = self.realm.world().tick().next();
        let reach = cx.config.tick_rate.ticks_covering(cx.config.max_rewind);
        let mut dropped = Vec::new();
        for nth in 0..self.sessions.len() {
            if let Some((_, later)) = self.sessions.get_index(nth + 2 * INPUTS_AHEAD) {
                prefetch::whole(later);
            }
            if let Some((_, later)) = self.sessions.get_index(nth + INPUTS_AHEAD) {
                prefetch_input(&later.inputs);
            }
            let playing = self.sessions.get_index_mut(nth);
            let Some((&id, session)) = playing.filter(|(_, it)| !it.is_sealing()) else {
                continue;
            };
            let mut input = session.inputs.take(tick);
            if session.is_kicked() {
                input = StampedInput::new(tick, G::Input::default());
            }
            while let Some(run) = poll_dropped_presses(&mut session.inputs) {
                dropped.push((id, run));
            }
            if reach > 0 && (input.view_time).is_some_and(|view| view.tick() < tick - reach) {
                cx.stats.count(Guard::RewindTooLong);
                input.view_time = Some((tick - reach).into());
            }
            self.realm.set_input(session.player, input);
        }
        for (id, run) in dropped {
            let (first, count) = (run.first.into(), run.count.into());
            self.send(cx, id, &PressesDropped { first, count });
        }
    }

    /// Asks for what a tick starts with. Each depth follows the pointers that the one before has fetched.
    pub(crate) fn prefetch_tick(&self, depth: usize) {
        let sessions = || self.sessions.values().take(2 * INPUTS_AHEAD);
        match depth {
            0 => return prefetch::whole(self),
            1 => sessions().for_each(prefetch::whole),
            _ => sessions().for_each(|session| prefetch_input(&session.inputs)),
        }
        self.realm.prefetch_tick(depth > 1);
    }

    /// Runs the world's steps and rules.
    pub(crate) fn tick(&mut self, cx: &mut Context) {
        let tick = self.realm.world().tick().next();
        self.measure_backlogs(cx);
        self.take_inputs(cx);
        self.realm.tick();
        self.has_ticked = true;
        if self.realm.has_failed() {
            return;
        }
        if let Some(inspector) = &mut self.inspector {
            inspector(self.realm.world());
        }
        self.round.note_tick(tick, cx.config.snapshot_interval());
    }

    /// Gives the next thing that the core has to do, and sends what the rules have asked to.
    pub(crate) fn poll_report(&mut self, cx: &mut Context) -> Option<Report> {
        if self.reports.is_empty() {
            self.deliver_outgoing(cx);
        }
        self.reports.pop_front()
    }

    pub(crate) fn add_session(&mut self, id: LinkId, session: Session<G>) {
        self.sessions.insert(id, session);
        self.told_speed = None;
    }

    /// Takes a session out of the world's care. Its link is still open.
    pub(crate) fn end_session(&mut self, cx: &mut Context, id: LinkId) -> Option<Session<G>> {
        let session = self.sessions.swap_remove(&id)?;
        if self.sessions.len() <= self.sessions.capacity() / 4 {
            self.sessions.shrink_to(2 * self.sessions.len());
        }
        self.end_blobs(cx, id, session.player);
        cx.stats.add_inputs(session.inputs.stats());
        if let Some(panic) = session.codec.panic() {
            cx.stats.world.panics += 1;
            (self.reports).push_back(Report::Event(ServerEvent::Panicked(panic.clone())));
        }
        Some(session)
    }

    fn arrival(&self, now: Instant) -> TickTime {
        TickTime::new(self.realm.world().tick(), self.clock.fraction(now))
    }

    /// Nearly always a link's session, found without waiting for any of it to come from memory. It is
    /// only for prefetching.
    pub(crate) fn likely_session(&self, id: LinkId) -> Option<&Session<G>> {
        let entries = self.sessions.raw_entry_v1();
        Some(entries.from_hash(FxBuildHasher.hash_one(id), |_| true)?.1)
    }

    /// Asks for all that serving these players will read. Each pass follows the pointers that the one
    /// before has fetched.
    fn prefetch(&self, cx: &Context, ids: &[LinkId]) {
        for id in ids {
            (self.likely_session(*id).into_iter()).for_each(prefetch::whole);
            (cx.listener.link(*id))
                .into_iter()
                .for_each(prefetch::whole);
        }
        let sessions = ids.iter().filter_map(|id| self.sessions.get(id));
        sessions.for_each(|session| prefetch::whole(&*session.codec));
    }
}
