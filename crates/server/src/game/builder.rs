use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use tickwire_game::Game;
use tickwire_replica::classic::ClassicAdapter;
use tickwire_replica::{Rules, World};
use tickwire_seal::Entropy;

use super::{ServerConfig, ServerCore, SetupError};
use crate::Directory;

/// Puts a game server together. One server hosts one world; a process may run several.
#[must_use]
pub struct ServerBuilder<G: Game> {
    pub(super) game: Arc<G>,
    pub(super) rules: Box<dyn Rules<G>>,
    pub(super) config: ServerConfig,
    pub(super) adapter: Option<Arc<dyn ClassicAdapter<G>>>,
    pub(super) registry: Option<Arc<dyn Directory>>,
    pub(super) inspector: Option<Inspector<G>>,
    pub(super) on_private_network: bool,
}

pub(super) type Inspector<G> = Box<dyn FnMut(&World<G>) + Send>;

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
            on_private_network: false,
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

    /// Lets development settings serve any address, for a network that is only simulated.
    #[doc(hidden)]
    pub fn on_private_network(mut self) -> Self {
        self.on_private_network = true;
        self
    }

    /// Makes the server's state machine alone, for the simulator or a driver of your own.
    /// `address` is where clients reach it, and `now` and `wall` are one moment on both clocks.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or the address or the
    /// [public one](ServerConfig::public_address) is beyond loopback while the
    /// [admission](ServerConfig::admission) is fit only for development.
    pub fn build(
        self,
        address: SocketAddr,
        now: Instant,
        wall: SystemTime,
        entropy: Entropy,
    ) -> Result<ServerCore<G>, SetupError> {
        self.config.validate(self.adapter.is_some())?;
        if let Some(adapter) = &self.adapter {
            adapter.validate()?;
        }
        ServerCore::new(self, address, now, wall, entropy)
    }
}

impl<G: Game> fmt::Debug for ServerBuilder<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerBuilder")
            .field("config", &self.config)
            .finish_non_exhaustive()
    }
}
