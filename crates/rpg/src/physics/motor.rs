//! A kinematic character controller.
//!
//! A step moves along x, then along y, and then settles or falls. Each axis is taken whole or not at
//! all, which is what slides a body along a wall. Blocks are visited in the map's order, and the
//! order of all arithmetic is protocol 3's: a Cuvara peer must reach the same bits.

use super::planar::stride;
use super::{Capsule, Verdict, usable_dt};
use crate::map::{Block, Map};
use crate::vector::{Vec3, larger};

/// Moves a character over a [`Map`]: walking, stepping up, sliding along walls, jumping, falling.
///
/// The defaults are protocol 3's. Characters do not collide with each other.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Motor {
    /// Downward acceleration in units per second squared. 20 by default.
    pub gravity: f32,
    /// Upward speed at take-off. 8 by default.
    pub jump_speed: f32,
    /// The tallest ledge that is walked onto. 0.4 by default.
    pub step_height: f32,
    /// The steepest ground that is walked up, as rise per unit of run. 1 by default.
    pub slope_limit: f32,
    /// The character's shape. Against the map it counts as a cylinder.
    pub capsule: Capsule,
}

/// The part of a character that a [`Motor`] changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Body {
    /// Its feet.
    pub position: [f32; 3],
    /// Upward speed in units per second.
    pub vertical_speed: f32,
    /// Whether it stands on something.
    pub grounded: bool,
}

impl Body {
    /// A body at rest with its feet at `position`.
    pub fn standing_at(position: [f32; 3]) -> Self {
        Self {
            position,
            vertical_speed: 0.0,
            grounded: true,
        }
    }
}

/// Keeps rounding from refusing a slope that is exactly at the limit.
const SLOPE_SLACK: f32 = 1e-4;

impl Motor {
    /// Moves `body` for `dt` seconds. Gravity acts whatever the verdict, unless `dt` is unusable.
    pub fn step(
        &self,
        map: &Map,
        body: &mut Body,
        direction: [f32; 2],
        jump: bool,
        speed: f32,
        dt: f32,
    ) -> Verdict {
        let Some(dt) = usable_dt(dt) else {
            return Verdict::Blocked;
        };
        let (verdict, stride) = stride(direction, speed, Some(dt));
        if jump && body.grounded {
            body.vertical_speed = self.jump_speed;
            body.grounded = false;
        }
        let walked = self.walk(map, body, 0, stride[0]) + self.walk(map, body, 1, stride[1]);
        if body.grounded {
            self.follow_ground(map, body, walked);
        }
        if !body.grounded {
            self.fall(map, body, dt);
        }
        verdict
    }

    /// Whether a body stands on something, judged from what a classic snapshot says about it.
    pub fn is_grounded(&self, map: &Map, position: [f32; 3], vertical_speed: f32) -> bool {
        vertical_speed == 0.0 && (position[2] - self.floor_under(map, position)).abs() <= 1e-3
    }

    /// The height that a body at `position` would stand at: the ground, or the top of a block no
    /// more than a step above its feet.
    pub fn floor_under(&self, map: &Map, [x, y, z]: [f32; 3]) -> f32 {
        self.support(map, x, y, z + self.step_height)
    }

    /// Whether a body at `position` overlaps no block.
    pub fn fits(&self, map: &Map, position: [f32; 3]) -> bool {
        !map.blocks()
            .iter()
            .any(|block| self.overlaps(block, position))
    }

    /// Moves along one axis, all the way or not at all, and returns the distance.
    fn walk(&self, map: &Map, body: &mut Body, axis: usize, stride: f32) -> f32 {
        if stride == 0.0 {
            return 0.0;
        }
        let mut target = body.position;
        target[axis] = map.bounds().clamp(axis, target[axis] + stride);
        let Some(height) = self.height_after_move(map, body, target) else {
            return 0.0;
        };
        let distance = (target[axis] - body.position[axis]).abs();
        body.position = [target[0], target[1], height];
        distance
    }

