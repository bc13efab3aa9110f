//! Running estimates of a link's round trip and loss.

use std::time::Duration;

/// A smoothed round trip and its mean deviation, weighted as in RFC 6298.
#[derive(Debug, Default)]
pub(crate) struct RttEstimator {
    smoothed: Option<Duration>,
    deviation: Duration,
}

const FIRST_TIMEOUT: Duration = Duration::from_millis(200);
const LEAST_TIMEOUT: Duration = Duration::from_millis(30);
const LARGEST_RISE: Duration = Duration::from_millis(500);
/// About how long a peer that has just acknowledged something waits before it does so again.
const ACK_DELAY: Duration = Duration::from_millis(10);

impl RttEstimator {
    pub(crate) fn record(&mut self, sample: Duration) {
        // The deviation starts at zero, not at the RFC's half sample: it is shown as jitter.
        let smoothed = self.smoothed.unwrap_or(sample);
        // One stall of either end must not put resends off for dozens of samples.
        let sample = sample.min(smoothed * 2 + LARGEST_RISE);
        self.deviation = (self.deviation * 3 + smoothed.abs_diff(sample)) / 4;
        self.smoothed = Some((smoothed * 7 + sample) / 8);
    }

    pub(crate) fn smoothed(&self) -> Option<Duration> {
        self.smoothed
    }

    pub(crate) fn deviation(&self) -> Duration {
        self.deviation
    }

    /// How long an answer may take before it is probably lost.
    pub(crate) fn timeout(&self) -> Duration {
        self.smoothed.map_or(FIRST_TIMEOUT, |smoothed| {
            (smoothed + (self.deviation * 4).max(smoothed / 4) + ACK_DELAY).max(LEAST_TIMEOUT)
        })
    }
}

/// The share of recent packets that never came. One that comes late is counted back in.
#[derive(Debug, Default)]
pub(crate) struct LossEstimator {
    expected: f32,
    missing: f32,
    pub(crate) totals: LossTotals,
}

/// Every packet so far, so that two readings give the loss between them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct LossTotals {
    expected: u64,
    received: u64,
}

impl LossTotals {
    /// `None` if nothing has come since.
    pub(crate) fn fraction_since(self, earlier: Self) -> Option<f32> {
        let expected = self.expected.saturating_sub(earlier.expected);
        let missing = expected.saturating_sub(self.received.saturating_sub(earlier.received));
        (expected > 0).then(|| missing as f32 / expected as f32)
    }
}

/// Roughly how many packets the estimate looks back over.
const LOSS_HORIZON: f32 = 128.0;

impl LossEstimator {
    pub(crate) fn record(&mut self, expected: u64, received: u64) {
        self.totals.expected = self.totals.expected.saturating_add(expected);
        self.totals.received = self.totals.received.saturating_add(received);
        self.expected += expected as f32;
        self.missing = (self.missing + expected as f32 - received as f32).max(0.0);
        // Scaling both keeps the ratio, and makes old packets count for less and less.
        if self.expected > LOSS_HORIZON {
            self.missing *= LOSS_HORIZON / self.expected;
            self.expected = LOSS_HORIZON;
        }
    }

    pub(crate) fn fraction(&self) -> f32 {
        (self.missing / self.expected.max(1.0)).min(1.0)
    }
}
