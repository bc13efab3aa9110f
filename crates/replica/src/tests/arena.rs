//! A small game that uses every part of the contract.

use std::sync::Arc;

use tickwire_delta::Delta;
use tickwire_game::{Game, NetId, StepContext, TickRate};

use crate::internal::Realm;
use crate::{PlayerId, Refusal, Rules, World, WorldConfig};

#[derive(Debug)]
pub(super) struct Arena;

#[derive(Clone, Debug, Default, PartialEq, Delta)]
pub(super) struct Input {
    #[delta(range = -1.0..=1.0, step = 1.0 / 128.0)]
    pub(super) stick: [f32; 2],
    pub(super) shots: u8,
    pub(super) note: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Delta)]
pub(super) enum Thing {
    Body(Body),
    Shot {
        #[delta(step = 1.0 / 256.0)]
        position: [f32; 3],
        ticks_left: u8,
    },
    /// Has no position, and can be larger than a packet.
    Sign(Vec<u8>),
}

#[derive(Clone, Debug, Default, PartialEq, Delta)]
pub(super) struct Body {
    #[delta(step = 1.0 / 256.0)]
    pub(super) position: [f32; 3],
    pub(super) health: u32,
    pub(super) target: Option<NetId>,
    #[delta(owner_only)]
    pub(super) gold: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Delta)]
pub(super) struct Board {
    pub(super) score: u32,
    pub(super) banner: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Delta)]
pub(super) enum Event {
    Bang,
    Numbered(u32),
    Hit(NetId),
}

#[derive(Clone, Copy, Debug, Default, Delta)]
pub(super) enum Role {
    #[default]
    Watcher,
    Fighter,
    Cheat,
}

impl Game for Arena {
    type Input = Input;
    type Entity = Thing;
    type Global = Board;
    type Event = Event;
    type Command = u32;
    type Reply = u32;
    type Push = u32;
    type JoinData = Role;

    fn step(&self, thing: &mut Thing, input: &Input, context: &mut StepContext<'_, Self>) {
        let Thing::Body(Body { position, .. }) = thing else {
            return;
        };
        position[0] += input.stick[0] * 0.1;
        position[1] += input.stick[1] * 0.1;
        for _ in 0..input.shots {
            context.effect(Event::Bang);
            context.spawn(Thing::Shot {
                position: *position,
                ticks_left: 10,
            });
        }
    }

    fn step_spawned(&self, thing: &mut Thing, context: &mut StepContext<'_, Self>) {
        if let Thing::Shot {
            position,
            ticks_left,
        } = thing
        {
            position[0] += 1.0;
            *ticks_left -= 1;
            if *ticks_left == 0 {
                context.despawn();
            }
        }
    }

    fn position(thing: &Thing) -> Option<[f32; 3]> {
        match thing {
            Thing::Body(Body { position, .. }) | Thing::Shot { position, .. } => Some(*position),
            Thing::Sign(_) => None,
        }
    }

    fn take_actions(from: &mut Input, into: &mut Input) {
        into.shots += std::mem::take(&mut from.shots);
    }
}

/// Reports the hooks that ran as broadcasts of these numbers.
pub(super) struct Referee;

pub(super) const HELD: u32 = 1;
pub(super) const BACK: u32 = 2;
/// Plus the number of entities that the leaver still controls.
pub(super) const LEFT: u32 = 10;

impl Rules<Arena> for Referee {
    fn join(
        &mut self,
        world: &mut World<Arena>,
        player: PlayerId,
        role: &Role,
    ) -> Result<(), Refusal> {
        if !matches!(role, Role::Watcher) {
            world.spawn_for(player, body(0.0));
        }
        match role {
            Role::Cheat => Err("banned".into()),
            _ => Ok(()),
        }
    }

    fn disconnected(&mut self, world: &mut World<Arena>, _: PlayerId) {
        world.broadcast(HELD).ok();
    }

    fn reconnected(&mut self, world: &mut World<Arena>, _: PlayerId) {
        world.broadcast(BACK).ok();
    }

    fn leave(&mut self, world: &mut World<Arena>, player: PlayerId) {
        world
            .broadcast(LEFT + world.player(player).unwrap().controlled().len() as u32)
            .ok();
    }

    fn command(
        &mut self,
        world: &mut World<Arena>,
        _: PlayerId,
        points: u32,
    ) -> Result<u32, Refusal> {
        world.global_mut().score += points;
        Ok(world.global().score)
    }

    fn unreliable_command(&mut self, world: &mut World<Arena>, player: PlayerId, number: u32) {
        world.push_unreliable(player, number).ok();
    }
}

pub(super) fn realm(config: WorldConfig) -> Realm<Arena> {
    Realm::new(
        Arc::new(Arena),
        Box::new(Referee),
        TickRate::default(),
        config,
    )
}

pub(super) fn body(x: f32) -> Thing {
    body_at([x, 0.0, 0.0])
}

pub(super) fn body_at(position: [f32; 3]) -> Thing {
    Thing::Body(Body {
        position,
        ..Body::default()
    })
}

pub(super) fn shooting(shots: u8) -> Input {
    Input {
        shots,
        ..Input::default()
    }
}

impl Thing {
    pub(super) fn body(&self) -> &Body {
        match self {
            Self::Body(body) => body,
            other => panic!("{other:?} is no body"),
        }
    }
}

impl World<Arena> {
    pub(super) fn body(&mut self, id: NetId) -> &mut Body {
        match self.entity_mut(id) {
            Some(Thing::Body(body)) => body,
            other => panic!("{other:?} is no body"),
        }
    }
}
