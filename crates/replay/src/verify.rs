//! Running the rules again, and comparing each frame with the recorded one.

use std::collections::VecDeque;
use std::fmt::{self, Debug, Display};
use std::sync::Arc;

use tickwire_delta::{Delta, Quantized, View};
use tickwire_game::internal::agreed_hash;
use tickwire_game::{Game, NetId, Tick};
use tickwire_replica::internal::journal::{Call, Entry, Observation, Rerun, Told, Unrepeatable};
use tickwire_replica::{Panic, Rules};

use crate::format::{Changes, Item};
use crate::past::Past;
use crate::{Recording, ReplayError};

/// The most panics that a verdict lists.
const MAX_PANICS: usize = 16;

/// What came of running a recording again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct Verdict {
    /// How many ticks came out the same.
    pub ticks: u64,
    /// As [`Recording::is_truncated`].
    pub truncated: bool,
    /// The first thing that came out otherwise.
    pub mismatch: Option<Mismatch>,
    /// Why the rest could not be run.
    pub obstacle: Option<Obstacle>,
    /// The first 16 panics of the game's code in this run. One that the server had comes again.
    pub panics: Vec<Panic>,
}

/// Where running a recording again first gave something else.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The frame.
    pub tick: Tick,
    /// The entity with the lowest id among those that differ, if any does.
    pub entity: Option<NetId>,
    /// The path to the field, such as `Player.position[1]`, `global.score` or `event.amount`. What
    /// is not a field of the game's is in brackets, such as `(exists)` or `(owner)`.
    pub field: String,
    /// Its value in the recording, as `Debug` prints it.
    pub recorded: String,
    /// Its value now.
    pub replayed: String,
}

/// Why a recording cannot be run again from some point on. It can still be watched.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Obstacle {
    /// It begins after its world did, as a rolling one does, so the rules' own state is unknown.
    #[error("it does not reach back to the start of its world")]
    NoStart,
    /// The disk did not keep up.
    #[error("it has a gap")]
    Gap,
    /// A task gave a value of the type of this name, and the rules did not
    /// [declare](Rules::declare_results) that, then or now.
    #[error("it needs a task's result, and `Rules::declare_results` lacks {0:?}")]
    UndeclaredResult(String),
    /// The world's host called `spawn_task`, so what followed the task is not the rules' code.
    #[error("a task was started from outside the rules")]
    HostTask,
}

impl Verdict {
    /// Whether every frame in the recording came out the same, to the bit.
    pub fn is_identical(&self) -> bool {
        self.mismatch.is_none() && self.obstacle.is_none()
    }
}

impl Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ticks = self.ticks;
        match (&self.mismatch, &self.obstacle) {
            (Some(mismatch), _) => write!(f, "different after {ticks} ticks: {mismatch}"),
            (_, Some(obstacle)) => write!(f, "not verified beyond {ticks} ticks: {obstacle}"),
            _ if self.truncated => write!(f, "identical for {ticks} ticks, where it is cut short"),
            _ => write!(f, "identical for {ticks} ticks"),
        }
    }
}

impl Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "on tick {}, ", self.tick)?;
        if let Some(id) = self.entity {
            write!(f, "entity {id}, ")?;
        }
        let (field, recorded, replayed) = (&self.field, &self.recorded, &self.replayed);
        write!(f, "`{field}` was {recorded} and is now {replayed}")
    }
}

