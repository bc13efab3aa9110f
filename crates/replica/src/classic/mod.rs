//! Replication in protocol 3's own messages, for peers that do not have the lane.
//!
//! A [`ClassicAdapter`] says how a game's types map to those messages. Give it to both the
//! client and the server.

mod adapter;
pub(crate) mod decoder;
pub(crate) mod encoder;
mod entry;
pub(crate) mod error;
pub(crate) mod exact;
mod limits;
mod pool;
mod record;
#[cfg(test)]
mod tests;

pub use adapter::{ClassicAdapter, EntityNames};
pub use decoder::ClassicStats;
pub use encoder::ClassicConfig;
pub use error::PayloadError;
pub use record::{EntityKind, EntityRecord, EventRecord, InputRecord, StatRecord, StatusRecord};
pub use tickwire_wire::proto::{EntityAction, GameEventType};
