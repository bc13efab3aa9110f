mod grid;
mod scene;

use std::mem;

use tickwire_game::prefetch;

pub(crate) use self::scene::{Eye, Scene, Sight};
use self::scene::{FRINGE, UNSEEN, Viewer};
use crate::world::Hearers;
use crate::{PlayerId, Team};

/// Who sees an entity. Its controller always does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Visibility {
    /// Players within the interest radius, or all of them if the entity has no position.
    #[default]
    Distance,
    /// Everyone, from any distance.
    Always,
    /// Nobody.
    Never,
    /// Only this team, from any distance.
    Team(Team),
    /// Only its owner, from any distance.
    Owner,
}

/// All that decides who sees an entity.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Presence {
    pub(crate) position: Option<[f32; 3]>,
    pub(crate) visibility: Visibility,
    pub(crate) owner: Option<PlayerId>,
    pub(crate) controlled: bool,
}

/// An entity as it was at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Subject {
    slot: u32,
    serial: u64,
    presence: Presence,
}

impl Subject {
    pub(crate) fn new(slot: u32, serial: u64, presence: Presence) -> Self {
        Self {
            slot,
            serial,
            presence,
        }
    }
}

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
    pub(crate) fn update(&mut self, scene: &Scene, player: PlayerId, sight: Sight) -> bool {
        mem::swap(&mut self.seen, &mut self.before);
        let (seen, before) = (&mut self.seen, &self.before);
        seen.clear();
        self.viewer = scene.viewer(player, sight);
        let Some(viewer) = &self.viewer else {
            return false;
        };

        let subject = |slot: u32| scene.subjects[slot as usize].as_ref();
        let sighting = |subject: &Subject| {
            let was_seen = || contains(before, subject);
            let range = scene.sighting(viewer, &subject.presence, was_seen)?;
            Some(subject.at(range))
        };
        if viewer.eye == Eye::Everywhere {
            seen.extend(scene.subjects.iter().flatten().filter_map(sighting));
            return true;
        }
        let found = &mut self.found;
        // Two points in three are too far. Adding and taking back beats a branch on that.
        let mut add = |slot: u32, range: f32| {
            found.push(u64::from(slot) << 32 | u64::from(range.to_bits()));
            found.truncate(found.len() - usize::from(range == UNSEEN));
        };
        if let Eye::At(eye) = viewer.eye {
            scene.grid.near(eye, viewer.planar, |slot, position| {
                add(slot, viewer.rough_range(position));
            });
        }
        let others = scene.unplaced.iter().copied().chain(scene.personal(player));
        for other in others.filter_map(subject).filter_map(sighting) {
            add(other.slot, other.range);
        }
        found.sort_unstable();
        found.dedup_by_key(|key| *key >> 32);
        if seen.capacity() < found.len() {
            seen.reserve_exact(found.len() + found.len() / 8);
        }
        let mut before = before.iter().peekable();
        seen.extend(found.drain(..).filter_map(|key| {
            let (subject, range) = (subject((key >> 32) as u32)?, f32::from_bits(key as u32));
            if range == FRINGE {
                while before.next_if(|old| old.slot < subject.slot).is_some() {}
                before.peek().filter(|old| old.serial == subject.serial)?;
            }
            Some(subject.at(range.min(1.0)))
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

    /// Whether the player is in the audience of one of the capture's events.
    pub(crate) fn hears(&self, scene: &Scene, hearers: &Hearers) -> bool {
        let Some(viewer) = &self.viewer else {
            return false;
        };
        // Most events are far away, and the distance test rejects them faster than a search would.
        let in_view = |subject: &Subject| {
            let was_seen = || contains(&self.before, subject);
            scene
                .sighting(viewer, &subject.presence, was_seen)
                .is_some()
        };
        let sees = |then: &Subject| {
            let now = scene.subjects[then.slot as usize].as_ref();
            in_view(then) || now.is_some_and(|now| now.serial == then.serial && in_view(now))
        };
        match hearers {
            Hearers::All => true,
            Hearers::Player(player) => *player == viewer.player,
            Hearers::Seeing { subjects, except } => {
                *except != Some(viewer.player) && subjects.iter().flatten().any(sees)
            }
        }
    }
}

impl Subject {
    fn at(&self, range: f32) -> Seen {
        Seen {
            slot: self.slot,
            serial: self.serial,
            range,
        }
    }
}

fn contains(seen: &[Seen], subject: &Subject) -> bool {
    seen.binary_search_by_key(&subject.slot, |one| one.slot)
        .is_ok_and(|nth| seen[nth].serial == subject.serial)
}
