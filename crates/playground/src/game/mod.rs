//! The game. Nothing here draws, so all of it runs in the simulator.

mod data;
pub(crate) mod map;
#[cfg(not(target_family = "wasm"))]
mod rules;
#[cfg(test)]
mod tests;

use macroquad::math::Vec2;
use tickwire::predict::Scene;
use tickwire::prelude::*;

pub(crate) use self::data::{
    Bolt, ChatLine, Command, Controls, Happening, Pilot, SLOTS, Score, Scores, Ship, Slot, Thing,
};
#[cfg(not(target_family = "wasm"))]
pub(crate) use self::rules::Deathmatch;

const TOP_SPEED: f32 = 9.0;
/// The share of the gap to the wanted velocity that closes in a second.
const AGILITY: f32 = 7.0;
const BOLT_SPEED: f32 = 20.0;
const BOLT_RELOAD_TICKS: u8 = 11;
const BEAM_RELOAD_TICKS: u8 = 100;

/// What both ends run: flying and firing. Who is hit is for [`Deathmatch`] to say.
pub(crate) struct Arena;

impl Game for Arena {
    type Input = Controls;
    type Entity = Thing;
    type Global = Scores;
    type Event = Happening;
    type Command = Command;
    type Reply = ();
    type Push = ChatLine;
    type JoinData = Pilot;

    fn step(&self, thing: &mut Thing, controls: &Controls, context: &mut StepContext<'_, Self>) {
        if let Some(ship) = thing.as_ship_mut().filter(|ship| ship.is_alive()) {
            fly(ship, controls, context.dt());
            fire(ship, controls, context);
        }
    }

    fn step_spawned(&self, thing: &mut Thing, context: &mut StepContext<'_, Self>) {
        let Thing::Bolt(bolt) = thing else { return };
        let position = Vec2::from(bolt.position) + Vec2::from(bolt.velocity) * context.dt();
        bolt.position = position.into();
        if map::clearance(position) < 0.0 {
            context.despawn();
        }
    }

    fn position(thing: &Thing) -> Option<[f32; 3]> {
        Some(thing.position().extend(0.0).into())
    }
}

/// The client's own ship, as it is drawn in this frame.
pub(crate) fn own_ship(client: &Client<Arena>) -> Option<(NetId, Ship)> {
    ship_in(client.scene()?)
}

/// The same for the player whose scene this is, in play or in a recording.
pub(crate) fn ship_in(scene: &Scene<Arena>) -> Option<(NetId, Ship)> {
    let id = scene.controlled().next()?;
    Some((id, scene.entity(id)?.as_ship()?.clone()))
}

fn fly(ship: &mut Ship, controls: &Controls, dt: f32) {
    let wanted = Vec2::from(controls.thrust).clamp_length_max(1.0) * TOP_SPEED;
    let mut velocity = Vec2::from(ship.velocity).lerp(wanted, AGILITY * dt);
    // A ship that comes to rest costs no bytes, and one that only ever slows down would.
    if wanted == Vec2::ZERO && velocity.length() < 0.05 {
        velocity = Vec2::ZERO;
    }
    let (position, velocity) = map::slide(
        Vec2::from(ship.position) + velocity * dt,
        velocity,
        Ship::RADIUS,
    );
    ship.position = position.into();
    ship.velocity = velocity.into();
    ship.aim = controls.aim;
}

fn fire(ship: &mut Ship, controls: &Controls, context: &mut StepContext<'_, Arena>) {
    ship.bolt_reload = ship.bolt_reload.saturating_sub(1);
    ship.beam_reload = ship.beam_reload.saturating_sub(1);
    if controls.bolts && ship.bolt_reload == 0 {
        ship.bolt_reload = BOLT_RELOAD_TICKS;
        context.spawn(Thing::Bolt(Bolt {
            position: ship.muzzle().into(),
            velocity: (ship.facing() * BOLT_SPEED).into(),
            slot: ship.slot,
        }));
    }
    if controls.beam.is_pressed() && ship.beam_reload == 0 {
        ship.beam_reload = BEAM_RELOAD_TICKS;
        let (from, to) = ship.line_of_fire();
        context.effect(Happening::Beam {
            from: from.into(),
            to: to.into(),
            slot: ship.slot,
        });
    }
}
