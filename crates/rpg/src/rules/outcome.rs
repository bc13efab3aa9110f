//! What a hit does: damage, healing, statuses, death and experience, each with its event.

use std::sync::Arc;

use tickwire_game::NetId;
use tickwire_replica::Audience;

use super::progress::set_experience;
use super::{RpgRules, Timer, World, actor_mut};
use crate::content::{AbilityId, StatId, StatusId};
use crate::{Action, Event, EventKind, Kind};

const EXPERIENCE_PER_MOB: i32 = 50;

impl RpgRules {
    pub(super) fn apply_ability(
        &mut self,
        world: &mut World,
        caster: Option<NetId>,
        id: AbilityId,
        target: NetId,
    ) {
        let game = Arc::clone(world.game());
        let Some(ability) = game.content().abilities.get(&id) else {
            return;
        };
        let event = |kind, amount| Event {
            amount,
            ability: Some(id),
            ..Event::new(kind, caster, Some(target))
        };
        if ability.damage > 0 {
            self.hurt(world, event(EventKind::Damage, ability.damage));
        }
        let (now, rate) = (world.tick(), world.tick_rate());
        let Some(bearer) = actor_mut(world, target).filter(|bearer| !bearer.is_dead()) else {
            return;
        };

        let healed = ability
            .healing
            .min(bearer.max_hp.saturating_sub(bearer.hp))
            .max(0);
        bearer.hp += healed;
        let afflicted = ability.status.and_then(|status| {
            let until = now + rate.ticks_covering(game.content().statuses.get(&status)?.duration);
            Some((
                status,
                until,
                bearer.afflict(status, caster, until, game.content())?,
            ))
        });

        if healed > 0 {
            announce(world, event(EventKind::Heal, healed));
        }
        if let Some((status, until, stacks)) = afflicted {
            let ending = Timer::StatusEnds(target, status);
            self.timers.retain(|(_, timer)| *timer != ending);
            self.timers.push((until, ending));
            let stacks = i32::try_from(stacks).unwrap_or(i32::MAX);
            let mut change = event(EventKind::StatusApplied, stacks);
            change.status = Some(status);
            announce(world, change);
            self.provoke(target, caster);
        }
    }

    /// Carries out a damage event.
    pub(super) fn hurt(&mut self, world: &mut World, blow: Event) {
        let Some((id, victim)) = blow.target.and_then(|id| Some((id, actor_mut(world, id)?)))
        else {
            return;
        };
        victim.hp = victim.hp.saturating_sub(blow.amount).max(0);
        let killed = victim.hp == 0;
        announce(world, blow);
        self.provoke(id, blow.source);
        if killed {
            self.kill(world, id, blow.source);
        }
    }

    fn kill(&mut self, world: &mut World, id: NetId, killer: Option<NetId>) {
        let game = Arc::clone(world.game());
        let Some(victim) = actor_mut(world, id) else {
            return;
        };
        victim.start(Action::Dead);
        victim.statuses.clear();
        victim.update_speed(game.content());
        let was_mob = victim.kind == Kind::Mob;
        announce(world, Event::new(EventKind::Death, killer, Some(id)));

        let now = world.tick();
        for (due, timer) in &mut self.timers {
            if matches!(timer, Timer::StatusEnds(bearer, _) if *bearer == id) {
                *due = now;
            }
        }
        self.timers.push((
            now + world.tick_rate().ticks_covering(self.config.respawn_delay),
            Timer::Respawn(id),
        ));
        if let Some(killer) = killer.filter(|_| was_mob) {
            reward(world, killer);
        }
    }
}

/// Announces the end of a status. The bearer's own step has dropped it, unless its player is away.
pub(super) fn end_status(world: &mut World, id: NetId, status: StatusId) {
    let (game, now) = (Arc::clone(world.game()), world.tick());
    if let Some(bearer) = actor_mut(world, id) {
        bearer.expire_statuses(now, game.content());
        let mut change = Event::new(EventKind::StatusRemoved, None, Some(id));
        change.status = Some(status);
        announce(world, change);
    }
}

fn reward(world: &mut World, id: NetId) {
    let (Some(player), Some(killer)) = (world.controller(id), actor_mut(world, id)) else {
        return;
    };
    let experience = killer
        .stat(StatId::EXPERIENCE)
        .unwrap_or(0)
        .saturating_add(EXPERIENCE_PER_MOB);
    let level = set_experience(killer, experience);
    let gains = [
        (EventKind::Experience, Some(EXPERIENCE_PER_MOB)),
        (EventKind::LevelUp, level),
    ];
    for (kind, amount) in gains {
        if let Some(amount) = amount {
            let gain = Event::new(kind, None, Some(id));
            world
                .emit(Event { amount, ..gain }, Audience::Player(player))
                .ok();
        }
    }
}

/// Sends an event to those who see either party to it.
pub(super) fn announce(world: &mut World, event: Event) {
    if let (Some(first), Some(second)) =
        (event.source.or(event.target), event.target.or(event.source))
    {
        world
            .emit(event, Audience::SeeingEither(first, second))
            .ok();
    }
}
