//! Sending snapshots in the time that the ticks leave.
//!
//! A tick only captures the world and lists who is due. Their snapshots are made a few at a time
//! as the driver asks for datagrams, and whoever is still on the list when the next tick is due
//! goes without, and goes first next time. So overload thins snapshots out evenly, and never
//! delays a tick.

use tickwire_game::{Game, Tick};
use tickwire_transport::LinkId;
use web_time::Instant;

use super::Instance;
use crate::context::Context;
use crate::session::Session;

/// Snapshots made between two looks at the clock.
const SLICE: usize = 8;
/// The same for each thread, when there are several. Starting one costs about ten snapshots.
const THREAD_SLICE: usize = 128;

/// The snapshots that the last ticks have asked for.
#[derive(Debug, Default)]
pub(super) struct SnapshotRound {
    /// A capture is due.
    is_wanted: bool,
    /// With the tick of each one's last snapshot, and where it is in the world. The one that has
    /// waited longest is at the end.
    due: Vec<(Tick, u64, LinkId)>,
    /// No tick has run since the last round, so it is only for newcomers.
    is_paused: bool,
    /// The ticks that pauses have kept from running, which time those rounds.
    sat_out: u64,
    deadline: Option<Instant>,
    slice: Vec<LinkId>,
}

impl SnapshotRound {
    /// Notes that `tick` has run. One capture follows, however many ticks were run at once.
    pub(super) fn note_tick(&mut self, tick: Tick, interval: u32) {
        self.is_wanted |= tick.0.wrapping_sub(1).is_multiple_of(interval.into());
    }
}

impl<G: Game> Instance<G> {
    pub(crate) fn has_snapshots_due(&self) -> bool {
        !self.round.due.is_empty()
    }

    /// Asks for a round that shows a paused world to those who have joined it.
    pub(super) fn note_newcomers(&mut self, interval: u32) {
        self.round.sat_out += 1;
        if !self.round.sat_out.is_multiple_of(interval.into()) {
            return;
        }
        let tick = self.realm.world().tick();
        for session in self.sessions.values_mut() {
            if session.is_sealing() || !session.is_newcomer(tick) {
                continue;
            }
            (self.round.is_wanted, self.round.is_paused) = (true, true);
        }
    }

    pub(crate) fn start_snapshots(&mut self) {
        let round = &mut self.round;
        if !std::mem::take(&mut round.is_wanted) {
            return;
        }
        self.realm.capture();
        for (&link, session) in &mut self.sessions {
            let tick = self.realm.world().tick();
            if session.is_sealing() || (round.is_paused && !session.is_newcomer(tick)) {
                // A backlog that is too long ends the session at its first snapshot.
                session.codec.encode_events(&self.realm).ok();
            } else {
                let locality = self.realm.locality(session.player);
                round.due.push((session.last_snapshot, locality, link));
            }
        }
        round.is_paused = false;
        round.due.sort_unstable_by(|a, b| b.cmp(a));
        round.deadline = None;
    }

    /// When the snapshots that are due are given up. Their time starts with the first call.
    pub(crate) fn snapshot_deadline(&mut self, cx: &Context) -> Instant {
        // However long the tick took, snapshots get a part of its time, so that clients see news.
        let share = cx.config.tick_rate.duration_of(1) / 4;
        let deadline = self.clock.next_tick().max(cx.now + share);
        *self.round.deadline.get_or_insert(deadline)
    }

    /// Makes the next few snapshots, or gives up on the rest if their time has run out.
    pub(crate) fn continue_snapshots(&mut self, cx: &mut Context) {
        if cx.now < self.snapshot_deadline(cx) {
            return self.send_slice(cx);
        }
        while let Some((.., link)) = self.round.due.pop() {
            if let Some(session) = self.sessions.get_mut(&link) {
                cx.stats.snapshots_thinned += 1;
                session.skip_snapshot(&self.realm);
                self.transmit_snapshot(cx, link);
            }
        }
    }

    /// Classic snapshots read the world itself, so this comes before anything that changes it.
    pub(crate) fn finish_snapshots(&mut self, cx: &mut Context) {
        while self.has_snapshots_due() {
            self.send_slice(cx);
        }
    }

    fn send_slice(&mut self, cx: &mut Context) {
        let threads = cx.config.snapshot_threads;
        let size = match threads {
            1 => SLICE,
            _ => THREAD_SLICE * threads,
        };
        let mut slice = std::mem::take(&mut self.round.slice);
        let rest = self.round.due.len().saturating_sub(size);
        slice.extend(self.round.due.drain(rest..).rev().map(|(.., link)| link));

        self.prefetch(cx, &slice);
        let threads = threads.min(slice.len().div_ceil(THREAD_SLICE / 4));
        for &id in &slice {
            let Some((session, link)) = self.sessions.get_mut(&id).zip(cx.listener.link(id)) else {
                continue;
            };
            session.plan_snapshot(link, cx.now);
            if threads == 1 {
                session.make_snapshot(&self.realm);
            }
        }
        if threads > 1 {
            self.make_planned_snapshots(threads);
        }
        for link in slice.drain(..) {
            self.transmit_snapshot(cx, link);
        }
        self.round.slice = slice;
    }

    fn make_planned_snapshots(&mut self, threads: usize) {
        let planned = self.sessions.values_mut().filter(|one| one.has_plan());
        let mut planned: Vec<_> = planned.collect();
        let share = planned.len().div_ceil(threads).max(1);
        let realm = &self.realm;
        let make = |sessions: &mut [&mut Session<G>]| {
            for session in sessions {
                session.make_snapshot(realm);
            }
        };
        std::thread::scope(|scope| {
            let mut shares = planned.chunks_mut(share);
            let own = shares.next().unwrap_or_default();
            for share in shares {
                let helper = std::thread::Builder::new().name("tickwire-encode".to_owned());
                helper.spawn_scoped(scope, || make(share)).ok();
            }
            make(own);
        });
        // Only if a thread could not be started.
        planned.retain(|session| session.has_plan());
        make(&mut planned);
    }

    fn transmit_snapshot(&mut self, cx: &mut Context, id: LinkId) {
        let Some((session, link)) = self.sessions.get_mut(&id).zip(cx.listener.link_mut(id)) else {
            return;
        };
        if let Err(cause) = session.transmit_snapshot(link, &mut cx.stats, cx.now) {
            self.fail(id, cause);
        }
    }
}
