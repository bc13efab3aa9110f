//! A server, and bare links to it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tickwire_fleet::MemoryRegistry;
use tickwire_seal::{Claims, ClientHandshake, Entropy, Secrets, ServerHello, SessionKeys, Trust};
use tickwire_server::*;
use tickwire_transport::{Dialer, DialerConfig, Link};
use tickwire_wire::proto::*;
use tickwire_wire::{Encoding, Message};

use crate::game::Rail;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MOMENT: Duration = Duration::from_millis(200);
const STEP: Duration = Duration::from_millis(10);

pub(crate) struct Bench {
    pub(crate) server: ServerCore<Rail>,
    pub(crate) registry: Arc<MemoryRegistry>,
    pub(crate) now: Instant,
    pub(crate) peers: Vec<Peer>,
    pub(crate) entropy: Entropy,
    /// How long the server takes over each datagram that it sends.
    pub(crate) send_time: Duration,
}

pub(crate) struct Peer {
    pub(crate) dialer: Dialer,
    pub(crate) encoding: Encoding,
    pub(crate) inbox: Vec<(Encoding, Message)>,
    pub(crate) deaf: bool,
    pub(crate) mute: bool,
    pub(crate) reads: bool,
    pub(crate) answers_pings: bool,
}

pub(crate) fn wall() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000)
}

pub(crate) fn secrets() -> Secrets {
    Secrets::parse("current, previous").unwrap()
}

impl Bench {
    /// A server that does not seal.
    pub(crate) fn new(change: impl FnOnce(&mut ServerConfig)) -> Self {
        let builder = ServerBuilder::new(Rail, Rail).classic(Arc::new(Rail));
        Self::of(
            builder
                .configure(|config| config.sealed = false)
                .configure(change),
        )
    }

    pub(crate) fn of(builder: ServerBuilder<Rail>) -> Self {
        let (now, registry) = (Instant::now(), Arc::new(MemoryRegistry::new()));
        let server = builder
            .configure(|config| config.admission = Admission::Tokens(secrets()))
            .configure(|config| config.server_id = "game-1".to_owned())
            .on_private_network()
            .registry(registry.clone())
            .build(
                ([127, 0, 0, 1], 9000).into(),
                now,
                wall(),
                Entropy::from_seed(1),
            );
        Self {
            server: server.unwrap(),
            registry,
            now,
            peers: Vec::new(),
            entropy: Entropy::from_seed(2),
            send_time: Duration::ZERO,
        }
    }

    pub(crate) fn claims(&mut self, user: &str) -> Claims {
        Claims::join(user, "game-1", self.entropy.uuid(), wall()).with_lifetime(600 * SECOND)
    }

    pub(crate) fn request(&mut self, user: &str) -> JoinTokenRequest {
        request(&self.claims(user))
    }

    pub(crate) fn dial(&mut self, encoding: Encoding) -> usize {
        let dialer = Dialer::new(self.now, DialerConfig::default(), self.entropy.fork()).unwrap();
        self.peers.push(Peer {
            dialer,
            encoding,
            inbox: Vec::new(),
            deaf: false,
            mute: false,
            reads: true,
            answers_pings: true,
        });
        self.peers.len() - 1
    }

    /// Opens a link with `first`, and gives the reply to it.
    pub(crate) fn open(
        &mut self,
        encoding: Encoding,
        first: impl Into<Message>,
    ) -> (usize, JoinTokenResponse) {
        let peer = self.dial(encoding);
        self.say(peer, first);
        match self.peers[peer].inbox.first() {
            Some((_, Message::JoinTokenResp(reply))) => (peer, reply.clone()),
            other => panic!("the first frame was {other:?}"),
        }
    }

    pub(crate) fn join(&mut self, user: &str) -> usize {
        let request = self.request(user);
        let (peer, reply) = self.open(Encoding::Protobuf, request);
        assert!(reply.ok, "{reply:?}");
        peer
    }

    /// Sends a message, and lets a moment pass.
    pub(crate) fn say(&mut self, peer: usize, message: impl Into<Message>) {
        self.peers[peer].send(message);
        self.run(MOMENT);
    }

