//! Recording a realm: what its server adds to the calls that the realm writes by itself.

use std::mem;
use std::time::Duration;

use tickwire_game::Game;

use super::{Onlooker, Realm};
use crate::journal::{
    Call, Entry, Frame, Journal, LinkSample, PlayerView, Recording, Tape, TaskResult,
};
use crate::tasks::{Outcome, Purpose, TaskId};
use crate::{PlayerId, TaskResults};

impl<G: Game> Realm<G> {
    /// Has a realm that has only started write all that happens to `journal`.
    pub fn record(&mut self, mut journal: Box<dyn Journal<G>>) {
        let (world, touched) = (&self.world, &[]);
        journal.write_frame(Frame { world, touched });
        if self.failed {
            journal.handle_panic(true);
        }
        let recording = Recording::new(journal, self.declared_results());
        self.world.tape = Some(Box::new(Tape::Recording(recording)));
        self.world.note_events();
    }

    /// Whether it has a journal.
    pub fn is_recorded(&self) -> bool {
        self.world.recording().is_some()
    }

    /// Writes what a player has in view, once its encoder has taken in the last capture.
    pub fn record_view(&mut self, player: PlayerId, Onlooker { interest, .. }: Onlooker<'_>) {
        if let Some(recording) = self.world.recording_mut() {
            recording.journal.get_mut().write_view(PlayerView {
                player,
                is_unchanged: interest.is_recorded.replace(true),
                interest,
                capture: &self.capture,
            });
        }
    }

    /// Writes a reading of a player's session.
    pub fn record_link(&mut self, player: PlayerId, sample: LinkSample) {
        if let Some((recording, state)) = self.world.recording().zip(self.world.player(player)) {
            let arrived = state.shown.take_arrivals();
            recording.write(&Entry::Link(player, sample, arrived));
        }
    }

    /// Lets the journal hand on what has gathered. Call it several times a second, even in a pause.
    pub fn poll_journal(&mut self, now: Duration) {
        self.world.take_back();
        if (self.world.recording_mut()).is_some_and(|it| !it.journal.get_mut().poll(now)) {
            self.world.tape = None;
        }
    }

    /// Ends the recording in good order.
    pub fn finish_journal(&mut self) {
        self.world.take_back();
        if let Some(Tape::Recording(recording)) = self.world.tape.take().map(|tape| *tape) {
            recording.journal.into_inner().finish();
        }
    }

    pub(super) fn declared_results(&mut self) -> TaskResults {
        let mut results = TaskResults::new();
        self.rules.declare_results(&mut results);
        results
    }

    pub(super) fn note_outcome(&mut self, id: TaskId, purpose: &Purpose<G>, outcome: &Outcome) {
        let Some(recording) = self.world.recording_mut() else {
            return;
        };
        let result = recording.results.pack(purpose.result_type(), outcome);
        if let TaskResult::Undeclared(name) = &result
            && !mem::replace(&mut recording.has_warned, true)
        {
            tracing::warn!(
                "the recording cannot be verified from here on: add `{name}` in \
                 `Rules::declare_results`"
            );
        }
        self.world.note_call(|| Call::Finish(id.0, result));
    }
}
