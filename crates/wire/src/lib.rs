#![doc = include_str!("../README.md")]

mod envelope;
mod error;
pub mod facing;
mod framing;
mod heartbeat;
mod json;
#[doc(hidden)]
pub mod lane;
#[doc(hidden)]
pub mod mask;
mod message;
pub mod proto;
mod reason;
#[doc(hidden)]
pub mod version;

pub use envelope::{Encoding, Envelope};
pub use error::{DecodeError, EncodeError, FrameError};
pub use framing::{FrameDecoder, MAX_BODY_LEN};
pub use heartbeat::HeartbeatConfig;
#[doc(hidden)]
pub use internal::{Beat, Heartbeat, PREFIX_LEN, frame_prefix, write_frame};
pub use message::{Message, Payload};
pub use proto::MsgType;
pub use reason::Reason;

/// For the other tickwire crates only. It can change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::framing::{PREFIX_LEN, frame_prefix, write_frame};
    pub use crate::heartbeat::{Beat, Heartbeat};
    pub use crate::{lane, mask, version};
}
