//! A game with a jump and a gun, and a world to run it in.

use std::collections::BTreeMap;
use std::mem::take;

use tickwire_delta::Delta;
use tickwire_game::{Game, NetId, StepContext, WorldView};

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
}

#[derive(Clone, Debug, Default, PartialEq, Delta)]
pub(crate) struct Thing {
    pub(crate) position: [f32; 3],
    #[delta(angle)]
    pub(crate) facing: f32,
    pub(crate) climb: f32,
    pub(crate) stunned: bool,
    pub(crate) jumps: u32,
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

#[derive(Clone, Default)]
pub(crate) struct World(pub(crate) BTreeMap<NetId, Thing>);

impl WorldView<Yard> for World {
    fn global(&self) -> &u32 {
        &0
    }

    fn entity(&self, id: NetId) -> Option<&Thing> {
        self.0.get(&id)
    }

    fn slot_count(&self) -> usize {
        self.0.len()
    }

    fn slot(&self, slot: usize) -> Option<(NetId, &Thing)> {
        self.0.iter().nth(slot).map(|(id, thing)| (*id, thing))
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
