//! Asking the running server how it is doing.

use std::net::SocketAddr;

use bevy::ecs::system::SystemParam;
use bevy::prelude::*;
use derive_where::derive_where;
use tickwire::server::{PlayerStats, ServerStats};

use super::params::Handle;
use crate::Player;

/// The server's address and measurements. Each is `None` unless it is running.
#[derive(SystemParam)]
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct ServerStatus<'w> {
    server: Option<NonSend<'w, Handle>>,
}

impl ServerStatus<'_> {
    /// The bound address, with the real port if 0 was asked for.
    pub fn address(&self) -> Option<SocketAddr> {
        Some(self.server.as_ref()?.0.address())
    }

    /// The server's counters.
    pub fn stats(&self) -> Option<ServerStats> {
        Some(self.server.as_ref()?.0.stats())
    }

    /// The address, round trip and traffic of a connected client.
    pub fn player_stats(&self, player: &Player) -> Option<PlayerStats> {
        self.server.as_ref()?.0.player_stats(player.id())
    }
}
