//! The ids of players and teams, and the pool of entity ids.
//!
//! Entity ids are generational indexes. No two living entities share an index, and no id is ever
//! given twice. A freed index waits before it is reused, so that clients have usually dropped its
//! last holder by then.

use std::collections::VecDeque;
use std::fmt;

use tickwire_delta::Delta;
use tickwire_game::{NetId, Tick};

/// Names one player from its join to its leave. A server never gives the same id twice, in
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

    /// The number of the join that made this player, counted from 1.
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
            waiting: VecDeque::new(),
            fresh: 0,
        }
    }

    #[cfg(any(test, feature = "test-knobs"))]
    pub(crate) fn starting_at(self, first: NetId) -> Self {
        let fresh = u64::from(first.generation()) << 32 | u64::from(first.index());
        Self { fresh, ..self }
    }

    pub(crate) fn take(&mut self, now: Tick, is_alive: impl Fn(u32) -> bool) -> NetId {
        if let Some(oldest) = self.waiting.front().filter(|oldest| oldest.free_at <= now) {
            let id = oldest.next_holder;
            self.waiting.pop_front();
            return id;
        }
        loop {
            let id = NetId::new(self.fresh as u32, (self.fresh >> 32) as u32);
            self.fresh += 1;
            if !is_alive(id.index()) {
                return id;
            }
        }
    }

    pub(crate) fn release(&mut self, id: NetId, now: Tick) {
        // An index that has used up its generations is retired.
        if let (Some(delay), Some(generation)) = (self.delay, id.generation().checked_add(1)) {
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
    fn an_index_out_of_generations_is_retired() {
        let mut pool = IdPool::new(Some(0));
        pool.release(NetId::new(7, u32::MAX), Tick(0));
        assert_eq!(pool.waiting(), 0);
    }
}
