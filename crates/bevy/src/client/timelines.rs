//! One entity's components on two timelines: as simulated, and as drawn.
//!
//! The ECS has room for one value of each, so the two take turns in it. Each keeps its own change
//! tick, and so `Changed<T>` fires only for a change on the timeline that a system sees. Which
//! components there are cannot take turns, since observers would fire. That follows one timeline,
//! which is said to *lead*.

use bevy::ecs::archetype::ArchetypeId;
use bevy::ecs::change_detection::Tick;
use bevy::prelude::*;
use tickwire::delta::Components;

use crate::mapping::Ids;
use crate::schema::Schema;

/// Change ticks wrap, so none that is kept here gets older than this.
const MAX_AGE: u32 = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Timeline {
    Simulated,
    Drawn,
}

#[derive(Default)]
pub(super) struct Timelines {
    /// The components that came from the server or its simulation.
    tracked: Vec<Tracked>,
    /// What each timeline last had, in local terms.
    last: [Components; 2],
    /// The entity's, when it last had no registered component but the tracked ones.
    archetype: Option<ArchetypeId>,
}

struct Tracked {
    index: usize,
    /// When it last changed on each timeline.
    changed: [Tick; 2],
    /// Something else wrote to it while it was on that timeline.
    is_spoilt: [bool; 2],
    /// The timeline whose value it was left with, and the change tick that it had then.
    left: (Timeline, Tick),
}

impl Tracked {
    fn new(index: usize, timeline: Timeline, changed: Tick) -> Self {
        Self {
            index,
            changed: [changed; 2],
            is_spoilt: [false; 2],
            left: (timeline, changed),
        }
    }
}

impl Timelines {
    /// Gives the entity the components in `target`.
    pub(super) fn show(
        &mut self,
        (world, entity): (&mut World, Entity),
        schema: &Schema,
        target: Components,
        (timeline, leads): (Timeline, bool),
    ) {
        if leads {
            self.tracked.retain(|it| {
                let stays = target.indexes().any(|index| index == it.index);
                if !stays {
                    schema.kind(it.index).remove(world, entity);
                }
                stays
            });
        }
        for index in target.indexes() {
            let (kind, now) = (schema.kind(index), world.change_tick());
            let ticks = (world.get_entity(entity).ok()).and_then(|entity| kind.ticks(entity));
            let part = self.tracked.iter_mut().find(|it| it.index == index);
            let (Some(part), Some(ticks), true) = (part, ticks, kind.is_mutable()) else {
                if leads {
                    if kind.write(world, entity, &target) || ticks.is_none() {
                        kind.set_changed(world, entity, now);
                    }
                    self.tracked.retain(|it| it.index != index);
                    self.tracked.push(Tracked::new(index, timeline, now));
                }
                continue;
            };
            let (held, own) = (part.left.0 as usize, timeline as usize);
            let is_intact = ticks.changed == part.left.1;
            part.is_spoilt[held] |= !is_intact;
            let has_it = is_intact && kind.differs(&self.last[held], &target) == Some(false);
            let is_written = !has_it && kind.write(world, entity, &target);
            let differs = kind.differs(&self.last[own], &target).unwrap_or(is_written);
            let changed = &mut part.changed[own];
            if std::mem::take(&mut part.is_spoilt[own]) || differs {
                *changed = now;
            } else if now.get().wrapping_sub(changed.get()) > MAX_AGE {
                changed.set(now.get().wrapping_sub(MAX_AGE / 2));
            }
            if ticks.changed != *changed {
                kind.set_changed(world, entity, *changed);
            }
            part.left = (timeline, *changed);
        }
        if leads {
            self.remove_others(world, entity, schema);
        }
        self.last[timeline as usize] = target;
    }

    /// Removes the registered components that the server's entity does not have: those that another
    /// has required, and those that the client has inserted. It may need a `Transform` and a
    /// `ChildOf` of its own to draw the entity, so these stay.
    fn remove_others(&mut self, world: &mut World, entity: Entity, schema: &Schema) {
        let archetype = |world: &World| Some(world.get_entity(entity).ok()?.archetype().id());
        if self.archetype == archetype(world) {
            return;
        }
        for (index, (_, kind)) in schema.components.iter().enumerate() {
            let draws = index == schema.child_of || Some(index) == schema.transform;
            let has_it = (world.get_entity(entity)).is_ok_and(|it| kind.ticks(it).is_some());
            if has_it && !draws && self.tracked.iter().all(|it| it.index != index) {
                kind.remove(world, entity);
            }
        }
        self.archetype = archetype(world);
    }

    /// Takes in what a tick has done to a predicted entity, and writes it to `state`. The tick
    /// began at `since`, with the entity in the archetype `before`.
    pub(super) fn absorb(
        &mut self,
        entity: EntityRef<'_>,
        (schema, ids): (&Schema, &Ids),
        (before, since, now): (Option<ArchetypeId>, Tick, Tick),
        state: &mut Components,
    ) {
        let own = Timeline::Simulated as usize;
        let mut read = |index| {
            schema.kind(index).read(entity, &mut self.last[own], None);
            schema.kind(index).read(entity, state, Some(ids));
        };
        self.tracked.retain_mut(|part| {
            let changed = schema.kind(part.index).ticks(entity).map(|it| it.changed);
            if changed.is_none_or(|changed| changed.is_newer_than(since, now)) {
                read(part.index);
                part.changed[own] = changed.unwrap_or(now);
                part.left = (Timeline::Simulated, part.changed[own]);
            }
            changed.is_some()
        });
        if before == Some(entity.archetype().id()) {
            return;
        }
        self.archetype = None;
        for (index, (_, kind)) in schema.components.iter().enumerate() {
            if let Some(ticks) = kind.ticks(entity).filter(|it| it.is_added(since, now))
                && self.tracked.iter().all(|it| it.index != index)
            {
                read(index);
                (self.tracked).push(Tracked::new(index, Timeline::Simulated, ticks.changed));
            }
        }
    }

    /// Removes the relationships whose targets have left `ids`, so that Bevy does not despawn this
    /// entity with them.
    pub(super) fn let_go(&mut self, world: &mut World, entity: Entity, schema: &Schema, ids: &Ids) {
        self.tracked.retain(|it| {
            let kind = schema.kind(it.index);
            let last = &mut self.last[it.left.0 as usize];
            let dangles = kind.is_relationship() && kind.drop_dangling(last, ids);
            if dangles {
                kind.remove(world, entity);
            }
            !dangles
        });
    }
}
