//! Arithmetic on quaternions stored as x, y, z, w.
//!
//! Interpolation is Shoemake's slerp ("Animating Rotation with Quaternion Curves", 1985), written as
//! a share of a turn so that it can also extrapolate and nudge.

use core::f64::consts::FRAC_PI_4;

type Quat = [f64; 4];

/// The unit quaternion of the same rotation, if `q` is one.
pub(super) fn unit(q: [f32; 4]) -> Option<Quat> {
    let q = q.map(f64::from);
    let length = libm::sqrt(q.iter().map(|part| part * part).sum());
    length.is_normal().then(|| q.map(|part| part / length))
}

/// The shortest turn from one rotation to another, as the turn's quaternion.
fn turn([x, y, z, w]: Quat, to: Quat) -> Quat {
    let turn = product(to, [-x, -y, -z, w]);
    if turn[3] < 0.0 {
        turn.map(|part| -part)
    } else {
        turn
    }
}

/// The sine of half a turn's angle, and that half angle.
fn half_angle([x, y, z, w]: Quat) -> (f64, f64) {
    let sine = libm::sqrt(x * x + y * y + z * z);
    (sine, libm::atan2(sine, w))
}

/// The angle between two rotations, in radians.
pub(super) fn angle_between(a: Quat, b: Quat) -> f64 {
    2.0 * half_angle(turn(a, b)).1
}

/// `start`, turned by `weight` times the turn from `from` to `to`.
pub(super) fn turned(start: Quat, from: Quat, to: Quat, weight: f64) -> Quat {
    let turn @ [x, y, z, _] = turn(from, to);
    let (sine, half) = half_angle(turn);
    if sine == 0.0 {
        return start;
    }
    let (new_sine, cosine) = libm::sincos(half * weight);
    let scale = new_sine / sine;
    product([x * scale, y * scale, z * scale, cosine], start)
}

fn product([ax, ay, az, aw]: Quat, [bx, by, bz, bw]: Quat) -> Quat {
    [
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    ]
}

/// `atan(small / large)` to 2e-7, for `0 <= small <= large`. Several times faster than libm's.
#[inline]
pub(super) fn atan_ratio(small: f64, large: f64) -> f64 {
    let (offset, above, below) = if small > large * 0.4142 {
        (FRAC_PI_4, small - large, small + large)
    } else {
        (0.0, small, large)
    };
    let x = above / below;
    let series = [11.0, 9.0, 7.0, 5.0, 3.0, 1.0].iter();
    offset + x * series.fold(1.0 / 13.0, |sum, odd| 1.0 / odd - x * x * sum)
}

/// `tan(x)` to 2e-8, for `x` within an eighth of a turn: a Padé approximant.
#[inline]
pub(super) fn tan(x: f64) -> f64 {
    let square = x * x;
    x * (945.0 + square * (square - 105.0)) / (945.0 + square * (15.0 * square - 420.0))
}
