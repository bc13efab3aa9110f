use std::collections::VecDeque;
use std::ops::Range;

use tickwire_game::Tick;

/// A set of ticks, kept as runs. A client that stamps every tick makes one, which needs no heap.
#[derive(Debug, Default)]
pub(super) struct SeenTicks {
    /// In order, with a gap after each.
    older: VecDeque<Range<Tick>>,
    newest: Range<Tick>,
}

impl SeenTicks {
    pub(super) fn contains(&self, tick: Tick) -> bool {
        self.newest.contains(&tick) || self.older.iter().rev().any(|run| run.contains(&tick))
    }

    /// Adds a tick that is not in the set.
    pub(super) fn insert(&mut self, tick: Tick) {
        if self.newest.is_empty() {
            self.newest = tick..tick.next();
        } else if tick == self.newest.end {
            self.newest.end = tick.next();
        } else {
            let runs = &mut self.older;
            runs.push_back(self.newest.clone());
            let index = runs.partition_point(|it| it.end < tick);
            let mut run = tick..tick.next();
            while let Some(next) = runs.get(index).filter(|it| it.start <= run.end) {
                run = run.start.min(next.start)..run.end.max(next.end);
                runs.remove(index);
            }
            runs.insert(index, run);
            self.newest = runs.pop_back().unwrap_or_default();
        }
    }

    pub(super) fn forget_before(&mut self, oldest: Tick) {
        while self.older.front().is_some_and(|run| run.end <= oldest) {
            self.older.pop_front();
        }
        let first = self.older.front_mut().unwrap_or(&mut self.newest);
        first.start = first.start.max(oldest);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_agrees_with_a_set() {
        let (mut seen, mut set, mut random) = (SeenTicks::default(), BTreeSet::new(), 1_u32);
        for step in 0..3000 {
            random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let oldest = Tick(step / 3 + step / 500 * 50);
            seen.forget_before(oldest);
            set.retain(|tick| *tick >= oldest);
            let tick = oldest + u64::from(random >> 28);
            if set.insert(tick) {
                seen.insert(tick);
            }
            for tick in ((oldest - 2).0..oldest.0 + 18).map(Tick) {
                assert_eq!(seen.contains(tick), set.contains(&tick), "{seen:?} {set:?}");
            }
            assert!(seen.older.len() <= 8);
        }
    }
}
