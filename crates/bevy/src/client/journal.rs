//! Rollback for what is not replicated: an undo log of what each tick did to one type.

use std::collections::VecDeque;

use bevy::ecs::change_detection::Tick as ChangeTick;
use bevy::ecs::entity::EntityHashMap;
use bevy::ecs::entity_disabling::Disabled;
use bevy::ecs::resource::IsResource;
use bevy::prelude::*;
use tickwire::game::Tick;

use crate::Replicable;

pub(crate) trait Undo {
    /// Takes in what has changed since the last call. It is logged if a tick did it, which began at
    /// that change tick.
    fn follow(&mut self, world: &World, by: Option<(Tick, ChangeTick)>);

    /// Undoes the ticks after `tick`.
    fn restore(&mut self, world: &mut World, tick: Tick);

    fn forget_through(&mut self, tick: Tick);
}

pub(crate) struct Journal<C: Component> {
    query: QueryState<(Entity, Ref<'static, C>), Allow<Disabled>>,
    known: EntityHashMap<(C, ChangeTick)>,
    /// Oldest first.
    log: VecDeque<(Tick, Entity, Before<C>)>,
}

enum Before<C> {
    Unborn,
    Without,
    With(C),
}

impl<C: Replicable> Journal<C> {
    pub(crate) fn new(world: &mut World) -> Self {
        Self {
            query: world.query_filtered(),
            known: EntityHashMap::default(),
            log: VecDeque::new(),
        }
    }
}

impl<C: Replicable> Undo for Journal<C> {
    fn follow(&mut self, world: &World, by: Option<(Tick, ChangeTick)>) {
        let mut log = |entity, before| self.log.extend(by.map(|(tick, _)| (tick, entity, before)));
        let mut count = 0;
        for (entity, value) in self.query.iter(world) {
            count += 1;
            let changed = value.last_changed();
            if self.known.get(&entity).is_some_and(|it| it.1 == changed) {
                continue;
            }
            let is_newborn = |(_, since)| {
                let entity = world.entity(entity);
                // A resource's entity is Bevy's, and must not be despawned.
                !entity.contains::<IsResource>()
                    && (entity.spawn_tick()).is_newer_than(since, world.read_change_tick())
            };
            match self.known.insert(entity, (C::clone(&value), changed)) {
                Some((old, _)) => log(entity, Before::With(old)),
                None if by.is_some_and(is_newborn) => log(entity, Before::Unborn),
                None => log(entity, Before::Without),
            }
        }
        if count < self.known.len() {
            let is_gone = |entity: &Entity, _: &mut _| self.query.get(world, *entity).is_err();
            for (entity, (old, _)) in self.known.extract_if(is_gone) {
                log(entity, Before::With(old));
            }
        }
    }

    fn restore(&mut self, world: &mut World, tick: Tick) {
        let mut oldest = EntityHashMap::default();
        let first = self.log.partition_point(|(made, ..)| *made <= tick);
        for (_, entity, before) in self.log.drain(first..).rev() {
            oldest.insert(entity, before);
        }
        for (entity, before) in oldest {
            match (before, C::borrow_from(world, entity)) {
                (Before::With(old), Some(mut value)) => *value = old,
                (before, _) => match (before, world.get_entity_mut(entity)) {
                    (Before::With(old), Ok(mut entity)) => _ = entity.insert(old),
                    (Before::Without, Ok(mut entity)) => _ = entity.remove::<C>(),
                    (Before::Unborn, Ok(entity)) => entity.despawn(),
                    (_, Err(_)) => {}
                },
            }
        }
    }

    fn forget_through(&mut self, tick: Tick) {
        let count = self.log.partition_point(|(made, ..)| *made <= tick);
        self.log.drain(..count);
    }
}
