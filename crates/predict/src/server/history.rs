//! Lag compensation: the server judges a shot against the world as the shooter saw it.
//!
//! See Yahn Bernier, "Latency Compensating Methods in Client/Server In-game Protocol Design and
//! Optimization", GDC 2001. Only changes are stored, so an idle entity costs one comparison a tick
//! and one state.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use derive_where::derive_where;
use rustc_hash::FxHashMap;
use tickwire_delta::Delta;
use tickwire_game::internal::prefetch;
use tickwire_game::{NetId, Tick, TickRate, TickTime};

use crate::state::same;

/// How many entities ahead their trails are prefetched.
const LOOK_AHEAD: usize = 4;

/// The recent past of your entities, of any [`Delta`] type, for judging a shot by what the shooter
/// saw. A tickwire server needs none: it has `World::as_seen_by`.
///
/// ```
/// # use std::time::Duration;
/// # use tickwire_game::{NetId, Tick, TickRate, TickTime};
/// let mut history = tickwire_predict::History::new(TickRate::default(), Duration::from_secs(1));
/// let target = NetId::new(0, 0);
/// history.record(Tick(1), [(target, &10.0)].into_iter());
/// history.record(Tick(2), [(target, &20.0)].into_iter());
///
/// // Each input says what its player was looking at, as `view_time`.
/// let view_time = TickTime::from(Tick(1)).offset(0.5);
/// assert_eq!(history.at(target, view_time), Some(15.0));
/// ```
#[derive_where(Debug)]
pub struct History<E> {
    span: u64,
    /// The first and the last tick that can be asked for.
    window: Option<(Tick, Tick)>,
    #[derive_where(skip)]
    trails: FxHashMap<NetId, Trail<E>>,
}

struct Trail<E> {
    /// Each state holds from its tick until the next.
    changes: VecDeque<(Tick, E)>,
    last_seen: Tick,
    /// The ticks on which it was left out before it came back.
    absences: Vec<Range<Tick>>,
    /// For each recent teleport, the last tick on record before it.
    jumps: Vec<Tick>,
}

impl<E: Delta> History<E> {
    /// A history that rewinds by at most `cap`. It should cover a player's round trip, their
    /// interpolation delay and their input's wait: about twice the round trip at 150 ms.
    pub fn new(rate: TickRate, cap: Duration) -> Self {
        Self {
            span: rate.ticks_covering(cap),
            window: None,
            trails: FxHashMap::default(),
        }
    }

    /// Stores every entity as it is at the end of `tick`. A tick that is no later than the last one
    /// starts the history again.
    pub fn record<'a>(&mut self, tick: Tick, entities: impl Iterator<Item = (NetId, &'a E)> + Clone)
    where
        E: 'a,
    {
        let oldest = match self.window {
            Some((oldest, newest)) if tick > newest => oldest.max(tick - self.span),
            Some(_) => {
                self.trails.clear();
                tick
            }
            None => tick,
        };
        let previous = self
            .window
            .replace((oldest, tick))
            .map_or(tick, |(_, newest)| newest);
        let mut ahead = entities.clone().skip(LOOK_AHEAD);
        for (id, state) in entities {
            if let Some(trail) = ahead.next().and_then(|(id, _)| self.trails.get(&id)) {
                trail.prefetch();
            }
            let trail = self.trails.entry(id).or_insert_with(|| Trail::new(tick));
            if trail.last_seen < previous.min(tick) {
                trail.absences.retain(|absence| absence.end > oldest);
                trail.absences.push(trail.last_seen.next()..tick);
            }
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

    /// Notes that an entity has jumped since the last [`record`](Self::record), so that it is never
    /// found on the way between.
    pub fn teleport(&mut self, id: NetId) {
        let (oldest, newest) = self.window.unwrap_or_default();
        let trail = self.trails.entry(id).or_insert_with(|| Trail::new(newest));
        trail.jumps.retain(|jump| *jump >= oldest);
        trail.jumps.push(newest);
    }

    /// An entity as it was at `time`, or at the nearest time that is kept. `None` if it did not
    /// exist then.
    pub fn at(&self, id: NetId, time: TickTime) -> Option<E> {
        let (oldest, newest) = self.window?;
        let time = match time.tick() {
            tick if tick < oldest => oldest.into(),
            tick if tick >= newest => newest.into(),
            _ => time,
        };
        let trail = self.trails.get(&id)?;
        let before = trail.at(time.tick())?;
        Some(match trail.at(time.tick().next()) {
            Some(after) if time.fraction() > 0.0 && !trail.jumps.contains(&time.tick()) => {
                Delta::interpolate(before, after, time.fraction())
            }
            _ => before.clone(),
        })
    }
}

impl<E> Trail<E> {
    fn new(last_seen: Tick) -> Self {
        Self {
            changes: VecDeque::with_capacity(1),
            last_seen,
            absences: Vec::new(),
            jumps: Vec::new(),
        }
    }

    /// The two oldest states are about to be looked at, and the newest compared.
    fn prefetch(&self) {
        let used = self.changes.iter().take(2).chain(self.changes.back());
        used.for_each(prefetch::whole);
    }

    fn at(&self, tick: Tick) -> Option<&E> {
        let count = self.changes.partition_point(|change| change.0 <= tick);
        let (_, state) = self.changes.get(count.checked_sub(1)?)?;
        let absent = self.absences.iter().any(|absence| absence.contains(&tick));
        (tick <= self.last_seen && !absent).then_some(state)
    }
}
