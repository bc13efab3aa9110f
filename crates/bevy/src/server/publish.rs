//! Copying what has changed from the ECS into tickwire's world, at the end of each tick.

use std::sync::Arc;
use std::{iter, mem};

use bevy::ecs::archetype::ArchetypeId;
use bevy::ecs::change_detection::Tick;
use bevy::ecs::entity::EntityHashMap;
use bevy::prelude::*;
use tickwire::delta::Components;
use tickwire::game::NetId;
use tickwire::replica::{self, PlayerId};

use super::access::{self, Predict, Rewritten, Teleport};
use crate::game::EntityState;
use crate::link::ServerLink;
use crate::mapping::Ids;
use crate::markers::mark;
use crate::schema::Schema;
use crate::{BevyGame, NetworkId, PlayerInput, Replicated};

/// The most ancestors that tickwire lets an entity have.
const MAX_ANCESTORS: usize = 8;
/// Ends the search for a replicated ancestor, since Bevy allows a cycle.
const MAX_LOCAL_ANCESTORS: usize = 1024;

/// The server's replicated entities, as tickwire has them.
#[derive(Resource)]
pub(super) struct Published {
    pub(super) schema: Arc<Schema>,
    pub(super) ids: Ids,
    pub(super) entities: EntityHashMap<Entry>,
    /// The entities that the last tick changed.
    pub(super) changed: Vec<Entity>,
    /// Those that have another carrier, though they may not have changed.
    rehung: Vec<Entity>,
    /// The change tick at which they were read.
    pub(super) read_at: Tick,
    /// Those that are replicated no longer. Their ids last until this tick's messages are sealed.
    gone: Vec<(NetId, Entity)>,
    /// An entity has come or gone, so references may read differently.
    has_new_ids: bool,
    replicated: QueryState<Entity, With<Replicated>>,
    rewritten: QueryState<Entity, (With<Replicated>, Rewritten)>,
    teleports: QueryState<Entity, With<Teleport>>,
    /// In the order of the query.
    all: Vec<Entity>,
    indexes: Vec<usize>,
}

pub(super) struct Entry {
    id: NetId,
    pub(super) parts: Components,
    /// As it was a tick before it last changed. Empty after a teleport.
    pub(super) previous: Components,
    /// Its nearest replicated ancestor.
    parent: Option<NetId>,
    /// Its own parent is not replicated, so it can get another ancestor without changing.
    has_local_parent: bool,
    /// The ancestor that tickwire has as its parent.
    carrier: Option<NetId>,
    archetype: Option<ArchetypeId>,
    exceptions: Vec<PlayerId>,
    has_new_access: bool,
    has_jumped: bool,
}

impl Published {
    pub(super) fn new(world: &mut World, schema: Arc<Schema>) -> Self {
        Self {
            schema,
            ids: Ids::default(),
            entities: EntityHashMap::default(),
            changed: Vec::new(),
            rehung: Vec::new(),
            read_at: world.change_tick(),
            gone: Vec::new(),
            has_new_ids: false,
            replicated: world.query_filtered(),
            rewritten: world.query_filtered(),
            teleports: world.query_filtered(),
            all: Vec::new(),
            indexes: Vec::new(),
        }
    }

    /// Gives new entities their ids, and finds those that are gone.
    pub(super) fn follow_lives<I: PlayerInput>(&mut self, world: &mut World, link: &ServerLink<I>) {
        self.all.clear();
        self.all.extend(self.replicated.iter(world));
        let is_new = |entity: &Entity| !self.entities.contains_key(entity);
        let new = Vec::from_iter(self.all.iter().copied().filter(is_new));
        if self.entities.len() + new.len() > self.all.len() {
            let is_gone = |entity: &Entity, _: &mut _| self.replicated.get(world, *entity).is_err();
            let gone = self.entities.extract_if(is_gone);
            self.gone.extend(gone.map(|(entity, it)| (it.id, entity)));
            self.gone.sort_unstable();
        }
        if new.is_empty() {
            return;
        }
        self.has_new_ids = true;
        let ids = link.with_world(|net| Vec::from_iter(new.iter().map(|_| net.spawn(default()))));
        for (entity, id) in new.into_iter().zip(ids) {
            self.ids.insert(id, entity);
            self.entities.insert(entity, Entry::new(id));
            if let Ok(mut entity) = world.get_entity_mut(entity) {
                entity.insert(NetworkId(id));
            }
        }
    }

