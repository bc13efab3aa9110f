//! Copying what has changed from the ECS into tickwire's world, at the end of each tick.

use std::sync::Arc;
use std::{iter, mem};

use bevy::ecs::archetype::ArchetypeId;
use bevy::ecs::change_detection::Tick;
use bevy::ecs::entity::EntityHashMap;
use bevy::prelude::*;
use tickwire::delta::Components;
use tickwire::game::{Game, NetId};
use tickwire::replica::{self, PlayerId};

use super::access::{self, Predict, Rewritten, Teleport};
use super::lineage::Lineage;
use crate::game::EntityState;
use crate::link::ServerLink;
use crate::mapping::Ids;
use crate::markers::mark;
use crate::schema::Schema;
use crate::{BevyGame, NetworkId, PlayerInput, Replicated};

/// The server's replicated entities, as tickwire has them.
#[derive(Resource)]
pub(super) struct Published {
    pub(super) schema: Arc<Schema>,
    pub(super) ids: Ids,
    pub(super) entities: EntityHashMap<Entry>,
    /// The entities that the last tick changed.
    pub(super) changed: Vec<Entity>,
    /// An entity has another parent, so its descendants have other depths.
    has_new_parents: bool,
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
    /// Its own parent is not replicated.
    has_local_parent: bool,
    /// It has more ancestors than tickwire takes, or is in a cycle.
    is_too_deep: bool,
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
            has_new_parents: false,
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
        let marked = self.all.len();
        self.all
            .extend(self.schema.resources.iter().filter_map(|index| {
                let kind = self.schema.kind(*index);
                let entity = world.get_entity(kind.resource_entity(world)?).ok()?;
                kind.ticks(entity).map(|_| entity.id())
            }));
        let resources = &self.all[marked..];
        let is_new = |entity: &Entity| !self.entities.contains_key(entity);
        let new = Vec::from_iter(self.all.iter().copied().filter(is_new));
        if self.entities.len() + new.len() > self.all.len() {
            let is_gone = |entity: &Entity, _: &mut _| {
                self.replicated.get(world, *entity).is_err() && !resources.contains(entity)
            };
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
            if !resources.contains(&entity)
                && let Ok(mut entity) = world.get_entity_mut(entity)
            {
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
        self.changed.clear();
        for &entity in &self.all {
            let (Some(entry), Ok(entity)) =
                (self.entities.get_mut(&entity), world.get_entity(entity))
            else {
                continue;
            };
            let archetype = Some(entity.archetype().id());
            let is_new = entry.archetype.is_none();
            let lineage = Lineage::of(entity, world, &self.ids);
            let has_local_parent = lineage.offset.is_some();
            let is_reshaped =
                (entry.archetype, entry.has_local_parent) != (archetype, has_local_parent);
            (entry.archetype, entry.has_local_parent) = (archetype, has_local_parent);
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
            for &index in &self.indexes {
                let terms = (&*self.schema, &self.ids);
                if let Some(is_other) = lineage.read(entity, terms, index, &mut entry.parts) {
                    has_changed |= is_other;
                    continue;
                }
                let kind = self.schema.kind(index);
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
            // Positions under two parents cannot be blended.
            let parent = lineage.parent.and_then(|it| self.ids.id(it));
            let is_moved = mem::replace(&mut entry.parent, parent) != parent;
            entry.has_jumped |= is_moved && !is_new;
            entry.has_new_access |= is_reshaped || is_moved;
            self.has_new_parents |= is_moved;
            if has_changed || entry.has_new_access || entry.has_jumped {
                let is_smooth = !entry.has_jumped && !lineage.distorts();
                entry.previous = if is_smooth { before } else { default() };
                self.changed.push(entity.id());
            }
        }
    }

    /// tickwire would cut a chain that is too long, and so show what a hidden entity carries. Such
    /// an entity is hidden here instead. Gives those for which that has changed.
    fn measure_depths(&mut self, most: usize) -> Vec<Entity> {
        let mut crossed = Vec::new();
        for &entity in &self.all {
            let parent_of = |entity| self.entities.get(&entity)?.parent;
            let mut chain =
                iter::successors(parent_of(entity), |id| parent_of(self.ids.entity(*id)?));
            let is_too_deep = chain.nth(most).is_some();
            if let Some(entry) = self.entities.get_mut(&entity)
                && mem::replace(&mut entry.is_too_deep, is_too_deep) != is_too_deep
            {
                (entry.has_new_access, entry.has_jumped) = (true, true);
                crossed.push(entity);
                if is_too_deep {
                    tracing::warn!(%entity, "an entity with over {most} replicated ancestors is not sent");
                }
            }
        }
        crossed
    }

    pub(super) fn write<I: PlayerInput>(
        &mut self,
        world: &World,
        net: &mut replica::World<BevyGame<I>>,
    ) {
        let crossed = match mem::take(&mut self.has_new_parents) {
            true => self.measure_depths(BevyGame::<I>::MAX_ANCESTORS),
            false => Vec::new(),
        };
        for entity in self.changed.iter().copied().chain(crossed) {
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
                    parent: entry.parent.filter(|_| !entry.is_too_deep),
                    anchor: None,
                    prediction: entity.get::<Predict>().map(|it| it.0).unwrap_or_default(),
                };
            }
            if mem::take(&mut entry.has_new_access) {
                let rules = (&mut entry.exceptions, entry.is_too_deep);
                let published = access::publish((world, entity), (net, entry.id), rules);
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
            is_too_deep: false,
            archetype: None,
            exceptions: Vec::new(),
            has_new_access: false,
            has_jumped: false,
        }
    }
}
