//! The entities of a capture, filed by how they can be seen.
//!
//! An entity is in the grid if distance decides for anybody, and on a shelf for each group that sees
//! it from any distance. Only a change of its terms files it anew.

use rustc_hash::{FxHashMap, FxHashSet};

use super::grid::{Grid, Kind, Place};
use super::sample::{EntitySample, Side};
use super::space::{Bounds, Metric};
use super::visibility::{Reach, Scope};
use crate::slots::{Slots, Trim, is_oversized};
use crate::{PlayerId, Room, Team};

#[derive(Debug)]
pub(super) struct Catalog {
    pub(super) metric: Metric,
    /// The number of the capture that is being made, or else of the last.
    pub(super) now: u64,
    /// The last capture at which anything changed.
    pub(super) changed: u64,
    /// The last at which that was more than a move.
    pub(super) refiled: u64,
    /// The last at which a slot lost its occupant.
    pub(super) vacated: u64,
    pub(super) grid: Grid,
    /// No slot in use is as high.
    pub(super) slots: usize,
    entries: Slots<Entry>,
    /// The most entries since memory was last given back.
    peak: usize,
    shelves: FxHashMap<Label, Shelf>,
}

#[derive(Debug)]
struct Entry {
    sample: EntitySample,
    place: Option<Place>,
}

/// Whom a shelf is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Label {
    /// Those on this team who look into this room see all that is on it. `None` stands for any.
    Group(Option<Team>, Option<Room>),
    /// What is on it has to be judged for this player alone.
    Player(PlayerId),
}

#[derive(Debug, Default)]
pub(super) struct Shelf {
    /// Most shelves are one player's and hold its avatar alone, which is then read with no further miss.
    first: Option<u32>,
    others: FxHashSet<u32>,
    /// The last capture at which its meaning may have changed.
    pub(super) changed: u64,
}

impl Shelf {
    #[inline]
    pub(super) fn slots(&self) -> impl Iterator<Item = u32> {
        self.first.into_iter().chain(self.others.iter().copied())
    }

    fn insert(&mut self, slot: u32) {
        if !self.others.contains(&slot) && *self.first.get_or_insert(slot) != slot {
            self.others.insert(slot);
        }
    }

    /// Says whether anything is left.
    fn remove(&mut self, slot: u32) -> bool {
        self.first.take_if(|first| *first == slot);
        self.others.remove(&slot);
        self.others.trim();
        self.first.is_some() || !self.others.is_empty()
    }
}

impl Catalog {
    pub(super) fn new(metric: Metric) -> Self {
        Self {
            metric,
            now: 1,
            changed: 0,
            refiled: 0,
            vacated: 0,
            grid: Grid::new(metric, metric.radius),
            slots: 0,
            entries: Slots::default(),
            peak: 0,
            shelves: FxHashMap::default(),
        }
    }

    #[inline]
    pub(super) fn get(&self, slot: u32) -> Option<&EntitySample> {
        Some(&self.entries.get(slot)?.sample)
    }

    pub(super) fn samples(&self) -> impl Iterator<Item = &EntitySample> {
        self.entries.values().iter().map(|entry| &entry.sample)
    }

    #[inline]
    pub(super) fn shelf(&self, label: Label) -> Option<&Shelf> {
        self.shelves.get(&label)
    }

    /// Whom the entity in a slot sees for, and from where, if it is a lookout.
    #[inline]
    pub(super) fn lookout(&self, slot: u32) -> Option<(Side, Bounds)> {
        let sample = self.get(slot)?;
        let side = sample.access.side(sample.owner)?;
        let point = self.metric.point(sample.position?)?;
        Some((
            side,
            Bounds::at(sample.access.room, point, sample.access.lookout?),
        ))
    }

    /// Takes `sample` if it differs from its slot's occupant by a move at most, and then says whether
    /// it has moved.
    #[inline]
    pub(super) fn follow(&mut self, sample: &EntitySample) -> Option<bool> {
        let entry = self.entries.get_mut(sample.slot)?;
        entry.sample.has_terms_of(sample).then_some(())?;
        if entry.sample.position == sample.position {
            return Some(false);
        }
        self.metric.point(entry.sample.position?)?;
        let point = self.metric.point(sample.position?)?;
        (entry.sample.position, self.changed) = (sample.position, self.now);
        if let Some(place) = entry.place
            && let Err(layer) = self.grid.shift(place, point, self.now)
        {
            self.take_from_grid(place);
            let place = self.grid.insert(layer, sample.slot, point, self.now);
            self.set_place(sample.slot, place);
        }
        if sample.has_rules() {
            for player in sample.singled_out_by_distance() {
                let shelf = self.shelves.entry(Label::Player(player));
                shelf.and_modify(|shelf| shelf.changed = self.now);
            }
        }
        Some(true)
    }

