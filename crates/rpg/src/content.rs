//! The game's abilities and statuses, and the ids by which messages name them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;
use tickwire_delta::Delta;

use crate::hash::DataHash;

/// What abilities and statuses do. The default is the built-in set.
///
/// To predict against another server, enter that server's projectiles and movement statuses.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Content {
    /// A cast of any other ability does nothing.
    pub abilities: BTreeMap<AbilityId, Ability>,
    /// Any other status is carried along and has no effect.
    pub statuses: BTreeMap<StatusId, StatusType>,
}

/// Names an ability. Ids count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Delta)]
pub struct AbilityId(pub u32);

impl AbilityId {
    /// A projectile that hurts and slows.
    pub const FROST_BOLT: Self = Self(1);
    /// Roots one enemy.
    pub const SNARE: Self = Self(2);
    /// Hurts and stuns the enemies around a point.
    pub const QUAKE: Self = Self(3);
    /// Heals and hastens the caster.
    pub const SECOND_WIND: Self = Self(4);
}

/// Names a status. The built-in ones start at 101, clear of the ids that other servers start with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Delta)]
pub struct StatusId(pub u32);

impl StatusId {
    /// Half speed.
    pub const SLOW: Self = Self(101);
    /// No walking or jumping.
    pub const ROOT: Self = Self(102);
    /// No walking, jumping, attacking or casting.
    pub const STUN: Self = Self(103);
    /// A fifth more speed for each of up to three stacks.
    pub const HASTE: Self = Self(104);
}

/// Names one of an actor's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Delta)]
pub struct StatId(pub u32);

impl StatId {
    /// The level, from 1.
    pub const LEVEL: Self = Self(1);
    /// Experience gathered in all.
    pub const EXPERIENCE: Self = Self(2);
    /// The damage of a basic attack.
    pub const ATTACK: Self = Self(3);
}

/// Something that a player can cast.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ability {
    /// What players call it.
    pub name: String,
    /// Whom it reaches.
    pub delivery: Delivery,
    /// How long the caster then waits before casting anything.
    pub cooldown: Duration,
    /// Health taken from each one reached.
    pub damage: i32,
    /// Health given to each one reached.
    pub healing: i32,
    /// The status put on each one reached.
    pub status: Option<StatusId>,
}

/// How an ability finds those that it affects. Distances are in units.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Delivery {
    /// The first enemy that a ball flying toward the aim point touches.
    Projectile {
        /// Units per second.
        speed: f32,
        /// The ball's radius.
        radius: f32,
        /// How far it flies.
        range: f32,
    },
    /// The enemy named in the cast.
    Target {
        /// How far away it may be.
        range: f32,
    },
    /// Every enemy around the aim point.
    Ground {
        /// How far away the point may be.
        range: f32,
        /// How far from the point it reaches.
        radius: f32,
    },
    /// The caster.
    Caster,
}

/// What a status is.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StatusType {
    /// What players call it.
    pub name: String,
    /// What it does.
    pub effect: Effect,
    /// How long it lasts from its latest application.
    pub duration: Duration,
    /// How many applications add up.
    pub max_stacks: u32,
}

/// What a status does to its bearer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// Adds this many thousandths of the base speed for each stack.
    Speed(i32),
    /// Takes away this many thousandths of the speed. Only the strongest slow counts.
    Slow(u16),
    /// Stops walking and jumping.
    Root,
    /// Stops walking, jumping, attacking and casting.
    Stun,
}

impl Ability {
    /// An ability that does nothing yet to those it reaches.
    pub fn new(name: impl Into<String>, delivery: Delivery, cooldown: Duration) -> Self {
        Self {
            name: name.into(),
            delivery,
            cooldown,
            damage: 0,
            healing: 0,
            status: None,
        }
    }
}

impl StatusType {
    /// A status that does not stack.
    pub fn new(name: impl Into<String>, effect: Effect, duration: Duration) -> Self {
        Self {
            name: name.into(),
            effect,
            duration,
            max_stacks: 1,
        }
    }
}

