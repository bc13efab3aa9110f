//! One set of expectations for every registry.

/// Makes each function a test of each registry.
macro_rules! for_each_registry {
    ($($name:ident),* $(,)?) => {
        mod memory {
            $(#[test]
            fn $name() {
                super::$name(&mut super::in_memory());
            })*
        }
        #[cfg(feature = "redis")]
        mod redis {
            $(#[test]
            #[ignore = "needs redis-server"]
            fn $name() {
                super::$name(&mut crate::registry::redis::tests::in_redis());
            })*
        }
    };
}

mod behaviour;
mod handover;
mod parties;

use std::sync::Arc;

use tickwire_server::{PartyMap, PartyWorld};

use super::*;

pub(super) const SECOND: Duration = Duration::from_secs(1);

pub(super) type Grant = Poll<Result<u64, ClaimError>>;

/// A store that some nodes share, on a clock that the test moves.
pub(super) trait Backend {
    /// The registry as one node sees it, once all that it has been told is stored and all that is
    /// addressed to it has arrived.
    fn settled(&self, node: &str) -> Arc<dyn Registry>;
    fn advance(&self, span: Duration);
}

impl Backend for Arc<MemoryRegistry> {
    fn settled(&self, _: &str) -> Arc<dyn Registry> {
        self.clone()
    }

    fn advance(&self, _: Duration) {}
}

/// Takes one step at a time, each on the node that would take it.
pub(super) struct Fleet<B> {
    pub(super) backend: B,
    now: Instant,
}

pub(super) fn server(id: &str, capacity: usize, load: usize) -> ServerInfo {
    let mut server = ServerInfo::new(id, "host:1", capacity);
    (server.maps, server.load) = (vec!["map".into()], load);
    server
}

/// Starts worlds of `map` for parties of two, and has these, each with its players.
pub(super) fn on_demand(id: &str, capacity: usize, parties: &[(&str, usize)]) -> ServerInfo {
    let mut server = ServerInfo::new(id, "host:1", capacity);
    (server.party_maps, server.max_parties) = (vec![PartyMap::new("map", 2)], 9);
    for &(party, players) in parties {
        server.parties.push(PartyWorld::new("map", party, players));
        server.load += players;
    }
    server
}

pub(super) fn with_key(mut server: ServerInfo, key: Option<[u8; 32]>) -> ServerInfo {
    server.identity_key = key;
    server
}

pub(super) fn in_memory() -> Fleet<Arc<MemoryRegistry>> {
    Fleet::on(Arc::default())
}

impl<B: Backend> Fleet<B> {
    pub(super) fn on(backend: B) -> Self {
        let now = Instant::now();
        Self { backend, now }
    }

    pub(super) fn at<R>(&self, node: &str, step: impl FnOnce(&dyn Registry) -> R) -> R {
        let outcome = step(&*self.backend.settled(node));
        self.backend.settled(node);
        outcome
    }

    pub(super) fn register(&self, servers: &[ServerInfo]) {
        for server in servers {
            self.at(&server.id, |registry| registry.register(server, self.now));
        }
    }

    pub(super) fn refresh_after(&mut self, seconds: u32, servers: &[ServerInfo]) {
        self.now += SECOND * seconds;
        self.backend.advance(SECOND * seconds);
        self.register(servers);
    }

    /// A request that is told to wait comes out as unavailable.
    pub(super) fn request(
        &self,
        gateway: &str,
        request: &AssignRequest<'_>,
    ) -> Result<Assignment, AssignError> {
        let ask = || self.backend.settled(gateway).assign(request, self.now);
        match [ask, ask].into_iter().map(|ask| ask()).find(Poll::is_ready) {
            Some(Poll::Ready(answer)) => answer,
            _ => Err(RegistryUnavailable.into()),
        }
    }

    /// The token's id is `unused`.
    pub(super) fn ask(
        &self,
        user: &str,
        map: &str,
        party_id: Option<&str>,
    ) -> Result<String, AssignError> {
        let request = AssignRequest {
            party_id,
            ..AssignRequest::new(user, map, "unused")
        };
        let gateway = ["g1", "g2"][user.bytes().map(usize::from).sum::<usize>() % 2];
        self.request(gateway, &request)
            .map(|assignment| assignment.server_id)
    }

    pub(super) fn assign(&self, user: &str) -> Result<String, AssignError> {
        self.ask(user, "map", None)
    }

    pub(super) fn open(&self, gateway: &str, user: &str, session: &str) {
        let session = GatewaySession::new(gateway, user, session);
        self.at(gateway, |registry| registry.open_session(&session))
            .unwrap();
    }

    pub(super) fn close(&self, gateway: &str, user: &str, session: &str) {
        let session = GatewaySession::new(gateway, user, session);
        self.at(gateway, |registry| registry.close_session(&session));
    }

    pub(super) fn note(&self, server: &str, user: &str, presence: Presence<'_>) {
        self.at(server, |registry| {
            registry.set_presence(server, user, presence)
        });
    }

    pub(super) fn join(&self, server: &str, user: &str, token_id: &str) {
        self.note(server, user, Presence::Live { token_id });
    }

    pub(super) fn grant(&self, claim: &Claim<'_>) -> Grant {
        let ask = || (self.backend.settled(claim.server_id)).claim(claim, self.now);
        Some(ask()).filter(Poll::is_ready).unwrap_or_else(ask)
    }

    pub(super) fn claim(&self, server: &str, user: &str, token_id: &str) -> Grant {
        self.grant(&Claim::new(server, user, token_id, 0))
    }

    pub(super) fn release(&self, server: &str, user: &str) {
        self.at(server, |registry| registry.release(server, user));
    }

    pub(super) fn hosts(&self, map: &str) -> bool {
        self.backend.settled("g1").hosts_map(map, self.now)
    }

    pub(super) fn orders(&self, node: &str) -> Vec<Eviction> {
        let registry = self.backend.settled(node);
        std::iter::from_fn(|| registry.poll_eviction(node)).collect()
    }

    pub(super) fn evicted(&self, node: &str) -> Vec<String> {
        let orders = self.orders(node).into_iter();
        orders.map(|order| order.token_id).collect()
    }
}
