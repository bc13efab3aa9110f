//! How a game says which worlds to start on demand.

use std::sync::Arc;
use std::time::Duration;

use derive_where::derive_where;
use tickwire_game::internal::agreed_hash;
use tickwire_game::{ConfigError, Game};
use tickwire_replica::{Refusal, Rules, WorldConfig, WorldKey};

/// Makes a world of one map whenever a player asks for one that is not running. Give it to
/// [`ServerBuilder::worlds`](crate::ServerBuilder::worlds).
///
/// `make` is told which world it is for, and gives its rules. It runs on the tick's thread, so it
/// must not wait. If it refuses, no world starts, and the player keeps any slot that it has.
///
/// ```
/// # use tickwire_game::Game;
/// # use tickwire_replica::Rules;
/// # use tickwire_server::WorldFactory;
/// # fn example<G: Game, Duel: Rules<G> + Default>() -> WorldFactory<G> {
/// WorldFactory::for_codes("arena", 2, |key| match key.join_code() {
///     Some(code) if code.len() == 6 => Ok(Duel::default()),
///     _ => Err("no_such_match".into()),
/// })
/// # }
/// ```
#[must_use]
#[derive_where(Debug)]
pub struct WorldFactory<G: Game> {
    pub(crate) map_id: String,
    pub(crate) entrance: Entrance,
    /// The slots set aside for a world once it has a player.
    pub(crate) party_size: usize,
    pub(crate) capacity: usize,
    pub(crate) empty_timeout: Duration,
    pub(crate) restarts: bool,
    pub(crate) config: Option<WorldConfig>,
    /// With its data's hash.
    #[derive_where(skip)]
    pub(crate) game: Option<(Arc<G>, u64)>,
    #[derive_where(skip)]
    pub(crate) make: Make<G>,
}

type Make<G> = Box<dyn FnMut(&WorldKey) -> Result<Box<dyn Rules<G>>, Refusal> + Send>;

/// How players come to a world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entrance {
    Everyone,
    Party,
    Code,
}

impl Entrance {
    fn of(key: &WorldKey) -> Self {
        match (key.party_id(), key.join_code()) {
            (Some(_), _) => Self::Party,
            (_, Some(_)) => Self::Code,
            (None, None) => Self::Everyone,
        }
    }
}

impl<G: Game> WorldFactory<G> {
    /// One world of the map, for everyone who names no party and no code.
    pub fn for_map<R: Rules<G>>(
        map_id: impl Into<String>,
        make: impl FnMut(&WorldKey) -> Result<R, Refusal> + Send + 'static,
    ) -> Self {
        let factory = Self::new(map_id.into(), Entrance::Everyone, 1, make);
        factory.capacity(usize::MAX).restart_on_reconnect()
    }

    /// A world for each party, of up to `size` players. The server sets that many slots aside when
    /// the first arrives, so that the last still fits.
    pub fn for_parties<R: Rules<G>>(
        map_id: impl Into<String>,
        size: usize,
        make: impl FnMut(&WorldKey) -> Result<R, Refusal> + Send + 'static,
    ) -> Self {
        Self::new(map_id.into(), Entrance::Party, size, make)
    }

    /// A world for each join code, sized as by [`for_parties`](Self::for_parties). Anyone who may
    /// join the server can start one, with a code of their own choosing, unless `make` refuses.
    pub fn for_codes<R: Rules<G>>(
        map_id: impl Into<String>,
        size: usize,
        make: impl FnMut(&WorldKey) -> Result<R, Refusal> + Send + 'static,
    ) -> Self {
        Self::new(map_id.into(), Entrance::Code, size, make)
    }

    /// Gives these worlds a game of their own, for a map whose data differs from the server's.
    /// Clients need the same, from `ClientBuilder::game_for`.
    pub fn game(mut self, game: impl Into<Arc<G>>) -> Self {
        let game = game.into();
        self.game = Some((Arc::clone(&game), agreed_hash(&*game)));
        self
    }

    /// Gives these worlds settings of their own, in place of [the server's](crate::ServerConfig::world).
    pub fn config(mut self, config: WorldConfig) -> Self {
        self.config = Some(config);
        self
    }

    /// The most players in one world, held ones included. No room is set aside for those beyond the
    /// party's size. Default: that size, or for a map, the server's capacity.
    pub fn capacity(mut self, players: usize) -> Self {
        self.capacity = players;
        self
    }

    /// How long a world is kept once its last slot is gone. It does not tick meanwhile. Default: 30 s.
    pub fn empty_timeout(mut self, timeout: Duration) -> Self {
        self.empty_timeout = timeout;
        self
    }

    /// Starts a new world for a client that reconnects to one that is gone, as after a restart of
    /// its server. By default that client is refused with `world_ended`, since its match is over.
    pub fn restart_on_reconnect(mut self) -> Self {
        self.restarts = true;
        self
    }

    fn new<R: Rules<G>>(
        map_id: String,
        entrance: Entrance,
        party_size: usize,
        mut make: impl FnMut(&WorldKey) -> Result<R, Refusal> + Send + 'static,
    ) -> Self {
        Self {
            map_id,
            entrance,
            party_size,
            capacity: party_size,
            empty_timeout: Duration::from_secs(30),
            restarts: false,
            config: None,
            game: None,
            make: Box::new(move |key| Ok(Box::new(make(key)?))),
        }
    }

    pub(crate) fn makes(&self, key: &WorldKey) -> bool {
        self.map_id == key.map_id() && self.entrance == Entrance::of(key)
    }

    pub(crate) fn validate(&self, server_capacity: usize) -> Result<(), ConfigError> {
        let require = ConfigError::require;
        require(!self.map_id.is_empty(), "map_id", "a name")?;
        let fits = (1..=server_capacity).contains(&self.party_size);
        require(fits, "size", "from 1 to the server's capacity")?;
        let fits = self.capacity >= self.party_size;
        require(fits, "capacity", "at least 1, and the party's size")?;
        ConfigError::require_span(self.empty_timeout, "empty_timeout", Duration::ZERO)?;
        self.config.as_ref().map_or(Ok(()), WorldConfig::validate)
    }
}
