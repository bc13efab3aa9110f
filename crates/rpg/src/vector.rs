//! Vector arithmetic with the same bits on every platform.
//!
//! Every operation here rounds once per operator, in the order written. `mul_add`, `hypot` and a
//! vector library's `lerp` do not, and would part from other protocol 3 peers in the last bit.

pub(crate) type Vec3 = [f32; 3];

/// The precision of other entities' positions on the lane.
pub(crate) const POSITION_STEP: f64 = 1.0 / 256.0;

/// Unlike `f32::clamp`, it accepts any bounds and leaves NaN alone.
pub(crate) fn clamp(value: f32, low: f32, high: f32) -> f32 {
    if value < low {
        low
    } else if value > high {
        high
    } else {
        value
    }
}

pub(crate) fn saturate(value: f32) -> f32 {
    clamp(value, 0.0, 1.0)
}

/// `a`, unless `b` is larger. `f32::max` may return either of two zeros.
pub(crate) fn larger(a: f32, b: f32) -> f32 {
    if b > a { b } else { a }
}

/// False for NaN, which `value <= 0.0` would not catch.
pub(crate) fn positive(value: f32) -> bool {
    value > 0.0
}

pub(crate) fn finite_positive(value: f32) -> bool {
    value.is_finite() && value > 0.0
}

pub(crate) fn finite(v: Vec3) -> bool {
    v.iter().all(|c| c.is_finite())
}

pub(crate) fn sub(a: Vec3, b: Vec3) -> Vec3 {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

pub(crate) fn add_scaled(a: Vec3, b: Vec3, scale: f32) -> Vec3 {
    [0, 1, 2].map(|axis| a[axis] + b[axis] * scale)
}

pub(crate) fn dot(a: Vec3, b: Vec3) -> f32 {
    (a[0] * b[0] + a[1] * b[1]) + a[2] * b[2]
}

pub(crate) fn length_squared(v: Vec3) -> f32 {
    dot(v, v)
}

/// The squared distance along the ground.
pub(crate) fn planar_distance_squared(a: Vec3, b: Vec3) -> f32 {
    let [dx, dy, _] = sub(a, b);
    dx * dx + dy * dy
}

pub(crate) fn lerp(a: f32, b: f32, t: f32) -> f32 {
    a + (b - a) * t
}

pub(crate) fn lerp3(a: Vec3, b: Vec3, t: f32) -> Vec3 {
    [0, 1, 2].map(|axis| lerp(a[axis], b[axis], t))
}

/// The first parameter in `low..=high` known to satisfy `reached`, after `rounds` halvings.
pub(crate) fn bisect(
    mut low: f32,
    mut high: f32,
    rounds: u32,
    reached: impl Fn(f32) -> bool,
) -> f32 {
    for _ in 0..rounds {
        let middle = (low + high) * 0.5;
        if reached(middle) {
            high = middle;
        } else {
            low = middle;
        }
    }
    high
}