    /// Files a slot's occupant anew, or notes that it has none.
    pub(super) fn replace(&mut self, slot: u32, sample: Option<EntitySample>) {
        let (metric, now) = (self.metric, self.now);
        if let Some(old) = self.entries.remove(slot) {
            (self.changed, self.refiled) = (now, now);
            if sample
                .as_ref()
                .is_none_or(|new| new.serial != old.sample.serial)
            {
                self.vacated = now;
            }
            if let Some(place) = old.place {
                self.take_from_grid(place);
            }
            labels(metric, &old.sample).for_each(|label| self.unshelve(label, slot));
        }
        let Some(sample) = sample else {
            return;
        };
        (self.changed, self.refiled) = (now, now);
        for label in labels(metric, &sample) {
            let shelf = self.shelves.entry(label).or_default();
            shelf.insert(slot);
            shelf.changed = now;
        }
        let place = put_in_grid(&mut self.grid, metric, &sample, now);
        self.entries
            .get_or_insert_with(slot, || Entry { sample, place });
        self.slots = self.slots.max(slot as usize + 1);
        self.peak = self.peak.max(self.entries.len());
    }

    /// Gives back the memory of entities that have gone, and says whether there was much.
    pub(super) fn trim(&mut self) -> bool {
        if self.grid.is_sparse() {
            self.regrid(self.grid.sight);
        }
        if is_oversized(self.shelves.capacity() / 2, self.shelves.len()) {
            self.shelves.shrink_to(self.shelves.len() * 2);
        }
        let is_sparse = is_oversized(self.peak, self.entries.len());
        if is_sparse {
            self.entries.trim();
            let ends = self.entries.iter().map(|(slot, _)| slot as usize + 1);
            (self.slots, self.peak) = (ends.max().unwrap_or(0), self.entries.len());
        }
        is_sparse
    }

    /// Makes a new grid, for eyes that see about as far as `sight`.
    pub(super) fn regrid(&mut self, sight: f32) {
        (self.grid, self.changed) = (Grid::new(self.metric, sight), self.now);
        for (_, entry) in self.entries.iter_mut() {
            entry.place = put_in_grid(&mut self.grid, self.metric, &entry.sample, self.now);
        }
    }

    fn take_from_grid(&mut self, place: Place) {
        if let Some(moved) = self.grid.remove(place, self.now) {
            self.set_place(moved, place);
        }
    }

    fn set_place(&mut self, slot: u32, place: Place) {
        if let Some(entry) = self.entries.get_mut(slot) {
            entry.place = Some(place);
        }
    }

    fn unshelve(&mut self, label: Label, slot: u32) {
        let Some(shelf) = self.shelves.get_mut(&label) else {
            return;
        };
        shelf.changed = self.now;
        if !shelf.remove(slot) {
            self.shelves.remove(&label);
        }
    }
}

/// How far an entity is seen by everyone, and then by each team that may see it further.
fn reaches(metric: Metric, sample: &EntitySample) -> impl Iterator<Item = (Option<Team>, Reach)> {
    let teams = [None].into_iter().chain(sample.favoured_teams().map(Some));
    teams.map(move |team| (team, metric.settle(sample.reach(None, team), sample)))
}

/// The shelves that an entity belongs on. One may come twice.
fn labels(metric: Metric, sample: &EntitySample) -> impl Iterator<Item = Label> {
    let everyone = metric.settle(sample.reach(None, None), sample).scope();
    let groups = reaches(metric, sample).filter_map(move |(team, reach)| match reach.scope() {
        scope if team.is_some() && scope == everyone => None,
        Scope::Nobody | Scope::Near => None,
        Scope::Room => Some(Label::Group(team, Some(sample.access.room))),
        Scope::World => Some(Label::Group(team, None)),
    });
    groups.chain(sample.singled_out().map(Label::Player))
}

fn put_in_grid(grid: &mut Grid, metric: Metric, sample: &EntitySample, now: u64) -> Option<Place> {
    let point = metric.point(sample.position?)?;
    let near = reaches(metric, sample).filter(|(_, reach)| reach.scope() == Scope::Near);
    let furthest = near.map(|(_, reach)| reach).reduce(Reach::either)?;
    let kind = Kind {
        reach: furthest.rounded_up(),
        plain: furthest == Reach::DISTANCE && sample.reach(None, None) == Reach::DISTANCE,
    };
    Some(grid.insert((sample.access.room, kind), sample.slot, point, now))
}
