//! What both ends know of a replicated entity.

use bevy::ecs::entity_disabling::Disabled;
use bevy::prelude::*;
use tickwire::game::NetId;

/// Put it on an entity on the server, and clients get that entity with its registered components.
/// Removing it, or disabling the entity, despawns their copies.
///
/// A client's copy gets it after all else, so an observer of `On<Add, Replicated>` finds the entity
/// whole on both ends: the place to add a sprite or a collider.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Replicated;

/// The same on every peer for one replicated entity, which `Entity` is not. Sort by it wherever the
/// order of entities changes the result. A server adds it at the end of the entity's first tick.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[component(immutable, clone_behavior = Ignore)]
pub struct NetworkId(pub(crate) NetId);

/// On an entity that this app's own input moves, on a client or a host.
#[derive(Component, Clone, Copy, Debug)]
#[component(clone_behavior = Ignore)]
pub struct Controlled;

/// On a client's entity that its `FixedUpdate` moves ahead of the server.
#[derive(Component, Clone, Copy, Debug)]
#[component(clone_behavior = Ignore)]
pub struct Predicted;

/// On a client's entity that only follows the server. What `FixedUpdate` does to its replicated
/// components is undone, so leave it out of a simulation with `Without<Interpolated>`.
#[derive(Component, Clone, Copy, Debug)]
#[component(clone_behavior = Ignore)]
pub struct Interpolated;

/// Inserts or removes a marker, unless that would change nothing.
pub(crate) fn mark<C: Component>(world: &mut World, entity: Entity, marker: C, is_set: bool) {
    match world.get_entity_mut(entity) {
        Ok(entity) if entity.contains::<C>() == is_set => {}
        Ok(mut entity) if is_set => _ = entity.insert(marker),
        Ok(mut entity) => _ = entity.remove::<C>(),
        Err(_) => {}
    }
}

/// Despawns every replicated entity, and those that the game's observers spawn meanwhile.
pub(crate) fn despawn_replicated(world: &mut World) {
    /// An observer may replace each entity for ever.
    const MAX_ROUNDS: usize = 16;
    let mut replicated = world.query_filtered::<Entity, (With<Replicated>, Allow<Disabled>)>();
    for _ in 0..MAX_ROUNDS {
        let entities = Vec::from_iter(replicated.iter(world));
        if entities.is_empty() {
            return;
        }
        for entity in entities {
            world.try_despawn(entity).ok();
        }
    }
}
