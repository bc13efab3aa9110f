//! The parts of a map besides its ground.

use crate::vector::{clamp, planar_distance_squared};

/// The rectangle of ground that nothing leaves, edges included. By default ±500 on both axes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bounds {
    /// The lowest x and y.
    pub min: [f32; 2],
    /// The highest x and y.
    pub max: [f32; 2],
}

impl Bounds {
    /// The rectangle with these opposite corners, in either order.
    pub fn new(a: [f32; 2], b: [f32; 2]) -> Self {
        let (min, max) = ordered(a, b);
        Self { min, max }
    }

    /// Whether a point is inside or on the edge.
    pub fn contains(&self, x: f32, y: f32) -> bool {
        (self.min[0]..=self.max[0]).contains(&x) && (self.min[1]..=self.max[1]).contains(&y)
    }

    pub(crate) fn clamp(&self, axis: usize, value: f32) -> f32 {
        clamp(value, self.min[axis], self.max[axis])
    }
}

impl Default for Bounds {
    fn default() -> Self {
        Self::new([-500.0; 2], [500.0; 2])
    }
}

/// A solid box with its sides along the axes: a wall, a step or a ceiling.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Block {
    /// The lowest corner.
    pub min: [f32; 3],
    /// The highest corner.
    pub max: [f32; 3],
}

impl Block {
    /// The block with these opposite corners, in either order.
    pub fn new(a: [f32; 3], b: [f32; 3]) -> Self {
        let (min, max) = ordered(a, b);
        Self { min, max }
    }

    pub(crate) fn planar_distance_squared(&self, x: f32, y: f32) -> f32 {
        let nearest_x = clamp(x, self.min[0], self.max[0]);
        let nearest_y = clamp(y, self.min[1], self.max[1]);
        planar_distance_squared([x, y, 0.0], [nearest_x, nearest_y, 0.0])
    }
}

/// A named position at which characters appear.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct SpawnPoint {
    pub(super) name: String,
    pub(super) position: [f32; 3],
}

/// An upright cylinder that leads to another map.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Portal {
    /// Unique among the map's portals.
    pub name: String,
    /// The centre of its base.
    pub position: [f32; 3],
    /// Its radius.
    pub radius: f32,
    /// Its height.
    pub height: f32,
    /// The map that it leads to.
    pub target_map: String,
    /// The spawn point on that map.
    pub target_spawn: String,
}

impl Portal {
    /// Whether `feet` are inside or on the surface.
    pub fn contains(&self, feet: [f32; 3]) -> bool {
        let base = self.position[2];
        (base..=base + self.height).contains(&feet[2])
            && planar_distance_squared(feet, self.position) <= self.radius * self.radius
    }
}

fn ordered<const N: usize>(mut a: [f32; N], mut b: [f32; N]) -> ([f32; N], [f32; N]) {
    for (low, high) in a.iter_mut().zip(&mut b) {
        if low > high {
            std::mem::swap(low, high);
        }
    }
    (a, b)
}
