//! The figures that a run gives for each client.

use std::fmt;
use std::time::Duration;

use tickwire_game::{NetId, Tick};

/// One client's play, measured from both ends since it was added or since
/// [`reset_measurements`](crate::Simulation::reset_measurements).
///
/// Distances are in the units of `Game::position`. A figure with nothing to measure is 0.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Measurements {
    /// The time measured.
    pub duration: Duration,
    /// Server states of controlled entities that the client compared with its prediction.
    pub reconciles: u64,
    /// Those that moved the predicted position, by however little.
    pub corrections: u64,
    /// The mean distance moved over all reconciles, zeros included.
    pub mean_correction: f64,
    /// The longest correction in one frame.
    pub max_correction: f64,
    /// Corrections too long to smooth, which the player saw as jumps.
    pub snaps: u64,
    /// Predicted states that were compared with the server's for the same tick: the newest of
    /// each frame, as first predicted.
    pub predictions: u64,
    /// The mean distance between the two.
    pub mean_prediction_error: f64,
    /// The longest distance between the two.
    pub max_prediction_error: f64,
    /// The first of them that differed in any field.
    pub first_misprediction: Option<Misprediction>,
    /// The highest speed of a controlled entity on screen in any frame, over its highest speed on
    /// the server in any tick. Smooth drawing gives 1; a jump gives much more.
    pub render_ratio: f64,
    /// The mean time from the client running a tick to the server running it.
    pub mean_input_delay: Duration,
    /// The mean time from an input's arrival at the server to its use, in ticks.
    pub mean_input_wait_ticks: f64,
    /// Inputs that reached the server after their tick.
    pub late_inputs: u64,
    /// Frames of interpolated entities that were moving at render time, summed over those entities.
    pub moving_frames: u64,
    /// Those in which the entity was drawn where it had been the frame before.
    pub frozen_frames: u64,
    /// The distance between a moving entity as drawn and as it was at render time, which 99% of
    /// those frames stay within. It is rounded up, by at most 1% or a millionth of a unit.
    pub p99_interpolation_error: f64,
    /// The mean of server time minus render time.
    pub mean_render_delay: Duration,
    /// Datagram payload that the server sent to the client.
    pub down_bytes_per_second: f64,
    /// Datagram payload that the client sent.
    pub up_bytes_per_second: f64,
}

impl Measurements {
    /// The share of [`Self::moving_frames`] that were frozen.
    pub fn frozen_share(&self) -> f64 {
        self.frozen_frames as f64 / self.moving_frames.max(1) as f64
    }

    /// The figures as labelled text, for a table.
    pub(crate) fn rows(&self) -> Vec<(&'static str, String)> {
        let ms = |span: Duration| format!("{:.0} ms", span.as_secs_f64() * 1000.0);
        // Only a true zero is shown as one.
        let length = |value: f64| match value {
            0.0 => "0".to_owned(),
            ..1e-5 => format!("{value:.1e}"),
            _ => format!("{value:.5}"),
        };
        let first = self.first_misprediction.as_ref();
        vec![
            (
                "Measured for",
                format!("{:.1} s", self.duration.as_secs_f64()),
            ),
            (
                "Corrections",
                format!("{} of {} reconciles", self.corrections, self.reconciles),
            ),
            ("Mean correction", length(self.mean_correction)),
            ("Largest correction", length(self.max_correction)),
            ("Mean prediction error", length(self.mean_prediction_error)),
            (
                "First misprediction",
                first.map_or("none".to_owned(), ToString::to_string),
            ),
            ("Render ratio", format!("{:.3}", self.render_ratio)),
            ("Input to server", ms(self.mean_input_delay)),
            (
                "Input wait at the server",
                format!("{:.2} ticks", self.mean_input_wait_ticks),
            ),
            ("Late inputs", self.late_inputs.to_string()),
            ("Others drawn behind by", ms(self.mean_render_delay)),
            (
                "Others' frozen frames",
                format!(
                    "{:.2}% of {}",
                    self.frozen_share() * 100.0,
                    self.moving_frames
                ),
            ),
            ("Others' error, p99", length(self.p99_interpolation_error)),
            ("Down", format!("{:.0} B/s", self.down_bytes_per_second)),
            ("Up", format!("{:.0} B/s", self.up_bytes_per_second)),
        ]
    }
}

impl fmt::Display for Measurements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.rows().iter()).try_for_each(|(label, value)| writeln!(f, "{label:<26}{value}"))
    }
}

/// A predicted state that the server's state for the same tick contradicted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Misprediction {
    /// The entity, by the server's id.
    pub id: NetId,
    /// The tick.
    pub tick: Tick,
    /// The first field that differs, such as `position[1]`.
    pub field: String,
    /// That field with its predicted and its true value.
    pub detail: String,
}

impl fmt::Display for Misprediction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tick {}, entity {}, {}", self.tick, self.id, self.detail)
    }
}
