//! The numbers and names that two tickwire peers agree on beyond protocol 3.

use std::time::Duration;

/// The lane version that this release speaks.
pub const VERSION: u32 = 2;

/// How long each end waits, by default, for the other's next step of a join.
pub const JOIN_STEP_TIMEOUT: Duration = Duration::from_secs(5);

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
