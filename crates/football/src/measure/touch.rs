//! The time from a player's touching the ball on screen to the ball's reacting there.

use std::time::Duration;

use rapier2d::math::Vector;
use tickwire::prelude::*;

use crate::game::{BALL_RADIUS, Football, PLAYER_RADIUS, ball, own_body};

/// The gap, in metres, within which the two touch, and beyond which a new touch can begin.
const TOUCHING: f32 = 0.02;
const APART: f32 = 0.2;
/// The least speed at which the player runs into the ball, and that the ball has to gain from it.
const IMPACT: f32 = 1.0;
/// A ball that has not reacted by then counts as having taken this long.
const PATIENCE: Duration = Duration::from_secs(1);

/// Watches one client's frames.
#[derive(Default)]
pub(super) struct Touches {
    /// The last frame's time, and where it drew the player and the ball.
    last: Option<(Duration, Vector, Vector)>,
    /// How the ball moved into that frame.
    velocity: Vector,
    is_apart: bool,
    touch: Option<Touch>,
}

struct Touch {
    at: Duration,
    normal: Vector,
    /// The ball's speed along the normal before it.
    speed: f32,
}

impl Touches {
    /// Gives the ticks since a touch, in the frame in which the ball reacts to it.
    pub(super) fn watch(&mut self, time: Duration, client: &Client<Football>) -> Option<f64> {
        let (me, ball) = (
            Vector::from(own_body(client)?.position),
            Vector::from(ball(client)?.position),
        );
        let (then, old_me, old_ball) = self.last.replace((time, me, ball))?;
        let frame = (time - then).as_secs_f32();
        let velocity = (ball - old_ball) / frame;
        let before = std::mem::replace(&mut self.velocity, velocity);

        let (normal, distance) = (ball - me).normalize_and_length();
        let gap = distance - PLAYER_RADIUS - BALL_RADIUS;
        if gap <= TOUCHING && std::mem::take(&mut self.is_apart) {
            let (own, speed) = (((me - old_me) / frame).dot(normal), before.dot(normal));
            if own > IMPACT && own - speed > IMPACT {
                self.touch.get_or_insert(Touch {
                    at: time,
                    normal,
                    speed,
                });
            }
        }
        self.is_apart |= gap > APART;

        let touch = (self.touch).take_if(|it| {
            velocity.dot(it.normal) > it.speed + IMPACT || time >= it.at + PATIENCE
        })?;
        Some((time - touch.at).as_secs_f64() * f64::from(client.scene()?.tick_rate().hz()))
    }
}
