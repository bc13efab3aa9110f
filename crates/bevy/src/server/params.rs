//! The running server as systems reach it, and lag compensation.

use std::net::SocketAddr;
use std::rc::Rc;

use bevy::ecs::system::SystemParam;
use bevy::prelude::*;
use derive_where::derive_where;
use tickwire::game::{NetId, map_ids};
use tickwire::replica::PlayerId;
#[cfg(not(target_family = "wasm"))]
use tickwire::server::{PlayerStats, ServerStats};

use super::publish::Published;
use crate::game::EntityState;
use crate::link::ServerLink;
use crate::{Player, PlayerInput};

/// The running server, whatever its input.
pub(super) struct Handle(pub(super) Rc<dyn AnyServer>);

pub(super) trait AnyServer {
    fn as_seen_by(&self, player: PlayerId, id: NetId) -> Option<EntityState>;
    #[cfg(not(target_family = "wasm"))]
    fn address(&self) -> SocketAddr;
    #[cfg(not(target_family = "wasm"))]
    fn stats(&self) -> ServerStats;
    #[cfg(not(target_family = "wasm"))]
    fn player_stats(&self, player: PlayerId) -> Option<PlayerStats>;
}

impl<I: PlayerInput> AnyServer for ServerLink<I> {
    fn as_seen_by(&self, player: PlayerId, id: NetId) -> Option<EntityState> {
        self.with_world(|world| world.as_seen_by(player, id))
    }

    #[cfg(not(target_family = "wasm"))]
    fn address(&self) -> SocketAddr {
        Self::address(self)
    }

    #[cfg(not(target_family = "wasm"))]
    fn stats(&self) -> ServerStats {
        Self::stats(self)
    }

    #[cfg(not(target_family = "wasm"))]
    fn player_stats(&self, player: PlayerId) -> Option<PlayerStats> {
        Self::player_stats(self, player)
    }
}

/// Entities as a player was drawing them: what to test its shot against, in `FixedUpdate` on the
/// server.
#[derive(SystemParam)]
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct LagCompensation<'w, 's> {
    server: Option<NonSend<'w, Handle>>,
    published: Option<Res<'w, Published>>,
    players: Query<'w, 's, &'static Player>,
}

impl LagCompensation<'_, '_> {
    /// The replicated component `C` of `target`, as `player` saw it when it made this tick's input.
    /// That reaches back as far as the server's `max_rewind`, by default 1 s. A child's `Transform`
    /// is relative to its nearest replicated ancestor, as on a client.
    ///
    /// It is that of the last tick if the player predicts the target, or is the host. `None` if the
    /// target did not have it then or is gone now, and on a client.
    pub fn seen_by<C: Component>(&self, player: Entity, target: Entity) -> Option<C> {
        let (server, published) = self.server.as_ref().zip(self.published.as_ref())?;
        let (player, id) = (
            self.players.get(player).ok()?.id(),
            published.ids.id(target)?,
        );
        let mut parts = server.0.as_seen_by(player, id)?.parts;
        map_ids(&mut parts, |id| published.ids.to_local(id));
        let kind = published.schema.kind(published.schema.index_of::<C>()?);
        kind.create(&parts)?
            .downcast()
            .ok()
            .map(|component| *component)
    }
}
