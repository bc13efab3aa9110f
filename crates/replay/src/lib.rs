#![doc = include_str!("../README.md")]

mod error;
mod format;
mod inquiry;
mod past;
mod playback;
mod recorder;
mod recording;
mod reel;
mod verify;

pub use error::ReplayError;
pub use playback::Playback;
pub use recorder::{Recorder, RecorderConfig, RecorderStats};
pub use recording::{RecordedPlayer, Recording};
pub use verify::{Mismatch, Obstacle, Verdict};

/// What the other tickwire crates need. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::format::chunk::mend_checksums;
    pub use crate::inquiry::{Inquiry, Moment, Reading, Sighting, inquire};
    pub use crate::recorder::{Subject, private_file, record};
}
