//! A game with a jump and a gun.

use std::mem::take;

use tickwire_delta::{Delta, View};
use tickwire_game::{Game, StepContext};
use tickwire_replica::classic::{ClassicAdapter, EntityRecord, InputRecord};
use tickwire_replica::{PlayerId, Refusal, Rules, World};

pub(crate) const SPEED: f32 = 5.0;
pub(crate) const STEP: f32 = SPEED / 60.0;
pub(crate) const BULLET_SPEED: f32 = 20.0;

pub(crate) struct Yard;

#[derive(Clone, Debug, Default, PartialEq, Delta)]
pub(crate) struct Input {
    #[delta(step = 1.0 / 4096.0)]
    pub(crate) direction: [f32; 2],
    pub(crate) jump: bool,
    pub(crate) fire: bool,
    /// Held, and moves nothing.
    pub(crate) crouch: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Delta)]
pub(crate) struct Thing {
    pub(crate) position: [f32; 3],
    #[delta(angle)]
    pub(crate) facing: f32,
    pub(crate) climb: f32,
    pub(crate) stunned: bool,
    pub(crate) jumps: u32,
    pub(crate) crouching: bool,
    pub(crate) crouches: u32,
}

impl Input {
    pub(crate) fn toward(x: f32, y: f32) -> Self {
        Self {
            direction: [x, y],
            ..Self::default()
        }
    }
}

impl Thing {
    pub(crate) fn at(x: f32) -> Self {
        Self {
            position: [x, 0.0, 0.0],
            ..Self::default()
        }
    }
}

impl Game for Yard {
    type Input = Input;
    type Entity = Thing;
    type Global = u32;
    type Event = u32;
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, thing: &mut Thing, input: &Input, context: &mut StepContext<'_, Self>) {
        if thing.stunned {
            return;
        }
        let [x, y, z] = &mut thing.position;
        *x += input.direction[0] * SPEED * context.dt();
        *y += input.direction[1] * SPEED * context.dt();
        if input.jump {
            thing.climb = 8.0;
            thing.jumps += 1;
            context.effect(thing.jumps);
        }
        thing.climb -= 20.0 * context.dt();
        *z += thing.climb * context.dt();
        if *z <= 0.0 {
            (*z, thing.climb) = (0.0, 0.0);
        }
        thing.crouches += u32::from(input.crouch && !thing.crouching);
        thing.crouching = input.crouch;
        if input.fire {
            context.spawn(thing.clone());
        }
    }

    fn step_spawned(&self, bullet: &mut Thing, context: &mut StepContext<'_, Self>) {
        bullet.position[0] += BULLET_SPEED * context.dt();
    }

    fn position(thing: &Thing) -> Option<[f32; 3]> {
        Some(thing.position)
    }

    fn take_actions(from: &mut Input, into: &mut Input) {
        into.jump |= take(&mut from.jump);
        into.fire |= take(&mut from.fire);
    }
}

impl Rules<Yard> for Yard {
    fn join(&mut self, world: &mut World<Yard>, player: PlayerId, (): &()) -> Result<(), Refusal> {
        world.spawn_for(player, Thing::default());
        Ok(())
    }
}

/// It leaves out the count of jumps.
impl ClassicAdapter<Yard> for Yard {
    fn write_entity(&self, thing: &Thing, _: View, record: &mut EntityRecord) -> bool {
        (record.position, record.velocity[2]) = (thing.position, thing.climb);
        true
    }

    fn read_entity(&self, record: &EntityRecord) -> Option<Thing> {
        Some(Thing {
            position: record.position,
            climb: record.velocity[2],
            ..Thing::default()
        })
    }

    fn overlay(&self, predicted: &mut Thing, received: &Thing) {
        (predicted.position, predicted.climb) = (received.position, received.climb);
    }

    fn omits_global_and_join_data(&self) -> bool {
        true
    }

    fn write_input(&self, input: &Input) -> InputRecord {
        let mut record = InputRecord::default();
        (record.direction, record.jump) = (input.direction, input.jump);
        record.ability = u32::from(input.fire) | u32::from(input.crouch) << 1;
        record
    }

    fn read_input(&self, record: &InputRecord, _: &Input) -> Input {
        Input {
            direction: record.direction,
            jump: record.jump,
            fire: record.ability & 1 != 0,
            crouch: record.ability & 2 != 0,
        }
    }
}

pub(crate) fn distance(a: &Thing, b: &Thing) -> f32 {
    let squares = a
        .position
        .iter()
        .zip(b.position)
        .map(|(a, b)| (a - b).powi(2));
    squares.sum::<f32>().sqrt()
}

/// A circle of radius 6.
pub(crate) fn circle(time: f64) -> Input {
    let (sin, cos) = (time * 5.0 / 6.0).sin_cos();
    Input::toward(cos as f32, sin as f32)
}

/// A second of running, then a second of standing.
pub(crate) fn start_stop(time: f64) -> Input {
    Input::toward(if time % 2.0 < 1.0 { 1.0 } else { 0.0 }, 0.0)
}
