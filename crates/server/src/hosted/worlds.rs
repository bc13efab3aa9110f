//! A server's worlds, and which of them a turn has to look at.
//!
//! A world is *awake* from when it is changed or its tick is due until it has nothing left to do. A
//! turn serves only those, so its cost does not grow with the worlds that are waiting.

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Index, IndexMut};

use tickwire_game::Game;
use tickwire_replica::{Task, WorldKey, WorldStats};
use web_time::Instant;

use super::{HostedWorld, Life};

/// Each round of ticks starts this many worlds further on, so that overload does not always fall on
/// the same ones. It is a prime, and so reaches every world.
const ROTATION: usize = 7919;

/// Names one of a server's worlds. It is reused once the world is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WorldId(usize);

impl WorldId {
    /// The world that the server started with, or else an empty one that nobody can join.
    pub(crate) const FIRST: Self = Self(0);
}

/// Each world outlives the slots and applications that name it.
pub(crate) struct Worlds<G: Game> {
    entries: Vec<Option<Entry<G>>>,
    /// Those that can be joined.
    open: BTreeMap<WorldKey, WorldId>,
    awake: Vec<WorldId>,
    /// No later than the next tick of any world that is not awake.
    next_due: Option<Instant>,
    rotation: usize,
    tasks: VecDeque<Task>,
    /// The counts of the worlds that are gone.
    past: WorldStats,
}

struct Entry<G: Game> {
    hosted: Box<HostedWorld<G>>,
    is_awake: bool,
    /// Its next tick, as of when it was last awake.
    due: Option<Instant>,
}

impl<G: Game> Worlds<G> {
    pub(crate) fn new() -> Self {
        Self {
            entries: Vec::new(),
            open: BTreeMap::new(),
            awake: Vec::new(),
            next_due: None,
            rotation: 0,
            tasks: VecDeque::new(),
            past: WorldStats::default(),
        }
    }

    /// Adds a world under the lowest free id.
    pub(crate) fn insert(&mut self, hosted: HostedWorld<G>) -> WorldId {
        let free = self.entries.iter().position(Option::is_none);
        let id = WorldId(free.unwrap_or(self.entries.len()));
        if !hosted.is_placeholder() {
            self.open.insert(hosted.key.clone(), id);
        }
        self.entries
            .resize_with(self.entries.len().max(id.0 + 1), || None);
        self.entries[id.0] = Some(Entry {
            hosted: Box::new(hosted),
            is_awake: true,
            due: None,
        });
        self.awake.push(id);
        id
    }

    /// Stops a world's ticks, and frees its key for another.
    pub(crate) fn close(&mut self, id: WorldId) {
        if self[id].life.is_open() {
            self[id].life = Life::Ending;
            self.open.remove(&self[id].key.clone());
        }
    }

    pub(crate) fn remove(&mut self, id: WorldId) -> Option<Box<HostedWorld<G>>> {
        let hosted = self.entries[id.0].take()?.hosted;
        self.awake.retain(|other| *other != id);
        self.past.add_counts(&hosted.realm.stats());
        Some(hosted)
    }

    pub(crate) fn find(&self, key: &WorldKey) -> Option<WorldId> {
        self.open.get(key).copied()
    }

    /// Those that can be joined, in the order of their keys.
    pub(crate) fn open(&self) -> impl ExactSizeIterator<Item = (WorldId, &HostedWorld<G>)> {
        self.open.values().map(|id| (*id, &self[*id]))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &HostedWorld<G>> {
        self.entries.iter().flatten().map(|entry| &*entry.hosted)
    }

    /// The world after `previous`, for a loop that changes more than the worlds.
    pub(crate) fn after(&self, previous: Option<WorldId>) -> Option<WorldId> {
        let start = previous.map_or(0, |id| id.0 + 1);
        let mut rest = start..self.entries.len();
        rest.find(|nth| self.entries[*nth].is_some()).map(WorldId)
    }

    /// The `nth` of those that are awake. The list only grows until a world rests or is removed.
    pub(crate) fn awake(&self, nth: usize) -> Option<WorldId> {
        self.awake.get(nth).copied()
    }

    /// A small world's tick is a chain of cache misses, so those of the next worlds overlap with it.
    pub(crate) fn prefetch_ticks_after(&self, nth: usize) {
        for (id, depth) in self.awake[nth + 1..].iter().zip([2, 1, 0]) {
            self[*id].prefetch_tick(depth);
        }
    }

    pub(crate) fn iter_awake(&self) -> impl Iterator<Item = &HostedWorld<G>> {
        self.awake.iter().map(|id| &self[*id])
    }

    /// Wakes the worlds whose tick is due.
    pub(crate) fn wake_due(&mut self, now: Instant) {
        if self.next_tick().is_none_or(|due| now < due) {
            return;
        }
        self.next_due = None;
        for (nth, entry) in self.entries.iter_mut().enumerate() {
            let Some(entry) = entry.as_mut().filter(|entry| !entry.is_awake) else {
                continue;
            };
            if entry.due.is_some_and(|due| due <= now) {
                entry.is_awake = true;
                self.awake.push(WorldId(nth));
            } else {
                self.next_due = earlier(self.next_due, entry.due);
            }
        }
        self.rotation = self.rotation.wrapping_add(ROTATION);
        self.awake.sort_unstable();
        let first = self.rotation.checked_rem(self.awake.len());
        self.awake.rotate_left(first.unwrap_or(0));
    }

    /// Lets the worlds rest that have nothing to do until their next tick.
    pub(crate) fn rest(&mut self) {
        self.awake.retain(|id| {
            let Some(entry) = &mut self.entries[id.0] else {
                return false;
            };
            let hosted = &mut entry.hosted;
            (self.tasks).extend(std::iter::from_fn(|| hosted.realm.poll_task()));
            entry.is_awake = hosted.has_work();
            if !entry.is_awake {
                entry.due = hosted.next_tick();
                self.next_due = earlier(self.next_due, entry.due);
            }
            entry.is_awake
        });
    }

    /// No later than the next tick of any world.
    pub(crate) fn next_tick(&self) -> Option<Instant> {
        (self.iter_awake().map(HostedWorld::next_tick)).fold(self.next_due, earlier)
    }

    pub(crate) fn poll_task(&mut self) -> Option<Task> {
        self.tasks.pop_front().or_else(|| {
            let mut awake = self.awake.iter();
            awake.find_map(|id| self.entries[id.0].as_mut()?.hosted.realm.poll_task())
        })
    }

    /// The sum of all worlds, with the counts of those that are gone.
    pub(crate) fn stats(&self) -> WorldStats {
        let mut total = self.past;
        for stats in self.iter().map(|hosted| hosted.realm.stats()) {
            total.add_levels(&stats);
            total.add_counts(&stats);
        }
        total
    }
}

fn earlier(one: Option<Instant>, other: Option<Instant>) -> Option<Instant> {
    one.into_iter().chain(other).min()
}

const GONE: &str = "a world outlives its slots";

impl<G: Game> Index<WorldId> for Worlds<G> {
    type Output = HostedWorld<G>;

    fn index(&self, id: WorldId) -> &HostedWorld<G> {
        &self.entries[id.0].as_ref().expect(GONE).hosted
    }
}

/// Whatever changes a world may give it work, so this wakes it.
impl<G: Game> IndexMut<WorldId> for Worlds<G> {
    fn index_mut(&mut self, id: WorldId) -> &mut HostedWorld<G> {
        let entry = self.entries[id.0].as_mut().expect(GONE);
        if !std::mem::replace(&mut entry.is_awake, true) {
            self.awake.push(id);
        }
        &mut entry.hosted
    }
}
