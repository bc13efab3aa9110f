//! A gateway and a game server for the built-in game, in this process.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Context;
use tickwire::prelude::*;
use tickwire::rpg::{Rpg, RpgAdapter, RpgConfig, RpgRules};
use tickwire::seal::Secrets;
use tickwire::server::{
    Admission, Gateway, GatewayBuilder, GatewayConfig, MemoryRegistry, ServerConfig,
};
use tickwire::transport::TlsServer;

use crate::options::Security;

/// The gateway is dropped first, so that it sends nobody to a server that is shutting down.
#[derive(Debug)]
pub(crate) struct Stack {
    pub(crate) gateway: Gateway,
    pub(crate) server: Server<Rpg>,
}

/// Everything about a [`Stack`] before it starts.
pub(crate) struct Plan {
    pub(crate) game: Arc<Rpg>,
    pub(crate) rules: RpgConfig,
    pub(crate) gateway_address: SocketAddr,
    pub(crate) gateway: GatewayConfig,
    pub(crate) tls: Option<TlsServer>,
    pub(crate) game_address: SocketAddr,
    pub(crate) server: ServerConfig,
}

impl Plan {
    /// A plan for free loopback ports.
    pub(crate) fn new(
        game: Rpg,
        security: &Security,
        join_secrets: Secrets,
        capacity: usize,
    ) -> Self {
        let mut gateway = GatewayConfig::default();
        gateway.login_secrets = security.login_secrets();
        gateway.join_secrets = join_secrets.clone();
        gateway.max_connections = gateway.max_connections.max(2 * capacity);

        let mut server = ServerConfig::default();
        server.admission = Admission::Tokens(join_secrets);
        server.capacity = capacity;
        server.sealed = security.sealed();
        server.transport.datagram_key = security.server_key();
        server.transport.max_links = server.transport.max_links.max(2 * capacity);
        server.world = Rpg::world_config();

        let any_port = (Ipv4Addr::LOCALHOST, 0).into();
        Self {
            game: Arc::new(game),
            rules: RpgConfig::default(),
            gateway_address: any_port,
            gateway,
            tls: None,
            game_address: any_port,
            server,
        }
    }

    /// Starts both. `inspector` is shown the world after every tick.
    pub(crate) fn start(
        self,
        inspector: impl FnMut(&World<Rpg>) + Send + 'static,
    ) -> anyhow::Result<Stack> {
        let registry = Arc::new(MemoryRegistry::new());
        // The server registers first: a client told that nobody hosts its map does not ask again.
        let server = ServerBuilder::new(Arc::clone(&self.game), RpgRules::new(self.rules))
            .config(self.server)
            .classic(Arc::new(RpgAdapter::new(self.game)))
            .registry(registry.clone())
            .inspect(inspector)
            .bind(self.game_address)
            .context("the game server cannot start")?;
        let mut gateway = GatewayBuilder::new(registry).config(self.gateway);
        if let Some(tls) = self.tls {
            gateway = gateway.tls(tls);
        }
        Ok(Stack {
            gateway: gateway
                .bind(self.gateway_address)
                .context("the gateway cannot start")?,
            server,
        })
    }
}
