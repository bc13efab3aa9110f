//! The one lock between a game's thread and its network thread.
//!
//! It guards the whole [`Session`]: both connections, the handshake, decryption, the decoders and
//! the inbox. The network thread holds it for one datagram, timer or chunk of gateway bytes at a
//! time, which includes decoding the game's types and running its classic adapter. The game's thread
//! holds it to swap the inbox, to encode and queue inputs and commands, and to read statistics.
//!
//! Prediction, interpolation, `Game::step`, token providers and socket calls never run under it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tickwire_game::Game;
use web_time::Instant;

use crate::session::Session;

/// The session, as held by both of its ends.
pub(crate) struct Shared<G: Game>(Arc<Mutex<Session<G>>>);

impl<G: Game> Shared<G> {
    pub(crate) fn pair(session: Session<G>) -> (Self, Self) {
        let shared = Arc::new(Mutex::new(session));
        (Self(Arc::clone(&shared)), Self(shared))
    }

    /// Does something for the game, and wakes the driver to follow it up.
    pub(crate) fn act<R>(&self, now: Instant, action: impl FnOnce(&mut Session<G>) -> R) -> R {
        let mut session = self.at(now);
        let outcome = action(&mut session);
        let waker = session.waker.clone();
        drop(session);
        if let Some(waker) = waker {
            waker.wake();
        }
        outcome
    }

    pub(crate) fn at(&self, now: Instant) -> MutexGuard<'_, Session<G>> {
        let mut session = self.lock();
        session.set_time(now);
        session
    }

    /// A panic in a game's own codec should not become a second one, in `Drop`.
    pub(crate) fn lock(&self) -> MutexGuard<'_, Session<G>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
