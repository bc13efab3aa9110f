//! Blobs, between a world's rules and its players' links.

use tickwire_game::Game;
use tickwire_replica::PlayerId;
use tickwire_replica::internal::BlobOrder;
use tickwire_transport::LinkId;
use tickwire_wire::internal::blob;
use tickwire_wire::{BlobError, BlobEvent};

use super::{Call, HostedWorld};
use crate::context::Context;

impl<G: Game> HostedWorld<G> {
    /// Queues a call for a link's news of blobs. That stays in the link until then, within its limit.
    pub(super) fn notice_blobs(&mut self, cx: &Context, id: LinkId) {
        if cx.listener.link(id).is_some_and(|it| it.has_blob_event())
            && let Some(session) = self.sessions.get_mut(&id)
            && !std::mem::replace(&mut session.has_blob_call, true)
        {
            self.queue.push(id, Call::Blob);
        }
    }

    /// Gives the rules one piece of that news.
    pub(crate) fn run_blob(&mut self, cx: &mut Context, id: LinkId) {
        let Some((session, link)) = self.sessions.get_mut(&id).zip(cx.listener.link_mut(id)) else {
            return;
        };
        session.has_blob_call = false;
        match link.poll_blob() {
            // Those that the rules know of go on to their end.
            Some(BlobEvent::Started { id, .. }) if session.is_kicked() => _ = link.cancel_blob(id),
            Some(event) => self.realm.handle_blob(session.player, event),
            None => {}
        }
        self.notice_blobs(cx, id);
    }

    pub(super) fn deliver_blob_orders(&mut self, cx: &mut Context) {
        while let Some((player, order)) = self.realm.poll_blob_order() {
            let session = self.link_of(player);
            let link = session.and_then(|id| cx.listener.link_mut(id));
            match order {
                BlobOrder::Cancel(id) => _ = link.map(|link| link.cancel_blob(id)),
                BlobOrder::Send(id, name, bytes) => {
                    let link = link.ok_or(BlobError::NotConnected);
                    let sent = link.and_then(|link| link.send_blob(blob::number(id), &name, bytes));
                    if let Some((error, &holder)) = sent.err().zip(self.holders.get(&player)) {
                        let failed = Box::new(BlobEvent::Failed { id, error });
                        self.queue.push(holder, Call::LastBlob(player, failed));
                    } else if let Err(error) = sent {
                        // Its join was refused, so the rules hear nothing of this.
                        (self.realm).handle_blob(player, BlobEvent::Failed { id, error });
                    }
                }
            }
            if let Some(id) = session {
                self.notice_blobs(cx, id);
            }
        }
    }

    /// Queues the last news of an ending session's blobs. What has not arrived by now fails.
    pub(super) fn end_blobs(&mut self, cx: &mut Context, id: LinkId, player: PlayerId) {
        let link = cx.listener.link_mut(id);
        let mut events: Vec<_> = link.map_or_else(Vec::new, |link| link.end_blobs().collect());
        let error = BlobError::NotConnected;
        events.extend((self.realm.blobs_of(player)).map(|id| BlobEvent::Failed { id, error }));
        for event in events {
            self.queue.push(id, Call::LastBlob(player, Box::new(event)));
        }
    }
}
