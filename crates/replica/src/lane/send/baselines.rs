//! The baseline of one value for one client, and the sent states that may become it.
//!
//! The baseline only moves forward, and only to a state that the client has acknowledged and is sure
//! to hold still. One buffer is always free for the next draft.

use derive_where::derive_where;
use tickwire_delta::{Baseline, BitWriter, Delta, Quantized, SizeReport};
use tickwire_game::Tick;
use tickwire_game::internal::prefetch;

use super::log::{Delivery, SentLog};
use crate::lane::format::HISTORY;
use crate::version::{Status, Version};

/// A bit for each state that a value may have: its baseline, a draft, and six that are
/// unacknowledged. Further ones are sent, but cannot become baselines, so a long round trip costs
/// some compression and no memory.
const ALL_USED: u16 = (1 << 8) - 1;

/// A baseline, a draft and one that is unacknowledged.
const USUAL_STATES: usize = 3;

/// Room for this many is made as soon as it is needed.
const READY_STATES: usize = 5;

/// Beyond those, room for one more is made every this many sends. A long round trip soon has all
/// that it needs, and a moment's delay takes none.
const GROWTH_INTERVAL: u16 = 8;

/// How many sends lie between two checks for room that a spell of delay has left behind.
const SHRINK_INTERVAL: u16 = 128;

/// A state may become the baseline only while the decoder is sure to have it still.
const MAX_SENDS_SINCE: u16 = HISTORY as u16 - 4;

/// The states of one value that have been sent to one client.
#[derive_where(Default)]
pub(super) struct Baselines<T: Delta> {
    /// The baseline, the pending states and spare room, in no order.
    states: Vec<Sent<T>>,
    /// The newest acknowledged state.
    base: Option<u8>,
    /// Its capture, or 0. With this here, an idle value's states are never read.
    base_capture: u64,
    /// A bit for each state that awaits its acknowledgement.
    pending: u16,
    /// Wraps.
    sends: u16,
    /// If a state is on its way over the reliable stream, how many the client will then have had.
    oversized: Option<u32>,
}

#[repr(C)]
struct Sent<T: Delta> {
    record: SendRecord,
    baseline: Baseline<T>,
}

/// When and how a state was sent.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SendRecord {
    pub(super) number: u64,
    pub(super) route: Route,
    pub(super) tick: Tick,
    pub(super) capture: u64,
    pub(super) status: Status,
    /// Filled in by [`Baselines::commit`].
    pub(super) nth_send: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// At this position among its packet's entities.
    Packet(u16),
    /// Over the reliable stream, as it was too large for a packet.
    Reliable,
}

impl Default for Route {
    fn default() -> Self {
        Self::Packet(0)
    }
}

impl<T: Delta> Baselines<T> {
    /// Forgets every state, so that the next one is sent whole.
    pub(super) fn reset(&mut self) {
        (self.base, self.base_capture) = (None, 0);
        (self.pending, self.oversized) = (0, None);
    }

    /// Prefetches what [`Self::settle`] reads.
    #[inline]
    pub(super) fn prefetch_records(&self) {
        if self.pending != 0 {
            let used = (0..)
                .zip(&self.states)
                .filter(|(nth, _)| self.used() >> nth & 1 == 1);
            used.for_each(|(_, state): (u32, _)| prefetch::whole(&state.record));
        }
    }

    /// Prefetches what [`Self::draft`] reads and writes.
    #[inline]
    pub(super) fn prefetch_draft(&self) {
        let needed = self.base.map(usize::from).into_iter().chain([self.spare()]);
        needed
            .filter_map(|nth| self.states.get(nth))
            .for_each(prefetch::whole);
    }

