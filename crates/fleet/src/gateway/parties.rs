use std::fmt;
use std::task::Poll;

/// The game's word on who is in which party, asked before a party's world is entered.
pub trait Parties: fmt::Debug + Send + Sync {
    /// Must not block. Start a slow lookup and return `Pending`: the gateway asks again every
    /// few milliseconds until its `enter_world_timeout`.
    fn membership(&self, party_id: &str, user_id: &str) -> Poll<Membership>;
}

/// An answer from [`Parties`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Membership {
    /// The user is in the party.
    Member,
    /// The party exists without the user.
    NotMember,
    /// There is no such party.
    NoSuchParty,
    /// The lookup failed.
    Unavailable,
}
