//! Summaries that take the same memory however long a run is.

/// The count, mean and maximum of values that are not negative.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub(super) count: u64,
    pub(super) sum: f64,
    pub(super) max: f64,
}

impl Tally {
    pub(super) fn add(&mut self, value: f64) {
        self.add_many(1, value);
    }

    /// Adds `count` values of which only the sum is known.
    pub(super) fn add_many(&mut self, count: u64, sum: f64) {
        self.count += count;
        self.sum += sum;
        self.max = self.max.max(sum);
    }

    pub(super) fn mean(&self) -> f64 {
        self.sum / self.count.max(1) as f64
    }
}

/// The histogram counts whole numbers, of this many to the unit.
const SCALE: f64 = 1e6;

/// The distribution of values that are not negative, to two significant figures.
#[derive(Debug)]
pub(super) struct Histogram(hdrhistogram::Histogram<u64>);

impl Default for Histogram {
    fn default() -> Self {
        Self(hdrhistogram::Histogram::new(2).expect("two figures are in range"))
    }
}

impl Histogram {
    pub(super) fn add(&mut self, value: f64) {
        // It grows to fit any value that is this far from overflowing.
        _ = self.0.record(((value * SCALE).ceil() as u64).min(1 << 60));
    }

    /// A value that the share `q` of those added do not exceed.
    pub(super) fn quantile(&self, q: f64) -> f64 {
        self.0.value_at_quantile(q) as f64 / SCALE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_never_understated() {
        let mut histogram = Histogram::default();
        (0..=1000).for_each(|value| histogram.add(value.into()));
        assert!((990.0..1000.0).contains(&histogram.quantile(0.99)));
        assert_eq!(histogram.quantile(0.0), 0.0);
    }
}
