//! Keeps a panic in the game's code to the call, or the world, that it happened in.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use tickwire_game::Game;

use super::Realm;
use crate::tasks::Finished;

/// A panic in a game's code, which the server caught.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Panic {
    /// What was running, such as `"command"` or `"tick"`.
    pub hook: &'static str,
    /// The panic's message, if it was text.
    pub message: String,
}

/// Runs a game's code.
///
/// # Errors
///
/// Its panic, which has been logged.
pub fn contain<T>(hook: &'static str, call: impl FnOnce() -> T) -> Result<T, Panic> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied());
        let message = text.unwrap_or_default().to_owned();
        tracing::error!(hook, panic = message, "the game's code panicked");
        Panic { hook, message }
    })
}

impl<G: Game> Realm<G> {
    /// Whether a panic has ended the world. It no longer ticks and refuses joins and commands, but
    /// has its entities, so that every player can still [`leave`](Self::leave).
    pub fn has_failed(&self) -> bool {
        self.failed
    }

    /// Runs game code on behalf of one player or task. A panic costs that call, and gives `None`.
    pub(super) fn guard<T>(
        &mut self,
        hook: &'static str,
        call: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let was_in_game_code = self.set_in_game_code(true);
        let outcome = match self.catch_panics {
            true => contain(hook, || call(self)),
            false if self.is_recorded() => Ok(self.note_any_panic(call)),
            false => Ok(call(self)),
        };
        self.set_in_game_code(was_in_game_code);
        let outcome = outcome.map_err(|panic| {
            self.panics += 1;
            (self.world.tasks.finished).push_back(Finished::Panicked(panic));
            self.note_panic(false);
        });
        outcome.ok()
    }

    /// Runs game code on behalf of everyone. A panic there would come again on the next tick, with
    /// half of each tick undone, so it ends the world.
    pub(super) fn guard_world(&mut self, hook: &'static str, call: impl FnOnce(&mut Self)) {
        if self.guard(hook, call).is_none() {
            self.failed = true;
            self.note_panic(true);
        }
    }

    /// Tells the journal of a panic that goes on to unwind through the server.
    fn note_any_panic<T>(&mut self, call: impl FnOnce(&mut Self) -> T) -> T {
        catch_unwind(AssertUnwindSafe(|| call(self))).unwrap_or_else(|panic| {
            self.note_panic(true);
            resume_unwind(panic)
        })
    }

    fn set_in_game_code(&mut self, now: bool) -> bool {
        (self.world.recording_mut()).is_some_and(|it| std::mem::replace(&mut it.in_game_code, now))
    }

    fn note_panic(&mut self, is_fatal: bool) {
        if let Some(recording) = self.world.recording_mut() {
            recording.journal.get_mut().handle_panic(is_fatal);
        }
    }
}
