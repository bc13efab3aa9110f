//! A moving ball against a standing character.
//!
//! The two touch if the ball's path comes near enough to the capsule's axis. The nearest points of
//! two segments are found as in Ericson's "Real-Time Collision Detection", section 5.1.9, and the
//! first contact by bisection. The count of halvings is protocol 3's, and decides the last bits.

use crate::vector::{Vec3, add_scaled, bisect, clamp, dot, length_squared, lerp3, saturate, sub};

/// The upright shape of a character. The default has radius 0.4 and height 1.8.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Capsule {
    /// Half its width.
    pub radius: f32,
    /// From the feet to the top of the head.
    pub height: f32,
}

impl Capsule {
    /// How far along its way a ball of `radius` first touches this capsule standing at `feet`,
    /// from 0 at `from` to 1 at `to`. `None` on a miss.
    pub fn hit(&self, feet: [f32; 3], from: [f32; 3], to: [f32; 3], radius: f32) -> Option<f32> {
        let (low, high) = self.axis_heights(feet[2]);
        let on_axis = |z| [feet[0], feet[1], z];
        let reach = radius + self.radius;
        let reach_squared = reach * reach;

        let path = sub(to, from);
        let axis = sub(on_axis(high), on_axis(low));
        let (along_path, along_axis) = closest_approach(path, axis, sub(from, on_axis(low)));
        let gap = sub(
            add_scaled(from, path, along_path),
            add_scaled(on_axis(low), axis, along_axis),
        );
        if length_squared(gap) > reach_squared {
            return None;
        }

        let touches = |point: Vec3| {
            length_squared(sub(point, on_axis(clamp(point[2], low, high)))) <= reach_squared
        };
        Some(if touches(from) {
            0.0
        } else {
            bisect(0.0, along_path, 16, |t| touches(lerp3(from, to, t)))
        })
    }

    /// The centres of the two round ends, which meet if the capsule is wider than it is tall.
    fn axis_heights(&self, feet: f32) -> (f32, f32) {
        let low = feet + self.radius;
        let high = (feet + self.height) - self.radius;
        if high < low {
            let middle = feet + self.height * 0.5;
            (middle, middle)
        } else {
            (low, high)
        }
    }
}

impl Default for Capsule {
    fn default() -> Self {
        Self {
            radius: 0.4,
            height: 1.8,
        }
    }
}

/// The fractions of two segments at which they are nearest. `offset` leads from the start of
/// `axis` to the start of `path`.
fn closest_approach(path: Vec3, axis: Vec3, offset: Vec3) -> (f32, f32) {
    const TINY: f32 = 1e-12;
    let (path_path, axis_axis) = (length_squared(path), length_squared(axis));
    let (path_offset, axis_offset) = (dot(path, offset), dot(axis, offset));
    let path_axis = dot(path, axis);
    let nearest_to_axis_start = || (saturate(-path_offset / path_path), 0.0);

    match (path_path <= TINY, axis_axis <= TINY) {
        (true, true) => (0.0, 0.0),
        (true, false) => (0.0, saturate(axis_offset / axis_axis)),
        (false, true) => nearest_to_axis_start(),
        (false, false) => {
            let determinant = path_path * axis_axis - path_axis * path_axis;
            let along_path = if determinant == 0.0 {
                0.0
            } else {
                saturate((path_axis * axis_offset - path_offset * axis_axis) / determinant)
            };
            let along_axis = (path_axis * along_path + axis_offset) / axis_axis;
            if along_axis < 0.0 {
                nearest_to_axis_start()
            } else if along_axis > 1.0 {
                (saturate((path_axis - path_offset) / path_path), 1.0)
            } else {
                (along_path, along_axis)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FEET: Vec3 = [5.0, 0.0, 0.0];

    #[test]
    fn a_hit_is_reported_at_first_contact() {
        let t = Capsule::default().hit(FEET, [0.0, 0.0, 1.0], [10.0, 0.0, 1.0], 0.1);
        assert!((t.unwrap() - 0.45).abs() < 1e-4);
    }

    #[test]
    fn a_shot_over_the_head_misses_and_one_from_above_hits() {
        let capsule = Capsule::default();
        assert_eq!(
            capsule.hit(FEET, [0.0, 0.0, 2.0], [10.0, 0.0, 2.0], 0.1),
            None
        );
        let t = capsule.hit(FEET, [5.0, 0.0, 4.0], [5.0, 0.0, 0.0], 0.2);
        assert!((t.unwrap() - 0.5).abs() < 1e-4);
    }

    #[test]
    fn a_capsule_wider_than_tall_is_a_ball() {
        let squat = Capsule {
            radius: 1.0,
            height: 1.0,
        };
        let t = squat.hit(FEET, [0.0, 0.0, 0.5], [10.0, 0.0, 0.5], 0.0);
        assert!((t.unwrap() - 0.4).abs() < 1e-4);
    }
}
