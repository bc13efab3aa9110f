use std::mem;

use tickwire_delta::{Baseline, BitReader, Delta};
use tickwire_game::Tick;

use crate::lane::PacketError;
use crate::lane::format::{HISTORY, Identity, Status};
use crate::lane::header::Header;

/// How many packets for one value may overtake another before its baseline is dropped.
const REORDER_SLACK: usize = 4;

/// The received states of one value that the encoder may still build on.
pub(super) struct History<T: Delta> {
    /// The first `live` are in use, in no order. The rest are spare room.
    states: Vec<State<T>>,
    live: usize,
    /// The newest baseline that the encoder has used, as of each of the last few states, oldest
    /// first. The encoder never goes back to an older one, but packets in flight can.
    bases: [u64; REORDER_SLACK + 1],
}

/// One decoded state.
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
    pub(super) fn new() -> Self {
        Self {
            states: Vec::new(),
            live: 0,
            bases: [0; REORDER_SLACK + 1],
        }
    }

    pub(super) fn clear(&mut self) {
        self.live = 0;
        self.bases = [0; REORDER_SLACK + 1];
    }

    #[inline]
    pub(super) fn find(&self, number: u64) -> Result<&State<T>, PacketError> {
        let mut states = self.states[..self.live].iter();
        states
            .find(|state| state.number == number)
            .ok_or(PacketError::Late)
    }

    /// Takes `state`, leaving spare room in its place.
    #[inline]
    pub(super) fn keep(&mut self, state: &mut State<T>) {
        let base = self.bases[REORDER_SLACK].max(state.base);
        self.bases.copy_within(1.., 0);
        self.bases[REORDER_SLACK] = base;

        let needed = self.bases[0];
        let live = &self.states[..self.live];
        let evictable = live
            .iter()
            .enumerate()
            .filter(|(_, old)| old.number != base);
        let place = match evictable.min_by_key(|(_, old)| old.number) {
            Some((nth, old)) if old.number < needed || self.live == HISTORY => nth,
            _ => {
                if self.live == self.states.len() {
                    self.states.push(State::default());
                }
                self.live += 1;
                self.live - 1
            }
        };
        mem::swap(&mut self.states[place], state);
        // After a gap in the acknowledgements, shrink back by one with each state.
        if let Some(nth) = self.states[..self.live]
            .iter()
            .position(|old| old.number < needed)
        {
            self.live -= 1;
            self.states.swap(nth, self.live);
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

impl<T: Delta> Default for State<T> {
    fn default() -> Self {
        Self {
            number: 0,
            tick: Tick(0),
            base: 0,
            identity: Identity::NONE,
            status: Status::default(),
            baseline: Baseline::default(),
        }
    }
}
