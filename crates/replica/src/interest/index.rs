//! The world at the last capture, indexed for the question of who sees what.
//!
//! It is told of each slot that has changed, and then of the players. What a side's lookouts see is
//! found here, once for all its members.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::catalog::Catalog;
use super::family::Links;
use super::lookouts::Lookouts;
use super::observer::{Eye, Observer, Sight, Spot};
use super::sample::{EntitySample, Side};
use super::space::Metric;
use super::view::{Marks, Seen, SharedViews};
use crate::{PlayerId, Team, WorldConfig};

#[derive(Debug)]
pub(crate) struct InterestIndex {
    pub(super) catalog: Catalog,
    pub(crate) links: Links,
    /// Those that have lookouts.
    sides: FxHashMap<Side, SideSight>,
    /// Sorted, and apart from `viewers` so that a search reads few cache lines.
    players: Vec<PlayerId>,
    /// Each with its part of `eyes`.
    viewers: Vec<(Viewer, Range<usize>)>,
    eyes: Vec<Eye>,
    /// One for each thread that has searched at the same time.
    marks: Mutex<Vec<Marks>>,
}

/// A player, but for its eyes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Viewer {
    pub(crate) player: PlayerId,
    pub(crate) team: Option<Team>,
    /// The serial of the first event of its session.
    pub(crate) first_event: u64,
}

#[derive(Debug, Default)]
pub(super) struct SideSight {
    pub(super) lookouts: Lookouts,
    /// What they see.
    pub(super) seen: Arc<Vec<Seen>>,
    sight: Sight,
    shared: SharedViews,
    /// The last capture at which it had a member.
    watched: u64,
}

impl InterestIndex {
    pub(crate) fn new(config: &WorldConfig) -> Self {
        Self {
            catalog: Catalog::new(Metric::new(config)),
            links: Links::default(),
            sides: FxHashMap::default(),
            players: Vec::new(),
            viewers: Vec::new(),
            eyes: Vec::new(),
            marks: Mutex::default(),
        }
    }

    /// Starts a capture, which has no players yet.
    pub(crate) fn begin(&mut self) {
        self.catalog.now += 1;
        self.players.clear();
        self.viewers.clear();
        self.eyes.clear();
    }

    /// Takes what a slot holds now. Call it at most once a capture for each slot.
    #[inline]
    pub(crate) fn set(&mut self, slot: u32, sample: Option<EntitySample>) {
        match (sample.as_ref()).and_then(|it| Some((self.catalog.follow(it)?, it))) {
            Some((true, sample)) => {
                let side = sample.access.side(sample.owner);
                if let Some(side) = side.and_then(|side| self.sides.get_mut(&side)) {
                    side.lookouts.changed = self.catalog.now;
                }
            }
            Some((false, _)) => {}
            None => self.replace(slot, sample),
        }
    }

    fn replace(&mut self, slot: u32, sample: Option<EntitySample>) {
        let side = |catalog: &Catalog| catalog.lookout(slot).map(|(side, _)| side);
        let old = side(&self.catalog);
        self.catalog.replace(slot, sample);
        for side in [old, side(&self.catalog)].into_iter().flatten() {
            let lookouts = &mut self.sides.entry(side).or_default().lookouts;
            lookouts.changed = self.catalog.now;
            lookouts.slots.extend((old != Some(side)).then_some(slot));
        }
    }

    /// Adds a player, whose id is higher than the last one's. `look` gives its eyes.
    pub(crate) fn add_viewer(&mut self, viewer: Viewer, look: impl FnOnce(&mut Vec<Eye>)) {
        let first = self.eyes.len();
        look(&mut self.eyes);
        self.players.push(viewer.player);
        self.viewers.push((viewer, first..self.eyes.len()));
        if let Some(side) = self.sides.get_mut(&Side::of(viewer.player, viewer.team)) {
            side.watched = self.catalog.now;
        }
    }

    pub(crate) fn sample(&self, slot: u32) -> Option<&EntitySample> {
        self.catalog.get(slot)
    }

