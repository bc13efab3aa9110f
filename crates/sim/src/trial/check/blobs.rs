//! Whether blobs arrive whole, and each ends once and for a cause that the run has given.

use std::collections::BTreeMap;

use tickwire_client::{BlobError, BlobEvent, BlobId};

use crate::Dice;
use crate::trial::outcome::{FaultReport, Verdict, require};

/// The most bytes of a client's blobs that a server holds. Some are larger, and so are refused.
pub(in crate::trial) const UPLOAD_LIMIT: usize = 60_000;
const LONGEST: usize = 80_000;

/// One user's blobs that are under way, with how much of each is known to have arrived.
#[derive(Default)]
pub(in crate::trial) struct Blobs {
    under_way: BTreeMap<BlobId, usize>,
}

impl Blobs {
    /// A name and contents. The name is all that it takes to check those.
    pub(in crate::trial) fn make(dice: &mut Dice) -> (String, Vec<u8>) {
        let longest = dice.pick([1, 2000, LONGEST, LONGEST]);
        let (len, salt) = (dice.below(longest), dice.below(1 << 20));
        (format!("{len}/{salt}"), contents(len, salt))
    }

    pub(in crate::trial) fn note_sent(&mut self, id: BlobId) {
        self.under_way.insert(id, 0);
    }

    pub(in crate::trial) fn awaited(&self) -> Option<BlobId> {
        self.under_way.keys().next().copied()
    }

    pub(in crate::trial) fn handle_event(
        &mut self,
        event: &BlobEvent,
        report: &mut FaultReport,
    ) -> Verdict {
        if let BlobEvent::Started { id, .. } = event {
            let is_new = self.under_way.insert(*id, 0).is_none();
            require!(is_new, Blobs, "{event:?} came twice");
            return Ok(());
        }
        let before = self.under_way.remove(&event.id());
        require!(
            before.is_some(),
            Blobs,
            "{event:?} is of none that is under way"
        );
        match event {
            BlobEvent::Progress { id, done, len } => {
                require!(
                    before < Some(*done) && done <= len,
                    Blobs,
                    "{event:?} after {before:?}"
                );
                self.under_way.insert(*id, *done);
            }
            BlobEvent::Received { name, bytes, .. } => {
                let numbers = name
                    .split_once('/')
                    .map(|(len, salt)| (len.parse(), salt.parse()));
                let is_whole =
                    matches!(numbers, Some((Ok(len), Ok(salt))) if *bytes == contents(len, salt));
                require!(is_whole, Blobs, "{event:?} is not what was sent");
                report.blobs += 1;
            }
            BlobEvent::Sent { .. } => report.blobs += 1,
            BlobEvent::Failed { error, .. } => {
                let is_explained = match error {
                    BlobError::TooLarge { len, max } => len > max && *max == UPLOAD_LIMIT,
                    BlobError::Cancelled | BlobError::CancelledByPeer | BlobError::NotConnected => {
                        true
                    }
                    _ => false,
                };
                require!(is_explained, Blobs, "nothing explains {event:?}");
            }
            _ => {}
        }
        Ok(())
    }

    pub(in crate::trial) fn handle_session_end(&self) -> Verdict {
        let left = self.awaited();
        require!(left.is_none(), Blobs, "{left:?} outlived its session");
        Ok(())
    }
}

fn contents(len: usize, salt: usize) -> Vec<u8> {
    (0..len)
        .map(|at| ((at + salt) % 251 + at / 251) as u8)
        .collect()
}