    /// Takes in the acknowledgements so far. `false` while an oversized state is on its way,
    /// which nothing may overtake.
    #[inline]
    pub(super) fn settle(&mut self, log: &SentLog) -> bool {
        self.oversized
            .take_if(|oversized| *oversized <= log.oversized_acked);
        if self.oversized.is_some() {
            return false;
        }
        let mut unvisited = self.pending;
        while unvisited != 0 {
            let nth = unvisited.trailing_zeros() as u8;
            unvisited &= unvisited - 1;
            let state = &self.states[usize::from(nth)];
            let delivery = match state.record.route {
                Route::Reliable => Delivery::Acked,
                _ if self.sends.wrapping_sub(state.record.nth_send) > MAX_SENDS_SINCE => {
                    Delivery::Lost
                }
                Route::Packet(_) => log.delivery(state.record.number),
            };
            if delivery != Delivery::InFlight {
                self.pending &= !(1 << nth);
            }
            if delivery == Delivery::Acked
                && self.base().is_none_or(|b| b.number < state.record.number)
            {
                (self.base, self.base_capture) = (Some(nth), state.record.capture);
            }
        }
        true
    }

    #[inline]
    pub(super) fn base(&self) -> Option<&SendRecord> {
        Some(&self.states[usize::from(self.base?)].record)
    }

    /// The newest state that the client is known to have.
    pub(super) fn acknowledged(&self) -> Option<(&SendRecord, &Baseline<T>)> {
        let state = &self.states[usize::from(self.base?)];
        Some((&state.record, &state.baseline))
    }

    /// Whether the client is known to have this version.
    #[inline]
    pub(super) fn is_current(&self, version: &Version<T>) -> bool {
        self.base_capture >= version.changed
    }

    /// Writes `version`, against the baseline if `delta`. Nothing changes unless
    /// [`Self::commit`] follows.
    #[inline]
    pub(super) fn draft(
        &mut self,
        value: &Quantized<T>,
        tick: Tick,
        delta: bool,
        out: &mut BitWriter,
        report: Option<&mut SizeReport>,
    ) {
        let spare = self.spare();
        if spare == self.states.len() {
            self.states
                .reserve_exact(if spare == 0 { USUAL_STATES } else { 1 });
            self.states.push(Sent {
                record: SendRecord::default(),
                baseline: Baseline::default(),
            });
        }
        let base = self.base.filter(|_| delta).map(usize::from);
        let (next, base) = match base.map(|base| self.states.get_disjoint_mut([spare, base])) {
            Some(Ok([next, base])) => {
                let age = base.record.status.age(base.record.tick, tick);
                (next, Some((&base.baseline, age)))
            }
            _ => (&mut self.states[spare], None),
        };
        match report {
            None => next.baseline.write(value, base, out),
            Some(report) => next.baseline.write_measured(value, base, out, report),
        }
    }

    /// Notes that the last draft was sent.
    #[inline]
    pub(super) fn commit(&mut self, mut record: SendRecord, log: &SentLog) {
        let spare = self.spare();
        self.sends = self.sends.wrapping_add(1);
        record.nth_send = self.sends;
        if record.route == Route::Reliable {
            (self.pending, self.oversized) = (0, Some(log.oversized_sent));
        }
        // The last of the states stays free for drafts.
        let used = self.used() | 1 << spare;
        let has_room = (used.trailing_ones() as usize) < self.states.len().max(READY_STATES);
        if has_room || (used != ALL_USED && self.sends.is_multiple_of(GROWTH_INTERVAL)) {
            self.pending |= 1 << spare;
            self.states[spare].record = record;
        }
        if self.sends.is_multiple_of(SHRINK_INTERVAL) {
            self.shrink();
        }
    }

    #[cold]
    fn shrink(&mut self) {
        let in_use = (u16::BITS - self.used().leading_zeros()) as usize;
        let roomy = in_use.max(USUAL_STATES) + 1;
        if self.states.len() > roomy + 1 {
            self.states.truncate(roomy);
            self.states.shrink_to_fit();
        }
    }

    fn spare(&self) -> usize {
        self.used().trailing_ones() as usize
    }

    fn used(&self) -> u16 {
        self.pending | self.base.map_or(0, |base| 1 << base)
    }
}
