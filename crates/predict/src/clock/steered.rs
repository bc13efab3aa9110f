//! A proportional-integral controller that moves a clock by changing its speed, so that nothing on
//! screen jumps. It stops integrating while it is saturated, the anti-windup known as conditional
//! integration.

/// The share of its error that a clock makes up per second.
const PROPORTIONAL_GAIN: f64 = 2.0;
/// Low enough that a step in the target is overshot by less than a tenth.
const INTEGRAL_GAIN: f64 = 0.4;
/// The most that either term changes the clock's speed, as a fraction.
pub(super) const MAX_TRIM: f64 = 0.25;
/// Only a clock this many seconds ahead slows down by more, since the player feels that.
const FAR_AHEAD: f64 = 0.5;
/// A longer frame counts as this many seconds for the gains, so that it cannot overshoot.
const LONGEST_STEP: f64 = 0.25;

/// A clock in ticks that follows a target by running a little fast or slow.
#[derive(Debug)]
pub(super) struct SteeredClock {
    position: f64,
    integral: f64,
    /// The most that it slows down by, as a fraction.
    max_brake: f64,
}

impl SteeredClock {
    pub(super) fn new(max_brake: f64) -> Self {
        Self {
            position: 0.0,
            integral: 0.0,
            max_brake,
        }
    }

    pub(super) fn position(&self) -> f64 {
        self.position
    }

    pub(super) fn jump_to(&mut self, position: f64) {
        (self.position, self.integral) = (position, 0.0);
    }

    /// Runs for `frame` seconds at about `rate` ticks per second, never backward and never past
    /// `ceiling`. Returns how many seconds it is then behind `target`.
    ///
    /// The integral corrects `rate` by at most the fraction `rate_doubt`. Any more would only be
    /// gathered while chasing a moved target, and take seconds to lose again.
    pub(super) fn steer(
        &mut self,
        frame: f64,
        rate: f64,
        target: f64,
        ceiling: f64,
        rate_doubt: f64,
    ) -> f64 {
        let step = frame.min(LONGEST_STEP);
        let coasted = self.position + rate * (frame + self.integral * step);
        let error = (target - coasted) / rate;
        let push = PROPORTIONAL_GAIN * error;
        // Integrating while the clock cannot respond would store up an overshoot.
        let responsive = push.abs() < MAX_TRIM && coasted < ceiling;
        if responsive {
            self.integral += INTEGRAL_GAIN * error * step;
        }
        self.integral = self.integral.clamp(-rate_doubt, rate_doubt);
        let brake =
            (MAX_TRIM - push - PROPORTIONAL_GAIN * FAR_AHEAD).clamp(MAX_TRIM, self.max_brake);
        let steered = coasted + rate * step * push.clamp(-brake, MAX_TRIM);
        self.position = steered.min(ceiling).max(self.position);
        (target - self.position) / rate
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_chase_winds_up_no_overshoot() {
        let mut clock = SteeredClock::new(MAX_TRIM);
        let mut overshoot = 0.0f64;
        for frame in 1..3000 {
            let target = 300.0 + f64::from(frame) * 0.6;
            overshoot = overshoot.max(-clock.steer(0.01, 60.0, target, f64::MAX, MAX_TRIM));
        }
        assert!((1e-9..0.015).contains(&overshoot), "{overshoot} s");
    }

    #[test]
    fn only_the_integral_removes_the_offset_of_a_wrong_rate() {
        let [with, without] = [MAX_TRIM, 0.0].map(|doubt| {
            let mut clock = SteeredClock::new(MAX_TRIM);
            let targets = (1..3000).map(|frame| f64::from(frame) * 0.66);
            let errors = targets.map(|target| clock.steer(0.01, 60.0, target, f64::MAX, doubt));
            errors.fold(0.0, |_, last| last)
        });
        assert!(with.abs() < 0.001, "{with} s");
        assert!(without > 0.04, "{without} s");
    }
}
