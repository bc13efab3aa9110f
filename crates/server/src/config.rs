use std::time::Duration;

use tickwire_game::{ConfigError, TickRate};
use tickwire_replica::classic::ClassicConfig;
use tickwire_replica::lane::LaneConfig;
use tickwire_replica::{WorldConfig, WorldKey};
use tickwire_seal::{Claims, Secrets};
use tickwire_transport::internal::MAX_UNRELIABLE;
use tickwire_transport::{ListenerConfig, Rate};
use tickwire_wire::HeartbeatConfig;
use tickwire_wire::internal::{lane, version};
use tickwire_wire::proto::{RateLimit, SessionTerms};

/// The token, the hello and the confirmation.
const JOIN_STEPS: u32 = 3;
const DAY: Duration = Duration::from_secs(86_400);

/// The settings of a game server. The defaults suit a host on loopback.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerConfig {
    /// Who may join. Default: anyone, on loopback only.
    pub admission: Admission,
    /// Unique in a deployment. Join tokens carry it as `sid`. Default: empty, for a random one at
    /// each start, which `Server::server_id` gives.
    pub server_id: String,
    /// The map of the world that it starts with. Default: `map_01`.
    pub map_id: String,
    /// The party that this world is for, on a server that was started for one. Default: none.
    pub party_id: Option<String>,
    /// The most worlds that it starts [on demand](crate::WorldFactory) and keeps at once. Empty ones
    /// make way for new ones. Default: 1024.
    pub max_worlds: usize,
    /// The `host:port` that a gateway sends clients to. Default: the bound address. A server
    /// that is bound to `0.0.0.0` or `::` needs it, unless its registry is in this process.
    pub public_address: Option<String>,
    /// The most players in all its worlds: joining, connected, held or being saved. Default: 100.
    pub capacity: usize,
    /// How clients play, and whether their sessions are encrypted. Default: on the lane.
    pub protocol: Protocol,
    /// The oldest protocol version admitted; 0 also admits clients that state none. Default: 0.
    pub min_protocol_version: u32,
    /// Ticks per second. Default: 60.
    pub tick_rate: TickRate,
    /// Snapshots per second. They are a whole number of ticks apart, so it is rounded up where it
    /// does not divide the tick rate, and is at most that rate. Default: 15.
    pub snapshot_rate: u32,
    /// How many threads encode snapshots, from 1 to 64. The output is the same. Default: 1.
    pub snapshot_threads: usize,
    /// The server keeps time and ticks by itself. Turn it off when an engine owns the loop and
    /// calls `tick` at the tick rate. Default: on.
    pub auto_tick: bool,
    /// How far back lag compensation reaches; zero keeps no history. It has to cover a client's
    /// round trip, render delay and input buffer. Default: 1 s.
    pub max_rewind: Duration,
    /// The time allowed for each of a client's three steps of a join. Default: 5 s.
    pub handshake_timeout: Duration,
    /// How long a client may then wait for its slot: for its turn, for the save of its user's
    /// earlier slot, and for its load. After that it is told to try again. Default: 20 s.
    pub join_timeout: Duration,
    /// How long a shutdown waits for saves and other tasks, and an ended world for its last tasks.
    /// Default: 10 s.
    pub shutdown_timeout: Duration,
    /// How long a player's slot is held after its link breaks. Default: 30 s.
    pub reconnect_hold: Duration,
    /// The same in the world of a party or a join code. Default: 60 s.
    pub instance_reconnect_hold: Duration,
    /// Hold the slot of a player who said goodbye too. Default: off.
    pub hold_after_goodbye: bool,
    /// How fast one client may send commands. A tickwire client is told, and does not accept more
    /// from its game; a Cuvara client's excess is refused. Default: 5 a second, burst 10.
    pub command_rate: Rate,
    /// The most bytes in one command, which a client is told likewise. Default: 64 KiB.
    pub max_command_len: usize,
    /// How fast one client may send unreliable commands, which it is told likewise. More are
    /// dropped and counted. If the rules leave them to `Rules::command`, `command_rate` replaces it.
    /// Default: 120 a second, burst 240.
    pub message_rate: Rate,
    /// The heartbeat of each session.
    pub heartbeat: HeartbeatConfig,
    /// The socket's limits and transport key. `pending_timeout`, `link.unreliable_buffer` and the
    /// default `max_links` are raised where they would undercut the settings here.
    pub transport: ListenerConfig,
    /// Interest and ids.
    pub world: WorldConfig,
    /// Snapshots on the lane.
    pub lane_snapshots: LaneConfig,
    /// Snapshots in classic mode.
    pub classic_snapshots: ClassicConfig,
}

