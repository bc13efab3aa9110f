use std::sync::Arc;

use arrayvec::ArrayVec;
use tickwire_delta::{Baseline, BitWriter, Delta, SizeReport};

use super::codings::{CodingId, Codings, Held, Subject};
use super::log::{Fate, SentLog};
use crate::capture::Version;
use crate::lane::format::HISTORY;

/// The most unacknowledged states that are kept. Further ones are sent, but cannot become
/// baselines, so a long round trip costs some compression and no memory.
const MAX_PENDING: usize = 6;

/// A state may become the baseline only while the decoder is sure to have it still.
const MAX_SENDS_SINCE: u32 = HISTORY as u32 - 4;

/// The states of one value that have been sent to one client.
#[repr(C)]
pub(super) struct Chain<T: Delta> {
    /// The newest acknowledged state.
    base: Option<Sent<T>>,
    sends: u32,
    /// The states that await their acknowledgement, oldest first.
    pending: ArrayVec<Sent<T>, MAX_PENDING>,
}

pub(super) struct Sent<T: Delta> {
    /// The packet that carried it.
    pub(super) number: u64,
    pub(super) route: Route,
    nth_send: u32,
    pub(super) state: Arc<Held<T>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// At this position among its packet's entities.
    Packet(u16),
    /// As the client's nth oversized state, over the reliable stream.
    Parcel(u32),
}

impl<T: Delta> Chain<T> {
    pub(super) fn new() -> Self {
        Self {
            base: None,
            sends: 0,
            pending: ArrayVec::new(),
        }
    }

    /// The bytes that are read while at most two states are pending.
    pub(super) const USUAL_SIZE: usize =
        size_of::<Self>() - (MAX_PENDING - 2) * size_of::<Sent<T>>();

    /// Forgets every state, so that the next one is sent whole.
    pub(super) fn reset(&mut self, codings: &mut Codings<T>) {
        for sent in self.pending.drain(..).chain(self.base.take()) {
            codings.release(sent.state);
        }
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        for sent in self.base.iter().chain(self.pending.first()) {
            Held::prefetch_origin(&sent.state);
        }
    }

    /// Takes in the acknowledgements so far. `false` while a parcel is on its way, which nothing
    /// may overtake.
    #[inline]
    pub(super) fn settle(&mut self, log: &SentLog, codings: &mut Codings<T>) -> bool {
        let mut nth = 0;
        while let Some(sent) = self.pending.get(nth) {
            let fate = match sent.route {
                Route::Parcel(parcel) if parcel > log.parcels_acked => return false,
                Route::Parcel(_) => Fate::Acked,
                _ if self.sends.wrapping_sub(sent.nth_send) > MAX_SENDS_SINCE => Fate::Lost,
                Route::Packet(_) => log.fate(sent.number),
            };
            if fate == Fate::InFlight {
                nth += 1;
                continue;
            }
            // Rotating by hand spares the usual case, of one or two states, a call to `memmove`.
            (nth + 1..self.pending.len()).for_each(|later| self.pending.swap(later - 1, later));
            let mut settled = self.pending.pop();
            let number = |sent: &Option<Sent<T>>| sent.as_ref().map(|sent| sent.number);
            if fate == Fate::Acked && number(&self.base) < number(&settled) {
                std::mem::swap(&mut self.base, &mut settled);
            }
            if let Some(obsolete) = settled {
                codings.release(obsolete.state);
            }
        }
        true
    }

    #[inline]
    pub(super) fn base(&self) -> Option<&Sent<T>> {
        self.base.as_ref()
    }

    /// Whether the client is known to have this version.
    #[inline]
    pub(super) fn is_current(&self, version: &Version<T>) -> bool {
        self.base().map_or(0, |base| base.state.origin.capture) >= version.changed
    }

    /// Adds the coding of `subject`, against the baseline if `delta`, to `report`.
    pub(super) fn measure(&self, subject: &Subject<'_, T>, delta: bool, report: &mut SizeReport) {
        let base = self.base().filter(|_| delta);
        let base = base.map(|base| base.state.aged(subject.origin.tick));
        Baseline::default().write_measured(subject.value, base, &mut BitWriter::new(), report);
    }

    /// Notes that a coding was sent in packet `number`.
    #[inline]
    pub(super) fn commit(
        &mut self,
        number: u64,
        route: Route,
        coding: CodingId,
        codings: &Codings<T>,
    ) {
        self.sends = self.sends.wrapping_add(1);
        if matches!(route, Route::Parcel(_)) {
            self.pending.clear();
        }
        if !self.pending.is_full() {
            self.pending.push(Sent {
                number,
                route,
                nth_send: self.sends,
                state: codings.result(coding),
            });
        }
    }
}
