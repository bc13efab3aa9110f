//! A value as some clients should have it, and what it was at the last few captures.
//!
//! Every client's baseline is built from these states, so nobody has a copy of its own. Encoders
//! say how far back they look, and older states are dropped: a value that nobody is sent keeps
//! almost none.
//!
//! A state is kept as the bits of its whole value. That is a tenth of its size in any other form and
//! has no pointers, so reading it again costs less than fetching a larger one from memory.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::mem;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

use derive_where::derive_where;
use smallvec::SmallVec;
use tickwire_delta::internal::{read_whole, write_whole};
use tickwire_delta::{BitReader, BitWriter, ComponentTable, Delta, Quantized, View};
use tickwire_game::Tick;
use tickwire_game::internal::prefetch;

use crate::spans::copy_bits;

/// The most captures for which a state is kept after it was replaced, unless it is pinned.
pub(crate) const MAX_DEPTH: u64 = 60;

/// The fewest. A client that knew a value at rest has this long to ask for it.
const MIN_DEPTH: u8 = 3;

/// Kept beyond what was asked for, since a lost packet makes the next request reach further.
const MARGIN: u64 = 4;

/// The depth falls by one in this many captures, unless it is asked for again.
const DECAY_INTERVAL: u64 = 4;

/// For how many captures a pin holds. A client may be left out of some.
const PIN_LEASE: u64 = 16;

/// One capture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Moment {
    /// Counts captures from 1.
    pub(crate) number: u64,
    pub(crate) tick: Tick,
}

/// The newest capture, and the ticks of those that baselines may be built from.
#[derive(Debug)]
pub(crate) struct Ticks {
    now: Moment,
    recent: [Tick; 64],
}

impl Ticks {
    pub(crate) fn new(start: Tick) -> Self {
        Self {
            now: Moment {
                number: 0,
                tick: start,
            },
            recent: [start; 64],
        }
    }

    pub(crate) fn push(&mut self, now: Moment) {
        self.now = now;
        self.recent[now.number as usize % 64] = now.tick;
    }

    pub(crate) fn now(&self) -> Moment {
        self.now
    }

    /// The tick of one of the last [`MAX_DEPTH`] captures.
    #[inline]
    pub(crate) fn of(&self, capture: u64) -> Tick {
        self.recent[capture as usize % 64]
    }
}

/// What a packet says about an entity besides its value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Status {
    pub(crate) resting: bool,
    pub(crate) teleports: u8,
}

/// What every encoder reads comes first, and the values last.
#[repr(C)]
#[derive_where(Default)]
pub(crate) struct Version<T> {
    pub(crate) view: View,
    pub(crate) status: Status,
    /// For how many captures encoders want replaced states kept.
    depth: AtomicU8,
    /// The last capture at which the value or its status changed. Clients are compared by this,
    /// never by value: one that acknowledged A may be showing the B that came between two As.
    pub(crate) changed: u64,
    /// Oldest first.
    past: VecDeque<State>,
    present: State,
    value: PhantomData<fn() -> T>,
}

#[repr(C)]
#[derive(Default)]
struct State {
    since: Moment,
    /// The capture that replaced it, or 0.
    until: u64,
    /// It is kept up to this capture, however old.
    pinned: AtomicU64,
    teleports: u8,
    view: View,
    /// How many bits of the last byte are not the value's.
    padding: u8,
    bytes: SmallVec<[u8; 48]>,
}

/// A value as a client got it from one capture.
#[derive_where(Clone, Copy)]
pub(crate) struct Sample<'a, T> {
    state: &'a State,
    pub(crate) status: Status,
    value: PhantomData<fn() -> T>,
}

/// Room to quantize values in.
#[derive_where(Default)]
pub(crate) struct Quantizer<T: Delta> {
    values: ByView<Quantized<T>>,
    bits: BitWriter,
}

/// A buffer for each view. One for all would lose its room for private fields again and again.
#[derive(Default)]
pub(crate) struct ByView<T>([T; 4]);

impl<T> ByView<T> {
    #[inline]
    pub(crate) fn of(&mut self, view: View) -> &mut T {
        &mut self.0[view as usize]
    }
}

