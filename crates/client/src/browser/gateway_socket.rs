//! The gateway connection, as a WebSocket to the gateway's own port.

use std::task::{Context, Poll};

use tickwire_game::Game;
use tickwire_transport::Endpoint;
use web_time::Instant;

use super::websocket::WebSocket;
use crate::{ClientCore, GatewayEnd};

pub(super) struct GatewaySocket {
    tls: bool,
    socket: Option<WebSocket>,
    /// Where to try TLS if a plain socket does not open: a gateway on this machine may have it on.
    second_try: Option<Endpoint>,
    /// What was written while it was opening: a login, and heartbeats until that times out.
    unsent: Vec<u8>,
}

impl GatewaySocket {
    pub(super) fn new(tls: bool) -> Self {
        Self {
            tls,
            socket: None,
            second_try: None,
            unsent: Vec::new(),
        }
    }

    pub(super) fn dial<G: Game>(&mut self, address: &Endpoint, core: &mut ClientCore<G>) {
        self.close();
        self.second_try = (!self.tls && address.is_loopback()).then(|| address.clone());
        self.open(address, self.tls, core);
    }

    fn open<G: Game>(&mut self, address: &Endpoint, tls: bool, core: &mut ClientCore<G>) {
        match WebSocket::open(address, tls) {
            Ok(socket) => self.socket = Some(socket),
            Err(cause) => self.end(GatewayEnd::Unreachable(cause), core),
        }
    }

    pub(super) fn send<G: Game>(&mut self, bytes: Vec<u8>, core: &mut ClientCore<G>) {
        if self.socket.is_some() {
            self.unsent.extend(bytes);
            self.flush(core);
        }
    }

    pub(super) fn close(&mut self) {
        (self.socket, self.unsent) = (None, Vec::new());
    }

    pub(super) fn receive<G: Game>(&mut self, core: &mut ClientCore<G>, context: &Context<'_>) {
        self.flush(core);
        while let Some(socket) = &self.socket
            && let Poll::Ready(message) = socket.poll_recv(context)
        {
            match message {
                Ok(bytes) => core.handle_gateway_bytes(Instant::now(), &bytes),
                Err(_) if socket.has_opened() => self.end(GatewayEnd::Closed, core),
                Err(cause) => match self.second_try.take() {
                    Some(address) => self.open(&address, true, core),
                    None => self.end(GatewayEnd::Unreachable(cause), core),
                },
            }
        }
    }

    fn flush<G: Game>(&mut self, core: &mut ClientCore<G>) {
        if let Some(socket) = self.socket.as_ref().filter(|it| it.has_opened())
            && !self.unsent.is_empty()
            && !socket.send(&std::mem::take(&mut self.unsent))
        {
            let end = GatewayEnd::Failed("the gateway is not reading".to_owned());
            self.end(end, core);
        }
    }

    fn end<G: Game>(&mut self, end: GatewayEnd, core: &mut ClientCore<G>) {
        self.close();
        core.handle_gateway_end(Instant::now(), end);
    }
}
