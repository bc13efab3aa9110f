//! A whole client, prediction included, whose gateway and server have the keys and say anything.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use tickwire_client::{Client, ClientBuilder, ClientCore, DevAuth, GatewayEnd, IoRequest};
use tickwire_rpg::content::AbilityId;
use tickwire_rpg::{Cast, Command, Input, Rpg};
use tickwire_seal::{Claims, Entropy, ServerHandshake, ServerIdentity};
use tickwire_transport::{Channel, LinkId, Listener, ListenerConfig, ListenerEvent};
use tickwire_wire::proto::{
    AuthResponse, EnterWorldResponse, JoinTokenRequest, LaneAnswer, SealedServerHello,
};
use tickwire_wire::{Encoding, Message, Payload, write_frame};

use super::recording::{self, MODES, TURN, adapter};
use super::script::{Script, steps};
use crate::rig::{Heard, TICK, address, secrets, wall};

const GATEWAY: u8 = 0;
const REPLY: u8 = 1;
const FRAME: u8 = 2;
const UNRELIABLE: u8 = 3;
const WAIT: u8 = 4;
const PLAY: u8 = 5;
const GATEWAY_END: u8 = 6;
const LEAVE: u8 = 7;

/// On the first step: the client does not seal.
const UNSEALED: u8 = 0x80;
const TOKEN_ID: &str = "id";

pub(super) fn run(input: &[u8]) {
    let mut ends = Ends::new(input.first().is_none_or(|first| first & UNSEALED == 0));
    for (operation, argument, bytes) in steps(input) {
        ends.exchange();
        ends.step(operation % 8, argument, bytes);
    }
    ends.exchange();
}

struct Ends {
    client: Client<Rpg>,
    core: ClientCore<Rpg>,
    listener: Listener,
    link: Option<LinkId>,
    request: JoinTokenRequest,
    answer: Option<LaneAnswer>,
    now: Instant,
}

impl Ends {
    fn new(sealed: bool) -> Self {
        let now = Instant::now();
        let (client, core) =
            ClientBuilder::gateway(Rpg::default(), "127.0.0.1:1", DevAuth::new("a"))
                .classic(adapter())
                .configure(|config| config.sealed = sealed)
                .build(now, wall(), Entropy::from_seed(1))
                .unwrap();
        Self {
            client,
            core,
            listener: Listener::new(ListenerConfig::default(), Entropy::from_seed(2)).unwrap(),
            link: None,
            request: JoinTokenRequest::default(),
            answer: None,
            now,
        }
    }

    fn step(&mut self, operation: u8, argument: u8, bytes: &[u8]) {
        let connection_id = self.link.and_then(|id| self.listener.connection_id(id));
        match (
            operation,
            self.link.and_then(|id| self.listener.link_mut(id)),
        ) {
            (GATEWAY, _) => {
                let mut stream = Vec::new();
                write_frame(bytes, &mut stream).ok();
                self.core.handle_gateway_bytes(self.now, &stream);
            }
            // The reply to the join, with the one field that a script cannot know put right.
            (REPLY, Some(link)) => {
                if let Ok(Message::JoinTokenResp(mut reply)) = Message::decode(bytes) {
                    if let (Some(answer), Some(id)) = (&mut reply.lane_answer, connection_id) {
                        answer.connection_id = id.0;
                    }
                    link.send_message(Encoding::Protobuf, &reply).ok();
                    self.answer = reply.lane_answer;
                }
            }
            (FRAME, Some(link)) => drop(link.send_frame(bytes)),
            (UNRELIABLE, Some(link)) => {
                link.send_unreliable(Channel::new(argument % 8).unwrap(), bytes)
                    .ok();
            }
            (WAIT, _) => self.now += TICK * argument.into(),
            (PLAY, _) => {
                let target = self.client.controlled().next();
                let ability = AbilityId(u32::from(argument % 5));
                self.client.set_input(Input {
                    cast: Some(Cast {
                        ability,
                        target,
                        aim: [4.0, 0.0, 0.0],
                    })
                    .into(),
                    ..Input::walk([1.0, 0.0])
                });
                self.client.command(&Command::Say("hello".into())).ok();
            }
            (GATEWAY_END, _) => self.core.handle_gateway_end(self.now, GatewayEnd::Closed),
            (LEAVE, _) => self.client.transfer("cave"),
            _ => {}
        }
    }

