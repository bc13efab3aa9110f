//! A bot that earns experience.

use std::time::{Duration, Instant};

use tickwire::prelude::*;
use tickwire::rpg::{Actor, Entity, Input, Kind, Rpg};

/// How often it looks for the nearest mob, and strikes.
const THINKING_INTERVAL: Duration = Duration::from_millis(250);
/// Well within an attack's reach.
const CLOSE_ENOUGH: f32 = 1.5;

#[derive(Default)]
pub(super) struct Hunt {
    prey: Option<NetId>,
    last_thought: Option<Instant>,
}

impl Hunt {
    /// The input that goes for the nearest mob, if one is in view.
    pub(super) fn input(
        &mut self,
        client: &Client<Rpg>,
        own: [f32; 3],
        now: Instant,
    ) -> Option<Input> {
        let offset = |mob: &Actor| [0, 1].map(|axis| mob.position[axis] - own[axis]);
        let thinks = self
            .last_thought
            .is_none_or(|last| now - last >= THINKING_INTERVAL);
        if thinks {
            let mobs = client.entities().filter_map(|drawn| {
                let [x, y] = offset(living_mob(&drawn.state)?);
                Some((drawn.id.net_id()?, x.hypot(y)))
            });
            self.prey = mobs.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(id, _)| id);
            self.last_thought = Some(now);
        }
        let [x, y] = offset(living_mob(&client.entity(self.prey?)?)?);
        let distance = x.hypot(y);
        let direction = match distance > CLOSE_ENOUGH {
            true => [x / distance, y / distance],
            false => [0.0; 2],
        };
        Some(Input {
            attack: self.prey.filter(|_| thinks).into(),
            ..Input::walk(direction)
        })
    }
}

fn living_mob(entity: &Entity) -> Option<&Actor> {
    entity
        .actor()
        .filter(|actor| actor.kind == Kind::Mob && !actor.is_dead())
}
