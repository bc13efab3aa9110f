//! The session as its driver sees it.
//!
//! The game can replace a connection at any moment, from another thread. Until the driver has
//! taken the request that says so, what it reports is about the old one, and is ignored.

use tickwire_game::Game;
use tickwire_transport::{Carrier, Dialer};
use web_time::Instant;

use super::{Phase, Session};
use crate::{ConnectError, DisconnectCause, GatewayEnd, Hop, IoRequest};

impl<G: Game> Session<G> {
    pub(crate) fn poll_request(&mut self) -> Option<IoRequest> {
        self.flush_gateway();
        self.requests.pop_front()
    }

    pub(crate) fn handle_gateway_bytes(&mut self, bytes: &[u8]) {
        let wall = self.wall();
        if !self.gateway_replaced()
            && let Some(hop) = &mut self.gateway
        {
            hop.handle_bytes(bytes);
        }
        while let Some(hop) = &mut self.gateway {
            match hop.poll_reply(self.now, wall) {
                Ok(Some(reply)) => self.handle_gateway_reply(reply),
                Ok(None) => break,
                Err(cause) => self.lose_gateway(cause),
            }
        }
        self.advance();
    }

    pub(crate) fn handle_gateway_end(&mut self, end: GatewayEnd) {
        let Some(hop) = self.gateway.as_ref().filter(|_| !self.gateway_replaced()) else {
            return;
        };
        let address = hop.address.clone();
        match end {
            GatewayEnd::Closed => self.lose_gateway(hop.end_of_stream()),
            GatewayEnd::Failed(cause) => self.lose_gateway(DisconnectCause::Socket(cause)),
            GatewayEnd::PinMismatch => self.fail_step(ConnectError::PinMismatch(address)),
            GatewayEnd::Unreachable(cause) => self.fail_step(ConnectError::Unreachable {
                hop: Hop::Gateway,
                address,
                cause,
            }),
        }
    }

    pub(crate) fn handle_game_opened(&mut self, carrier: Carrier) {
        if !self.socket_replaced() {
            self.handle_socket(Ok(carrier));
        }
    }

    pub(crate) fn handle_game_failed(&mut self, cause: String) {
        if self.socket_replaced() {
            return;
        }
        if self.dialer.is_none() {
            return self.handle_socket(Err(cause));
        }
        self.drop_link();
        let cause = DisconnectCause::Socket(cause);
        match &self.phase {
            Phase::Playing(_) => self.lose_session(cause),
            Phase::Connecting(attempt) if attempt.uses_game_socket() => {
                let hop = Hop::Game;
                self.fail_step(ConnectError::Lost { hop, cause });
            }
            Phase::Idle | Phase::Connecting(_) | Phase::Paused(_) => {}
        }
    }

    pub(crate) fn handle_datagram(&mut self, datagram: &mut [u8]) {
        if let Some(dialer) = &mut self.dialer {
            dialer.handle_datagram(self.now, datagram);
            self.settle();
        }
    }

    pub(crate) fn handle_timeout(&mut self) {
        if let Some(dialer) = &mut self.dialer {
            dialer.handle_timeout(self.now);
        }
        if let Some(Err(cause)) = self
            .gateway
            .as_mut()
            .map(|hop| hop.handle_timeout(self.now))
        {
            self.lose_gateway(cause);
        }
        self.settle();
    }

    pub(crate) fn poll_transmit(&mut self, out: &mut Vec<u8>) -> bool {
        let dialer = self.dialer.as_mut();
        dialer.is_some_and(|dialer| dialer.poll_transmit(self.now, out))
    }

    pub(crate) fn poll_timeout(&self) -> Option<Instant> {
        let phase = match &self.phase {
            Phase::Idle => None,
            Phase::Connecting(attempt) => Some(attempt.deadline(self.dialer.as_ref())),
            Phase::Playing(play) => Some(play.deadline()),
            Phase::Paused(until) => Some(*until),
        };
        let gateway = self.gateway.as_ref().map(|hop| hop.deadline());
        // A link that has ended has no deadline, and is waiting to be dropped.
        let link = |dialer: &Dialer| dialer.poll_timeout().unwrap_or(self.now);
        [phase, gateway, self.dialer.as_ref().map(link)]
            .into_iter()
            .flatten()
            .min()
    }

    /// Nothing is going on, and nothing is left to deliver.
    pub(crate) fn is_idle(&self) -> bool {
        matches!(self.phase, Phase::Idle) && self.dialer.is_none() && self.requests.is_empty()
    }

    /// Whether it is in the world, or on its way there.
    #[cfg(browser)]
    pub(crate) fn is_active(&self) -> bool {
        !matches!(self.phase, Phase::Idle)
    }

    #[cfg(browser)]
    pub(crate) fn has_gateway_tls(&self) -> bool {
        self.setup.gateway.as_ref().is_some_and(|route| route.tls)
    }

    pub(super) fn request(&mut self, request: IoRequest) {
        self.requests.push_back(request);
    }

    pub(super) fn flush_gateway(&mut self) {
        if let Some(bytes) = self.gateway.as_mut().and_then(|hop| hop.take_unsent()) {
            self.request(IoRequest::SendGateway(bytes));
        }
    }

    fn settle(&mut self) {
        self.advance();
        let in_use = match &self.phase {
            Phase::Playing(_) => true,
            Phase::Connecting(attempt) => attempt.uses_game_socket(),
            Phase::Idle | Phase::Paused(_) => false,
        };
        if !in_use && let Some(dialer) = &mut self.dialer {
            // Nobody wants these, but an unread frame keeps the link from ending.
            while dialer.link_mut().poll_frame(&mut self.buffer) {}
            if dialer.link().close_cause().is_some() {
                self.drop_link();
                self.advance();
            }
        }
    }

    fn gateway_replaced(&self) -> bool {
        let replaces =
            |request: &_| matches!(request, IoRequest::DialGateway(_) | IoRequest::CloseGateway);
        self.requests.iter().any(replaces)
    }

    fn socket_replaced(&self) -> bool {
        let replaces =
            |request: &_| matches!(request, IoRequest::DialGame(_) | IoRequest::CloseGame);
        self.requests.iter().any(replaces)
    }
}
