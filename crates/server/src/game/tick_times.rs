use std::fmt;
use std::time::Duration;

/// Buckets for each doubling, so that a reading is at most 1/16 too high.
const STEPS: u32 = 16;
/// Enough for 2^24 microseconds. Anything longer counts as that.
const BUCKETS: usize = 21 * STEPS as usize;

/// How much of each tick's time a server was busy: receiving, simulating, encoding and sending.
#[derive(Clone, PartialEq, Eq)]
pub struct TickTimes {
    counts: Box<[u64; BUCKETS]>,
    total: Duration,
}

impl TickTimes {
    /// Adds one tick.
    pub fn record(&mut self, busy: Duration) {
        self.counts[bucket(busy)] += 1;
        self.total = self.total.saturating_add(busy);
    }

    /// How many ticks have been measured.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The time that they took together.
    pub fn total(&self) -> Duration {
        self.total
    }

    /// The time within which `share` of the ticks were done, rounded up by at most 1/16.
    pub fn quantile(&self, share: f64) -> Duration {
        let wanted = ((self.count() as f64 * share.min(1.0)).ceil() as u64).max(1);
        let mut seen = 0;
        let reached = self.counts.iter().position(|count| {
            seen += count;
            seen >= wanted
        });
        reached.map_or(Duration::ZERO, upper_bound)
    }

    /// How many ticks are known to have taken no longer than `limit`.
    pub fn count_within(&self, limit: Duration) -> u64 {
        self.counts[..bucket(limit)].iter().sum()
    }

    /// The ticks that were added after an `earlier` reading.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let later = |nth: usize| self.counts[nth].saturating_sub(earlier.counts[nth]);
        Self {
            counts: Box::new(std::array::from_fn(later)),
            total: self.total.saturating_sub(earlier.total),
        }
    }
}

fn bucket(time: Duration) -> usize {
    let micros = time.as_micros().min((1 << 24) - 1) as u32;
    let shift = micros.max(STEPS).ilog2() - STEPS.ilog2();
    (shift * STEPS + (micros >> shift)) as usize
}

fn upper_bound(bucket: usize) -> Duration {
    let shift = (bucket as u32 / STEPS).saturating_sub(1);
    let first = bucket as u32 - shift * STEPS;
    Duration::from_micros(u64::from(first + 1) << shift)
}

impl Default for TickTimes {
    fn default() -> Self {
        Self {
            counts: Box::new([0; BUCKETS]),
            total: Duration::ZERO,
        }
    }
}

impl fmt::Debug for TickTimes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TickTimes")
            .field("count", &self.count())
            .field("median", &self.quantile(0.5))
            .field("p99", &self.quantile(0.99))
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reading_is_never_too_low_and_barely_too_high() {
        for micros in (0..40).chain((5..24).flat_map(|bits| [(1 << bits) - 1, 1 << bits])) {
            let (time, mut times) = (Duration::from_micros(micros), TickTimes::default());
            times.record(time);
            let read = times.quantile(1.0);
            assert!(read > time && read <= time + time / 16 + Duration::from_micros(1));
        }
    }

    #[test]
    fn quantiles_cover_only_the_ticks_since_a_reading() {
        let mut times = TickTimes::default();
        times.record(Duration::MAX);
        let earlier = times.clone();
        (1..=100).for_each(|millis| times.record(Duration::from_millis(millis)));
        let recent = times.since(&earlier);
        assert_eq!(recent.count(), 100);
        assert_eq!(recent.quantile(0.1).as_millis(), 10);
        assert_eq!(recent.count_within(Duration::from_micros(5500)), 5);
    }
}
