//! One server's way to the registry, which can be cut.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use tickwire_fleet::MemoryRegistry;
use tickwire_server::{Claim, ClaimError, Directory, Eviction, Presence, ServerInfo};
use web_time::Instant;

/// The registry keeps true time, as one on a machine of its own would, whatever a server's clock says.
#[derive(Debug)]
pub(crate) struct RegistryLink {
    registry: Arc<MemoryRegistry>,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    now: Instant,
    cut_until: Instant,
    /// What the server has written since the cut, which arrives when that ends.
    held: Vec<Write>,
}

#[derive(Debug)]
enum Write {
    Register(Box<ServerInfo>),
    Deregister(String),
    Release(String, String),
    Live(String, String, String),
    Away(String, String, Presence<'static>),
}

impl RegistryLink {
    pub(crate) fn new(registry: Arc<MemoryRegistry>, now: Instant) -> Self {
        let state = Mutex::new(State {
            now,
            cut_until: now,
            held: Vec::new(),
        });
        Self { registry, state }
    }

    pub(crate) fn cut_until(&self, end: Instant) {
        self.state().cut_until = end;
    }

    pub(crate) fn advance(&self, now: Instant) {
        let mut state = self.state();
        state.now = now;
        self.flush(&mut state);
    }

    fn write(&self, write: Write) {
        let mut state = self.state();
        state.held.push(write);
        self.flush(&mut state);
    }

    fn flush(&self, state: &mut State) {
        if state.now < state.cut_until {
            return;
        }
        let registry = &*self.registry;
        for write in state.held.drain(..) {
            match &write {
                Write::Register(server) => registry.register(server, state.now),
                Write::Deregister(server) => registry.deregister(server),
                Write::Release(server, user) => registry.release(server, user),
                Write::Live(server, user, token_id) => {
                    registry.set_presence(server, user, Presence::Live { token_id });
                }
                Write::Away(server, user, presence) => {
                    registry.set_presence(server, user, *presence);
                }
            }
        }
    }

    /// The time, unless the link is cut.
    fn reach(&self) -> Option<Instant> {
        let state = self.state();
        Some(state.now).filter(|now| *now >= state.cut_until)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Directory for RegistryLink {
    fn register(&self, server: &ServerInfo, _: Instant) {
        self.write(Write::Register(Box::new(server.clone())));
    }

    fn deregister(&self, server_id: &str) {
        self.write(Write::Deregister(server_id.to_owned()));
    }

    fn claim(&self, claim: &Claim<'_>, _: Instant) -> Poll<Result<u64, ClaimError>> {
        (self.reach()).map_or(Poll::Pending, |now| self.registry.claim(claim, now))
    }

    fn release(&self, server_id: &str, user_id: &str) {
        self.write(Write::Release(server_id.to_owned(), user_id.to_owned()));
    }

    fn set_presence(&self, server_id: &str, user_id: &str, presence: Presence<'_>) {
        let (server, user) = (server_id.to_owned(), user_id.to_owned());
        self.write(match presence {
            Presence::Live { token_id } => Write::Live(server, user, token_id.to_owned()),
            Presence::Held => Write::Away(server, user, Presence::Held),
            Presence::Gone => Write::Away(server, user, Presence::Gone),
        });
    }

    fn hosts_map(&self, map_id: &str, _: Instant) -> bool {
        self.registry.hosts_map(map_id, self.state().now)
    }

    fn is_in_process(&self) -> bool {
        true
    }

    fn poll_eviction(&self, node_id: &str) -> Option<Eviction> {
        self.reach()?;
        self.registry.poll_eviction(node_id)
    }
}
