//! A world's part in shared prediction: requests for its host, and inputs for its clients.

use tickwire_game::{Game, Request, Tick};
use tickwire_predict::internal::upcoming_inputs;

use super::{HostedWorld, Life};
use crate::context::Context;

impl<G: Game> HostedWorld<G> {
    /// The next request for the tick that its host is about to run, if that tick is going to run.
    pub(crate) fn poll_request(&mut self, cx: &mut Context) -> Option<Request<G>> {
        let world = self.realm.world();
        let is_paused = world.is_paused() && world.tick() != Tick(0);
        if !G::EXTERNAL_SIMULATION || self.auto_tick || self.life != Life::Running || is_paused {
            return None;
        }
        self.take_inputs(cx);
        self.realm.poll_request()
    }

    /// Gives the coming capture the inputs that have arrived early. Each spares a client a guess.
    pub(super) fn relay_inputs(&mut self) {
        if self.realm.relays_inputs() {
            let tick = self.realm.world().tick();
            for session in self.sessions.values().filter(|it| !it.is_kicked()) {
                (self.realm).foresee(session.player, upcoming_inputs(&session.inputs, tick));
            }
        }
    }
}
