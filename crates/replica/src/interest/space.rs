//! Distances: how a world measures them, and the test of four points at once.
//!
//! Every test compares squares, rounded the same way, so that the index and the judgement of a single
//! entity always agree.

use super::sample::EntitySample;
use super::visibility::Reach;
use crate::{InterestShape, Room, WorldConfig};

/// How many points are tested at once. Loops over them are written so that they compile to SIMD.
pub(super) const LANES: usize = 4;

/// A world's way of measuring.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Metric {
    /// How far a viewpoint sees.
    pub(super) radius: f32,
    /// What a radius is multiplied by for an entity that is in view already.
    pub(super) stretch: f32,
    shape: InterestShape,
    /// Height does not count, though points have one.
    flat: bool,
}

/// Which variant of the distance test to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DistanceRule {
    /// The configured shape, with hysteresis.
    Configured,
    /// As a Cuvara server has it: on the ground plane, without hysteresis.
    Cuvara,
}

/// How near an entity is. A nearer value has the bits of a further one, so `|` gives the nearer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Nearness(u8);

/// A box in one room, around one eye or several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Bounds {
    pub(super) room: Room,
    pub(super) min: [f32; 3],
    pub(super) max: [f32; 3],
    /// How far the keenest of them sees.
    pub(super) sight: f32,
}

/// The coordinates of some points, axis by axis.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Lanes(pub(super) [[f32; LANES]; 3]);

impl Metric {
    pub(super) fn new(config: &WorldConfig) -> Self {
        Self {
            radius: config.interest_radius,
            stretch: 1.0 + config.interest_hysteresis,
            shape: config.interest_shape,
            flat: false,
        }
    }

    pub(super) fn under(self, rule: DistanceRule) -> Self {
        match rule {
            DistanceRule::Configured => self,
            DistanceRule::Cuvara => Self {
                stretch: 1.0,
                flat: true,
                ..self
            },
        }
    }

    /// A position with its height last, or 0 there if height never counts. `None` if it is not finite.
    #[inline]
    pub(super) fn point(self, [x, y, z]: [f32; 3]) -> Option<[f32; 3]> {
        let point = match self.shape {
            InterestShape::Sphere => [x, y, z],
            InterestShape::PlanarXy => [x, y, 0.0],
            InterestShape::PlanarXz => [x, z, 0.0],
        };
        (point.iter().all(|axis| axis.is_finite())).then_some(point)
    }

    /// What an entity's `reach` comes to in this world.
    pub(super) fn settle(self, reach: Reach, sample: &EntitySample) -> Reach {
        match sample.position {
            None => reach.unmeasured(),
            Some(_) if self.radius.is_infinite() => reach.at_most(),
            Some(_) => reach,
        }
    }

    /// The box of a viewpoint. If height does not count, it is a vertical line.
    pub(super) fn viewpoint(self, room: Room, point: [f32; 3]) -> Bounds {
        let mut bounds = Bounds::at(room, point, self.radius);
        if self.flat {
            (bounds.min[2], bounds.max[2]) = (f32::NEG_INFINITY, f32::INFINITY);
        }
        bounds
    }

    /// The squares of the distances at which an entity comes into view, and up to which it stays.
    #[inline]
    pub(super) fn limits(self, radius: f32) -> [f32; 2] {
        [radius, radius * self.stretch].map(|limit| limit * limit)
    }

    #[inline]
    pub(super) fn nearness(self, squared: f32, radius: f32) -> Nearness {
        let [inner, outer] = self.limits(radius);
        Nearness::new(squared <= inner, squared <= outer)
    }
}

impl Nearness {
    pub(super) const OUT: Self = Self(0);
    /// Just outside the radius, where only what was in view stays in view.
    pub(super) const MARGIN: Self = Self(1);
    pub(super) const IN: Self = Self(3);

    #[inline]
    pub(super) fn new(inner: bool, outer: bool) -> Self {
        Self((u8::from(inner) * Self::IN.0) | u8::from(outer))
    }
}

impl std::ops::BitOrAssign for Nearness {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl Bounds {
    #[inline]
    pub(super) fn at(room: Room, point: [f32; 3], sight: f32) -> Self {
        Self {
            room,
            min: point,
            max: point,
            sight,
        }
    }

    /// The box around both, which are in one room.
    #[inline]
    pub(super) fn with(&self, other: &Self) -> Self {
        Self {
            room: self.room,
            min: [0, 1, 2].map(|axis| min(self.min[axis], other.min[axis])),
            max: [0, 1, 2].map(|axis| max(self.max[axis], other.max[axis])),
            sight: max(self.sight, other.sight),
        }
    }

    /// The squared distance to a point.
    #[inline]
    pub(super) fn squared(&self, [x, y, z]: [f32; 3]) -> f32 {
        let gap = |at: f32, axis: usize| at - min(max(at, self.min[axis]), self.max[axis]);
        let (x, y, z) = (gap(x, 0), gap(y, 1), gap(z, 2));
        x * x + y * y + z * z
    }
}

impl Lanes {
    #[inline]
    pub(super) fn get(&self, lane: usize) -> [f32; 3] {
        [self.0[0][lane], self.0[1][lane], self.0[2][lane]]
    }

    #[inline]
    pub(super) fn set(&mut self, lane: usize, [x, y, z]: [f32; 3]) {
        (self.0[0][lane], self.0[1][lane], self.0[2][lane]) = (x, y, z);
    }
}

/// All ones or all zeros, as a SIMD comparison gives it.
#[inline]
pub(super) fn mask(holds: bool) -> u32 {
    u32::from(holds).wrapping_neg()
}

// Unlike `f32::min` and `f32::max`, which take care of NaN, each of these is one instruction.
#[inline]
fn min(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[inline]
fn max(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}
