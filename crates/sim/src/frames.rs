//! The timing of a client's game loop.

use std::time::Duration;

use tickwire_game::ConfigError;
use tickwire_seal::Entropy;

/// How long a client's frames take. The default is a steady 144 a second.
#[derive(Clone, Debug, PartialEq)]
pub struct Frames {
    lengths: Vec<Duration>,
    jitter: Duration,
}

impl Frames {
    /// A steady rate.
    pub fn per_second(rate: u32) -> Self {
        Self::repeating([Duration::from_secs(1).checked_div(rate).unwrap_or_default()])
    }

    /// These frame lengths, over and over: many short ones and a long one make a regular hitch.
    pub fn repeating(lengths: impl IntoIterator<Item = Duration>) -> Self {
        Self {
            lengths: lengths.into_iter().collect(),
            jitter: Duration::ZERO,
        }
    }

    /// Makes each frame longer by a random span of up to `jitter`.
    #[must_use]
    pub fn with_jitter(mut self, jitter: Duration) -> Self {
        self.jitter = jitter;
        self
    }

    pub(crate) fn validate(&self) -> Result<(), ConfigError> {
        let allowed = Duration::from_micros(100)..=Duration::from_secs(3600);
        let in_range = self.lengths.iter().all(|length| allowed.contains(length));
        ConfigError::require(!self.lengths.is_empty(), "frames", "at least one")?;
        ConfigError::require(in_range, "frames", "from 0.1 ms to an hour long")?;
        ConfigError::require(self.jitter <= *allowed.end(), "jitter", "at most an hour")
    }

    pub(crate) fn length(&self, frame: usize, entropy: &mut Entropy) -> Duration {
        self.lengths[frame % self.lengths.len()] + self.jitter.mul_f64(entropy.next_f64())
    }
}

impl Default for Frames {
    fn default() -> Self {
        Self::per_second(144)
    }
}
