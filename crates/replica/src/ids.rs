//! The ids of players and teams, and the pool of entity ids.
//!
//! Entity ids are generational indexes. No two living entities share an index, and no id is ever
//! given twice. A freed index waits before it is reused, so that clients have usually dropped its
//! last holder by then.
//!
//! After a crowd has gone, its indexes are not kept one by one. The pool starts over from index 0,
//! in a generation above all that it has given.

use std::collections::VecDeque;
use std::fmt;

use rustc_hash::FxHashSet;
use tickwire_delta::Delta;
use tickwire_game::{NetId, Tick};

use crate::slots::Trim;

/// The pool starts over only when more indexes than this are free. A generation costs bits too.
const MAX_FREE: usize = 4096;

/// Names one player from its join to its leave. A server never gives two joins the same id, in
/// any of its worlds.
///
/// It says nothing of the user, so it can go in replicated state. A client finds its own with
/// `Client::player`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Delta)]
pub struct PlayerId(pub(crate) u64);

impl PlayerId {
    /// The id with this number. A game gets its ids from the world; this is for storing them.
    pub const fn new(number: u64) -> Self {
        Self(number)
    }

    /// The number of the join that made this player, counted from 1. A local player's is 2^62 or more.
    pub fn get(self) -> u64 {
        self.0
    }
}

impl fmt::Display for PlayerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A group of players, numbered as the game likes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Delta)]
pub struct Team(pub u32);

/// A separate space within one world, such as a dungeon or a layer, numbered as the game likes.
/// Distance counts only within a room. Everything starts in `Room(0)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Delta)]
pub struct Room(pub u32);

/// Hands out ids, reusing freed indexes first-in first-out once they have waited.
#[derive(Debug, Default)]
pub(crate) struct IdPool {
    /// The ticks that a freed index waits, or `None` if it is never reused.
    delay: Option<u64>,
    waiting: VecDeque<Waiting>,
    /// The next unused index in the low half. The high half is its generation, so that ids stay
    /// unique when a world without reuse runs out of indexes and starts over.
    fresh: u64,
    /// The highest generation that has been given.
    generation: u32,
    /// The waiting indexes that the count of unused ones has yet to pass, after it started over.
    ahead: FxHashSet<u32>,
}

#[derive(Debug)]
struct Waiting {
    next_holder: NetId,
    free_at: Tick,
}

impl IdPool {
    pub(crate) fn new(delay: Option<u64>) -> Self {
        Self {
            delay,
            ..Self::default()
        }
    }

    pub(crate) fn starting_at(self, first: NetId) -> Self {
        let fresh = u64::from(first.generation()) << 32 | u64::from(first.index());
        Self { fresh, ..self }
    }

    pub(crate) fn take(&mut self, now: Tick, is_alive: impl Fn(u32) -> bool) -> NetId {
        let id = self.take_freed(now).unwrap_or_else(|| {
            loop {
                let id = NetId::new(self.fresh as u32, (self.fresh >> 32) as u32);
                self.fresh += 1;
                if !self.ahead.remove(&id.index()) && !is_alive(id.index()) {
                    break id;
                }
            }
        });
        self.generation = self.generation.max(id.generation());
        id
    }

    fn take_freed(&mut self, now: Tick) -> Option<NetId> {
        loop {
            let id = self
                .waiting
                .front()
                .filter(|it| it.free_at <= now)?
                .next_holder;
            self.waiting.pop_front();
            // One that lies ahead will be given when the count reaches it.
            if !self.ahead.remove(&id.index()) {
                return Some(id);
            }
        }
    }

    /// Starts over if far more indexes are free than there are `living` entities.
    pub(crate) fn trim(&mut self, now: Tick, living: usize) {
        let most = MAX_FREE.max(4 * living).max(self.waiting.len() / 2);
        if (self.waiting.get(most)).is_some_and(|it| it.free_at <= now)
            && self.generation < u32::MAX / 2
        {
            self.generation += 1;
            self.fresh = u64::from(self.generation) << 32;
            self.waiting.retain(|it| it.free_at > now);
            self.ahead = self
                .waiting
                .iter()
                .map(|it| it.next_holder.index())
                .collect();
        }
        self.waiting.trim();
        self.ahead.trim();
    }

    pub(crate) fn release(&mut self, id: NetId, now: Tick) {
        // An index that has used up its generations is retired.
        if let (Some(delay), Some(generation)) = (self.delay, id.generation().checked_add(1)) {
            if id.index() >= self.fresh as u32 {
                self.ahead.insert(id.index());
            }
            self.waiting.push_back(Waiting {
                next_holder: NetId::new(id.index(), generation),
                free_at: now + delay,
            });
        }
    }

    pub(crate) fn waiting(&self) -> usize {
        self.waiting.len()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn indexes_that_start_over_skip_the_living_and_change_generation() {
        let mut pool = IdPool::new(None).starting_at(NetId::new(u32::MAX, 0));
        let mut take = || pool.take(Tick(0), |index| index == 0);
        assert_eq!(
            [take(), take()],
            [NetId::new(u32::MAX, 0), NetId::new(1, 1)]
        );
    }

    #[test]
    fn a_pool_that_starts_over_repeats_no_id_and_keeps_the_delay() {
        let (mut pool, mut given) = (IdPool::new(Some(3)), FxHashSet::default());
        let (mut living, mut freed) = (BTreeMap::new(), BTreeMap::new());
        for now in (0..45).map(Tick) {
            for _ in 0..if now.0 % 15 == 0 { 6000 } else { 40 } {
                let id = pool.take(now, |index| living.contains_key(&index));
                assert!(given.insert(id) && living.insert(id.index(), id).is_none());
                assert!(freed.get(&id.index()).is_none_or(|then| *then + 3 <= now));
            }
            // Most go at once, and the rest over the next ticks.
            living.retain(|index, id| {
                let stays = u64::from(index % 200) < 14 - now.0 % 15 || *index == 5999;
                if !stays {
                    pool.release(*id, now);
                    freed.insert(*index, now);
                }
                stays
            });
            pool.trim(now, living.len());
        }
        assert!(pool.waiting() < 1000, "{}", pool.waiting());
    }

    #[test]
    fn an_index_out_of_generations_is_retired() {
        let mut pool = IdPool::new(Some(0));
        pool.release(NetId::new(7, u32::MAX), Tick(0));
        assert_eq!(pool.waiting(), 0);
    }
}
