//! What a game server tells the rest of a fleet, and hears from it.

use std::fmt;
use std::task::Poll;
use std::time::Duration;

use web_time::Instant;

/// Where a game server lists itself and its players, so that others can send players to it.
///
/// The registries of `tickwire-fleet` implement it. So can the client of your own matchmaker.
///
/// Calls come from the tick loop and must not block. An implementation over a network answers from
/// a local copy, and does its writes in the background.
pub trait Directory: fmt::Debug + Send + Sync {
    /// Announces a game server, or refreshes its entry. Repeat it every
    /// [`ServerInfo::REFRESH_INTERVAL`]: a silent server stops being assigned.
    fn register(&self, server: &ServerInfo, now: Instant);

    /// Withdraws a game server, and all that was noted about its users.
    fn deregister(&self, server_id: &str);

    /// Asks for the sole right to load and save a user, which lasts until [`release`](Self::release).
    ///
    /// While another running server has that right, the answer is `Pending`, and that server is
    /// sent one [`Eviction`] that names its slot. A server that has been silent for
    /// [`ServerInfo::LIFETIME`] is sent the same, and is not waited for. The caller asks again until
    /// it has an answer, or releases the claim. Asking again after a grant gives the same number.
    ///
    /// A grant is the slot's fencing number: [`Claim::at_least`] or more, and above every one
    /// granted before.
    ///
    /// # Errors
    ///
    /// If the join has to be refused. Nothing is then left to release.
    fn claim(&self, claim: &Claim<'_>, now: Instant) -> Poll<Result<u64, ClaimError>>;

    /// Ends a claim, granted or not: the user's save has finished, or the join was given up.
    fn release(&self, server_id: &str, user_id: &str);

    /// Notes a change in a user's standing on a registered game server.
    fn set_presence(&self, server_id: &str, user_id: &str, presence: Presence<'_>);

    /// Whether a running server offers `map_id` to players without a party.
    fn hosts_map(&self, map_id: &str, now: Instant) -> bool;

    /// Whether only this process reads it, so that its gateways are on this machine.
    fn is_in_process(&self) -> bool {
        false
    }

    /// Takes the next eviction addressed to a game server or a gateway.
    fn poll_eviction(&self, node_id: &str) -> Option<Eviction>;
}

/// A game server's entry.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerInfo {
    /// Unique among servers and gateways. Join tokens carry it as `sid`.
    pub id: String,
    /// The UDP `host:port` for clients. An unspecified host stands for the gateway's.
    pub address: String,
    /// The maps that it hosts for players without a party.
    pub maps: Vec<String>,
    /// The maps of which it starts a world for each party that comes.
    pub party_maps: Vec<PartyMap>,
    /// How many parties' worlds it wants in use at once.
    pub max_parties: usize,
    /// The parties' worlds that it has now. Their members are sent here, whatever `party_maps` says.
    pub parties: Vec<PartyWorld>,
    /// Its Ed25519 identity key. A new key under a known id means that the server restarted.
    pub identity_key: Option<[u8; 32]>,
    /// How many players it wants. Those who have a slot may come back whatever it is.
    pub capacity: usize,
    /// How many slots are taken, whether connected or held.
    pub load: usize,
}

/// A map that a game server starts on demand.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartyMap {
    /// The map.
    pub map_id: String,
    /// The slots that are set aside for a party from its first member on, so that its last one fits.
    pub party_size: usize,
}

/// The world of one party or join code.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartyWorld {
    /// Its map.
    pub map_id: String,
    /// Its party.
    pub party_id: String,
    /// Its slots, whether connected or held. With none it is not in use, and is kept no room.
    pub players: usize,
}

/// A game server's request to begin a slot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claim<'a> {
    /// The server, which is registered.
    pub server_id: &'a str,
    /// The user.
    pub user_id: &'a str,
    /// The `jti` of the token that the user is joining with.
    pub token_id: &'a str,
    /// The least number that will do: the date in microseconds, or above the highest that the
    /// server has seen if that is more. So a directory has to keep nothing across a restart.
    pub at_least: u64,
}

/// Why a [`Claim`] was refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ClaimError {
    /// The client gave this join up: its user has since come with a later token.
    #[error("the user has joined with a later token")]
    Superseded,
    /// There is no telling where else the user is. The client may try again.
    #[error("the directory is unavailable")]
    Unavailable,
}

/// A user's standing on one game server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence<'a> {
    /// Connected.
    Live {
        /// The `jti` of the token that the connection joined with.
        token_id: &'a str,
    },
    /// Disconnected, with the entity kept for a reconnect. With no claim, the user has missed a kick,
    /// and is wanted back to hear it.
    Held,
    /// The entity is removed. Its save may still be under way.
    Gone,
}

/// An order to end a connection with `duplicate_login`, because its user logged in again.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Eviction {
    /// The user.
    pub user_id: String,
    /// Which of the user's connections: a gateway's session id, or a join token's `jti`. If no
    /// connection has joined with that token, a game server should treat the token as spent.
    pub token_id: String,
    /// Set when another server is waiting for the user. If the user's slot has this number or a
    /// lower one, it ends and is saved at once, whether it is loading, connected or held, and
    /// whatever `token_id` is. The server also stops waiting to tell the user of a kick.
    pub slot: Option<u64>,
}

impl ServerInfo {
    /// How often a game server repeats [`Directory::register`].
    pub const REFRESH_INTERVAL: Duration = Duration::from_secs(1);
    /// How long an entry lasts without a refresh.
    pub const LIFETIME: Duration = Duration::from_secs(5);

    /// An empty server with no maps and no identity key.
    pub fn new(id: impl Into<String>, address: impl Into<String>, capacity: usize) -> Self {
        Self {
            id: id.into(),
            address: address.into(),
            maps: Vec::new(),
            party_maps: Vec::new(),
            max_parties: 0,
            parties: Vec::new(),
            identity_key: None,
            capacity,
            load: 0,
        }
    }

    /// The slots that a party is given on `map_id`, if that is one of its `party_maps`.
    pub fn party_size(&self, map_id: &str) -> Option<usize> {
        let map = self.party_maps.iter().find(|map| map.map_id == map_id)?;
        Some(map.party_size)
    }
}

impl PartyMap {
    /// `map_id`, for parties of `party_size`.
    pub fn new(map_id: impl Into<String>, party_size: usize) -> Self {
        Self {
            map_id: map_id.into(),
            party_size,
        }
    }
}

impl PartyWorld {
    /// The world of `party_id` on `map_id`, which has `players` slots.
    pub fn new(map_id: impl Into<String>, party_id: impl Into<String>, players: usize) -> Self {
        Self {
            map_id: map_id.into(),
            party_id: party_id.into(),
            players,
        }
    }
}

impl<'a> Claim<'a> {
    /// The claim of `server_id` to `user_id`, who has come with `token_id`.
    pub fn new(server_id: &'a str, user_id: &'a str, token_id: &'a str, at_least: u64) -> Self {
        Self {
            server_id,
            user_id,
            token_id,
            at_least,
        }
    }
}

impl Eviction {
    /// An eviction of the connection of `user_id` that `token_id` names.
    pub fn new(user_id: impl Into<String>, token_id: impl Into<String>) -> Self {
        Self {
            user_id: user_id.into(),
            token_id: token_id.into(),
            slot: None,
        }
    }

    /// An order to end and save the slot of `user_id` that has the number `slot`.
    pub fn of_slot(user_id: impl Into<String>, slot: u64) -> Self {
        Self {
            slot: Some(slot),
            ..Self::new(user_id, "")
        }
    }
}
