//! Mobs, which move by the same inputs and the same step as players.

use std::sync::Arc;

use tickwire_game::NetId;

use super::combat::{REACH, is_targetable};
use super::{RpgRules, World, actor, actor_mut};
use crate::content::StatId;
use crate::vector::{planar_distance_squared, sub};
use crate::{Actor, Input, Kind, Wander};

const HEALTH: i32 = 60;
const ATTACK: i32 = 5;
const SPEED: f32 = 2.5;
const ROAMING_RADIUS: f32 = 8.0;
/// A mob gives up on an enemy that is this far from its home.
const CHASING_RADIUS: f32 = 20.0;

/// One of the world's mobs, and after its death the next. It wanders until it is hurt, then fights back.
#[derive(Debug)]
pub(super) struct Mob {
    id: Option<NetId>,
    home: [f32; 3],
    wander: Wander,
    enemy: Option<NetId>,
}

impl RpgRules {
    /// Replaces the mobs that are gone, moves every mob, and adds their attacks to `orders`.
    pub(super) fn move_mobs(&mut self, world: &mut World, orders: &mut Vec<(NetId, Input)>) {
        while self.mobs.len() < self.config.mobs {
            let home = self.place(world.game(), self.config.mob_spread);
            let wander = Wander::new(self.random.seed(), [home[0], home[1]], ROAMING_RADIUS);
            self.mobs.push(Mob {
                id: None,
                home,
                wander,
                enemy: None,
            });
        }
        let (game, tick, rate) = (Arc::clone(world.game()), world.tick(), world.tick_rate());
        for (number, mob) in self.mobs.iter_mut().enumerate() {
            let Some((id, body)) = mob.id.and_then(|id| Some((id, actor(world, id)?))) else {
                mob.spawn(world, number);
                continue;
            };
            let input = mob.decide(world, body.position);
            if let Some(body) = actor_mut(world, id) {
                game.advance(Some(id), body, &input, tick, rate);
            }
            if input.attack.is_pressed() {
                orders.push((id, input));
            }
        }
    }

    /// Turns `victim` against `attacker`, if it is a mob that has no enemy yet.
    pub(super) fn provoke(&mut self, victim: NetId, attacker: Option<NetId>) {
        if let Some(mob) = self.mobs.iter_mut().find(|mob| mob.id == Some(victim)) {
            mob.enemy = mob.enemy.or(attacker);
        }
    }
}

impl Mob {
    fn spawn(&mut self, world: &mut World, number: usize) {
        let mut body = Actor::new(Kind::Mob, self.home);
        (body.hp, body.max_hp) = (HEALTH, HEALTH);
        body.set_stat(StatId::ATTACK, ATTACK);
        body.set_base_speed(SPEED, world.game().content());
        let id = world.spawn(body.into());
        // A successor gets a name of its own, so that classic clients do not take it for the corpse.
        world
            .set_classic_name(id, format!("mob_{number}_{}", world.tick()))
            .ok();
        (self.id, self.enemy) = (Some(id), None);
    }

    fn decide(&mut self, world: &World, position: [f32; 3]) -> Input {
        let enemy = self.enemy.and_then(|id| {
            let at = actor(world, id)
                .filter(|enemy| is_targetable(world, id, enemy))?
                .position;
            (planar_distance_squared(at, self.home) <= CHASING_RADIUS * CHASING_RADIUS)
                .then_some(at)
        });
        let Some(enemy) = enemy else {
            self.enemy = None;
            return Input::walk(
                self.wander
                    .input(position, world.tick_rate().dt())
                    .direction,
            );
        };
        let [dx, dy, _] = sub(enemy, position);
        let distance = planar_distance_squared(enemy, position).sqrt();
        let direction = if distance > REACH * 0.6 {
            [dx / distance, dy / distance]
        } else {
            [0.0; 2]
        };
        Input {
            attack: self.enemy.into(),
            ..Input::walk(direction)
        }
    }
}
