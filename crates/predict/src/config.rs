use std::time::Duration;

use tickwire_game::ConfigError;
use tickwire_game::internal::motion::MAX_EXTRAPOLATION;

use crate::InputDelay;
use crate::hold::HOLD;

/// Settings of a [`Scene`](crate::Scene). All of them may be changed while it runs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SceneConfig {
    /// Draw the predicted set and its spawns ahead of the server. When off, they are drawn
    /// like any other entity. Default: on.
    pub prediction: bool,
    /// Draw other entities between two received states. When off, each is drawn in its newest
    /// state. Default: on.
    pub interpolation: bool,
    /// How often a batch of stamped inputs leaves, rounded to whole ticks. Default: 1/30 s.
    pub input_interval: Duration,
    /// How often an input leaves for a server that applies it on arrival. An action or a sharp
    /// change of movement leaves on the next tick regardless. Default: 1/13 s.
    pub classic_input_interval: Duration,
    /// Keep lost packets from causing corrections. For some seconds after the join and after each
    /// loss, stamped inputs are sent an `input_interval` earlier, which otherwise takes over 2%
    /// loss. An input that starts to change also goes in about one more packet. Default: off.
    pub cover_lost_inputs: bool,
    /// How long an input waits before it shows, in return for fewer corrections. Default: none.
    pub input_delay: InputDelay,
    /// The furthest that prediction runs ahead of the newest snapshot, and so the most that one
    /// frame replays. Three quarters of it must cover the round trip. Default: 2 s.
    pub max_prediction: Duration,
    /// The time in which a correction on screen shrinks to 37%. Default: 100 ms.
    pub smoothing: Duration,
    /// A correction longer than this, in the game's units, is shown at once. Default: 0, which
    /// takes the distance that each entity covers in half a second at its top speed so far.
    pub snap_distance: f32,
    /// The least that render time stays behind the earliest arrival of snapshots. The delay in
    /// use follows the snapshot rate, jitter and loss. Default: 0.
    pub min_interpolation_delay: Duration,
    /// The most that render time stays behind. Default: 500 ms.
    pub max_interpolation_delay: Duration,
    /// How long an entity keeps moving past its newest state. Default: 100 ms.
    pub max_extrapolation: Duration,
    /// Hide a new moving entity until its second state has arrived, for at most this long, so
    /// that it never starts out standing still. Default: `None`.
    pub defer_until_bracketed: Option<Duration>,
    /// Hold each of the server's events until the scene that it belongs to is drawn. When off,
    /// an event comes as it arrives, which may be before the entity that it names. Default: on.
    pub events_at_render_time: bool,
    /// How long a predicted spawn waits while the server has not said whether it made it. It
    /// should outlast a late press and its round trip. Default: 3 s.
    pub spawn_timeout: Duration,
}

impl SceneConfig {
    /// Checks the settings.
    ///
    /// # Errors
    ///
    /// If one is out of range, or contradicts another.
    pub fn validate(&self) -> Result<(), ConfigError> {
        let require = ConfigError::require;
        let rule = "under 250 ms, after which a server lets go of a held input";
        require(self.input_interval < HOLD, "input_interval", rule)?;
        require(
            self.classic_input_interval < HOLD,
            "classic_input_interval",
            rule,
        )?;
        if let InputDelay::RoundTrip { share, .. } = self.input_delay {
            require(
                (0.0..=1.0).contains(&share),
                "input_delay",
                "a share from 0 to 1",
            )?;
        }
        let in_range = !self.max_prediction.is_zero() && self.max_prediction.as_secs() < 60;
        require(in_range, "max_prediction", "over 0 and under a minute")?;
        require(self.snap_distance >= 0.0, "snap_distance", "0 or more")?;
        let in_order = self.min_interpolation_delay <= self.max_interpolation_delay;
        require(
            in_order,
            "min_interpolation_delay",
            "at most `max_interpolation_delay`",
        )
    }
}

impl Default for SceneConfig {
    fn default() -> Self {
        Self {
            prediction: true,
            interpolation: true,
            input_interval: Duration::from_secs(1) / 30,
            classic_input_interval: Duration::from_secs(1) / 13,
            cover_lost_inputs: false,
            input_delay: InputDelay::None,
            max_prediction: Duration::from_secs(2),
            smoothing: Duration::from_millis(100),
            snap_distance: 0.0,
            min_interpolation_delay: Duration::ZERO,
            max_interpolation_delay: Duration::from_millis(500),
            max_extrapolation: MAX_EXTRAPOLATION,
            defer_until_bracketed: None,
            events_at_render_time: true,
            spawn_timeout: Duration::from_secs(3),
        }
    }
}