    /// How far a viewpoint sees.
    pub(crate) fn radius(&self) -> f32 {
        self.catalog.metric.radius
    }

    /// Ends a capture.
    pub(crate) fn finish(&mut self) {
        let pool = self.marks.get_mut().unwrap_or_else(PoisonError::into_inner);
        if self.catalog.trim() {
            pool.clear();
        }
        let mut marks = pool.pop().unwrap_or_default();
        self.regroup();
        let catalog = &self.catalog;
        for (side, state) in &mut self.sides {
            if state.watched != catalog.now {
                if state.watched != 0 {
                    let lookouts = std::mem::take(&mut state.lookouts);
                    *state = SideSight {
                        lookouts,
                        ..SideSight::default()
                    };
                }
                continue;
            }
            let observer = Observer {
                catalog,
                metric: catalog.metric,
                player: None,
                team: side.team(),
                eyes: &[],
                lookouts: Some(&state.lookouts),
            };
            let has_moved = state.lookouts.changed == catalog.now;
            (state.sight).refresh(&observer, has_moved, |search| search(&mut marks));
            if state.sight.view.has_changed() {
                let seen = &state.sight.view.seen;
                state.seen = state.shared.make(|list| list.extend_from_slice(seen));
            }
        }
        self.marks().push(marks);
    }

    /// Follows the lookouts that have changed, and fits the grid's cells to how far they see.
    fn regroup(&mut self) {
        let catalog = &self.catalog;
        let (mut bits, mut count) = (0, 0);
        self.sides.retain(|side, SideSight { lookouts, .. }| {
            if lookouts.changed == catalog.now {
                let eye = |slot| catalog.lookout(slot).filter(|it| it.0 == *side);
                lookouts.regroup(|slot| Some(eye(slot)?.1));
            }
            bits += lookouts.radius_bits;
            count += lookouts.slots.len() as u64;
            !lookouts.slots.is_empty()
        });
        self.sides.shrink_to(64 + self.sides.len() * 4);
        // About their geometric mean, which one that sees very far does not sway.
        let typical = bits
            .checked_div(count)
            .map(|mean| f32::from_bits(mean as u32));
        if let Some(sight) = typical.map(|sight| sight.max(self.radius()))
            && !(sight / 1.5..=sight * 3.0).contains(&self.catalog.grid.sight)
        {
            self.catalog.regrid(sight);
        }
    }

    /// Orders viewers so that those near each other mostly come together.
    pub(crate) fn locality(&self, player: PlayerId) -> u64 {
        let metric = self.catalog.metric;
        let eye = self.viewer(player).and_then(|(_, eyes)| eyes.first());
        let point = eye.and_then(|eye| match eye.spot {
            Spot::At(at) => metric.point(at),
            Spot::Nowhere | Spot::Everywhere => None,
        });
        let [x, y, _] = point.unwrap_or_default().map(|axis| axis / metric.radius);
        // Strips two radii wide, each walked along y. Flipping the sign bit sorts negatives first.
        let rising = |axis: f32| u64::from((axis as i32).cast_unsigned() ^ 1 << 31);
        rising(x / 2.0) << 32 | rising(y * 8.0)
    }

    pub(super) fn viewer(&self, player: PlayerId) -> Option<(Viewer, &[Eye])> {
        let (viewer, eyes) = &self.viewers[self.players.binary_search(&player).ok()?];
        Some((*viewer, &self.eyes[eyes.clone()]))
    }

    pub(super) fn side(&self, viewer: Viewer) -> Option<&SideSight> {
        self.sides.get(&Side::of(viewer.player, viewer.team))
    }

    pub(super) fn with_marks(&self, search: &mut dyn FnMut(&mut Marks)) {
        let mut marks = self.marks().pop().unwrap_or_default();
        search(&mut marks);
        self.marks().push(marks);
    }

    fn marks(&self) -> std::sync::MutexGuard<'_, Vec<Marks>> {
        self.marks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
