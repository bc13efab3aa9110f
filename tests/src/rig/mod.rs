//! A game server in memory, with peers that hold valid tokens and keys but follow no rules.

mod peer;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tickwire_rpg::{Rpg, RpgAdapter, RpgConfig, RpgRules};
use tickwire_seal::{Entropy, Secrets};
use tickwire_server::{Admission, ServerBuilder, ServerConfig, ServerCore};
use tickwire_transport::MAX_DATAGRAM;

pub(crate) use self::peer::{Heard, Peer, Terms};

pub(crate) struct Rig {
    pub(crate) server: ServerCore<Rpg>,
    pub(crate) peers: Vec<Peer>,
    pub(crate) now: Instant,
    entropy: Entropy,
    sealed: bool,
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
        let (game, now, sealed) = (Arc::new(Rpg::default()), Instant::now(), config.sealed);
        let server = ServerBuilder::<Rpg>::new(game.clone(), RpgRules::new(rules))
            .classic(Arc::new(RpgAdapter::new(game)))
            .config(config)
            .on_private_network()
            .build(address(0, 9000), now, wall(), Entropy::from_seed(1));
        Self {
            server: server.unwrap(),
            peers: Vec::new(),
            now,
            entropy: Entropy::from_seed(2),
            sealed,
        }
    }

    /// Adds a peer that has sent nothing yet, and gives its index.
    pub(crate) fn dial(&mut self) -> usize {
        let home = address(self.peers.len() as u8 + 1, 4000);
        self.peers
            .push(Peer::new(self.now, home, &mut self.entropy));
        self.peers.len() - 1
    }

    /// Starts a peer anew at the same address, as when its process restarts.
    pub(crate) fn redial(&mut self, peer: usize) {
        self.peers[peer] = Peer::new(self.now, self.peers[peer].address, &mut self.entropy);
    }

    /// Adds a peer and takes it through the whole join.
    pub(crate) fn join(&mut self, user_id: &str, terms: Terms) -> usize {
        let peer = self.dial();
        self.peers[peer].present(user_id, terms);
        self.exchange();
        if self.sealed {
            self.peers[peer].greet();
            self.exchange();
            if terms.offers_lane || terms.bound {
                self.peers[peer].confirm(Vec::new());
                self.exchange();
            }
        }
        peer
    }

    /// Lets time pass in one step.
    pub(crate) fn wait(&mut self, span: Duration) {
        self.now += span;
        self.exchange();
    }

    /// Delivers datagrams both ways, in no time, until there are no more.
    pub(crate) fn exchange(&mut self) {
        let (now, mut bytes) = (self.now, Vec::new());
        self.server.handle_timeout(now);
        for _ in 0..1000 {
            let mut moved = false;
            for peer in &mut self.peers {
                while peer.poll_transmit(now, &mut bytes) {
                    self.server.handle_datagram(now, peer.address, &mut bytes);
                    moved = true;
                }
            }
            while let Some(to) = self.server.poll_transmit(now, &mut bytes) {
                assert!(bytes.len() <= MAX_DATAGRAM);
                if let Some(peer) = self.peers.iter_mut().find(|peer| peer.address == to) {
                    peer.handle_datagram(now, &mut bytes);
                }
                moved = true;
            }
            if !moved {
                return;
            }
        }
        panic!("the two ends answer each other for ever");
    }
}
