use std::sync::Arc;

use arrayvec::ArrayVec;
use tickwire_delta::{Baseline, BitWriter, Delta, SizeReport};

use super::log::{Fate, SentLog};
use crate::capture::Version;
use crate::lane::codings::{Held, Origin};
use crate::lane::format::HISTORY;
use crate::lane::spans::{Span, Spans};

/// The most unacknowledged states that are kept. Further ones are sent, but cannot become
/// baselines, so a long round trip costs some compression and no memory.
const MAX_PENDING: usize = 6;

/// A state may become the baseline only while the decoder is sure to have it still.
const MAX_SENDS_SINCE: u32 = HISTORY as u32 - 4;

/// The states of one value that have been sent to one client.
pub(super) struct Chain<T: Delta> {
    /// The newest acknowledged state.
    base: Option<Sent<T>>,
    draft: Option<Arc<Held<T>>>,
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
    /// A chain whose next state is sent whole.
    pub(super) fn new() -> Self {
        Self {
            base: None,
            draft: None,
            sends: 0,
            pending: ArrayVec::new(),
        }
    }

    /// Takes in the acknowledgements so far. `false` while a parcel is on its way, which nothing
    /// may overtake.
    #[inline]
    pub(super) fn settle(&mut self, log: &SentLog) -> bool {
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
            let settled = self.pending.pop().filter(|sent| {
                fate == Fate::Acked && self.base().is_none_or(|base| base.number < sent.number)
            });
            if settled.is_some() {
                self.base = settled;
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

    /// Appends `version` to `out`, against the baseline if `delta`. The client's states do not
    /// change unless [`Self::commit`] follows.
    #[inline]
    pub(super) fn draft(
        &mut self,
        version: &Version<T>,
        origin: Origin,
        delta: bool,
        out: &mut Spans,
    ) -> Span {
        let base = self.base().filter(|_| delta).map(|base| &base.state);
        let (span, state) = version.codings.write(&version.value, origin, base, out);
        self.draft = Some(state);
        span
    }

    /// Adds what [`Self::draft`] writes to `report`.
    pub(super) fn measure(
        &self,
        version: &Version<T>,
        origin: Origin,
        delta: bool,
        report: &mut SizeReport,
    ) {
        let base = self.base().filter(|_| delta);
        let base = base.map(|base| base.state.aged(origin.tick));
        Baseline::default().write_measured(&version.value, base, &mut BitWriter::new(), report);
    }

    /// Notes that the last draft was sent in packet `number`.
    #[inline]
    pub(super) fn commit(&mut self, number: u64, route: Route) {
        self.sends = self.sends.wrapping_add(1);
        if matches!(route, Route::Parcel(_)) {
            self.pending.clear();
        }
        if let Some(state) = self.draft.take().filter(|_| !self.pending.is_full()) {
            self.pending.push(Sent {
                number,
                route,
                nth_send: self.sends,
                state,
            });
        }
    }
}
