//! A link's large transfers.

use std::sync::Arc;

use tickwire_wire::internal::blob;
use tickwire_wire::{BlobError, BlobEvent, BlobId};

use super::Link;
use crate::blobs::Blobs;

/// Blobs take the capacity that state and messages leave, and hold up neither.
impl Link {
    /// Starts to send a blob, behind those that are under way. No two on one link may have the same
    /// `number`. The link copies only what is about to leave.
    ///
    /// # Errors
    ///
    /// If 64 blobs or 64 MiB are under way, the name is over 255 bytes, or the link is closed or has
    /// no lane.
    pub fn send_blob(
        &mut self,
        number: u64,
        name: &str,
        bytes: Arc<[u8]>,
    ) -> Result<BlobId, BlobError> {
        self.require_open().map_err(|_| BlobError::NotConnected)?;
        if !self.sends_on_lane() {
            return Err(BlobError::NeedsLane);
        }
        let id = blob::id(number, false);
        self.has_work = true;
        self.blobs_mut().send(id, name, bytes).map(|()| id)
    }

    /// Ends a blob in either direction, and says whether it was still under way.
    pub fn cancel_blob(&mut self, id: BlobId) -> bool {
        self.has_work = true;
        self.blobs.as_mut().is_some_and(|blobs| blobs.cancel(id))
    }

    /// The next news of a blob. One that has arrived counts against this end's limit until it is
    /// polled.
    pub fn poll_blob(&mut self) -> Option<BlobEvent> {
        let blobs = self.blobs.as_mut()?;
        let event = blobs.poll_event()?;
        self.has_work |= blobs.stream.unsent() > 0;
        Some(event)
    }

    /// The last news of every blob, for when the link is given up. Those that are unfinished fail.
    pub fn end_blobs(&mut self) -> impl Iterator<Item = BlobEvent> {
        if let Some(blobs) = &mut self.blobs {
            blobs.abandon();
        }
        std::iter::from_fn(|| self.poll_blob())
    }

    /// Whether [`poll_blob`](Self::poll_blob) has anything to say.
    pub fn has_blob_event(&self) -> bool {
        self.blobs.as_ref().is_some_and(|blobs| blobs.has_event())
    }

    pub(super) fn blobs_mut(&mut self) -> &mut Blobs {
        let new = || {
            let (now, conv) = (self.liveness.last_sent, self.stream.conv());
            let mut blobs = Blobs::new(now, conv, self.max_blob_len);
            if self.stall.is_some() {
                blobs.stream.rely_on_transport();
            }
            blobs
        };
        self.blobs.get_or_insert_with(|| Box::new(new()))
    }
}
