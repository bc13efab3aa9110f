//! A driver with no sockets, and peers that answer as a test tells them to.

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant, SystemTime};

use tickwire_client::*;
use tickwire_seal::{Claims, Entropy, Secrets, ServerHandshake, ServerIdentity};
use tickwire_transport::{Endpoint, LinkId, Listener, ListenerConfig, ListenerEvent};
use tickwire_wire::proto::*;
use tickwire_wire::{Encoding, FrameDecoder, Message};

use crate::game::Rail;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
const STEP: Duration = Duration::from_millis(20);

/// Replaces the usual answers to a message, unless it gives `None`.
pub(crate) type Script = Box<dyn FnMut(&Message) -> Option<Vec<Message>>>;

pub(crate) struct Bench {
    pub(crate) client: Client<Rail>,
    pub(crate) core: ClientCore<Rail>,
    pub(crate) now: Instant,
    pub(crate) events: Vec<Event<Rail>>,
    /// Every message that the client sent, on either hop.
    pub(crate) heard: Vec<(Encoding, Message)>,
    pub(crate) script: Script,
    pub(crate) provider: Arc<Mutex<Provider>>,
    pub(crate) gateway_fault: Option<GatewayEnd>,
    pub(crate) socket_fault: Option<&'static str>,
    pub(crate) server_is_dead: bool,
    pub(crate) gateway_is_mute: bool,
    pub(crate) game_is_stalled: bool,
    pub(crate) seals: bool,
    pub(crate) gateway_dials: usize,
    pub(crate) game_dials: Vec<(Endpoint, Instant)>,
    authorization: Option<Authorization>,
    gateway: Option<FrameDecoder>,
    socket_open: bool,
    listener: Listener,
    link: Option<LinkId>,
    token_id: String,
    entropy: Entropy,
}

#[derive(Default)]
pub(crate) struct Provider {
    pub(crate) calls: usize,
    pub(crate) error: Option<AuthError>,
    pub(crate) hangs: bool,
}

pub(crate) fn identity() -> ServerIdentity {
    ServerIdentity::from_seed(&[7; 32])
}

impl Bench {
    /// A client that does not seal, about to connect.
    pub(crate) fn new(change: impl FnOnce(&mut ClientConfig)) -> Self {
        let provider = Arc::new(Mutex::new(Provider::default()));
        let shared = Arc::clone(&provider);
        let auth = move |_| {
            let mut provider = shared.lock().unwrap();
            provider.calls += 1;
            let (hangs, error) = (provider.hangs, provider.error.clone());
            async move {
                if hangs {
                    std::future::pending::<()>().await;
                }
                error.map_or(Ok("login".to_owned()), Err)
            }
        };
        let now = Instant::now();
        let (client, core) = ClientBuilder::gateway(Rail, "gw.test:8000", auth)
            .classic(Arc::new(Rail))
            .configure(|config| (config.sealed, config.allow_plaintext) = (false, true))
            .configure(change)
            .build(now, SystemTime::UNIX_EPOCH, Entropy::from_seed(1))
            .unwrap();
        Self {
            client,
            core,
            now,
            events: Vec::new(),
            heard: Vec::new(),
            script: Box::new(|_| None),
            provider,
            gateway_fault: None,
            socket_fault: None,
            server_is_dead: false,
            gateway_is_mute: false,
            game_is_stalled: false,
            seals: false,
            gateway_dials: 0,
            game_dials: Vec::new(),
            authorization: None,
            gateway: None,
            socket_open: false,
            listener: Listener::new(ListenerConfig::default(), Entropy::from_seed(2)).unwrap(),
            link: None,
            token_id: String::new(),
            entropy: Entropy::from_seed(3),
        }
    }

    /// A client in the world, with no events left.
    pub(crate) fn joined(change: impl FnOnce(&mut ClientConfig)) -> Self {
        let mut bench = Self::new(change);
        bench.settle();
        assert_eq!(bench.client.state(), State::InWorld, "{:?}", bench.events);
        bench.events.clear();
        bench
    }

