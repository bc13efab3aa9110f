//! Input delay: inputs are stamped by the predicted clock as ever, and the set is stepped and drawn
//! some way behind it. An input then shows later, and less has to be guessed.

use std::time::Duration;

use tickwire_game::{TickRate, TickTime};

/// While the delay changes, the set runs faster or slower by this fraction.
const EASING: f64 = 0.1;

/// How long a player's input waits before it shows, in return for fewer corrections.
///
/// It is never more than the client predicts ahead, and there is none in classic mode.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum InputDelay {
    /// It shows at once.
    #[default]
    None,
    /// This long.
    Fixed(Duration),
    /// A part of the round trip, so that a player on a good link waits less.
    RoundTrip {
        /// The part, from 0 to 1.
        share: f32,
        /// The most that it comes to.
        max: Duration,
    },
}

impl InputDelay {
    /// In ticks, for a world that runs at `speed`.
    pub(crate) fn ticks(self, round_trip: Duration, rate: TickRate, speed: f64) -> f64 {
        let seconds = match self {
            Self::None => 0.0,
            Self::Fixed(delay) => delay.as_secs_f64(),
            Self::RoundTrip { share, max } => {
                (round_trip.as_secs_f64() * f64::from(share)).min(max.as_secs_f64())
            }
        };
        seconds * f64::from(rate.hz()) * speed
    }
}

/// The delay in use.
#[derive(Debug, Default)]
pub(crate) struct Delay {
    pub(crate) ticks: f64,
    /// The predicted clock in the last frame.
    clock: TickTime,
}

impl Delay {
    /// Moves toward a delay of `wanted` ticks, and returns the time to step to. That goes back only
    /// if the clock has `jumped`.
    pub(crate) fn follow(&mut self, clock: TickTime, jumped: bool, wanted: f64) -> TickTime {
        let passed = clock
            .since(std::mem::replace(&mut self.clock, clock))
            .max(0.0);
        let most = if jumped {
            f64::INFINITY
        } else {
            passed * EASING
        };
        self.ticks += (wanted.max(0.0) - self.ticks).clamp(-most, most);
        match self.ticks > 0.0 {
            true => clock.offset(-self.ticks),
            false => clock,
        }
    }
}
