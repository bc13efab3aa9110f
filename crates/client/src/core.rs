use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::{Instant, SystemTime};

use tickwire_game::Game;

use crate::session::Session;
use crate::{Credentials, GatewayEnd, IoRequest};

/// The network end of a [`Client`](crate::Client), as a state machine with no I/O and no clock.
///
/// Games do not need it: `ClientBuilder::connect` runs it on real sockets. It is for
/// the simulator, and for a platform with sockets of its own. Call [`turn`](Self::turn) in a loop.
pub struct ClientCore<G: Game> {
    session: Shared<G>,
}

impl<G: Game> ClientCore<G> {
    pub(crate) fn new(session: Shared<G>) -> Self {
        Self { session }
    }

    /// The next thing for the driver to do.
    pub fn poll_request(&mut self) -> Option<IoRequest> {
        self.session.lock().poll_request()
    }

    /// Replaces the contents of `out` with the next datagram for the game server, and says if
    /// there was one.
    pub fn poll_transmit(&mut self, now: Instant, out: &mut Vec<u8>) -> bool {
        self.session.at(now).poll_transmit(out)
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.session.lock().poll_timeout()
    }

    /// Serves the timers that have run out. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.session.at(now).handle_timeout();
    }

    /// Takes the output of an [`IoRequest::Authorize`].
    pub fn handle_credentials(&mut self, now: Instant, credentials: Credentials) {
        self.session.at(now).handle_credentials(credentials);
    }

    /// Takes bytes from the gateway.
    pub fn handle_gateway_bytes(&mut self, now: Instant, bytes: &[u8]) {
        self.session.at(now).handle_gateway_bytes(bytes);
    }

    /// Takes the end of the gateway connection, or the failure to make it.
    pub fn handle_gateway_end(&mut self, now: Instant, end: GatewayEnd) {
        self.session.at(now).handle_gateway_end(end);
    }

    /// The socket of an [`IoRequest::DialGame`] is open.
    pub fn handle_game_opened(&mut self, now: Instant) {
        self.session.at(now).handle_game_opened();
    }

    /// The game socket could not be opened, or is beyond use.
    pub fn handle_game_failed(&mut self, now: Instant, cause: &dyn fmt::Display) {
        self.session.at(now).handle_game_failed(cause.to_string());
    }

    /// Takes a datagram from the game server's address, decrypting it in place.
    pub fn handle_datagram(&mut self, now: Instant, datagram: &mut [u8]) {
        self.session.at(now).handle_datagram(datagram);
    }

    /// Corrects the wall clock, which otherwise runs on from the one given at the start.
    pub(crate) fn set_wall_clock(&mut self, now: Instant, wall: SystemTime) {
        self.session.lock().set_wall_clock(now, wall);
    }

    /// Has `waker` woken whenever the game gives the core something to do.
    pub fn set_waker(&mut self, waker: &Waker) {
        match &mut self.session.lock().waker {
            Some(known) => known.clone_from(waker),
            unset => *unset = Some(waker.clone()),
        }
    }

    /// Whether the client has been dropped and its goodbye is delivered, so the driver can stop.
    pub fn is_finished(&self) -> bool {
        let session = self.session.lock();
        session.abandoned && session.is_idle()
    }
}

impl<G: Game> fmt::Debug for ClientCore<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientCore").finish_non_exhaustive()
    }
}

/// The session, as held by both of its ends. Prediction and drawing never run under its lock.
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

    fn at(&self, now: Instant) -> MutexGuard<'_, Session<G>> {
        let mut session = self.lock();
        session.set_time(now);
        session
    }

    /// A panic in a game's own codec should not become a second one, in `Drop`.
    pub(crate) fn lock(&self) -> MutexGuard<'_, Session<G>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
