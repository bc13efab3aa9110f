use std::fmt;
use std::time::Duration;

use tickwire_game::Tick;
use tickwire_predict::SceneStats;
use tickwire_replica::classic::ClassicStats;
use tickwire_transport::{LinkStats, Transport};

use crate::{Mode, State};

/// One reading of a client's health. Counts are for the present or the last session.
///
/// Its `Display` is one line for a log or an overlay, which says why when there is nothing to
/// report.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ClientStats {
    /// What the client is doing.
    pub state: State,
    /// The session's mode, while there is a session.
    pub mode: Option<Mode>,
    /// The last failure or ending, until the next join.
    pub last_problem: Option<String>,
    /// The time since the join.
    pub session_time: Duration,
    /// Round trip, jitter, loss, bytes, and dropped datagrams by cause.
    pub link: LinkStats,
    /// Corrections, clocks and interpolation.
    pub scene: SceneStats,
    /// Keyframes, resyncs and handles, in classic mode.
    pub classic: Option<ClassicStats>,
    /// Reliable messages received since the join. It prints as `messages`.
    pub frames: u64,
    /// Snapshots received, not counting one that a newer one overtook.
    pub snapshots: u64,
    /// The tick of the newest snapshot.
    pub server_tick: Option<Tick>,
    /// Entities in view now, this client's own included.
    pub entities: usize,
    /// Entity states received, not counting those that a paused world repeats.
    pub entity_updates: u64,
    /// Authentic messages that were dropped because they were of an unknown kind, did not decode,
    /// or came too late to.
    pub undecodable: u64,
    /// Packets of input that the link had no room for.
    pub inputs_unsent: u64,
    /// Commands that await their results.
    pub pending_commands: usize,
    /// Results that no command was waiting for, as after a timeout.
    pub unmatched_results: u64,
    /// What a game that was slow to poll could do without: unreliable pushes, and in the client's
    /// whole life, effects and pairs of notices that cancel out, such as `Appeared` and `Removed`.
    pub events_dropped: u64,
    /// The server's reports on the timing of inputs that went stale while the game was stalled.
    pub reports_dropped: u64,
    /// Joins in the client's whole life.
    pub joins: u64,
}

impl ClientStats {
    /// These statistics less the counts and the session time of an `earlier` reading in the same
    /// session.
    pub(crate) fn since(&self, earlier: &Self) -> Self {
        let count = |field: fn(&Self) -> u64| field(self).saturating_sub(field(earlier));
        let mut scene = self.scene.since(&earlier.scene);
        let was_known = |it: &mut _| Some(&*it) == earlier.scene.last_divergence.as_ref();
        scene.last_divergence.take_if(was_known);
        Self {
            session_time: self.session_time.saturating_sub(earlier.session_time),
            link: self.link.since(&earlier.link),
            scene,
            classic: (self.classic).map(|it| it.since(&earlier.classic.unwrap_or_default())),
            frames: count(|s| s.frames),
            snapshots: count(|s| s.snapshots),
            entity_updates: count(|s| s.entity_updates),
            undecodable: count(|s| s.undecodable),
            inputs_unsent: count(|s| s.inputs_unsent),
            unmatched_results: count(|s| s.unmatched_results),
            events_dropped: count(|s| s.events_dropped),
            reports_dropped: count(|s| s.reports_dropped),
            ..self.clone()
        }
    }
}

impl fmt::Display for ClientStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(mode) = self.mode else {
            return match (&self.last_problem, self.state) {
                (None, State::Disconnected) => f.write_str("no session: not connected yet"),
                (None, state) => write!(f, "no session: {state:?}"),
                (Some(problem), state) => write!(f, "no session: {state:?}, after: {problem}"),
            };
        };
        let millis = |span: Duration| span.as_secs_f64() * 1e3;
        let per_second = |count: u64| count as f64 / self.session_time.as_secs_f64().max(1.0);
        let link = &self.link;
        write!(
            f,
            "{mode} rtt={:.0}ms jitter={:.0}ms loss={:.1}% down={:.0}B/s up={:.0}B/s messages={}",
            millis(link.rtt.unwrap_or_default()),
            millis(link.jitter),
            link.inbound_loss * 100.0,
            per_second(link.received.bytes),
            per_second(link.sent.bytes),
            self.frames,
        )?;
        if self.server_tick.is_none() {
            f.write_str(" (no snapshot yet)")?;
        } else {
            write!(
                f,
                " snapshots={:.1}/s entities={:.1} corrections={}/{} lead={:.1}t delay={:.0}ms",
                per_second(self.snapshots),
                self.entity_updates as f64 / self.snapshots.max(1) as f64,
                self.scene.corrections,
                self.scene.reconciles,
                self.scene.lead_ticks,
                millis(self.scene.interpolation_delay),
            )?;
        }
        if link.transport != Transport::Udp {
            write!(f, " transport={}", link.transport.name())?;
        }
        let own = [
            ("undecodable", self.undecodable),
            ("inputs_unsent", self.inputs_unsent),
            ("events_dropped", self.events_dropped),
        ];
        let drops = link
            .drops
            .iter()
            .map(|(cause, count)| (cause.name(), count));
        for (name, count) in drops.chain(own).filter(|(_, count)| *count > 0) {
            write!(f, " {name}={count}")?;
        }
        Ok(())
    }
}
