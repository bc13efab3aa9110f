use std::sync::Arc;

use derive_where::derive_where;
use tickwire_delta::internal::admit;
use tickwire_game::{ConfigError, Game};
use tickwire_replay::Recorder;
use tickwire_replica::classic::ClassicAdapter;
use tickwire_replica::{Rules, World};

use crate::hosted::GameRecorder;
use crate::{Directory, Protocol, ServerConfig, WorldFactory};

/// Puts a game server together: one world, and any that it [starts on demand](Self::worlds).
#[must_use]
#[derive_where(Debug)]
pub struct ServerBuilder<G: Game> {
    #[derive_where(skip)]
    pub(crate) game: Arc<G>,
    #[derive_where(skip)]
    pub(crate) rules: Option<Box<dyn Rules<G>>>,
    pub(crate) factories: Vec<WorldFactory<G>>,
    pub(crate) config: ServerConfig,
    #[derive_where(skip)]
    pub(crate) adapter: Option<Arc<dyn ClassicAdapter<G>>>,
    pub(crate) registry: Option<Arc<dyn Directory>>,
    #[derive_where(skip)]
    pub(crate) inspector: Option<Inspector<G>>,
    pub(crate) recorder: Option<GameRecorder<G>>,
    #[cfg(feature = "tokio")]
    #[derive_where(skip)]
    pub(crate) spawner: Option<Box<dyn Fn(tickwire_replica::Task) + Send>>,
    #[cfg(feature = "web")]
    pub(crate) web: Option<tickwire_transport::WebConfig>,
    pub(crate) simulated: bool,
}

pub(crate) type Inspector<G> = Box<dyn FnMut(&World<G>) + Send>;

impl<G: Game> ServerBuilder<G> {
    /// A server for `game` under `rules`, with the default settings.
    pub fn new(game: impl Into<Arc<G>>, rules: impl Rules<G> + 'static) -> Self {
        Self {
            rules: Some(Box::new(rules)),
            ..Self::on_demand(game)
        }
    }

    /// A server for `game` that has no world but those that it [starts on demand](Self::worlds).
    pub fn on_demand(game: impl Into<Arc<G>>) -> Self {
        Self {
            game: game.into(),
            rules: None,
            factories: Vec::new(),
            config: ServerConfig::default(),
            adapter: None,
            registry: None,
            inspector: None,
            recorder: None,
            #[cfg(feature = "tokio")]
            spawner: None,
            #[cfg(feature = "web")]
            web: None,
            simulated: false,
        }
    }

    /// Also hosts the worlds that `factory` makes, on the same port and thread. Call it once for each
    /// kind of world.
    pub fn worlds(mut self, factory: WorldFactory<G>) -> Self {
        self.factories.push(factory);
        self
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

    /// Records each of the server's worlds, to be watched or run again:
    /// `.record(Recorder::to_file("match.twr")?)`.
    pub fn record(mut self, recorder: Recorder) -> Self {
        self.recorder = Some(GameRecorder::new(recorder));
        self
    }

    /// Has `inspector` shown the world at the end of every tick, exactly as a snapshot of that
    /// tick would take it: for checking what clients receive. It is not shown
    /// the worlds that start on demand.
    pub fn inspect(mut self, inspector: impl FnMut(&World<G>) + Send + 'static) -> Self {
        self.inspector = Some(Box::new(inspector));
        self
    }

    pub(crate) fn validate(&self) -> Result<(), ConfigError> {
        self.config.validate()?;
        let has_world = self.rules.is_some() || !self.factories.is_empty();
        ConfigError::require(has_world, "worlds", "given at least once")?;
        for (nth, factory) in self.factories.iter().enumerate() {
            (factory.validate(self.config.capacity)).map_err(|error| error.within("worlds"))?;
            let is_repeated = (self.rules.is_some() && factory.makes(&self.config.world_key()))
                || (self.factories[..nth].iter())
                    .any(|it| (&it.map_id, it.entrance) == (&factory.map_id, factory.entrance));
            ConfigError::require(!is_repeated, "worlds", "given once for each kind of world")?;
        }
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
