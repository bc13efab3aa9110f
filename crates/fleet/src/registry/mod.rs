//! Where gateways and game servers learn of each other.

mod memory;
#[cfg(feature = "redis")]
mod redis;
#[cfg(test)]
mod tests;

use std::task::Poll;
use std::time::Duration;

use tickwire_seal::{Claims, Secrets};
use tickwire_server::{Claim, ClaimError, Directory, Eviction, Presence, ServerInfo};
use web_time::Instant;

pub use self::memory::MemoryRegistry;
#[cfg(feature = "redis")]
pub use self::redis::{RedisConfig, RedisError, RedisRegistry};

/// A node that lets more evictions than this wait loses the oldest.
const MAX_EVICTIONS: usize = 4096;
/// A node that has been silent for this long is forgotten, users and all.
const FORGET_AFTER: Duration = Duration::from_secs(300);
/// How long game servers are given to be heard from again after an outage of the store.
const RETURN_TIME: Duration = Duration::from_secs(3);
/// No claim raises the fencing numbers beyond this, so that they cannot run out.
const MAX_FENCE_FLOOR: u64 = 1 << 62;
/// How many of a user's join tokens are remembered, each for as long as it lasts.
const MAX_TICKETS: usize = 16;
/// A server is suspect once this many users have failed to get in since it last admitted one.
const SUSPECT_AFTER: usize = 3;
/// How often a suspect server gets a newcomer while others have room.
const TRIAL_INTERVAL: Duration = Duration::from_secs(10);

/// What gateways and game servers share: who hosts which map, and where each user is.
///
/// Game servers use its [`Directory`] half, and gateways the rest. Here too no call may block.
pub trait Registry: Directory {
    /// Makes `session` its user's one gateway session. An older session is evicted, along with
    /// the user's game connection and unused join token.
    ///
    /// # Errors
    ///
    /// If the session cannot be stored.
    fn open_session(&self, session: &GatewaySession<'_>) -> Result<(), RegistryUnavailable>;

    /// Ends a gateway session and frees the slot it reserved, unless a newer one has replaced it.
    fn close_session(&self, session: &GatewaySession<'_>);

    /// Chooses a server and reserves a slot on it, in place of the user's earlier reservation.
    ///
    /// The server that has the user's entity comes first, then the least loaded with room, but
    /// not one that the user has just failed to join, or that admits nobody, if there is another.
    /// A party goes where its world is, or else to the server with the most room left.
    /// After `Pending`, the gateway asks again with the same token id until its time is up.
    ///
    /// # Errors
    ///
    /// If no server can take the user, who then has no reservation.
    fn assign(
        &self,
        request: &AssignRequest<'_>,
        now: Instant,
    ) -> Poll<Result<Assignment, AssignError>>;

    /// Whether the store is within reach, as far as is known.
    fn is_available(&self) -> bool {
        true
    }
}

/// A user's login at a gateway.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct GatewaySession<'a> {
    /// The gateway, which polls for evictions under this id.
    pub gateway_id: &'a str,
    /// The user.
    pub user_id: &'a str,
    /// Unique to this login.
    pub session_id: &'a str,
}

/// A gateway's request for a slot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct AssignRequest<'a> {
    /// Who will play.
    pub user_id: &'a str,
    /// The map, or the dungeon if there is a party.
    pub map_id: &'a str,
    /// The party, whose membership the gateway has checked.
    pub party_id: Option<&'a str>,
    /// The `jti` of the join token that will be issued.
    pub token_id: &'a str,
    /// The gateway session that asks, if it is to be refused once a newer one has replaced it.
    pub session_id: Option<&'a str>,
    /// How long the slot is kept if the user does not come.
    pub hold: Duration,
}

/// The server on which a slot was reserved.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Assignment {
    /// Its [`ServerInfo::id`].
    pub server_id: String,
    /// Its [`ServerInfo::address`].
    pub address: String,
    /// Its [`ServerInfo::identity_key`].
    pub identity_key: Option<[u8; 32]>,
}

/// Why no slot was reserved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AssignError {
    /// No server has hosted the map. Clients take this as final.
    #[error("no server hosts the map")]
    UnknownMap,
    /// The map has had a server, and has none now.
    #[error("the map's server is not running")]
    NotRunning,
    /// Every server that would do is at capacity.
    #[error("every server for the map is full")]
    Full,
    /// No server has room for another party.
    #[error("no server has room for another party")]
    NoFreeInstance,
    /// The user has logged in again since the session that asks.
    #[error("the user has logged in again")]
    Superseded,
    /// The registry's store is out of reach.
    #[error(transparent)]
    Unavailable(#[from] RegistryUnavailable),
}

/// The registry's store is out of reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the registry is unavailable")]
pub struct RegistryUnavailable;

impl<'a> GatewaySession<'a> {
    /// The session `session_id` of `user_id` at `gateway_id`.
    pub fn new(gateway_id: &'a str, user_id: &'a str, session_id: &'a str) -> Self {
        Self {
            gateway_id,
            user_id,
            session_id,
        }
    }
}

impl<'a> AssignRequest<'a> {
    /// A request for a shared map, held for as long as a default join token is accepted.
    pub fn new(user_id: &'a str, map_id: &'a str, token_id: &'a str) -> Self {
        Self {
            user_id,
            map_id,
            party_id: None,
            token_id,
            session_id: None,
            hold: Claims::JOIN_LIFETIME + Secrets::LEEWAY,
        }
    }
}

impl From<&ServerInfo> for Assignment {
    fn from(server: &ServerInfo) -> Self {
        Self {
            server_id: server.id.clone(),
            address: server.address.clone(),
            identity_key: server.identity_key,
        }
    }
}

fn warn_of_suspect(server_id: &str) {
    tracing::warn!(
        server_id,
        "players who are sent to this game server do not get in, so others come first; check its join secret and its public address"
    );
}
