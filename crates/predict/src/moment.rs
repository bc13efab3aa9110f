use std::time::Duration;

use tickwire_game::{TickRate, TickTime};

use crate::SceneConfig;
use crate::pace::Pace;

/// The times of the newest frame, which is all that drawing depends on besides the states.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Times {
    /// The game's time in seconds: local time, at the speed that the server has stated.
    pub(crate) now: f64,
    pub(crate) predicted: TickTime,
    /// `None` until a frame has followed a snapshot.
    pub(crate) render: Option<TickTime>,
    pub(crate) rate: TickRate,
    pub(crate) speed: f64,
}

/// A frame's times together with the settings.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment<'a> {
    pub(crate) times: Times,
    pub(crate) config: &'a SceneConfig,
}

impl Moment<'_> {
    /// The ticks by which the client's own entities are drawn ahead of the others.
    pub(crate) fn lead(&self) -> f64 {
        let Times {
            predicted, render, ..
        } = self.times;
        render
            .map_or(0.0, |render| predicted.since(render))
            .max(1.0)
    }

    /// See [`Pace::limit`].
    pub(crate) fn limit(&self, span: Duration) -> u64 {
        let Times { rate, speed, .. } = self.times;
        Pace { rate, speed }.limit(span)
    }

    /// The most ticks that one frame replays.
    pub(crate) fn max_replay(&self) -> u64 {
        self.limit(self.config.max_prediction)
    }

    pub(crate) fn ticks(&self, span: Duration) -> f64 {
        span.as_secs_f64() * f64::from(self.times.rate.hz())
    }
}
