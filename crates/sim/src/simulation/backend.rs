//! The store, and the servers' way to the registry.

use std::any::Any;
use std::time::Duration;

use tickwire_game::Game;

use super::Simulation;
use crate::backend::Backend;
use crate::{ServerId, SimError, StoreConditions};

const LENT: &str = "the backend is lent out only while tasks are polled";

impl<G: Game> Simulation<G> {
    /// Changes how the [`Store`](crate::Store) treats the requests made from now on.
    ///
    /// # Errors
    ///
    /// If `conditions` are out of range.
    pub fn set_store_conditions(&mut self, conditions: StoreConditions) -> Result<(), SimError> {
        conditions.validate()?;
        self.backend_mut().conditions = conditions;
        Ok(())
    }

    /// What the [`Store`](crate::Store) holds for a user, if it is a `T`. `character_id` is empty in
    /// a game with no such choice.
    pub fn stored<T: Any>(&self, user_id: &str, character_id: &str) -> Option<&T> {
        let value = self.backend().rows.get(user_id, character_id);
        value?.downcast_ref()
    }

    /// Cuts a server off from the registry for the next `span`. It goes on serving its clients and
    /// reaching the store, while the rest of the fleet comes to take it for dead.
    pub fn cut_off_server(&mut self, server: ServerId, span: Duration) {
        let end = self.network.clock.instant(self.now().saturating_add(span));
        self.host_mut(server).registry.cut_until(end);
    }

    pub(crate) fn backend(&self) -> &Backend {
        self.backend.as_ref().expect(LENT)
    }

    pub(super) fn backend_mut(&mut self) -> &mut Backend {
        self.backend.as_mut().expect(LENT)
    }
}
