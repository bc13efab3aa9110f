use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tickwire_delta::Delta;
use tickwire_game::{Game, NetId, Rewind, Tick, TickRate, TickTime, WorldView, prefetch};

use crate::state::same;

/// How many entities ahead their trails are prefetched.
const LOOK_AHEAD: usize = 4;

/// Where every entity was during the last moments, for judging a shot by what the shooter saw.
///
/// Only changes are stored, so an idle entity costs one comparison a tick and one state.
pub struct History<G: Game> {
    span: u64,
    /// The first and the last tick that can be asked for.
    window: Option<(Tick, Tick)>,
    trails: FxHashMap<NetId, Trail<G::Entity>>,
}

struct Trail<E> {
    /// Each state holds from its tick until the next.
    changes: VecDeque<(Tick, E)>,
    last_seen: Tick,
}

impl<G: Game> History<G> {
    /// A history that rewinds by at most `cap`. It should cover a player's round trip, their
    /// interpolation delay and their input's wait: about twice the round trip at 150 ms.
    pub fn new(rate: TickRate, cap: Duration) -> Self {
        Self {
            span: rate.ticks_covering(cap),
            window: None,
            trails: FxHashMap::default(),
        }
    }
}

impl<G: Game> Rewind<G> for History<G> {
    fn record(&mut self, tick: Tick, world: &dyn WorldView<G>) {
        let oldest = match self.window {
            Some((oldest, newest)) if tick > newest => oldest.max(tick - self.span),
            _ => {
                self.trails.clear();
                tick
            }
        };
        self.window = Some((oldest, tick));
        let mut ahead = world.entities().skip(LOOK_AHEAD);
        for (id, state) in world.entities() {
            if let Some(trail) = ahead.next().and_then(|(id, _)| self.trails.get(&id)) {
                trail.prefetch();
            }
            let trail = self.trails.entry(id).or_insert_with(|| Trail {
                changes: VecDeque::with_capacity(1),
                last_seen: tick,
            });
            trail.last_seen = tick;
            while trail.changes.get(1).is_some_and(|next| next.0 <= oldest) {
                trail.changes.pop_front();
            }
            if trail
                .changes
                .back()
                .is_none_or(|last| !same(&last.1, state))
            {
                // Doubling would leave up to half of a busy entity's room unused.
                let len = trail.changes.len();
                if len == trail.changes.capacity() {
                    let most = (self.span as usize).saturating_add(1);
                    trail
                        .changes
                        .reserve_exact(len.min(most.saturating_sub(len)));
                }
                trail.changes.push_back((tick, state.clone()));
            }
        }
        self.trails.retain(|_, trail| trail.last_seen >= oldest);
    }

    fn at(&self, id: NetId, time: TickTime) -> Option<G::Entity> {
        let (oldest, newest) = self.window?;
        let time = match time.tick() {
            tick if tick < oldest => oldest.into(),
            tick if tick >= newest => newest.into(),
            _ => time,
        };
        let trail = self.trails.get(&id)?;
        let before = trail.at(time.tick())?;
        Some(match trail.at(time.tick().next()) {
            Some(after) if time.fraction() > 0.0 => {
                Delta::interpolate(before, after, time.fraction())
            }
            _ => before.clone(),
        })
    }
}

impl<E> Trail<E> {
    /// The two oldest states are about to be looked at, and the newest compared.
    fn prefetch(&self) {
        let used = self.changes.iter().take(2).chain(self.changes.back());
        used.for_each(prefetch::whole);
    }

    fn at(&self, tick: Tick) -> Option<&E> {
        let count = self.changes.partition_point(|change| change.0 <= tick);
        let (_, state) = self.changes.get(count.checked_sub(1)?)?;
        (tick <= self.last_seen).then_some(state)
    }
}

impl<G: Game> fmt::Debug for History<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("History")
            .field("window", &self.window)
            .field("entities", &self.trails.len())
            .finish_non_exhaustive()
    }
}
