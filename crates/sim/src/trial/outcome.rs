//! What a fault run reports.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

/// How many of the latest happenings a violation lists.
const JOURNAL_LENGTH: usize = 60;

/// What a [`FaultRun`](crate::FaultRun) holds to be always true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Invariant {
    /// Every state that a client applies equals the server's for that tick, at the declared
    /// precision, and is no older than the one before it.
    States,
    /// No client decodes a state, a start, an end or an event of an entity that the
    /// [oracle](crate::Trial::oracle) hides from its player, nor an owner-only or team-only field that
    /// is for others.
    Secrecy,
    /// Within a session, reliable pushes and events arrive once and in order, and unreliable ones
    /// at most once. The reliable ones arrive before a kick, a transfer or a shutdown does.
    Messages,
    /// A blob arrives as it was sent, and a client hears once of the end of each, within its session.
    Blobs,
    /// A change of level is seen in one frame: its global state, entities and events. An event comes
    /// while the entity that it names is drawn, and a batch of entities does not stop one that moves.
    Coherence,
    /// Each command ends in exactly one outcome, which is its own.
    Commands,
    /// Within a session, each press acts once and in order, or its client is told that it was
    /// dropped.
    Presses,
    /// Each attempt to connect has one result, and each session one end, on both sides, with a
    /// cause that the faults explain.
    Sessions,
    /// A predicted spawn is confirmed by a copy from its own entity, or expires, and is not drawn
    /// again. A spawn is first drawn where it started, and an entity is last drawn where it ended.
    Spawns,
    /// `World::as_seen_by` gives an entity where the player's client had it between two states.
    Rewind,
    /// An entity does not jump when control of it changes hands, nor stop when its variant changes.
    Motion,
    /// A child is drawn in world terms, and never appears before its parent. One that rides still is
    /// drawn in its place on the parent.
    Attachment,
    /// A load from the [`Store`](crate::Store) sees the last finished save. A save is lost only to a
    /// fault of the store, or to a later load while its server was frozen, cut off or stopping.
    Saves,
    /// No [item](crate::Trial::items) is in the store twice.
    Items,
    /// Once the faults stop, every client gets back in and has the server's world.
    Convergence,
    /// Nothing panics or spins, and no setting is refused.
    Runs,
}

/// A broken [`Invariant`]. It prints with its seed and what led up to it.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The seed that shows it again.
    pub seed: u64,
    /// The time since the run began.
    pub time: Duration,
    /// Which one.
    pub invariant: Invariant,
    /// Who saw what.
    pub detail: String,
    /// The latest faults, joins and endings, oldest first.
    pub journal: Vec<String>,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "seed {} broke {:?} at {:.2?}: {}",
            self.seed, self.invariant, self.time, self.detail
        )?;
        (self.journal.iter()).try_for_each(|line| write!(f, "\n{line}"))
    }
}

// A test that unwraps one should print something readable.
impl fmt::Debug for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Violation {}

/// How much a run that passed has checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FaultReport {
    /// Faults injected, not counting churn or single datagrams.
    pub faults: u64,
    /// Sessions on the lane.
    pub lane_sessions: u64,
    /// Sessions in classic mode.
    pub classic_sessions: u64,
    /// Applied states that were compared with the server's.
    pub states: u64,
    /// States, starts, ends and events that were compared with what their receiver may see.
    pub disclosures: u64,
    /// Events for those who see an entity that arrived.
    pub rumours: u64,
    /// Numbered pushes and events that arrived.
    pub messages: u64,
    /// Blobs that arrived, in either direction.
    pub blobs: u64,
    /// Kicks, transfers and shutdowns that a client was told of, each after all of its messages.
    pub farewells: u64,
    /// Frames that were compared with the level that their events had announced.
    pub coherent_frames: u64,
    /// Times that more of a batch had streamed in beside an entity that moves.
    pub streamed: u64,
    /// Commands that got their outcome.
    pub commands: u64,
    /// Numbered presses that acted.
    pub presses: u64,
    /// Those that were told as dropped instead.
    pub presses_dropped: u64,
    /// Snapshots that an overloaded server left out.
    pub snapshots_thinned: u64,
    /// Copies, starts and ends of spawns that were checked.
    pub spawns: u64,
    /// Rewound entities that were compared with a client's frame.
    pub rewinds: u64,
    /// Changes of hands, and frames in a change of variant, that were checked.
    pub handovers: u64,
    /// Times that a child was compared with its place on its parent.
    pub rides: u64,
    /// Loads that the store answered.
    pub loads: u64,
    /// Saves that it took.
    pub saves: u64,
    /// Those of them that were of several players.
    pub trades: u64,
    /// Loads and saves that it refused for their fence.
    pub late_requests: u64,
    /// Saves that a server gave up.
    pub saves_lost: u64,
    /// Members of predicted sets that were checked, with their inputs.
    pub members: u64,
    /// The time from the end of the faults until every client had converged. It is at least 1 s.
    pub settle_time: Duration,
    /// The run's [digest](crate::Simulation::digest).
    pub digest: u64,
}

/// A violation that does not know yet in which run it is.
pub(super) struct Breach(pub(super) Invariant, pub(super) String);

pub(super) type Verdict = Result<(), Breach>;

impl Breach {
    /// The same, saying which user it is about.
    pub(super) fn of(self, user: &str) -> Self {
        Self(self.0, format!("{user}: {}", self.1))
    }
}

impl From<crate::SimError> for Breach {
    fn from(error: crate::SimError) -> Self {
        Self(Invariant::Runs, error.to_string())
    }
}

/// Returns a [`Breach`] of the named invariant unless the condition holds.
macro_rules! require {
    ($holds:expr, $invariant:ident, $($detail:tt)+) => {
        if !$holds {
            let invariant = $crate::Invariant::$invariant;
            return Err($crate::trial::outcome::Breach(invariant, format!($($detail)+)));
        }
    };
}
pub(super) use require;

/// What has happened in a run so far.
#[derive(Default)]
pub(super) struct Journal {
    pub(super) report: FaultReport,
    pub(super) lines: VecDeque<String>,
}

impl Journal {
    pub(super) fn note(&mut self, time: Duration, what: fmt::Arguments<'_>) {
        if self.lines.len() == JOURNAL_LENGTH {
            self.lines.pop_front();
        }
        let line = format!("{:>9.2} s  {what}", time.as_secs_f64());
        self.lines.push_back(line);
    }
}
