//! Codes each value of a capture once for all the clients that build on the same states.

use arrayvec::ArrayVec;
use derive_where::derive_where;
use tickwire_delta::internal::Rebuilder;
use tickwire_delta::{BitWriter, ComponentTable, Delta, Quantized, SizeReport, View};

use super::baselines::Basis;
use crate::lane::guides::GUIDES;
use crate::slots::{Slots, Trim};
use crate::spans::{Span, Spans};
use crate::version::{ByView, Status, Ticks, Version};

/// What one thread has coded of the values of one type, in one capture.
#[derive_where(Default)]
pub(super) struct Deltas<T: Delta> {
    /// The first coding of each slot. Its others are chained to it.
    firsts: Slots<Coding>,
    others: Vec<Coding>,
    benches: ByView<Bench<T>>,
    pub(super) components: Option<ComponentTable>,
}

#[derive(Clone, Copy)]
struct Coding {
    basis: Basis,
    view: View,
    coded: Option<Coded>,
    /// Where the slot's next is in `others`, or beyond its end.
    next: u32,
}

#[derive_where(Default)]
struct Bench<T: Delta> {
    present: Quantized<T>,
    earlier: [Quantized<T>; GUIDES + 1],
    rebuilder: Rebuilder<T>,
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
        self.firsts.trim();
        self.firsts.clear();
        self.others.trim();
        self.others.clear();
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        self.firsts.len() + self.others.len()
    }

    /// The present value of the one in `slot`, in `values`. `None` if a state of `basis` is gone.
    #[inline(always)]
    pub(super) fn get(
        &mut self,
        (slot, version): (u32, &Version<T>),
        basis: Basis,
        ticks: &Ticks,
        values: &mut Spans,
    ) -> Option<Coded> {
        let mut next = self.firsts.get(slot);
        while let Some(coding) = next {
            if coding.basis == basis && coding.view == version.view {
                return coding.coded;
            }
            next = self.others.get(coding.next as usize);
        }
        self.code((slot, version), basis, ticks, values)
    }

    #[inline(never)]
    fn code(
        &mut self,
        (slot, version): (u32, &Version<T>),
        basis: Basis,
        ticks: &Ticks,
        values: &mut Spans,
    ) -> Option<Coded> {
        let mut base_status = None;
        let bits = values.record(|out| base_status = self.write(version, basis, ticks, out, None));
        let mut coding = Coding {
            basis,
            view: version.view,
            coded: base_status.map(|base_status| Coded { bits, base_status }),
            next: u32::MAX,
        };
        match self.firsts.get_mut(slot) {
            Some(first) => {
                coding.next = std::mem::replace(&mut first.next, self.others.len() as u32);
                self.others.push(coding);
            }
            None => _ = self.firsts.get_or_insert_with(slot, || coding),
        }
        coding.coded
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
        if basis.base == 0 && report.is_none() {
            version.present().write_whole(out);
            return Some(Status::default());
        }
        version.prefetch_recent();
        let guides = basis.guides.into_iter().filter(|back| *back != 0);
        let captures = [0].into_iter().chain(guides).filter(|_| basis.base != 0);
        let captures = captures.map(|back| basis.base - u64::from(back));
        if let Some(oldest) = captures.clone().next_back() {
            version.keep(oldest, ticks.now().number);
        }
        let bench = self.benches.of(version.view);
        let table = self.components.as_ref();
        version.present().read(&mut bench.present, table)?;
        let mut earlier = ArrayVec::<_, { GUIDES + 1 }>::new();
        let (mut next, mut base_status) = (ticks.now().tick, None);
        for (capture, value) in captures.zip(&mut bench.earlier) {
            let state = version.at(capture)?;
            state.read(value, table)?;
            earlier.push((&*value, state.status.age(state.since(), next)));
            base_status.get_or_insert(state.status);
            next = ticks.of(capture);
        }
        earlier.reverse();
        (bench.rebuilder).write(&bench.present, &earlier, out, report);
        Some(base_status.unwrap_or_default())
    }
}
