use std::collections::VecDeque;

use tickwire_game::{NetId, Tick};

/// Hands out ids, reusing freed indexes first-in first-out once they have waited.
#[derive(Debug)]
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
    pub(crate) fn new(first: NetId, delay: Option<u64>) -> Self {
        Self {
            delay,
            waiting: VecDeque::new(),
            fresh: u64::from(first.generation()) << 32 | u64::from(first.index()),
        }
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
        let mut pool = IdPool::new(NetId::new(0, 0), None);
        pool.fresh = u32::MAX.into();
        let mut take = || pool.take(Tick(0), |index| index == 0);
        assert_eq!(
            [take(), take()],
            [NetId::new(u32::MAX, 0), NetId::new(1, 1)]
        );
    }

    #[test]
    fn an_index_out_of_generations_is_retired() {
        let mut pool = IdPool::new(NetId::new(0, 0), Some(0));
        pool.release(NetId::new(7, u32::MAX), Tick(0));
        assert_eq!(pool.waiting(), 0);
    }
}
