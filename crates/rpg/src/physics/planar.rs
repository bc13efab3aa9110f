//! What a requested direction counts as, and movement on the plane alone.

use super::usable_dt;
use crate::map::Bounds;
use crate::vector::finite_positive;

/// What became of a request to move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The direction was too short to count.
    None,
    /// The direction was used as given, so a short one gives partial speed.
    Accepted,
    /// The direction was a little too long and was scaled to length 1.
    Clamped,
    /// The direction was longer than 1.5 or not finite.
    Rejected,
    /// The direction was good, but the mover, its speed or the time step allowed no movement.
    Blocked,
}

impl Verdict {
    /// Whether a step was attempted. A wall or a bound may still have stopped it.
    pub fn is_moving(self) -> bool {
        matches!(self, Self::Accepted | Self::Clamped)
    }
}

const DEAD_ZONE_SQUARED: f32 = 1e-8;
const LONGEST_SQUARED: f32 = 2.25;

/// Judges a requested direction, and gives the one to move in: zero unless the verdict is moving.
pub fn resolve_direction([x, y]: [f32; 2]) -> (Verdict, [f32; 2]) {
    let squared = x * x + y * y;
    if !x.is_finite() || !y.is_finite() || squared > LONGEST_SQUARED {
        (Verdict::Rejected, [0.0; 2])
    } else if squared <= DEAD_ZONE_SQUARED {
        (Verdict::None, [0.0; 2])
    } else if squared > 1.0 {
        let length = squared.sqrt();
        (Verdict::Clamped, [x / length, y / length])
    } else {
        (Verdict::Accepted, [x, y])
    }
}

/// One step of protocol 2's movement, which knows only the bounds. On flat ground
/// [`Motor::step`](super::Motor::step) gives the same x and y.
pub fn move_planar(
    position: &mut [f32; 2],
    direction: [f32; 2],
    speed: f32,
    dt: f32,
    bounds: &Bounds,
    dead: bool,
) -> Verdict {
    if dead {
        return Verdict::Blocked;
    }
    let (verdict, stride) = stride(direction, speed, usable_dt(dt));
    if verdict.is_moving() {
        *position = [0, 1].map(|axis| bounds.clamp(axis, position[axis] + stride[axis]));
    }
    verdict
}

/// How far one step wants to go along each axis.
pub(super) fn stride(direction: [f32; 2], speed: f32, dt: Option<f32>) -> (Verdict, [f32; 2]) {
    let (verdict, unit) = resolve_direction(direction);
    match dt {
        _ if !verdict.is_moving() => (verdict, [0.0; 2]),
        Some(dt) if finite_positive(speed) => (verdict, unit.map(|part| part * (speed * dt))),
        _ => (Verdict::Blocked, [0.0; 2]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directions_are_judged_by_their_length() {
        assert_eq!(resolve_direction([0.0, 1e-5]).0, Verdict::None);
        assert_eq!(
            resolve_direction([0.0, 0.5]),
            (Verdict::Accepted, [0.0, 0.5])
        );
        assert_eq!(
            resolve_direction([0.0, 1.5]),
            (Verdict::Clamped, [0.0, 1.0])
        );
        assert_eq!(resolve_direction([0.0, 1.5001]).0, Verdict::Rejected);
        assert_eq!(resolve_direction([f32::NAN, 0.0]).0, Verdict::Rejected);
        assert_eq!(resolve_direction([f32::MAX, f32::MAX]).0, Verdict::Rejected);
    }

    #[test]
    fn a_long_frame_counts_as_half_a_second_and_stops_at_the_bounds() {
        let bounds = Bounds::default();
        let mut position = [0.0, 499.0];
        move_planar(&mut position, [1.0, 0.0], 4.0, 9.0, &bounds, false);
        let verdict = move_planar(&mut position, [0.0, 1.0], 4.0, 0.5, &bounds, false);
        assert_eq!((verdict, position), (Verdict::Accepted, [2.0, 500.0]));
    }
}
