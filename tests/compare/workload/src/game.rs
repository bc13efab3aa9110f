//! Players who wander in a walled square.

use std::f32::consts::{PI, TAU};

use serde::{Deserialize, Serialize};

use crate::{HYSTERESIS, IN_VIEW, INPUT_HZ, RADIUS, TICK_HZ};

const DT: f32 = 1.0 / TICK_HZ as f32;
const TOP_SPEED: f32 = 6.0;
const TOP_TURN: f32 = 2.5;
/// The share of the way to the wanted velocity that a body goes in a tick.
const GRIP: f32 = 0.15;
const TICKS_BETWEEN_WOUNDS: u64 = 2 * TICK_HZ as u64;

/// A stick: how hard to turn, and how fast to go.
pub type Input = [i8; 2];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Body {
    pub position: [f32; 3],
    pub velocity: [f32; 3],
    pub facing: f32,
    pub hp: u8,
}

/// A body at the precision that every library sends: 1 cm, 1 cm/s and 1/256 of a turn.
#[derive(Serialize, Deserialize)]
pub struct Packed([i16; 3], [i16; 3], u8, u8);

impl From<Body> for Packed {
    fn from(body: Body) -> Self {
        let centi = |vector: [f32; 3]| vector.map(|value| (value * 100.0).round() as i16);
        let facing = (body.facing / TAU * 256.0).round() as i32 as u8;
        Self(centi(body.position), centi(body.velocity), facing, body.hp)
    }
}

impl From<Packed> for Body {
    fn from(Packed(position, velocity, facing, hp): Packed) -> Self {
        let metres = |vector: [i16; 3]| vector.map(|value| f32::from(value) / 100.0);
        Self {
            position: metres(position),
            velocity: metres(velocity),
            facing: f32::from(facing as i8) / 256.0 * TAU,
            hp,
        }
    }
}

impl Body {
    pub fn is_moving(&self) -> bool {
        self.velocity[0].hypot(self.velocity[1]) > 0.5
    }

    /// Changes the `nth` player's health every two seconds. Only the server does this.
    pub fn wound(&mut self, nth: usize, tick: u64) {
        if (tick + nth as u64).is_multiple_of(TICKS_BETWEEN_WOUNDS) {
            self.hp = self.hp.checked_sub(7).unwrap_or(100);
        }
    }
}

/// A walled square around the origin.
#[derive(Clone, Copy, Debug)]
pub struct Arena {
    pub half_side: f32,
}

impl Arena {
    /// Of the size at which each of `players` sees [`IN_VIEW`] others, walls considered.
    pub fn for_players(players: usize) -> Self {
        // The chance that two points of a unit square are within `t` of each other.
        let near = |t: f32| PI * t * t - 8.0 / 3.0 * t.powi(3) + t.powi(4) / 2.0;
        let wanted = IN_VIEW / (players as f32 - 1.0);
        let mut tries = (1..=1000).map(|nth| nth as f32 / 1000.0);
        let t = tries.find(|t| near(*t) >= wanted).unwrap_or(1.0);
        Self {
            half_side: RADIUS * (1.0 + HYSTERESIS / 2.0) / t / 2.0,
        }
    }

    pub fn spawn(&self, nth: usize) -> Body {
        let mut random = Random(nth as u64 * 2 + 1);
        let mut place = || random.between(-self.half_side, self.half_side);
        Body {
            position: [place(), place(), 0.0],
            velocity: [0.0; 3],
            facing: random.between(-PI, PI),
            hp: 100,
        }
    }

    /// One tick. Walls reflect, which keeps the density even.
    pub fn step(&self, body: &mut Body, [turn, pace]: Input) {
        body.facing += f32::from(turn) / 127.0 * TOP_TURN * DT;
        let (sin, cos) = body.facing.sin_cos();
        let speed = f32::from(pace) / 127.0 * TOP_SPEED;
        for (axis, heading, mirror) in [(0, cos, PI), (1, sin, 0.0)] {
            body.velocity[axis] += (heading * speed - body.velocity[axis]) * GRIP;
            body.position[axis] += body.velocity[axis] * DT;
            let position = body.position[axis];
            if position.abs() > self.half_side && position * heading > 0.0 {
                body.velocity[axis] = -body.velocity[axis];
                body.facing = mirror - body.facing;
            }
        }
        body.facing = (body.facing + PI).rem_euclid(TAU) - PI;
    }
}

/// A thumb on a stick: it picks a new place about once a second, and is never quite still.
#[derive(Debug)]
pub struct Wanderer {
    random: Random,
    aim: Input,
    frames_left: u32,
    tremor: i8,
}

impl Wanderer {
    pub fn new(nth: usize) -> Self {
        Self {
            random: Random(nth as u64 * 2),
            aim: [0; 2],
            frames_left: 0,
            tremor: 1,
        }
    }

    /// Nearly always differs from the last, so that a server can count those that took effect.
    pub fn next_input(&mut self) -> Input {
        if self.frames_left == 0 {
            let turn = self.random.between(-1.0, 1.0).powi(3) * 120.0;
            self.aim = [turn as i8, self.random.between(50.0, 127.0) as i8];
            self.frames_left = (self.random.between(0.3, 1.7) * INPUT_HZ as f32) as u32;
        }
        self.frames_left -= 1;
        self.tremor = (self.tremor + 3) % 5;
        [self.aim[0] + self.tremor - 2, self.aim[1]]
    }
}

/// SplitMix64.
#[derive(Debug)]
struct Random(u64);

impl Random {
    fn between(&mut self, low: f32, high: f32) -> f32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = self.0;
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        low + (high - low) * ((bits ^ bits >> 31) >> 40) as f32 / (1 << 24) as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn under_one_input_in_a_thousand_repeats_the_last() {
        let mut wanderer = Wanderer::new(3);
        let inputs = Vec::from_iter((0..10_000).map(|_| wanderer.next_input()));
        let repeats = inputs.windows(2).filter(|pair| pair[0] == pair[1]);
        assert!(repeats.count() < 10);
    }
}
