//! The registry for one process, and the reference for the one in Redis: both must give the same answers.
//!
//! Servers are leases, renewed by each registration. A newcomer goes to the least loaded one, and its
//! slot is reserved in the same step, so that a rush cannot overbook a server whose load lags.

mod claims;
mod parties;
mod placement;
mod server;
mod tickets;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use web_time::Instant;

use self::server::Server;
use self::tickets::Tickets;
use super::{
    AssignError, AssignRequest, Assignment, Claim, ClaimError, Directory, Eviction, FORGET_AFTER,
    GatewaySession, MAX_EVICTIONS, Presence, Registry, RegistryUnavailable, ServerInfo,
};

/// A [`Registry`] for gateways and game servers in one process. It never fails.
#[derive(Debug, Default)]
pub struct MemoryRegistry(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    servers: BTreeMap<String, Server>,
    /// Every map ever hosted, and whether for parties: a restart must not look like a typo.
    known_maps: BTreeSet<(String, bool)>,
    sessions: BTreeMap<String, Session>,
    tickets: Tickets,
    evictions: Evictions,
    /// The last fencing number that was granted.
    fence: u64,
}

#[derive(Debug)]
struct Session {
    gateway_id: String,
    id: String,
}

#[derive(Debug, Default)]
struct Evictions(BTreeMap<String, VecDeque<Eviction>>);

impl MemoryRegistry {
    /// An empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Directory for MemoryRegistry {
    fn is_in_process(&self) -> bool {
        true
    }

    fn register(&self, info: &ServerInfo, now: Instant) {
        let state = &mut *self.state();
        let shared = info.maps.iter().map(|map| (map.clone(), false));
        let on_demand = info.party_maps.iter().map(|map| &map.map_id);
        let for_parties = on_demand.chain(info.parties.iter().map(|world| &world.map_id));
        (state.known_maps).extend(shared.chain(for_parties.map(|map| (map.clone(), true))));
        state.tickets.forget_expired(now);
        match state.servers.get_mut(&info.id) {
            Some(server) if server.info.identity_key == info.identity_key => {
                server.refresh(info, now);
            }
            _ => {
                state
                    .servers
                    .insert(info.id.clone(), Server::new(info.clone(), now));
            }
        }
    }

    fn deregister(&self, server_id: &str) {
        let mut state = self.state();
        state.servers.remove(server_id);
        state.evictions.0.remove(server_id);
    }

    fn claim(&self, claim: &Claim<'_>, now: Instant) -> Poll<Result<u64, ClaimError>> {
        self.state().claim(claim, now)
    }

    fn release(&self, server_id: &str, user_id: &str) {
        if let Some(server) = self.state().servers.get_mut(server_id) {
            server.drop_claim(user_id);
        }
    }

    fn set_presence(&self, server_id: &str, user_id: &str, presence: Presence<'_>) {
        let State {
            servers,
            tickets,
            evictions,
            ..
        } = &mut *self.state();
        let is_claimed = presence == Presence::Held
            && servers.values().any(|it| it.claims.contains_key(user_id));
        let Some(server) = servers.get_mut(server_id) else {
            return;
        };
        server.remove_entity(user_id);
        match presence {
            Presence::Live { token_id } => {
                server.live.insert(user_id.to_owned(), token_id.to_owned());
                server.admit(user_id);
                tickets.settle(user_id, token_id);
                // Of two connections, the one in the earlier slot is evicted, or else the older.
                let fence = server.claims.get(user_id).copied();
                for (id, other) in servers.iter().filter(|(id, _)| *id != server_id) {
                    match other.live.get(user_id) {
                        Some(_) if other.claims.get(user_id).copied() > fence => {
                            evictions.push(server_id, Eviction::new(user_id, token_id));
                        }
                        Some(token_id) => evictions.push(id, Eviction::new(user_id, token_id)),
                        None => {}
                    }
                }
            }
            Presence::Held => {
                server.held.insert(user_id.to_owned());
                if is_claimed
                    && server.awaits(user_id)
                    && let Some(eviction) = server.recall(user_id)
                {
                    evictions.push(server_id, eviction);
                }
            }
            Presence::Gone => {}
        }
    }

    fn hosts_map(&self, map_id: &str, now: Instant) -> bool {
        self.state()
            .servers
            .values()
            .any(|server| server.is_running(now) && server.offers(map_id))
    }

    fn poll_eviction(&self, node_id: &str) -> Option<Eviction> {
        let queues = &mut self.state().evictions.0;
        let eviction = queues.get_mut(node_id)?.pop_front();
        if eviction.is_none() {
            queues.remove(node_id);
        }
        eviction
    }
}

impl Registry for MemoryRegistry {
    fn open_session(&self, session: &GatewaySession<'_>) -> Result<(), RegistryUnavailable> {
        let GatewaySession {
            gateway_id,
            user_id,
            session_id,
        } = *session;
        let State {
            servers,
            sessions,
            evictions,
            ..
        } = &mut *self.state();
        let session = Session {
            gateway_id: gateway_id.to_owned(),
            id: session_id.to_owned(),
        };
        let replaced = sessions.insert(user_id.to_owned(), session);
        if let Some(old) = replaced.filter(|old| old.id != session_id) {
            evictions.push(&old.gateway_id, Eviction::new(user_id, old.id));
            for (id, server) in servers {
                let unused = server.unreserve(user_id).map(|slot| slot.token_id);
                for token_id in server.live.get(user_id).into_iter().chain(&unused) {
                    evictions.push(id, Eviction::new(user_id, token_id));
                }
            }
        }
        Ok(())
    }

    fn close_session(&self, session: &GatewaySession<'_>) {
        let GatewaySession {
            user_id,
            session_id,
            ..
        } = *session;
        let mut state = self.state();
        if state
            .sessions
            .get(user_id)
            .is_some_and(|session| session.id == session_id)
        {
            state.sessions.remove(user_id);
            state.unreserve(user_id);
        }
    }

    fn assign(
        &self,
        request: &AssignRequest<'_>,
        now: Instant,
    ) -> Poll<Result<Assignment, AssignError>> {
        let mut state = self.state();
        let sessions = state.sessions.get(request.user_id).zip(request.session_id);
        if sessions.is_some_and(|(current, asking)| current.id != asking) {
            return Poll::Ready(Err(AssignError::Superseded));
        }
        state.forget_dead(now);
        state.unreserve(request.user_id);
        state.place(request, now)
    }
}

impl State {
    fn forget_dead(&mut self, now: Instant) {
        self.servers.retain(|id, server| {
            let remembered = now.duration_since(server.refreshed) < FORGET_AFTER;
            if !remembered {
                self.evictions.0.remove(id);
            }
            remembered
        });
    }

    fn unreserve(&mut self, user_id: &str) {
        for server in self.servers.values_mut() {
            server.unreserve(user_id);
        }
    }
}

impl Evictions {
    fn push(&mut self, node_id: &str, eviction: Eviction) {
        let queue = self.0.entry(node_id.to_owned()).or_default();
        if queue.len() == MAX_EVICTIONS {
            tracing::warn!(
                node_id,
                "evictions are not being polled; dropping the oldest"
            );
            queue.pop_front();
        }
        queue.push_back(eviction);
    }
}
