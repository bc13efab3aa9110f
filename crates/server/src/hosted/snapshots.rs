//! Sending snapshots in the time that the ticks leave.
//!
//! Once in a snapshot interval, a tick ends by capturing the world and listing who is due. Their
//! snapshots are made a few at a time as the driver asks for datagrams. The capture does not change,
//! so the round stops for each tick and then goes on. Whoever is still on the list at the next
//! capture goes without, and goes first next time. So overload thins snapshots out evenly, and never
//! delays a tick.

use rayon::prelude::*;
use tickwire_game::{Game, Tick};
use tickwire_transport::LinkId;
use web_time::Instant;

use super::HostedWorld;
use crate::context::Context;

/// Snapshots made between two looks at the clock.
const SLICE: usize = 8;
/// The same for each thread, when there are several. Waking them costs a few snapshots.
const THREAD_SLICE: usize = 64;

/// The snapshots that the last ticks have asked for.
#[derive(Debug, Default)]
pub(super) struct SnapshotRound {
    /// A capture is due.
    is_wanted: bool,
    /// With where each one is in the world. The next is at the end.
    due: Vec<(u64, LinkId)>,
    /// Rounds go in a circle from here, which is where the last unfinished one stopped.
    first: Option<(u64, LinkId)>,
    /// No tick has run since the last round, so it is only for newcomers.
    is_paused: bool,
    /// The ticks that pauses have kept from running, which time those rounds.
    sat_out: u64,
    /// Added to a tick to find its place in the snapshot interval.
    phase: u64,
    /// When the round makes way for the next tick, and whether it has.
    deadline: Option<Instant>,
    is_waiting: bool,
    slice: Vec<LinkId>,
}

impl SnapshotRound {
    /// Notes that `tick` has run. One capture follows, however many ticks were run at once.
    pub(super) fn note_tick(&mut self, tick: Tick, interval: u32) {
        self.is_wanted |= (tick.0.wrapping_add(self.phase) - 1).is_multiple_of(interval.into());
    }

    pub(super) fn is_under_way(&self) -> bool {
        !self.due.is_empty()
    }
}

impl<G: Game> HostedWorld<G> {
    /// Whether there are snapshots to make in this turn.
    pub(crate) fn has_snapshots_due(&self) -> bool {
        self.round.is_under_way() && !self.round.is_waiting
    }

    /// Has it take its captures when a world would that is now at `tick`, so that a server's worlds
    /// can take theirs on different ticks.
    pub(crate) fn stagger(&mut self, tick: Tick) {
        self.round.phase = tick.0.wrapping_sub(self.realm.world().tick().0);
    }

    /// Lets a round that has made way go on, at the start of a turn.
    pub(crate) fn resume_snapshots(&mut self, now: Instant) {
        self.round.deadline.take_if(|deadline| *deadline <= now);
        self.round.is_waiting = false;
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

    /// Starts a round, if the ticks that have just run ask for one.
    pub(crate) fn start_snapshots(&mut self, cx: &mut Context) {
        self.round.deadline = None;
        if !std::mem::take(&mut self.round.is_wanted) {
            return;
        }
        self.thin_snapshots(cx);
        self.relay_inputs();
        self.realm.capture();
        let (round, capture) = (&mut self.round, self.realm.captured());
        for (&link, session) in &mut self.sessions {
            let tick = capture.tick();
            if session.is_sealing() || (round.is_paused && !session.is_newcomer(tick)) {
                // A backlog that is too long ends the session at its first snapshot.
                session.codec.encode_events(capture).ok();
            } else {
                session.expect_snapshot();
                let locality = capture.locality(session.player);
                round.due.push((locality, link));
            }
        }
        round.is_paused = false;
        round.due.sort_unstable_by(|a, b| b.cmp(a));
        let ahead = round.due.partition_point(|one| Some(*one) >= round.first);
        round.due.rotate_left(ahead);
    }

    /// When the round makes way for the next tick. Its time starts with the first call.
    pub(crate) fn snapshot_deadline(&mut self, cx: &Context) -> Instant {
        // However long the tick took, snapshots get a part of its time, so that clients see news.
        let share = cx.config.tick_rate.duration_of(1) / 4;
        let deadline = self.clock.next_tick().max(cx.now + share);
        *self.round.deadline.get_or_insert(deadline)
    }

    /// Makes the next few snapshots, unless their time has run out.
    pub(crate) fn continue_snapshots(&mut self, cx: &mut Context) {
        self.round.is_waiting = cx.now >= self.snapshot_deadline(cx);
        if self.round.is_waiting {
            return;
        }
        let threads = cx.encoders.as_ref().map(|pool| pool.current_num_threads());
        let size = threads.map_or(SLICE, |threads| THREAD_SLICE * threads);
        let mut slice = std::mem::take(&mut self.round.slice);
        let rest = self.round.due.len().saturating_sub(size);
        slice.extend(self.round.due.drain(rest..).rev().map(|(_, link)| link));
        self.send_slice(cx, &slice);
        slice.clear();
        self.round.slice = slice;
    }

    /// Makes one session's snapshot out of turn, if it is due.
    pub(super) fn send_snapshot(&mut self, cx: &mut Context, id: LinkId) {
        if self.round.is_under_way() {
            self.send_slice(cx, &[id]);
        }
    }

    /// Gives those whom the round has not reached only its events.
    fn thin_snapshots(&mut self, cx: &mut Context) {
        self.round.first = self.round.due.last().copied().or(self.round.first);
        while let Some((_, link)) = self.round.due.pop() {
            if let Some(session) = self.sessions.get_mut(&link) {
                cx.stats.snapshots_thinned += 1;
                session.snapshots.thinned = session.snapshots.thinned.saturating_add(1);
                session.skip_snapshot(self.realm.captured());
                self.transmit_snapshot(cx, link);
            }
        }
    }

    fn send_slice(&mut self, cx: &mut Context, slice: &[LinkId]) {
        self.prefetch(cx, slice);
        let capture = self.realm.captured();
        let pool = cx.encoders.as_ref().filter(|_| slice.len() > SLICE);
        for &id in slice {
            let Some((session, link)) = self.sessions.get_mut(&id).zip(cx.listener.link(id)) else {
                continue;
            };
            session.plan_snapshot(link, cx.now);
            if pool.is_none() {
                session.make_snapshot(capture);
            }
        }
        if let Some(pool) = pool {
            let planned = self.sessions.values_mut().filter(|one| one.has_plan());
            let planned = planned.collect::<Vec<_>>().into_par_iter();
            pool.install(|| planned.for_each(|session| session.make_snapshot(capture)));
        }
        for &id in slice {
            self.transmit_snapshot(cx, id);
        }
    }

    fn transmit_snapshot(&mut self, cx: &mut Context, id: LinkId) {
        let Some((session, link)) = self.sessions.get_mut(&id).zip(cx.listener.link_mut(id)) else {
            return;
        };
        if self.realm.is_recorded() && session.has_made_state() {
            (self.realm).record_view(session.player, session.codec.onlooker());
        }
        if let Err(cause) = session.transmit_snapshot(link, &mut cx.stats) {
            self.fail(id, cause);
        }
    }
}
