//! A computer player. It is an ordinary client, and goes by what that draws.

use std::time::Duration;

use rapier2d::math::Vector;
use tickwire::prelude::*;

use crate::game::{
    Body, Controls, Football, GOAL, KICK_REACH, Kind, PITCH, Phase, Ready, ball, own_body,
};

/// How often it looks at the pitch and moves its stick.
const REACTION: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Bot {
    next_look: Duration,
}

impl Bot {
    /// Plays the frame at `time`, before the client's update.
    pub(crate) fn play(&mut self, time: Duration, client: &mut Client<Football>) {
        while client.poll_event().is_some() {}
        let Some((me, ball)) = own_body(client).zip(ball(client)) else {
            return;
        };
        if time < self.next_look {
            return;
        }
        self.next_look = time + REACTION;
        let in_lobby = client
            .global()
            .is_some_and(|game| game.phase == Phase::Lobby);
        if in_lobby
            && matches!(
                me.kind,
                Kind::Player {
                    is_ready: false,
                    ..
                }
            )
        {
            // One that is lost or refused is sent again at the next look.
            client.command(&Ready(true)).ok();
        }
        // Each sways at a pace of its own, so that two do not mirror each other for ever.
        let number = client.controlled().next().map_or(0, NetId::index);
        let sway = (time.as_secs_f32() * (0.7 + 0.13 * (number % 8) as f32)).sin();
        let controls = if in_lobby {
            Controls::default()
        } else {
            decide(client, &me, &ball, sway)
        };
        client.set_input(controls);
    }
}

/// The player who is nearest to the ball attacks, and the others fall back toward their goal.
/// `sway`, from -1 to 1, is where in the goal's mouth it aims, and to which side it defends.
fn decide(client: &Client<Football>, me: &Body, ball: &Body, sway: f32) -> Controls {
    let here = Vector::from(me.position);
    let target = Vector::from(ball.position) + Vector::from(ball.velocity) * 0.2;
    let forward = me.side().map_or(1.0, |side| side.forward());
    let goal = Vector::new(forward * PITCH[0], sway * GOAL[0]);
    let within = |reach: f32| {
        let others = client.entities().filter(|it| !it.controlled);
        let near = others.filter(move |it| target.distance(it.state.position.into()) < reach);
        near.filter_map(|it| it.state.side())
    };
    let rank = within(target.distance(here))
        .filter(|side| Some(*side) == me.side())
        .count();
    let is_pressed = within(2.0).any(|side| Some(side) != me.side());

    let (aim, to_ball) = ((goal - target).normalize_or_zero(), target - here);
    let alignment = to_ball.normalize_or_zero().dot(aim);
    let is_at_boards = (Vector::from(PITCH) - target.abs()).min_element() < 1.0;
    let aside = aim.perp() * aim.perp().dot(to_ball).signum();
    let run = match rank {
        0 if alignment > 0.7 || (is_at_boards && alignment > -0.5) => to_ball.normalize_or_zero(),
        // It goes round the ball, to get behind it.
        0 => to_ball - aim * 1.2 - aside * (0.7 - alignment),
        _ => target.lerp(-goal, 0.3 * rank as f32) + Vector::Y * sway * 3.5 - here,
    };
    // It dribbles until it can shoot, or has to get the ball away.
    let is_shot = alignment > 0.8 && target.distance(goal) < 13.0;
    let is_clearance = is_at_boards || (is_pressed && alignment > 0.0);
    let is_in_reach = here.distance(ball.position.into()) < KICK_REACH;
    Controls {
        run: run.clamp_length_max(1.0).into(),
        kick: (is_in_reach && (is_shot || is_clearance)).into(),
    }
}
