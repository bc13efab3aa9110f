//! Where characters are kept between sessions.

use std::sync::Arc;

use tickwire_game::NetId;
use tickwire_replica::{PlayerId, Refusal, SaveKey, TaskError};

use super::{Progress, RpgRules, World, character};

/// Keeps characters in memory. Both methods run on the tick, so a database needs an [`AsyncStore`].
pub trait Store: Send {
    /// The character that a user is joining with, or `None` for a new one. `character_id` is empty
    /// for the user's default character.
    ///
    /// # Errors
    ///
    /// A refusal turns the user away, as for a character that is someone else's.
    fn load(&mut self, user_id: &str, character_id: &str) -> Result<Option<Progress>, Refusal>;

    /// Keeps a character whose player has lost its connection or is leaving.
    fn save(&mut self, user_id: &str, character_id: &str, progress: Progress);
}

/// Keeps characters in a database. Both methods run off the tick, and have to check the key's
/// [fence](tickwire_replica::Fence).
pub trait AsyncStore: Send + Sync + 'static {
    /// The character that a user is joining with, or `None` for a new one. An error refuses the join.
    fn load(
        &self,
        key: SaveKey,
    ) -> impl Future<Output = Result<Option<Progress>, TaskError>> + Send;

    /// Keeps a character: when its player loses its connection or leaves, and once in each
    /// [`save_interval`](crate::RpgConfig::save_interval). After an error it is called again.
    fn save(
        &self,
        key: SaveKey,
        progress: Progress,
    ) -> impl Future<Output = Result<(), TaskError>> + Send;
}

/// Either kind of store, as the rules use it.
pub(super) trait Storage: Send {
    /// A store that answers later gives the refusal that defers the join, and finishes it itself.
    fn load(&mut self, world: &mut World, player: PlayerId) -> Result<Option<Progress>, Refusal>;

    fn save(&mut self, world: &mut World, player: PlayerId, progress: Progress);

    fn survives_a_crash(&self) -> bool;
}

struct OnTheTick<S>(S);

struct Later<S>(Arc<S>);

impl RpgRules {
    /// These rules with characters loaded from and saved to `store`, on the tick.
    #[must_use]
    pub fn with_store(mut self, store: impl Store + 'static) -> Self {
        self.storage = Some(Box::new(OnTheTick(store)));
        self
    }

    /// These rules with characters loaded from and saved to `store`, off the tick.
    #[must_use]
    pub fn with_async_store(mut self, store: impl AsyncStore) -> Self {
        self.storage = Some(Box::new(Later(Arc::new(store))));
        self
    }

    pub(super) fn save(&mut self, world: &mut World, player: PlayerId) {
        if let (Some(storage), Some((_, actor))) = (&mut self.storage, character(world, player)) {
            let progress = Progress::of(actor);
            storage.save(world, player, progress);
        }
    }

    /// Saves the connected players whose turn it is. Each has a tick of its own.
    pub(super) fn save_periodically(&mut self, world: &mut World) {
        if !self
            .storage
            .as_ref()
            .is_some_and(|it| it.survives_a_crash())
        {
            return;
        }
        let interval = world.tick_rate().ticks_covering(self.config.save_interval);
        let is_due = |id: NetId| (world.tick().0 + u64::from(id.index())).is_multiple_of(interval);
        let players = world.players().filter(|(id, player)| {
            let its_turn = player.controlled().first().copied().is_some_and(is_due);
            its_turn && player.is_connected() && !world.is_saving(*id)
        });
        for player in Vec::from_iter(players.map(|(id, _)| id)) {
            self.save(world, player);
        }
    }
}

impl<S: Store> Storage for OnTheTick<S> {
    fn load(&mut self, world: &mut World, player: PlayerId) -> Result<Option<Progress>, Refusal> {
        match world.player(player) {
            Some(player) => self.0.load(player.user_id(), player.character_id()),
            None => Ok(None),
        }
    }

    fn save(&mut self, world: &mut World, player: PlayerId, progress: Progress) {
        if let Some(player) = world.player(player) {
            (self.0).save(player.user_id(), player.character_id(), progress);
        }
    }

    fn survives_a_crash(&self) -> bool {
        false
    }
}

impl<S: AsyncStore> Storage for Later<S> {
    fn load(&mut self, world: &mut World, player: PlayerId) -> Result<Option<Progress>, Refusal> {
        let store = Arc::clone(&self.0);
        let load = move |key| async move { store.load(key).await };
        world.load(player, load, move |rules: &mut RpgRules, world, saved| {
            rules.enter(world, player, saved?);
            Ok(())
        })?;
        Ok(None)
    }

    fn save(&mut self, world: &mut World, player: PlayerId, progress: Progress) {
        let store = Arc::clone(&self.0);
        world.save(
            player,
            move |key| async move { store.save(key, progress).await },
        );
    }

    fn survives_a_crash(&self) -> bool {
        true
    }
}
