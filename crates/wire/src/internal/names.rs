//! How long the names in a join may be.

/// The most bytes in a user or token id. A user id names an entity in classic snapshots, and a longer
/// one would end the session of every classic client that sees it.
pub const MAX_ID_LEN: usize = 512;

/// The most bytes in a map, party or character id. A client keeps the three together within it, since
/// a join token with more might not fit a pending link.
pub const MAX_NAME_LEN: usize = 1024;
