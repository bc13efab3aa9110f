//! Conditions for the simulator's link model, on a clock that counts snapshots, and seeded choices.

use std::time::Duration;

use tickwire_seal::Entropy;
use tickwire_transport::Conditions;

pub(super) const SNAPSHOT: Duration = Duration::from_millis(1);

/// A link that takes from `delay` to `delay + jitter` snapshots.
pub(super) fn faulty(loss: f64, duplication: f64, delay: u32, jitter: u32) -> Conditions {
    let round_trip = SNAPSHOT * (2 * delay + jitter);
    let mut link = Conditions::from_round_trip(round_trip, SNAPSHOT * jitter / 2, loss);
    link.duplication = duplication;
    link
}

pub(super) fn lossy(loss: f64, delay: u32) -> Conditions {
    faulty(loss, 0.0, delay, 0)
}

pub(super) fn slow(delay: u32) -> Conditions {
    lossy(0.0, delay)
}

pub(super) struct Random(Entropy);

impl Random {
    pub(super) fn new(seed: u64) -> Self {
        Self(Entropy::from_seed(seed))
    }

    pub(super) fn below(&mut self, bound: u64) -> u64 {
        self.0.next_u64() % bound
    }

    pub(super) fn chance(&mut self, probability: f64) -> bool {
        self.0.next_f64() < probability
    }

    /// In `-reach..reach`.
    pub(super) fn within(&mut self, reach: f32) -> f32 {
        (self.0.next_f64() * 2.0 - 1.0) as f32 * reach
    }

    pub(super) fn bytes(&mut self, len: usize) -> Vec<u8> {
        (0..len).map(|_| self.below(256) as u8).collect()
    }
}
