//! Keeps a panic in the game's code to the call, or the world, that it happened in.

use std::panic::{AssertUnwindSafe, catch_unwind};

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
        if !self.catch_panics {
            return Some(call(self));
        }
        let outcome = contain(hook, || call(self)).map_err(|panic| {
            self.panics += 1;
            (self.world.tasks.finished).push_back(Finished::Panicked(panic));
        });
        outcome.ok()
    }

    /// Runs game code on behalf of everyone. A panic there would come again on the next tick, with
    /// half of each tick undone, so it ends the world.
    pub(super) fn guard_world(&mut self, hook: &'static str, call: impl FnOnce(&mut Self)) {
        self.failed |= self.guard(hook, call).is_none();
    }
}
