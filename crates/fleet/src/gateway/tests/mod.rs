//! The core on a virtual clock.

mod entry;
mod exposure;
mod limits;
mod login;

use std::collections::{BTreeMap, VecDeque};
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use tickwire_seal::{Claims, Entropy, Secrets};
use tickwire_server::ServerInfo;
use tickwire_wire::internal::write_frame;
use tickwire_wire::proto::*;
use tickwire_wire::{Encoding, Envelope, FrameDecoder, Message};
use web_time::{Instant, SystemTime};

use super::*;
use crate::{MemoryRegistry, Registry};

const SECOND: Duration = Duration::from_secs(1);

/// A gateway, one game server's registry entry, and what each client has been sent.
struct Bench {
    core: GatewayCore,
    registry: Arc<dyn Registry>,
    server: ServerInfo,
    now: Instant,
    wall: SystemTime,
    inboxes: BTreeMap<ConnectionKey, Inbox>,
}

#[derive(Default)]
struct Inbox {
    frames: VecDeque<(Encoding, Message)>,
    closed: bool,
}

impl Bench {
    fn new() -> Self {
        Self::with(|_| {})
    }

    fn with(configure: impl FnOnce(&mut GatewayConfig)) -> Self {
        Self::on(Arc::new(MemoryRegistry::new()), 1, configure)
    }

    fn on(
        registry: Arc<dyn Registry>,
        seed: u64,
        configure: impl FnOnce(&mut GatewayConfig),
    ) -> Self {
        let mut config = GatewayConfig::default();
        configure(&mut config);
        let mut server = ServerInfo::new("game", "127.0.0.1:9000", 2);
        server.maps.push("map".into());
        server.identity_key = Some([7; 32]);
        let now = Instant::now();
        registry.register(&server, now);
        Self {
            core: GatewayCore::new(
                config,
                Arc::clone(&registry),
                Ipv4Addr::LOCALHOST.into(),
                Entropy::from_seed(seed),
            )
            .unwrap(),
            registry,
            server,
            now,
            wall: SystemTime::UNIX_EPOCH + SECOND * 1_000_000,
            inboxes: BTreeMap::new(),
        }
    }

    /// Lets time pass, waking the core only when it asks.
    fn wait(&mut self, span: Duration) {
        let end = self.now + span;
        while self.now < end {
            let next = self.core.poll_timeout().map_or(end, |due| due.min(end));
            self.wall += next - self.now;
            self.now = next;
            self.registry.register(&self.server, next);
            if self.core.poll_timeout().is_some_and(|due| due <= next) {
                self.core.handle_timeout(self.now, self.wall);
                self.drain();
            }
        }
    }

    fn drain(&mut self) {
        while let Some(output) = self.core.poll_output() {
            match output {
                GatewayOutput::Close { connection } => {
                    self.inboxes.entry(connection).or_default().closed = true
                }
                GatewayOutput::Send { connection, bytes } => {
                    let inbox = self.inboxes.entry(connection).or_default();
                    assert!(!inbox.closed, "a write follows the close");
                    let mut frames = FrameDecoder::new();
                    frames.push(bytes);
                    while let Some(body) = frames.next_frame().unwrap() {
                        let envelope = Envelope::parse(body).unwrap();
                        inbox
                            .frames
                            .push_back((envelope.encoding(), envelope.decode().unwrap()));
                    }
                }
            }
        }
    }

    fn open_from(&mut self, peer: IpAddr) -> Option<ConnectionKey> {
        self.core.handle_open(peer, self.now)
    }

    fn open(&mut self) -> ConnectionKey {
        self.open_from(Ipv4Addr::LOCALHOST.into()).unwrap()
    }

    fn send_bytes(&mut self, client: ConnectionKey, bytes: &[u8]) {
        self.core.handle_bytes(client, bytes, self.now, self.wall);
        self.drain();
    }

    fn send_body(&mut self, client: ConnectionKey, body: &[u8]) {
        let mut frame = Vec::new();
        write_frame(body, &mut frame).unwrap();
        self.send_bytes(client, &frame);
    }

    fn send_as(&mut self, client: ConnectionKey, encoding: Encoding, message: impl Into<Message>) {
        let mut body = Vec::new();
        message.into().encode(encoding, &mut body).unwrap();
        self.send_body(client, &body);
    }

    fn send(&mut self, client: ConnectionKey, message: impl Into<Message>) {
        self.send_as(client, Encoding::Protobuf, message);
    }

    fn frames(&mut self, client: ConnectionKey) -> Vec<(Encoding, Message)> {
        self.inboxes
            .entry(client)
            .or_default()
            .frames
            .drain(..)
            .collect()
    }

    /// What was sent since the last look, pings aside.
    fn replies(&mut self, client: ConnectionKey) -> Vec<Message> {
        let messages = self.frames(client).into_iter().map(|(_, message)| message);
        messages
            .filter(|message| !matches!(message, Message::Ping(_)))
            .collect()
    }

    fn ask(&mut self, client: ConnectionKey, message: impl Into<Message>) -> Vec<Message> {
        self.send(client, message);
        self.replies(client)
    }

    fn is_closed(&self, client: ConnectionKey) -> bool {
        self.inboxes.get(&client).is_some_and(|inbox| inbox.closed)
    }

    fn auth(&self, user: &str) -> AuthRequest {
        auth_with(&Claims::login(user, self.wall))
    }

    fn log_in(&mut self, user: &str) -> ConnectionKey {
        let client = self.open();
        assert_eq!(self.ask(client, self.auth(user)), [welcome(user, 3)]);
        client
    }

    /// Enters the world, and returns the response with its token's verified claims.
    fn enter(
        &mut self,
        client: ConnectionKey,
        request: EnterWorldRequest,
    ) -> (EnterWorldResponse, Claims) {
        self.send(client, request);
        self.assignment(client)
    }

    fn assignment(&mut self, client: ConnectionKey) -> (EnterWorldResponse, Claims) {
        let replies = self.replies(client);
        let [Message::EnterWorldResp(response)] = &replies[..] else {
            panic!("{replies:?}")
        };
        assert_eq!(response.error, "");
        let claims = Secrets::development_join()
            .verify(&response.join_token, self.wall)
            .unwrap();
        (response.clone(), claims)
    }
}

/// Makes the settings fit for peers on other machines.
fn make_public(config: &mut GatewayConfig) {
    config.login_secrets = Secrets::generate(&mut Entropy::from_seed(8));
    config.join_secrets = Secrets::generate(&mut Entropy::from_seed(9));
    config.allow_plaintext = true;
}

fn auth_with(claims: &Claims) -> AuthRequest {
    AuthRequest {
        token: Secrets::development_login().sign(claims),
        protocol_version: 3,
    }
}

fn map(map_id: &str) -> EnterWorldRequest {
    EnterWorldRequest {
        map_id: map_id.into(),
        ..Default::default()
    }
}

fn welcome(user: &str, protocol_version: u32) -> Message {
    AuthResponse {
        ok: true,
        user_id: user.into(),
        protocol_version,
        ..Default::default()
    }
    .into()
}

fn refusal(error: &str) -> Message {
    AuthResponse {
        error: error.into(),
        protocol_version: 3,
        ..Default::default()
    }
    .into()
}

fn entry_refusal(error: &str) -> Message {
    EnterWorldResponse {
        error: error.into(),
        ..Default::default()
    }
    .into()
}
