//! Entities as protocol 3's records. What a record lacks is inferred from the map and the content.

use std::f32::consts::{PI, TAU};

use tickwire_delta::View;
use tickwire_replica::classic::{EntityAction, EntityKind, EntityRecord, StatRecord, StatusRecord};
use tickwire_wire::facing;

use super::speed;
use crate::content::{StatId, StatusId};
use crate::physics::Flight;
use crate::vector::{finite, finite_positive};
use crate::{Action, Actor, Entity, Kind, Projectile, Rpg, Status};

pub(super) fn write(game: &Rpg, entity: &Entity, view: View, record: &mut EntityRecord) {
    record.position = entity.position();
    match entity {
        Entity::Actor(actor) => write_actor(game, actor, view, record),
        Entity::Projectile(projectile) => {
            record.kind = EntityKind::Projectile;
            (record.velocity, record.owner) = (projectile.velocity, projectile.caster);
        }
    }
}

fn write_actor(game: &Rpg, actor: &Actor, view: View, record: &mut EntityRecord) {
    record.kind = match &actor.kind {
        Kind::Player => EntityKind::Player,
        Kind::Mob => EntityKind::Mob,
        Kind::Npc => EntityKind::Npc,
        Kind::Item => EntityKind::Item,
        Kind::Custom(name) => EntityKind::Custom(name.clone()),
    };
    record.action = match actor.action {
        Action::Idle => EntityAction::Idle,
        Action::Moving => EntityAction::Moving,
        Action::Attacking => EntityAction::Attacking,
        Action::Dead => EntityAction::Dead,
    };
    record.action_seq = actor.action_seq;
    (record.hp, record.max_hp) = (actor.hp, actor.max_hp);
    record.immobile = actor.speed == 0.0 || !(actor.is_dead() || actor.can_move(game.content()));
    record.speed = if record.immobile { 0.0 } else { actor.speed };
    record.velocity = actor.private.velocity;
    record.facing = facing::encode(actor.facing);
    record
        .statuses
        .extend(actor.statuses.iter().map(|status| StatusRecord {
            id: status.id.0,
            stacks: status.stacks,
            expires: status.expires(),
            source: status.source,
        }));
    if view == View::Owner {
        let stats = actor.private.stats.iter();
        record
            .stats
            .extend(stats.map(|&(id, value)| StatRecord { id: id.0, value }));
    }
}

pub(super) fn read(game: &Rpg, record: &EntityRecord, planar: bool) -> Option<Entity> {
    if !finite(record.position) || !finite(record.velocity) {
        return None;
    }
    let kind = match &record.kind {
        EntityKind::Projectile => return Some(Entity::Projectile(read_projectile(record))),
        EntityKind::Player => Kind::Player,
        EntityKind::Mob => Kind::Mob,
        EntityKind::Npc => Kind::Npc,
        EntityKind::Item => Kind::Item,
        EntityKind::Custom(name) => Kind::Custom(name.clone()),
        EntityKind::Unspecified => Kind::Custom("".into()),
    };
    Some(read_actor(game, kind, record, planar).into())
}

/// A snapshot has neither its size nor its range, so it flies as a point until it is removed.
fn read_projectile(record: &EntityRecord) -> Projectile {
    let flight = Flight {
        position: record.position,
        velocity: record.velocity,
        radius: 0.0,
        range: f32::MAX,
    };
    Projectile::new(flight, record.owner, None)
}

fn read_actor(game: &Rpg, kind: Kind, record: &EntityRecord, planar: bool) -> Actor {
    let mut actor = Actor::new(kind, record.position);
    actor.action = match record.action {
        EntityAction::Moving => Action::Moving,
        EntityAction::Attacking => Action::Attacking,
        EntityAction::Dead => Action::Dead,
        EntityAction::Unspecified if record.hp <= 0 && record.max_hp > 0 => Action::Dead,
        _ => Action::Idle,
    };
    actor.action_seq = record.action_seq;
    (actor.hp, actor.max_hp) = (record.hp, record.max_hp);
    let turned = facing::decode(record.facing).unwrap_or(0.0);
    actor.facing = if turned > PI { turned - TAU } else { turned };

    actor.private.velocity = record.velocity;
    actor.private.hearsay.planar = planar;
    actor.private.airborne = !planar
        && !game
            .motor()
            .is_grounded(game.map(), record.position, record.velocity[2]);
    let stats = record
        .stats
        .iter()
        .map(|stat| (StatId(stat.id), stat.value));
    actor.private.stats.extend(stats);
    actor
        .statuses
        .extend(record.statuses.iter().map(|status| Status {
            id: StatusId(status.id),
            stacks: status.stacks,
            source: status.source,
            last_tick: status.expires.map_or(0, |tick| tick.0),
        }));

    let stated = match record.speed {
        _ if record.immobile => 0.0,
        speed if finite_positive(speed) => speed,
        _ => Actor::DEFAULT_SPEED,
    };
    speed::assume(&mut actor, stated, game.content());
    actor
}