impl Content {
    /// The document that a game server offers at `/content`. The game has no items, so their
    /// list is empty; it names the abilities, statuses and stats.
    pub fn to_json(&self) -> String {
        let abilities = self.abilities.iter().map(|(id, ability)| {
            json!({
                "id": id.0,
                "name": ability.name,
                "cooldownMs": ability.cooldown.as_millis() as u64,
                "damage": ability.damage,
                "healing": ability.healing,
                "statusId": ability.status.map_or(0, |status| status.0),
                "delivery": match ability.delivery {
                    Delivery::Projectile { speed, radius, range } => {
                        json!({ "kind": "projectile", "speed": speed, "radius": radius, "range": range })
                    }
                    Delivery::Target { range } => json!({ "kind": "target", "range": range }),
                    Delivery::Ground { range, radius } => json!({ "kind": "ground", "range": range, "radius": radius }),
                    Delivery::Caster => json!({ "kind": "self" }),
                },
            })
        });
        let statuses = self.statuses.iter().map(|(id, status)| {
            json!({
                "id": id.0,
                "name": status.name,
                "durationMs": status.duration.as_millis() as u64,
                "maxStacks": status.max_stacks,
            })
        });
        let stats = [
            (StatId::LEVEL, "Level"),
            (StatId::EXPERIENCE, "Experience"),
            (StatId::ATTACK, "Attack"),
        ];
        let document = json!({
            "items": [],
            "abilities": abilities.collect::<Vec<_>>(),
            "statuses": statuses.collect::<Vec<_>>(),
            "stats": stats.map(|(id, name)| json!({ "id": id.0, "name": name })),
        });
        document.to_string()
    }

    /// Names are left out, so that a client may translate them.
    pub(crate) fn hash(&self, hash: &mut DataHash) {
        let nanoseconds = |span: Duration| i64::try_from(span.as_nanos()).unwrap_or(i64::MAX);
        hash.each(&self.abilities, |hash, (id, ability)| {
            hash.integer(id.0).integer(nanoseconds(ability.cooldown));
            hash.integer(ability.damage).integer(ability.healing);
            hash.each(ability.status, |hash, status| _ = hash.integer(status.0));
            // Each kind has its own count of numbers.
            match ability.delivery {
                Delivery::Projectile {
                    speed,
                    radius,
                    range,
                } => hash.numbers(&[speed, radius, range]),
                Delivery::Ground { range, radius } => hash.numbers(&[range, radius]),
                Delivery::Target { range } => hash.numbers(&[range]),
                Delivery::Caster => hash.numbers(&[]),
            };
        });
        hash.each(&self.statuses, |hash, (id, status)| {
            hash.integer(id.0).integer(nanoseconds(status.duration));
            hash.integer(status.max_stacks);
            match status.effect {
                Effect::Speed(each) => hash.integer(0).integer(each),
                Effect::Slow(slow) => hash.integer(1).integer(slow),
                Effect::Root => hash.integer(2),
                Effect::Stun => hash.integer(3),
            };
        });
    }
}

impl Default for Content {
    fn default() -> Self {
        let ability = |name, delivery, cooldown_ms, damage, status| Ability {
            damage,
            status: Some(status),
            ..Ability::new(name, delivery, Duration::from_millis(cooldown_ms))
        };
        let bolt = Delivery::Projectile {
            speed: 20.0,
            radius: 0.25,
            range: 30.0,
        };
        let snare = Delivery::Target { range: 12.0 };
        let quake = Delivery::Ground {
            range: 12.0,
            radius: 3.0,
        };
        let second_wind = ability("Second wind", Delivery::Caster, 2000, 0, StatusId::HASTE);

        let status =
            |name, effect, seconds| StatusType::new(name, effect, Duration::from_secs(seconds));
        let haste = status("Haste", Effect::Speed(200), 5);
        Self {
            abilities: BTreeMap::from([
                (
                    AbilityId::FROST_BOLT,
                    ability("Frost bolt", bolt, 500, 20, StatusId::SLOW),
                ),
                (
                    AbilityId::SNARE,
                    ability("Snare", snare, 3000, 0, StatusId::ROOT),
                ),
                (
                    AbilityId::QUAKE,
                    ability("Quake", quake, 4000, 10, StatusId::STUN),
                ),
                (
                    AbilityId::SECOND_WIND,
                    Ability {
                        healing: 25,
                        ..second_wind
                    },
                ),
            ]),
            statuses: BTreeMap::from([
                (StatusId::SLOW, status("Slow", Effect::Slow(500), 2)),
                (StatusId::ROOT, status("Root", Effect::Root, 2)),
                (StatusId::STUN, status("Stun", Effect::Stun, 1)),
                (
                    StatusId::HASTE,
                    StatusType {
                        max_stacks: 3,
                        ..haste
                    },
                ),
            ]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_document_has_the_item_list_that_cuvara_clients_require() {
        let document: serde_json::Value =
            serde_json::from_str(&Content::default().to_json()).unwrap();
        assert_eq!(document["items"], json!([]));
        assert_eq!(document["abilities"][0]["delivery"]["speed"], 20.0);
    }
}
