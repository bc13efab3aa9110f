//! A value as some clients should have it, and what it was at the last few captures.
//!
//! Every client's baseline is built from these states, so nobody has a copy of its own. Encoders
//! say how far back they look, and older states are dropped: a value that nobody is sent keeps
//! almost none.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

use derive_where::derive_where;
use tickwire_delta::{Delta, Quantized, View};
use tickwire_game::Tick;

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
pub(crate) struct Version<T: Delta> {
    pub(crate) view: View,
    pub(crate) status: Status,
    /// For how many captures encoders want replaced states kept.
    depth: AtomicU8,
    /// The last capture at which the value or its status changed. Clients are compared by this,
    /// never by value: one that acknowledged A may be showing the B that came between two As.
    pub(crate) changed: u64,
    /// Oldest first.
    past: VecDeque<State<T>>,
    present: State<T>,
}

#[repr(C)]
#[derive_where(Default)]
struct State<T: Delta> {
    since: Moment,
    /// The capture that replaced it, or 0.
    until: u64,
    /// It is kept up to this capture, however old.
    pinned: AtomicU64,
    teleports: u8,
    value: Quantized<T>,
}

/// A value as a client got it from one capture.
#[derive_where(Clone, Copy)]
pub(crate) struct Sample<'a, T: Delta> {
    pub(crate) value: &'a Quantized<T>,
    pub(crate) status: Status,
    /// When it took this value. Unless it is resting, that is the capture's tick.
    pub(crate) since: Tick,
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
        version.present.value.set(value, version.view);
        version
    }

    pub(crate) fn value(&self) -> &Quantized<T> {
        &self.present.value
    }

    /// Moves on to a capture. It may be left out of those that find it untouched and
    /// [settled](Self::is_settled). `spare` is a buffer.
    #[inline]
    pub(crate) fn update(&mut self, found: Finding<'_, T>, now: Moment, spare: &mut Quantized<T>) {
        let is_new = mem::replace(&mut self.view, found.view) != found.view || found.is_new;
        let mut moved = is_new || found.teleports != self.present.teleports;
        if moved || found.is_touched {
            spare.set(found.value, found.view);
            moved |= *spare != self.present.value;
        }
        let depth = self.depth.get_mut();
        *depth = depth.saturating_sub(now.number.is_multiple_of(DECAY_INTERVAL).into());
        if moved {
            self.replace(spare, now);
            (self.present.since, self.present.teleports) = (now, found.teleports);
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
        spare: &mut Quantized<T>,
    ) {
        let found = Finding {
            value,
            view: View::Public,
            teleports: 0,
            is_touched,
            is_new: false,
        };
        self.update(found, now, spare);
        self.changed = self.present.since.number;
    }

    /// Whether a capture that finds it untouched would change nothing.
    pub(crate) fn is_settled(&self) -> bool {
        self.status.resting && self.past.capacity() == 0
    }

    /// Makes `spare` the present value, and leaves a buffer in its place.
    #[inline]
    fn replace(&mut self, spare: &mut Quantized<T>, now: Moment) {
        mem::swap(spare, &mut self.present.value);
        if self.present.since.number == 0 {
            return;
        }
        let depth = u64::from(MIN_DEPTH.max(*self.depth.get_mut()));
        let is_expired = |it: &State<T>| it.until + depth <= now.number && !it.is_pinned(now);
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
            (last.since, last.teleports) = (self.present.since, self.present.teleports);
            (last.until, *last.pinned.get_mut()) = (now.number, 0);
            mem::swap(&mut last.value, spare);
        }
    }

    /// What was sent of it at a capture, if that is still known. It may have been another entity's.
    #[inline]
    pub(crate) fn at(&self, capture: u64) -> Option<Sample<'_, T>> {
        let state = self.find(capture)?;
        Some(Sample {
            value: &state.value,
            status: Status {
                resting: state.since.number < capture,
                teleports: state.teleports,
            },
            since: state.since.tick,
        })
    }

    /// Asks that the value at `capture` stays known for now, with those since if they are not many.
    #[inline]
    pub(crate) fn keep(&self, capture: u64, now: u64) {
        if now - capture + MARGIN <= self.depth.load(Ordering::Relaxed).into() {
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
    fn find(&self, capture: u64) -> Option<&State<T>> {
        if (1..=capture).contains(&self.present.since.number) {
            return Some(&self.present);
        }
        let state = self.past.iter().rfind(|it| it.since.number <= capture)?;
        (capture < state.until).then_some(state)
    }
}

impl<T: Delta> State<T> {
    fn is_pinned(&self, now: Moment) -> bool {
        self.pinned.load(Ordering::Relaxed) >= now.number
    }
}
