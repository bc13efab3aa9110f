//! The client's copies of the server's entities.

use std::collections::BTreeMap;
use std::sync::Arc;

use bevy::ecs::archetype::ArchetypeId;
use bevy::ecs::change_detection::Tick;
use bevy::prelude::*;
use tickwire::client::Client;
use tickwire::delta::Components;
use tickwire::game::{NetId, Step};

use super::timelines::{Timeline, Timelines};
use crate::component::Stash;
use crate::game::EntityState;
use crate::mapping::Ids;
use crate::markers::mark;
use crate::schema::Schema;
use crate::{
    BevyGame, Controlled, Interpolated, NetworkId, PlayerInput, Predicted, Replicated, input,
};

pub(super) struct Mirror {
    pub(super) schema: Arc<Schema>,
    pub(super) ids: Ids,
    /// Entities are made and written in order of id, which is the same on every peer.
    copies: BTreeMap<NetId, Replica>,
    timeline: Timeline,
    /// The client's own value of each resource that has the server's, by index.
    own_resources: BTreeMap<usize, Option<Stash>>,
}

struct Replica {
    entity: Entity,
    timelines: Timelines,
    /// Its state after the last tick, while it is predicted.
    member: Option<Components>,
    /// As it was before the tick that is running.
    archetype: Option<ArchetypeId>,
    /// The markers that it has been given: whether it is predicted, and whether it is controlled.
    marked: Option<(bool, bool)>,
    is_drawn: bool,
    /// The index of the resource that it is. Its entity is then Bevy's, and has no id or markers.
    resource: Option<usize>,
}

impl Mirror {
    pub(super) fn new(schema: Arc<Schema>) -> Self {
        Self {
            schema,
            ids: Ids::default(),
            copies: BTreeMap::new(),
            timeline: Timeline::Drawn,
            own_resources: BTreeMap::new(),
        }
    }

    pub(super) fn predicts_anything(&self) -> bool {
        self.copies.values().any(|copy| copy.member.is_some())
    }

    pub(super) fn reset(&mut self) {
        self.copies.values_mut().for_each(|copy| copy.member = None);
    }

    pub(super) fn restore<'a, I: PlayerInput>(
        &mut self,
        world: &mut World,
        client: &Client<BevyGame<I>>,
        members: impl Iterator<Item = (NetId, &'a EntityState)>,
    ) {
        self.reset();
        for (id, EntityState { parts, .. }) in members {
            self.copy_of(world, id, parts).member = Some(parts.clone());
        }
        self.timeline = Timeline::Drawn;
        self.simulate(world, client);
    }

    /// Puts the predicted states in place, and the newest of all other entities.
    pub(super) fn simulate<I: PlayerInput>(
        &mut self,
        world: &mut World,
        client: &Client<BevyGame<I>>,
    ) {
        if std::mem::replace(&mut self.timeline, Timeline::Simulated) == Timeline::Simulated {
            return;
        }
        for (&id, copy) in &mut self.copies {
            let latest = || Some(&client.scene()?.latest(id)?.parts);
            if let Some(parts) = copy.member.as_ref().or_else(latest) {
                let target = self.schema.localize(parts, &self.ids);
                let how = (Timeline::Simulated, copy.member.is_some());
                (copy.timelines).show((world, copy.entity), &self.schema, target, how);
            }
        }
        self.mark(world, client);
    }

    pub(super) fn begin_step<I: PlayerInput>(
        &mut self,
        world: &mut World,
        step: &Step<BevyGame<I>>,
    ) {
        for member in &step.members {
            if let Some(copy) = self.copies.get_mut(&member.id) {
                input::give(world, copy.entity, member.input.clone(), &self.ids);
                copy.archetype = (world.get_entity(copy.entity).ok()).map(|it| it.archetype().id());
            }
        }
    }

    pub(super) fn end_step<I: PlayerInput>(
        &mut self,
        world: &World,
        step: &mut Step<BevyGame<I>>,
        (since, now): (Tick, Tick),
    ) {
        for member in &mut step.members {
            if let Some(copy) = self.copies.get_mut(&member.id)
                && let Ok(entity) = world.get_entity(copy.entity)
            {
                let (terms, parts) = ((&*self.schema, &self.ids), &mut member.state.parts);
                (copy.timelines).absorb(entity, terms, (copy.archetype, since, now), parts);
                copy.member = Some(parts.clone());
            }
        }
    }

