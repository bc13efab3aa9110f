//! A bare link to the server, and each step of a join as a call of its own.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use tickwire_game::{Game, fingerprint};
use tickwire_rpg::Rpg;
use tickwire_seal::{Claims, ClientHandshake, Entropy, ServerHello, Trust};
use tickwire_transport::{Channel, ConnectionId, Dialer, DialerConfig, Link};
use tickwire_wire::proto::{
    JoinConfirm, JoinTokenRequest, LaneAnswer, LaneOffer, SealedClientHello, SealedServerHello,
};
use tickwire_wire::{Encoding, Message, Payload};

use super::{secrets, wall};

pub(crate) struct Peer {
    pub(crate) address: SocketAddr,
    /// What it has read, oldest first.
    pub(crate) heard: Vec<Heard>,
    /// It takes no datagrams, as when its address is forged.
    pub(crate) deaf: bool,
    pub(crate) encoding: Encoding,
    dialer: Dialer,
    token_id: String,
    key: Option<ClientHandshake>,
    offer: Option<LaneOffer>,
    answer: Option<LaneAnswer>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Heard {
    Frame(Vec<u8>),
    Unreliable(u8, Vec<u8>),
}

/// How a peer asks to join.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub(crate) offers_lane: bool,
    pub(crate) bound: bool,
    pub(crate) version: u32,
}

impl Terms {
    pub(crate) const LANE: Self = Self {
        offers_lane: true,
        bound: true,
        version: 3,
    };
    pub(crate) const STOCK: Self = Self {
        offers_lane: false,
        bound: false,
        version: 3,
    };
}

impl Peer {
    pub(super) fn new(now: Instant, address: SocketAddr, entropy: &mut Entropy) -> Self {
        Self {
            address,
            heard: Vec::new(),
            deaf: false,
            encoding: Encoding::Protobuf,
            dialer: Dialer::new(now, DialerConfig::default(), entropy.fork()).unwrap(),
            token_id: entropy.uuid(),
            key: Some(ClientHandshake::new(entropy)),
            offer: None,
            answer: None,
        }
    }

    pub(crate) fn link(&mut self) -> &mut Link {
        self.dialer.link_mut()
    }

    /// A link that has ended sends nothing, which is no concern of a peer's.
    pub(crate) fn send(&mut self, message: &impl Payload) {
        let encoding = self.encoding;
        self.link().send_message(encoding, message).ok();
    }

    pub(crate) fn send_unreliable(&mut self, channel: u8, message: &[u8]) {
        let channel = Channel::new(channel % Channel::COUNT).unwrap();
        self.link().send_unreliable(channel, message).ok();
    }

    /// Sends a good join token.
    pub(crate) fn present(&mut self, user_id: &str, terms: Terms) {
        let mut claims = Claims::join(user_id, "game-1", &self.token_id, wall())
            .with_lifetime(Duration::from_secs(600));
        claims.client_key = self.public_key().filter(|_| terms.bound);
        self.offer = terms.offers_lane.then(|| {
            LaneOffer::new(
                fingerprint::<Rpg>(),
                Rpg::VERSION,
                Rpg::default().data_hash(),
            )
        });
        self.send(&JoinTokenRequest {
            token: secrets().sign(&claims),
            protocol_version: terms.version,
            lane_offer: self.offer.clone(),
        });
    }

    /// Sends the hello. The link is sealed as soon as the server's comes back.
    pub(crate) fn greet(&mut self) {
        let public_key = self.public_key().unwrap_or_default().into();
        self.send(&SealedClientHello { public_key });
    }

    pub(crate) fn confirm(&mut self, join_data: Vec<u8>) {
        self.send(&JoinConfirm {
            offer: self.offer.clone(),
            answer: self.answer.clone(),
            join_data,
            lost_slot: None,
        });
    }

    pub(super) fn poll_transmit(&mut self, now: Instant, out: &mut Vec<u8>) -> bool {
        self.dialer.handle_timeout(now);
        self.dialer.poll_transmit(now, out)
    }

    pub(super) fn handle_datagram(&mut self, now: Instant, datagram: &mut [u8]) {
        if self.deaf {
            return;
        }
        self.dialer.handle_datagram(now, datagram);
        let mut bytes = Vec::new();
        while self.link().poll_frame(&mut bytes) {
            match Message::decode(&bytes) {
                Ok(Message::JoinTokenResp(reply)) => self.answer = reply.lane_answer,
                Ok(Message::SealedServerHello(hello)) => self.seal(&hello),
                Ok(Message::Ping(ping)) => self.send(&ping.pong(wall())),
                _ => {}
            }
            self.heard.push(Heard::Frame(bytes.clone()));
        }
        while let Some(channel) = self.link().poll_unreliable(&mut bytes) {
            let message = Heard::Unreliable(channel.number(), bytes.clone());
            self.heard.push(message);
        }
    }

    fn public_key(&self) -> Option<[u8; 32]> {
        self.key.as_ref().map(ClientHandshake::public_key)
    }

    fn seal(&mut self, hello: &SealedServerHello) {
        let hello = ServerHello {
            public_key: &hello.public_key,
            ..ServerHello::default()
        };
        let finish = |key: ClientHandshake| key.finish(&self.token_id, &hello, &Trust::default());
        let Some(Ok((session, _))) = self.key.take().map(finish) else {
            return;
        };
        let link = self.dialer.link_mut();
        link.seal(session.sealer, session.opener);
        if let (Some(offer), Some(answer)) = (&self.offer, &self.answer)
            && answer.version != 0
        {
            let (sealer, opener) = session.lane.derive(&offer.key_context(answer));
            link.start_lane(sealer, opener, ConnectionId(answer.connection_id));
        }
    }
}
