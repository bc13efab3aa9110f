//! What a fault run needs beyond the public calls.

use tickwire_client::Client;
use tickwire_game::Game;
use tickwire_seal::Entropy;
use tickwire_server::ServerEvent;

use super::Simulation;
use crate::trial::Applied;
use crate::{ClientId, ServerId};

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
        let applied = (player.applied.replace(Applied::new())).unwrap_or_else(Applied::new);
        (&mut player.client, applied)
    }

    pub(crate) fn poll_server_event(&mut self, server: ServerId) -> Option<ServerEvent> {
        self.host_mut(server).core.poll_event()
    }

    /// Ends a stall of a client's game loop.
    pub(crate) fn resume_client(&mut self, client: ClientId) {
        self.player_mut(client).next_frame = self.now();
    }
}