    fn exchange(&mut self) {
        let (now, mut bytes) = (self.now, Vec::new());
        self.core.handle_timeout(now);
        self.listener.handle_timeout(now);
        for _ in 0..3 {
            while self.listener.poll_transmit(now, &mut bytes).is_some() {
                self.core.handle_datagram(now, &mut bytes);
            }
            self.serve_requests();
            while self.core.poll_transmit(now, &mut bytes) {
                self.listener
                    .handle_datagram(now, address(2, 1), &mut bytes);
            }
            while let Some(event) = self.listener.poll_event() {
                if let ListenerEvent::Readable(id) = event {
                    self.link = Some(id);
                    self.read(id);
                }
            }
        }
        self.client.update_at(now);
        while self.client.poll_event().is_some() {}
        self.client.entities().for_each(drop);
        let status = self.client.stats().to_string();
        assert!(!status.contains(char::is_control), "{status:?}");
    }

    /// No request leads to a socket: the addresses in them are never used.
    fn serve_requests(&mut self) {
        while let Some(request) = self.core.poll_request() {
            match request {
                IoRequest::Authorize(future) => {
                    let context = &mut Context::from_waker(Waker::noop());
                    if let Poll::Ready(credentials) = pin!(future).poll(context) {
                        self.core.handle_credentials(self.now, credentials);
                    }
                }
                IoRequest::DialGame(_) => self.core.handle_game_opened(self.now),
                _ => {}
            }
        }
    }

    /// Answers the client's hello as a real server would.
    fn read(&mut self, id: LinkId) {
        let (connection_id, mut body) = (self.listener.connection_id(id).unwrap(), Vec::new());
        let link = self.listener.link_mut(id).unwrap();
        link.mark_authenticated();
        while link.poll_frame(&mut body) {
            let hello = match Message::decode(&body) {
                Ok(Message::JoinToken(request)) => {
                    self.request = request;
                    continue;
                }
                Ok(Message::SealedClientHello(hello)) => hello,
                _ => continue,
            };
            let identity = ServerIdentity::from_seed(&[1; 32]);
            let (keys, reply) = ServerHandshake::from_private_key(&[2; 32])
                .accept(TOKEN_ID, &hello.public_key, &secrets(), &identity)
                .unwrap();
            let public_key = reply.public_key.into();
            let reply = SealedServerHello {
                public_key,
                ..Default::default()
            };
            link.send_message(Encoding::Protobuf, &reply).ok();
            link.seal(keys.sealer, keys.opener);
            if let (Some(offer), Some(answer)) = (&self.request.lane_offer, &self.answer) {
                let (sealer, opener) = keys.lane.derive(&offer.key_context(answer));
                link.start_lane(sealer, opener, connection_id);
            }
        }
    }
}

fn body(message: &impl Payload) -> Vec<u8> {
    let mut body = Vec::new();
    message.encode_body(Encoding::Protobuf, &mut body).unwrap();
    body
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let logged_in = AuthResponse {
        ok: true,
        protocol_version: 3,
        ..Default::default()
    };
    let ticket = EnterWorldResponse {
        server_addr: "192.0.2.1:2".into(),
        join_token: secrets().sign(&Claims::join("a", "game-1", TOKEN_ID, wall())),
        transport: "kcp".into(),
        ..Default::default()
    };
    let seed = |(terms, encoding)| {
        let mut script = Script::default();
        let flags = if encoding == Encoding::Json {
            UNSEALED
        } else {
            0
        };
        script
            .step(GATEWAY | flags, 0, body(&logged_in))
            .step(GATEWAY, 0, body(&ticket));
        for (nth, heard) in (0..).zip(recording::play(terms, encoding).down) {
            let is_snapshot = match heard {
                Heard::Unreliable(channel, bytes) => {
                    script.step(UNRELIABLE, channel, bytes);
                    channel == tickwire_wire::lane::channel::STATE
                }
                Heard::Frame(bytes) => {
                    let message = Message::decode(&bytes).unwrap();
                    match message {
                        Message::SealedServerHello(_) => continue,
                        Message::JoinTokenResp(_) => script.step(REPLY, 0, bytes),
                        _ => script.step(FRAME, 0, bytes),
                    };
                    matches!(message, Message::Snapshot(_))
                }
            };
            if is_snapshot {
                script.step(PLAY, nth, []).step(WAIT, TURN, []);
            }
        }
        script.0
    };
    MODES.map(seed).into()
}

#[test]
fn the_seeds_get_into_the_world_and_draw_it() {
    for seed in seeds() {
        let mut ends = Ends::new(seed[0] & UNSEALED == 0);
        for (operation, argument, bytes) in steps(&seed) {
            ends.exchange();
            ends.step(operation % 8, argument, bytes);
        }
        let stats = ends.client.stats();
        assert!(stats.snapshots >= 9 && stats.undecodable == 0, "{stats}");
        assert!(ends.client.entities().count() >= 3, "{stats}");
    }
}
