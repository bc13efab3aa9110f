//! When ticks are due: a fixed time step, with a cap on catching up so that a slow tick cannot lead
//! to ever more of them (the "spiral of death" of Glenn Fiedler's "Fix Your Timestep!").
//!
//! Deadlines are counted from one origin rather than from each other, so rounding never adds up.

use std::time::Duration;

use tickwire_game::TickRate;
use tickwire_game::internal::Speed;
use web_time::Instant;

/// A server this far behind drops the backlog instead of racing through it.
const MAX_BACKLOG: Duration = Duration::from_millis(130);
/// However long a tick is, missing one is made up for.
const MIN_BACKLOG_TICKS: u64 = 3;

/// In a pause it keeps its usual rate, since commands still need their turns.
#[derive(Debug)]
pub(crate) struct TickClock {
    rate: TickRate,
    speed: Speed,
    origin: Instant,
    /// The game time from the last tick to `origin`. A pause keeps it for afterwards.
    head_start: Duration,
    /// Tick intervals since `origin` that have been run or given up.
    passed: u64,
    /// Kept, since a turn asks each of its worlds several times.
    next_tick: Instant,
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
            speed: Speed::NORMAL,
            origin: now,
            head_start: Duration::ZERO,
            passed: 0,
            next_tick: now + rate.duration_of(1),
        }
    }

    pub(crate) fn speed(&self) -> Speed {
        self.speed
    }

    /// Goes on from the same point between two ticks, which clients count on.
    pub(crate) fn set_speed(&mut self, speed: Speed, now: Instant) {
        self.head_start = self.since_tick(now).min(self.rate.duration_of(1));
        (self.speed, self.origin) = (speed, now);
        self.set_passed(0);
    }

    pub(crate) fn next_tick(&self) -> Instant {
        self.next_tick
    }

    fn set_passed(&mut self, ticks: u64) {
        (self.passed, self.next_tick) = (ticks, self.time_of(ticks + 1));
    }

    pub(crate) fn take_due(&mut self, now: Instant) -> Due {
        let mut behind = 0;
        if now >= self.next_tick() {
            // Rounding up and stepping back agrees with `next_tick` to the nanosecond.
            let mut reached = self.rate.ticks_covering(self.game_time(now));
            reached -= u64::from(self.time_of(reached) > now);
            behind = reached.saturating_sub(self.passed).max(1);
        }
        self.set_passed(self.passed + behind);
        let backlog = self.rate.ticks_covering(self.scale(MAX_BACKLOG));
        let too_far = behind >= backlog.max(MIN_BACKLOG_TICKS);
        let run = if too_far { 1 } else { behind };
        Due {
            run,
            skipped: behind - run,
        }
    }

    /// Makes ticks due again that were taken and not run.
    pub(crate) fn give_back(&mut self, ticks: u64) {
        if ticks > 0 {
            self.set_passed(self.passed.saturating_sub(ticks));
        }
    }

    /// Notes that a tick ran at `now`, by someone else's schedule.
    pub(crate) fn restart(&mut self, now: Instant) {
        (self.origin, self.head_start) = (now, Duration::ZERO);
        self.set_passed(0);
    }

    /// How far `now` is from the last tick toward the next, in ticks.
    pub(crate) fn fraction(&self, now: Instant) -> f32 {
        self.since_tick(now).as_secs_f32() * self.rate.hz() as f32
    }

    /// The game time since the last tick.
    fn since_tick(&self, now: Instant) -> Duration {
        match self.speed {
            Speed::PAUSED => self.head_start,
            _ => (self.game_time(now)).saturating_sub(self.rate.duration_of(self.passed)),
        }
    }

    fn game_time(&self, now: Instant) -> Duration {
        self.head_start + self.scale(now.saturating_duration_since(self.origin))
    }

    fn time_of(&self, ticks: u64) -> Instant {
        let game_time = self.rate.duration_of(ticks).saturating_sub(self.head_start);
        self.origin + game_time * Speed::NORMAL.permille() / self.permille()
    }

    fn scale(&self, span: Duration) -> Duration {
        span * self.permille() / Speed::NORMAL.permille()
    }

    fn permille(&self) -> u32 {
        match self.speed {
            Speed::PAUSED => Speed::NORMAL.permille(),
            speed => speed.permille(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_of_speed_keeps_the_place_between_two_ticks() {
        let (start, ms) = (Instant::now(), Duration::from_millis(1));
        let mut clock = TickClock::new(TickRate::new(100).unwrap(), start);
        clock.set_speed(Speed::PAUSED, start + 4 * ms);
        clock.take_due(start + 77 * ms);
        clock.set_speed(Speed::from_permille(500), start + 1000 * ms);
        assert_eq!(clock.next_tick(), start + 1012 * ms);
        assert_eq!(clock.take_due(start + 1032 * ms).run, 2);
    }

    #[test]
    fn a_tenth_of_a_second_is_caught_up_at_any_rate() {
        let start = Instant::now();
        let mut clock = TickClock::new(TickRate::new(240).unwrap(), start);
        assert_eq!(clock.take_due(start + Duration::from_millis(100)).run, 24);
    }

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
