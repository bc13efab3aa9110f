//! The baselines that a client keeps of one value.
//!
//! A state may be dropped once the encoder has been seen to build on a newer one, since it never goes
//! back. Until then any acknowledged state may yet be named.

use std::collections::VecDeque;
use std::mem;

use derive_where::derive_where;
use tickwire_delta::{Baseline, BitReader, Delta};
use tickwire_game::Tick;
use tickwire_game::internal::prefetch;

use crate::lane::PacketError;
use crate::lane::format::{HISTORY, Identity};
use crate::lane::header::Header;
use crate::version::Status;

/// How many packets for one value may overtake another before its baseline is dropped.
const REORDER_SLACK: usize = 4;

/// A history that grew beyond this, while acknowledgements were being lost, shrinks again.
const USUAL_LENGTH: usize = 16;

/// The received states of one value that the encoder may still build on.
#[derive_where(Default)]
pub(super) struct History<T: Delta> {
    /// By rising number. Those numbered 0 are spare room.
    states: VecDeque<Kept<T>>,
    /// The newest baseline that the encoder has used, as of each of the last few states, oldest
    /// first. The encoder never goes back to an older one, but packets in flight can.
    bases: [u64; REORDER_SLACK + 1],
}

/// States are large and rarely in cache, so they stay where they were decoded, and a search reads
/// only this.
struct Kept<T: Delta> {
    number: u64,
    state: Box<State<T>>,
}

/// One decoded state.
#[derive_where(Default)]
pub(super) struct State<T: Delta> {
    /// The packet that brought it.
    pub(super) number: u64,
    pub(super) tick: Tick,
    /// The packet of its baseline; 0 without one.
    base: u64,
    pub(super) identity: Identity,
    pub(super) status: Status,
    pub(super) baseline: Baseline<T>,
}

impl<T: Delta> History<T> {
    pub(super) fn clear(&mut self) {
        self.states.iter_mut().for_each(|kept| kept.number = 0);
        self.bases = [0; REORDER_SLACK + 1];
    }

    #[inline]
    pub(super) fn find(&self, number: u64) -> Result<&State<T>, PacketError> {
        let found = self.states.iter().rfind(|kept| kept.number == number);
        let found = found.filter(|_| number > 0).ok_or(PacketError::Late)?;
        Ok(&found.state)
    }

    #[inline]
    pub(super) fn prefetch_list(&self) {
        let (front, back) = self.states.as_slices();
        prefetch::whole(front);
        prefetch::whole(back);
    }

    /// Prefetches the state that packet `number` brought.
    #[inline]
    pub(super) fn prefetch_state(&self, number: u64) {
        if let Ok(state) = self.find(number) {
            prefetch::whole(state);
        }
    }

    /// Takes `state`, leaving spare room in its place.
    #[inline]
    pub(super) fn keep(&mut self, state: &mut Box<State<T>>) {
        let base = self.bases[REORDER_SLACK].max(state.base);
        self.bases.copy_within(1.., 0);
        self.bases[REORDER_SLACK] = base;

        let needed = self.bases[0].max(1);
        let obsolete = |old: Option<&Kept<T>>| old.is_some_and(|old| old.number < needed);
        let spare = if obsolete(self.states.front()) {
            if self.states.len() > USUAL_LENGTH && obsolete(self.states.get(1)) {
                self.states.pop_front();
            }
            self.states.pop_front()
        } else if self.states.len() == HISTORY {
            self.states
                .remove(usize::from(self.states[0].number == base))
        } else {
            None
        };
        let state = Kept {
            number: state.number,
            state: mem::replace(state, spare.map(|kept| kept.state).unwrap_or_default()),
        };
        if self
            .states
            .back()
            .is_none_or(|last| last.number < state.number)
        {
            self.states.push_back(state);
        } else {
            let place = self.states.partition_point(|old| old.number < state.number);
            self.states.insert(place, state);
        }
    }
}

impl<T: Delta> State<T> {
    pub(super) fn read_whole(
        &mut self,
        header: &Header,
        identity: Identity,
        status: Status,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        (self.number, self.tick, self.base) = (header.number, header.tick, 0);
        (self.identity, self.status) = (identity, status);
        Ok(self.baseline.read(identity.view, None, input)?)
    }

    /// Reads a delta, after its status if `has_status`.
    #[inline]
    pub(super) fn read_delta(
        &mut self,
        header: &Header,
        base: &Self,
        has_status: bool,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        (self.number, self.tick, self.base) = (header.number, header.tick, base.number);
        (self.identity, self.status) = (base.identity, base.status);
        if has_status {
            self.status = Status::read(base.status, input)?;
        }
        let age = base.status.age(base.tick, header.tick);
        Ok(self
            .baseline
            .read(base.identity.view, Some((&base.baseline, age)), input)?)
    }
}
