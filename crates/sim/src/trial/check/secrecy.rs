//! Whether a client has decoded anything that its player may not see.
//!
//! The trial's oracle is asked about every player and entity on every tick. A state is judged by its
//! own tick. An event, a start or an end falls between snapshots, so it is judged by the ticks up to
//! the next one that the client got.

use std::collections::{BTreeSet, VecDeque};
use std::ops::RangeInclusive;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tickwire_delta::internal::{hides_fields, redact};
use tickwire_delta::{Delta, View};
use tickwire_game::{Game, NetId, Tick};
use tickwire_replica::{PlayerId, World};

use super::ancestry::{ancestors, carriers};
use super::record::{Record, Trail};
use crate::trial::{Oracle, Subject};

/// The events for those who see an entity have these numbers, clear of mail and of levels.
pub(in crate::trial) const RUMOURS: std::ops::Range<u32> = 1 << 29..1 << 30;

/// For how long an entity that is gone, or an event, may still be judged by the server.
const AFTERLIFE: Duration = Duration::from_millis(2500);
/// How long before an event its entity may last have been in view.
const HINDSIGHT: Duration = Duration::from_millis(250);
/// How many of a session's snapshots are remembered.
const MAX_SNAPSHOTS: usize = 64;

/// How much of an entity a player may know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Clearance {
    Nothing,
    Public,
    Team,
    Owner,
}

/// What the oracle has said of one server's world.
pub(in crate::trial) struct Secrets<G: Game> {
    pub(in crate::trial) oracle: Option<Oracle<G>>,
    /// Everyone who has played here. A row has an entry for each, or `None` while it is away.
    users: Vec<String>,
    /// Those that the oracle is still asked about.
    open: FxHashMap<Topic, Open<G::Entity>>,
    files: FxHashMap<Topic, File>,
    /// The entity and the tick of each recent rumour, by rising number.
    rumours: VecDeque<(u32, NetId, Tick)>,
    hindsight: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Topic {
    Entity(NetId),
    /// An entity as it was when the event with this number was emitted.
    Rumour(u32),
}

struct Open<E> {
    subject: Subject<E>,
    /// Those who see it whatever the oracle says: they control it, or something that rides on it.
    insiders: Vec<PlayerId>,
    /// Its parent first.
    ancestors: Vec<Self>,
    /// When the subject was taken from the world.
    taken: Tick,
}

type Row = Vec<Option<Clearance>>;

struct File {
    ticks: Trail<Row>,
    /// What was found after a tick and before the next, where that differed.
    between: Vec<(Tick, Row)>,
}

/// Something that a client has decoded.
pub(super) enum Disclosure<E> {
    Start(NetId, Tick, E),
    End(NetId, Tick, E),
    Rumour(u32),
}

/// The ticks of the latest snapshots of a session.
#[derive(Default)]
pub(super) struct Snapshots(BTreeSet<Tick>);

impl<G: Game> Secrets<G> {
    pub(super) fn new() -> Self {
        Self {
            oracle: None,
            users: Vec::new(),
            open: FxHashMap::default(),
            files: FxHashMap::default(),
            rumours: VecDeque::new(),
            hindsight: 0,
        }
    }

    /// Asks the oracle at the end of a tick.
    pub(super) fn add(&mut self, world: &World<G>) {
        self.ask(world, |file, tick, row| {
            let is_new = file.ticks.newest() != Some(row);
            file.ticks.extend(tick, is_new.then(|| row.clone()));
        });
    }

    /// Asks it after a change between two ticks.
    pub(in crate::trial) fn add_between(&mut self, world: &World<G>) {
        self.ask(world, |file, tick, row| {
            if file.ticks.newest() != Some(row) {
                file.between.push((tick, row.clone()));
            }
        });
    }

    /// Notes an event for those who see `id`.
    pub(in crate::trial) fn add_rumour(&mut self, world: &World<G>, number: u32, id: NetId) {
        if let Some(open) = Open::of(world, id, &carriers(world)) {
            self.open.insert(Topic::Rumour(number), open);
            self.rumours.push_back((number, id, world.tick()));
            self.add_between(world);
        }
    }

