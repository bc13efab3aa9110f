//! When ticks are due: a fixed time step, with a cap on catching up so that a slow tick cannot lead
//! to ever more of them (the "spiral of death" of Glenn Fiedler's "Fix Your Timestep!").
//!
//! Deadlines are counted from one origin rather than from each other, so rounding never adds up.

use tickwire_game::TickRate;
use web_time::Instant;

/// A server further behind than this drops the backlog instead of racing through it.
const MAX_BACKLOG: u64 = 8;

#[derive(Debug)]
pub(crate) struct TickClock {
    rate: TickRate,
    origin: Instant,
    /// Tick intervals since `origin` that have been run or given up.
    passed: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Due {
    pub(crate) run: u64,
    pub(crate) skipped: u64,
}

impl TickClock {
    pub(crate) fn new(rate: TickRate, now: Instant) -> Self {
        Self {
            rate,
            origin: now,
            passed: 0,
        }
    }

    pub(crate) fn next_tick(&self) -> Instant {
        self.origin + self.rate.duration_of(self.passed + 1)
    }

    pub(crate) fn take_due(&mut self, now: Instant) -> Due {
        let mut behind = 0;
        if now >= self.next_tick() {
            // Rounding up and stepping back agrees with `next_tick` to the nanosecond.
            let mut reached = self.rate.ticks_covering(now - self.origin);
            reached -= u64::from(self.origin + self.rate.duration_of(reached) > now);
            behind = reached - self.passed;
        }
        self.passed += behind;
        let run = if behind >= MAX_BACKLOG { 1 } else { behind };
        Due {
            run,
            skipped: behind - run,
        }
    }

    /// Makes ticks due again that were taken and not run.
    pub(crate) fn give_back(&mut self, ticks: u64) {
        self.passed -= ticks;
    }

    /// Notes that a tick ran at `now`, by someone else's schedule.
    pub(crate) fn restart(&mut self, now: Instant) {
        *self = Self::new(self.rate, now);
    }

    /// How far `now` is from the last tick toward the next, in ticks.
    pub(crate) fn fraction(&self, now: Instant) -> f32 {
        let last_tick = self.origin + self.rate.duration_of(self.passed);
        now.saturating_duration_since(last_tick).as_secs_f32() * self.rate.hz() as f32
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn each_deadline_gives_exactly_one_tick_with_no_drift() {
        let start = Instant::now();
        let mut clock = TickClock::new(TickRate::default(), start);
        for _ in 0..3599 {
            let due = clock.next_tick();
            assert_eq!(clock.take_due(due - Duration::from_nanos(1)).run, 0);
            assert_eq!(clock.take_due(due), Due { run: 1, skipped: 0 });
        }
        assert_eq!(clock.next_tick(), start + Duration::from_secs(60));
    }

    #[test]
    fn a_short_delay_is_caught_up_and_a_long_one_is_dropped() {
        let start = Instant::now();
        let mut clock = TickClock::new(TickRate::default(), start);
        let due = clock.take_due(start + Duration::from_millis(55));
        assert_eq!(due, Due { run: 3, skipped: 0 });
        let due = clock.take_due(start + Duration::from_millis(1055));
        assert_eq!((due.run, due.skipped), (1, 59));
    }
}
