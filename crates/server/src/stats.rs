use std::collections::BTreeMap;

use strum::{VariantArray, VariantNames};
use tickwire_game::Tick;
use tickwire_predict::InputStats;
use tickwire_replay::RecorderStats;
use tickwire_replica::WorldStats;
use tickwire_transport::{Address, Drops, LinkStats, ListenerStats};

use crate::{EndCause, Guard, TickTimes};

/// One reading of a game server. Counts run from its start.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ServerStats {
    /// The newest tick of the world that the server started with, or else of the server's clock.
    pub tick: Tick,
    /// Connected players.
    pub players: usize,
    /// Users who count against the capacity: joining, connected, held or being saved.
    pub slots: usize,
    /// Clients that wait for a slot: for the rules, their earlier slot's save, or their load.
    pub joining: usize,
    /// Worlds that can be joined, empty ones included.
    pub worlds: usize,
    /// Worlds that were started on demand.
    pub worlds_started: u64,
    /// Entities, held slots and ids, over all worlds.
    pub world: WorldStats,
    /// Links, bytes, and dropped datagrams by cause.
    pub transport: ListenerStats,
    /// Browsers' connections that were refused, and their datagrams that were over the rate.
    pub refused_connections: Drops,
    /// The files and gaps of its [recorder](crate::ServerBuilder::record). All 0 if it has none.
    pub recorder: RecorderStats,
    /// Clients that got in.
    pub joins: u64,
    /// Those of them that stated no protocol version.
    pub unversioned_joins: u64,
    /// Joins that did not succeed, by the error that the client was given, or else as
    /// `refused_by_rules`, `kicked`, `malformed_frame`, `handshake_timeout` or `link_ended`.
    pub refusals: BTreeMap<String, u64>,
    /// Sessions that ended, by their [`EndCause`] in `snake_case`.
    pub endings: BTreeMap<&'static str, u64>,
    /// How often each guard has acted.
    /// Every guard is present.
    pub guards: BTreeMap<Guard, u64>,
    /// Ticks that were given up because the server was too far behind.
    pub ticks_skipped: u64,
    /// Snapshots sent, over all clients.
    pub snapshots_sent: u64,
    /// Snapshots left out because a client's link was behind.
    pub snapshots_skipped: u64,
    /// Snapshots left out because the server had no time for them.
    pub snapshots_thinned: u64,
    /// How long the ticks took, with all the work between them.
    pub tick_times: TickTimes,
    /// Commands that the rules ran.
    pub commands_run: u64,
    /// Commands refused before the rules saw them.
    pub commands_refused: u64,
    /// Commands that were waiting when their session ended.
    pub commands_dropped: u64,
    /// How inputs have been arriving, over all sessions.
    pub inputs: InputStats,
    /// Frames of a type that a playing client has no reason to send.
    pub frames_ignored: u64,
    /// Replies to a join, and timing reports, that their link had no room for.
    pub notices_dropped: u64,
    /// Sends that failed, or were reported undeliverable, without breaking the socket.
    pub socket_errors: u64,
    /// Authentic unreliable messages that were dropped as malformed or impossible.
    pub undecodable: u64,
    /// Pushes whose player had just gone, that have no classic form, or that are unreliable and
    /// found no lane or a full queue.
    pub pushes_dropped: u64,
    /// [`ServerEvent`](crate::ServerEvent)s that were dropped because they were not polled.
    pub events_dropped: u64,
}

impl ServerStats {
    /// With the keys that are known beforehand at 0, so that a metric exists before its first event.
    pub(crate) fn new() -> Self {
        Self {
            guards: Guard::VARIANTS.iter().map(|guard| (*guard, 0)).collect(),
            endings: EndCause::VARIANTS.iter().map(|name| (*name, 0)).collect(),
            ..Self::default()
        }
    }

    pub(crate) fn add_inputs(&mut self, session: InputStats) {
        let total = &mut self.inputs;
        total.used += session.used;
        total.repeated += session.repeated;
        total.late += session.late;
        total.dropped += session.dropped;
        total.presses_dropped += session.presses_dropped;
        total.wait_ticks_sum += session.wait_ticks_sum;
    }

    pub(crate) fn count_refusal(&mut self, why: &str) {
        *self.refusals.entry(why.to_owned()).or_default() += 1;
    }

    pub(crate) fn count(&mut self, guard: Guard) {
        *self.guards.entry(guard).or_default() += 1;
    }
}

/// One reading of a connected player's session.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlayerStats {
    /// Where its datagrams go, and over which transport.
    pub address: Address,
    /// Whether it is on the lane rather than in classic mode.
    pub on_lane: bool,
    /// On the lane, the bytes that its next snapshot may take.
    pub budget: Option<usize>,
    /// Round trip, loss and bytes.
    pub link: LinkStats,
    /// How its inputs have been arriving.
    pub input: InputStats,
}
