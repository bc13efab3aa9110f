//! A server's `Time<Virtual>` sets the pace of its ticks, and its clients are told of it.

use std::time::Duration;

use bevy::ecs::message::{MessageRegistry, ShouldUpdateMessages};
use bevy::prelude::*;

use crate::PlayerInput;
use crate::link::ServerLink;

/// The speeds that clients can follow.
const SLOWEST: f32 = 0.05;
const FASTEST: f32 = 4.0;
/// How many of the clients' messages a pause keeps at least, for readers in the fixed schedules.
const KEPT_MESSAGES: usize = 1024;

#[derive(Default)]
pub(super) struct Pace {
    /// What tickwire was last told. 0 is a pause.
    speed: Option<f32>,
    /// The real time since a pause's last turn.
    idle: Duration,
    /// The messages that this pause has written since Bevy last dropped old ones.
    written: usize,
}

impl Pace {
    /// Tells tickwire this frame's speed, and says whether a pause's next turn is due. A turn is a
    /// tick without the game's fixed schedules, which lets messages, joins and leaves go on.
    pub(super) fn follow<I: PlayerInput>(&mut self, world: &World, link: &ServerLink<I>) -> bool {
        let speed = world.resource::<Time<Virtual>>().effective_speed();
        if self.speed.replace(speed) != Some(speed) {
            link.with_world(|net| match speed > 0.0 {
                true => {
                    net.resume();
                    // It is out of range only in the frame that starts the server.
                    net.set_speed(speed).ok();
                }
                false => net.pause(),
            });
        }
        if speed > 0.0 {
            self.written = 0;
            return false;
        }
        let step = world.resource::<Time<Fixed>>().timestep();
        self.idle += world.resource::<Time<Real>>().delta();
        let is_due = self.idle >= step;
        if is_due {
            self.idle = Duration::ZERO;
        }
        is_due
    }

    /// Counts a turn's messages. Bevy drops old ones only after a fixed step, so they would pile up.
    pub(super) fn limit_messages(&mut self, world: &mut World, count: usize) {
        self.written += count;
        if self.written >= KEPT_MESSAGES {
            self.written = 0;
            world.resource_mut::<MessageRegistry>().should_update = ShouldUpdateMessages::Ready;
        }
    }
}

pub(crate) fn limit_speed(mut time: ResMut<Time<Virtual>>) {
    let asked = time.relative_speed();
    let speed = asked.clamp(SLOWEST, FASTEST);
    if asked > 0.0 && asked != speed {
        tracing::warn!("a server cannot run at a speed of {asked}, so it runs at {speed}");
        time.set_relative_speed(speed);
    }
}