impl<T: Delta> Sample<'_, T> {
    /// When it took this value. Unless it is resting, that is the capture's tick.
    pub(crate) fn since(self) -> Tick {
        self.state.since.tick
    }

    /// `None` for a value that no client could read either.
    #[inline]
    pub(crate) fn read(self, out: &mut Quantized<T>, table: Option<&ComponentTable>) -> Option<()> {
        let bits = &mut BitReader::new(&self.state.bytes).with_components(table);
        read_whole(out, self.state.view, bits).ok()
    }

    pub(crate) fn write_whole(self, out: &mut BitWriter) {
        let State { bytes, padding, .. } = self.state;
        copy_bits(bytes, bytes.len() * 8 - usize::from(*padding), out);
    }
}

impl<T: Delta> Quantizer<T> {
    #[inline]
    fn whole(&mut self, value: &T, view: View) -> &BitWriter {
        let quantized = self.values.of(view);
        quantized.set(value, view);
        self.bits.clear();
        write_whole(quantized, &mut self.bits);
        &self.bits
    }
}

/// What a capture finds of a value.
#[derive_where(Clone, Copy)]
pub(crate) struct Finding<'a, T> {
    pub(crate) value: &'a T,
    pub(crate) view: View,
    pub(crate) teleports: u8,
    /// It may have changed since the last capture.
    pub(crate) is_touched: bool,
    /// It is another entity's, or for other clients.
    pub(crate) is_new: bool,
}

impl<T: Delta> Version<T> {
    /// A value that every client has from the start.
    pub(crate) fn known(value: &T) -> Self {
        let mut version = Self::default();
        (version.present).set(Quantizer::default().whole(value, version.view));
        version
    }

