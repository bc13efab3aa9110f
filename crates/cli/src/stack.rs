//! A gateway and a game server for the built-in game, in this process.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Context;
use tickwire::prelude::*;
use tickwire::replay::Recorder;
use tickwire::rpg::{Rpg, RpgAdapter, RpgConfig, RpgRules};
use tickwire::seal::Secrets;
use tickwire::server::{
    Admission, Gateway, GatewayBuilder, GatewayConfig, MemoryRegistry, ServerConfig,
};

use crate::options::{Encryption, Security};

/// The gateway is dropped first, so that it sends nobody to a server that is shutting down.
#[derive(Debug)]
pub(crate) struct Stack {
    pub(crate) gateway: Gateway,
    pub(crate) server: Server<Rpg>,
}

/// Everything about a [`Stack`] on free loopback ports before it starts.
pub(crate) struct Plan {
    game: Arc<Rpg>,
    pub(crate) rules: RpgConfig,
    gateway: GatewayConfig,
    pub(crate) server: ServerConfig,
    /// Host a match of this size for each join code, in place of one world.
    pub(crate) match_size: Option<usize>,
    pub(crate) recorder: Option<Recorder>,
}

impl Plan {
    pub(crate) fn new(
        game: Rpg,
        security: &Security,
        join_secrets: Secrets,
        capacity: usize,
    ) -> Self {
        let join_secrets = security.game.apply(join_secrets);
        Self {
            game: Arc::new(game),
            rules: RpgConfig::default(),
            gateway: gateway_config(security.login_secrets(), join_secrets.clone(), capacity),
            server: server_config(&security.encryption, join_secrets, capacity),
            match_size: None,
            recorder: None,
        }
    }

    /// Starts both. `inspector` is shown the world after every tick.
    pub(crate) fn start(
        self,
        inspector: impl FnMut(&World<Rpg>) + Send + 'static,
    ) -> anyhow::Result<Stack> {
        let (registry, any_port) = (Arc::new(MemoryRegistry::new()), (Ipv4Addr::LOCALHOST, 0));
        let rules = move || RpgRules::new(self.rules.clone());
        let worlds = match self.match_size {
            Some(size) => {
                let factory =
                    WorldFactory::for_codes(&self.server.map_id, size, move |_| Ok(rules()));
                Worlds::OnDemand(Box::new(factory))
            }
            None => Worlds::One(Box::new(rules())),
        };
        let builder = server_builder(self.game, worlds, self.server);
        let server = (self
            .recorder
            .into_iter()
            .fold(builder, ServerBuilder::record))
        .registry(registry.clone())
        .inspect(inspector)
        .bind(any_port)
        .context("the game server cannot start")?;
        let gateway = GatewayBuilder::new(registry)
            .config(self.gateway)
            .bind(any_port)
            .context("the gateway cannot start")?;
        Ok(Stack { gateway, server })
    }
}

pub(crate) fn gateway_config(login: Secrets, join: Secrets, players: usize) -> GatewayConfig {
    let mut config = GatewayConfig::new(login, join);
    config.max_connections = config.max_connections.max(2 * players);
    config
}

pub(crate) fn server_config(
    encryption: &Encryption,
    join: Secrets,
    capacity: usize,
) -> ServerConfig {
    let mut config = ServerConfig::default();
    config.admission = Admission::Tokens(join);
    config.capacity = capacity;
    config.max_worlds = config.max_worlds.max(capacity);
    if !encryption.sealed() {
        config.protocol = tickwire::server::Protocol::ClassicUnsealed;
    }
    config.transport.datagram_key = encryption.key();
    config.transport.max_links = config.transport.max_links.max(2 * capacity);
    config.world = Rpg::world_config();
    config
}

/// What a server of the built-in game hosts.
pub(crate) enum Worlds {
    One(Box<RpgRules>),
    OnDemand(Box<WorldFactory<Rpg>>),
}

pub(crate) fn server_builder(
    game: Arc<Rpg>,
    worlds: Worlds,
    config: ServerConfig,
) -> ServerBuilder<Rpg> {
    let adapter = Arc::new(RpgAdapter::new(Arc::clone(&game)));
    let builder = match worlds {
        Worlds::One(rules) => ServerBuilder::new(game, *rules),
        Worlds::OnDemand(factory) => ServerBuilder::on_demand(game).worlds(*factory),
    };
    builder.config(config).classic(adapter)
}
