//! The gateway's and the game server's ends of a join, with nothing behind them.

use std::fmt;
use std::net::SocketAddr;

use tickwire_client::GatewayEnd;
use tickwire_seal::{Claims, Entropy, Secrets, ServerHandshake, ServerIdentity, SessionKeys};
use tickwire_server::ServerIo;
use tickwire_transport::{CloseCause, Link, LinkId, Listener, ListenerEvent};
use tickwire_wire::internal::{lane, version, write_frame};
use tickwire_wire::proto::{
    AuthResponse, EnterWorldResponse, JoinTokenResponse, JoinWelcome, LaneAnswer, LaneOffer,
    SealedServerHello,
};
use tickwire_wire::{Encoding, FrameDecoder, Message};
use web_time::{Instant, SystemTime};

use super::Inbox;
use crate::network::{Segment, Socket, Stream};

const USER_ID: &str = "player";
const TICK_RATE: u32 = 60;

type Script = Box<dyn FnMut(&Message, &mut Vec<Message>)>;

/// A game server with no world, whose answers a test can change, to see what a client makes of a
/// refusal, a kick or silence. [`Simulation::add_raw_server`](crate::Simulation::add_raw_server)
/// makes one.
///
/// It is its own gateway too, at the same address. By itself it lets anyone in and answers pings.
/// It serves one client at a time: the last to connect.
pub struct RawServer {
    /// Its end of the transport.
    pub listener: Listener,
    /// What it has read, on both hops.
    pub inbox: Inbox,
    /// Why the client's link ended, if it has.
    pub close_cause: Option<CloseCause>,
    /// If set, each new connection to the gateway ends this way.
    pub gateway_fault: Option<GatewayEnd>,
    address: SocketAddr,
    identity: ServerIdentity,
    entropy: Entropy,
    script: Script,
    stream: Option<(Stream, FrameDecoder)>,
    to_write: Vec<Segment>,
    link: Option<LinkId>,
    join: Join,
}

/// How far the client's join has come.
#[derive(Default)]
struct Join {
    token_id: String,
    offer: Option<LaneOffer>,
    answer: Option<LaneAnswer>,
    /// The usual hello, and the keys that apply if it is sent unchanged.
    hello: Option<(SealedServerHello, SessionKeys)>,
}

impl RawServer {
    pub(crate) fn new(listener: Listener, address: SocketAddr, mut entropy: Entropy) -> Self {
        Self {
            listener,
            inbox: Inbox::default(),
            close_cause: None,
            gateway_fault: None,
            address,
            identity: ServerIdentity::generate(&mut entropy),
            entropy,
            script: Box::new(|_, _| {}),
            stream: None,
            to_write: Vec::new(),
            link: None,
            join: Join::default(),
        }
    }

    /// Has `script` called with each message that is read and with the usual replies to it, which
    /// it may change, remove or add to.
    pub fn set_script(&mut self, script: impl FnMut(&Message, &mut Vec<Message>) + 'static) {
        self.script = Box::new(script);
    }

    /// Names the client's link to the [`listener`](Self::listener), once there is one.
    pub fn link_id(&self) -> Option<LinkId> {
        self.link
    }

    /// The client's link while it lasts, to send any bytes on, reliably or not.
    pub fn link(&mut self) -> Option<&mut Link> {
        self.listener.link_mut(self.link?)
    }

    /// Sends a message on the game hop, and says whether a link took it. An answer to the offer of
    /// the lane gets the link's connection id.
    pub fn send(&mut self, message: impl Into<Message>) -> bool {
        let mut message = message.into();
        let id = self.link.and_then(|link| self.listener.connection_id(link));
        let Some((link, id)) = (self.link.and_then(|link| self.listener.link_mut(link))).zip(id)
        else {
            return false;
        };
        if let Message::JoinTokenResp(reply) = &mut message {
            if let Some(answer) = &mut reply.lane_answer {
                answer.connection_id = id.0;
            }
            self.join.answer.clone_from(&reply.lane_answer);
        }
        let sent = super::send(link, Encoding::Protobuf, &message);
        if let Message::SealedServerHello(hello) = &message
            && let Some((_, keys)) = self.join.hello.take_if(|(usual, _)| usual == hello)
        {
            let terms = self.join.offer.as_ref().zip(self.join.answer.as_ref());
            super::encrypt(link, keys, terms);
        }
        sent
    }

    /// Sends a frame with any body on the gateway hop, unless it is empty or too long.
    pub fn send_as_gateway(&mut self, body: &[u8]) {
        let mut frame = Vec::new();
        if write_frame(body, &mut frame).is_ok() {
            self.to_write.push(Segment::Bytes(frame));
        }
    }

    /// Closes the gateway hop.
    pub fn close_gateway(&mut self) {
        self.to_write.push(Segment::CLOSE);
    }