    /// `None` if a slope or a block is in the way.
    fn height_after_move(&self, map: &Map, body: &Body, target: Vec3) -> Option<f32> {
        let [x, y, z] = body.position;
        let ground = map.ground(target[0], target[1]);
        let run = ((target[0] - x) + (target[1] - y)).abs();
        if ground - z > self.slope_limit * run + SLOPE_SLACK {
            return None;
        }

        // A block that the body is already in must not trap it there.
        let entered = |at: Vec3| {
            map.blocks().iter().filter(move |block| {
                self.overlaps(block, at) && !self.overlaps(block, body.position)
            })
        };
        let mut top = z;
        for block in entered(target) {
            let climbable = body.grounded && block.max[2] - z <= self.step_height;
            if !climbable {
                return None;
            }
            top = larger(top, block.max[2]);
        }
        if top > z && entered([target[0], target[1], top]).next().is_some() {
            return None;
        }
        Some(if body.grounded {
            larger(top, ground)
        } else {
            top
        })
    }

    fn follow_ground(&self, map: &Map, body: &mut Body, walked: f32) {
        let floor = self.floor_under(map, body.position);
        body.vertical_speed = 0.0;
        body.grounded = floor >= body.position[2] - (self.step_height + self.slope_limit * walked);
        if body.grounded {
            body.position[2] = floor;
        }
    }

    fn fall(&self, map: &Map, body: &mut Body, dt: f32) {
        let [x, y, z] = body.position;
        body.vertical_speed -= self.gravity * dt;
        let mut next = z + body.vertical_speed * dt;

        if body.vertical_speed > 0.0 {
            let head = z + self.capsule.height;
            let mut next_head = next + self.capsule.height;
            for block in map.blocks() {
                let ceiling = block.min[2];
                if ceiling >= head && ceiling < next_head && self.is_over(block, x, y) {
                    next_head = ceiling;
                    next = ceiling - self.capsule.height;
                    body.vertical_speed = 0.0;
                }
            }
        }

        let floor = self.support(map, x, y, larger(z, next));
        if next <= floor {
            next = floor;
            body.vertical_speed = 0.0;
            body.grounded = true;
        }
        body.position[2] = next;
    }

    /// The highest surface at (x, y), leaving out blocks whose top is above `limit`.
    fn support(&self, map: &Map, x: f32, y: f32, limit: f32) -> f32 {
        map.blocks()
            .iter()
            .filter(|block| block.max[2] <= limit && self.is_over(block, x, y))
            .fold(map.ground(x, y), |floor, block| larger(floor, block.max[2]))
    }

    fn is_over(&self, block: &Block, x: f32, y: f32) -> bool {
        block.planar_distance_squared(x, y) < self.capsule.radius * self.capsule.radius
    }

    /// Touching is not overlapping.
    fn overlaps(&self, block: &Block, [x, y, z]: Vec3) -> bool {
        block.min[2] < z + self.capsule.height && block.max[2] > z && self.is_over(block, x, y)
    }
}

