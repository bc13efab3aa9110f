use std::fmt;
use std::task::{Context, Poll, Waker};

use derive_where::derive_where;
use tickwire_game::Game;
use tickwire_transport::Carrier;
use web_time::Instant;

use crate::auth::Authorization;
use crate::shared::Shared;
use crate::{GatewayEnd, IoRequest};

/// The network end of a [`Client`](crate::Client), as a state machine with no I/O and no clock.
///
/// Games do not need it: `ClientBuilder::connect` runs it on real sockets. It is for
/// the simulator, and for a platform with sockets of its own. Call [`turn`](Self::turn) in a loop.
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct ClientCore<G: Game> {
    pub(crate) session: Shared<G>,
    /// Kept outside the lock, since it runs the game's code.
    authorization: Option<Authorization>,
}

impl<G: Game> ClientCore<G> {
    pub(crate) fn new(session: Shared<G>) -> Self {
        Self {
            session,
            authorization: None,
        }
    }

    /// The next thing for the driver to do. It also polls the token provider, if one is at work.
    pub(crate) fn poll_request(&mut self) -> Option<IoRequest> {
        self.poll_provider();
        self.session.lock().poll_request()
    }

    /// Takes bytes from the gateway.
    pub fn handle_gateway_bytes(&mut self, now: Instant, bytes: &[u8]) {
        self.session.at(now).handle_gateway_bytes(bytes);
    }

    /// Takes the end of the gateway connection, or the failure to make it.
    pub fn handle_gateway_end(&mut self, now: Instant, end: GatewayEnd) {
        self.session.at(now).handle_gateway_end(end);
    }

    /// The socket of an [`IoRequest::DialGame`] is open, on this kind of transport.
    pub fn handle_game_opened(&mut self, now: Instant, carrier: Carrier) {
        self.session.at(now).handle_game_opened(carrier);
    }

    /// The game socket could not be opened, or is beyond use.
    pub fn handle_game_failed(&mut self, now: Instant, cause: &dyn fmt::Display) {
        self.session.at(now).handle_game_failed(cause.to_string());
    }

    /// Takes a datagram from the game server's address, decrypting it in place.
    pub fn handle_datagram(&mut self, now: Instant, datagram: &mut [u8]) {
        self.session.at(now).handle_datagram(datagram);
    }

    /// Has `waker` woken whenever the game or a token provider gives the core something to do.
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

    fn poll_provider(&mut self) {
        let next = self.session.lock().next_authorization.take();
        if let Some(next) = next {
            self.authorization = next;
        }
        let Some(authorization) = &mut self.authorization else {
            return;
        };
        let waker = self.session.lock().waker.clone();
        let context = &mut Context::from_waker(waker.as_ref().unwrap_or(Waker::noop()));
        if let Poll::Ready(credential) = authorization.as_mut().poll(context) {
            self.authorization = None;
            self.session.lock().handle_credential(credential);
        }
    }
}
