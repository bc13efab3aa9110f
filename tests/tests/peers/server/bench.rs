//! A server on the simulator, and raw clients of it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tickwire_seal::{Claims, Entropy, Secrets};
use tickwire_server::*;
use tickwire_sim::{ClientId, Conditions, Direction, RawClient, ServerId, Simulation};
use tickwire_wire::proto::*;
use tickwire_wire::{Encoding, Message};

use crate::rail::Rail;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MOMENT: Duration = Duration::from_millis(200);
/// Every peer's, so that a token can be bound before its peer exists.
pub(crate) const PRIVATE_KEY: [u8; 32] = [3; 32];

pub(crate) struct Bench {
    pub(crate) sim: Simulation<Rail>,
    pub(crate) id: ServerId,
    pub(crate) entropy: Entropy,
}

fn wall() -> SystemTime {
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
                .configure(|config| config.protocol = Protocol::ClassicUnsealed)
                .configure(change),
        )
    }

    pub(crate) fn of(builder: ServerBuilder<Rail>) -> Self {
        let mut sim = Simulation::starting_on(wall(), 1);
        let id = sim.add_server(builder.configure(|config| {
            config.admission = Admission::Tokens(secrets());
            config.server_id = "game-1".to_owned();
        }));
        let (id, entropy) = (id.unwrap(), Entropy::from_seed(2));
        Self { sim, id, entropy }
    }

    pub(crate) fn server(&mut self) -> &mut ServerCore<Rail> {
        self.sim.server_mut(self.id)
    }

    pub(crate) fn stats(&self) -> ServerStats {
        self.sim.server(self.id).stats()
    }

    pub(crate) fn peer(&mut self, peer: ClientId) -> &mut RawClient {
        self.sim.raw_client(peer)
    }

    pub(crate) fn run(&mut self, span: Duration) {
        self.sim.run_for(span);
    }

    pub(crate) fn claims(&mut self, user: &str) -> Claims {
        Claims::join(user, "game-1", self.entropy.uuid(), wall()).with_lifetime(600 * SECOND)
    }

    pub(crate) fn request(&mut self, user: &str) -> JoinTokenRequest {
        request(&self.claims(user))
    }

    pub(crate) fn dial(&mut self, encoding: Encoding) -> ClientId {
        let peer = (self.sim).add_raw_client(self.id, Default::default(), Conditions::default());
        let peer = peer.unwrap();
        (self.peer(peer).encoding, self.peer(peer).private_key) = (encoding, PRIVATE_KEY);
        peer
    }

    /// Cuts one direction of a peer's link, or restores it.
    pub(crate) fn cut(&mut self, peer: ClientId, direction: Direction, cut: bool) {
        let mut link = Conditions::default();
        link.blackout = cut;
        self.sim.set_one_way(peer, direction, link).unwrap();
    }

    /// Opens a link with `first`, and gives the reply to it.
    pub(crate) fn open(
        &mut self,
        encoding: Encoding,
        first: impl Into<Message>,
    ) -> (ClientId, JoinTokenResponse) {
        let peer = self.dial(encoding);
        self.say(peer, first);
        match self.heard(peer).first() {
            Some(Message::JoinTokenResp(reply)) => (peer, reply.clone()),
            other => panic!("the first frame was {other:?}"),
        }
    }

    pub(crate) fn join(&mut self, user: &str) -> ClientId {
        let request = self.request(user);
        let (peer, reply) = self.open(Encoding::Protobuf, request);
        assert!(reply.ok, "{reply:?}");
        peer
    }

    /// Sends a message, and lets a moment pass.
    pub(crate) fn say(&mut self, peer: ClientId, message: impl Into<Message>) {
        assert!(self.peer(peer).send(message));
        self.run(MOMENT);
    }

    pub(crate) fn positions(&self) -> Vec<f32> {
        let world = self.sim.server(self.id).world();
        world.entities().map(|(_, x)| *x).collect()
    }

    pub(crate) fn endings(&mut self) -> Vec<EndCause> {
        let events = std::iter::from_fn(|| self.server().poll_event());
        let endings = events.filter_map(|event| match event {
            ServerEvent::Ended { cause, .. } => Some(cause),
            _ => None,
        });
        endings.collect()
    }

    pub(crate) fn heard(&mut self, peer: ClientId) -> Vec<Message> {
        self.peer(peer).inbox.messages().collect()
    }

    pub(crate) fn snapshots(&mut self, peer: ClientId) -> Vec<SnapshotMessage> {
        let snapshots = self.heard(peer).into_iter().filter_map(|one| match one {
            Message::Snapshot(snapshot) => Some(snapshot),
            _ => None,
        });
        snapshots.collect()
    }

    /// Everything but snapshots and the handshake, each in a few words.
    pub(crate) fn told(&mut self, peer: ClientId) -> Vec<String> {
        let words = self.heard(peer).into_iter().filter_map(|one| match one {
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
