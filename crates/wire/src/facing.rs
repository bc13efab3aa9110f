//! Headings as `facing_brad` carries them: 0 for none, or one more than the angle in 65,536ths of
//! a turn, counter-clockwise from +x.

use std::f64::consts::TAU;

const STEPS: u32 = 1 << 16;

/// Encodes an angle in radians; one that is not finite gives 0.
pub fn encode(radians: f32) -> u32 {
    if !radians.is_finite() {
        return 0;
    }
    let mut angle = f64::from(radians % std::f32::consts::TAU);
    if angle < 0.0 {
        angle += TAU;
    }
    (angle / TAU * f64::from(STEPS)).round_ties_even() as u32 % STEPS + 1
}

/// The angle in radians, in `[0, 2π)`. On `None`, keep the heading that was shown before.
pub fn decode(facing: u32) -> Option<f32> {
    let steps = facing.checked_sub(1).filter(|&steps| steps < STEPS)?;
    Some((f64::from(steps) / f64::from(STEPS) * TAU) as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_round_trips() {
        assert!((1..=STEPS).all(|facing| decode(facing).map(encode) == Some(facing)));
        assert_eq!([decode(0), decode(STEPS + 1)], [None, None]);
    }

    #[test]
    fn the_axes_are_quarter_turns() {
        let axes = [0.0, 0.25, 0.5, -0.25].map(|turns| turns * std::f32::consts::TAU);
        assert_eq!(axes.map(encode), [1, 16385, 32769, 49153]);
    }

    #[test]
    fn just_short_of_a_turn_wraps_to_the_first_step() {
        assert_eq!(encode(-1e-6), 1);
    }

    #[test]
    fn an_angle_that_is_not_finite_is_no_heading() {
        assert_eq!([f32::NAN, f32::INFINITY].map(encode), [0; 2]);
    }
}
