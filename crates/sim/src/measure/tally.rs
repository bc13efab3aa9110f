//! Summaries that take the same memory however long a run is.

use std::collections::BTreeMap;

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

/// Low bits of an `f32` that a histogram ignores, which leaves 32 buckets to each doubling.
const IGNORED_BITS: u32 = 18;

/// Counts of values that are not negative, by the upper edge of their bucket.
#[derive(Debug, Default)]
pub(super) struct Histogram(BTreeMap<u32, u64>);

impl Histogram {
    pub(super) fn add(&mut self, value: f32) {
        *self
            .0
            .entry(value.to_bits().div_ceil(1 << IGNORED_BITS))
            .or_default() += 1;
    }

    /// A value that the share `q` of those added do not exceed.
    pub(super) fn quantile(&self, q: f64) -> f32 {
        let wanted = self.0.values().sum::<u64>() as f64 * q;
        let mut seen = 0;
        let bucket = self.0.iter().find(|(_, count)| {
            seen += **count;
            seen as f64 >= wanted
        });
        bucket.map_or(0.0, |(edge, _)| f32::from_bits(edge << IGNORED_BITS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_never_understated() {
        let mut histogram = Histogram::default();
        (0..=1000).for_each(|value| histogram.add(value as f32));
        assert!((990.0..1021.0).contains(&histogram.quantile(0.99)));
        assert_eq!(histogram.quantile(0.0), 0.0);
    }
}