/// The best that a server offers. Both classic values need a
/// [classic adapter](crate::ServerBuilder::classic).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    /// The lane, encrypted. With an adapter, other clients play in classic mode, encrypted too.
    #[default]
    Lane,
    /// Classic mode for everyone, in protocol 3's sealed session.
    ClassicSealed,
    /// Classic mode with no encryption, which JSON clients need. Anyone on the path can read and
    /// alter it.
    ClassicUnsealed,
}

impl Protocol {
    pub(crate) fn is_sealed(self) -> bool {
        self != Self::ClassicUnsealed
    }
}

/// Who may join a game server.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Admission {
    /// Anyone on this machine. The server refuses any other address, and hears no other peer.
    #[default]
    LoopbackOnly,
    /// Anyone who can reach it, under any user id: for a game among friends on a LAN.
    Open,
    /// Those with a join token signed with one of these secrets, by a gateway or a backend. A
    /// development secret, or one under 32 bytes, is confined to loopback likewise.
    Tokens(Secrets),
}

impl ServerConfig {
    pub(crate) fn validate(&self) -> Result<(), ConfigError> {
        let require = ConfigError::require;
        let within = |parent| move |error: ConfigError| error.within(parent);
        self.transport.validate().map_err(within("transport"))?;
        self.world.validate().map_err(within("world"))?;
        self.lane_snapshots
            .validate()
            .map_err(within("lane_snapshots"))?;
        require(self.capacity > 0, "capacity", "at least 1")?;
        require(self.max_worlds > 0, "max_worlds", "at least 1")?;
        require(self.snapshot_rate > 0, "snapshot_rate", "at least 1")?;
        require(!self.map_id.is_empty(), "map_id", "a name")?;

        let threads = (1..=64).contains(&self.snapshot_threads);
        require(threads, "snapshot_threads", "from 1 to 64")?;
        let holds_a_join = self.transport.pending_buffer >= 4096;
        require(
            holds_a_join,
            "transport.pending_buffer",
            "at least 4096, to hold a join",
        )?;
        let known = self.min_protocol_version <= version::CURRENT;
        require(known, "min_protocol_version", "at most 3")?;
        let fits = self.lane_snapshots.max_packet <= MAX_UNRELIABLE;
        require(
            fits,
            "lane_snapshots.max_packet",
            "at most 1150, to fit a datagram",
        )?;
        let fits = self.max_command_len <= lane::MAX_MESSAGE;
        require(fits, "max_command_len", "at most 1,000,000, to fit a frame")?;
        require(
            self.max_rewind <= Duration::from_secs(10),
            "max_rewind",
            "at most 10 s",
        )?;
        require(self.command_rate.is_positive(), "command_rate", "above 0")?;
        require(self.message_rate.is_positive(), "message_rate", "above 0")?;
        let (none, some) = (Duration::ZERO, Duration::from_millis(1));
        [
            (self.handshake_timeout, "handshake_timeout", some),
            (self.join_timeout, "join_timeout", some),
            (self.shutdown_timeout, "shutdown_timeout", none),
            (self.heartbeat.timeout, "heartbeat.timeout", some),
            (self.reconnect_hold, "reconnect_hold", none),
            (
                self.instance_reconnect_hold,
                "instance_reconnect_hold",
                none,
            ),
        ]
        .into_iter()
        .try_for_each(|(span, setting, least)| ConfigError::require_span(span, setting, least))
    }

