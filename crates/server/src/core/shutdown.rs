//! Shutting down: every client is told, every player is saved, and the listing goes last, since it
//! is what keeps other servers from loading them too soon.

use std::collections::BTreeSet;

use tickwire_game::Game;
use web_time::Instant;

use super::ServerCore;
use crate::hosted::Call;
use crate::roster::Stage;
use crate::{EndCause, Unsaved};

#[derive(Debug, Default)]
pub(super) struct Shutdown {
    /// It counts from the first turn, since `Rules::leave` may have taken long.
    deadline: Option<Instant>,
    /// The users who have lost a save since it began.
    pub(super) unsaved: BTreeSet<String>,
    follows_panic: bool,
}

impl<G: Game> ServerCore<G> {
    /// Tells every client that the server is shutting down, lets the rules save every player, and
    /// admits nobody else. Keep driving the core until it [is drained](Self::is_drained).
    pub fn shut_down(&mut self) {
        if self.shutdown.is_some() {
            return;
        }
        self.shutdown = Some(Shutdown::default());
        self.for_each_world(|core, world| {
            core.worlds.close(world);
            core.settle(world);
        });
        self.update_listing();
        for id in self.roster.ids() {
            match self.roster.stage(id) {
                // One that is leaving already has less time now.
                Some(Stage::Saving(slot)) => self.worlds[slot.world].queue.push(id, Call::Leave),
                _ => self.give_up_after_commands(id, EndCause::Shutdown),
            }
        }
        // There is no play to protect, and the caller may exit next, so this has no time limit.
        let now = self.cx.now;
        let never = now + self.cx.config.tick_rate.duration_of(1);
        self.for_each_world(|core, world| core.run_calls(world, false, &|| now, never));
        self.for_each_world(|core, world| _ = core.review_world(world));
        self.finish_if_saved();
    }

    /// After a shutdown, once nothing is left to save: whether every save went through. That takes
    /// at most [`shutdown_timeout`](crate::ServerConfig::shutdown_timeout).
    pub fn shutdown_result(&self) -> Option<Result<(), Unsaved>> {
        let unsaved = &self.shutdown.as_ref()?.unsaved;
        let is_busy = self.roster.load() > 0 || !self.worlds.iter().all(|it| it.is_finished());
        (!is_busy).then(|| match unsaved.is_empty() {
            true => Ok(()),
            false => Err(Unsaved {
                user_ids: unsaved.iter().cloned().collect(),
            }),
        })
    }

    /// Whether the server has shut down, its saves have ended, and its last frames are delivered or
    /// given up.
    pub fn is_drained(&self) -> bool {
        self.shutdown_result().is_some() && self.cx.listener.stats().links == 0
    }

    /// Does `work`, in which game code runs far from any hook: `Game::take_actions`, say, or a
    /// handwritten `Delta`. A panic there leaves the work half done, so the server cannot go on, but
    /// the players can still be saved. A second one is not caught.
    pub(super) fn or_shut_down<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.shutdown.as_ref().is_some_and(|it| it.follows_panic) {
            return Some(work(self));
        }
        let outcome = self.run_game_code("server", work);
        if outcome.is_none() {
            self.shut_down();
            self.shutdown.get_or_insert_default().follows_panic = true;
        }
        outcome
    }

    /// The part of each turn that ends a shutdown.
    pub(super) fn poll_shutdown(&mut self) {
        let Some(shutdown) = &mut self.shutdown else {
            return;
        };
        let deadline = self.cx.now + self.cx.config.shutdown_timeout;
        if self.cx.now >= *shutdown.deadline.get_or_insert(deadline) {
            self.for_each_world(|core, world| core.worlds[world].realm.give_up());
        }
        self.finish_if_saved();
    }

    fn finish_if_saved(&mut self) {
        if self.shutdown_result().is_some() {
            self.for_each_recorded(|core, world| core.worlds[world].realm.finish_journal());
            self.listing.withdraw();
        }
    }
}
