//! Ways to choose a baseline that the receiver is sure to have.
//!
//! A delta cannot be measured without its baseline. The streams that can lack one therefore work
//! in whole messages, so that discarding one cannot misalign the next.

mod acked;
mod keyframe;
mod redundant;

pub use acked::{AckedReader, AckedWriter};
pub use keyframe::{KeyframeReader, KeyframeWriter};
pub use redundant::{RedundantReader, RedundantWriter};

use crate::{Baseline, DecodeError, Delta, EncodeError};

/// Why a stream refused a value or a message. The stream is left as it was.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum StreamError {
    /// The reader lacks the state that this delta rests on. Drop it: a later message will do.
    #[error("the delta's baseline was not received, or is no longer kept")]
    MissingBaseline,
    /// The message is not one that the writer made.
    #[error("malformed message: {0}")]
    Malformed(#[from] DecodeError),
    /// The writer was given a tick no later than its last. Reset it to start the ticks anew.
    #[error("the tick is not later than the last one written")]
    StaleTick,
}

/// The ticks from `earlier` to `later` across any wrap, if that is their order.
fn ticks_between(earlier: u32, later: u32) -> Option<u32> {
    let ticks = later.wrapping_sub(earlier);
    (1..1 << 31).contains(&ticks).then_some(ticks)
}

/// Moves a writer's `last` tick on. Two states for one tick would be two baselines of one name.
fn advance(last: &mut Option<u32>, tick: u32) -> Result<(), StreamError> {
    if last.is_some_and(|last| ticks_between(last, tick).is_none()) {
        return Err(StreamError::StaleTick);
    }
    *last = Some(tick);
    Ok(())
}

/// The value that a reader hands out.
#[derive(Clone, Debug)]
struct Output<T> {
    /// Kept for its buffers.
    value: Option<T>,
    untrusted: bool,
}

impl<T: Delta> Output<T> {
    fn new() -> Self {
        let (value, untrusted) = (None, false);
        Self { value, untrusted }
    }

    fn publish(&mut self, baseline: &Baseline<T>) -> Result<&T, DecodeError> {
        if let Some(value) = &mut self.value {
            baseline.value_into(value);
        }
        let value = self.value.get_or_insert_with(|| baseline.value());
        match self.untrusted.then(|| value.check_untrusted()) {
            None | Some(Ok(())) => Ok(value),
            Some(Err(EncodeError::TooLong { .. })) => Err(DecodeError::TooLong),
            Some(Err(EncodeError::OutOfRange { .. } | EncodeError::NotFinite { .. })) => {
                Err(DecodeError::OutOfRange)
            }
            Some(Err(EncodeError::Unserializable { .. })) => Err(DecodeError::Invalid),
        }
    }
}
