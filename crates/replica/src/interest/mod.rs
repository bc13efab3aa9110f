//! Interest management: which entities and events each player is sent.
//!
//! A capture builds one [`InterestIndex`] of the world, and each player's [`Interest`] queries it. An entity
//! enters a view at the radius and leaves it beyond a wider one (hysteresis). Entities and events
//! are judged by the same test, so an event never reveals an entity that the player could not see.

mod grid;
mod index;
mod visibility;

use std::mem;

use tickwire_game::Game;
use tickwire_game::internal::prefetch;

pub(crate) use self::index::{DistanceRule, InterestIndex};
use self::index::{IN_MARGIN, OUT_OF_RANGE, Viewer};
pub use self::visibility::Visibility;
pub(crate) use self::visibility::{EntitySample, Eye, Recipients, VisibilityState};
use crate::world::WorldEvent;
use crate::{PlayerId, World};

/// An entity in a player's view.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Seen {
    pub(crate) slot: u32,
    /// Tells the slot's occupants apart, and orders entities by age.
    pub(crate) serial: u64,
    /// The squared distance in interest radii, at most 1. It is 0 where distance does not count.
    pub(crate) range: f32,
}

/// What one player sees, and saw at the capture before.
#[derive(Debug, Default)]
pub(crate) struct Interest {
    viewer: Option<Viewer>,
    seen: Vec<Seen>,
    before: Vec<Seen>,
    /// Slots and ranges packed into integers, which sort several times as fast.
    found: Vec<u64>,
}

impl Interest {
    /// Looks at a new capture. `false`, with nothing in view, if the player is not in it.
    pub(crate) fn update(
        &mut self,
        index: &InterestIndex,
        player: PlayerId,
        rule: DistanceRule,
    ) -> bool {
        mem::swap(&mut self.seen, &mut self.before);
        let (seen, before) = (&mut self.seen, &self.before);
        seen.clear();
        let previous = mem::replace(&mut self.viewer, index.viewer(player, rule));
        let Some(viewer) = &self.viewer else {
            return false;
        };
        if viewer.eye == Eye::Nowhere && previous.is_none_or(|old| old.eye != Eye::Nowhere) {
            tracing::debug!(%player, "the player has no viewpoint, so nothing is in its range");
        }

        let sample = |slot: u32| index.samples[slot as usize].as_ref();
        let if_visible = |sample: &EntitySample| {
            let was_seen = || contains(before, sample);
            let range = index.if_visible(viewer, &sample.state, was_seen)?;
            Some(sample.at(range))
        };
        if viewer.eye == Eye::Everywhere {
            seen.extend(index.samples.iter().flatten().filter_map(if_visible));
            return true;
        }
        let found = &mut self.found;
        // About two points in three are too far, in no pattern. Pushing each and truncating is
        // faster than a branch that would be mispredicted.
        let mut add = |slot: u32, range: f32| {
            found.push(u64::from(slot) << 32 | u64::from(range.to_bits()));
            found.truncate(found.len() - usize::from(range == OUT_OF_RANGE));
        };
        if let Eye::At(eye) = viewer.eye {
            index.grid.near(eye, viewer.planar, |slot, position| {
                add(slot, viewer.rough_range(position));
            });
        }
        let others = index
            .from_anywhere
            .iter()
            .copied()
            .chain(index.by_owner(player));
        for other in others.filter_map(sample).filter_map(if_visible) {
            add(other.slot, other.range);
        }
        found.sort_unstable();
        found.dedup_by_key(|key| *key >> 32);
        if seen.capacity() < found.len() {
            seen.reserve_exact(found.len() + found.len() / 8);
        }
        let mut before = before.iter().peekable();
        seen.extend(found.drain(..).filter_map(|key| {
            let (sample, range) = (sample((key >> 32) as u32)?, f32::from_bits(key as u32));
            // In the margin, only what was in view stays. Both lists are by slot.
            if range == IN_MARGIN {
                while before.next_if(|old| old.slot < sample.slot).is_some() {}
                before.peek().filter(|old| old.serial == sample.serial)?;
            }
            Some(sample.at(range.min(1.0)))
        }));
        true
    }

