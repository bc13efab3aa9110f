//! The server's recent past, against which a client's states are checked.

use std::collections::{BTreeSet, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tickwire_delta::internal::has_team_only;
use tickwire_delta::{Delta, View};
use tickwire_game::{Game, NetId, Tick};
use tickwire_replica::{PlayerId, World};

use super::Level;
use super::scene::Views;
use super::secrecy::Secrets;

/// What one server's world was on each recent tick. Only changes are stored.
pub(in crate::trial) struct Record<G: Game> {
    tick: Tick,
    trails: FxHashMap<NetId, Trail<Version<G::Entity>>>,
    global: Trail<G::Global>,
    /// The ticks after which the world was paused.
    pauses: BTreeSet<Tick>,
    /// The run's latest changes of level, oldest first.
    pub(in crate::trial) levels: VecDeque<Level>,
    pub(in crate::trial) views: Views,
    pub(in crate::trial) secrets: Secrets<G>,
    /// The inputs with presses that ticks have run, and whose they were, until they are checked.
    pub(in crate::trial) presses: Vec<(String, G::Input)>,
}

/// An entity from one tick on.
pub(super) struct Version<E> {
    pub(super) state: E,
    /// The same in world terms, if it is attached.
    placed: Option<E>,
    pub(super) standing: Standing,
}

/// Whose an entity is, and what classic snapshots call it.
#[derive(Clone)]
pub(super) struct Standing {
    pub(super) owner: Option<(PlayerId, Arc<str>)>,
    pub(super) controlled: bool,
    /// The users who get its team-only fields.
    pub(super) allies: Vec<Box<str>>,
    /// `None` if it is called by its id.
    name: Option<Arc<str>>,
}

/// Each value holds from its tick until the next, and the last until `last_seen`.
pub(super) struct Trail<T> {
    changes: VecDeque<(Tick, T)>,
    last_seen: Tick,
}

impl<G: Game> Record<G> {
    /// How far back it reaches: longer than any state can take to be applied.
    pub(in crate::trial) const MEMORY: Duration = Duration::from_secs(40);

    pub(in crate::trial) fn new() -> Self {
        Self {
            tick: Tick(0),
            trails: FxHashMap::default(),
            global: Trail::new(),
            pauses: BTreeSet::new(),
            levels: VecDeque::new(),
            views: Views::default(),
            secrets: Secrets::new(),
            presses: Vec::new(),
        }
    }

    pub(in crate::trial) fn add(&mut self, world: &World<G>) {
        self.tick = world.tick();
        for (_, player) in world.players() {
            if player.is_connected() && tickwire_delta::internal::has_presses(player.input()) {
                (self.presses).push((player.user_id().to_owned(), player.input().clone()));
            }
        }
        for (id, state) in world.entities() {
            let trail = self.trails.entry(id).or_insert_with(Trail::new);
            let last = trail.changes.back().map(|(_, last)| last);
            let kept = last.filter(|last| last.standing.is_that_of(id, world));
            let placed = G::parent(state).and_then(|_| world.in_world(id));
            let is_same = |last: &Version<G::Entity>| {
                last.state.same_as(state, View::Exact) && last.placed.same_as(&placed, View::Exact)
            };
            let change = match kept {
                Some(last) if is_same(last) => None,
                Some(last) => Some(last.standing.clone()),
                None => Some(Standing::of(id, world)),
            };
            let version = change.map(|standing| Version {
                state: state.clone(),
                placed,
                standing,
            });
            trail.extend(self.tick, version);
        }
        let last = self.global.changes.back();
        let same = last.is_some_and(|(_, last)| last.same_as(world.global(), View::Exact));
        self.global
            .extend(self.tick, (!same).then(|| world.global().clone()));

        self.secrets.add(world);

        let rate = world.tick_rate();
        self.views.add(world, || {
            let recent = self
                .trails
                .iter()
                .filter(|(_, it)| it.last_seen + u64::from(rate.hz() / 4) >= self.tick);
            // Sorted, so that the same ones are sampled on every platform.
            let mut ids = Vec::from_iter(recent.map(|(id, _)| *id));
            ids.sort_unstable();
            ids
        });
        if self.tick.0.is_multiple_of(rate.hz().into()) {
            let oldest = self.tick - rate.ticks_covering(Self::MEMORY);
            self.global.forget_before(oldest);
            self.secrets.forget_before(oldest);
            self.pauses.retain(|tick| *tick >= oldest);
            self.trails.retain(|_, trail| trail.forget_before(oldest));
        }
    }

    pub(in crate::trial) fn note_pause(&mut self, tick: Tick) {
        self.pauses.insert(tick);
    }

    /// Whether a state of `tick` may be one that no tick saw. A player who joins in a pause is shown
    /// the world as it is by then, its own entity included.
    pub(super) fn was_paused_on(&self, tick: Tick) -> bool {
        self.pauses.contains(&tick)
    }

    pub(super) fn was_paused_in(&self, ticks: RangeInclusive<Tick>) -> bool {
        self.pauses.iter().any(|tick| ticks.contains(tick))
    }

    pub(super) fn tick(&self) -> Tick {
        self.tick
    }

    pub(super) fn entity(&self, id: NetId) -> Option<&Trail<Version<G::Entity>>> {
        self.trails.get(&id)
    }

    pub(super) fn global(&self) -> &Trail<G::Global> {
        &self.global
    }

    /// The entity that classic snapshots called `name` on `tick`.
    pub(super) fn named(&self, name: &str, tick: Tick) -> Option<NetId> {
        let has_name = |id: &NetId| {
            let version = self.entity(*id).and_then(|trail| trail.on(tick));
            version.is_some_and(|version| version.standing.name.as_deref() == Some(name))
        };
        Self::spelled(name).or_else(|| self.trails.keys().copied().find(has_name))
    }

    /// The id that a classic name was made from.
    pub(super) fn spelled(name: &str) -> Option<NetId> {
        let (index, generation) = name.strip_prefix('#')?.split_once('v')?;
        Some(NetId::new(index.parse().ok()?, generation.parse().ok()?))
    }
}

impl<E> Version<E> {
    pub(super) fn in_world(&self) -> &E {
        self.placed.as_ref().unwrap_or(&self.state)
    }
}

impl Standing {
    fn of<G: Game>(id: NetId, world: &World<G>) -> Self {
        let with_user = |player| Some((player, world.player(player)?.user_id().into()));
        Self {
            owner: world.owner(id).and_then(with_user),
            controlled: world.controller(id).is_some(),
            allies: allies(id, world).map(Box::from).collect(),
            name: classic_name(id, world).map(Arc::from),
        }
    }

    fn is_that_of<G: Game>(&self, id: NetId, world: &World<G>) -> bool {
        let owner = world.owner(id);
        self.owner.as_ref().map(|(player, _)| *player) == owner
            && (owner.is_none() || self.controlled == world.controller(id).is_some())
            && self.allies.iter().map(|user| &**user).eq(allies(id, world))
            && self.name.as_deref() == classic_name(id, world)
    }
}

fn allies<G: Game>(id: NetId, world: &World<G>) -> impl Iterator<Item = &str> {
    let team = has_team_only::<G::Entity>().then(|| world.entity_team(id));
    team.flatten().into_iter().flat_map(|team| {
        let members = world
            .players()
            .filter(move |(_, it)| it.team() == Some(team));
        members.map(|(_, member)| member.user_id())
    })
}

fn classic_name<G: Game>(id: NetId, world: &World<G>) -> Option<&str> {
    let controller = world.controller(id).and_then(|player| world.player(player));
    let user = controller.filter(|player| player.controlled().first() == Some(&id));
    user.map(|player| player.user_id())
        .or(world.classic_name(id))
}

impl<T> Trail<T> {
    pub(super) fn new() -> Self {
        Self {
            changes: VecDeque::new(),
            last_seen: Tick(0),
        }
    }

    pub(super) fn on(&self, tick: Tick) -> Option<&T> {
        self.during(tick..=tick).next()
    }

    /// The values that held on any of these ticks, newest first.
    pub(super) fn during(&self, ticks: RangeInclusive<Tick>) -> impl Iterator<Item = &T> {
        let begun_by = |tick: &Tick| self.changes.partition_point(|(from, _)| from <= tick);
        let range = match *ticks.start() > self.last_seen {
            true => 0..0,
            false => begun_by(ticks.start()).saturating_sub(1)..begun_by(ticks.end()),
        };
        self.changes.range(range).rev().map(|(_, value)| value)
    }

    pub(super) fn newest(&self) -> Option<&T> {
        self.changes.back().map(|(_, value)| value)
    }

    pub(super) fn extend(&mut self, tick: Tick, change: Option<T>) {
        self.last_seen = tick;
        self.changes.extend(change.map(|value| (tick, value)));
    }

    /// Says whether anything is left.
    pub(super) fn forget_before(&mut self, oldest: Tick) -> bool {
        while self.changes.get(1).is_some_and(|(from, _)| *from <= oldest) {
            self.changes.pop_front();
        }
        self.changes.shrink_to(self.changes.len() * 2);
        self.last_seen >= oldest
    }
}
