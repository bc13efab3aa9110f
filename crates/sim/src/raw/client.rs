//! The client's end of a join, one step at a time.

use std::net::SocketAddr;

use tickwire_seal::{Claims, ClientHandshake, Entropy, ServerHello, Trust};
use tickwire_server::ServerIo;
use tickwire_transport::{Dialer, Link};
use tickwire_wire::internal::version;
use tickwire_wire::proto::{
    JoinConfirm, JoinTokenRequest, LaneAnswer, LaneOffer, SealedClientHello, SealedServerHello,
};
use tickwire_wire::{Encoding, Message};
use web_time::{Instant, SystemTime};

use super::Inbox;
use crate::network::Socket;

/// A client that sends exactly what a test tells it to, as a cheat or another implementation
/// might. [`Simulation::add_raw_client`](crate::Simulation::add_raw_client) makes one.
///
/// By itself it only keeps its link alive and answers pings. [`join`](Self::join) is a whole
/// handshake. To leave out a step or alter one, [`send`](Self::send) a `JoinTokenRequest`, and then
/// call [`greet`](Self::greet) and [`confirm`](Self::confirm).
#[derive(Debug)]
pub struct RawClient {
    /// Its end of the transport.
    pub dialer: Dialer,
    /// What it has read.
    pub inbox: Inbox,
    /// How it writes messages. Default: Protobuf.
    pub encoding: Encoding,
    /// Its offer of the lane. Default: the one that a real client of the server's game makes.
    pub offer: Option<LaneOffer>,
    /// The server's answer to that, once it has come.
    pub answer: Option<LaneAnswer>,
    /// Default: true.
    pub answers_pings: bool,
    /// The X25519 key behind its hello. Default: a random one.
    pub private_key: [u8; 32],
    server: SocketAddr,
    token_id: String,
    /// It has sent its hello, and encrypts the link when the server's comes.
    greeted: bool,
    /// The join data of a handshake that goes on by itself.
    joining: Option<Vec<u8>>,
}

impl RawClient {
    pub(crate) fn new(
        dialer: Dialer,
        server: SocketAddr,
        offer: LaneOffer,
        entropy: &mut Entropy,
    ) -> Self {
        let mut private_key = [0; 32];
        entropy.fill(&mut private_key);
        Self {
            dialer,
            inbox: Inbox::default(),
            encoding: Encoding::Protobuf,
            offer: Some(offer),
            answer: None,
            answers_pings: true,
            server,
            private_key,
            token_id: String::new(),
            greeted: false,
            joining: None,
        }
    }

    /// Its link, to send any bytes on, reliably or not.
    pub fn link(&mut self) -> &mut Link {
        self.dialer.link_mut()
    }

    /// The key in its hello, for a token that is bound to it.
    pub fn public_key(&self) -> [u8; 32] {
        self.key().public_key()
    }

    /// Sends a message reliably, and says whether the link took it.
    pub fn send(&mut self, message: impl Into<Message>) -> bool {
        let message = message.into();
        if let Message::JoinToken(request) = &message {
            self.token_id = Claims::read_token_id(&request.token).unwrap_or_default();
        }
        super::send(self.dialer.link_mut(), self.encoding, &message)
    }

    /// Presents `token` with its offer, and takes each further step when the server's answer comes.
    /// `join_data` is the game's `JoinData`, encoded.
    ///
    /// Make the token with `Claims::join` and `Secrets::sign`. A server that has no secrets of its
    /// own takes one from `Secrets::development_join`.
    pub fn join(&mut self, token: String, join_data: Vec<u8>) {
        self.joining = Some(join_data);
        self.send(JoinTokenRequest {
            token,
            protocol_version: version::CURRENT,
            lane_offer: self.offer.clone(),
        });
    }

    /// Sends its hello. When the server's comes, the link is encrypted, and the lane starts if it
    /// was agreed.
    pub fn greet(&mut self) {
        self.greeted = true;
        let public_key = self.public_key().into();
        self.send(SealedClientHello { public_key });
    }

    /// Repeats the offer and the answer, which ends a join that has either an answer or a bound token.
    pub fn confirm(&mut self, join_data: Vec<u8>) {
        self.send(JoinConfirm {
            offer: self.offer.clone(),
            answer: self.answer.clone(),
            join_data,
            lost_slot: None,
        });
    }

    pub(crate) fn turn(&mut self, socket: &mut Socket<'_>) -> Option<Instant> {
        let (now, mut datagram) = (socket.now(), Vec::new());
        while let Some(arrival) = socket.receive(&mut datagram) {
            if arrival.route.peer == self.server {
                self.dialer.handle_datagram(now, &mut datagram);
            }
        }
        self.dialer.handle_timeout(now);
        while let Some(frame) = self.inbox.next_frame(self.dialer.link_mut()) {
            if let Ok(message) = Message::decode(&frame) {
                self.handle_message(message, socket.wall_clock());
            }
            self.inbox.frames.push(frame);
        }
        self.inbox.read_unreliable(self.dialer.link_mut());
        while self.dialer.poll_transmit(now, &mut datagram) {
            socket.send(self.server.into(), &datagram);
        }
        self.dialer.poll_timeout()
    }

    fn handle_message(&mut self, message: Message, wall: SystemTime) {
        match message {
            Message::JoinTokenResp(reply) => {
                self.answer = reply.lane_answer;
                if reply.ok && self.joining.is_some() {
                    self.greet();
                }
            }
            Message::SealedServerHello(hello) if self.greeted => {
                self.greeted = false;
                self.seal(&hello);
                if let Some(join_data) = self.joining.take().filter(|_| self.answer.is_some()) {
                    self.confirm(join_data);
                }
            }
            Message::Ping(ping) if self.answers_pings => _ = self.send(ping.pong(wall)),
            _ => {}
        }
    }

    fn seal(&mut self, hello: &SealedServerHello) {
        let hello = ServerHello {
            public_key: &hello.public_key,
            ..ServerHello::default()
        };
        if let Ok((keys, _)) = self.key().finish(&self.token_id, &hello, &Trust::default()) {
            let terms = self.offer.as_ref().zip(self.answer.as_ref());
            super::encrypt(self.dialer.link_mut(), keys, terms);
        }
    }

    fn key(&self) -> ClientHandshake {
        ClientHandshake::from_private_key(&self.private_key)
    }
}
