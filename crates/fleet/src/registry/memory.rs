//! The registry for one process, and the reference for the one in Redis: both must give the same answers.
//!
//! Servers are leases, renewed by each registration. A newcomer goes to the least loaded one, and its
//! slot is reserved in the same step, so that a rush cannot overbook a server whose load lags.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use web_time::Instant;

use super::{
    AssignError, AssignRequest, Assignment, Directory, Eviction, FORGET_AFTER, GatewaySession,
    Hosting, MAX_EVICTIONS, Presence, Registry, RegistryUnavailable, ServerInfo,
};

/// A [`Registry`] for gateways and game servers in one process. It never fails or defers.
#[derive(Debug, Default)]
pub struct MemoryRegistry(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    servers: BTreeMap<String, Server>,
    /// Every map ever hosted, and whether as an instance: a restart must not look like a typo.
    known_maps: BTreeSet<(String, bool)>,
    sessions: BTreeMap<String, Session>,
    evictions: Evictions,
}

#[derive(Debug)]
struct Server {
    info: ServerInfo,
    refreshed: Instant,
    /// The party that last took an instance open to any.
    tenant: Option<String>,
    /// Each connected user's token id.
    live: BTreeMap<String, String>,
    held: BTreeSet<String>,
    reserved: BTreeMap<String, Reservation>,
}

#[derive(Debug)]
struct Reservation {
    token_id: String,
    made: Instant,
    hold: Duration,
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
        let is_instance = info.hosting != Hosting::Shared;
        state
            .known_maps
            .extend(info.maps.iter().map(|map| (map.clone(), is_instance)));
        match state.servers.get_mut(&info.id) {
            Some(server) if server.info.identity_key == info.identity_key => {
                server.info.clone_from(info);
                server.refreshed = now;
                server
                    .reserved
                    .retain(|_, slot| now.duration_since(slot.made) <= slot.hold);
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

    fn set_presence(&self, server_id: &str, user_id: &str, presence: Presence<'_>) {
        let State {
            servers, evictions, ..
        } = &mut *self.state();
        let Some(server) = servers.get_mut(server_id) else {
            return;
        };
        server.live.remove(user_id);
        server.held.remove(user_id);
        match presence {
            Presence::Live { token_id } => {
                server.live.insert(user_id.to_owned(), token_id.to_owned());
                server.reserved.remove(user_id);
                // A user who closed their gateway connection left no session to be evicted by.
                for (id, other) in servers.iter().filter(|(id, _)| *id != server_id) {
                    if let Some(token_id) = other.live.get(user_id) {
                        evictions.push(id, user_id, token_id);
                    }
                }
            }
            Presence::Held => {
                server.held.insert(user_id.to_owned());
            }
            Presence::Gone => {}
        }
    }

    fn hosts_map(&self, map_id: &str, now: Instant) -> bool {
        self.state()
            .servers
            .values()
            .any(|server| server.offers(map_id, false, now))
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
            evictions.push(&old.gateway_id, user_id, &old.id);
            for (id, server) in servers {
                let unused = server.reserved.remove(user_id).map(|slot| slot.token_id);
                for token_id in server.live.get(user_id).into_iter().chain(&unused) {
                    evictions.push(id, user_id, token_id);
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
            state.release(user_id);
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
        state.release(request.user_id);
        let assignment = state
            .choose(request, now)
            .map(|server| Assignment::from(&server.info));
        if let Ok(assignment) = &assignment
            && let Some(server) = state.servers.get_mut(&assignment.server_id)
        {
            server.reserve(request, now);
        }
        Poll::Ready(assignment)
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

    fn release(&mut self, user_id: &str) {
        for server in self.servers.values_mut() {
            server.reserved.remove(user_id);
        }
    }

    fn choose(&self, request: &AssignRequest<'_>, now: Instant) -> Result<&Server, AssignError> {
        let (user, is_instance) = (request.user_id, request.party_id.is_some());
        let running = self
            .servers
            .values()
            .filter(|server| server.offers(request.map_id, is_instance, now));
        if running.clone().next().is_none() {
            let known = self
                .known_maps
                .contains(&(request.map_id.to_owned(), is_instance));
            return Err(if known {
                AssignError::NotRunning
            } else {
                AssignError::UnknownMap
            });
        }
        let chosen = if is_instance {
            let own = running
                .clone()
                .find(|server| server.party() == request.party_id);
            let free = || running.clone().find(|server| server.is_free());
            let instance = own.or_else(free).ok_or(AssignError::NoFreeInstance)?;
            instance.has_room_for(user).then_some(instance)
        } else {
            running
                .filter(|server| server.has_room_for(user))
                .min_by_key(|server| (server.distance_from(user), server.occupancy()))
        };
        chosen.ok_or(AssignError::Full)
    }
}

impl Server {
    fn new(info: ServerInfo, now: Instant) -> Self {
        Self {
            info,
            refreshed: now,
            tenant: None,
            live: BTreeMap::new(),
            held: BTreeSet::new(),
            reserved: BTreeMap::new(),
        }
    }

    fn offers(&self, map_id: &str, as_instance: bool, now: Instant) -> bool {
        now.duration_since(self.refreshed) < ServerInfo::LIFETIME
            && (self.info.hosting != Hosting::Shared) == as_instance
            && self.info.maps.iter().any(|map| map == map_id)
    }

    fn party(&self) -> Option<&str> {
        if let Hosting::Party(party) = &self.info.hosting {
            return Some(party);
        }
        self.tenant.as_deref().filter(|_| self.is_in_use())
    }

    fn is_in_use(&self) -> bool {
        self.occupancy() + self.held.len() > 0
    }

    fn is_free(&self) -> bool {
        self.info.hosting == Hosting::AnyParty && self.info.capacity > 0 && !self.is_in_use()
    }

    /// What servers are compared by. The reported load lags joins, and presence misses a server
    /// that does not report it.
    fn occupancy(&self) -> usize {
        self.info.load.max(self.live.len()) + self.coming()
    }

    fn coming(&self) -> usize {
        let users = self.reserved.keys();
        users.filter(|user| !self.live.contains_key(*user)).count()
    }

    /// A held slot is its user's alone, even before the reported load has it.
    fn has_room_for(&self, user_id: &str) -> bool {
        let slots = self.info.load.max(self.live.len() + self.held.len());
        self.live.contains_key(user_id)
            || self.held.contains(user_id)
            || slots + self.coming() < self.info.capacity
    }

    /// Least where the user is connected, and next where their entity is held.
    fn distance_from(&self, user_id: &str) -> (bool, bool) {
        (
            !self.live.contains_key(user_id),
            !self.held.contains(user_id),
        )
    }

    fn reserve(&mut self, request: &AssignRequest<'_>, now: Instant) {
        self.tenant = request.party_id.map(str::to_owned);
        let slot = Reservation {
            token_id: request.token_id.to_owned(),
            made: now,
            hold: request.hold,
        };
        self.reserved.insert(request.user_id.to_owned(), slot);
    }
}

impl Evictions {
    fn push(&mut self, node_id: &str, user_id: &str, token_id: &str) {
        let queue = self.0.entry(node_id.to_owned()).or_default();
        if queue.len() == MAX_EVICTIONS {
            tracing::warn!(
                node_id,
                "evictions are not being polled; dropping the oldest"
            );
            queue.pop_front();
        }
        queue.push_back(Eviction::new(user_id, token_id));
    }
}
