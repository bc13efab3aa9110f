//! Joins, commands and leaves, each of which may finish later.

use std::time::Duration;

use tickwire_game::Game;
use tickwire_wire::Reason;

use super::Realm;
use crate::journal::{self, Application};
use crate::tasks::{
    Answer, Call, Deferral, Finished, Leaving, Outcome, Purpose, Question, Task, TaskError, TaskId,
};
use crate::{Applicant, Player, PlayerId, Refusal, Rules, World};

/// What a hook decided, or the work that it waits for.
enum Verdict<G: Game, T> {
    Decided(Result<T, Refusal>),
    Deferred(Deferral<G>),
}

impl<G: Game> Realm<G> {
    /// Asks the rules whether a user may join, before its earlier slot is given up for that.
    ///
    /// # Errors
    ///
    /// The refusal of [`Rules::admit`].
    pub fn admit(&mut self, applicant: &Applicant<'_, G>) -> Result<(), Refusal> {
        (self.world).note_call(|| journal::Call::Admit(Application::of(applicant)));
        self.require_running()?;
        let verdict = self.guard("admit", |realm| realm.rules.admit(&realm.world, applicant));
        verdict.unwrap_or(Err(Reason::InternalError.into()))
    }

    /// Adds a connected player, if [`Rules::join`] agrees.
    pub fn enter(&mut self, applicant: &Applicant<'_, G>) -> Answer<PlayerId> {
        (self.world).note_call(|| journal::Call::Enter(self.joins, Application::of(applicant)));
        if let Err(refusal) = self.require_running() {
            return Answer::Now(Err(refusal));
        }
        self.joins += 1;
        let player = PlayerId(self.joins);
        self.try_join(None, player, Player::new(applicant), |rules, world| {
            rules.join(world, player, applicant.data)
        })
    }

    /// Has the next player's id follow `joins`, so that several worlds can share one count.
    pub fn skip_player_ids(&mut self, joins: u64) {
        self.joins = self.joins.max(joins);
    }

    /// Whether the rules or a panic have ended the world.
    pub fn is_over(&self) -> bool {
        self.failed || self.world.ended
    }

    /// Runs [`Rules::stop`].
    pub fn stop(&mut self) {
        self.world.note_call(|| journal::Call::Stop);
        self.guard("stop", |realm| realm.rules.stop(&mut realm.world));
    }

    /// Gives up a join that waits, whose client has gone. It gets no [`Finished::Join`].
    pub fn abandon(&mut self, join: TaskId) {
        self.world.note_call(|| journal::Call::Abandon(join.0));
        if let Some(Purpose::Call(call)) = self.world.tasks.cancel_load(join) {
            self.finish_call(call, Err(TaskError::Abandoned));
        }
    }

    /// Runs a player's command. It is refused with `NotFound` if the player has left.
    pub fn run_command(&mut self, player: PlayerId, command: G::Command) -> Answer<G::Reply> {
        (self.world).note_call(|| journal::Call::Command(player, command.clone()));
        let present = self.world.player_mut(player).map(drop);
        if let Err(refusal) = self.require_running().and(present.map_err(Refusal::from)) {
            return Answer::Now(Err(refusal));
        }
        self.try_command(None, player, |rules, world| {
            rules.command(world, player, command)
        })
    }

    /// Removes a player for good, with the entities that it controls, and says whether that is
    /// done. If not, [`Finished::Left`] follows: after the player's commands under way, then
    /// [`Rules::leave`], then its saves. That takes at most `task_timeout` plus `save_timeout`.
    pub fn leave(&mut self, player: PlayerId) -> bool {
        self.world.note_call(|| journal::Call::Leave(player));
        let tasks = &mut self.world.tasks;
        if tasks.leaving.contains_key(&player) {
            return false;
        }
        let Some(state) = self.world.players.get_mut(&player) else {
            return true;
        };
        (state.connected, state.kicked) = (false, true);
        if !tasks.has_commands(player) {
            return self.finish_leave(player);
        }
        state.forget_input();
        let timer = (tasks.pending).wait(Purpose::LeaveDeadline(player), tasks.timeout);
        tasks.leaving.insert(player, Leaving::Commands(timer));
        false
    }

    /// How long a leaving player's commands are waited for.
    pub fn leave_timeout(&self) -> Duration {
        self.world.tasks.timeout
    }

    /// Has a leave that waits for commands go on after `span` at the latest.
    pub fn hasten_leave(&mut self, player: PlayerId, span: Duration) {
        self.world.note_call(|| journal::Call::HastenLeave(player));
        let tasks = &mut self.world.tasks;
        if let Some(Leaving::Commands(timer)) = tasks.leaving.get_mut(&player) {
            tasks.pending.cancel(*timer);
            *timer = tasks.pending.wait(Purpose::LeaveDeadline(player), span);
        }
    }

    /// The next work that the rules have asked for, to be spawned off the tick's thread.
    pub fn poll_task(&mut self) -> Option<Task> {
        self.world.tasks.pending.poll_task()
    }