    pub(crate) fn turn(&mut self, socket: &mut Socket<'_>) -> Option<Instant> {
        self.serve_gateway(socket);
        let (now, mut datagram) = (socket.now(), Vec::new());
        while let Some(from) = socket.receive(&mut datagram) {
            self.listener.handle_arrival(now, from, &mut datagram);
        }
        self.listener.handle_timeout(now);
        // A link that was left unread gives no new event.
        if let Some(link) = self.link {
            self.read(link, socket.wall_clock());
        }
        while let Some(event) = self.listener.poll_event() {
            self.link.get_or_insert(event.link());
            self.read(event.link(), socket.wall_clock());
            if let ListenerEvent::Closed(link, cause) = event
                && self.link == Some(link)
            {
                self.close_cause = Some(cause);
            }
        }
        while let Some(to) = self.listener.poll_transmit(now, &mut datagram) {
            socket.send(to.into(), &datagram);
        }
        self.listener.poll_timeout()
    }

    fn serve_gateway(&mut self, socket: &mut Socket<'_>) {
        while let Some((stream, segment)) = socket.read() {
            let open = self.stream.as_mut().filter(|(open, _)| *open == stream);
            match (segment, open, &self.gateway_fault) {
                (Segment::Open, _, Some(end)) => socket.write(stream, Segment::End(end.clone())),
                (Segment::Open, _, None) => self.stream = Some((stream, FrameDecoder::new())),
                (Segment::Bytes(bytes), Some((_, frames)), _) => frames.push(&bytes),
                (Segment::Bytes(_) | Segment::End(_), ..) => {}
            }
            while let Some((_, frames)) = &mut self.stream
                && let Ok(Some(frame)) = frames.next_frame()
            {
                let frame = frame.to_vec();
                for reply in self.replies_to(frame, socket.wall_clock()) {
                    let mut body = Vec::new();
                    _ = reply.encode(Encoding::Protobuf, &mut body);
                    self.send_as_gateway(&body);
                }
            }
        }
        for segment in self.to_write.drain(..) {
            if let Some((stream, _)) = self.stream {
                socket.write(stream, segment);
            }
        }
    }

    fn read(&mut self, id: LinkId, wall: SystemTime) {
        while let Some(frame) = (self.listener.link_mut(id)).and_then(|l| self.inbox.next_frame(l))
        {
            let message = Message::decode(&frame);
            let is_join = matches!(message, Ok(Message::JoinToken(_)));
            if is_join {
                (self.link, self.close_cause) = (Some(id), None);
            } else if self.link != Some(id) {
                continue;
            }
            for reply in self.replies_to(frame, wall) {
                self.send(reply);
            }
            // As on a real server, a join whose offer was answered counts once it is confirmed.
            let is_done = is_join && self.join.answer.is_none();
            if (is_done || matches!(message, Ok(Message::JoinConfirm(_))))
                && let Some(link) = self.link()
            {
                link.mark_authenticated();
            }
        }
        if let Some(link) = self.listener.link_mut(id) {
            self.inbox.read_unreliable(link);
        }
    }

    fn replies_to(&mut self, frame: Vec<u8>, wall: SystemTime) -> Vec<Message> {
        let mut replies = Vec::new();
        if let Ok(message) = Message::decode(&frame) {
            replies.extend(self.usual_reply(&message, wall));
            (self.script)(&message, &mut replies);
        }
        self.inbox.frames.push(frame);
        replies
    }

    fn usual_reply(&mut self, message: &Message, wall: SystemTime) -> Option<Message> {
        let (secrets, protocol_version) = (Secrets::development_join(), version::CURRENT);
        Some(match message {
            Message::Auth(_) => Message::from(AuthResponse {
                ok: true,
                protocol_version,
                ..Default::default()
            }),
            Message::EnterWorld(_) => Message::from(EnterWorldResponse {
                server_addr: self.address.to_string(),
                join_token: secrets.sign(&Claims::join(USER_ID, "raw", self.entropy.uuid(), wall)),
                transport: "kcp".to_owned(),
                server_public_key: self.identity.public_key().into(),
                ..Default::default()
            }),
            Message::JoinToken(request) => {
                self.join = Join {
                    token_id: Claims::read_token_id(&request.token).unwrap_or_default(),
                    offer: request.lane_offer.clone(),
                    ..Join::default()
                };
                Message::from(JoinTokenResponse {
                    ok: true,
                    user_id: USER_ID.to_owned(),
                    tick_rate: TICK_RATE,
                    protocol_version,
                    lane_answer: request.lane_offer.as_ref().map(|offer| LaneAnswer {
                        version: lane::VERSION,
                        fingerprint: offer.fingerprint,
                        ..Default::default()
                    }),
                    ..Default::default()
                })
            }
            Message::SealedClientHello(hello) => {
                let (keys, reply) = ServerHandshake::new(&mut self.entropy)
                    .accept(
                        &self.join.token_id,
                        &hello.public_key,
                        &secrets,
                        &self.identity,
                    )
                    .ok()?;
                let hello = SealedServerHello {
                    public_key: reply.public_key.into(),
                    binding: reply.binding.into(),
                    server_signature: reply.signature.into(),
                    ..Default::default()
                };
                self.join.hello = Some((hello.clone(), keys));
                hello.into()
            }
            Message::JoinConfirm(_) => Message::from(JoinWelcome {
                snapshot_interval: 4,
                user_id: USER_ID.to_owned(),
                tick_rate: TICK_RATE,
                protocol_version,
                ..Default::default()
            }),
            Message::Ping(ping) => ping.pong(wall).into(),
            _ => return None,
        })
    }
}

impl fmt::Debug for RawServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RawServer")
            .field("address", &self.address)
            .finish_non_exhaustive()
    }
}
