#![doc = include_str!("../README.md")]

mod blob;
mod envelope;
mod error;
pub mod facing;
mod framing;
mod heartbeat;
/// For the other tickwire crates only. It can change in any release.
#[doc(hidden)]
pub mod internal;
mod json;
mod message;
pub mod proto;
mod reason;

pub use blob::{BlobError, BlobEvent, BlobId};
pub use envelope::{Encoding, Envelope};
pub use error::{DecodeError, EncodeError, FrameError};
pub use framing::{FrameDecoder, MAX_BODY_LEN};
pub use heartbeat::HeartbeatConfig;
pub use message::{Message, Payload};
pub use proto::MsgType;
pub use reason::Reason;
