//! Where entities recently started and ended.
//!
//! Snapshots show a world only now and then, and a shot starts and ends between them. These are the
//! states that they miss. The world has one such record, and each capture a copy.

use std::collections::VecDeque;
use std::time::Duration;

use derive_where::derive_where;
use tickwire_game::{NetId, SpawnKey, Tick, TickRate};

use crate::interest::EntitySample;
use crate::slots::Trim;

/// How long a start or an end is remembered.
const MEMORY: Duration = Duration::from_secs(2);
/// The most starts, and the most ends, that are remembered. The oldest make room.
const MAX_REMEMBERED: usize = 8192;

#[derive_where(Default)]
pub(crate) struct Lives<E> {
    /// By rising serial.
    pub(crate) starts: Ring<Start<E>>,
    pub(crate) ends: Ring<End<E>>,
}

/// An entity as a step made it, before it had moved.
#[derive(Clone)]
pub(crate) struct Start<E> {
    pub(crate) slot: u32,
    pub(crate) serial: u64,
    pub(crate) tick: Tick,
    /// The entity whose step made it.
    pub(crate) parent: NetId,
    pub(crate) state: E,
}

/// An entity as it was despawned.
#[derive(Clone)]
pub(crate) struct End<E> {
    pub(crate) id: NetId,
    pub(crate) sample: EntitySample,
    pub(crate) tick: Tick,
    pub(crate) spawn_key: Option<SpawnKey>,
    pub(crate) teleports: u8,
    pub(crate) state: E,
}

/// The newest items of a numbered series.
#[derive_where(Default)]
pub(crate) struct Ring<T> {
    items: VecDeque<T>,
    /// The number of the first.
    first: u64,
}

impl<E: Clone> Lives<E> {
    pub(crate) fn start_of(&self, serial: u64) -> Option<&Start<E>> {
        let starts = &self.starts.items;
        starts.get(
            starts
                .binary_search_by_key(&serial, |one| one.serial)
                .ok()?,
        )
    }

    pub(crate) fn end_of(&self, id: NetId) -> Option<&End<E>> {
        self.ends.newest(|end| end.id == id)
    }

    pub(crate) fn forget_old(&mut self, now: Tick, rate: TickRate) {
        let oldest = now - rate.ticks_covering(MEMORY);
        let starts = self.starts.items.partition_point(|one| one.tick < oldest);
        let ends = self.ends.items.partition_point(|one| one.tick < oldest);
        self.starts.forget(starts);
        self.ends.forget(ends);
    }

    /// Becomes equal to `source`, of which it is an earlier copy.
    pub(crate) fn follow(&mut self, source: &Self) {
        self.starts.follow(&source.starts);
        self.ends.follow(&source.ends);
    }
}

impl<T: Clone> Ring<T> {
    pub(crate) fn push(&mut self, item: T) {
        self.forget(usize::from(self.items.len() == MAX_REMEMBERED));
        self.items.push_back(item);
    }

    /// The number that the next item gets.
    pub(crate) fn next(&self) -> u64 {
        self.first + self.items.len() as u64
    }

    pub(crate) fn newest(&self, picks: impl Fn(&T) -> bool) -> Option<&T> {
        self.items.iter().rfind(|item| picks(item))
    }

    /// The items from `number` on.
    pub(crate) fn since(&self, number: u64) -> impl Iterator<Item = &T> {
        let skipped = number.clamp(self.first, self.next()) - self.first;
        self.items.range(skipped as usize..)
    }

    fn forget(&mut self, count: usize) {
        self.items.drain(..count);
        self.items.trim();
        self.first += count as u64;
    }

    fn follow(&mut self, source: &Self) {
        let next = self.next();
        self.forget((source.first.min(next) - self.first) as usize);
        self.first = source.first;
        self.items.extend(source.since(next).cloned());
    }
}
