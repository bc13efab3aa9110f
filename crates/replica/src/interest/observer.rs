//! What one player or one side sees: judged for a single entity, or searched for in the catalog.

use super::catalog::{Catalog, Label, Shelf};
use super::grid::{Cell, Kind};
use super::lookouts::{Cluster, Lookouts};
use super::sample::{EntitySample, Side};
use super::space::{Bounds, Metric, Nearness};
use super::view::{KeptView, Marks};
use super::visibility::Scope;
use crate::{PlayerId, Room, Team};

/// One viewpoint in one room.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Eye {
    /// `None` for every room.
    pub(crate) room: Option<Room>,
    pub(crate) spot: Spot,
    /// A lookout of the player's side sees all that it does, so it needs no search of its own.
    pub(crate) covered: bool,
}

/// Where a viewpoint is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Spot {
    /// Nothing is in range.
    Nowhere,
    At([f32; 3]),
    /// Everything is in range.
    Everywhere,
}

/// A player, or what all members of a side have in common.
#[derive(Clone, Copy)]
pub(super) struct Observer<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) metric: Metric,
    /// `None` for a side, whose search is the one that covers its lookouts.
    pub(super) player: Option<PlayerId>,
    pub(super) team: Option<Team>,
    pub(super) eyes: &'a [Eye],
    pub(super) lookouts: Option<&'a Lookouts>,
}

/// A view, and what it takes to tell that it is still right.
#[derive(Debug, Default)]
pub(super) struct Sight {
    pub(super) view: KeptView,
    /// The capture that it is of, or 0.
    looked: u64,
    /// How many sources it was found in. One that has gone leaves no other trace.
    sources: usize,
}

