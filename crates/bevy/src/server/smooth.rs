//! What a host draws between two ticks.
//!
//! Its components are the real ones, and `Update` may change them. So it draws only from
//! `PostUpdate` on, and puts each value and its change tick back when the next frame starts.

use bevy::ecs::change_detection::Tick;
use bevy::platform::collections::HashSet;
use bevy::prelude::*;

use super::publish::Published;
use crate::component::Stash;

/// It is there while the app is a host.
#[derive(Resource, Default)]
pub(super) struct Smoothing {
    drawn: Vec<Drawn>,
    /// The entities and components that were off their real values in the last frame.
    displaced: HashSet<(Entity, usize)>,
}

struct Drawn {
    entity: Entity,
    index: usize,
    stash: Option<Stash>,
    changed: Tick,
    drawn_at: Tick,
}

pub(crate) fn draw(world: &mut World) {
    world.try_resource_scope(|world, mut smoothing: Mut<Smoothing>| {
        world.try_resource_scope(|world, published: Mut<Published>| {
            smoothing.draw(world, &published);
        });
    });
}

pub(crate) fn undraw(world: &mut World) {
    world.try_resource_scope(|world, mut smoothing: Mut<Smoothing>| {
        world.try_resource_scope(|world, published: Mut<Published>| {
            smoothing.undraw(world, &published);
        });
    });
}

impl Smoothing {
    fn draw(&mut self, world: &mut World, published: &Published) {
        let back = 1.0 - world.resource::<Time<Fixed>>().overstep_fraction().min(1.0);
        let (schema, now) = (&published.schema, world.change_tick());
        let changed = |world: &World, entity, index| {
            Some(
                schema
                    .kind(index)
                    .ticks(world.get_entity(entity).ok()?)?
                    .changed,
            )
        };
        let mut note = |world: &mut World, (entity, index), changed, stash| {
            schema.kind(index).set_changed(world, entity, now);
            self.drawn.push(Drawn {
                entity,
                index,
                stash,
                changed,
                drawn_at: now,
            });
        };
        let mut settled = std::mem::take(&mut self.displaced);
        for &entity in &published.changed {
            let entry = &published.entities[&entity];
            for index in entry.parts.indexes() {
                // What has been written since the tick is drawn as it is.
                let is_of_tick = |it: &Tick| !it.is_newer_than(published.read_at, now);
                let way = [&entry.parts, &entry.previous];
                if let Some(changed) = changed(world, entity, index).filter(is_of_tick)
                    && let Some(stash) = schema.kind(index).nudge(world, entity, way, back)
                {
                    note(world, (entity, index), changed, Some(stash));
                    settled.remove(&(entity, index));
                    self.displaced.insert((entity, index));
                }
            }
        }
        // What draws them has yet to see their real values.
        for (entity, index) in settled {
            if let Some(changed) = changed(world, entity, index) {
                note(world, (entity, index), changed, None);
            }
        }
        world.increment_change_tick();
    }

    fn undraw(&mut self, world: &mut World, published: &Published) {
        for drawn in self.drawn.drain(..) {
            let kind = published.schema.kind(drawn.index);
            let ticks = (world.get_entity(drawn.entity).ok()).and_then(|it| kind.ticks(it));
            // What the game has written since stands.
            if ticks.is_some_and(|ticks| ticks.changed == drawn.drawn_at) {
                (drawn.stash.into_iter()).for_each(|it| kind.unstash(world, drawn.entity, it));
                kind.set_changed(world, drawn.entity, drawn.changed);
            }
        }
    }
}
