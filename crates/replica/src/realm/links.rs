//! What passes between a world and its players' links, besides messages and snapshots.

use tickwire_game::Game;
use tickwire_wire::{BlobEvent, BlobId};

use super::Realm;
use crate::PlayerId;
use crate::journal::Call;
use crate::world::BlobOrder;

impl<G: Game> Realm<G> {
    /// Says that a server will carry out [blob orders](Self::poll_blob_order), and that a player's
    /// link takes `backlog` bytes of pushes and events.
    pub fn serve_links(&mut self, backlog: usize) {
        self.world.blobs.is_served = true;
        self.world.mailbox.backlogs.set_limit(backlog);
    }

    /// Whether [`set_backlogs`](Self::set_backlogs) is due.
    pub fn needs_backlogs(&self) -> bool {
        self.world.mailbox.backlogs.needs_measuring()
    }

    /// Takes the unacknowledged bytes of each connected player, once every push has been polled.
    pub fn set_backlogs(&mut self, links: impl Iterator<Item = (PlayerId, usize)>) {
        self.world.mailbox.set_backlogs(links);
    }

    /// The oldest thing that the rules have asked about a blob.
    pub fn poll_blob_order(&mut self) -> Option<(PlayerId, BlobOrder)> {
        self.world.blobs.orders.pop_front()
    }

    /// A player's blobs whose end the rules have not heard of.
    pub fn blobs_of(&self, player: PlayerId) -> impl Iterator<Item = BlobId> {
        self.world.blobs.of(player)
    }

    /// Tells the rules of a player's blob, unless that has ended already.
    pub fn handle_blob(&mut self, player: PlayerId, event: BlobEvent) {
        self.world.note_call(|| Call::Blob(player, event.clone()));
        let is_news = self.world.blobs.follow(player, &event);
        if is_news && !self.failed && self.world.player(player).is_some() {
            self.guard("blob", |realm| {
                realm.rules.blob(&mut realm.world, player, event);
            });
        }
    }
}
