//! One item of a snapshot, and the integer key that sorts items into wire order.

use tickwire_delta::Delta;
use tickwire_game::Game;

use super::baselines::{Baselines, Route, SendRecord};
use super::job::Job;
use super::picture::Role;
use super::ranking::Queue;
use crate::lane::format::Identity;
use crate::spans::{Span, Spans};
use crate::version::{Status, Version};

/// What an entry is about: an index into the client's removals or tracks, or the global state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Removal(u32),
    Global,
    Track(u32),
}

/// Something that the client is not known to have.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub(super) source: Source,
    pub(super) queue: Queue,
    pub(super) role: Role,
    /// The last packet that carried it as it is now, or 0.
    pub(super) sent: u64,
    /// Scratch for finding those that are left out.
    pub(super) chosen: bool,
    pub(super) urgency: f32,
    /// Breaks ties: the older entity goes first.
    pub(super) serial: u64,
}

/// A candidate with its value encoded, ready to be framed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    /// The order on the wire: the [`Form`], then whatever orders that form.
    pub(super) order: u64,
    pub(super) source: Source,
    /// Its position among the candidates.
    pub(super) candidate: u32,
    /// Those of the highest rank are cut first.
    pub(super) rank: u32,
    /// The client's picture waits for it.
    pub(super) awaited: bool,
    pub(super) identity: Identity,
    pub(super) status: Status,
    pub(super) base_status: Status,
    /// The number of the baseline's packet; 0 without one.
    pub(super) base: u64,
    /// For a removal, the entity's end, if that is sent.
    pub(super) value: Span,
    /// The length of its start, which is recorded after its value.
    pub(super) start_bits: u32,
    /// It tells the player of its own spawn, which the player is not known to have.
    pub(super) owed: bool,
}

/// How an entry is framed, in wire order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Form {
    Removal,
    Global,
    /// A delta from a state in a packet.
    Listed,
    /// A delta from a state that came reliably.
    Unlisted,
    Whole,
    /// Too large for a packet.
    Oversized,
}

const FORM_SHIFT: u32 = 61;

impl Form {
    /// The lowest [`Entry::order`] of this form.
    pub(super) fn start(self) -> u64 {
        (self as u64) << FORM_SHIFT
    }

    /// The order of a delta: newest baseline first, then as the baseline's packet listed them.
    pub(super) fn delta_order(base: &SendRecord, next_number: u64, index: u32) -> u64 {
        match base.route {
            Route::Packet(position) => {
                let age = (next_number - base.number).min(u32::MAX.into());
                Self::Listed.start() | age << 16 | u64::from(position)
            }
            Route::Reliable => Self::Unlisted.start() | u64::from(index),
        }
    }
}

impl Entry {
    /// Encodes the value as a delta if there is a baseline and that fits a packet, or else whole.
    #[inline]
    pub(super) fn encode<G: Game, T: Delta>(
        &mut self,
        baselines: &mut Baselines<T>,
        version: &Version<T>,
        job: &Job<'_, G>,
        values: &mut Spans,
    ) {
        let tick = job.capture.tick;
        if self.source != Source::Global {
            self.status = version.status;
        }
        if let Some(base) = baselines.base().copied() {
            self.value =
                values.record(|out| baselines.draft(version.value(), tick, true, out, None));
            if self.value.bits <= job.max_value_bits() {
                (self.base, self.base_status) = (base.number, base.status);
                return;
            }
        }
        self.value = values.record(|out| baselines.draft(version.value(), tick, false, out, None));
    }

    /// For [`Form::Listed`], the entity's position in its baseline's packet.
    pub(super) fn position(&self) -> usize {
        usize::from(self.order as u16)
    }

    pub(super) fn is_oversized(&self) -> bool {
        self.order >= Form::Oversized.start()
    }

    /// About the fewest bits that it can take, and never 0.
    pub(super) fn weight(&self) -> usize {
        let named = self.base == 0 && matches!(self.source, Source::Track(_));
        self.value.bits.max(1) + self.start_bits as usize + if named { 12 } else { 0 }
    }
}

/// How many of the first `entries` to keep so that what took `actual` bytes may take `limit`. It
/// is fewer than all of them.
pub(super) fn share_that_fits(
    entries: impl ExactSizeIterator<Item = usize> + Clone,
    actual: usize,
    limit: usize,
) -> usize {
    let total: u64 = entries.clone().map(|weight| weight as u64).sum();
    let mut left = total * limit as u64 / actual as u64;
    let fitting = entries.map_while(|weight| {
        left = left.checked_sub(weight as u64)?;
        Some(())
    });
    fitting.count()
}
