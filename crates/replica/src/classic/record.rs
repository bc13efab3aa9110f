//! Protocol 3's entities, events and inputs, with references as ids and no trace of deltas.

use std::sync::Arc;

use tickwire_game::{NetId, Tick};
use tickwire_wire::proto::{EntityAction, EntitySnapshot, EntityType, GameEventType};

/// All that protocol 3 says about one entity. x and y span the ground, and z is up.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct EntityRecord {
    /// What it is.
    pub kind: EntityKind,
    /// A character's feet, or a projectile's centre.
    pub position: [f32; 3],
    /// Units per second. By convention zero unless it is in the air.
    pub velocity: [f32; 3],
    /// Health.
    pub hp: i32,
    /// Full health.
    pub max_hp: i32,
    /// Its walking speed in units per second; 0 if unknown or [`immobile`](Self::immobile). Some
    /// servers count its statuses in, and others do not.
    pub speed: f32,
    /// A speed of 0 is meant: it cannot walk. Older clients take that for unknown.
    pub immobile: bool,
    /// Its heading as `tickwire_wire::facing` encodes it; 0 if unknown.
    pub facing: u32,
    /// What it is doing.
    pub action: EntityAction,
    /// Changes whenever an action starts; 0 if unknown.
    pub action_seq: u32,
    /// The caster of a projectile.
    pub owner: Option<NetId>,
    /// Its numbers, each id at most once. The order may differ between peers.
    pub stats: Vec<StatRecord>,
    /// The effects on it, each id at most once. The order may differ between peers.
    pub statuses: Vec<StatusRecord>,
}

impl EntityRecord {
    /// Makes it the default record, keeping its buffers.
    pub(super) fn clear(&mut self) {
        self.assign(&Self::default());
    }

    /// Like `clone_from`, whose derived form would allocate.
    pub(super) fn assign(&mut self, source: &Self) {
        let (mut stats, mut statuses) = (
            std::mem::take(&mut self.stats),
            std::mem::take(&mut self.statuses),
        );
        stats.clone_from(&source.stats);
        statuses.clone_from(&source.statuses);
        *self = Self {
            kind: source.kind.clone(),
            stats,
            statuses,
            ..*source
        };
    }

    pub(super) fn references_mut(&mut self) -> impl Iterator<Item = &mut Option<NetId>> {
        let sources = self.statuses.iter_mut().map(|status| &mut status.source);
        sources.chain([&mut self.owner])
    }
}

/// What an entity is. Protocol 2 peers are not sent items or projectiles.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum EntityKind {
    /// Not stated.
    #[default]
    Unspecified,
    /// A player's character.
    Player,
    /// A hostile creature.
    Mob,
    /// A peaceful character.
    Npc,
    /// Something to pick up.
    Item,
    /// Something in flight.
    Projectile,
    /// A kind of the game's own, such as `boss`.
    Custom(Arc<str>),
}

impl EntityKind {
    const NUMBERED: [(Self, EntityType); 5] = [
        (Self::Player, EntityType::Player),
        (Self::Mob, EntityType::Mob),
        (Self::Npc, EntityType::Npc),
        (Self::Item, EntityType::Item),
        (Self::Projectile, EntityType::Projectile),
    ];

    /// The kind as protocol 3 spells it; empty if it is not stated.
    pub fn as_str(&self) -> &str {
        if let Self::Custom(name) = self {
            return name;
        }
        let numbered = Self::NUMBERED.into_iter().find(|(kind, _)| kind == self);
        numbered
            .and_then(|(_, number)| number.kind())
            .unwrap_or_default()
    }

    /// Becomes the kind of `entry`, without allocating if that is no change.
    pub(super) fn read_from(&mut self, entry: &EntitySnapshot) {
        let name = entry.kind();
        if self.as_str() == name {
            return;
        }
        let number = EntityType::from_kind(name);
        *self = match Self::NUMBERED
            .into_iter()
            .find(|(_, known)| *known == number)
        {
            Some((kind, _)) => kind,
            None if name.is_empty() => Self::Unspecified,
            None => Self::Custom(name.into()),
        };
    }
}

/// One of an entity's numbers, such as its level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StatRecord {
    /// Which one, counted from 1 in the game's content.
    pub id: u32,
    /// Its value.
    pub value: i32,
}

/// An effect on an entity, such as a slow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StatusRecord {
    /// Which one, in the game's content.
    pub id: u32,
    /// How many times it has been applied.
    pub stacks: u32,
    /// The tick on which it ends, if it ends by itself.
    pub expires: Option<Tick>,
    /// Who applied it. JSON does not carry this.
    pub source: Option<NetId>,
}

/// All that protocol 3 says about one event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct EventRecord {
    /// What happened. Protocol 2 peers are not sent statuses or projectile hits.
    pub kind: GameEventType,
    /// Who caused it, if the client knows that entity.
    pub source: Option<NetId>,
    /// Whom it happened to, if the client knows that entity.
    pub target: Option<NetId>,
    /// Damage, healing, experience, a level or a stack count, by kind.
    pub amount: i32,
    /// The ability behind it; 0 for none.
    pub ability: u32,
    /// The status behind it; 0 for none.
    pub status: u32,
    /// 1 for critical, 2 for immune, 4 for periodic.
    pub flags: u32,
}

/// What a protocol 3 input asks for. One from a client may hold any numbers, NaN included.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct InputRecord {
    /// The way to walk; zero to stop.
    pub direction: [f32; 2],
    /// Whether to jump.
    pub jump: bool,
    /// Whom to strike.
    pub attack_target: Option<NetId>,
    /// The ability to use; 0 for none.
    pub ability: u32,
    /// Whom to use it on.
    pub ability_target: Option<NetId>,
    /// Where to aim it.
    pub aim: [f32; 3],
}
