//! Seeded choices.

use std::ops::Range;
use std::time::Duration;

use tickwire_seal::Entropy;

/// The seeded randomness of a [`FaultRun`](crate::FaultRun).
#[derive(Debug)]
pub struct Dice(Entropy);

impl Dice {
    pub(super) fn new(entropy: Entropy) -> Self {
        Self(entropy)
    }

    /// `true` with this probability.
    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.next_f64() < probability
    }

    /// A whole number below `limit`, or 0 if that is 0.
    pub fn below(&mut self, limit: usize) -> usize {
        (self.0.next_f64() * limit as f64) as usize
    }

    /// A number in `range`, all being equally likely.
    pub fn within(&mut self, range: Range<f32>) -> f32 {
        range.start + (range.end - range.start) * self.0.next_f64() as f32
    }

    /// One of `choices`.
    pub fn pick<T: Clone, const N: usize>(&mut self, choices: [T; N]) -> T {
        const { assert!(N > 0, "there must be something to pick") };
        choices[self.below(N)].clone()
    }

    /// A number up to `most`, of which small ones are likelier.
    pub(super) fn up_to(&mut self, most: f64) -> f64 {
        let roll = self.0.next_f64();
        most * roll * roll
    }

    /// A span of up to `seconds`, of which short ones are likelier.
    pub(super) fn span(&mut self, seconds: f64) -> Duration {
        Duration::from_secs_f64(self.up_to(seconds))
    }
}