    /// Answers every message of one type with `replies` instead.
    pub(crate) fn answer(&mut self, kind: MsgType, replies: impl IntoIterator<Item = Message>) {
        let replies: Vec<_> = replies.into_iter().collect();
        self.script =
            Box::new(move |message| (message.kind() == Some(kind)).then(|| replies.clone()));
    }

    pub(crate) fn count(&self, kind: MsgType) -> usize {
        self.heard
            .iter()
            .filter(|(_, one)| one.kind() == Some(kind))
            .count()
    }

    pub(crate) fn holds_nothing_open(&self) -> bool {
        self.authorization.is_none() && self.gateway.is_none() && !self.socket_open
    }

    pub(crate) fn run(&mut self, span: Duration) {
        let end = self.now + span;
        while self.now < end {
            self.step();
        }
    }

    /// Runs until the client is in the world or has stopped trying.
    pub(crate) fn settle(&mut self) {
        for _ in 0..20_000 {
            self.step();
            if matches!(
                self.client.state(),
                State::InWorld | State::Ended | State::Disconnected
            ) {
                return;
            }
        }
        panic!("the client never settled: {:?}", self.events);
    }

    pub(crate) fn step(&mut self) {
        self.now += STEP;
        self.core.handle_timeout(self.now);
        self.carry_out_requests();
        self.exchange_datagrams();
        if !self.game_is_stalled {
            self.client.update_at(self.now);
            self.events
                .extend(std::iter::from_fn(|| self.client.poll_event()));
        }
    }

    pub(crate) fn gateway_sends(&mut self, encoding: Encoding, message: impl Into<Message>) {
        let mut bytes = Vec::new();
        message.into().encode_frame(encoding, &mut bytes).unwrap();
        self.core.handle_gateway_bytes(self.now, &bytes);
    }

    pub(crate) fn server_sends(&mut self, message: impl Into<Message>) {
        let mut body = Vec::new();
        message
            .into()
            .encode(Encoding::Protobuf, &mut body)
            .unwrap();
        self.server_sends_body(&body);
    }

    pub(crate) fn server_sends_body(&mut self, body: &[u8]) {
        self.listener
            .link_mut(self.link.unwrap())
            .unwrap()
            .send_frame(body)
            .unwrap();
    }

    fn carry_out_requests(&mut self) {
        if let Some(authorization) = &mut self.authorization
            && let Poll::Ready(credentials) =
                Pin::new(authorization).poll(&mut Context::from_waker(Waker::noop()))
        {
            self.authorization = None;
            self.core.handle_credentials(self.now, credentials);
        }
        let mut written = Vec::new();
        while let Some(request) = self.core.poll_request() {
            match request {
                IoRequest::Authorize(future) => self.authorization = Some(future),
                IoRequest::CancelAuthorize => self.authorization = None,
                IoRequest::DialGateway(_) => {
                    self.gateway_dials += 1;
                    self.gateway_is_mute = false;
                    self.gateway = Some(FrameDecoder::new());
                    if let Some(fault) = self.gateway_fault.clone() {
                        self.core.handle_gateway_end(self.now, fault);
                    }
                }
                IoRequest::SendGateway(bytes) => {
                    let frames = self.gateway.as_mut().unwrap();
                    frames.push(&bytes);
                    while let Some(body) = frames.next_frame().unwrap() {
                        written.push(body.to_vec());
                    }
                }
                IoRequest::CloseGateway => self.gateway = None,
                IoRequest::DialGame(address) => {
                    self.game_dials.push((address, self.now));
                    self.socket_open = true;
                    match self.socket_fault {
                        Some(fault) => self.core.handle_game_failed(self.now, &fault),
                        None => self.core.handle_game_opened(self.now),
                    }
                }
                IoRequest::CloseGame => self.socket_open = false,
                _ => unreachable!(),
            }
        }
        for body in written {
            for reply in self.replies_to(&body) {
                if self.gateway.is_some() && !self.gateway_is_mute {
                    self.gateway_sends(Encoding::Protobuf, reply);
                }
            }
        }
    }

