//! A bot that earns experience.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use tickwire::client::State;
use tickwire::prelude::*;
use tickwire::rpg::{Actor, Entity, Input, Kind, Rpg};

/// How often it strikes, or looks for prey.
const THINKING_INTERVAL: Duration = Duration::from_millis(250);
/// Well within an attack's reach.
const CLOSE_ENOUGH: f32 = 1.5;
/// A mob counts as up to this much farther than it is. Bots that all took the nearest would gather
/// in one pack, in which few ever get a kill.
const WHIM: u64 = 40;

#[derive(Default)]
pub(super) struct Hunt {
    taste: RandomState,
    prey: Option<NetId>,
    next_thought: Option<Instant>,
}

impl Hunt {
    /// The input that goes for a mob nearby, if one is in view.
    pub(super) fn input(
        &mut self,
        client: &Client<Rpg>,
        own: [f32; 3],
        now: Instant,
    ) -> Option<Input> {
        let offset = |entity: &Entity| {
            let is_prey = |actor: &&Actor| actor.kind == Kind::Mob && !actor.is_dead();
            let mob = entity.actor().filter(is_prey)?;
            Some([0, 1].map(|axis| mob.position[axis] - own[axis]))
        };
        let way_to = |prey: Option<NetId>| offset(&client.entity(prey?)?);
        let thinks = client.state() == State::InWorld && self.next_thought <= Some(now);
        if thinks {
            self.next_thought = Some(now + THINKING_INTERVAL);
        }
        if thinks && way_to(self.prey).is_none() {
            let mobs = client.entities().filter_map(|drawn| {
                let (id, [x, y]) = (drawn.id.net_id()?, offset(&drawn.state)?);
                Some((x.hypot(y) as u64 + self.taste.hash_one(id) % WHIM, id))
            });
            self.prey = mobs.min().map(|(_, id)| id);
        }
        let [x, y] = way_to(self.prey)?;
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
