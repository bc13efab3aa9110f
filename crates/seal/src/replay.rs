//! A sliding window against replays, as in IPsec (RFC 4303, section 3.4.3).
//!
//! The bits form a ring, so that moving the window clears only the numbers that it passes (RFC 6479).
//! No number is ever accepted twice: one that is too old to tell is refused.

/// Remembers which recent packet numbers have been accepted, on a carrier that reorders.
///
/// Ask [`is_fresh`](Self::is_fresh) before paying for decryption, and
/// [`insert`](Self::insert) only numbers that authenticated.
#[derive(Debug, Clone, Default)]
pub struct ReplayWindow {
    highest: Option<u64>,
    /// A ring of bits, indexed by packet number.
    seen: [u64; WORDS],
}

const WORDS: usize = 16;

impl ReplayWindow {
    /// How many numbers are tracked, the highest included. Older ones count as replays.
    pub const WIDTH: u64 = WORDS as u64 * 64;

    /// A window that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The highest number inserted so far.
    pub fn highest(&self) -> Option<u64> {
        self.highest
    }

    /// Whether `number` is neither seen nor too old to tell.
    pub fn is_fresh(&self, number: u64) -> bool {
        let (word, bit) = bit_of(number);
        self.highest
            .and_then(|highest| highest.checked_sub(number))
            .is_none_or(|age| age < Self::WIDTH && self.seen[word] & bit == 0)
    }

    /// Records `number`, and returns whether it was fresh.
    pub fn insert(&mut self, number: u64) -> bool {
        if !self.is_fresh(number) {
            return false;
        }
        match self.highest {
            Some(highest) if number < highest => {}
            Some(highest) if number - highest < Self::WIDTH => {
                for (word, bit) in (highest + 1..number).map(bit_of) {
                    self.seen[word] &= !bit;
                }
            }
            _ => self.seen = [0; WORDS],
        }
        self.highest = self.highest.max(Some(number));
        let (word, bit) = bit_of(number);
        self.seen[word] |= bit;
        true
    }
}

fn bit_of(number: u64) -> (usize, u64) {
    (
        (number % ReplayWindow::WIDTH / 64) as usize,
        1 << (number % 64),
    )
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::Entropy;

    #[test]
    fn the_oldest_tracked_number_is_the_edge() {
        let mut window = ReplayWindow::new();
        assert!(window.insert(5000));
        assert!(window.insert(5001 - ReplayWindow::WIDTH));
        assert!(!window.insert(5000 - ReplayWindow::WIDTH));
    }

    #[test]
    fn it_agrees_with_a_set_of_everything_seen() {
        let mut entropy = Entropy::from_seed(3);
        for start in [0, (1 << 32) - 5000, u64::MAX - 5000] {
            let (mut window, mut seen) = (ReplayWindow::new(), BTreeSet::<u64>::new());
            for _ in 0..20_000 {
                let highest = seen.last().copied().unwrap_or(start);
                let ahead = if entropy.next_f64() < 0.002 {
                    4000
                } else {
                    1120
                };
                let number = highest
                    .saturating_sub(1100)
                    .saturating_add(entropy.next_u64() % ahead);
                let too_old =
                    !seen.is_empty() && highest.saturating_sub(number) >= ReplayWindow::WIDTH;
                assert_eq!(window.insert(number), !too_old && seen.insert(number));
            }
        }
    }
}