    /// Hands the rules the results that have come in and the timeouts that have run out, until
    /// there is something for the server. No result enters the world anywhere else.
    ///
    /// `now` counts from any fixed moment. Drain this before each tick, and now and then while no
    /// ticks run and the realm [has tasks](Self::has_tasks).
    pub fn poll_finished(&mut self, now: Duration) -> Option<Finished<G>> {
        while self.world.tasks.finished.is_empty() {
            let tasks = &mut self.world.tasks;
            let (id, purpose, outcome) = match tasks.given_up {
                true => tasks.pending.poll_overdue(),
                false => tasks.pending.poll(now),
            }?;
            self.note_outcome(id, &purpose, &outcome);
            // Returned at once, so that a join cannot be abandoned after it has succeeded.
            if let Some(finished) = self.handle_outcome(purpose, outcome) {
                return Some(finished);
            }
        }
        self.world.tasks.finished.pop_front()
    }

    pub(super) fn handle_outcome(
        &mut self,
        purpose: Purpose<G>,
        outcome: Outcome,
    ) -> Option<Finished<G>> {
        match purpose {
            Purpose::Call(call) => {
                if let Err(error) = &outcome
                    && !matches!(error, TaskError::Refused(_))
                {
                    tracing::warn!(%error, "a task has no result");
                }
                return self.finish_call(call, outcome);
            }
            Purpose::SaveAttempt(id) => self.world.handle_save_attempt(id, outcome),
            Purpose::SaveRetry(id) => self.world.attempt_save(id),
            Purpose::SaveDeadline(id) => self.world.handle_save_deadline(id),
            Purpose::LeaveDeadline(player) => {
                self.time_out_commands(player);
                self.resume_leave(player);
            }
        }
        None
    }

    /// Whether [`poll_finished`](Self::poll_finished) has, or will have, more to do.
    pub fn has_tasks(&self) -> bool {
        let tasks = &self.world.tasks;
        !tasks.pending.is_empty() || !tasks.finished.is_empty()
    }

    /// Stops waiting, for good: [`poll_finished`](Self::poll_finished) times out whatever has not
    /// finished. Work that is running is left to run.
    pub fn give_up(&mut self) {
        if !self.world.tasks.given_up {
            self.world.note_call(|| journal::Call::GiveUp);
            self.world.tasks.given_up = true;
        }
    }

    /// The highest fencing number that a store has refused a load with. A new slot's has to be above
    /// it, or a clock that was set back would lock that user out.
    pub fn stored_fence(&self) -> u64 {
        self.stored_fence
    }

    fn require_running(&self) -> Result<(), Refusal> {
        match self.failed {
            true => Err(Refusal::from(Reason::ServerShutdown).try_again()),
            false if self.world.ended => Err(Refusal::from(Reason::WorldEnded).try_again()),
            false => Ok(()),
        }
    }

    fn finish_call(&mut self, call: Call<G>, outcome: Outcome) -> Option<Finished<G>> {
        self.world.tasks.end(&call);
        match call {
            Call::Join {
                asked,
                player,
                newcomer,
                then,
            } => {
                if let Err(TaskError::Superseded(stored)) = &outcome {
                    // A damaged record must not use up everybody's numbers.
                    let slot = Some(stored.slot).filter(|slot| *slot < 1 << 62);
                    self.stored_fence = self.stored_fence.max(slot.unwrap_or_default());
                }
                let gone = self.is_over() || matches!(outcome, Err(TaskError::Abandoned));
                let answer = self.try_join(Some(asked), player, *newcomer, |rules, world| {
                    if !gone {
                        return then.call(rules, world, outcome);
                    }
                    // Whatever the rules make of it, there is nobody to admit.
                    then.call(rules, world, Err(TaskError::Abandoned)).ok();
                    world.tasks.deferral = None;
                    Err(TaskError::Abandoned.into())
                });
                answer.now().map(|result| Finished::Join(asked, result))
            }
            Call::Command {
                asked,
                player,
                then,
            } => {
                let answer = self.try_command(Some(asked), player, |rules, world| {
                    then.call(rules, world, outcome)
                });
                if !self.world.tasks.has_commands(player) {
                    self.resume_leave(player);
                }
                answer.now().map(|result| Finished::Command(asked, result))
            }
            Call::Plain(then) => {
                self.guard("task", |realm| {
                    then.call(&mut *realm.rules, &mut realm.world, outcome);
                });
                None
            }
        }
    }