impl Recording {
    /// Runs `rules` on all that went into the recorded world, and compares every frame and event. Make
    /// the game and the rules as the server did.
    ///
    /// Loads, saves and other tasks are not started: their results come from the recording.
    ///
    /// # Errors
    ///
    /// If it is of a game with other types or other data, or is damaged.
    pub fn verify<G: Game>(
        &mut self,
        game: impl Into<Arc<G>>,
        rules: impl Rules<G>,
    ) -> Result<Verdict, ReplayError> {
        let (game, mut reader) = (game.into(), self.read_from::<G>(Tick(0))?);
        if agreed_hash::<G>(&game) != self.header.data_hash {
            return Err(ReplayError::OtherData);
        }
        self.check_all()?;
        let mut run = Run {
            rerun: Rerun::new(game, Box::new(rules), &self.header.setup),
            recorded: Past::new(0),
            call: None,
            observed: Vec::new(),
            events: VecDeque::new(),
            odd_event: None,
            verdict: Verdict {
                ticks: 0,
                truncated: self.is_truncated(),
                mismatch: None,
                obstacle: None,
                panics: Vec::new(),
            },
        };
        run.drain();
        if *self.ticks().start() != self.header.setup.start_tick {
            run.verdict.obstacle = Some(Obstacle::NoStart);
        }
        while run.verdict.is_identical() {
            let item = reader.next(self)?;
            // A call waits for what was observed in it.
            if !matches!(item, Some(Item::Entry(Entry::Observed(_)))) {
                run.make_call();
            }
            match item {
                Some(item) if run.verdict.is_identical() => run.handle(item),
                Some(_) => {}
                None => {
                    run.verdict.mismatch = run.odd_event.take();
                    break;
                }
            }
        }
        Ok(run.verdict)
    }
}

struct Run<G: Game> {
    rerun: Rerun<G>,
    recorded: Past<G>,
    call: Option<Call<G>>,
    observed: Vec<Observation>,
    /// Those that the rules have emitted again, and the recording has yet to list.
    events: VecDeque<G::Event>,
    /// It waits for its frame, since a state that differs says more.
    odd_event: Option<Mismatch>,
    verdict: Verdict,
}

impl<G: Game> Run<G> {
    fn handle(&mut self, item: Item<G>) {
        match item {
            Item::Key { after_gap: true } => self.verdict.obstacle = Some(Obstacle::Gap),
            Item::Input(player, input) => self.rerun.set_input(player, input),
            Item::Entry(Entry::Call(call)) => self.call = Some(call),
            Item::Entry(Entry::Observed(observation)) => {
                (self.observed).extend(self.call.as_ref().map(|_| observation));
            }
            Item::Entry(Entry::Event(told)) if told.is_replayed => self.compare_event(&told),
            Item::Frame(changes) => {
                let is_tick = !changes.is_whole;
                self.verdict.mismatch = self.compare_frame(changes);
                self.verdict.ticks += u64::from(is_tick && self.verdict.is_identical());
            }
            Item::Entry(Entry::Event(_) | Entry::Link(..))
            | Item::Key { .. }
            | Item::Joined(..)
            | Item::Left(_)
            | Item::View(_) => {}
        }
    }

    fn make_call(&mut self) {
        let Some(call) = self.call.take() else {
            return;
        };
        self.verdict.obstacle = match self.rerun.call(call, &self.observed) {
            Ok(()) => None,
            Err(Unrepeatable::Result(name)) => Some(Obstacle::UndeclaredResult(name)),
            Err(Unrepeatable::Task) => Some(Obstacle::HostTask),
        };
        self.observed.clear();
        self.drain();
    }

    fn drain(&mut self) {
        self.rerun.drain(&mut self.events, &mut self.verdict.panics);
        // The last is kept, as it is the one that may have ended the world.
        let panics = &mut self.verdict.panics;
        if panics.len() > MAX_PANICS {
            panics.drain(MAX_PANICS - 1..panics.len() - 1);
        }
    }

    fn compare_event(&mut self, told: &Told<G>) {
        let at = Place::new(told.tick, None);
        let found = match self.events.pop_front() {
            Some(event) => at.compare("event", &told.event, &event),
            None => at.differs("(event)", Some(&told.event), None),
        };
        self.odd_event = self.odd_event.take().or(found);
    }

