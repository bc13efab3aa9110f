//! The numbers and names that two tickwire peers agree on beyond protocol 3.

/// The lane version that this release speaks.
pub const VERSION: u32 = 1;

/// The opcode of every command and push on the lane, where the payload says which one it is.
pub const OPCODE: u32 = 1;

/// The most bytes in a game's reliable message, which leaves room for a frame's own.
pub const MAX_MESSAGE: usize = 1_000_000;
/// The most bytes in an unreliable message.
pub const MAX_UNRELIABLE: usize = 1150;
/// The most bytes of join data, which a server has to buffer before it trusts the client.
pub const MAX_JOIN_DATA: usize = 3072;

/// What each unreliable channel carries.
pub mod channel {
    /// Down: entity and global state.
    pub const STATE: u8 = 0;
    /// Down: how early the client's inputs arrive.
    pub const REPORT: u8 = 1;
    /// Up: which state packets were decoded and kept.
    pub const ACK: u8 = 2;
    /// Up: the unacknowledged inputs.
    pub const INPUT: u8 = 3;
    /// Either way: a game's own message, a command going up or a push coming down.
    pub const MESSAGE: u8 = 4;
}

/// Why the lane was declined. A game that has no classic form refuses the join with the same name.
pub mod declined {
    /// One peer does not offer the lane: it is a stock peer, or has the lane switched off.
    pub const NOT_OFFERED: &str = "lane_not_offered";
    /// The lane exists only on a sealed session.
    pub const NOT_SEALED: &str = "lane_needs_sealing";
    /// The peers share no lane version.
    pub const VERSION_MISMATCH: &str = "lane_version_mismatch";
    /// The peers were built with different game types, or another game version.
    pub const SCHEMA_MISMATCH: &str = "lane_schema_mismatch";
}

/// Reasons for a `kick` that only a tickwire server gives.
pub mod kick {
    /// The sealed copy of the offer or the answer differs from the one seen in the clear.
    pub const OFFER_ALTERED: &str = "lane_offer_altered";
    /// The client's handshake key is not the one that its join token is bound to.
    pub const WRONG_KEY: &str = "token_bound_to_another_key";
    /// The join data does not decode.
    pub const INVALID_JOIN_DATA: &str = "invalid_join_data";
}
