use std::f32::consts::TAU;
use std::ops::Range;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// Seeded chance that comes out the same on every platform.
#[derive(Clone, Debug)]
pub(crate) struct Random(ChaCha8Rng);

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub(crate) fn seed(&mut self) -> u64 {
        self.0.next_u64()
    }

    pub(crate) fn between(&mut self, range: Range<f32>) -> f32 {
        let fraction = (self.0.next_u32() >> 8) as f32 / (1 << 24) as f32;
        range.start + (range.end - range.start) * fraction
    }

    pub(crate) fn chance(&mut self, probability: f32) -> bool {
        self.between(0.0..1.0) < probability
    }

    /// A point in a disc, with no part of it favoured.
    pub(crate) fn around(&mut self, [x, y]: [f32; 2], radius: f32) -> [f32; 2] {
        let distance = radius * self.between(0.0..1.0).sqrt();
        let (sin, cos) = libm::sincosf(self.between(0.0..TAU));
        [x + distance * cos, y + distance * sin]
    }
}
