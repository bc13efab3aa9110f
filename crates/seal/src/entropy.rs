//! Randomness as a value that is passed in, so that a seeded run repeats exactly.

use std::io;

use chacha20::ChaCha20Rng;
use chacha20::rand_core::{Rng, SeedableRng};
use derive_where::derive_where;

use crate::kdf::Key;

/// A cryptographic random generator (ChaCha20), handed to everything that needs randomness.
///
/// It is not `Clone`, since two copies would make the same keys: use [`fork`](Self::fork).
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct Entropy(ChaCha20Rng);

impl Entropy {
    /// Seeds a generator from the operating system.
    ///
    /// # Errors
    ///
    /// If the system's random source fails.
    pub fn from_os() -> io::Result<Self> {
        let mut seed = Key::default();
        getrandom::fill(seed.as_mut()).map_err(|error| {
            io::Error::other(format!(
                "the operating system's random source failed: {error}"
            ))
        })?;
        Ok(Self(ChaCha20Rng::from_seed(*seed)))
    }

    /// A repeatable generator for simulations and tests. Keys made from it protect nothing.
    pub fn from_seed(seed: u64) -> Self {
        Self(ChaCha20Rng::seed_from_u64(seed))
    }

    /// Splits off an independent generator.
    #[must_use]
    pub fn fork(&mut self) -> Self {
        Self(ChaCha20Rng::from_seed(*self.key()))
    }

    /// Fills `bytes` with random bytes.
    pub fn fill(&mut self, bytes: &mut [u8]) {
        self.0.fill_bytes(bytes);
    }

    /// A uniform `u32`.
    pub fn next_u32(&mut self) -> u32 {
        self.0.next_u32()
    }

    /// A uniform `u64`.
    pub fn next_u64(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A uniform number in `[0, 1)`.
    #[doc(hidden)]
    pub fn next_f64(&mut self) -> f64 {
        (self.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A version 4 UUID in lower case, as used for token ids.
    pub fn uuid(&mut self) -> String {
        let mut bytes = [0; 16];
        self.fill(&mut bytes);
        bytes[6] = bytes[6] & 0x0f | 0x40;
        bytes[8] = bytes[8] & 0x3f | 0x80;
        [0..4, 4..6, 6..8, 8..10, 10..16]
            .map(|group| hex::encode(&bytes[group]))
            .join("-")
    }

    pub(crate) fn key(&mut self) -> Key {
        let mut key = Key::default();
        self.fill(key.as_mut());
        key
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_repeats_and_a_fork_diverges() {
        let (mut one, mut two) = (Entropy::from_seed(7), Entropy::from_seed(7));
        assert_eq!(one.fork().next_u64(), two.fork().next_u64());
        assert_ne!(one.fork().next_u64(), one.next_u64());
    }

    #[test]
    fn the_system_seeds_each_generator_differently() {
        let draw = || Entropy::from_os().unwrap().next_u64();
        assert_ne!(draw(), draw());
    }

    #[test]
    fn fractions_cover_the_unit_interval() {
        let mut entropy = Entropy::from_seed(1);
        let mut tenths = [0; 10];
        for _ in 0..10_000 {
            tenths[(entropy.next_f64() * 10.0) as usize] += 1;
        }
        assert!(tenths.iter().all(|count| (900..1100).contains(count)));
    }

    #[test]
    fn uuids_carry_their_version_and_variant() {
        let mut entropy = Entropy::from_seed(1);
        for _ in 0..50 {
            let uuid = entropy.uuid();
            let groups: Vec<_> = uuid.split('-').collect();
            assert!(groups.iter().map(|g| g.len()).eq([8, 4, 4, 4, 12]));
            assert!(groups[2].starts_with('4'));
            assert!(groups[3].starts_with(['8', '9', 'a', 'b']));
        }
    }
}
