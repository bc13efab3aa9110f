//! Draining a world's queue into its rules, for as long as there is time.
//!
//! A call cannot be interrupted. So each loop here makes at least one, and looks at the clock before
//! the next.

use tickwire_game::Game;
use tickwire_transport::LinkId;
use web_time::Instant;

use super::ServerCore;
use super::admission::Progress;
use super::turn::Clock;
use crate::EndCause;
use crate::hosted::{Call, Report, WorldId};
use crate::roster::{Hold, Stage};

impl<G: Game> ServerCore<G> {
    /// Runs the players' calls, in order. Commands run only `at_tick`, unless they are a session's last.
    pub(super) fn run_calls(
        &mut self,
        world: WorldId,
        at_tick: bool,
        clock: Clock,
        until: Instant,
    ) {
        self.settle(world);
        while let Some((id, call)) = self.worlds[world].queue.pop() {
            if let Some(call) = self.run_call(world, id, call, at_tick) {
                self.worlds[world].queue.skip(id, call);
                continue;
            }
            self.settle(world);
            if clock() >= until {
                self.worlds[world].queue.is_ready = true;
                break;
            }
        }
        self.worlds[world].queue.rewind();
    }

    /// Gives the call back if it has to wait.
    fn run_call(
        &mut self,
        world: WorldId,
        id: LinkId,
        call: Call<G>,
        at_tick: bool,
    ) -> Option<Call<G>> {
        let (cx, hosted) = (&mut self.cx, &mut self.worlds[world]);
        match call {
            Call::Command(command) => {
                return (hosted.run_command(cx, id, command, at_tick)).map(Call::Command);
            }
            Call::Unreliable(command) => {
                return (hosted.run_unreliable(cx, id, command, at_tick)).map(Call::Unreliable);
            }
            Call::Blob => hosted.run_blob(cx, id),
            Call::LastBlob(player, event) => hosted.realm.handle_blob(player, *event),
            Call::End => {
                let session = hosted.sessions.get(&id)?;
                // After a goodbye, nobody is listening for the results.
                let waits = session.owes_results() && session.ending != Some(EndCause::Goodbye);
                if waits && self.leave_by(id)? > self.cx.now {
                    return Some(Call::End);
                }
                let cause = self.worlds[world].sessions.get_mut(&id)?.ending.take()?;
                self.end(id, cause);
            }
            Call::Disconnected => self.announce_hold(world, id),
            Call::Leave => {
                let player = self.roster.stage(id)?.slot()?.player;
                let left = self.leave_by(id)?.saturating_duration_since(self.cx.now);
                self.worlds[world].leave(player);
                self.worlds[world].realm.hasten_leave(player, left);
            }
        }
        None
    }

    /// Until when an ending waits for the player's late replies: first its session, then its slot.
    /// That leaves at least half of a shutdown's time for the save.
    fn leave_by(&mut self, id: LinkId) -> Option<Instant> {
        let slot = self.roster.stage(id)?.slot()?;
        let mut patience = self.worlds[slot.world].realm.leave_timeout();
        if self.shutdown.is_some() {
            patience = patience.min(self.cx.config.shutdown_timeout / 2);
        }
        let deadline = self.cx.now + patience;
        if slot.leave_by.is_some_and(|earlier| earlier <= deadline) {
            return slot.leave_by;
        }
        (self.roster).update_slot(id, |slot| slot.leave_by = Some(deadline));
        Some(deadline)
    }

    fn announce_hold(&mut self, world: WorldId, id: LinkId) {
        let Some(Stage::Held(slot, _)) = self.roster.stage(id) else {
            return;
        };
        self.worlds[world].realm.set_connected(slot.player, false);
        self.roster.update(id, |stage| match stage {
            Stage::Held(slot, hold) => {
                let announced = true;
                Stage::Held(slot, Hold { announced, ..hold })
            }
            other => other,
        });
        self.settle(world);
        // A kick from that hook only declines to hold the slot, so the client may join anew.
        if let Some(Stage::Saving(slot)) = self.roster.stage(id) {
            self.kicks.forget_unless_sent(&slot.user_id);
        }
    }

    /// Hands the rules the results of their tasks.
    pub(super) fn finish_tasks(&mut self, world: WorldId, clock: Clock, until: Instant) {
        self.settle(world);
        loop {
            let found = self.worlds[world].finish_task(&mut self.cx);
            (self.listing).note_fence(self.worlds[world].realm.stored_fence());
            self.settle(world);
            if !found {
                return;
            }
            if clock() >= until {
                self.worlds[world].queue.is_ready = true;
                return;
            }
        }
    }

    /// Gives each newcomer a turn, oldest first. One that only waits costs next to nothing, and
    /// goes to the back.
    pub(super) fn admit_newcomers(&mut self, world: WorldId, clock: Clock, until: Instant) {
        let mut served = false;
        for _ in 0..self.worlds[world].queue.newcomers.len() {
            let queue = &mut self.worlds[world].queue;
            if served && clock() >= until {
                queue.is_ready = true;
                return;
            }
            let Some(id) = queue.newcomers.pop_front() else {
                return;
            };
            // The first turn of each asks the rules, even if it then has to wait.
            served |= matches!(self.roster.stage(id), Some(Stage::Queued(_)));
            match self.admit(id) {
                Progress::Waiting => self.worlds[world].queue.newcomers.push_back(id),
                Progress::Served => served = true,
            }
            self.settle(world);
        }
    }

    /// Carries out what a world's rules and sessions have asked for.
    pub(super) fn settle(&mut self, world: WorldId) {
        while let Some(report) = self.worlds[world].poll_report(&mut self.cx) {
            match report {
                Report::Failed(id, cause) => self.end(id, cause),
                Report::Kicked(id, reason) => self.kick(id, reason),
                Report::Loaded(id, result) => self.handle_loaded(id, result),
                Report::Left(id) => self.handle_left(id),
                Report::Event(event) => self.push_event(event),
            }
        }
    }
}
