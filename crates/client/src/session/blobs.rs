//! Blobs, between the game and the link.
//!
//! Their news stays in the link until the game has polled the last, so one that stalls holds back
//! the server's next blob, and loses neither its session nor its bound on memory.

use std::sync::Arc;

use tickwire_game::Game;
use tickwire_wire::{BlobError, BlobId};

use super::Session;
use crate::Event;

impl<G: Game> Session<G> {
    pub(crate) fn send_blob(&mut self, name: &str, bytes: Arc<[u8]>) -> Result<BlobId, BlobError> {
        let number = self.blobs_issued;
        let (_, link) = self.playing().ok_or(BlobError::NotConnected)?;
        let id = link.send_blob(number, name, bytes)?;
        self.blobs_issued += 1;
        Ok(id)
    }

    pub(crate) fn cancel_blob(&mut self, id: BlobId) -> bool {
        self.playing().is_some_and(|(_, link)| link.cancel_blob(id))
    }

    /// Moves the link's news to the inbox, and says if there was any.
    pub(crate) fn collect_blobs(&mut self) -> bool {
        let mut any = false;
        while let Some(event) = self.playing().and_then(|(_, link)| link.poll_blob()) {
            self.inbox.push_event(Event::Blob(event));
            any = true;
        }
        any
    }

    /// Gives each blob its end, since play is over.
    pub(super) fn end_blobs(&mut self) {
        if let Some(dialer) = &mut self.dialer {
            for event in dialer.link_mut().end_blobs() {
                self.inbox.push_event(Event::Blob(event));
            }
        }
    }
}
