use std::time::Duration;

use tickwire_delta::EncodeError;
use tickwire_game::{NetId, Tick};

/// What a [`Scene`](crate::Scene) has done so far, and where its clocks stand.
///
/// Counts and sums are running totals; [`Self::since`] leaves out a warm-up. Distances are in the
/// units of `Game::position`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SceneStats {
    /// Server states that were compared with a prediction: one per controlled entity in each
    /// frame that brought news of it. A teleport is not compared.
    pub reconciles: u64,
    /// Reconciles that moved the predicted position, by however little.
    pub corrections: u64,
    /// The total distance by which reconciles moved the predicted position.
    pub correction_sum: f64,
    /// The longest correction.
    pub max_correction: f32,
    /// The total distance between the server's states and the predictions for the same ticks.
    pub prediction_error_sum: f64,
    /// Corrections that were too long to smooth.
    pub snaps: u64,
    /// Times that the predicted set went back to the server's states.
    pub rollbacks: u64,
    /// Ticks that were simulated again.
    pub replayed_ticks: u64,
    /// The entities in the predicted set, the player's own included.
    pub set_size: usize,
    /// The input delay in use, in ticks.
    pub input_delay_ticks: f64,
    /// The newest server state of a controlled entity that differed from its prediction.
    pub last_divergence: Option<Divergence>,
    /// How far the predicted clock is ahead of arriving snapshots, in ticks.
    pub lead_ticks: f64,
    /// How far the predicted clock is ahead of where steering wants it, in ticks.
    pub clock_error_ticks: f64,
    /// Times that the predicted clock jumped or skipped ticks, as after a stall.
    pub clock_jumps: u64,
    /// The server's ticks per second, measured on this machine's clock, less any change of speed
    /// that the server has stated.
    pub measured_tick_rate: f64,
    /// Measurements of that rate refused as too noisy or as implausible.
    pub rate_fits_refused: u64,
    /// Acknowledgements and reports refused because they matched no input sent.
    pub arrival_samples_refused: u64,
    /// The least time that a recent input had to spare at the server, in ticks. Below zero, it came
    /// too late. Only the lane reports this.
    pub input_margin_ticks: Option<f64>,
    /// Reports in which that was below zero.
    pub late_reports: u64,
    /// How far render time is behind arriving snapshots.
    pub interpolation_delay: Duration,
    /// Frames since the first snapshot.
    pub frames: u64,
    /// Frames whose render time was past the newest snapshot.
    pub extrapolated_frames: u64,
    /// Frames in which render time stood still for lack of snapshots.
    pub frozen_frames: u64,
    /// Inputs dropped because [`Scene::poll_input`](crate::Scene::poll_input) was not called.
    pub inputs_dropped: u64,
    /// Ticks whose input was out of bounds. Both ends ran the nearest input that is within them.
    pub inputs_clamped: u64,
    /// The field that was out of bounds on the last of those ticks.
    pub last_clamp: Option<EncodeError>,
    /// Inputs whose presses never acted. The game is told of each.
    pub presses_dropped: u64,
    /// Effects, and pairs of notices that cancel out such as `Appeared` and `Removed`, that were
    /// dropped because [`Scene::poll_event`](crate::Scene::poll_event) was not called.
    pub notices_dropped: u64,
}

impl SceneStats {
    /// The mean correction over all reconciles, zeros included.
    pub fn mean_correction(&self) -> f64 {
        self.correction_sum / self.reconciles.max(1) as f64
    }

    /// These statistics less the counts and sums of an `earlier` reading. Present values and
    /// [`Self::max_correction`] stay as they are.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let count = |field: fn(&Self) -> u64| field(self).saturating_sub(field(earlier));
        Self {
            reconciles: count(|s| s.reconciles),
            corrections: count(|s| s.corrections),
            correction_sum: self.correction_sum - earlier.correction_sum,
            prediction_error_sum: self.prediction_error_sum - earlier.prediction_error_sum,
            snaps: count(|s| s.snaps),
            rollbacks: count(|s| s.rollbacks),
            replayed_ticks: count(|s| s.replayed_ticks),
            clock_jumps: count(|s| s.clock_jumps),
            rate_fits_refused: count(|s| s.rate_fits_refused),
            arrival_samples_refused: count(|s| s.arrival_samples_refused),
            late_reports: count(|s| s.late_reports),
            frames: count(|s| s.frames),
            extrapolated_frames: count(|s| s.extrapolated_frames),
            frozen_frames: count(|s| s.frozen_frames),
            inputs_dropped: count(|s| s.inputs_dropped),
            inputs_clamped: count(|s| s.inputs_clamped),
            presses_dropped: count(|s| s.presses_dropped),
            notices_dropped: count(|s| s.notices_dropped),
            ..self.clone()
        }
    }
}

/// Where a prediction and the server disagreed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Divergence {
    /// The entity.
    pub id: NetId,
    /// The tick that the two states describe.
    pub tick: Tick,
    /// The first field that differs.
    pub field: String,
}

/// Running totals of an [`InputQueue`](crate::InputQueue).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct InputStats {
    /// Ticks that got a fresh input.
    pub used: u64,
    /// Ticks that got the held or the default input.
    pub repeated: u64,
    /// Inputs that came after their tick. Their presses act on the next ones.
    pub late: u64,
    /// Inputs refused: over 1.5 s early or late, or out of order.
    pub dropped: u64,
    /// Inputs whose presses were too late to act, or too many.
    pub presses_dropped: u64,
    /// The total time from arrival to use of the inputs in [`Self::used`], in ticks.
    pub wait_ticks_sum: f64,
}

impl InputStats {
    /// These totals less those of an `earlier` reading.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            used: self.used.saturating_sub(earlier.used),
            repeated: self.repeated.saturating_sub(earlier.repeated),
            late: self.late.saturating_sub(earlier.late),
            dropped: self.dropped.saturating_sub(earlier.dropped),
            presses_dropped: self.presses_dropped.saturating_sub(earlier.presses_dropped),
            wait_ticks_sum: self.wait_ticks_sum - earlier.wait_ticks_sum,
        }
    }
}
