//! Matching a client's entities with the server's.

use rustc_hash::FxHashMap;
use tickwire_client::{Client, Mode};
use tickwire_game::{Game, NetId};
use tickwire_replica::World;

/// Pairs that are remembered. Beyond it they are all forgotten, and found again as needed.
const MAX_PAIRS: usize = 65_536;

/// The server's ids for a client's. They are the same on the lane; a classic client is told only
/// names, and makes ids of its own.
#[derive(Debug, Default)]
pub(super) struct ServerIds(FxHashMap<NetId, NetId>);

impl ServerIds {
    pub(super) fn find<G: Game>(
        &mut self,
        id: NetId,
        client: &Client<G>,
        world: &World<G>,
    ) -> Option<NetId> {
        if client.join_info()?.mode == Mode::Lane {
            return Some(id);
        }
        if let Some(known) = self.0.get(&id) {
            return Some(*known);
        }
        let found = named(world, &client.classic_name(id)?)?;
        if self.0.len() == MAX_PAIRS {
            self.0.clear();
        }
        self.0.insert(id, found);
        Some(found)
    }
}

/// The entity that a classic server calls `name`.
fn named<G: Game>(world: &World<G>, name: &str) -> Option<NetId> {
    let user = world.players().find(|(_, player)| player.user_id() == name);
    user.and_then(|(_, player)| player.controlled().first().copied())
        .or_else(|| {
            let mut ids = world.entities().map(|(id, _)| id);
            ids.find(|&id| {
                world
                    .classic_name(id)
                    .map_or_else(|| name == format!("#{id}"), |given| name == given)
            })
        })
}
