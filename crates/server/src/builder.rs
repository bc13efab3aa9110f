use std::sync::Arc;

use derive_where::derive_where;
use tickwire_delta::internal::admit;
use tickwire_game::{ConfigError, Game};
use tickwire_replica::classic::ClassicAdapter;
use tickwire_replica::{Rules, World};

use crate::{Directory, Protocol, ServerConfig};

/// Puts a game server together. One server hosts one world; a process may run several.
#[must_use]
#[derive_where(Debug)]
pub struct ServerBuilder<G: Game> {
    #[derive_where(skip)]
    pub(crate) game: Arc<G>,
    #[derive_where(skip)]
    pub(crate) rules: Box<dyn Rules<G>>,
    pub(crate) config: ServerConfig,
    #[derive_where(skip)]
    pub(crate) adapter: Option<Arc<dyn ClassicAdapter<G>>>,
    pub(crate) registry: Option<Arc<dyn Directory>>,
    #[derive_where(skip)]
    pub(crate) inspector: Option<Inspector<G>>,
    #[cfg(feature = "tokio")]
    #[derive_where(skip)]
    pub(crate) spawner: Option<Box<dyn Fn(tickwire_replica::Task) + Send>>,
    pub(crate) simulated: bool,
}

pub(crate) type Inspector<G> = Box<dyn FnMut(&World<G>) + Send>;

impl<G: Game> ServerBuilder<G> {
    /// A server for `game` under `rules`, with the default settings.
    pub fn new(game: impl Into<Arc<G>>, rules: impl Rules<G> + 'static) -> Self {
        Self {
            game: game.into(),
            rules: Box::new(rules),
            config: ServerConfig::default(),
            adapter: None,
            registry: None,
            inspector: None,
            #[cfg(feature = "tokio")]
            spawner: None,
            simulated: false,
        }
    }

    /// Replaces the settings.
    pub fn config(mut self, config: ServerConfig) -> Self {
        self.config = config;
        self
    }

    /// Changes some of the settings.
    pub fn configure(mut self, change: impl FnOnce(&mut ServerConfig)) -> Self {
        change(&mut self.config);
        self
    }

    /// Also serves plain protocol 3 clients, and those whose offer of the lane is declined.
    pub fn classic(mut self, adapter: Arc<dyn ClassicAdapter<G>>) -> Self {
        self.adapter = Some(adapter);
        self
    }

    /// Announces the server in `registry`, so that gateways send clients to it.
    pub fn registry(mut self, registry: Arc<dyn Directory>) -> Self {
        self.registry = Some(registry);
        self
    }

    /// Has `inspector` shown the world at the end of every tick, exactly as a snapshot of that
    /// tick would take it: for recording a match, or checking what clients receive.
    pub fn inspect(mut self, inspector: impl FnMut(&World<G>) + Send + 'static) -> Self {
        self.inspector = Some(Box::new(inspector));
        self
    }

    pub(crate) fn validate(&self) -> Result<(), ConfigError> {
        self.config.validate()?;
        let lane = self.config.protocol == Protocol::Lane;
        match &self.adapter {
            Some(adapter) => {
                // Classic mode carries no join data, so the rules are given the default.
                let fits = admit(&mut G::JoinData::default()).is_ok();
                ConfigError::require(
                    fits,
                    "classic",
                    "unset, as the default `JoinData` is out of bounds",
                )?;
                adapter.validate()
            }
            None => ConfigError::require(
                lane,
                "protocol",
                "`Lane`, as the game has no classic adapter",
            ),
        }
    }
}
