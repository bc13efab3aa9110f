//! Encoded work that clients share.
//!
//! What a value is coded as depends only on the baseline that it is coded against. Clients that
//! acknowledge alike soon hold equal baselines, so each is kept once and each delta is made once.
//! This is a pure cache: the bits are the same whoever asks first, from whichever thread.

use std::sync::{Arc, Mutex, PoisonError};

use tickwire_delta::{Baseline, Delta, Quantized};
use tickwire_game::Tick;

use super::format::Status;
use super::spans::{Span, Spans};

/// The most codings of one capture that are searched. Further ones are made and not shared.
const MAX_CODINGS: usize = 32;

/// The ways in which one value has been coded since its last capture.
pub(crate) struct Codings<T: Delta>(Mutex<Cache<T>>);

/// A value as the clients that received it hold it.
pub(super) struct Held<T: Delta> {
    pub(super) origin: Origin,
    pub(super) baseline: Baseline<T>,
}

/// The capture that a state comes from.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Origin {
    pub(super) capture: u64,
    pub(super) tick: Tick,
    pub(super) status: Status,
}

struct Cache<T: Delta> {
    codings: Vec<Coding<T>>,
    bits: Spans,
    /// Every state that a client may hold. Those from `first_new` on are of this capture.
    lent: Vec<Arc<Held<T>>>,
    first_new: usize,
    spare: Vec<Arc<Held<T>>>,
}

struct Coding<T: Delta> {
    base: Option<Arc<Held<T>>>,
    bits: Span,
    /// The place in `lent` of the state that it leaves a client with.
    result: usize,
}

impl<T: Delta> Codings<T> {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(Cache {
            codings: Vec::new(),
            bits: Spans::default(),
            lent: Vec::new(),
            first_new: 0,
            spare: Vec::new(),
        }))
    }

    /// Forgets the codings, and takes back the states that no client holds any more.
    pub(crate) fn start_capture(&mut self) {
        let cache = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        if cache.codings.is_empty() {
            return;
        }
        cache.codings.clear();
        cache.bits.clear();
        let returned = cache
            .lent
            .extract_if(.., |state| Arc::strong_count(state) == 1);
        cache.spare.extend(returned);
        // Enough for the swings of packet loss, but not for a crowd that has dispersed.
        cache.spare.truncate(cache.lent.len() + 8);
        cache.first_new = cache.lent.len();
    }

    /// Appends `value` to `out`, as a delta from `base` or else whole, and returns what its
    /// receiver will hold. `value` and `origin` are the same for every call in one capture.
    #[inline]
    pub(super) fn write(
        &self,
        value: &Quantized<T>,
        origin: Origin,
        base: Option<&Arc<Held<T>>>,
        out: &mut Spans,
    ) -> (Span, Arc<Held<T>>) {
        let cache = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let same_base =
            |coding: &&Coding<T>| coding.base.as_ref().map(Arc::as_ptr) == base.map(Arc::as_ptr);
        let (bits, result) = match cache.codings.iter().find(same_base) {
            Some(coding) => (coding.bits, coding.result),
            None => cache.code(value, origin, base),
        };
        let span = out.record(|out| cache.bits.copy(bits, out));
        (span, Arc::clone(&cache.lent[result]))
    }
}

impl<T: Delta> Cache<T> {
    #[inline(never)]
    fn code(
        &mut self,
        value: &Quantized<T>,
        origin: Origin,
        base: Option<&Arc<Held<T>>>,
    ) -> (Span, usize) {
        let mut state = self.spare.pop().unwrap_or_default();
        let next = Arc::get_mut(&mut state).expect("nobody holds a spare state");
        next.origin = origin;
        let aged = base.map(|base| base.aged(origin.tick));
        let bits = self
            .bits
            .record(|out| next.baseline.write(value, aged, out));

        let mut earlier = self.lent[self.first_new..].iter().take(MAX_CODINGS);
        let result = match earlier.position(|twin| twin.baseline == state.baseline) {
            Some(nth) => {
                self.spare.push(state);
                self.first_new + nth
            }
            None => {
                self.lent.push(state);
                self.lent.len() - 1
            }
        };
        if self.codings.len() < MAX_CODINGS {
            let base = base.cloned();
            self.codings.push(Coding { base, bits, result });
        }
        (bits, result)
    }
}

impl<T: Delta> Held<T> {
    /// The baseline, and the ticks to extrapolate it by for a state of `now`.
    pub(super) fn aged(&self, now: Tick) -> (&Baseline<T>, u32) {
        let Origin { tick, status, .. } = self.origin;
        (&self.baseline, status.age(tick, now))
    }
}

impl<T: Delta> Default for Held<T> {
    fn default() -> Self {
        Self {
            origin: Origin::default(),
            baseline: Baseline::default(),
        }
    }
}
