use std::time::Duration;

use tickwire_game::TickRate;
use tickwire_replica::WorldConfig;
use tickwire_replica::classic::ClassicConfig;
use tickwire_replica::lane::LaneConfig;
use tickwire_seal::Secrets;
use tickwire_transport::{ListenerConfig, MAX_UNRELIABLE, Rate};
use tickwire_wire::{HeartbeatConfig, version};

use super::SetupError;
use crate::Hosting;

/// The settings of a game server. The defaults suit a host on loopback.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerConfig {
    /// Who may join. Default: anyone, on loopback only.
    pub admission: Admission,
    /// Unique in a deployment. Join tokens carry it as `sid`. Default: `game-1`.
    pub server_id: String,
    /// The map that it hosts. Default: `map_01`.
    pub map_id: String,
    /// Whether it is a shared map or a party's instance. Default: shared.
    pub hosting: Hosting,
    /// The `host:port` that a gateway sends clients to. Default: the bound address.
    pub public_address: Option<String>,
    /// The most connected players. Held places do not count. Default: 100.
    pub capacity: usize,
    /// Require every session to be sealed. When off, none is, and so none has the lane.
    /// Default: on.
    pub sealed: bool,
    /// Accept offers of the lane. Default: on.
    pub lane: bool,
    /// The oldest protocol version admitted; 0 also admits clients that state none. Default: 0.
    pub min_protocol_version: u32,
    /// Ticks per second. Default: 60.
    pub tick_rate: TickRate,
    /// Snapshots per second, which must divide the tick rate. Default: 15.
    pub snapshot_rate: u32,
    /// How many threads encode snapshots, from 1 to 64. The output is the same. Default: 1.
    pub snapshot_threads: usize,
    /// The server keeps time and ticks by itself. Turn it off when an engine owns the loop and
    /// calls `tick` at the tick rate. Default: on.
    pub auto_tick: bool,
    /// How far back lag compensation reaches; zero keeps no history. It has to cover a client's
    /// round trip, render delay and input buffer. Default: 500 ms.
    pub max_rewind: Duration,
    /// The time allowed from a client's first datagram to the end of its join. Default: 5 s.
    pub handshake_timeout: Duration,
    /// How long a player's place is kept after its link breaks. Default: 30 s.
    pub reconnect_hold: Duration,
    /// The same on a party's instance. Default: 60 s.
    pub instance_reconnect_hold: Duration,
    /// Keep the place of a player who said goodbye too. Default: off.
    pub hold_after_goodbye: bool,
    /// How fast one client may send commands; more are refused with `rate_limited`.
    /// Default: 5 a second, burst 10.
    pub command_rate: Rate,
    /// How many of one client's commands may wait for the next tick; more are refused likewise.
    /// Default: 8.
    pub max_waiting_commands: usize,
    /// The most bytes in one command; a longer one is refused with `too_large`, undecoded.
    /// Default: 64 KiB.
    pub max_command_len: usize,
    /// How fast one client may send unreliable messages; more are dropped and counted.
    /// Default: 120 a second, burst 240.
    pub message_rate: Rate,
    /// The heartbeat of each session.
    pub heartbeat: HeartbeatConfig,
    /// The socket's limits and datagram key.
    pub transport: ListenerConfig,
    /// Interest and ids.
    pub world: WorldConfig,
    /// Snapshots on the lane.
    pub lane_snapshots: LaneConfig,
    /// A client whose link queues or drops snapshots gets smaller ones, down to this many bytes.
    /// At `lane_snapshots.budget` or above, it does not. Default: 160.
    pub min_lane_budget: usize,
    /// Snapshots in classic mode.
    pub classic_snapshots: ClassicConfig,
}

/// Who may join a game server.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Admission {
    /// As `Open`, but the server refuses to bind anything other than a loopback address.
    #[default]
    LoopbackOnly,
    /// Anyone who can reach it, under any user id: for a game among friends on a LAN.
    Open,
    /// Those with a join token signed with one of these secrets, by a gateway or a backend.
    Tokens(Secrets),
}

impl ServerConfig {
    pub(super) fn validate(&self, has_adapter: bool) -> Result<(), SetupError> {
        const DAY: Duration = Duration::from_secs(86_400);
        let spans = [
            self.handshake_timeout,
            self.reconnect_hold,
            self.instance_reconnect_hold,
        ];
        let rules = [
            (
                self.snapshot_rate > 0 && self.tick_rate.hz().is_multiple_of(self.snapshot_rate),
                "`snapshot_rate` must divide `tick_rate`",
            ),
            (
                has_adapter || (self.lane && self.sealed),
                "a game without a classic adapter needs both `lane` and `sealed`",
            ),
            (
                !self.server_id.is_empty() && !self.map_id.is_empty(),
                "`server_id` and `map_id` must not be empty",
            ),
            (
                (1..=64).contains(&self.snapshot_threads),
                "`snapshot_threads` must be from 1 to 64",
            ),
            (
                self.transport.pending_buffer >= 4096,
                "`transport.pending_buffer` must be at least 4096, to hold a join",
            ),
            (self.capacity > 0, "`capacity` must be at least 1"),
            (
                self.min_protocol_version <= version::CURRENT,
                "`min_protocol_version` must be at most 3",
            ),
            (
                self.lane_snapshots.max_packet <= MAX_UNRELIABLE,
                "`lane_snapshots.max_packet` must fit one datagram",
            ),
            (
                self.max_rewind <= Duration::from_secs(10),
                "`max_rewind` must be at most 10 s",
            ),
            (
                spans.iter().all(|span| *span <= DAY),
                "no timeout or hold may exceed a day",
            ),
        ];
        match rules.into_iter().find(|(holds, _)| !holds) {
            Some((_, broken)) => Err(SetupError::Setting(broken)),
            None => Ok(()),
        }
    }

    /// Ticks from one snapshot to the next.
    pub(super) fn snapshot_interval(&self) -> u32 {
        self.tick_rate.hz() / self.snapshot_rate
    }

    pub(super) fn hold(&self) -> Duration {
        match self.hosting {
            Hosting::Shared => self.reconnect_hold,
            _ => self.instance_reconnect_hold,
        }
    }
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            admission: Admission::default(),
            server_id: "game-1".to_owned(),
            map_id: "map_01".to_owned(),
            hosting: Hosting::Shared,
            public_address: None,
            capacity: 100,
            sealed: true,
            lane: true,
            min_protocol_version: version::UNSTATED,
            tick_rate: TickRate::default(),
            snapshot_rate: 15,
            snapshot_threads: 1,
            auto_tick: true,
            max_rewind: Duration::from_millis(500),
            handshake_timeout: Duration::from_secs(5),
            reconnect_hold: Duration::from_secs(30),
            instance_reconnect_hold: Duration::from_secs(60),
            hold_after_goodbye: false,
            command_rate: Rate::per_second(5),
            max_waiting_commands: 8,
            max_command_len: 64 << 10,
            message_rate: Rate::per_second(120),
            heartbeat: HeartbeatConfig::default(),
            transport: ListenerConfig::default(),
            world: WorldConfig::default(),
            lane_snapshots: LaneConfig::default(),
            min_lane_budget: 160,
            classic_snapshots: ClassicConfig::default(),
        }
    }
}