    /// Puts a newcomer in the world for one call of the rules, and leaves it there if they agree.
    fn try_join(
        &mut self,
        asked: Option<TaskId>,
        player: PlayerId,
        mut newcomer: Player<G>,
        hook: impl FnOnce(&mut dyn Rules<G>, &mut World<G>) -> Result<(), Refusal>,
    ) -> Answer<PlayerId> {
        (newcomer.kicked, newcomer.destination) = (false, None);
        newcomer.first_event = self.world.mailbox.next_event;
        self.world.players.insert_sorted(player, newcomer);
        let (mark, first_serial) = (self.world.mailbox.mark(), self.world.entities.next_serial());
        let verdict = self.ask("join", Question::Join(player), hook);
        if matches!(verdict, Verdict::Decided(Ok(()))) {
            return Answer::Now(Ok(player));
        }
        self.world.mailbox.withdraw(mark);
        // An older entity was only lent to the player.
        self.guard_world("despawn", |realm| {
            (realm.world).disown(player, |record| record.serial >= first_serial);
        });
        let newcomer = self.world.players.shift_remove(&player);
        self.world.abandon_saves(player);
        match (verdict, newcomer) {
            (Verdict::Deferred(Deferral::Join(work, then)), Some(newcomer)) => {
                let asked = asked.unwrap_or(self.world.tasks.pending.next_id());
                let call = Call::Join {
                    asked,
                    player,
                    newcomer: Box::new(newcomer),
                    then,
                };
                self.world.tasks.start(call, work);
                Answer::Later(asked)
            }
            (verdict, _) => Answer::Now(verdict.into_result().map(|()| player)),
        }
    }

    fn try_command(
        &mut self,
        asked: Option<TaskId>,
        player: PlayerId,
        hook: impl FnOnce(&mut dyn Rules<G>, &mut World<G>) -> Result<G::Reply, Refusal>,
    ) -> Answer<G::Reply> {
        match self.ask("command", Question::Command, hook) {
            Verdict::Deferred(Deferral::Command(work, then)) => {
                let asked = asked.unwrap_or(self.world.tasks.pending.next_id());
                let call = Call::Command {
                    asked,
                    player,
                    then,
                };
                self.world.tasks.start(call, work);
                Answer::Later(asked)
            }
            verdict => Answer::Now(verdict.into_result()),
        }
    }

    fn ask<T>(
        &mut self,
        name: &'static str,
        question: Question,
        hook: impl FnOnce(&mut dyn Rules<G>, &mut World<G>) -> Result<T, Refusal>,
    ) -> Verdict<G, T> {
        self.world.tasks.question = Some(question);
        let result = self.guard(name, |realm| hook(&mut *realm.rules, &mut realm.world));
        self.world.tasks.question = None;
        match (result, self.world.tasks.deferral.take()) {
            (Some(Err(refusal)), Some(deferral)) if refusal.is_deferred() => {
                Verdict::Deferred(deferral)
            }
            (Some(result), None) => Verdict::Decided(result),
            (None, _) => Verdict::Decided(Err(Reason::InternalError.into())),
            // To let it pass would admit a player who was never loaded, and then save it.
            (Some(_), Some(_)) => {
                tracing::error!("`Rules::{name}` has to return what `load` or `reply_later` gave");
                Verdict::Decided(Err(Reason::InternalError.into()))
            }
        }
    }

    /// The rules may have something to give back, which has to be in the player's last save.
    fn time_out_commands(&mut self, leaver: PlayerId) {
        let is_own = |purpose: &Purpose<G>| matches!(purpose, Purpose::Call(Call::Command { player, .. }) if *player == leaver);
        for purpose in self.world.tasks.pending.cancel_all(is_own) {
            if let Purpose::Call(call) = purpose {
                tracing::warn!(player = %leaver, "a late reply timed out, as its player is leaving");
                let finished = self.finish_call(call, Err(TaskError::TimedOut));
                self.world.tasks.finished.extend(finished);
            }
        }
    }

    /// Goes on with a leave that waited for the player's commands.
    fn resume_leave(&mut self, player: PlayerId) {
        if let Some(&Leaving::Commands(timer)) = self.world.tasks.leaving.get(&player) {
            self.world.tasks.pending.cancel(timer);
            if self.finish_leave(player) {
                self.world.tasks.finished.push_back(Finished::Left(player));
            }
        }
    }

    fn finish_leave(&mut self, player: PlayerId) -> bool {
        self.world.tasks.leaving.insert(player, Leaving::Rules);
        let returned = self.guard("leave", |realm| {
            realm.rules.leave(&mut realm.world, player);
        });
        self.guard_world("despawn", |realm| {
            realm.world.disown(player, |record| record.controlled);
        });
        if let Some(state) = self.world.players.shift_remove(&player)
            && returned.is_none()
        {
            (self.world).report_lost_save(player, state.user_id, TaskError::Panicked);
        }
        let is_saving = self.world.is_saving(player);
        match is_saving {
            true => self.world.tasks.leaving.insert(player, Leaving::Saves),
            false => self.world.tasks.leaving.remove(&player),
        };
        !is_saving
    }
}

impl<G: Game, T> Verdict<G, T> {
    fn into_result(self) -> Result<T, Refusal> {
        match self {
            Self::Decided(result) => result,
            Self::Deferred(_) => Err(Reason::InternalError.into()),
        }
    }
}