    pub(super) fn forget_before(&mut self, oldest: Tick) {
        self.rumours.retain(|(_, _, tick)| *tick >= oldest);
        self.files.retain(|_, file| {
            file.between.retain(|(tick, _)| *tick >= oldest);
            file.ticks.forget_before(oldest) || !file.between.is_empty()
        });
    }

    fn ask(&mut self, world: &World<G>, note: impl Fn(&mut File, Tick, &Row)) {
        let (tick, rate) = (world.tick(), world.tick_rate());
        self.hindsight = rate.ticks_covering(HINDSIGHT);
        let living = world.entities().map(|(id, _)| id);
        let carriers = carriers(world);
        let file = |id| Some((Topic::Entity(id), Open::of(world, id, &carriers)?));
        self.open.extend(living.filter_map(file));
        let players = world.players().map(|(id, player)| {
            let known = self.users.iter().position(|user| user == player.user_id());
            let column = known.unwrap_or(self.users.len());
            self.users
                .extend(known.is_none().then(|| player.user_id().to_owned()));
            (column, id, player.team())
        });
        let players: Vec<_> = players.collect();
        let (mut row, afterlife) = (Row::new(), rate.ticks_covering(AFTERLIFE));
        self.open.retain(|topic, open| {
            let subject = &open.subject;
            row.clear();
            row.resize(self.users.len(), None);
            for &(column, player, team) in &players {
                let may_see = (self.oracle)
                    .is_none_or(|oracle| open.may_be_seen(oracle, (world, player), &carriers));
                row[column] = row[column].max(Some(match may_see {
                    false => Clearance::Nothing,
                    true if subject.owner == Some(player) => Clearance::Owner,
                    true if team.is_some() && subject.team == team => Clearance::Team,
                    true => Clearance::Public,
                }));
            }
            let file = self.files.entry(*topic).or_insert_with(|| File {
                ticks: Trail::new(),
                between: Vec::new(),
            });
            note(file, tick, &row);
            // Only someone who may yet come to see it, or join its team, makes it worth asking again.
            let is_settled = subject.team.is_none() && !row.contains(&Some(Clearance::Nothing));
            tick <= open.taken + if is_settled { 1 } else { afterlife }
        });
    }

    /// What `user` may know of an entity as it was at the end of `tick`, if both were there.
    pub(super) fn on(&self, user: &str, id: NetId, tick: Tick) -> Option<Clearance> {
        let column = self.users.iter().position(|other| other == user)?;
        *self
            .files
            .get(&Topic::Entity(id))?
            .ticks
            .on(tick)?
            .get(column)?
    }

    /// The most that `user` might know on any of these ticks, or after one of them.
    fn during(&self, user: &str, topic: Topic, ticks: RangeInclusive<Tick>) -> Option<Clearance> {
        let column = self.users.iter().position(|other| other == user)?;
        let file = self.files.get(&topic)?;
        let between = file.between.iter().filter(|(tick, _)| ticks.contains(tick));
        let rows = (file.ticks.during(ticks.clone())).chain(between.map(|(_, row)| row));
        let entries: Vec<_> = rows.map(|row| row.get(column).copied().flatten()).collect();
        // A player who came meanwhile may have come after the oracle was last asked.
        let is_open_ended = entries.contains(&None);
        entries.into_iter().max()?.filter(|_| !is_open_ended)
    }
}

impl<E: Clone> Open<E> {
    fn of<G: Game<Entity = E>>(
        world: &World<G>,
        id: NetId,
        carriers: &[(NetId, PlayerId)],
    ) -> Option<Self> {
        let alone = |id| {
            let riders = carriers.iter().filter(|it| it.0 == id).map(|it| it.1);
            Some(Self {
                subject: Subject::of(world, id)?,
                insiders: riders.chain(world.controller(id)).collect(),
                ancestors: Vec::new(),
                taken: world.tick(),
            })
        };
        Some(Self {
            ancestors: ancestors(world, id).filter_map(alone).collect(),
            ..alone(id)?
        })
    }