    /// Ticks from one snapshot to the next.
    pub(crate) fn snapshot_interval(&self) -> u32 {
        (self.tick_rate.hz() / self.snapshot_rate).max(1)
    }

    /// All that a client within its rate can send during the longest outage that a link survives,
    /// since those commands then arrive together.
    pub(crate) fn max_waiting_commands(&self) -> u32 {
        let Rate {
            events, per, burst, ..
        } = self.command_rate;
        let periods = self.transport.link.silence_timeout.div_duration_f64(per);
        burst.saturating_add((periods * f64::from(events)).ceil() as u32)
    }

    /// The transport's settings, raised where they would undercut the server's own.
    pub(crate) fn listener(&self) -> ListenerConfig {
        let mut listener = self.transport.clone();
        let whole_join = self.handshake_timeout.saturating_mul(JOIN_STEPS);
        listener.pending_timeout = listener.pending_timeout.max(whole_join.min(DAY));
        if listener.max_links == ListenerConfig::default().max_links {
            let needed = self.capacity.saturating_add(listener.max_pending);
            listener.max_links = listener.max_links.max(needed);
        }
        // A snapshot has to fit beside the one before it.
        let snapshots = self.lane_snapshots.budget.saturating_mul(2);
        listener.link.unreliable_buffer = listener.link.unreliable_buffer.max(snapshots);
        listener
    }

    /// The time from one snapshot to the next.
    pub(crate) fn snapshot_period(&self) -> Duration {
        self.tick_rate.duration_of(self.snapshot_interval().into())
    }

    /// The key of the world that the server starts with.
    pub(crate) fn world_key(&self) -> WorldKey {
        WorldKey::party(&self.map_id, self.party_id.clone().unwrap_or_default())
    }

    /// What a client is told at its join.
    pub(crate) fn terms(&self, slot: u64, resumed: bool, hold: Duration) -> SessionTerms {
        SessionTerms {
            slot,
            resumed,
            hold_millis: hold.as_millis() as u32,
            max_command_len: self.max_command_len as u32,
            max_waiting_commands: self.max_waiting_commands(),
            command_rate: Some(rate_limit(self.command_rate)),
            message_rate: Some(rate_limit(self.message_rate)),
        }
    }
}

pub(crate) fn rate_limit(rate: Rate) -> RateLimit {
    RateLimit {
        events: rate.events,
        period_micros: rate.per.as_micros().try_into().unwrap_or(u64::MAX),
        burst: rate.burst,
    }
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            admission: Admission::default(),
            server_id: String::new(),
            map_id: Claims::DEFAULT_MAP.to_owned(),
            party_id: None,
            max_worlds: 1024,
            public_address: None,
            capacity: 100,
            protocol: Protocol::Lane,
            min_protocol_version: version::UNSTATED,
            tick_rate: TickRate::default(),
            snapshot_rate: 15,
            snapshot_threads: 1,
            auto_tick: true,
            max_rewind: Duration::from_secs(1),
            handshake_timeout: lane::JOIN_STEP_TIMEOUT,
            join_timeout: Duration::from_secs(20),
            shutdown_timeout: Duration::from_secs(10),
            reconnect_hold: Duration::from_secs(30),
            instance_reconnect_hold: Duration::from_secs(60),
            hold_after_goodbye: false,
            command_rate: Rate::per_second(5),
            max_command_len: 64 << 10,
            message_rate: Rate::per_second(120),
            heartbeat: HeartbeatConfig::default(),
            transport: ListenerConfig::default(),
            world: WorldConfig::default(),
            lane_snapshots: LaneConfig::default(),
            classic_snapshots: ClassicConfig::default(),
        }
    }
}
