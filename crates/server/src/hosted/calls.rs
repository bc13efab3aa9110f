//! Commands on their way through the rules, and the results of hooks that finish later.

use tickwire_game::Game;
use tickwire_replica::internal::{Answer, Finished, TaskId};
use tickwire_replica::{PlayerId, Reason, Refusal};
use tickwire_transport::LinkId;

use super::{HostedWorld, Report};
use crate::context::Context;
use crate::session::{Receipt, WaitingCommand};
use crate::{Guard, ServerEvent};

impl<G: Game> HostedWorld<G> {
    /// Runs a command, or gives it back if it has to wait: for a tick, or for its client's rate.
    /// The last commands of a session wait for neither.
    pub(crate) fn run_command(
        &mut self,
        cx: &mut Context,
        id: LinkId,
        waiting: WaitingCommand<G>,
        at_tick: bool,
    ) -> Option<WaitingCommand<G>> {
        let Some(session) = self.sessions.get_mut(&id) else {
            cx.stats.commands_dropped += 1;
            return None;
        };
        // A world that has ended refuses the command itself, with its own reason.
        if session.is_kicked() && !self.realm.is_over() {
            cx.stats.commands_refused += 1;
            self.answer(cx, id, waiting.receipt, Err(Reason::Unavailable.into()));
            return None;
        }
        if session.ending.is_none() && !(at_tick && session.pay_for_command(&waiting, cx.now)) {
            return Some(waiting);
        }
        cx.stats.commands_run += 1;
        match self.realm.run_command(session.player, waiting.command) {
            Answer::Now(reply) => self.answer(cx, id, waiting.receipt, reply),
            Answer::Later(task) => _ = self.replies.insert(task, (id, waiting.receipt)),
        }
        None
    }

    /// As [`run_command`](Self::run_command), for one that gets no answer.
    pub(crate) fn run_unreliable(
        &mut self,
        cx: &mut Context,
        id: LinkId,
        command: G::Command,
        at_tick: bool,
    ) -> Option<G::Command> {
        let session = self.sessions.get_mut(&id).filter(|it| !it.is_kicked())?;
        if session.ending.is_none() && !at_tick {
            return Some(command);
        }
        if !session.pay_for_unreliable(cx.now) {
            cx.stats.count(Guard::MessageRate);
            return None;
        }
        let command = self.realm.unreliable_command(session.player, command)?;
        _ = self.realm.run_command(session.player, command);
        let limit = session.limit_unreliable(cx.config.command_rate, cx.now)?;
        self.send(cx, id, &limit);
        None
    }

    /// Takes a player out of the world. [`Report::Left`] follows once it is saved.
    pub(crate) fn leave(&mut self, player: PlayerId) {
        if self.realm.leave(player) {
            self.report_left(player);
        }
    }

    /// Gives up a load whose client has gone. The rules hear of it with the other results.
    pub(crate) fn abandon(&mut self, task: TaskId) {
        self.abandoned
            .extend(self.loads.remove_entry(&task).map(|(task, _)| task));
        self.queue.is_ready = true;
    }

    /// Hands the rules the next result that has come in. `false` if there is none.
    pub(crate) fn finish_task(&mut self, cx: &mut Context) -> bool {
        while let Some(task) = self.abandoned.pop() {
            self.realm.abandon(task);
        }
        let Some(finished) = self.realm.poll_finished(cx.now - self.started) else {
            return false;
        };
        match finished {
            Finished::Join(task, result) => {
                match (self.loads.remove(&task), result) {
                    // The player has to have its session before what it is sent is delivered.
                    (Some(id), result) => self.reports.push_front(Report::Loaded(id, result)),
                    (None, result) => debug_assert!(result.is_err(), "it was abandoned"),
                }
            }
            Finished::Command(task, reply) => {
                if let Some((id, receipt)) = self.replies.remove(&task) {
                    self.answer(cx, id, receipt, reply);
                }
            }
            Finished::Left(player) => self.report_left(player),
            Finished::SaveLost {
                player,
                user_id,
                error,
            } => self.reports.push_back(Report::Event(ServerEvent::SaveLost {
                player,
                user_id,
                error,
            })),
            Finished::Panicked(panic) => {
                (self.reports).push_back(Report::Event(ServerEvent::Panicked(panic)));
            }
        }
        true
    }

    fn report_left(&mut self, player: PlayerId) {
        (self.reports).extend(self.holders.remove(&player).map(Report::Left));
    }

    fn answer(
        &mut self,
        cx: &mut Context,
        id: LinkId,
        receipt: Receipt,
        reply: Result<G::Reply, Refusal>,
    ) {
        // A push that the command caused goes out before its result.
        self.deliver_outgoing(cx);
        if let Some(session) = self.sessions.get_mut(&id) {
            let result = session.finish_command(receipt, reply);
            self.send(cx, id, &result);
        }
    }
}
