use std::f32::consts::{PI, TAU};
use std::ops::Range;

use crate::Input;
use crate::random::Random;

/// A seeded script that walks a bot about like a restless player.
///
/// It never stops. About once a second it chooses, at even odds, to go straight or to turn at up
/// to 2.5 radians a second, and it jumps about every 13 seconds.
#[derive(Clone, Debug)]
pub struct Wander {
    random: Random,
    home: [f32; 2],
    radius: f32,
    heading: f32,
    turn_rate: f32,
    /// Seconds until the next choice.
    leg: f32,
}

const FASTEST_TURN: f32 = 2.5;
const LEG_SECONDS: Range<f32> = 0.3..2.0;
const JUMPS_PER_SECOND: f32 = 1.0 / 13.0;
/// The room that a player needs to turn back at the fastest rate, with some to spare.
const TURNING_ROOM: f32 = 3.0;
/// How far off the way home a bot may head once it has turned back, in radians.
const HOMEWARD: f32 = 0.8;

impl Wander {
    /// A script that keeps within `radius` of `home`, and walks there first if it starts outside.
    /// At the default speed a radius under 6 is too tight to keep to.
    pub fn new(seed: u64, home: [f32; 2], radius: f32) -> Self {
        let mut random = Random::new(seed);
        let heading = random.between(-PI..PI);
        Self {
            random,
            home,
            radius,
            heading,
            turn_rate: 0.0,
            leg: 0.0,
        }
    }

    /// The input for a bot at `position`, `dt` seconds after the previous one.
    pub fn input(&mut self, position: [f32; 3], dt: f32) -> Input {
        let dt = if dt > 0.0 { dt.min(0.25) } else { 0.0 };
        self.leg -= dt;
        if self.leg <= 0.0 {
            self.leg = self.random.between(LEG_SECONDS);
            let turns = self.random.chance(0.5);
            self.turn_rate = if turns {
                self.random.between(-FASTEST_TURN..FASTEST_TURN)
            } else {
                0.0
            };
        }
        if let Some(off_course) = self.angle_to_home_if_far(position) {
            let turning_away = off_course * self.turn_rate < 0.0;
            if off_course.abs() > HOMEWARD {
                self.turn_rate = FASTEST_TURN.copysign(off_course);
            } else if turning_away {
                self.turn_rate = 0.0;
            }
        }
        self.heading = libm::remainderf(self.heading + self.turn_rate * dt, TAU);

        let (sin, cos) = libm::sincosf(self.heading);
        Input {
            jump: self.random.chance(JUMPS_PER_SECOND * dt).into(),
            ..Input::walk([cos, sin])
        }
    }

    fn angle_to_home_if_far(&self, [x, y, _]: [f32; 3]) -> Option<f32> {
        let (dx, dy) = (self.home[0] - x, self.home[1] - y);
        ((dx * dx + dy * dy).sqrt() > self.radius - TURNING_ROOM)
            .then(|| libm::remainderf(libm::atan2f(dy, dx) - self.heading, TAU))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DT: f32 = 1.0 / 60.0;

    /// The inputs of a walk at the default speed from the origin, and the position after each.
    fn walk(mut wander: Wander, seconds: usize) -> impl Iterator<Item = (Input, [f32; 3])> {
        let mut position = [0.0; 3];
        (0..seconds * 60).map(move |_| {
            let input = wander.input(position, DT);
            position[0] += input.direction[0] * 5.0 * DT;
            position[1] += input.direction[1] * 5.0 * DT;
            (input, position)
        })
    }

    #[test]
    fn it_keeps_within_its_radius() {
        for (seed, radius) in (0..12).zip([6.0, 10.0, 24.0].into_iter().cycle()) {
            let walk = walk(Wander::new(seed, [0.0; 2], radius), 120);
            let farthest = walk.map(|(_, [x, y, _])| x.hypot(y)).fold(0.0, f32::max);
            assert!(
                (radius - 3.0..=radius).contains(&farthest),
                "{farthest} of {radius}"
            );
        }
    }

    #[test]
    fn it_walks_to_a_distant_home() {
        let (_, [x, y, _]) = walk(Wander::new(1, [200.0, -100.0], 10.0), 55)
            .last()
            .unwrap();
        assert!((x - 200.0).hypot(y + 100.0) <= 10.0);
    }

    #[test]
    fn in_the_open_it_turns_half_the_time_and_sometimes_jumps() {
        let inputs: Vec<_> = walk(Wander::new(2, [0.0; 2], f32::INFINITY), 1300)
            .map(|(input, _)| input)
            .collect();
        let turning = inputs
            .windows(2)
            .filter(|pair| pair[0].direction != pair[1].direction)
            .count();
        assert!((45..=55).contains(&(turning * 100 / inputs.len())));
        assert!(
            (75..=125).contains(
                &inputs
                    .iter()
                    .filter(|input| input.jump.is_pressed())
                    .count()
            )
        );
    }
}