/// A part of the catalog that a search reads.
#[derive(Clone, Copy)]
enum Source<'a> {
    Cell(&'a Cell, Kind, &'a Bounds, Option<&'a Cluster>),
    /// All that is on it is seen.
    Shelf(&'a Shelf),
    /// What is on it is judged alone, whatever else has been found.
    Personal(&'a Shelf),
    Everything,
}

impl Spot {
    pub(crate) fn at(position: Option<[f32; 3]>) -> Self {
        let finite = position.filter(|at| at.iter().all(|axis| axis.is_finite()));
        finite.map_or(Self::Nowhere, Self::At)
    }
}

impl Sight {
    /// Brings the view up to date, and says whether that took a search. `has_moved` says that the
    /// observer may differ from the last one. `with_marks` lends the room for a search.
    pub(super) fn refresh(
        &mut self,
        observer: &Observer<'_>,
        has_moved: bool,
        with_marks: impl FnOnce(&mut dyn FnMut(&mut Marks)),
    ) -> bool {
        let catalog = observer.catalog;
        let is_stale = has_moved || (catalog.changed > self.looked && !self.is_current(observer));
        if is_stale {
            with_marks(&mut |marks| {
                marks.cover(catalog.slots);
                self.sources = 0;
                observer.sources(|source| {
                    self.sources += 1;
                    observer.read(source, marks);
                });
                let serial = |slot| catalog.get(slot).map_or(0, |sample| sample.serial);
                (self.view).settle(marks, catalog.vacated > self.looked, serial);
            });
        } else {
            self.view.keep();
        }
        self.looked = catalog.now;
        is_stale
    }

    fn is_current(&self, observer: &Observer<'_>) -> bool {
        let (mut sources, mut changed) = (0, 0);
        observer.sources(|source| {
            sources += 1;
            changed = changed.max(match source {
                Source::Cell(cell, ..) => cell.changed,
                Source::Shelf(shelf) | Source::Personal(shelf) => shelf.changed,
                Source::Everything => observer.catalog.refiled,
            });
        });
        sources == self.sources && changed <= self.looked
    }
}

impl Observer<'_> {
    /// How near an entity is, which need not be in the catalog.
    pub(super) fn nearness(&self, sample: &EntitySample) -> Nearness {
        let (metric, room) = (self.metric, sample.access.room);
        let reach = metric.settle(sample.reach(self.player, self.team), sample);
        let mut eyes = (self.eyes.iter()).filter(|eye| eye.room.is_none_or(|it| it == room));
        let is_seen = match reach.scope() {
            Scope::Nobody => false,
            Scope::World => true,
            Scope::Room => eyes.next().is_some() || self.has_lookout_in(room),
            Scope::Near => {
                let point = sample.position.and_then(|at| metric.point(at));
                let mut nearest = Nearness::OUT;
                for eye in eyes {
                    if let (Some(eye), Some(point)) = (self.bounds(eye), point) {
                        nearest |= metric.nearness(eye.squared(point), reach.radius(eye.sight));
                    } else if eye.spot == Spot::Everywhere {
                        return Nearness::IN;
                    }
                }
                if let (Some(lookouts), Some(point)) = (self.lookouts, point) {
                    nearest |= lookouts.nearness(self.catalog.metric, room, point, reach);
                }
                return nearest;
            }
        };
        Nearness::new(is_seen, is_seen)
    }

    /// How near an entity was at an earlier moment. A lookout saw itself then, though it may since
    /// have gone from the side's lookouts.
    pub(super) fn past_nearness(&self, then: &EntitySample) -> Nearness {
        let side = self.player.map(|player| Side::of(player, self.team));
        let is_ours = side.is_some() && then.access.side(then.owner) == side;
        let is_placed = then.position.and_then(|at| self.metric.point(at)).is_some();
        if is_ours && is_placed && then.reach(self.player, self.team).scope() != Scope::Nobody {
            return Nearness::IN;
        }
        self.nearness(then)
    }

    /// The squared distance from the nearest viewpoint in interest radii, at most 1. It is 0 where
    /// distance does not count.
    pub(super) fn range(&self, sample: &EntitySample) -> f32 {
        let metric = self.metric;
        let reach = metric.settle(sample.reach(self.player, self.team), sample);
        let point = sample.position.and_then(|at| metric.point(at));
        let Some(point) = point.filter(|_| reach.scope() == Scope::Near) else {
            return 0.0;
        };
        let squared = |eye: &Eye| match eye.spot {
            Spot::Everywhere => Some(0.0),
            _ => Some(self.bounds(eye)?.squared(point) / (metric.radius * metric.radius)),
        };
        let room = sample.access.room;
        let eyes = (self.eyes.iter()).filter(|eye| eye.room.is_none_or(|it| it == room));
        eyes.filter_map(squared).fold(1.0, f32::min)
    }

    /// The squared distance from the nearest viewpoint, whatever the entity's visibility. It is 0 for
    /// one with no position.
    pub(super) fn distance(&self, sample: &EntitySample) -> f32 {
        let point = sample.position.and_then(|at| self.metric.point(at));
        let squared = |eye| Some(self.bounds(eye)?.squared(point?));
        let nearest = self.eyes.iter().filter_map(squared).reduce(f32::min);
        nearest.unwrap_or(0.0)
    }

    fn bounds(&self, eye: &Eye) -> Option<Bounds> {
        let Spot::At(at) = eye.spot else {
            return None;
        };
        Some(self.metric.viewpoint(eye.room?, self.metric.point(at)?))
    }

    fn has_lookout_in(&self, room: Room) -> bool {
        self.lookouts.is_some_and(|it| it.look_into(room))
    }

    /// A player's sources leave out those of its side.
    #[inline]
    fn sources(&self, mut visit: impl FnMut(Source<'_>)) {
        let catalog = self.catalog;
        let Some(player) = self.player else {
            self.shelves(None, &mut visit);
            if let Some(lookouts) = self.lookouts {
                for room in &lookouts.rooms {
                    self.shelves(Some(*room), &mut visit);
                }
                for cluster in &lookouts.clusters {
                    catalog.grid.near(&cluster.bounds, |cell, kind| {
                        visit(Source::Cell(cell, kind, &cluster.bounds, Some(cluster)));
                    });
                }
            }
            return;
        };
        if self.lookouts.is_none() {
            self.shelves(None, &mut visit);
        }
        for eye in self.eyes.iter().filter(|eye| !eye.covered) {
            if eye.spot == Spot::Everywhere {
                visit(Source::Everything);
            } else if eye.room.is_some_and(|room| !self.has_lookout_in(room)) {
                self.shelves(eye.room, &mut visit);
            }
            if let Some(bounds) = self.bounds(eye) {
                (catalog.grid).near(&bounds, |cell, kind| {
                    visit(Source::Cell(cell, kind, &bounds, None))
                });
            }
        }
        if let Some(shelf) = catalog.shelf(Label::Player(player)) {
            visit(Source::Personal(shelf));
        }
    }

    fn shelves(&self, room: Option<Room>, visit: &mut impl FnMut(Source<'_>)) {
        for team in [None].into_iter().chain(self.team.map(Some)) {
            if let Some(shelf) = self.catalog.shelf(Label::Group(team, room)) {
                visit(Source::Shelf(shelf));
            }
        }
    }

    fn read(&self, source: Source<'_>, marks: &mut Marks) {
        match source {
            Source::Cell(cell, kind, bounds, cluster) => {
                self.scan(cell, kind, (bounds, cluster), marks);
            }
            Source::Shelf(shelf) => {
                shelf.slots().for_each(|slot| marks.add(slot, Nearness::IN));
            }
            Source::Personal(shelf) => {
                for sample in shelf.slots().filter_map(|slot| self.catalog.get(slot)) {
                    marks.set(sample.slot, self.nearness(sample));
                }
            }
            Source::Everything => {
                let alone = Self {
                    lookouts: None,
                    ..*self
                };
                for sample in self.catalog.samples() {
                    marks.add(sample.slot, alone.nearness(sample));
                }
            }
        }
    }

    fn scan(
        &self,
        cell: &Cell,
        kind: Kind,
        (bounds, cluster): (&Bounds, Option<&Cluster>),
        marks: &mut Marks,
    ) {
        let metric = self.metric;
        let limits = metric.limits(kind.reach.radius(bounds.sight));
        let several = self.lookouts.zip(cluster.filter(|it| !it.is_single()));
        if kind.plain && several.is_none() {
            return cell.scan(bounds, limits, |slot, _, inner| {
                marks.add(slot, Nearness::new(inner, true));
            });
        }
        cell.scan(bounds, limits, |slot, point, _| {
            if marks.is_in(slot) {
                return;
            }
            let reach = match kind.plain {
                true => kind.reach,
                false => match self.catalog.get(slot) {
                    Some(sample) => metric.settle(sample.reach(None, self.team), sample),
                    None => return,
                },
            };
            let nearness = match several {
                _ if reach.scope() != Scope::Near => return,
                Some((lookouts, cluster)) => lookouts.nearness_to(cluster, metric, point, reach),
                None => metric.nearness(bounds.squared(point), reach.radius(bounds.sight)),
            };
            marks.add(slot, nearness);
        });
    }
}
