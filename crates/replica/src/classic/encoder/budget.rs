//! A classic snapshot's size limits, and the order in which entities take their turns.

use std::cmp::Ordering;

use prost::encoding::{message, string};
use tickwire_wire::proto::{EntitySnapshot, GameEvent};
use tickwire_wire::{Encoding, MAX_BODY_LEN};

/// The room that is left in a snapshot for entities and removals, or for events.
#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    encoding: Encoding,
    left: usize,
}

/// What decides an entity's turn when not all fit.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Urgency {
    pub(super) controlled: bool,
    pub(super) waited: u32,
    pub(super) priority: f32,
    pub(super) range: f32,
}

/// Leaves a quarter of a frame to events.
const FRAME_ROOM: usize = MAX_BODY_LEN / 4 * 3;

/// JSON is not measured but bounded: by its longest keys and numbers, and by text that is all
/// escapes.
const JSON_ENTRY: usize = 420;
const JSON_EVENT: usize = 200;
const JSON_LIST_ITEM: usize = 84;
const JSON_TEXT_BYTE: usize = 6;

impl Budget {
    /// The room in a snapshot of which `used` bytes are taken. A `limit` of 0 is none.
    pub(super) fn new(encoding: Encoding, limit: usize, used: usize) -> Self {
        let limit = match (encoding, limit) {
            (Encoding::Protobuf, 1..) => limit.min(FRAME_ROOM),
            _ => FRAME_ROOM,
        };
        Self {
            encoding,
            left: limit.saturating_sub(used),
        }
    }

    /// The rest of the frame, less the envelope. Events that do not fit go with the next snapshot.
    pub(super) fn for_events(encoding: Encoding) -> Self {
        let left = MAX_BODY_LEN - FRAME_ROOM - 1024;
        Self { encoding, left }
    }

    /// The room in a frame beyond this budget, of which an entry may take more than there is.
    pub(super) fn rest_of_frame(self, entry: usize) -> Self {
        let left = FRAME_ROOM.saturating_sub(self.left.max(entry));
        Self { left, ..self }
    }

    pub(super) fn half(self) -> Self {
        let left = self.left / 2;
        Self { left, ..self }
    }

    pub(super) fn event_cost(&self, event: &GameEvent) -> usize {
        match self.encoding {
            Encoding::Protobuf => message::encoded_len(6, event),
            Encoding::Json => {
                JSON_EVENT + (event.source_id.len() + event.target_id.len()) * JSON_TEXT_BYTE
            }
        }
    }

    pub(super) fn entry_cost(&self, entry: &EntitySnapshot) -> usize {
        match self.encoding {
            Encoding::Protobuf => message::encoded_len(4, entry),
            Encoding::Json => {
                let text = entry.id.len() + entry.type_name.len() + entry.owner_id.len();
                let items = entry.stats.len() + entry.statuses.len();
                JSON_ENTRY + text * JSON_TEXT_BYTE + items * JSON_LIST_ITEM
            }
        }
    }

    pub(super) fn removal_cost(&self, name: &String) -> usize {
        match self.encoding {
            Encoding::Protobuf => string::encoded_len(5, name),
            Encoding::Json => (name.len() + 1) * JSON_TEXT_BYTE,
        }
    }

    /// Takes `cost` if there is room for it.
    pub(super) fn spend(&mut self, cost: usize) -> bool {
        let fits = cost <= self.left;
        if fits {
            self.left -= cost;
        }
        fits
    }

    /// Takes `cost`, or all that is left.
    pub(super) fn overdraw(&mut self, cost: usize) {
        self.left = self.left.saturating_sub(cost);
    }
}

impl Urgency {
    /// Sorts the most urgent first. Waiting outranks priority and distance, so nothing starves.
    pub(super) fn order(&self, other: &Self) -> Ordering {
        (other.controlled, other.waited)
            .cmp(&(self.controlled, self.waited))
            .then(other.priority.total_cmp(&self.priority))
            .then(self.range.total_cmp(&other.range))
    }
}