    /// Reads the components that have been written since the last call.
    pub(super) fn read(&mut self, world: &mut World) {
        for entity in Vec::from_iter(self.teleports.iter(world)) {
            mark(world, entity, Teleport, false);
            (self.entities.get_mut(&entity).into_iter()).for_each(|it| it.has_jumped = true);
        }
        let now = world.increment_change_tick();
        let since = mem::replace(&mut self.read_at, now);
        world.last_change_tick_scope(since, |world| {
            for entity in self.rewritten.iter(world) {
                (self.entities.get_mut(&entity).into_iter())
                    .for_each(|it| it.has_new_access = true);
            }
        });
        let has_new_ids = mem::take(&mut self.has_new_ids);
        let mut has_new_parents = false;
        self.changed.clear();
        for &entity in &self.all {
            let (Some(entry), Ok(entity)) =
                (self.entities.get_mut(&entity), world.get_entity(entity))
            else {
                continue;
            };
            let archetype = Some(entity.archetype().id());
            let is_reshaped = mem::replace(&mut entry.archetype, archetype) != archetype;
            self.indexes.clear();
            if is_reshaped {
                self.indexes.extend(0..self.schema.components.len());
            } else {
                // A relationship is not among its parts while its target is not replicated.
                let others = entry.parts.indexes();
                let relationships = &self.schema.relationships;
                (self.indexes).extend(others.filter(|it| !relationships.contains(it)));
                self.indexes.extend(relationships);
            }
            let (before, mut has_changed) = (entry.parts.clone(), false);
            for kind in self.indexes.iter().map(|index| self.schema.kind(*index)) {
                let is_due = match kind.ticks(entity) {
                    Some(ticks) => {
                        ticks.is_changed(since, now) || (has_new_ids && kind.holds_ids())
                    }
                    None => false,
                };
                if is_reshaped || is_due {
                    has_changed |= kind.read(entity, &mut entry.parts, Some(&self.ids));
                }
            }
            if is_reshaped || has_changed || entry.has_local_parent {
                // An ancestor that is not replicated must not free it from those above.
                let direct = entity.get::<ChildOf>().map(ChildOf::parent);
                let above = |it: &Entity| world.get::<ChildOf>(*it).map(ChildOf::parent);
                let mut ancestors = iter::successors(direct, above).take(MAX_LOCAL_ANCESTORS);
                let parent = ancestors.find_map(|it| self.ids.id(it));
                entry.has_local_parent = direct.is_some_and(|it| self.ids.id(it).is_none());
                // Positions under two parents cannot be blended.
                let is_moved = mem::replace(&mut entry.parent, parent) != parent;
                entry.has_jumped |= is_moved && before.indexes().next().is_some();
                entry.has_new_access |= is_reshaped || is_moved;
                has_new_parents |= is_moved;
            }
            if has_changed || entry.has_new_access || entry.has_jumped {
                entry.previous = if entry.has_jumped { default() } else { before };
                self.changed.push(entity.id());
            }
        }
        if has_new_parents {
            self.choose_carriers();
        }
    }

    /// tickwire would cut a chain that is too long, and so show what a hidden entity carries. An
    /// entity that is too deep therefore hangs from the last ancestor that can have a child.
    fn choose_carriers(&mut self) {
        let mut ancestors = Vec::new();
        for &entity in &self.all {
            let parent_of = |entity| self.entities.get(&entity)?.parent;
            let chain = iter::successors(parent_of(entity), |id| parent_of(self.ids.entity(*id)?));
            ancestors.clear();
            // Bevy allows a cycle.
            ancestors.extend(chain.take(self.all.len()));
            let carrier = ancestors
                .get(ancestors.len().saturating_sub(MAX_ANCESTORS))
                .copied();
            if let Some(entry) = self.entities.get_mut(&entity)
                && mem::replace(&mut entry.carrier, carrier) != carrier
            {
                self.rehung.push(entity);
            }
        }
    }

    pub(super) fn write<I: PlayerInput>(
        &mut self,
        world: &World,
        net: &mut replica::World<BevyGame<I>>,
    ) {
        for entity in self.changed.iter().copied().chain(self.rehung.drain(..)) {
            let (Some(entry), Ok(entity)) =
                (self.entities.get_mut(&entity), world.get_entity(entity))
            else {
                continue;
            };
            let state = match mem::take(&mut entry.has_jumped) {
                true => net.teleport(entry.id),
                false => net.entity_mut(entry.id),
            };
            if let Some(state) = state {
                *state = EntityState {
                    parts: entry.parts.clone(),
                    parent: entry.carrier,
                    anchor: None,
                    prediction: entity.get::<Predict>().map(|it| it.0).unwrap_or_default(),
                };
            }
            if mem::take(&mut entry.has_new_access) {
                let published =
                    access::publish((world, entity), (net, entry.id), &mut entry.exceptions);
                debug_assert!(published.is_ok(), "its entity and its players exist");
            }
        }
        for (id, _) in &self.gone {
            net.despawn(*id);
        }
    }

    pub(super) fn forget_gone(&mut self, world: &mut World) {
        for (id, entity) in self.gone.drain(..) {
            self.ids.remove(id);
            self.has_new_ids = true;
            mark(world, entity, NetworkId(id), false);
        }
    }
}

impl Entry {
    fn new(id: NetId) -> Self {
        Self {
            id,
            parts: Components::default(),
            previous: Components::default(),
            parent: None,
            has_local_parent: false,
            carrier: None,
            archetype: None,
            exceptions: Vec::new(),
            has_new_access: false,
            has_jumped: false,
        }
    }
}