    pub(crate) fn present(&self) -> Sample<'_, T> {
        Sample {
            state: &self.present,
            status: self.status,
            value: PhantomData,
        }
    }

    /// Starts loading what the next update will write.
    #[inline]
    pub(crate) fn prefetch_oldest(&self) {
        self.past.front().into_iter().for_each(prefetch::whole);
    }

    /// Starts loading the states that a delta is usually built from.
    #[inline]
    pub(crate) fn prefetch_recent(&self) {
        prefetch::whole(&self.present);
        self.past.iter().rev().take(6).for_each(prefetch::whole);
    }

    /// Moves on to a capture. It may be left out of those that find it untouched and
    /// [settled](Self::is_settled).
    #[inline]
    pub(crate) fn update(&mut self, found: Finding<'_, T>, now: Moment, room: &mut Quantizer<T>) {
        let is_new = mem::replace(&mut self.view, found.view) != found.view || found.is_new;
        let has_jumped = is_new || found.teleports != self.present.teleports;
        let bits = (has_jumped || found.is_touched).then(|| room.whole(found.value, found.view));
        let bits = bits.filter(|bits| has_jumped || bits.as_bytes() != &self.present.bytes[..]);
        let moved = bits.is_some();
        let depth = self.depth.get_mut();
        *depth = depth.saturating_sub(now.number.is_multiple_of(DECAY_INTERVAL).into());
        if let Some(bits) = bits {
            self.retire(now);
            let present = &mut self.present;
            (present.since, present.teleports, present.view) = (now, found.teleports, found.view);
            present.set(bits);
        } else if now.number - self.present.since.number > MAX_DEPTH
            && !self.past.iter().any(|state| state.is_pinned(now))
        {
            self.past = VecDeque::new();
        }
        let status = Status {
            resting: !moved,
            teleports: found.teleports,
        };
        if mem::replace(&mut self.status, status) != status || moved {
            self.changed = now.number;
        }
    }

    /// As [`update`](Self::update) for the global state, whose coming to rest is no news.
    pub(crate) fn update_global(
        &mut self,
        value: &T,
        is_touched: bool,
        now: Moment,
        room: &mut Quantizer<T>,
    ) {
        let found = Finding {
            value,
            view: View::Public,
            teleports: 0,
            is_touched,
            is_new: false,
        };
        self.update(found, now, room);
        self.changed = self.present.since.number;
    }

    /// Whether a capture that finds it untouched would change nothing.
    pub(crate) fn is_settled(&self) -> bool {
        self.status.resting && self.past.capacity() == 0
    }

    /// Moves the present state to the past, and leaves a buffer in its place.
    #[inline]
    fn retire(&mut self, now: Moment) {
        if self.present.since.number == 0 {
            return;
        }
        let depth = u64::from(MIN_DEPTH.max(*self.depth.get_mut()));
        let is_expired = |it: &State| it.until + depth <= now.number && !it.is_pinned(now);
        let mut unpinned = self.past.iter().position(|it| !it.is_pinned(now));
        match unpinned.take_if(|nth| is_expired(&self.past[*nth])) {
            Some(nth) => {
                // The oldest makes room, by way of the front.
                (0..nth).rev().for_each(|nth| self.past.swap(nth, nth + 1));
                let is_long = self.past.len() as u64 > depth + MARGIN;
                if is_long && self.past.get(nth + 1).is_some_and(is_expired) {
                    self.past.remove(nth + 1);
                    self.past.shrink_to_fit();
                }
                self.past.rotate_left(1);
            }
            None => {
                self.past.reserve_exact(1);
                self.past.push_back(State::default());
            }
        }
        if let Some(last) = self.past.back_mut() {
            mem::swap(last, &mut self.present);
            (last.until, *last.pinned.get_mut()) = (now.number, 0);
            self.present.until = 0;
        }
    }

    /// What was sent of it at a capture, if that is still known. It may have been another entity's.
    #[inline]
    pub(crate) fn at(&self, capture: u64) -> Option<Sample<'_, T>> {
        let state = self.find(capture)?;
        Some(Sample {
            state,
            status: Status {
                resting: state.since.number < capture,
                teleports: state.teleports,
            },
            value: PhantomData,
        })
    }

    /// Asks that the value at `capture` stays known for now, with those since if they are not many.
    #[inline]
    pub(crate) fn keep(&self, capture: u64, now: u64) {
        if now - capture + MARGIN <= u64::from(self.depth.load(Ordering::Relaxed)) {
            return;
        }
        // A value that rested for long is old, but was replaced only lately.
        let until = match self.find(capture) {
            Some(state) if state.until == 0 => now,
            Some(state) => state.until,
            None => capture,
        };
        match now - until + MARGIN {
            depth @ ..=MAX_DEPTH => _ = self.depth.fetch_max(depth as u8, Ordering::Relaxed),
            _ => self.pin(capture, now),
        }
    }

    /// Asks that the value at `capture` stays known for now, by itself.
    pub(crate) fn pin(&self, capture: u64, now: u64) {
        // The present one is asked for again before it can expire.
        if let Some(state) = self.find(capture).filter(|state| state.until != 0) {
            state.pinned.store(now + PIN_LEASE, Ordering::Relaxed);
        }
    }

    #[inline]
    fn find(&self, capture: u64) -> Option<&State> {
        if (1..=capture).contains(&self.present.since.number) {
            return Some(&self.present);
        }
        // A value that moves has a state for each capture.
        let back = usize::try_from(self.present.since.number.saturating_sub(capture)).ok();
        let guess = back.and_then(|back| self.past.get(self.past.len().checked_sub(back)?));
        let guess = guess.filter(|it| it.since.number == capture);
        let state = guess.or_else(|| self.past.iter().rfind(|it| it.since.number <= capture))?;
        (capture < state.until).then_some(state)
    }
}

impl State {
    #[inline]
    fn set(&mut self, bits: &BitWriter) {
        self.bytes.clear();
        self.bytes.extend_from_slice(bits.as_bytes());
        if self.bytes.capacity() > 4 * self.bytes.len() + 256 {
            self.bytes.shrink_to_fit();
        }
        self.padding = (bits.bit_len().wrapping_neg() % 8) as u8;
    }

    fn is_pinned(&self, now: Moment) -> bool {
        self.pinned.load(Ordering::Relaxed) >= now.number
    }
}
