//! What rides on what, found from the states alone.

use std::iter;

use tickwire_game::{Game, NetId};
use tickwire_replica::{PlayerId, World};

/// An entity's parent, that one's parent, and so on. A cycle is cut short.
pub(super) fn ancestors<G: Game>(world: &World<G>, id: NetId) -> impl Iterator<Item = NetId> {
    let parent = |id: &NetId| G::parent(world.entity(*id)?);
    iter::successors(parent(&id), parent).take(G::MAX_ANCESTORS)
}

/// Each entity that carries something which a player controls, with that player.
pub(super) fn carriers<G: Game>(world: &World<G>) -> Vec<(NetId, PlayerId)> {
    let carriers = world.players().flat_map(|(player, state)| {
        let riders = state.controlled().iter();
        riders.flat_map(move |id| ancestors(world, *id).map(move |id| (id, player)))
    });
    carriers.collect()
}
