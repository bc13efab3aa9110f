#![doc = include_str!("../README.md")]

mod envelope;
mod error;
pub mod facing;
mod framing;
mod heartbeat;
mod json;
pub mod lane;
mod message;
pub mod proto;
mod reason;
pub mod version;

pub use envelope::{Encoding, Envelope};
pub use error::{DecodeError, EncodeError, FrameError};
pub use framing::{FrameDecoder, MAX_BODY_LEN, PREFIX_LEN, frame_prefix, write_frame};
pub use heartbeat::{Beat, Heartbeat, HeartbeatConfig};
pub use message::{Message, Payload};
pub use proto::MsgType;
pub use reason::Reason;
