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
        self.network.observed = true;
        self.entropy.fork()
    }

    /// A client, and the states that it has applied since the last call.
    pub(crate) fn take_applied(&mut self, client: ClientId) -> (&mut Client<G>, Applied<G>) {
        let player = &mut self.players[client.index()];
        let applied = std::mem::replace(&mut player.applied, Applied::new());
        (&mut player.client, applied)
    }

    pub(crate) fn poll_server_event(&mut self, server: ServerId) -> Option<ServerEvent> {
        self.hosts[server.index()].core.poll_event()
    }

    /// Sets every wall clock right, as a time service does. Skew would add up to minutes otherwise,
    /// and make tokens seem expired.
    pub(crate) fn correct_dates(&mut self) {
        let (now, date) = (self.now(), self.wall_clock());
        for host in &mut self.hosts {
            host.core.set_wall_clock(host.clock.instant(now), date);
        }
        for player in &mut self.players {
            player.core.set_wall_clock(player.clock.instant(now), date);
        }
    }

    /// Which kind of core, if any, has been in a busy loop.
    pub(crate) fn spinner(&self) -> Option<&'static str> {
        let server = self.hosts.iter().any(|host| host.clock.has_spun());
        let client = self.players.iter().any(|player| player.clock.has_spun());
        [
            (server, "server"),
            (client, "client"),
            (self.gateway.has_spun(), "gateway"),
        ]
        .into_iter()
        .find_map(|(has_spun, kind)| has_spun.then_some(kind))
    }

    /// Ends a stall of a client's game loop.
    pub(crate) fn resume_client(&mut self, client: ClientId) {
        self.players[client.index()].next_frame = self.network.now;
    }
}
