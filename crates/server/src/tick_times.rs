use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;

/// Anything longer is counted as this many microseconds.
const LONGEST: u64 = 1 << 24;

/// How much of each tick's time a server was busy: receiving, simulating, encoding and sending.
#[derive(Clone)]
pub struct TickTimes {
    micros: Histogram<u64>,
    total: Duration,
}

impl TickTimes {
    #[cfg(any(test, feature = "tokio"))]
    pub(crate) fn record(&mut self, busy: Duration) {
        self.micros.saturating_record(micros(busy));
        self.total = self.total.saturating_add(busy);
    }

    /// How many ticks have been measured.
    pub fn count(&self) -> u64 {
        self.micros.len()
    }

    /// The time that they took together.
    pub fn total(&self) -> Duration {
        self.total
    }

    /// The time within which `share` of the ticks were done, to within 1%.
    pub fn quantile(&self, share: f64) -> Duration {
        Duration::from_micros(self.micros.value_at_quantile(share))
    }

    /// How many ticks took under `limit`, which is exact if that is a power of two in microseconds.
    #[cfg(feature = "http")]
    pub(crate) fn count_within(&self, limit: Duration) -> u64 {
        (self.micros).count_between(0, micros(limit).saturating_sub(1))
    }

    /// The ticks that were added after an `earlier` reading of the same server.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let mut later = self.clone();
        later.total = self.total.saturating_sub(earlier.total);
        match later.micros.subtract(&earlier.micros) {
            Ok(()) => later,
            Err(_) => Self::default(),
        }
    }
}

#[cfg(any(test, feature = "tokio"))]
fn micros(time: Duration) -> u64 {
    time.as_micros().min(LONGEST.into()) as u64
}

impl Default for TickTimes {
    fn default() -> Self {
        Self {
            micros: Histogram::new_with_max(LONGEST, 2).expect("the bounds are valid"),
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
    fn quantiles_cover_only_the_ticks_since_a_reading() {
        let mut times = TickTimes::default();
        times.record(Duration::from_secs(3600));
        let earlier = times.clone();
        (1..=100).for_each(|millis| times.record(Duration::from_millis(millis)));
        let recent = times.since(&earlier);
        assert_eq!(recent.count(), 100);
        assert_eq!(recent.total(), Duration::from_millis(5050));
        assert_eq!(recent.quantile(0.1).as_millis(), 10);
        assert_eq!(recent.quantile(1.0).as_millis(), 100);
    }
}
