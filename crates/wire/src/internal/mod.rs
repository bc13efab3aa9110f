pub mod blob;
pub mod lane;
pub mod mask;
pub mod names;
pub mod version;

pub use crate::framing::{PREFIX_LEN, frame_prefix, write_frame};
pub use crate::heartbeat::{Beat, Heartbeat};