    pub(crate) fn prefetch(&self) {
        prefetch::whole(&*self.seen);
        prefetch::whole(&*self.before);
        prefetch::bytes(
            self.found.as_ptr().cast(),
            self.seen.len() * size_of::<u64>(),
        );
    }

    /// The entities in view, by rising slot.
    pub(crate) fn seen(&self) -> &[Seen] {
        &self.seen
    }

    /// Whether the entity with this serial is in view.
    pub(crate) fn sees(&self, slot: u32, serial: u64) -> bool {
        let found = self.seen.binary_search_by_key(&slot, |one| one.slot);
        found.is_ok_and(|nth| self.seen[nth].serial == serial)
    }

    /// Whether the player gets one of the capture's events.
    pub(crate) fn gets<G: Game>(&self, index: &InterestIndex, event: &WorldEvent<G>) -> bool {
        let was_there = |viewer: Viewer| viewer.first_event <= event.serial;
        self.viewer.is_some_and(was_there) && self.receives(index, &event.recipients)
    }

    /// Whether the player is in this audience, as of the capture.
    pub(crate) fn receives(&self, index: &InterestIndex, recipients: &Recipients) -> bool {
        let now = |slot: u32| *index.samples.get(slot as usize)?;
        (self.viewer.as_ref()).is_some_and(|it| it.receives(index, &self.before, now, recipients))
    }

    /// As [`gets`](Self::gets) for events that no capture has taken, judged by the world as it is.
    pub(crate) fn gets_now<G: Game>(
        &self,
        index: &InterestIndex,
        world: &World<G>,
        player: PlayerId,
        rule: DistanceRule,
    ) -> impl Fn(&WorldEvent<G>) -> bool {
        let viewer = world.player(player).map(|state| {
            let eye = state.find_eye(&world.entities);
            index.viewer_at(player, state, eye).under(rule)
        });
        let now = |slot: u32| Some(world.entities.at(slot)?.sample(slot));
        move |event| {
            let viewer = viewer.filter(|viewer| viewer.first_event <= event.serial);
            viewer.is_some_and(|it| it.receives(index, &self.seen, now, &event.recipients))
        }
    }
}

impl Viewer {
    /// `before` is what it saw at the capture before, and `now` gives the occupant of a slot.
    fn receives(
        &self,
        index: &InterestIndex,
        before: &[Seen],
        now: impl Fn(u32) -> Option<EntitySample>,
        recipients: &Recipients,
    ) -> bool {
        // Most events are far away, and the distance test rejects them faster than a search would.
        let in_view = |sample: &EntitySample| {
            let was_seen = || contains(before, sample);
            index.if_visible(self, &sample.state, was_seen).is_some()
        };
        let sees = |then: &EntitySample| {
            let Some(now) = now(then.slot).filter(|now| now.serial == then.serial) else {
                return in_view(then);
            };
            // An entity is visible between its spawn and the call that hides it, but to nobody.
            let counts = || now.state.visibility == then.state.visibility || contains(before, then);
            in_view(&now) || (in_view(then) && counts())
        };
        match recipients {
            Recipients::All => true,
            Recipients::Player(player) => *player == self.player,
            Recipients::Seeing { samples, except } => {
                *except != Some(self.player) && samples.iter().flatten().any(sees)
            }
        }
    }
}

impl EntitySample {
    fn at(&self, range: f32) -> Seen {
        Seen {
            slot: self.slot,
            serial: self.serial,
            range,
        }
    }
}

fn contains(seen: &[Seen], sample: &EntitySample) -> bool {
    seen.binary_search_by_key(&sample.slot, |one| one.slot)
        .is_ok_and(|nth| seen[nth].serial == sample.serial)
}
