//! Replication over a transport of the user's own.
//!
//! Down, it is the lane's packets and reliable messages as they are. A packet that goes up is the
//! length of an acknowledgement in one byte, the acknowledgement, and then an input packet.

mod client;
mod server;

pub use self::client::Replica;
pub use self::server::Replicator;

/// How a message has to travel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reliability {
    /// Once, and in order with the other reliable ones.
    Reliable,
    /// It may be lost, doubled or reordered, but not altered. One that over 1,900 others have
    /// overtaken must be dropped, as a replay window does.
    Unreliable,
}