    /// Exchanges hellos, and gives the keys without putting them to use.
    pub(crate) fn greet(
        &mut self,
        peer: usize,
        key: ClientHandshake,
        claims: &Claims,
    ) -> SessionKeys {
        self.peers[peer].send(SealedClientHello {
            public_key: key.public_key().into(),
        });
        for _ in 0..20 {
            self.step();
            if let Some((_, Message::SealedServerHello(hello))) = self.peers[peer].inbox.last() {
                let (identity, secrets) = (self.server.identity_key(), secrets());
                let mut trust = Trust::new(&identity);
                (trust.require_identity, trust.join_secrets) = (true, Some(&secrets));
                let hello = ServerHello {
                    public_key: &hello.public_key,
                    binding: &hello.binding,
                    signature: &hello.server_signature,
                    error: &hello.error,
                };
                return key
                    .finish(claims.token_id.as_ref().unwrap(), &hello, &trust)
                    .unwrap()
                    .0;
            }
        }
        panic!("no hello: {:?}", self.peers[peer].inbox);
    }

    pub(crate) fn positions(&self) -> Vec<f32> {
        self.server.world().entities().map(|(_, x)| *x).collect()
    }

    pub(crate) fn endings(&mut self) -> Vec<EndCause> {
        let events = std::iter::from_fn(|| self.server.poll_event());
        let endings = events.filter_map(|event| match event {
            ServerEvent::Ended { cause, .. } => Some(cause),
            _ => None,
        });
        endings.collect()
    }

    pub(crate) fn run(&mut self, span: Duration) {
        let end = self.now + span;
        while self.now < end {
            self.step();
        }
    }

    fn step(&mut self) {
        self.now += if self.send_time.is_zero() {
            STEP
        } else {
            STEP / 10
        };
        let mut bytes = Vec::new();
        for (port, peer) in (1..).zip(&mut self.peers) {
            peer.dialer.handle_timeout(self.now);
            while peer.dialer.poll_transmit(self.now, &mut bytes) {
                if !peer.mute {
                    let from = SocketAddr::from(([127, 0, 0, 1], port));
                    self.server.handle_datagram(self.now, from, &mut bytes);
                }
            }
        }
        self.server.handle_timeout(self.now);
        while let Some(to) = self.server.poll_transmit(self.now, &mut bytes) {
            self.now += self.send_time;
            let peer = &mut self.peers[usize::from(to.port()) - 1];
            if !peer.deaf {
                peer.dialer.handle_datagram(self.now, &mut bytes);
            }
        }
        self.peers.iter_mut().for_each(Peer::read);
    }
}

impl Peer {
    pub(crate) fn link(&mut self) -> &mut Link {
        self.dialer.link_mut()
    }

    pub(crate) fn send(&mut self, message: impl Into<Message>) {
        let mut body = Vec::new();
        message.into().encode(self.encoding, &mut body).unwrap();
        self.link().send_frame(&body).unwrap();
    }

    pub(crate) fn crash(&mut self) {
        (self.deaf, self.mute) = (true, true);
    }

    pub(crate) fn snapshots(&self) -> Vec<&SnapshotMessage> {
        let snapshots = self.inbox.iter().filter_map(|(_, message)| match message {
            Message::Snapshot(snapshot) => Some(snapshot),
            _ => None,
        });
        snapshots.collect()
    }

    /// Everything but snapshots and the handshake, each in a few words.
    pub(crate) fn told(&self) -> Vec<String> {
        let words = self.inbox.iter().filter_map(|(_, message)| match message {
            Message::Kick(kick) => Some(format!("kick {}", kick.reason)),
            Message::Disconnect(bye) => Some(format!("disconnect {}", bye.reason)),
            Message::ServerPush(push) => Some(format!("push {}", push.payload[0])),
            Message::CommandResult(result) if result.ok => Some(format!("{} ok", result.seq)),
            Message::CommandResult(result) => Some(format!("{} {}", result.seq, result.error)),
            Message::TransferMapResp(reply) => {
                Some(format!("transfer {} {}", reply.ok, reply.error))
            }
            Message::JoinWelcome(_) => Some("welcome".to_owned()),
            _ => None,
        });
        words.collect()
    }

    fn read(&mut self) {
        let mut body = Vec::new();
        while self.reads && self.link().poll_frame(&mut body) {
            let message = Message::decode(&body).unwrap();
            if let (Message::Ping(ping), true) = (&message, self.answers_pings) {
                self.send(ping.pong(wall()));
            }
            let last_in_the_clear = matches!(message, Message::SealedServerHello(_));
            self.inbox.push((Encoding::sniff(&body).unwrap(), message));
            if last_in_the_clear {
                break;
            }
        }
    }
}

pub(crate) fn request(claims: &Claims) -> JoinTokenRequest {
    JoinTokenRequest {
        token: secrets().sign(claims),
        protocol_version: 3,
        lane_offer: None,
    }
}

pub(crate) fn walk(tick: u64, move_x: f32) -> InputMessage {
    InputMessage {
        tick,
        move_x,
        ..Default::default()
    }
}
