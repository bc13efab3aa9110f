//! The blobs that are under way to and from the world's players.
//!
//! The links move them. The world keeps only a list, so that a call can be refused at once and each
//! blob ends exactly once.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tickwire_game::Game;
use tickwire_wire::internal::blob;
use tickwire_wire::{BlobError, BlobEvent, BlobId};

use crate::journal::Edit;
use crate::{PlayerId, World};

/// Something that the rules asked of a player's link.
#[derive(Debug)]
pub enum BlobOrder {
    /// Send these bytes under this name.
    Send(BlobId, String, Arc<[u8]>),
    /// End this blob.
    Cancel(BlobId),
}

#[derive(Default)]
pub(crate) struct Blobs {
    /// A server carries out the orders.
    pub(crate) is_served: bool,
    next_number: u64,
    /// Each one's length, and whether it has been cancelled.
    under_way: BTreeMap<PlayerId, BTreeMap<BlobId, (usize, bool)>>,
    pub(crate) orders: VecDeque<(PlayerId, BlobOrder)>,
}

/// Large transfers.
impl<G: Game> World<G> {
    /// Starts to send a player a blob: bytes of any length, such as a map or a replay. It takes the
    /// capacity that play leaves, and holds up no push or event. [`Rules::blob`](crate::Rules::blob)
    /// hears how it goes.
    ///
    /// A player's blobs arrive in order. Clones of one `Arc` go to many players with no copy.
    ///
    /// # Errors
    ///
    /// If the player is not connected or is in classic mode, if 64 blobs or 64 MiB are under way to
    /// it, or if the name is over 255 bytes.
    pub fn send_blob(
        &mut self,
        player: PlayerId,
        name: &str,
        bytes: impl Into<Arc<[u8]>>,
    ) -> Result<BlobId, BlobError> {
        let recipient = self.player(player).filter(|it| it.connected);
        if recipient.ok_or(BlobError::NotConnected)?.classic || !self.blobs.is_served {
            return Err(BlobError::NeedsLane);
        }
        let (blobs, bytes) = (&self.blobs, bytes.into());
        let all = blobs.under_way.get(&player).into_iter().flatten();
        let outgoing = all.filter(|(id, _)| !id.is_incoming());
        blob::admit(name, bytes.len(), outgoing.map(|(_, (len, _))| *len))?;
        self.note_edit(|| Edit::SendBlob(player, bytes.len()));
        let id = self.blobs.start(player, bytes.len());
        (self.blobs.orders).push_back((player, BlobOrder::Send(id, name.to_owned(), bytes)));
        Ok(id)
    }

    /// Ends a blob to or from a player, and says whether it was under way. It then fails as
    /// [`Cancelled`](BlobError::Cancelled), unless it has just finished.
    pub fn cancel_blob(&mut self, player: PlayerId, id: BlobId) -> bool {
        self.note_edit(|| Edit::CancelBlob(player, id));
        let known = (self.blobs.under_way.get_mut(&player)).and_then(|all| all.get_mut(&id));
        let is_first = known.is_some_and(|(_, cancelled)| !std::mem::replace(cancelled, true));
        if is_first {
            self.blobs.orders.push_back((player, BlobOrder::Cancel(id)));
        }
        is_first
    }
}

impl Blobs {
    /// Lists a blob that is going out.
    pub(crate) fn start(&mut self, player: PlayerId, len: usize) -> BlobId {
        let id = blob::id(self.next_number, false);
        self.next_number += 1;
        self.add(player, id, len);
        id
    }

    fn add(&mut self, player: PlayerId, id: BlobId, len: usize) {
        let all = self.under_way.entry(player).or_default();
        all.insert(id, (len, false));
    }

    pub(crate) fn of(&self, player: PlayerId) -> impl Iterator<Item = BlobId> {
        let all = self.under_way.get(&player).into_iter().flatten();
        all.map(|(id, _)| *id)
    }

    /// Follows an event, and says whether it is news: not one about a blob that has ended.
    pub(crate) fn follow(&mut self, player: PlayerId, event: &BlobEvent) -> bool {
        if let BlobEvent::Started { id, len, .. } = event {
            self.add(player, *id, *len);
        }
        let Some(all) = self.under_way.get_mut(&player) else {
            return false;
        };
        let is_known = match event {
            BlobEvent::Started { id, .. } | BlobEvent::Progress { id, .. } => all.contains_key(id),
            end => all.remove(&end.id()).is_some(),
        };
        if all.is_empty() {
            self.under_way.remove(&player);
        }
        is_known
    }
}
