//! The states that a client keeps of one value, to build baselines from.
//!
//! The encoder never goes back to an older base. So once it has been seen to build on a state, only
//! the few before it that can be guides are still needed.

use std::collections::VecDeque;
use std::mem;

use arrayvec::ArrayVec;
use derive_where::derive_where;
use tickwire_delta::internal::Rebuilder;
use tickwire_delta::{BitReader, Delta, Quantized, View};
use tickwire_game::Tick;
use tickwire_game::internal::prefetch;

use crate::lane::PacketError;
use crate::lane::format::{HISTORY, Identity};
use crate::lane::guides::{self, CANDIDATES, GUIDES};
use crate::lane::header::Header;
use crate::version::Status;

/// How many packets for one value may overtake another before its baseline is dropped.
const REORDER_SLACK: usize = 4;

/// A history that grew beyond this, while acknowledgements were being lost, shrinks again.
const USUAL_LENGTH: usize = 24;

/// The received states of one value that the encoder may still build on.
#[derive_where(Default)]
pub(super) struct History<T: Delta> {
    /// By rising number. Those numbered 0 are spare room.
    states: VecDeque<Kept<T>>,
    /// The newest baseline that the encoder has used, as of each of the last few states, oldest
    /// first. The encoder never goes back to an older one, but packets in flight can.
    bases: [u64; REORDER_SLACK + 1],
    /// The number and tick of the newest dropped state that could have been a guide.
    dropped: (u64, Tick),
}

/// Room to build baselines: public ones, and others. A public one would take away the room for
/// private fields.
#[derive_where(Default)]
pub(super) struct Rebuilders<T: Delta>([Rebuilder<T>; 2]);

impl<T: Delta> Rebuilders<T> {
    pub(super) fn of(&mut self, view: View) -> &mut Rebuilder<T> {
        &mut self.0[usize::from(view != View::Public)]
    }
}

/// The states that a delta is coded from: its base, and then its guides.
pub(super) type Basis<'a, T> = ArrayVec<&'a State<T>, { GUIDES + 1 }>;

/// States are large and rarely in cache, so they stay where they were decoded, and a search reads
/// only this.
struct Kept<T: Delta> {
    number: u64,
    tick: Tick,
    /// It came in a packet, and in time, so it can be a guide.
    is_timely: bool,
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
    /// The packet with which the encoder last started anew. Nothing older is a guide.
    first: u64,
    pub(super) identity: Identity,
    pub(super) status: Status,
    pub(super) value: Quantized<T>,
}

impl<T: Delta> History<T> {
    pub(super) fn clear(&mut self) {
        (self.states.iter_mut()).for_each(|kept| (kept.number, kept.is_timely) = (0, false));
        (self.bases, self.dropped) = Default::default();
    }

    /// The state that packet `number` brought and, for a delta to the tick `guided`, its guides.
    #[inline]
    pub(super) fn basis(
        &self,
        number: u64,
        guided: Option<Tick>,
    ) -> Result<Basis<'_, T>, PacketError> {
        let mut earlier = self.states.iter().rev();
        let base = earlier.find(|kept| kept.number == number);
        let base = &*base.filter(|_| number > 0).ok_or(PacketError::Late)?.state;
        let mut basis = Basis::from_iter([base]);
        if let Some(now) = guided {
            let (dropped, tick) = self.dropped;
            let held =
                earlier.take_while(|kept| kept.number >= base.first && kept.number > dropped);
            let held = held.filter(|kept| kept.is_timely);
            let held = held.map(|kept| (kept.tick, Some(&*kept.state)));
            let gone = (dropped >= base.first).then_some((tick, None));
            basis
                .extend(guides::choose(base.tick, now, held.chain(gone)).ok_or(PacketError::Late)?);
        }
        Ok(basis)
    }

    #[inline]
    pub(super) fn prefetch_list(&self) {
        let (front, back) = self.states.as_slices();
        prefetch::whole(front);
        prefetch::whole(back);
    }

    /// Prefetches the state that packet `number` brought, and its likely guides.
    #[inline]
    pub(super) fn prefetch_states(&self, number: u64, stride: usize) {
        let earlier = self
            .states
            .iter()
            .rev()
            .skip_while(|kept| kept.number > number);
        (earlier.step_by(stride).take(GUIDES + 1)).for_each(|kept| prefetch::whole(&*kept.state));
    }

    /// Takes `state`, leaving spare room in its place.
    #[inline]
    pub(super) fn keep(&mut self, state: &mut Box<State<T>>, is_timely: bool) {
        let base = self.bases[REORDER_SLACK].max(state.base);
        self.bases.copy_within(1.., 0);
        self.bases[REORDER_SLACK] = base;

        let obsolete = self.obsolete();
        if obsolete > 1 && self.states.len() > USUAL_LENGTH {
            self.drop(0);
        }
        let spare = if obsolete > 0 {
            self.drop(0)
        } else if self.states.len() == HISTORY {
            self.drop(usize::from(self.states[0].number == base))
        } else {
            None
        };
        let state = Kept {
            number: state.number,
            tick: state.tick,
            is_timely,
            state: mem::replace(state, spare.unwrap_or_default()),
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

    /// How many of the oldest states no delta can use any more.
    #[inline]
    fn obsolete(&self) -> usize {
        let (mut previous, mut candidates) = (None, 0);
        let mut earlier = self.states.iter().enumerate().rev();
        let last = earlier.find(|(_, kept)| {
            if kept.number >= self.bases[0].max(1) {
                previous = Some(kept.tick);
            } else if kept.is_timely && previous.replace(kept.tick) != Some(kept.tick) {
                candidates += 1;
            }
            kept.number == 0 || candidates == CANDIDATES
        });
        last.map_or(0, |(nth, kept)| nth + usize::from(kept.number == 0))
    }

    fn drop(&mut self, nth: usize) -> Option<Box<State<T>>> {
        let kept = self.states.remove(nth)?;
        if kept.is_timely {
            self.dropped = self.dropped.max((kept.number, kept.tick));
        }
        Some(kept.state)
    }
}

impl<T: Delta> State<T> {
    /// Reads a whole state, from its status on.
    pub(super) fn read_whole(
        &mut self,
        header: &Header,
        identity: Identity,
        room: &mut Rebuilders<T>,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        (self.number, self.tick, self.base) = (header.number, header.tick, 0);
        (self.identity, self.status) = (identity, Status::read(Status::default(), input)?);
        self.first = header.number.saturating_sub(input.read_gamma(0)?).max(1);
        Ok(room
            .of(identity.view)
            .read(&mut self.value, identity.view, &[], input)?)
    }

    /// Reads a delta, after its status if `has_status`.
    #[inline]
    pub(super) fn read_delta(
        &mut self,
        header: &Header,
        (basis, has_status): (&Basis<'_, T>, bool),
        room: &mut Rebuilders<T>,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        let base = basis[0];
        (self.number, self.tick, self.base) = (header.number, header.tick, base.number);
        (self.identity, self.status, self.first) = (base.identity, base.status, base.first);
        if has_status {
            self.status = Status::read(base.status, input)?;
        }
        let mut next = header.tick;
        let aged = basis.iter().map(|state| {
            (
                &state.value,
                state
                    .status
                    .age(state.tick, mem::replace(&mut next, state.tick)),
            )
        });
        let mut earlier = ArrayVec::<_, { GUIDES + 1 }>::from_iter(aged);
        earlier.reverse();
        let view = base.identity.view;
        Ok(room.of(view).read(&mut self.value, view, &earlier, input)?)
    }
}
