//! What a meter adds up.

use std::time::Duration;

use super::Measurements;
use super::tally::{Histogram, Tally};
use super::truth::Position;

/// What a meter has gathered since it was last reset.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) since: Duration,
    /// The figures that are counted as they are given. The rest are worked out from what follows.
    pub(super) counted: Measurements,
    pub(super) correction: Tally,
    pub(super) prediction_error: Tally,
    pub(super) drawn_speed: f64,
    pub(super) true_speed: f64,
    pub(super) input_delay: Tally,
    pub(super) input_wait: Tally,
    pub(super) interpolation_error: Histogram,
    pub(super) render_delay: Tally,
    pub(super) up_bytes: u64,
    pub(super) down_bytes: u64,
}

impl Totals {
    /// Bytes have been counted up to `last_sample`.
    pub(super) fn measurements(&self, now: Duration, last_sample: Duration) -> Measurements {
        let ratio = |a: f64, b: f64| if b > 0.0 { a / b } else { 0.0 };
        let span = |tally: Tally| Duration::try_from_secs_f64(tally.mean()).unwrap_or_default();
        let sampled = (last_sample - self.since).as_secs_f64();
        Measurements {
            duration: now - self.since,
            reconciles: self.correction.count,
            mean_correction: self.correction.mean(),
            max_correction: self.correction.max,
            predictions: self.prediction_error.count,
            mean_prediction_error: self.prediction_error.mean(),
            max_prediction_error: self.prediction_error.max,
            render_ratio: ratio(self.drawn_speed, self.true_speed),
            mean_input_delay: span(self.input_delay),
            mean_input_wait_ticks: self.input_wait.mean(),
            p99_interpolation_error: self.interpolation_error.quantile(0.99),
            mean_render_delay: span(self.render_delay),
            down_bytes_per_second: ratio(self.down_bytes as f64, sampled),
            up_bytes_per_second: ratio(self.up_bytes as f64, sampled),
            ..self.counted.clone()
        }
    }
}

/// One direction of a link, in bytes a second. Those of a client are up, and then down.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Capacity {
    /// What its sender believes that it may send.
    pub(crate) estimate: Option<u64>,
    /// What it carries, if that is limited.
    pub(crate) truth: Option<u64>,
}

/// One point of the plots. Distances and the speed are the largest in its interval.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sample {
    pub(crate) time: Duration,
    pub(crate) correction: f64,
    pub(crate) prediction_error: f64,
    pub(crate) interpolation_error: f64,
    pub(crate) drawn_speed: f64,
    pub(crate) input_delay: f64,
    pub(crate) render_delay: f64,
    pub(crate) up_bytes_per_second: f64,
    pub(crate) down_bytes_per_second: f64,
    pub(crate) capacity: [Capacity; 2],
    /// The first controlled entity, on screen and on the server.
    pub(crate) positions: Option<(Position, Position)>,
}
