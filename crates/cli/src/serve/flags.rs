//! Flags that the three serving commands share.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tickwire::seal::Secrets;
use tickwire::server::{RedisConfig, RedisRegistry, Registry, WebConfig};

use crate::options;

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Running")]
pub(super) struct Common {
    /// A TOML file whose keys are these flags' names. Flags and variables win over it
    #[arg(long, env = "TICKWIRE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where /healthz, /readyz, /status, /metrics and a game server's /content are served (HTTP)
    #[arg(long, default_value = "127.0.0.1:9101", value_parser = options::listen_address, value_name = "ADDR")]
    pub(super) metrics: SocketAddr,
    /// The oldest protocol version admitted; 0 also admits clients that state none
    #[arg(long, env = "GAMESERVER_MIN_PROTOCOL_VERSION", default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=3), value_name = "V")]
    pub(super) min_protocol: u32,
    /// How long to serve; 0 is until Ctrl-C or SIGTERM
    #[arg(long, default_value = "0", value_parser = options::seconds, value_name = "S")]
    pub(super) seconds: Duration,
    /// Before shutting down, fail /readyz and take no new players for this long, or until the game
    /// server is empty or a second signal comes
    #[arg(long, default_value = "0", value_parser = options::seconds, value_name = "S")]
    pub(super) drain_seconds: Duration,
    /// Signs join tokens; in a comma-separated list, the first signs and any verifies
    /// [default: a development secret, on loopback only]
    #[arg(
        long,
        env = "JOIN_TOKEN_SECRET",
        hide_env_values = true,
        value_parser = options::secrets,
        value_name = "SECRET",
        help_heading = "Security"
    )]
    join_token_secret: Option<Secrets>,
    #[command(flatten)]
    pub(super) game_id: options::GameId,
    #[command(flatten)]
    pub(super) web: Web,
}

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Browsers")]
#[group(skip)]
pub(super) struct Web {
    /// Also take players in browsers, at the same addresses. A game server then listens for TCP on
    /// its port, and for UDP on the next
    #[arg(long, env = "TICKWIRE_WEB", value_parser = clap::builder::BoolishValueParser::new())]
    web: bool,
    /// The sites whose pages may connect, such as https://game.example, or * for any [default: only
    /// pages from localhost]
    #[arg(
        long,
        env = "TICKWIRE_WEB_ORIGINS",
        requires = "web",
        value_delimiter = ',',
        value_name = "ORIGIN,..."
    )]
    web_origins: Vec<String>,
}

impl Web {
    pub(super) fn config(&self) -> Option<WebConfig> {
        let mut config = WebConfig::default();
        config.origins.clone_from(&self.web_origins);
        self.web.then_some(config)
    }
}

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Fleet")]
pub(super) struct Redis {
    /// The fleet's Redis: redis://[:PASSWORD@]HOST[:PORT], or rediss:// for TLS
    #[arg(long, env = "REDIS_URL", hide_env_values = true, value_parser = redis_url, value_name = "URL")]
    redis: RedisConfig,
    /// The start of every key, so that fleets can share a Redis [default: tickwire]
    #[arg(long, env = "REDIS_NAMESPACE", value_parser = options::name, value_name = "NAME")]
    redis_namespace: Option<String>,
    /// Send Redis its password without TLS beyond loopback, on a network that you trust
    #[arg(long)]
    allow_plaintext_redis: bool,
}

impl Common {
    pub(super) fn join_secrets(&self) -> Secrets {
        let secrets = self.join_token_secret.clone();
        self.game_id
            .apply(secrets.unwrap_or_else(Secrets::development_join))
    }
}

impl Redis {
    pub(super) fn connect(&self) -> anyhow::Result<Arc<dyn Registry>> {
        let mut config = self.redis.clone();
        config.allow_plaintext = self.allow_plaintext_redis;
        if let Some(namespace) = &self.redis_namespace {
            config.namespace.clone_from(namespace);
        }
        Ok(Arc::new(RedisRegistry::connect(&config)?))
    }
}

/// It is checked when it is used, since a usage error would repeat the password.
fn redis_url(text: &str) -> Result<RedisConfig, std::convert::Infallible> {
    Ok(RedisConfig::new(text))
}
