//! Codes each value of a capture once for all the clients that build on the same states.

use arrayvec::ArrayVec;
use derive_where::derive_where;
use rustc_hash::FxHashMap;
use tickwire_delta::internal::Rebuilder;
use tickwire_delta::{BitWriter, Delta, SizeReport, View};

use super::baselines::Basis;
use crate::lane::guides::GUIDES;
use crate::spans::{Span, Spans};
use crate::version::{Status, Ticks, Version};

/// What one thread has coded of the values of one type, in one capture.
#[derive_where(Default)]
pub(super) struct Deltas<T: Delta> {
    /// By slot, view and guides, and then by base.
    pub(super) coded: FxHashMap<(u64, u64), Option<Coded>>,
    /// For public values, and for others. A public one would take away the room for private fields.
    rebuilders: [Rebuilder<T>; 2],
}

/// A value as a delta, or whole.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Coded {
    pub(super) bits: Span,
    pub(super) base_status: Status,
}

impl<T: Delta> Deltas<T> {
    /// Call it for each new capture.
    pub(super) fn clear(&mut self) {
        let used = self.coded.len();
        self.coded.clear();
        if self.coded.capacity() > 8 * used + 1024 {
            self.coded.shrink_to(2 * used);
        }
    }

    /// The present value of the one in `slot`, in `values`. `None` if a state of `basis` is gone.
    #[inline]
    pub(super) fn get<'a>(
        &mut self,
        (slot, view, version): (u32, View, impl FnOnce() -> &'a Version<T>),
        basis: Basis,
        ticks: &Ticks,
        values: &mut Spans,
    ) -> Option<Coded>
    where
        T: 'a,
    {
        let guides = u16::from_le_bytes(basis.guides);
        let value = u64::from(slot) << 32 | (view as u64) << 16 | u64::from(guides);
        match self.coded.get(&(value, basis.base)) {
            Some(coded) => *coded,
            None => self.code((value, version()), basis, ticks, values),
        }
    }

    #[inline(never)]
    fn code(
        &mut self,
        (value, version): (u64, &Version<T>),
        basis: Basis,
        ticks: &Ticks,
        values: &mut Spans,
    ) -> Option<Coded> {
        let mut base_status = None;
        let bits = values.record(|out| base_status = self.write(version, basis, ticks, out, None));
        let coded = base_status.map(|base_status| Coded { bits, base_status });
        self.coded.insert((value, basis.base), coded);
        coded
    }

    /// Codes it anew, and returns the status of its base.
    #[inline]
    pub(super) fn write(
        &mut self,
        version: &Version<T>,
        basis: Basis,
        ticks: &Ticks,
        out: &mut BitWriter,
        report: Option<&mut SizeReport>,
    ) -> Option<Status> {
        let guides = basis.guides.into_iter().filter(|back| *back != 0);
        let captures = [0].into_iter().chain(guides).filter(|_| basis.base != 0);
        let captures = captures.map(|back| basis.base - u64::from(back));
        if let Some(oldest) = captures.clone().next_back() {
            version.keep(oldest, ticks.now().number);
        }
        let mut earlier = ArrayVec::<_, { GUIDES + 1 }>::new();
        let (mut next, mut base_status) = (ticks.now().tick, None);
        for capture in captures {
            let state = version.at(capture)?;
            earlier.push((state.value, state.status.age(state.since, next)));
            base_status.get_or_insert(state.status);
            next = ticks.of(capture);
        }
        earlier.reverse();
        let rebuilder = &mut self.rebuilders[usize::from(version.view != View::Public)];
        rebuilder.write(version.value(), &earlier, out, report);
        Some(base_status.unwrap_or_default())
    }
}