    /// Puts the states to draw in place. The entities that this frame has `removed` are shown where
    /// they ended, for the messages that name them.
    pub(super) fn draw<I: PlayerInput>(
        &mut self,
        world: &mut World,
        client: &Client<BevyGame<I>>,
        removed: &[NetId],
    ) {
        self.timeline = Timeline::Drawn;
        self.copies
            .values_mut()
            .for_each(|copy| copy.is_drawn = false);
        let ended = removed
            .iter()
            .filter_map(|id| Some((*id, client.entity(*id)?, false)));
        let drawn = (client.entities()).filter_map(|it| Some((it.id.net_id()?, it.state, true)));
        let mut all = Vec::from_iter(ended.chain(drawn));
        all.sort_by_key(|(id, ..)| *id);
        // All exist before any is written, since they may name each other.
        for (id, state, is_drawn) in &all {
            self.copy_of(world, *id, &state.parts).is_drawn = *is_drawn;
        }
        let child_of = self.schema.child_of;
        for (id, state, _) in all {
            let Some(copy) = self.copies.get_mut(&id) else {
                continue;
            };
            let (mut parts, mut leads) = (&state.parts, true);
            if let Some(member) = &copy.member {
                // Positions under two parents cannot be blended.
                let is_child = |parts: &Components| parts.indexes().any(|index| index == child_of);
                let differs = self.schema.kind(child_of).differs(member, parts);
                if differs.unwrap_or_else(|| is_child(member) || is_child(parts)) {
                    parts = member;
                }
                // The game has despawned it, and this is a new one.
                leads = copy.marked.is_none();
            }
            let target = self.schema.localize(parts, &self.ids);
            let how = (Timeline::Drawn, leads);
            (copy.timelines).show((world, copy.entity), &self.schema, target, how);
        }
        self.mark(world, client);
    }

    /// Despawns the entities that are neither drawn nor predicted.
    pub(super) fn sweep(&mut self, world: &mut World) {
        let is_gone = |_: &NetId, copy: &mut Replica| !copy.is_drawn && copy.member.is_none();
        let gone = Vec::from_iter(self.copies.extract_if(.., is_gone));
        if gone.is_empty() {
            return;
        }
        gone.iter().for_each(|(id, _)| self.ids.remove(*id));
        for copy in self.copies.values_mut() {
            (copy.timelines).let_go(world, copy.entity, &self.schema, &self.ids);
        }
        for (_, copy) in gone {
            match copy.resource {
                Some(index) => self.give_back(world, copy.entity, index),
                None => _ = world.try_despawn(copy.entity),
            }
        }
    }

    /// Gives a resource the client's own value again, unless the server has inserted another.
    fn give_back(&mut self, world: &mut World, entity: Entity, index: usize) {
        if self.copies.values().any(|it| it.resource == Some(index)) {
            return;
        }
        let kind = self.schema.kind(index);
        match self.own_resources.remove(&index) {
            Some(Some(own)) => {
                kind.unstash(world, entity, own);
                kind.set_changed(world, entity, world.read_change_tick());
            }
            Some(None) => kind.remove(world, entity),
            None => {}
        }
    }

    pub(super) fn clear(&mut self, world: &mut World) {
        for copy in self.copies.values_mut() {
            (copy.member, copy.is_drawn) = (None, false);
        }
        self.sweep(world);
    }

    fn copy_of(&mut self, world: &mut World, id: NetId, parts: &Components) -> &mut Replica {
        let mut spawn = |world: &mut World, member| {
            let resource = self.schema.resource_in(parts);
            let entity = match resource.map(|index| (index, self.schema.kind(index))) {
                Some((index, kind)) => {
                    let entity = kind.resource_entity(world);
                    let entity = entity.unwrap_or_else(|| world.spawn_empty().id());
                    (self.own_resources.entry(index)).or_insert_with(|| kind.stash(world, entity));
                    entity
                }
                None => {
                    let entity = world.spawn(NetworkId(id)).id();
                    self.ids.insert(id, entity);
                    entity
                }
            };
            Replica {
                entity,
                timelines: Timelines::default(),
                member,
                archetype: None,
                marked: None,
                is_drawn: false,
                resource,
            }
        };
        let copy = self.copies.entry(id).or_insert_with(|| spawn(world, None));
        if world.get_entity(copy.entity).is_err() {
            *copy = spawn(world, copy.member.take());
        }
        copy
    }

    /// Brings the markers up to date, and ends a round of writing.
    fn mark<I: PlayerInput>(&mut self, world: &mut World, client: &Client<BevyGame<I>>) {
        let controlled = Vec::from_iter(client.controlled());
        for (id, copy) in self.copies.iter_mut().filter(|it| it.1.resource.is_none()) {
            let marks = (copy.member.is_some(), controlled.binary_search(id).is_ok());
            if copy.marked.replace(marks) != Some(marks) {
                let (entity, (is_predicted, is_controlled)) = (copy.entity, marks);
                if !is_predicted {
                    input::give::<I>(world, entity, None, &self.ids);
                }
                mark(world, entity, Predicted, is_predicted);
                mark(world, entity, Interpolated, !is_predicted);
                mark(world, entity, Controlled, is_controlled);
                mark(world, entity, Replicated, true);
            }
        }
        // Whatever is written from now on can be told from what was written here.
        world.increment_change_tick();
    }
}
