//! The built-in game on the simulator, with raw clients that hold valid tokens.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tickwire_rpg::{Rpg, RpgAdapter, RpgConfig, RpgRules};
use tickwire_seal::{Claims, Secrets};
use tickwire_server::{Admission, Protocol, ServerBuilder, ServerConfig};
use tickwire_sim::{ClientId, Conditions, Fate, ServerId, Simulation};
use tickwire_transport::Channel;
use tickwire_transport::internal::MAX_DATAGRAM;
use tickwire_wire::proto::{JoinTokenRequest, LaneOffer};

pub(crate) struct Rig {
    pub(crate) sim: Simulation<Rpg>,
    pub(crate) server: ServerId,
    /// What a real client offers.
    offer: Option<LaneOffer>,
    sealed: bool,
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

pub(crate) const TICK: Duration = Duration::from_nanos(16_666_667);

pub(crate) fn wall() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000)
}

pub(crate) fn secrets() -> Secrets {
    Secrets::parse("the rig's secret").unwrap()
}

/// An address in a range that is reserved for documentation.
pub(crate) fn address(host: u8, port: u16) -> SocketAddr {
    ([192, 0, 2, host], port).into()
}

impl Rig {
    pub(crate) fn new(change: impl FnOnce(&mut ServerConfig, &mut RpgConfig)) -> Self {
        let (mut config, mut rules) = (ServerConfig::default(), RpgConfig::default());
        config.admission = Admission::Tokens(secrets());
        config.server_id = "game-1".to_owned();
        config.world = Rpg::world_config();
        (rules.mobs, rules.mob_spread, rules.allow_warp) = (2, 5.0, true);
        change(&mut config, &mut rules);
        let (game, sealed) = (
            Arc::new(Rpg::default()),
            config.protocol != Protocol::ClassicUnsealed,
        );
        let server = ServerBuilder::<Rpg>::new(game.clone(), RpgRules::new(rules))
            .classic(Arc::new(RpgAdapter::new(game)))
            .config(config);
        let mut sim = Simulation::starting_on(wall(), 1);
        sim.set_filter(|datagram| {
            assert!(datagram.bytes.len() <= MAX_DATAGRAM);
            Fate::Pass
        });
        Self {
            server: sim.add_server(server).unwrap(),
            sim,
            offer: None,
            sealed,
        }
    }

    /// Adds a peer that has sent nothing yet.
    pub(crate) fn dial(&mut self) -> ClientId {
        let peer =
            (self.sim).add_raw_client(self.server, Default::default(), Conditions::default());
        let peer = peer.unwrap();
        self.offer.clone_from(&self.sim.raw_client(peer).offer);
        peer
    }

    /// Sends a good join token, which is new if the peer's address, the user or the terms are.
    pub(crate) fn present(&mut self, peer: ClientId, user_id: &str, terms: Terms) {
        let token_id = format!(
            "{} {user_id:.8} {}",
            self.sim.client_address(peer),
            terms.version
        );
        let mut claims = Claims::join(user_id, "game-1", token_id, wall())
            .with_lifetime(Duration::from_secs(600));
        let peer = self.sim.raw_client(peer);
        claims.client_key = terms.bound.then(|| peer.public_key());
        peer.offer = self.offer.clone().filter(|_| terms.offers_lane);
        peer.send(JoinTokenRequest {
            token: secrets().sign(&claims),
            protocol_version: terms.version,
            lane_offer: peer.offer.clone(),
        });
    }

    /// Adds a peer and takes it through the whole join.
    pub(crate) fn join(&mut self, user_id: &str, terms: Terms) -> ClientId {
        let peer = self.dial();
        self.present(peer, user_id, terms);
        self.exchange();
        if self.sealed {
            self.sim.raw_client(peer).greet();
            self.exchange();
            if terms.offers_lane || terms.bound {
                self.sim.raw_client(peer).confirm(Vec::new());
                self.exchange();
            }
        }
        peer
    }

    /// A link that has ended sends nothing, which is no concern of a peer's.
    pub(crate) fn send(&mut self, peer: ClientId, message: &Heard) {
        let link = self.sim.raw_client(peer).link();
        _ = match message {
            Heard::Frame(body) => link.send_frame(body),
            Heard::Unreliable(channel, bytes) => {
                link.send_unreliable(Channel::new(channel % Channel::COUNT).unwrap(), bytes)
            }
        };
    }

    /// Takes what a peer has read.
    pub(crate) fn take_heard(&mut self, peer: ClientId) -> Vec<Heard> {
        let inbox = std::mem::take(&mut self.sim.raw_client(peer).inbox);
        let unreliable = inbox.unreliable.into_iter();
        let unreliable =
            unreliable.map(|(channel, bytes)| Heard::Unreliable(channel.number(), bytes));
        (inbox.frames.into_iter().map(Heard::Frame).chain(unreliable)).collect()
    }

    /// Delivers datagrams both ways, in no time, until there are no more.
    pub(crate) fn exchange(&mut self) {
        self.sim.run_for(Duration::ZERO);
    }
}
