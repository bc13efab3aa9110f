//! The settings and errors of the lane, tickwire's own replication in unreliable packets.

mod ack;
pub(crate) mod error;
pub(crate) mod format;
mod guides;
mod header;
pub(crate) mod input;
pub(crate) mod receive;
pub(crate) mod send;
mod trailer;

pub use self::error::PacketError;
pub use self::input::InputConfig;
pub use self::send::LaneConfig;
pub(crate) use self::send::ScratchPool;
