use std::time::Duration;

use tickwire_game::{TickRate, TickTime};

use crate::SceneConfig;

/// The times of the newest frame, which is all that drawing depends on besides the states.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Times {
    /// Local time in seconds.
    pub(crate) now: f64,
    pub(crate) predicted: TickTime,
    /// `None` until a frame has followed a snapshot.
    pub(crate) render: Option<TickTime>,
    pub(crate) rate: TickRate,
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

    pub(crate) fn ticks(&self, span: Duration) -> f64 {
        span.as_secs_f64() * f64::from(self.times.rate.hz())
    }
}
