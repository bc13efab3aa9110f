use std::time::Duration;

use tickwire_game::ConfigError;
use tickwire_predict::SceneConfig;
use tickwire_predict::internal::Load;
use tickwire_replica::lane::InputConfig;
use tickwire_transport::DialerConfig;
use tickwire_wire::HeartbeatConfig;
use tickwire_wire::internal::lane::MAX_UNRELIABLE;

use crate::Protocol;

/// The settings of a [`Client`](crate::Client).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClientConfig {
    /// What to speak. Default: the lane.
    pub protocol: Protocol,
    /// Refuse a server whose identity key is not known. A key that is known is always checked.
    /// Default: off, since an open host and an old Cuvara server have none to give.
    pub require_identity: bool,
    /// Send the login token without TLS to a gateway beyond loopback, where anyone on the path can
    /// take it. It is for a Cuvara deployment, or a driver of your own that encrypts. Default: off.
    pub allow_plaintext: bool,
    /// Stay connected to the gateway during play, to hear of a second login and to save a login
    /// on transfers and reconnections. Default: on.
    pub keep_gateway: bool,
    /// The most commands that may await their results, unless the server allows fewer. Default: 64.
    pub max_pending_commands: usize,
    /// How long a command may await its result. Default: 10 s.
    pub command_timeout: Duration,
    /// The most events, pushes and results that may wait for the game to
    /// [poll](crate::Client::poll_event) them. None is ever dropped: beyond this the server is held
    /// back, and after a second the session ends with [`Overrun`](crate::DisconnectCause::Overrun).
    /// The scene's own notices, such as `Appeared`, do not count. Default: 65,536.
    pub max_events: usize,
    /// The same for their total size as encoded. Default: 16 MiB.
    pub max_event_bytes: usize,
    /// The deadlines and retries of one connection.
    pub connect: ConnectConfig,
    /// When and how often to reconnect.
    pub reconnect: ReconnectConfig,
    /// The heartbeat of both hops.
    pub heartbeat: HeartbeatConfig,
    /// The game hop's timers, buffers and transport key.
    pub transport: DialerConfig,
    /// How often the lane repeats inputs.
    pub input: InputConfig,
    /// Prediction, smoothing and interpolation.
    pub scene: SceneConfig,
}

/// The deadlines and retries of one connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConnectConfig {
    /// The time allowed for each of: getting a token, logging in to the gateway, and the game
    /// server's reply to the join. Default: 10 s.
    pub timeout: Duration,
    /// The time allowed for the gateway to name a server, which it may have to start.
    /// Default: 20 s.
    pub assign_timeout: Duration,
    /// The time allowed for each step of sealing. Default: 5 s.
    pub seal_timeout: Duration,
    /// The time allowed for a slot, which may have to wait for a save and a load. Keep it above the
    /// server's `join_timeout`. Default: 25 s.
    pub slot_timeout: Duration,
    /// How many join tokens to try. Default: 3.
    pub join_attempts: u32,
    /// The pause between two of them. Default: 1 s.
    pub join_retry_delay: Duration,
    /// Up to this much is added at random to every pause, so that clients that were dropped
    /// together do not return together. Default: 500 ms.
    pub retry_jitter: Duration,
}

/// When and how often a client that has been in the world tries to get back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReconnectConfig {
    /// Reconnect when the link breaks. Default: on.
    pub on_connection_loss: bool,
    /// Reconnect when the server says that it is shutting down. Default: on.
    pub on_server_shutdown: bool,
    /// The first pause. Each further one is twice as long. Default: 1 s.
    pub delay: Duration,
    /// The longest pause. Default: 8 s.
    pub max_delay: Duration,
    /// The most attempts. Default: as many as fit the budget.
    pub attempts: u32,
    /// No attempt starts later than this after the session ended. Default: `None`, which is as long
    /// as the server holds the slot, and at least 60 s.
    pub budget: Option<Duration>,
    /// While reconnecting, a server that sends nothing at all for this long is given up, since it
    /// may be the one that just died. Default: 2 s.
    pub silent_join_timeout: Duration,
}

impl ClientConfig {
    pub(crate) fn validate(&self) -> Result<(), ConfigError> {
        let (require, connect, reconnect) = (ConfigError::require, &self.connect, &self.reconnect);
        let checkable = self.protocol.is_sealed() || !self.require_identity;
        require(
            checkable,
            "protocol",
            "sealed for an identity to be checked",
        )?;
        let fits = (16..=MAX_UNRELIABLE).contains(&self.input.max_packet);
        require(fits, "input.max_packet", "from 16 to 1150")?;
        for (count, setting) in [
            (self.max_pending_commands, "max_pending_commands"),
            (self.max_events, "max_events"),
            (self.max_event_bytes, "max_event_bytes"),
            (connect.join_attempts as usize, "connect.join_attempts"),
            (reconnect.attempts as usize, "reconnect.attempts"),
        ] {
            require(count > 0, setting, "at least 1")?;
        }
        for (span, setting) in [
            (self.command_timeout, "command_timeout"),
            (connect.timeout, "connect.timeout"),
            (connect.assign_timeout, "connect.assign_timeout"),
            (connect.seal_timeout, "connect.seal_timeout"),
            (connect.slot_timeout, "connect.slot_timeout"),
            (self.heartbeat.timeout, "heartbeat.timeout"),
            (
                reconnect.silent_join_timeout,
                "reconnect.silent_join_timeout",
            ),
        ] {
            ConfigError::require_span(span, setting, Duration::from_millis(1))?;
        }
        for (span, setting) in [
            (connect.join_retry_delay, "connect.join_retry_delay"),
            (connect.retry_jitter, "connect.retry_jitter"),
            (reconnect.delay, "reconnect.delay"),
            (reconnect.max_delay, "reconnect.max_delay"),
        ] {
            ConfigError::require_span(span, setting, Duration::ZERO)?;
        }
        (self.scene.validate()).map_err(|error| error.within("scene"))?;
        (self.transport.validate()).map_err(|error| error.within("transport"))
    }

    pub(crate) fn event_cap(&self) -> Load {
        Load {
            items: self.max_events,
            bytes: self.max_event_bytes,
        }
    }
}

impl Default for ClientConfig {
    fn default() -> Self {
        Self {
            protocol: Protocol::default(),
            require_identity: false,
            allow_plaintext: false,
            keep_gateway: true,
            max_pending_commands: 64,
            command_timeout: Duration::from_secs(10),
            max_events: Load::CAP.items,
            max_event_bytes: Load::CAP.bytes,
            connect: ConnectConfig::default(),
            reconnect: ReconnectConfig::default(),
            heartbeat: HeartbeatConfig::default(),
            transport: DialerConfig::default(),
            input: InputConfig::default(),
            scene: SceneConfig::default(),
        }
    }
}

impl Default for ConnectConfig {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(10),
            assign_timeout: Duration::from_secs(20),
            seal_timeout: tickwire_wire::internal::lane::JOIN_STEP_TIMEOUT,
            slot_timeout: Duration::from_secs(25),
            join_attempts: 3,
            join_retry_delay: Duration::from_secs(1),
            retry_jitter: Duration::from_millis(500),
        }
    }
}

impl Default for ReconnectConfig {
    fn default() -> Self {
        Self {
            on_connection_loss: true,
            on_server_shutdown: true,
            delay: Duration::from_secs(1),
            max_delay: Duration::from_secs(8),
            attempts: u32::MAX,
            budget: None,
            silent_join_timeout: Duration::from_secs(2),
        }
    }
}