    /// Whether it passes, and each of its ancestors does as it was or as it is.
    fn may_be_seen<G: Game<Entity = E>>(
        &self,
        oracle: Oracle<G>,
        (world, player): (&World<G>, PlayerId),
        carriers: &[(NetId, PlayerId)],
    ) -> bool {
        let passes =
            |it: &Self| it.insiders.contains(&player) || oracle(world, player, &it.subject);
        let passes_now = |id| Self::of(world, id, carriers).is_some_and(|it| passes(&it));
        passes(self)
            && (self.insiders.contains(&player)
                || (self.ancestors.iter()).all(|it| passes(it) || passes_now(it.subject.id)))
    }
}

impl Clearance {
    /// What it takes to hold this value: a field that is not at its default has been sent.
    pub(super) fn needed_for<E: Delta>(state: &E) -> Self {
        let fits =
            |view| !hides_fields::<E>(view) || redact(state, view).same_as(state, View::Exact);
        match fits(View::Public) {
            true => Self::Public,
            false if fits(View::Team) => Self::Team,
            false => Self::Owner,
        }
    }
}

impl Snapshots {
    pub(super) fn add(&mut self, tick: Tick) {
        self.0.insert(tick);
        if self.0.len() > MAX_SNAPSHOTS {
            self.0.pop_first();
        }
    }

    /// A tick by which the server had looked at what happened after `tick`.
    fn after(&self, tick: Tick) -> Option<Tick> {
        self.0.range(tick.next()..).next().copied()
    }
}

impl<E: Delta> Disclosure<E> {
    /// What it takes to be told this, and what `user` had. `None` if this record cannot say.
    pub(super) fn judge<G: Game<Entity = E>>(
        &self,
        user: &str,
        snapshots: &Snapshots,
        record: &Record<G>,
    ) -> Option<(Clearance, Clearance)> {
        let secrets = &record.secrets;
        let until = |tick| snapshots.after(tick).unwrap_or(record.tick());
        let during = |topic, ticks: RangeInclusive<Tick>| {
            // A snapshot in a pause shows what no tick saw.
            secrets
                .during(user, topic, ticks.clone())
                .filter(|_| !record.was_paused_in(ticks))
        };
        let was_there = |id, tick| record.entity(id).is_some_and(|it| it.on(tick).is_some());
        match self {
            // Another server can have had an entity with this id, which started or ended otherwise.
            Self::Start(id, tick, _) if was_there(*id, *tick - 1) => None,
            Self::End(id, tick, _) if was_there(*id, tick.next()) => None,
            Self::Start(id, tick, state) => {
                let at_first = during(Topic::Entity(*id), *tick..=until(*tick - 1))?;
                // It is sent later, with the fields that the player gets by then.
                let since = during(Topic::Entity(*id), *tick..=record.tick())?;
                let had = if at_first == Clearance::Nothing {
                    at_first
                } else {
                    since
                };
                Some((Clearance::needed_for(state), had))
            }
            Self::End(id, tick, state) => {
                let had = during(Topic::Entity(*id), *tick - 1..=until(*tick))?;
                Some((Clearance::needed_for(state), had))
            }
            Self::Rumour(number) => {
                let &(_, id, tick) = secrets.rumours.iter().find(|one| one.0 == *number)?;
                let then = during(Topic::Rumour(*number), tick..=until(tick))?;
                let around = during(Topic::Entity(id), tick - secrets.hindsight..=until(tick))?;
                Some((Clearance::Public, then.max(around)))
            }
        }
    }
}

impl<E: std::fmt::Debug> std::fmt::Display for Disclosure<E> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Start(id, tick, state) => {
                write!(f, "the start of {id} on tick {tick}, {state:?}")
            }
            Self::End(id, tick, state) => write!(f, "the end of {id} on tick {tick}, {state:?}"),
            Self::Rumour(number) => {
                write!(f, "event {number}, which was for those who see an entity")
            }
        }
    }
}
