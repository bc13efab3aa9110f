//! Replication in protocol 3's own messages, for peers that do not have the lane.
//!
//! A [`ClassicAdapter`] says how a game's types map to those messages. Each connection has a
//! [`ClassicEncoder`] on the server and a [`ClassicDecoder`] on the client. Snapshots are deltas
//! against the one sent before, so they must travel reliably and in order.

mod adapter;
mod decoder;
mod encoder;
mod entry;
mod error;
mod limits;
mod pool;
mod record;
#[cfg(test)]
mod tests;

pub use adapter::{ClassicAdapter, EntityNames};
pub use decoder::{ClassicDecoder, ClassicStats, Decoded};
pub use encoder::{ClassicConfig, ClassicEncoder, ClassicEncoderStats};
pub use error::{ClassicError, PayloadError};
pub use record::{EntityKind, EntityRecord, EventRecord, InputRecord, StatRecord, StatusRecord};
pub use tickwire_wire::proto::{EntityAction, GameEventType};
