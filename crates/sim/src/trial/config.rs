//! What a fault run may do.

use std::time::Duration;

use tickwire_game::ConfigError;
use tickwire_replay::Recorder;
use web_time::SystemTime;

/// The settings of a [`FaultRun`](crate::FaultRun).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FaultConfig {
    /// How many clients play. Default: 4.
    pub clients: u16,
    /// How many of them play over a WebSocket, as a browser may. Default: 0.
    pub websocket_clients: u16,
    /// How many servers stand behind the gateway. With more than one, leave `server_id` unset.
    /// Default: 1.
    pub servers: u8,
    /// What may go wrong. Default: [`Fault::ALL`].
    pub faults: Vec<Fault>,
    /// The chance that a seed uses each of them. Leaving some out lets the rest go deeper, since a
    /// session that keeps ending never grows old. Default: 0.5.
    pub share: f64,
    /// How often faults strike, other than churn and those of a link. At the default of 1, each kind
    /// comes every 3 to 12 s, which suits a short run and keeps the players of a long one out.
    pub frequency: f64,
    /// How long the world may take to converge once the faults stop. It has to outlast a
    /// heartbeat timeout, which is what ends a corrupted classic stream. Default: 60 s.
    pub settle_limit: Duration,
    /// The date at which the run starts. Default: `None`, for that of any simulation.
    pub date: Option<SystemTime>,
    /// Records every server of the run, to verify or to watch afterwards. Default: `None`.
    pub recorder: Option<Recorder>,
}

impl Default for FaultConfig {
    fn default() -> Self {
        Self {
            clients: 4,
            websocket_clients: 0,
            servers: 1,
            faults: Fault::ALL.to_vec(),
            share: 0.5,
            frequency: 1.0,
            settle_limit: Duration::from_secs(60),
            date: None,
            recorder: None,
        }
    }
}

impl FaultConfig {
    /// Each of these would make a run pass without checking anything.
    pub(super) fn validate(&self) -> Result<(), ConfigError> {
        ConfigError::require(self.clients > 0, "clients", "at least 1")?;
        ConfigError::require(self.servers > 0, "servers", "at least 1")?;
        ConfigError::require((0.0..=1.0).contains(&self.share), "share", "from 0 to 1")?;
        ConfigError::require(self.frequency >= 0.0, "frequency", "at least 0")
    }
}

/// One kind of trouble. Those of a link are drawn anew every few seconds, for each direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// Up to 30% of datagrams are lost.
    Loss,
    /// Runs of datagrams are lost, up to 20 long on average.
    Bursts,
    /// Up to 30% of datagrams arrive twice.
    Duplication,
    /// Up to 30% of datagrams are held back, by up to 2 s.
    Reordering,
    /// Up to 10% of datagrams have a bit flipped.
    Corruption,
    /// A link carries from 2 to 300 kB a second, and queues for 20 ms to 1 s.
    Bandwidth,
    /// A link is cut for up to 7 s, in one direction or both.
    Blackout,
    /// A client moves to another address.
    AddressChange,
    /// A client's game loop stands still for up to 6 s.
    ClientStall,
    /// A server stands still for up to 6 s.
    ServerStall,
    /// A clock changes its rate, to between 0.9 and 1.1.
    Skew,
    /// A client crashes, and the same user starts another.
    ClientRestart,
    /// A server crashes or shuts down, and another starts within 3 s.
    ServerRestart,
    /// The gateway stops for up to 3 s.
    GatewayRestart,
    /// [`Trial::churn`](crate::Trial::churn) is called about 20 times a second.
    Churn,
    /// A player leaves, is kicked, or connects again in mid-play.
    Leave,
    /// For up to 6 s, a server takes up to 20 ms over each datagram that it sends. With more than
    /// 8 clients, that makes it leave out snapshots.
    Overload,
    /// A user logs in on a second machine, which leaves or crashes within 4 s.
    SecondLogin,
    /// A player asks for a transfer to the map of some server, which may be its own.
    Transfer,
    /// For up to 10 s, the [`Store`](crate::Store) takes up to 8 s over a request.
    SlowStore,
    /// For up to 10 s, up to all of its requests fail, and some take effect all the same.
    FailingStore,
    /// A server cannot reach the registry for up to 12 s, and plays on.
    CutOff,
    /// A world pauses, or changes its speed to between a quarter and twice the usual.
    Speed,
    /// A link drops datagrams over some size from 512 bytes up.
    SmallDatagrams,
    /// A server or a client sends a blob of up to 80 kB, or the client cancels one.
    Blob,
}

impl Fault {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::Loss,
        Self::Bursts,
        Self::Duplication,
        Self::Reordering,
        Self::Corruption,
        Self::Bandwidth,
        Self::Blackout,
        Self::AddressChange,
        Self::ClientStall,
        Self::ServerStall,
        Self::Skew,
        Self::ClientRestart,
        Self::ServerRestart,
        Self::GatewayRestart,
        Self::Churn,
        Self::Leave,
        Self::Overload,
        Self::SecondLogin,
        Self::Transfer,
        Self::SlowStore,
        Self::FailingStore,
        Self::CutOff,
        Self::Speed,
        Self::SmallDatagrams,
        Self::Blob,
    ];
}
