//! A moving ball against the map.
//!
//! Blocks use the slab test (Kay and Kajiya, "Ray Tracing Complex Scenes"). A heightfield is
//! sampled along the path and the first crossing is bisected, as protocol 3 does, so a ridge that
//! lies between two samples is missed on every peer alike.

use crate::map::{Block, Map};
use crate::vector::{Vec3, bisect, lerp3, positive};

/// Where a ball of `radius` on its way from `from` to `to` first meets the map's ground or a block.
/// `None` if the way is free.
pub fn sweep(map: &Map, from: [f32; 3], to: [f32; 3], radius: f32) -> Option<Contact> {
    let radius = if positive(radius) { radius } else { 0.0 };
    let ground = if map.has_terrain() {
        sweep_terrain(map, from, to, radius)
    } else {
        sweep_plane(from[2] - radius, to[2] - radius)
    };
    map.blocks()
        .iter()
        .filter_map(|block| sweep_block(block, from, to, radius))
        .chain(ground)
        .reduce(|first, t| if t < first { t } else { first })
        .map(|fraction| Contact {
            fraction,
            point: lerp3(from, to, fraction),
        })
}

/// Where a [`sweep`] was stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Contact {
    /// How far along the way, from 0 to 1.
    pub fraction: f32,
    /// The ball's centre there.
    pub point: [f32; 3],
}

/// The block is grown by the radius, so its corners stay square.
fn sweep_block(block: &Block, from: Vec3, to: Vec3, radius: f32) -> Option<f32> {
    let (mut enter, mut leave) = (0.0, 1.0);
    for axis in 0..3 {
        let (low, high) = (block.min[axis] - radius, block.max[axis] + radius);
        let (start, travel) = (from[axis], to[axis] - from[axis]);
        let overlaps = if travel == 0.0 {
            low < start && start < high
        } else {
            let (a, b) = ((low - start) / travel, (high - start) / travel);
            let (near, far) = if a > b { (b, a) } else { (a, b) };
            if near > enter {
                enter = near;
            }
            if far < leave {
                leave = far;
            }
            enter < leave
        };
        if !overlaps {
            return None;
        }
    }
    Some(enter)
}

fn sweep_plane(start_height: f32, end_height: f32) -> Option<f32> {
    if start_height < 0.0 {
        Some(0.0)
    } else {
        (end_height < 0.0).then(|| start_height / (start_height - end_height))
    }
}

fn sweep_terrain(map: &Map, from: Vec3, to: Vec3, radius: f32) -> Option<f32> {
    const SAMPLES: u8 = 16;
    let below = |t| {
        let [x, y, z] = lerp3(from, to, t);
        (z - radius) - map.ground(x, y) < 0.0
    };
    if below(0.0) {
        return Some(0.0);
    }
    let fraction = |sample| f32::from(sample) / f32::from(SAMPLES);
    let first = (1..=SAMPLES).find(|&sample| below(fraction(sample)))?;
    Some(bisect(fraction(first - 1), fraction(first), 12, below))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map::Terrain;

    fn wall(x: f32) -> Block {
        Block::new([x, -1.0, 0.0], [x + 1.0, 1.0, 3.0])
    }

    #[test]
    fn the_nearest_block_wins_whatever_the_order() {
        let map = Map::default()
            .with_blocks([wall(6.0), wall(2.5), wall(8.0)])
            .unwrap();
        assert_eq!(
            sweep(&map, [0.0, 0.0, 1.0], [10.0, 0.0, 1.0], 0.5)
                .unwrap()
                .point,
            [2.0, 0.0, 1.0]
        );
    }

    #[test]
    fn sliding_along_a_face_is_not_a_hit() {
        let map = Map::default().with_blocks([wall(2.0)]).unwrap();
        assert_eq!(sweep(&map, [0.0, 1.5, 1.0], [10.0, 1.5, 1.0], 0.5), None);
    }

    #[test]
    fn a_level_shot_meets_ground_that_rises_along_y() {
        let slope = Terrain::new([-5.0, 0.0], 10.0, 2, 2, vec![0.0, 0.0, 4.0, 4.0]).unwrap();
        let map = Map::default().with_terrain(slope);
        let t = sweep(&map, [0.0, 0.0, 1.0], [0.0, 10.0, 1.0], 0.0)
            .unwrap()
            .fraction;
        assert!((t - 0.25).abs() < 1e-4, "{t}");
    }
}
