use std::sync::Arc;
use std::time::Duration;

use tickwire_seal::{Claims, Secrets};
use tickwire_transport::{ConfigError, Rate};
use tickwire_wire::HeartbeatConfig;

use super::{GatewayError, Parties};

/// Settings for a gateway. The default has development secrets, which serve on loopback only.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct GatewayConfig {
    /// Verifies login tokens.
    pub login_secrets: Secrets,
    /// Signs join tokens. Game servers verify with the same list.
    pub join_secrets: Secrets,
    /// Lets other machines log in although the gateway runs no TLS: for a proxy or a driver of your
    /// own that ends TLS, or for Cuvara clients that have none. Default: false.
    pub allow_plaintext: bool,
    /// How long a join token lasts. Default: 30 s.
    pub join_token_lifetime: Duration,
    /// The oldest protocol version admitted; 0 also admits clients that state none. Default: 0.
    pub min_protocol_version: u32,
    /// Checks party membership. Without it, entry with a party is refused as `not implemented`.
    pub parties: Option<Arc<dyn Parties>>,
    /// A connection that has not logged in by then is closed. Default: 30 s.
    pub auth_timeout: Duration,
    /// A session lapses this long after its last request or pong. Default: 1 h.
    pub session_lifetime: Duration,
    /// How long `enter_world` may wait for the party hook and the registry. Default: 18 s.
    pub enter_world_timeout: Duration,
    /// When to ping, and when to close a connection that does not answer.
    pub heartbeat: HeartbeatConfig,
    /// New connections from one address, or one IPv6 /64; the excess is closed without a reply.
    /// Loopback is exempt, and so is a connection for as long as it is logged in, so that many
    /// players can share an address. Default: 10 a minute, in bursts of 10.
    pub connection_rate: Rate,
    /// Frames on one connection; the first in excess draws `rate limited` and a close.
    /// Default: 60 a second, in bursts of 120.
    pub frame_rate: Rate,
    /// Open connections. At the cap, a new one displaces the oldest that has gone 2 s without
    /// logging in, or else is closed without a reply. Default: 16,384.
    pub max_connections: usize,
    /// Bytes of unfinished frames over all connections. Beyond it, a connection with more than
    /// 8 KiB of its own is closed when it adds to them. Default: 32 MiB.
    pub max_buffered: usize,
}

impl GatewayConfig {
    /// The default settings with these secrets.
    pub fn new(login_secrets: Secrets, join_secrets: Secrets) -> Self {
        Self {
            login_secrets,
            join_secrets,
            allow_plaintext: false,
            join_token_lifetime: Claims::JOIN_LIFETIME,
            min_protocol_version: 0,
            parties: None,
            auth_timeout: Duration::from_secs(30),
            session_lifetime: Duration::from_secs(3600),
            enter_world_timeout: Duration::from_secs(18),
            heartbeat: HeartbeatConfig::default(),
            connection_rate: Rate::new(10, Duration::from_secs(60), 10),
            frame_rate: Rate::per_second(60),
            max_connections: 16_384,
            max_buffered: 32 << 20,
        }
    }

    pub(super) fn validate(&self) -> Result<(), ConfigError> {
        let (moment, second) = (Duration::from_millis(1), Duration::from_secs(1));
        ConfigError::require_span(self.join_token_lifetime, "join_token_lifetime", second)?;
        ConfigError::require_span(self.auth_timeout, "auth_timeout", moment)?;
        ConfigError::require_span(self.enter_world_timeout, "enter_world_timeout", moment)?;
        ConfigError::require_span(self.heartbeat.timeout, "heartbeat.timeout", moment)?;
        let is_known = self.min_protocol_version <= tickwire_wire::internal::version::CURRENT;
        let same_game = self.login_secrets.game_id() == self.join_secrets.game_id();
        [
            (
                !self.session_lifetime.is_zero(),
                "session_lifetime",
                "above 0",
            ),
            (
                self.connection_rate.is_positive(),
                "connection_rate",
                "above 0",
            ),
            (self.frame_rate.is_positive(), "frame_rate", "above 0"),
            (self.max_connections > 0, "max_connections", "at least 1"),
            (is_known, "min_protocol_version", "at most 3"),
            (
                same_game,
                "join_secrets",
                "for the same game as `login_secrets`",
            ),
        ]
        .into_iter()
        .try_for_each(|(holds, setting, rule)| ConfigError::require(holds, setting, rule))
    }

    /// Checks that the secrets are fit for players on other machines.
    pub(super) fn check_secrets(&self) -> Result<(), GatewayError> {
        for (setting, secrets) in [
            ("login_secrets", &self.login_secrets),
            ("join_secrets", &self.join_secrets),
        ] {
            let strength = secrets.check_strength();
            strength.map_err(|cause| GatewayError::WeakSecret { setting, cause })?;
        }
        match self.login_secrets.overlaps(&self.join_secrets) {
            true => Err(GatewayError::SharedSecret),
            false => Ok(()),
        }
    }

    /// Checks that other machines may connect.
    pub(super) fn check_public(&self) -> Result<(), GatewayError> {
        self.check_secrets()?;
        self.allow_plaintext
            .then_some(())
            .ok_or(GatewayError::Plaintext)
    }
}

impl Default for GatewayConfig {
    fn default() -> Self {
        Self::new(Secrets::development_login(), Secrets::development_join())
    }
}
