//! What really happened on a server, for measurements.

use std::collections::VecDeque;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tickwire_game::{Game, NetId, Tick, TickRate, TickTime};
use tickwire_replica::World;

/// How far back positions are kept.
const MEMORY: Duration = Duration::from_secs(8);

pub(super) type Position = [f32; 3];

/// Where the server's entities were on each recent tick.
///
/// It shares no code with the interpolation that it is used to judge.
#[derive(Debug, Default)]
pub(crate) struct Truth {
    rate: TickRate,
    tick: Tick,
    /// When that tick ran.
    ran_at: Duration,
    trails: FxHashMap<NetId, Trail>,
}

/// An entity's positions on consecutive ticks up to `last`.
#[derive(Debug, Default)]
pub(super) struct Trail {
    last: Tick,
    positions: VecDeque<Position>,
}

impl Truth {
    pub(crate) fn record<G: Game>(&mut self, world: &World<G>, now: Duration) {
        (self.rate, self.tick, self.ran_at) = (world.tick_rate(), world.tick(), now);
        let kept = self.rate.ticks_covering(MEMORY);
        let position = |(id, state)| match G::parent(state) {
            Some(_) => Some((id, G::position(&world.in_world(id)?)?)),
            None => Some((id, G::position(state)?)),
        };
        for (id, position) in world.entities().filter_map(position) {
            let trail = self.trails.entry(id).or_default();
            if trail.last.next() != self.tick {
                trail.positions.clear();
            } else if trail.positions.len() as u64 > kept {
                trail.positions.pop_front();
            }
            trail.last = self.tick;
            trail.positions.push_back(position);
        }
        self.trails
            .retain(|_, trail| trail.last + kept >= self.tick);
    }

    /// The newest tick recorded.
    pub(crate) fn tick(&self) -> Tick {
        self.tick
    }

    pub(super) fn hz(&self) -> f64 {
        self.rate.hz().into()
    }

    /// How many seconds of the server's play lie between `time` and `now`.
    pub(super) fn age_of(&self, time: TickTime, now: Duration) -> f64 {
        now.saturating_sub(self.ran_at).as_secs_f64() - time.since(self.tick) / self.hz()
    }

    pub(super) fn trail(&self, id: NetId) -> Option<&Trail> {
        self.trails.get(&id)
    }
}

impl Trail {
    pub(super) fn on(&self, tick: Tick) -> Option<Position> {
        let age = usize::try_from(self.last.since(tick)).ok()?;
        self.positions.iter().nth_back(age).copied()
    }

    /// The position at `time`, if the entity was moving then.
    pub(super) fn moving_at(&self, time: TickTime) -> Option<Position> {
        let (from, to) = (self.on(time.tick())?, self.on(time.tick().next())?);
        let along = |axis: usize| from[axis] + (to[axis] - from[axis]) * time.fraction();
        (from != to).then(|| [0, 1, 2].map(along))
    }
}

pub(super) fn distance(a: Position, b: Position) -> f64 {
    let gaps = a.iter().zip(b).map(|(a, b)| f64::from(a - b));
    gaps.map(|gap| gap * gap).sum::<f64>().sqrt()
}
