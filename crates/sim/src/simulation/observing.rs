//! What a fault run needs beyond the public calls.

use tickwire_client::Client;
use tickwire_game::Game;
use tickwire_seal::Entropy;
use tickwire_server::ServerEvent;

use super::Simulation;
use crate::trial::Applied;
use crate::{ClientId, Conditions, ServerId};

impl<G: Game> Simulation<G> {
    /// Has clients keep the states that they apply, in place of measuring their play. Returns
    /// randomness for the observer.
    pub(crate) fn observe(&mut self) -> Entropy {
        self.observed = true;
        self.entropy.fork()
    }

    /// A client, and the states that it has applied since the last call.
    pub(crate) fn take_applied(&mut self, client: ClientId) -> (&mut Client<G>, Applied<G>) {
        let player = self.player_mut(client);
        let mut applied = player.applied.take().unwrap_or_else(Applied::new);
        player.applied.insert(Applied::new()).film = applied.film.sequel();
        (&mut player.client, applied)
    }

    /// The conditions on the way from a client to its server.
    pub(crate) fn uplink(&self, client: ClientId) -> Conditions {
        self.network.link(client).up.conditions()
    }

    pub(crate) fn poll_server_event(&mut self, server: ServerId) -> Option<ServerEvent> {
        self.host_mut(server).core.poll_event()
    }

    /// Ends a stall of a client's game loop.
    pub(crate) fn resume_client(&mut self, client: ClientId) {
        self.player_mut(client).next_frame = self.now();
    }
}
