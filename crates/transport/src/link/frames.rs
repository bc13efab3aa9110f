//! Length-prefixed and optionally sealed frames on the byte stream.

use std::collections::VecDeque;
use std::sync::Arc;

use tickwire_seal::{FrameOpener, FrameSealer};
use tickwire_wire::internal::{PREFIX_LEN, frame_prefix};
use tickwire_wire::{FrameDecoder, MAX_BODY_LEN};

use crate::bytes::recycle;
use crate::{CloseCause, SendError};

/// Cuts received bytes into frames. Each is opened only when it is read, so the keys can change
/// between two frames that arrived together.
#[derive(Debug, Default)]
pub(super) struct FrameReader {
    decoder: FrameDecoder,
    pub(super) opener: Option<FrameOpener>,
    /// Unread bytes at which the window closes.
    capacity: usize,
}

impl FrameReader {
    pub(super) fn set_limits(&mut self, capacity: usize, max_frame: usize) {
        self.capacity = capacity;
        self.decoder.set_limit(max_frame);
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.decoder.push(bytes);
    }

    /// How many more bytes to take. There is always room to finish the first frame.
    pub(super) fn room(&self) -> usize {
        match self.is_ready() {
            true => self.capacity.saturating_sub(self.decoder.buffered()),
            false => self.capacity,
        }
    }

    /// Whether [`read`](Self::read) has a frame or an error to give.
    pub(super) fn is_ready(&self) -> bool {
        self.decoder.is_ready()
    }

    /// Whether only the start of a frame has come.
    pub(super) fn is_inside_frame(&self) -> bool {
        self.decoder.buffered() > 0 && !self.is_ready()
    }

    /// Appends the next frame to `out`, and says if there was one. An error discards the rest.
    pub(super) fn read(&mut self, out: &mut Vec<u8>) -> Result<bool, CloseCause> {
        self.open_next(out)
            .inspect_err(|_| self.decoder = FrameDecoder::new())
    }

    fn open_next(&mut self, out: &mut Vec<u8>) -> Result<bool, CloseCause> {
        let next = self.decoder.next_frame();
        let Some(body) = next.map_err(CloseCause::BadFrameLength)? else {
            return Ok(false);
        };
        out.extend_from_slice(match &mut self.opener {
            Some(opener) => opener.open(body).map_err(CloseCause::FrameRefused)?,
            None => body,
        });
        Ok(true)
    }
}

/// Turns frames into bytes for the stream.
#[derive(Debug, Default)]
pub(super) struct FrameWriter {
    pub(super) sealer: Option<FrameSealer>,
    scratch: Vec<u8>,
    /// Frames that are sealed only when their turn comes, and the bytes that they will take.
    deferred: VecDeque<Arc<[u8]>>,
    deferred_len: usize,
}

impl FrameWriter {
    /// The bytes that a frame would take on the stream.
    pub(super) fn measure(&self, frame: &[u8]) -> Result<usize, SendError> {
        let overhead = self.sealer.as_ref().map_or(0, |_| FrameSealer::OVERHEAD);
        let max = MAX_BODY_LEN - overhead;
        match frame.len() {
            0 => Err(SendError::Empty),
            len if len > max => Err(SendError::TooLarge { len, max }),
            len => Ok(PREFIX_LEN + len + overhead),
        }
    }

    pub(super) fn deferred(&self) -> usize {
        self.deferred_len
    }

    /// Keeps a frame that was [measured](Self::measure) as `len`.
    pub(super) fn defer(&mut self, frame: Arc<[u8]>, len: usize) {
        self.deferred.push_back(frame);
        self.deferred_len += len;
    }

    pub(super) fn take_deferred(&mut self) -> Option<Arc<[u8]>> {
        let frame = self.deferred.pop_front()?;
        self.deferred_len -= self.measure(&frame).unwrap_or(0);
        if self.deferred.is_empty() {
            self.deferred = VecDeque::new();
        }
        Some(frame)
    }

    /// Hands a [measured](Self::measure) frame to `put`, in pieces.
    pub(super) fn write(
        &mut self,
        frame: &[u8],
        mut put: impl FnMut(&[u8]),
    ) -> Result<(), CloseCause> {
        let body = match &mut self.sealer {
            Some(sealer) => {
                let sealed = sealer.seal(frame, &mut self.scratch);
                sealed.map_err(|_| CloseCause::Exhausted)?;
                &self.scratch
            }
            None => frame,
        };
        put(&frame_prefix(body.len()).map_err(CloseCause::BadFrameLength)?);
        put(body);
        recycle(&mut self.scratch);
        Ok(())
    }
}