    fn compare_frame(&mut self, changes: Changes<G>) -> Option<Mismatch> {
        let (tick, is_whole) = (changes.tick, changes.is_whole);
        let (frame, at) = (self.rerun.frame(), Place::new(tick, None));
        if !is_whole && self.rerun.has_failed() {
            let message = self.verdict.panics.last().map(|panic| &panic.message);
            return at.differs("(panic)", None, message);
        }
        if frame.world.tick() != tick {
            return at.differs("(tick)", tick.0, frame.world.tick().0);
        }
        let listed = changes
            .entities
            .iter()
            .map(|(id, ..)| id)
            .chain(&changes.gone);
        let touched = frame
            .touched
            .iter()
            .filter_map(|slot| Some(frame.at(*slot)?.id));
        let mut suspects: Vec<_> = listed.copied().chain(touched).collect();
        self.recorded.apply(changes);
        if frame.world.entity_count() != self.recorded.lives().len() {
            suspects.extend(self.recorded.lives().map(|(id, _)| id));
            suspects.extend(frame.world.entities().map(|(id, _)| id));
        }
        suspects.sort_unstable();
        suspects.dedup();
        // Those of `Rules::start` are listed after the first frame.
        let extra = self.events.front().filter(|_| !is_whole);
        (suspects
            .into_iter()
            .find_map(|id| self.compare_entity(tick, id)))
        .or_else(|| at.compare("global", &self.recorded.global, frame.world.global()))
        .or_else(|| self.odd_event.clone())
        .or_else(|| at.differs("(event)", None, Some(extra?)))
    }

    fn compare_entity(&self, tick: Tick, id: NetId) -> Option<Mismatch> {
        let at = Place::new(tick, Some(id));
        let life = self.recorded.life(id);
        let recorded = life.and_then(|life| Some((life.terms, life.present()?)));
        let replayed = self.rerun.frame().get(id);
        let (Some((terms, state)), Some(now)) = (recorded, &replayed) else {
            return at.unequal("(exists)", recorded.is_some(), replayed.is_some());
        };
        (at.compare("", state, now.state))
            .or_else(|| at.unequal("(owner)", terms.owner, now.terms.owner))
            .or_else(|| at.unequal("(controlled)", terms.controlled, now.terms.controlled))
            .or_else(|| at.unequal("(team)", terms.team, now.terms.team))
            .or_else(|| at.unequal("(teleports)", terms.teleports, now.terms.teleports))
    }
}

#[derive(Clone, Copy)]
struct Place {
    tick: Tick,
    entity: Option<NetId>,
}

impl Place {
    fn new(tick: Tick, entity: Option<NetId>) -> Self {
        Self { tick, entity }
    }

    fn compare<T: Delta>(self, root: &str, recorded: &T, replayed: &T) -> Option<Mismatch> {
        let difference = recorded.first_difference(replayed, View::Exact)?;
        // A value that breaks a length limit differs even from itself.
        let exact = |value| Quantized::<T>::new(value, View::Exact);
        if exact(recorded) == exact(replayed) {
            return None;
        }
        let field = match (root, difference.path()) {
            ("", "") => "(state)".to_owned(),
            (name, "") | ("", name) => name.to_owned(),
            (root, path) if path.starts_with('[') => format!("{root}{path}"),
            (root, path) => format!("{root}.{path}"),
        };
        let (recorded, replayed) = difference.values();
        self.differs(
            &field,
            format_args!("{recorded}"),
            format_args!("{replayed}"),
        )
    }

    fn unequal<T: Debug + PartialEq>(
        self,
        field: &str,
        recorded: T,
        replayed: T,
    ) -> Option<Mismatch> {
        (recorded != replayed).then(|| self.differs(field, recorded, replayed))?
    }

    fn differs<T: Debug>(self, field: &str, recorded: T, replayed: T) -> Option<Mismatch> {
        Some(Mismatch {
            tick: self.tick,
            entity: self.entity,
            field: field.to_owned(),
            recorded: format!("{recorded:?}"),
            replayed: format!("{replayed:?}"),
        })
    }
}