    fn exchange_datagrams(&mut self) {
        let from = SocketAddr::from(([127, 0, 0, 1], 1000 + self.game_dials.len() as u16));
        let mut bytes = Vec::new();
        while self.core.poll_transmit(self.now, &mut bytes) {
            if !self.server_is_dead {
                self.listener.handle_datagram(self.now, from, &mut bytes);
            }
        }
        self.listener.handle_timeout(self.now);
        while let Some(event) = self.listener.poll_event() {
            if let ListenerEvent::Accepted(link) = event {
                self.listener.link_mut(link).unwrap().mark_authenticated();
                self.link = Some(link);
            }
            while self
                .listener
                .link_mut(event.link())
                .unwrap()
                .poll_frame(&mut bytes)
            {
                for reply in self.replies_to(&bytes) {
                    self.server_sends(reply);
                }
            }
        }
        while let Some(to) = self.listener.poll_transmit(self.now, &mut bytes) {
            if to == from && self.socket_open && !self.server_is_dead {
                self.core.handle_datagram(self.now, &mut bytes);
            }
        }
    }

    fn replies_to(&mut self, body: &[u8]) -> Vec<Message> {
        let message = Message::decode(body).unwrap();
        self.heard
            .push((Encoding::sniff(body).unwrap(), message.clone()));
        if let Some(replies) = (self.script)(&message) {
            return replies;
        }
        vec![match message {
            Message::Auth(_) => logged_in(3).into(),
            Message::EnterWorld(_) => assigned(&self.entropy.uuid()).into(),
            Message::JoinToken(join) => {
                self.token_id = Claims::read_token_id(&join.token).unwrap();
                admitted(3).into()
            }
            Message::SealedClientHello(hello) if self.seals => return self.seal(&hello),
            Message::Ping(ping) => ping.pong(SystemTime::UNIX_EPOCH).into(),
            _ => return Vec::new(),
        }]
    }

    fn seal(&mut self, hello: &SealedClientHello) -> Vec<Message> {
        let (keys, reply) = ServerHandshake::new(&mut self.entropy)
            .accept(
                &self.token_id,
                &hello.public_key,
                &Secrets::development_join(),
                &identity(),
            )
            .unwrap();
        self.server_sends(SealedServerHello {
            public_key: reply.public_key.into(),
            server_signature: reply.signature.into(),
            ..Default::default()
        });
        self.listener
            .link_mut(self.link.unwrap())
            .unwrap()
            .seal(keys.sealer, keys.opener);
        Vec::new()
    }
}

pub(crate) fn logged_in(protocol_version: u32) -> AuthResponse {
    AuthResponse {
        ok: true,
        protocol_version,
        ..Default::default()
    }
}

pub(crate) fn assigned(token_id: &str) -> EnterWorldResponse {
    let claims = Claims::join("ann", "gs", token_id, SystemTime::UNIX_EPOCH);
    EnterWorldResponse {
        server_addr: "0.0.0.0:9000".into(),
        join_token: Secrets::development_join().sign(&claims),
        transport: "KCP ".into(),
        server_public_key: identity().public_key().into(),
        ..Default::default()
    }
}

pub(crate) fn admitted(protocol_version: u32) -> JoinTokenResponse {
    JoinTokenResponse {
        ok: true,
        user_id: "ann".into(),
        tick_rate: 60,
        protocol_version,
        ..Default::default()
    }
}

pub(crate) fn kick(reason: &str) -> Message {
    KickMessage {
        ruling: None,
        reason: reason.into(),
    }
    .into()
}

pub(crate) fn disconnect(reason: &str) -> Message {
    DisconnectMessage {
        reason: reason.into(),
    }
    .into()
}
