use prost::Message;
use tickwire_wire::proto::{EntitySnapshot, SnapshotMessage};

/// Used snapshot entries, kept for their buffers.
#[derive(Debug, Default)]
pub(super) struct EntryPool(Vec<EntitySnapshot>);

impl EntryPool {
    /// Adds an empty entry to `message`.
    pub(super) fn append_to<'m>(
        &mut self,
        message: &'m mut SnapshotMessage,
    ) -> &'m mut EntitySnapshot {
        let index = message.entities.len();
        message.entities.push(self.0.pop().unwrap_or_default());
        let entry = &mut message.entities[index];
        entry.clear();
        entry
    }

    /// Takes back the entries of `message`. They are handed out again in the same order, so that
    /// like snapshots find the buffers they need.
    pub(super) fn reclaim(&mut self, message: &mut SnapshotMessage) {
        self.0.extend(message.entities.drain(..).rev());
    }
}
