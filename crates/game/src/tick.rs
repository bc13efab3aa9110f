use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use tickwire_delta::Delta;

/// The number of a simulation step. It does not wrap: packets carry its low bits only.
///
/// Adding or subtracting a count of ticks saturates, since ticks also arrive from peers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Delta)]
pub struct Tick(pub u64);

impl Tick {
    /// The tick after this one.
    #[must_use]
    pub fn next(self) -> Self {
        self + 1
    }

    /// How many ticks this is after `earlier`; negative if it is before.
    pub fn since(self, earlier: Self) -> i64 {
        let difference = i128::from(self.0) - i128::from(earlier.0);
        difference.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    /// This tick moved forward, or back if `ticks` is negative.
    #[must_use]
    pub fn offset(self, ticks: i64) -> Self {
        Self(self.0.saturating_add_signed(ticks))
    }
}

impl Add<u64> for Tick {
    type Output = Self;

    fn add(self, ticks: u64) -> Self {
        Self(self.0.saturating_add(ticks))
    }
}

impl Sub<u64> for Tick {
    type Output = Self;

    fn sub(self, ticks: u64) -> Self {
        Self(self.0.saturating_sub(ticks))
    }
}

impl fmt::Display for Tick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A moment between two ticks, such as the one that a client is drawing.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct TickTime {
    tick: Tick,
    fraction: f32,
}

impl TickTime {
    /// The moment `fraction` of the way from `tick` to the next. The fraction is brought into
    /// `0.0..1.0`, and NaN counts as 0.
    pub fn new(tick: Tick, fraction: f32) -> Self {
        let fraction = if fraction > 0.0 {
            fraction.min(1.0f32.next_down())
        } else {
            0.0
        };
        Self { tick, fraction }
    }

    /// The last whole tick at or before this moment.
    pub fn tick(self) -> Tick {
        self.tick
    }

    /// How far this moment is toward the next tick, in `0.0..1.0`.
    pub fn fraction(self) -> f32 {
        self.fraction
    }

    /// How many ticks this is after `earlier`; negative if it is before.
    pub fn since(self, earlier: impl Into<Self>) -> f64 {
        let earlier = earlier.into();
        self.tick.since(earlier.tick) as f64 + f64::from(self.fraction)
            - f64::from(earlier.fraction)
    }

    /// This moment moved forward, or back if `ticks` is negative.
    #[must_use]
    pub fn offset(self, ticks: f64) -> Self {
        let past_tick = f64::from(self.fraction) + ticks;
        let whole = past_tick.floor();
        Self::new(self.tick.offset(whole as i64), (past_tick - whole) as f32)
    }
}

impl From<Tick> for TickTime {
    fn from(tick: Tick) -> Self {
        Self::new(tick, 0.0)
    }
}

/// Ticks per second, from 1 to 1000. The default is 60.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TickRate(u32);

impl TickRate {
    /// The rate of `hz` ticks per second, or `None` outside `1..=1000`.
    pub const fn new(hz: u32) -> Option<Self> {
        if matches!(hz, 1..=1000) {
            Some(Self(hz))
        } else {
            None
        }
    }

    /// Ticks per second.
    pub const fn hz(self) -> u32 {
        self.0
    }

    /// The length of a tick in seconds, with the same bits on every peer.
    pub fn dt(self) -> f32 {
        1.0 / self.0 as f32
    }

    /// How long `ticks` ticks take, without the error that adding up single ticks would gather.
    pub fn duration_of(self, ticks: u64) -> Duration {
        let hz = u64::from(self.0);
        Duration::from_secs(ticks / hz) + Duration::from_secs(ticks % hz) / self.0
    }

    /// The fewest whole ticks that last at least `span`.
    pub fn ticks_covering(self, span: Duration) -> u64 {
        let ticks = (span.as_nanos() * u128::from(self.0)).div_ceil(1_000_000_000);
        u64::try_from(ticks).unwrap_or(u64::MAX)
    }
}

impl Default for TickRate {
    fn default() -> Self {
        Self(60)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_on_a_peers_extreme_tick_saturates() {
        assert_eq!(Tick(u64::MAX).next(), Tick(u64::MAX));
        assert_eq!(Tick(1) - 5, Tick(0));
        assert_eq!(Tick(u64::MAX).since(Tick(0)), i64::MAX);
        assert_eq!(Tick(3).since(Tick(5)), -2);
    }

    #[test]
    fn a_fraction_is_always_below_one() {
        assert_eq!(TickTime::new(Tick(1), f32::NAN).fraction(), 0.0);
        assert_eq!(TickTime::new(Tick(1), -0.5).fraction(), 0.0);
        assert!(TickTime::new(Tick(1), 7.0).fraction() < 1.0);
    }

    #[test]
    fn a_moment_keeps_its_fraction_at_large_ticks() {
        let start = TickTime::new(Tick(1 << 60), 0.25);
        let earlier = start.offset(-1.5);
        assert_eq!(earlier, TickTime::new(Tick((1 << 60) - 2), 0.75));
        assert_eq!(start.since(earlier), 1.5);
    }

    #[test]
    fn ticks_and_durations_convert_without_drift() {
        let rate = TickRate::default();
        assert_eq!(rate.duration_of(216_000), Duration::from_secs(3600));
        assert_eq!(rate.ticks_covering(Duration::from_millis(250)), 15);
        assert_eq!(rate.ticks_covering(Duration::from_millis(251)), 16);
        assert_eq!(TickRate::new(0), None);
    }
}
