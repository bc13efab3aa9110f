//! A client's network thread, on the virtual network.

use std::net::SocketAddr;

use tickwire_client::{ClientCore, ClientIo, GatewayEnd, IoRequest};
use tickwire_game::Game;
use tickwire_server::ServerIo;
use tickwire_transport::Endpoint;
use web_time::{Instant, SystemTime};

use crate::network::{Segment, Socket, Stream};

const NO_SUCH_HOST: &str = "the simulation has no such host";

/// What a client has open.
#[derive(Default)]
pub(crate) struct Open {
    /// The server that the game socket is for.
    pub(crate) game: Option<SocketAddr>,
    gateway: Option<Stream>,
}

impl Open {
    pub(super) fn is_empty(&self) -> bool {
        self.game.is_none() && self.gateway.is_none()
    }
}

pub(super) struct Io<'a, 'n> {
    pub(super) open: &'a mut Open,
    pub(super) socket: &'a mut Socket<'n>,
}

impl Io<'_, '_> {
    fn close_gateway(&mut self) {
        if let Some(stream) = self.open.gateway.take() {
            self.socket.write(stream, Segment::CLOSE);
        }
    }
}

impl<G: Game> ClientIo<G> for Io<'_, '_> {
    fn now(&self) -> Instant {
        self.socket.now()
    }

    fn wall_clock(&self) -> SystemTime {
        self.socket.wall_clock()
    }

    fn receive(&mut self, core: &mut ClientCore<G>) {
        let now = self.socket.now();
        while let Some((stream, segment)) = self.socket.read() {
            match segment {
                _ if self.open.gateway != Some(stream) => {}
                Segment::Open => {}
                Segment::Bytes(bytes) => core.handle_gateway_bytes(now, &bytes),
                Segment::End(end) => {
                    self.open.gateway = None;
                    core.handle_gateway_end(now, end);
                }
            }
        }
        let mut datagram = Vec::new();
        while let Some(arrival) = self.socket.receive(&mut datagram) {
            if self.open.game == arrival.route.peer.socket_addr() {
                core.handle_datagram(now, &mut datagram);
            }
        }
    }

    fn send(&mut self, _: &mut ClientCore<G>, datagram: &[u8]) {
        if let Some(server) = self.open.game {
            self.socket.send(server.into(), datagram);
        }
    }

    fn carry_out(&mut self, core: &mut ClientCore<G>, request: IoRequest) {
        let now = self.socket.now();
        match request {
            IoRequest::DialGateway(endpoint) => {
                self.close_gateway();
                self.open.gateway = resolve(&endpoint).and_then(|to| self.socket.connect(to));
                if self.open.gateway.is_none() {
                    core.handle_gateway_end(now, GatewayEnd::Unreachable(NO_SUCH_HOST.to_owned()));
                }
            }
            IoRequest::SendGateway(bytes) => {
                if let Some(stream) = self.open.gateway {
                    self.socket.write(stream, Segment::Bytes(bytes));
                }
            }
            IoRequest::CloseGateway => self.close_gateway(),
            IoRequest::DialGame(endpoint) => {
                let carrier = self.socket.rebind();
                self.open.game = resolve(&endpoint);
                match self.open.game {
                    Some(_) => core.handle_game_opened(now, carrier),
                    None => core.handle_game_failed(now, &NO_SUCH_HOST),
                }
            }
            IoRequest::CloseGame => self.open.game = None,
        }
    }
}

/// No name is ever looked up.
fn resolve(endpoint: &Endpoint) -> Option<SocketAddr> {
    endpoint.to_string().parse().ok()
}
