//! Packs what a tick usually changes of an entity, for the server's rewind history.

use crate::actor::{Private, Timers};
use crate::{Actor, Entity, Projectile};

/// See [`Game::pack_past`](tickwire_game::Game::pack_past).
#[inline]
pub(crate) fn pack(present: &Entity, past: &Entity, words: &mut Vec<u32>) -> bool {
    match (present, past) {
        (Entity::Actor(present), Entity::Actor(past)) if differs_only_in_motion(present, past) => {
            if gait(present) != gait(past) {
                words.extend(pose(past));
                words.extend(gait(past));
            } else if pose(present) != pose(past) {
                words.extend(pose(past));
            }
            true
        }
        (Entity::Projectile(present), Entity::Projectile(past)) if is_same_shot(present, past) => {
            words.extend(bits(past.position));
            words.extend(bits(past.previous));
            words.push(past.range.to_bits());
            true
        }
        _ => false,
    }
}

pub(crate) fn unpack(entity: &mut Entity, words: &[u32]) {
    let float = f32::from_bits;
    match (entity, words) {
        (Entity::Actor(actor), &[x, y, z, facing, ref gait @ ..]) => {
            (actor.position, actor.facing) = ([x, y, z].map(float), float(facing));
            if let &[x, y, z, airborne, cast, attack, swing] = gait {
                let private = &mut actor.private;
                (private.velocity, private.airborne) = ([x, y, z].map(float), airborne != 0);
                private.timers = Timers {
                    cast,
                    attack,
                    swing,
                };
            }
        }
        (Entity::Projectile(shot), &[x, y, z, from_x, from_y, from_z, range]) => {
            (shot.position, shot.range) = ([x, y, z].map(float), float(range));
            shot.previous = [from_x, from_y, from_z].map(float);
        }
        _ => {}
    }
}

/// What a step on the ground changes.
fn pose(actor: &Actor) -> [u32; 4] {
    let [x, y, z] = actor.position;
    bits([x, y, z, actor.facing])
}

/// What a step also changes in the air, or during a cooldown.
fn gait(actor: &Actor) -> [u32; 7] {
    let Timers {
        cast,
        attack,
        swing,
    } = actor.private.timers;
    let [x, y, z] = bits(actor.private.velocity);
    [x, y, z, actor.private.airborne.into(), cast, attack, swing]
}

#[inline]
fn differs_only_in_motion(actor: &Actor, other: &Actor) -> bool {
    // Each field is named, so that a new one cannot be left out.
    let Actor {
        position: _,
        facing: _,
        kind,
        action,
        action_seq,
        hp,
        max_hp,
        speed,
        statuses,
        private:
            Private {
                velocity: _,
                airborne: _,
                timers: _,
                base_speed,
                hearsay,
                stats,
            },
    } = other;
    (&actor.kind, &actor.action, &actor.action_seq) == (kind, action, action_seq)
        && (&actor.hp, &actor.max_hp) == (hp, max_hp)
        && bits([actor.speed, actor.private.base_speed]) == bits([*speed, *base_speed])
        && (&actor.statuses, &actor.private.stats) == (statuses, stats)
        && actor.private.hearsay.is_same(hearsay)
}

fn is_same_shot(shot: &Projectile, other: &Projectile) -> bool {
    let Projectile {
        position: _,
        previous: _,
        range: _,
        velocity,
        caster,
        ability,
        radius,
    } = *other;
    (bits(shot.velocity), shot.radius.to_bits()) == (bits(velocity), radius.to_bits())
        && (shot.caster, shot.ability) == (caster, ability)
}

fn bits<const N: usize>(floats: [f32; N]) -> [u32; N] {
    floats.map(f32::to_bits)
}
