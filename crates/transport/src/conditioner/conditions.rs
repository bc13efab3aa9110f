//! What a simulated network does to datagrams.

use std::time::Duration;

use crate::ConfigError;

/// The faults of one direction of a network path. The default is a perfect path.
///
/// Probabilities are fractions from 0 to 1, drawn for each datagram.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Conditions {
    /// The mean one-way delay.
    pub latency: Duration,
    /// Each delay is `latency` plus or minus up to this, uniformly, and never negative. Datagrams
    /// sent close together can overtake each other.
    pub jitter: Duration,
    /// The chance that a datagram is lost by itself.
    pub loss: f64,
    /// The chance that a datagram starts a run of losses.
    pub burst_loss: f64,
    /// The mean number of datagrams in such a run, at least 1.
    pub burst_length: f64,
    /// The chance that a datagram arrives twice, each copy with its own delay.
    pub duplication: f64,
    /// The chance that a datagram is held back by `reorder_delay`.
    pub reordering: f64,
    /// The extra delay of a datagram that is held back.
    pub reorder_delay: Duration,
    /// The chance that one bit of a datagram is flipped.
    pub corruption: f64,
    /// Bytes per second of payload that the path carries, if that is limited.
    pub bandwidth: Option<u64>,
    /// How long a datagram may wait for bandwidth. One that would wait longer is dropped.
    pub max_queue_delay: Duration,
    /// The largest datagram that the path carries, if that is limited. It drops others in silence.
    pub max_datagram: Option<usize>,
    /// Drops everything sent while it is set.
    pub blackout: bool,
    /// Makes the path a WebSocket, which drops nothing and keeps order. A loss then holds up all that
    /// follows for a round trip, the queue has no end, and a blackout is waited out. In the
    /// simulator, a client keeps the value that it was added with.
    pub websocket: bool,
}

const LONGEST_DELAY: Duration = Duration::from_secs(60);

impl Default for Conditions {
    fn default() -> Self {
        Self {
            latency: Duration::ZERO,
            jitter: Duration::ZERO,
            loss: 0.0,
            burst_loss: 0.0,
            burst_length: 3.0,
            duplication: 0.0,
            reordering: 0.0,
            reorder_delay: Duration::from_millis(50),
            corruption: 0.0,
            bandwidth: None,
            max_queue_delay: Duration::from_millis(250),
            max_datagram: None,
            blackout: false,
            websocket: false,
        }
    }
}

impl Conditions {
    /// The names that [`preset`](Self::preset) knows.
    pub const PRESETS: &[&str] = &["lan", "wifi", "mobile", "awful"];

    /// One direction of a symmetric path: half of `round_trip`, and all of `jitter` and `loss`.
    pub fn from_round_trip(round_trip: Duration, jitter: Duration, loss: f64) -> Self {
        Self {
            latency: round_trip / 2,
            jitter,
            loss,
            ..Self::default()
        }
    }

    /// A cable: 2 ms round trip and no faults.
    pub fn lan() -> Self {
        Self::from_millis(2, 0, 0.0)
    }

    /// Home Wi-Fi to a nearby server: 30 ms round trip, 5 ms jitter, about 1% loss.
    pub fn wifi() -> Self {
        Self {
            burst_loss: 0.002,
            ..Self::from_millis(30, 5, 0.005)
        }
    }

    /// A phone network: 100 ms round trip, 20 ms jitter, about 3.5% loss, some reordering.
    pub fn mobile() -> Self {
        Self {
            burst_loss: 0.005,
            duplication: 0.002,
            reordering: 0.01,
            ..Self::from_millis(100, 20, 0.02)
        }
    }

    /// Barely playable: 250 ms round trip, 50 ms jitter, about 14% loss, duplicates, reordering.
    pub fn awful() -> Self {
        Self {
            burst_loss: 0.01,
            burst_length: 5.0,
            duplication: 0.02,
            reordering: 0.05,
            ..Self::from_millis(250, 50, 0.1)
        }
    }

    /// The preset of that name, in any case.
    pub fn preset(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "lan" => Some(Self::lan()),
            "wifi" => Some(Self::wifi()),
            "mobile" => Some(Self::mobile()),
            "awful" => Some(Self::awful()),
            _ => None,
        }
    }

    fn from_millis(round_trip: u64, jitter: u64, loss: f64) -> Self {
        let ms = Duration::from_millis;
        Self::from_round_trip(ms(round_trip), ms(jitter), loss)
    }

    /// Checks every field's range.
    ///
    /// # Errors
    ///
    /// Names the first field that is out of range.
    pub fn validate(&self) -> Result<(), ConfigError> {
        for (field, chance) in [
            ("loss", self.loss),
            ("burst_loss", self.burst_loss),
            ("duplication", self.duplication),
            ("reordering", self.reordering),
            ("corruption", self.corruption),
        ] {
            ConfigError::require(
                (0.0..=1.0).contains(&chance),
                field,
                "a fraction from 0 to 1",
            )?;
        }
        for (field, delay) in [
            ("latency", self.latency),
            ("jitter", self.jitter),
            ("reorder_delay", self.reorder_delay),
            ("max_queue_delay", self.max_queue_delay),
        ] {
            ConfigError::require(delay <= LONGEST_DELAY, field, "at most 60 s")?;
        }
        let length = self.burst_length;
        ConfigError::require(
            length.is_finite() && length >= 1.0,
            "burst_length",
            "at least 1",
        )?;
        ConfigError::require(self.bandwidth != Some(0), "bandwidth", "above 0")
    }
}
