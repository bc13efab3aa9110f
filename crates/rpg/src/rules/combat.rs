//! Who can be hit, from where, and as of when.

use std::sync::Arc;
use std::time::Duration;

use tickwire_game::{NetId, TickTime};

use super::outcome::announce;
use super::{RpgRules, World, actor, actor_mut};
use crate::content::{AbilityId, Delivery, StatId};
use crate::physics::{position_at, rewind_time};
use crate::vector::{Vec3, length_squared, sub};
use crate::{Actor, Cast, Entity, Event, EventKind, Kind};

/// How far a basic attack reaches, from feet to feet.
pub(super) const REACH: f32 = 2.5;
const ATTACK_COOLDOWN: Duration = Duration::from_millis(500);
const CRITICAL_CHANCE: f32 = 0.1;
/// Units per second. What moved faster than this has teleported, and is not hit where it was.
const FASTEST_ACTOR: f32 = 100.0;

impl RpgRules {
    /// A basic attack, judged by where both are now.
    pub(super) fn attack(&mut self, world: &mut World, id: NetId, target: NetId) {
        let (game, rate) = (Arc::clone(world.game()), world.tick_rate());
        let Some(victim) = self
            .enemy(world, Some(id), target)
            .map(|victim| victim.position)
        else {
            return;
        };
        let Some(attacker) = actor_mut(world, id) else {
            return;
        };
        if within(attacker.position, victim, REACH)
            && game.begin(attacker, |timers| &mut timers.attack, ATTACK_COOLDOWN, rate)
        {
            let critical = self.random.chance(CRITICAL_CHANCE);
            let amount = attacker
                .stat(StatId::ATTACK)
                .unwrap_or(1)
                .saturating_mul(1 + i32::from(critical));
            let mut blow = Event::new(EventKind::Damage, Some(id), Some(target));
            (blow.amount, blow.critical) = (amount, critical);
            self.hurt(world, blow);
        }
    }

    /// An ability other than a projectile, judged by what the caster saw. A miss of its range costs
    /// no cooldown.
    pub(super) fn cast(&mut self, world: &mut World, id: NetId, cast: Cast) {
        let (game, rate) = (Arc::clone(world.game()), world.tick_rate());
        let (Some(ability), Some(caster)) = (
            game.content().abilities.get(&cast.ability),
            actor(world, id),
        ) else {
            return;
        };
        if caster.cooldown() != 0 {
            return;
        }
        let seen_at = self.view_time(world, Some(id));
        let is_near = |target, point, distance| {
            feet_near(world, target, seen_at, point, distance).is_some()
                && self.enemy(world, Some(id), target).is_some()
        };
        let reached = match (ability.delivery, cast.target) {
            (Delivery::Caster, _) => vec![id],
            (Delivery::Target { range }, Some(target))
                if is_near(target, caster.position, range) =>
            {
                vec![target]
            }
            (Delivery::Ground { range, radius }, _) if within(caster.position, cast.aim, range) => {
                let everyone = world.entities().map(|(id, _)| id);
                everyone
                    .filter(|&target| is_near(target, cast.aim, radius))
                    .collect()
            }
            _ => return,
        };
        if actor_mut(world, id).is_some_and(|caster| {
            game.begin(caster, |timers| &mut timers.cast, ability.cooldown, rate)
        }) {
            announce_cast(world, Some(id), Some(cast.ability));
            for target in reached {
                self.apply_ability(world, Some(id), cast.ability, target);
            }
        }
    }

    /// `target`, if `attacker` may hurt it.
    pub(super) fn enemy<'w>(
        &self,
        world: &'w World,
        attacker: Option<NetId>,
        target: NetId,
    ) -> Option<&'w Actor> {
        let victim = actor(world, target).filter(|_| Some(target) != attacker)?;
        let by_mob = attacker
            .and_then(|id| actor(world, id))
            .is_some_and(|attacker| attacker.kind == Kind::Mob);
        let hostile = match victim.kind {
            Kind::Mob => !by_mob,
            Kind::Player => by_mob || self.config.player_combat,
            _ => false,
        };
        (hostile && is_targetable(world, target, victim)).then_some(victim)
    }

    /// The moment by which this tick's cast is judged.
    pub(super) fn view_time(&self, world: &World, caster: Option<NetId>) -> TickTime {
        let player = caster.and_then(|id| world.player(world.controller(id)?));
        let view = player.and_then(|player| player.view_time());
        let limit = match player.is_some_and(|player| player.is_classic()) {
            true => self.config.rewind_limit,
            // The server has held it to `max_rewind`.
            false => Duration::MAX,
        };
        rewind_time(world.tick(), view, world.tick_rate(), limit)
    }
}

/// The dead, and players whose slot is held, are out of the fight.
pub(super) fn is_targetable(world: &World, id: NetId, actor: &Actor) -> bool {
    let player = world.controller(id).and_then(|player| world.player(player));
    !actor.is_dead() && player.is_none_or(|player| player.is_connected())
}

/// Where an actor stood at `time`, if that was within `distance` of `point`. One that was not
/// alive then counts where it stands now.
pub(super) fn feet_near(
    world: &World,
    id: NetId,
    time: TickTime,
    point: Vec3,
    distance: f32,
) -> Option<Vec3> {
    let present = actor(world, id)?.position;
    let seconds_ago = TickTime::from(world.tick()).since(time) as f32 * world.tick_rate().dt();
    // This spares most of the world a look into the history.
    if !within(present, point, distance + FASTEST_ACTOR * seconds_ago) {
        return None;
    }
    let recorded = |tick| {
        let past = (tick < world.tick())
            .then(|| world.at(id, TickTime::from(tick)))
            .flatten();
        past.as_ref()
            .and_then(Entity::actor)
            .filter(|past| !past.is_dead())
            .map(|past| past.position)
    };
    Some(position_at(time, recorded).unwrap_or(present))
        .filter(|&feet| within(feet, point, distance))
}

pub(super) fn announce_cast(world: &mut World, caster: Option<NetId>, ability: Option<AbilityId>) {
    let cast = Event::new(EventKind::Cast, caster, None);
    announce(world, Event { ability, ..cast });
}

fn within(a: Vec3, b: Vec3, distance: f32) -> bool {
    length_squared(sub(a, b)) <= distance * distance
}
