//! Entities in components, inputs and messages.
//!
//! [`Mapped`] shows tickwire an `Entity` as a `NetId` with the same two numbers: a *local* id. Each
//! value is translated between those and the server's ids as it leaves or enters the ECS.

use std::marker::PhantomData;

use bevy::ecs::entity::{EntityGeneration, EntityHashMap, EntityIndex};
use bevy::platform::collections::HashMap;
use bevy::prelude::*;
use tickwire::delta::Proxy;
use tickwire::game::NetId;

/// Sends a field that holds entities, so that each end reads its own `Entity` for them. It works at
/// any depth of a component, an input or a message.
///
/// ```
/// # use bevy::prelude::*;
/// # use tickwire_bevy::prelude::*;
/// #[derive(Component, Clone, Debug, Delta)]
/// struct Turret {
///     #[delta(via = Mapped)]
///     builder: Entity,
///     #[delta(via = Mapped<Option<Entity>>)]
///     target: Option<Entity>,
///     #[delta(via = Mapped<Vec<Entity>>, max_len = 4)]
///     crew: Vec<Entity>,
/// }
/// ```
///
/// While a client does not have an entity, it reads an `Entity` that does not exist. The component
/// changes when the entity comes into view. One that is not replicated reads as `Entity::PLACEHOLDER`.
#[derive(Debug)]
pub struct Mapped<T = Entity>(PhantomData<T>);

impl Proxy for Mapped {
    type Value = Entity;
    type Wire = NetId;

    fn to_wire(entity: &Entity) -> NetId {
        local_id(*entity)
    }

    fn from_wire(id: NetId) -> Entity {
        entity_of(id)
    }
}

impl Proxy for Mapped<Option<Entity>> {
    type Value = Option<Entity>;
    type Wire = Option<NetId>;

    fn to_wire(entity: &Option<Entity>) -> Option<NetId> {
        entity.map(local_id)
    }

    fn from_wire(id: Option<NetId>) -> Option<Entity> {
        id.map(entity_of)
    }
}

impl Proxy for Mapped<Vec<Entity>> {
    type Value = Vec<Entity>;
    type Wire = Vec<NetId>;

    fn to_wire(entities: &Vec<Entity>) -> Vec<NetId> {
        entities.iter().copied().map(local_id).collect()
    }

    fn from_wire(ids: Vec<NetId>) -> Vec<Entity> {
        ids.into_iter().map(entity_of).collect()
    }
}

/// Stands for no entity, as a local id and as a server's.
pub(crate) const NOBODY: NetId = local_id(Entity::PLACEHOLDER);

/// The server's indexes below this have a stand-in. No world reaches the stand-ins' own.
const STAND_INS: u32 = 1 << 30;

const fn local_id(entity: Entity) -> NetId {
    NetId::new(entity.index_u32(), entity.generation().to_bits())
}

pub(crate) fn entity_of(local: NetId) -> Entity {
    let generation = EntityGeneration::from_bits(local.generation());
    EntityIndex::from_raw_u32(local.index()).map_or(Entity::PLACEHOLDER, |index| {
        Entity::from_index_and_generation(index, generation)
    })
}

/// Turns the id of an entity that is not here into a local one that says which it is, and back.
/// A client can then predict with such a reference, or send it to the server.
fn mirrored(id: NetId) -> NetId {
    let index = (NOBODY.index() - 1).wrapping_sub(id.index());
    NetId::new(index, id.generation())
}

/// The replicated entities that this app has.
#[derive(Default)]
pub(crate) struct Ids {
    entities: HashMap<NetId, Entity>,
    ids: EntityHashMap<NetId>,
}

impl Ids {
    pub(crate) fn insert(&mut self, id: NetId, entity: Entity) {
        self.remove(id);
        self.entities.insert(id, entity);
        self.ids.insert(entity, id);
    }

    pub(crate) fn remove(&mut self, id: NetId) {
        if let Some(entity) = self.entities.remove(&id) {
            self.ids.remove(&entity);
        }
    }

    pub(crate) fn entity(&self, id: NetId) -> Option<Entity> {
        self.entities.get(&id).copied()
    }

    pub(crate) fn id(&self, entity: Entity) -> Option<NetId> {
        self.ids.get(&entity).copied()
    }

    pub(crate) fn to_local(&self, id: NetId) -> NetId {
        match self.entity(id) {
            Some(entity) => local_id(entity),
            None if id.index() < STAND_INS => mirrored(id),
            None => NOBODY,
        }
    }

    pub(crate) fn to_net(&self, local: NetId) -> NetId {
        let stand_in = || Some(mirrored(local)).filter(|id| id.index() < STAND_INS);
        (self.id(entity_of(local)).or_else(stand_in)).unwrap_or(NOBODY)
    }
}