impl Default for Motor {
    fn default() -> Self {
        Self {
            gravity: 20.0,
            jump_speed: 8.0,
            step_height: 0.4,
            slope_limit: 1.0,
            capsule: Capsule::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map::Terrain;
    use crate::physics::move_planar;

    const DT: f32 = 1.0 / 60.0;
    const EAST: [f32; 2] = [1.0, 0.0];

    /// A block across the way east, from `x` on.
    fn across(x: f32, bottom: f32, top: f32) -> Block {
        Block::new([x, -9.0, bottom], [20.0, 9.0, top])
    }

    fn with(blocks: impl IntoIterator<Item = Block>) -> Map {
        Map::default().with_blocks(blocks).unwrap()
    }

    fn walk(motor: &Motor, map: &Map, direction: [f32; 2], ticks: u32) -> Body {
        let mut body = Body::standing_at([0.0; 3]);
        for _ in 0..ticks {
            motor.step(map, &mut body, direction, false, 5.0, DT);
        }
        body
    }

    fn apex(motor: &Motor, map: &Map) -> f32 {
        let mut body = Body::standing_at([0.0; 3]);
        let heights = (0..200).map(|tick| {
            motor.step(map, &mut body, [0.0; 2], tick == 0, 5.0, DT);
            body.position[2]
        });
        let apex = heights.fold(0.0, f32::max);
        assert_eq!(body, Body::standing_at([0.0; 3]));
        apex
    }

    #[test]
    fn on_flat_ground_it_equals_planar_movement() {
        let map = Map::default();
        let (mut body, mut planar) = (Body::standing_at([0.0; 3]), [0.0; 2]);
        for tick in 0..600u16 {
            let direction = [
                libm::cosf(f32::from(tick) / 50.0),
                f32::from(tick % 7) / 6.0,
            ];
            Motor::default().step(&map, &mut body, direction, false, 5.0, DT);
            move_planar(&mut planar, direction, 5.0, DT, map.bounds(), false);
            assert_eq!(body.position, [planar[0], planar[1], 0.0]);
        }
    }

    #[test]
    fn a_jump_peaks_where_gravity_and_the_lowest_ceiling_allow() {
        let motor = Motor::default();
        assert!((apex(&motor, &Map::default()) - 1.533).abs() < 1e-3);
        let moon = Motor {
            gravity: 10.0,
            ..motor
        };
        assert!((apex(&moon, &Map::default()) - 3.133).abs() < 1e-3);
        let ceilings = with([across(-5.0, 2.31, 3.0), across(-5.0, 2.3, 3.0)]);
        assert_eq!(apex(&motor, &ceilings), 2.3 - 1.8);
    }

    #[test]
    fn stairs_are_climbed_up_to_the_first_tall_step() {
        let stairs = with([
            across(1.0, 0.0, 0.3),
            across(2.0, 0.0, 0.6),
            across(3.0, 0.0, 1.2),
        ]);
        let body = walk(&Motor::default(), &stairs, EAST, 120);
        assert_eq!(body.position[2], 0.6);
        assert!((2.5..=2.6).contains(&body.position[0]));
        let long_legs = Motor {
            step_height: 0.7,
            ..Motor::default()
        };
        assert_eq!(walk(&long_legs, &stairs, EAST, 120).position[2], 1.2);
    }

    #[test]
    fn a_step_is_refused_without_headroom_above_it() {
        let map = with([across(1.0, 0.0, 0.3), across(1.0, 2.0, 3.0)]);
        let [x, _, z] = walk(&Motor::default(), &map, EAST, 60).position;
        assert!(x <= 0.6, "{x} {z}");
        assert_eq!(z, 0.0);
    }

    #[test]
    fn a_body_walks_out_of_a_block_that_it_starts_in() {
        let map = with([Block::new([-1.0, -1.0, 0.0], [1.0, 1.0, 3.0])]);
        assert!(walk(&Motor::default(), &map, EAST, 60).position[0] > 4.9);
    }

    #[test]
    fn a_wall_stops_one_axis_and_the_other_slides() {
        let body = walk(
            &Motor::default(),
            &with([across(1.0, 0.0, 3.0)]),
            [0.6, 0.8],
            60,
        );
        assert!(body.position[0] <= 0.6);
        assert!(body.position[1] > 3.9);
    }

    #[test]
    fn ground_rising_along_y_is_climbed_up_to_the_slope_limit() {
        let rising = |top| {
            let terrain = Terrain::new([-5.0, 0.0], 10.0, 2, 2, vec![0.0, 0.0, top, top]);
            Map::default().with_terrain(terrain.unwrap())
        };
        let body = walk(&Motor::default(), &rising(10.0), [0.0, 1.0], 60);
        assert!(body.grounded);
        assert!((body.position[2] - 5.0).abs() < 1e-3);
        assert_eq!(
            walk(&Motor::default(), &rising(10.2), [0.0, 1.0], 60).position,
            [0.0; 3]
        );
    }

    #[test]
    fn grounded_can_be_told_from_a_snapshot_all_through_a_jump() {
        let (motor, map) = (Motor::default(), with([across(2.0, 0.0, 1.0)]));
        let mut body = Body::standing_at([0.0; 3]);
        for tick in 0..90 {
            motor.step(&map, &mut body, EAST, tick == 5, 5.0, DT);
            assert_eq!(
                motor.is_grounded(&map, body.position, body.vertical_speed),
                body.grounded
            );
        }
        assert_eq!(body.position[2], 1.0);
    }
}
