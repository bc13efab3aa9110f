//! Encoded work that clients share.
//!
//! What a value is coded as depends only on the baseline that it is coded against. Clients that
//! acknowledge alike soon hold equal baselines, so each is kept once and each delta is made once.
//! This is a pure cache: the bits are the same whoever asks first, and with any number of caches.

use std::sync::Arc;

use tickwire_delta::{Baseline, Delta, Quantized};
use tickwire_game::{Tick, prefetch};

use crate::lane::format::Status;
use crate::lane::spans::{Span, Spans};

/// How many of a value's codings are searched.
const MAX_SEARCH: usize = 32;
const MAX_SPARE: usize = 4096;

/// The ways in which the values of one capture have been coded.
pub(super) struct Codings<T: Delta> {
    /// By [`Subject::key`], the newest coding of each value.
    newest: Vec<Option<CodingId>>,
    all: Vec<Coding<T>>,
    /// The last one in is the most likely to be in the cache.
    spare: Vec<Arc<Held<T>>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CodingId(u32);

struct Coding<T: Delta> {
    key: usize,
    /// The coding of the same value before this one.
    previous: Option<CodingId>,
    base: BaseId,
    bits: Span,
    result: Arc<Held<T>>,
}

/// A state's address and capture. An address is used again only for a state of the present capture,
/// and those are kept alive by their codings.
type BaseId = Option<(usize, u64)>;

/// A value to be coded.
pub(super) struct Subject<'a, T: Delta> {
    /// A small number that only this value has in the capture.
    pub(super) key: usize,
    pub(super) value: &'a Quantized<T>,
    pub(super) origin: Origin,
}

/// A value as the clients that received it hold it.
#[repr(C)]
pub(super) struct Held<T: Delta> {
    pub(super) origin: Origin,
    baseline: Baseline<T>,
}

/// The capture that a state comes from.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Origin {
    pub(super) capture: u64,
    pub(super) tick: Tick,
    pub(super) status: Status,
}

impl<T: Delta> Codings<T> {
    pub(super) fn new() -> Self {
        Self {
            newest: Vec::new(),
            all: Vec::new(),
            spare: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn clear(&mut self) {
        while let Some(Coding { key, result, .. }) = self.all.pop() {
            if let Some(later) = self.all.iter().nth_back(16) {
                Held::prefetch_origin(&later.result);
            }
            self.newest[key] = None;
            self.release(result);
        }
    }

    /// Lets go of a state, and keeps its memory if nobody else holds it.
    #[inline]
    pub(super) fn release(&mut self, state: Arc<Held<T>>) {
        if Arc::strong_count(&state) == 1 && self.spare.len() < MAX_SPARE {
            self.spare.push(state);
        }
    }

    /// Whether nobody has had the value with this key coded yet.
    #[inline]
    pub(super) fn is_new(&self, key: usize) -> bool {
        self.newest.get(key).is_none_or(Option::is_none)
    }

    /// Codes a value as a delta from `base`, or else whole, unless that has been done.
    #[inline]
    pub(super) fn code(
        &mut self,
        subject: &Subject<'_, T>,
        base: Option<&Arc<Held<T>>>,
        bits: &mut Spans,
    ) -> (CodingId, Span) {
        let base_id = base.map(|base| (Arc::as_ptr(base).addr(), base.origin.capture));
        let known = self.of(subject.key).find(|(_, one)| one.base == base_id);
        match known {
            Some((id, coding)) => (id, coding.bits),
            None => self.add(subject, base_id, base.map(|base| &**base), bits),
        }
    }

    /// What the receiver of a coding holds.
    #[inline]
    pub(super) fn result(&self, id: CodingId) -> Arc<Held<T>> {
        Arc::clone(&self.all[id.0 as usize].result)
    }

    #[inline(never)]
    fn add(
        &mut self,
        subject: &Subject<'_, T>,
        base_id: BaseId,
        base: Option<&Held<T>>,
        bits: &mut Spans,
    ) -> (CodingId, Span) {
        let mut result = self.spare.pop().unwrap_or_default();
        if let Some(next) = self.spare.last() {
            Held::prefetch(next);
        }
        let held = Arc::get_mut(&mut result).expect("nobody holds a spare state");
        held.origin = subject.origin;
        let base = base.map(|base| base.aged(subject.origin.tick));
        let bits = bits.record(|out| held.baseline.write(subject.value, base, out));

        let is_twin = |(_, one): &(_, &Coding<T>)| one.result.baseline == result.baseline;
        let twin = self.of(subject.key).find(is_twin).map(|(id, _)| id);
        if let Some(twin) = twin.map(|id| self.result(id)) {
            self.release(std::mem::replace(&mut result, twin));
        }
        if self.newest.len() <= subject.key {
            self.newest.resize(subject.key + 1, None);
        }
        let id = CodingId(self.all.len() as u32);
        self.all.push(Coding {
            key: subject.key,
            previous: self.newest[subject.key].replace(id),
            base: base_id,
            bits,
            result,
        });
        (id, bits)
    }

    #[inline]
    fn of(&self, key: usize) -> impl Iterator<Item = (CodingId, &Coding<T>)> {
        let mut next = self.newest.get(key).copied().flatten();
        let all = std::iter::from_fn(move || {
            let (id, coding) = next.map(|id| (id, &self.all[id.0 as usize]))?;
            next = coding.previous;
            Some((id, coding))
        });
        all.take(MAX_SEARCH)
    }
}

impl<T: Delta> Held<T> {
    /// An `Arc` keeps its two counts just before its value.
    const COUNTS: usize = 2 * size_of::<usize>();

    /// The baseline, and the ticks to extrapolate it by for a state of `now`.
    pub(super) fn aged(&self, now: Tick) -> (&Baseline<T>, u32) {
        let Origin { tick, status, .. } = self.origin;
        (&self.baseline, status.age(tick, now))
    }

    #[inline]
    pub(super) fn prefetch_origin(state: &Arc<Self>) {
        Self::prefetch_first(state, size_of::<Origin>());
    }

    #[inline]
    pub(super) fn prefetch(state: &Arc<Self>) {
        Self::prefetch_first(state, size_of::<Self>());
    }

    #[inline]
    fn prefetch_first(state: &Arc<Self>, bytes: usize) {
        let start = Arc::as_ptr(state).cast::<u8>().wrapping_sub(Self::COUNTS);
        prefetch::bytes(start, Self::COUNTS + bytes);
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
