//! Parses a snapshot frame into reused buffers, within the client's limits.

use prost::Message;
use prost::encoding::{self as pb, DecodeContext};
use tickwire_wire::proto::SnapshotMessage;
use tickwire_wire::{DecodeError, Encoding, Envelope, MsgType, Payload};

use crate::classic::error::ClassicError;
use crate::classic::limits;
use crate::classic::pool::EntryPool;

const ENTITIES_FIELD: u32 = 4;

/// Replaces `message` with the snapshot in a frame's body, and holds it to the limits. With
/// `skim`, a Protobuf one is left without its entities.
pub(super) fn snapshot(
    body: &[u8],
    skim: bool,
    message: &mut SnapshotMessage,
    pool: &mut EntryPool,
) -> Result<(), ClassicError> {
    let envelope = Envelope::parse(body)?;
    if envelope.encoding() == Encoding::Protobuf && envelope.kind() == Some(MsgType::Snapshot) {
        pool.reclaim(message);
        message.clear();
        let mut rest = envelope.payload();
        // An entry takes a hundred times its shortest form, so count as they come.
        while !rest.is_empty() && check_counts(message).is_ok() {
            read_field(&mut rest, skim, message, pool).map_err(|cause| DecodeError::Payload {
                kind: MsgType::Snapshot,
                cause: cause.to_string(),
            })?;
        }
    } else {
        *pool = EntryPool::default();
        *message = SnapshotMessage::decode_payload(&envelope)?;
    }
    check_counts(message)?;
    check_sizes(message)
}

/// prost's own loop would make every entry anew, and with it the entry's lists.
fn read_field(
    rest: &mut &[u8],
    skim: bool,
    message: &mut SnapshotMessage,
    pool: &mut EntryPool,
) -> Result<(), prost::DecodeError> {
    let context = DecodeContext::default();
    match pb::decode_key(rest)? {
        (ENTITIES_FIELD, wire_type) if skim => {
            pb::skip_field(wire_type, ENTITIES_FIELD, rest, context)
        }
        (ENTITIES_FIELD, wire_type) => {
            pb::message::merge(wire_type, pool.append_to(message), rest, context)
        }
        (field, wire_type) => message.merge_field(field, wire_type, rest, context),
    }
}

fn check_counts(message: &SnapshotMessage) -> Result<(), ClassicError> {
    limits::ENTITIES.check(message.entities.len())?;
    limits::REMOVALS.check(message.removed.len())?;
    limits::EVENTS.check(message.events.len())
}

fn check_sizes(message: &SnapshotMessage) -> Result<(), ClassicError> {
    message.entities.iter().try_for_each(|entry| {
        limits::TEXT.check(
            entry
                .id
                .len()
                .max(entry.type_name.len())
                .max(entry.owner_id.len()),
        )?;
        limits::STATS.check(entry.stats.len().max(entry.stats_removed.len()))?;
        limits::STATUSES.check(entry.statuses.len().max(entry.statuses_removed.len()))
    })
}
