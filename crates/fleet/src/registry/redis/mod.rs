//! A registry in Redis, for a fleet.
//!
//! Redis holds only soft state. Each process keeps what it has told Redis (`nodes`), and sends all of it
//! again after any doubt, so Redis needs no persistence and a lost write needs no retry. Every decision
//! is one Lua script call, which Redis runs atomically. Callers share only `exchange` with the thread
//! that talks to Redis (`worker`).

mod claims;
mod config;
mod exchange;
mod nodes;
mod op;
mod store;
mod stream;
#[cfg(test)]
pub(super) mod tests;
mod worker;

use std::sync::Arc;
use std::task::Poll;
use std::thread::{self, JoinHandle};

use derive_where::derive_where;
use web_time::Instant;

pub use self::config::{RedisConfig, RedisError};
use self::nodes::Nodes;
use self::op::Op;
use self::store::Store;
use self::worker::Shared;
use super::{
    AssignError, AssignRequest, Assignment, Claim, ClaimError, Directory, Eviction, GatewaySession,
    Presence, Registry, RegistryUnavailable, ServerInfo,
};

/// A [`Registry`] in Redis, shared by gateways and game servers in any number of processes.
///
/// A thread of its own talks to Redis, so no call waits for it. While Redis is out of reach, play
/// goes on and logins get a retryable error. Redis needs no persistence: each process sends its
/// own entries again whenever they are missing. Redis Cluster is not supported.
///
/// Dropping it waits until its last writes are sent, or time out.
///
/// ```no_run
/// # use std::sync::Arc;
/// use tickwire_fleet::{RedisConfig, RedisRegistry, Registry};
///
/// let config = RedisConfig::new("redis://127.0.0.1:6379");
/// // For `ServerBuilder::registry` and `GatewayBuilder::new`.
/// let registry: Arc<dyn Registry> = Arc::new(RedisRegistry::connect(&config)?);
/// # Ok::<(), tickwire_fleet::RedisError>(())
/// ```
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct RedisRegistry {
    shared: Arc<Shared>,
    worker: Option<JoinHandle<()>>,
}

impl RedisRegistry {
    /// Makes the first connection, and waits for it. Later ones are made in the background.
    ///
    /// # Errors
    ///
    /// If a setting is invalid, or Redis does not answer, refuses the password, or is read-only.
    pub fn connect(config: &RedisConfig) -> Result<Self, RedisError> {
        Self::start(Store::new(config, store::CLOCK)?)
    }

    fn start(mut store: Store) -> Result<Self, RedisError> {
        let connection = store.connect().map_err(|error| RedisError::Unusable {
            address: store.address(),
            cause: store.explain(&error),
        })?;
        let shared = Arc::new(Shared::default());
        shared.lock().connected = true;
        let for_worker = Arc::clone(&shared);
        let worker = thread::Builder::new()
            .name("tickwire-redis".to_owned())
            .spawn(move || worker::run(&for_worker, &mut store, connection))?;
        Ok(Self {
            shared,
            worker: Some(worker),
        })
    }

    /// Records a change here, and sends it on.
    fn write<I: IntoIterator<Item = Op>>(&self, change: impl FnOnce(&mut Nodes) -> I) {
        self.shared.change(|exchange| {
            for op in change(&mut exchange.nodes) {
                exchange.enqueue(op);
            }
        });
    }
}

impl Directory for RedisRegistry {
    fn register(&self, server: &ServerInfo, _: Instant) {
        self.write(|nodes| nodes.register(server));
    }

    fn deregister(&self, server_id: &str) {
        self.write(|nodes| nodes.deregister(server_id));
    }

    fn claim(&self, claim: &Claim<'_>, _: Instant) -> Poll<Result<u64, ClaimError>> {
        self.shared.change(|exchange| exchange.claim(claim))
    }

    fn release(&self, server_id: &str, user_id: &str) {
        self.write(|nodes| nodes.release(server_id, user_id));
    }

    fn set_presence(&self, server_id: &str, user_id: &str, presence: Presence<'_>) {
        self.write(|nodes| nodes.presence(server_id, user_id, presence));
    }

    fn hosts_map(&self, map_id: &str, _: Instant) -> bool {
        self.shared.lock().hosted_maps.contains(map_id)
    }

    fn poll_eviction(&self, node_id: &str) -> Option<Eviction> {
        let mut exchange = self.shared.lock();
        exchange.nodes.evictions(node_id)?.queue.pop_front()
    }
}

impl Registry for RedisRegistry {
    fn open_session(&self, session: &GatewaySession<'_>) -> Result<(), RegistryUnavailable> {
        if !self.shared.lock().takes_logins() {
            return Err(RegistryUnavailable);
        }
        self.write(|nodes| nodes.open(session));
        Ok(())
    }

    fn close_session(&self, session: &GatewaySession<'_>) {
        self.write(|nodes| [nodes.close(session)]);
    }

    fn assign(
        &self,
        request: &AssignRequest<'_>,
        _: Instant,
    ) -> Poll<Result<Assignment, AssignError>> {
        self.shared.change(|exchange| exchange.assign(request))
    }

    fn is_available(&self) -> bool {
        let exchange = self.shared.lock();
        exchange.takes_logins()
            && !exchange
                .nodes
                .servers
                .values()
                .any(|server| server.displaced)
    }
}

impl Drop for RedisRegistry {
    fn drop(&mut self) {
        self.shared.change(|exchange| exchange.closing = true);
        if let Some(worker) = self.worker.take() {
            // The panic hook has already reported a panic.
            worker.join().ok();
        }
    }
}
