//! The names under which a game server's figures are reported.

use tickwire_transport::{ListenerStats, Transport, TransportStats};
use tickwire_wire::Reason;

use super::Report;
use crate::ServerStats;

/// The server's own reasons to refuse a join. An alert misses a series that appears with its first
/// event, so these start at 0. A game's reasons share one series.
#[rustfmt::skip]
const REFUSALS: &[Reason] = {
    use Reason::*;
    &[
        ClientOutdated, DataMismatch, DuplicateLogin, EncodingCannotSeal, ExpectedJoinToken,
        GameVersionMismatch, InternalError, InvalidJoinData, InvalidJoinToken, LaneNeedsSealing,
        LaneNotOffered, MalformedJoin, MapNotAvailable, NoSealedSession, OfferAltered,
        ProtocolVersionMismatch, ServerFull, ServerOutdated, ServerShutdown, TokenAlreadyUsed,
        TypesMismatch, Unavailable, WorldEnded, WorldFull, WrongKey, WrongServer,
    ]
};
/// Joins that end without an answer, or with one of the game's.
const OTHER_FAILURES: [&str; 5] = [
    "handshake_timeout",
    "kicked",
    "link_ended",
    "malformed_frame",
    "refused_by_rules",
];

impl Report {
    /// Adds a game server's levels and counts.
    pub fn game_server(&mut self, stats: &ServerStats) {
        let (world, transport) = (&stats.world, &stats.transport);
        #[rustfmt::skip]
        let gauges = [
            ("players", "Players connected.", stats.players),
            ("held_players", "Slots held for a reconnect.", world.held_players),
            ("slots", "Users joining, connected, held or being saved.", stats.slots),
            ("joining", "Clients that wait for a slot.", stats.joining),
            ("tasks", "Loads, late replies and other tasks under way.", world.tasks),
            ("saves", "Saves under way.", world.saves),
            ("worlds", "Worlds that can be joined.", stats.worlds),
            ("entities", "Entities in all worlds.", world.entities),
            ("ids_waiting", "Entity ids queued for reuse.", world.ids_waiting),
            ("links", "Links open.", transport.links),
            ("pending_links", "Links that have not joined yet.", transport.pending),
            ("recorder_queued_bytes", "Bytes of recordings that wait for the disk.", stats.recorder.queued_bytes),
        ];
        for (name, help, value) in gauges {
            self.gauge(name, help, value as f64);
        }
        #[rustfmt::skip]
        let counters = [
            ("tick", "The newest tick.", stats.tick.0),
            ("ticks_skipped", "Ticks given up while behind.", stats.ticks_skipped),
            ("joins", "Clients that got in.", stats.joins),
            ("worlds_started", "Worlds started on demand.", stats.worlds_started),
            ("unversioned_joins", "Joins that stated no version.", stats.unversioned_joins),
            ("snapshots_sent", "Snapshots sent.", stats.snapshots_sent),
            ("snapshots_skipped", "Snapshots left out for a slow link.", stats.snapshots_skipped),
            ("snapshots_thinned", "Snapshots left out for lack of time.", stats.snapshots_thinned),
            ("commands_run", "Commands that the rules ran.", stats.commands_run),
            ("commands_refused", "Commands refused before the rules.", stats.commands_refused),
            ("commands_dropped", "Commands that waited when their session ended.", stats.commands_dropped),
            ("saves_retried", "Attempts to save that failed.", world.saves_retried),
            ("saves_lost", "Saves that were given up.", world.saves_lost),
            ("panics", "Panics in the game's code.", world.panics),
            ("inputs_used", "Ticks that got a fresh input.", stats.inputs.used),
            ("inputs_repeated", "Ticks that got a held or default input.", stats.inputs.repeated),
            ("inputs_late", "Inputs that came after their tick.", stats.inputs.late),
            ("inputs_dropped", "Inputs that were too early, too late or out of order.", stats.inputs.dropped),
            ("inputs_presses_dropped", "Inputs whose presses were too late to act, or too many.", stats.inputs.presses_dropped),
            ("inputs_wait_ticks", "Ticks that the used inputs waited, in all.", stats.inputs.wait_ticks_sum as u64),
            ("frames_ignored", "Frames that a playing client has no reason to send.", stats.frames_ignored),
            ("notices_dropped", "Join replies and timing reports that a link had no room for.", stats.notices_dropped),
            ("socket_errors", "Sends that failed without breaking the socket.", stats.socket_errors),
            ("effects_dropped", "Effects of steps that the world refused.", world.effects_dropped),
            ("messages_withdrawn", "Events and pushes of a refused join.", world.messages_withdrawn),
            ("classic_events_omitted", "Events that have no classic form.", world.classic_events_omitted),
            ("undecodable", "Authentic messages that made no sense.", stats.undecodable),
            ("pushes_dropped", "Pushes that could not be sent.", stats.pushes_dropped),
            ("events_dropped", "Server events that were not polled.", stats.events_dropped),
            ("events_refused", "Game events that the world refused.", world.events_refused),
            ("pushes_refused", "Pushes that the world refused.", world.pushes_refused),
            ("links_accepted", "Links opened.", transport.accepted),
            ("amplification_limited", "Links held to three times their peer's bytes.", transport.amplification_limited),
            ("migrations", "Times that a link moved to a new address.", transport.migrations),
            ("resends", "Reliable segments sent again.", transport.resends),
            ("sent_datagrams", "Datagrams sent.", transport.sent.datagrams),
            ("received_datagrams", "Datagrams received.", transport.received.datagrams),
            ("sent_bytes", "UDP payload sent.", transport.sent.bytes),
            ("received_bytes", "UDP payload received.", transport.received.bytes),
            ("recorder_files", "Recordings begun.", stats.recorder.files),
            ("recorder_bytes", "Bytes of recordings written.", stats.recorder.bytes),
            ("recorder_gaps", "Stretches left out of a recording, as the disk was behind.", stats.recorder.gaps),
            ("recorder_failures", "Recordings that ended early or never began.", stats.recorder.failures),
        ];
        for (name, help, value) in counters {
            self.counter(name, help, value);
        }
        let help = "The time that the server was busy from one tick to the next.";
        self.histogram("tick_busy_seconds", help, &stats.tick_times);
        let guards = stats.guards.iter().map(|(guard, count)| (guard, *count));
        self.counters_by(
            "guards",
            "Times that a check on clients acted.",
            "guard",
            guards,
        );
        let endings = stats.endings.iter().map(|(cause, count)| (cause, *count));
        self.counters_by("endings", "Sessions that ended.", "cause", endings);
        let known = REFUSALS
            .iter()
            .map(Reason::as_str)
            .chain(OTHER_FAILURES)
            .map(|error| (error, 0));
        let refusals = known.chain(
            stats
                .refusals
                .iter()
                .map(|(error, count)| (error.as_str(), *count)),
        );
        self.counters_by(
            "refused_joins",
            "Joins that did not succeed.",
            "error",
            refusals,
        );
        self.counters_by(
            "dropped",
            "Datagrams dropped.",
            "cause",
            transport.drops.iter(),
        );
        let help = "Browsers' connections refused, and their datagrams over the rate.";
        let refused = stats.refused_connections.iter();
        self.counters_by("refused_connections", help, "cause", refused);
        self.transports(transport);
    }

    fn transports(&mut self, stats: &ListenerStats) {
        type Count = fn(TransportStats) -> u64;
        let shares = || (Transport::ALL.iter()).map(|it| (it.name(), stats.over(*it)));
        let links = shares().map(|(name, share)| (name, share.links as i64));
        self.gauges_by("transport_links", "Links open.", "transport", links);
        #[rustfmt::skip]
        let counters: [(_, _, Count); 3] = [
            ("transport_links_accepted", "Links opened.", |it| it.accepted),
            ("transport_sent_bytes", "Bytes of datagrams sent.", |it| it.sent.bytes),
            ("transport_received_bytes", "Bytes of datagrams received.", |it| it.received.bytes),
        ];
        for (name, help, count) in counters {
            let counts = shares().map(|(transport, share)| (transport, count(share)));
            self.counters_by(name, help, "transport", counts);
        }
    }
}
