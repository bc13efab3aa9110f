//! Which states of one value one client is known to have.
//!
//! The states themselves are in the value's [`Version`], for all clients.
//! The base only moves forward, and only to a state that the client has acknowledged.

use tickwire_delta::Delta;
use tickwire_game::Game;

use super::count::Count;
use super::job::Job;
use super::log::SentLog;
use crate::lane::guides::{self, GUIDES};
use crate::version::{Ticks, Version};

/// What one client has of one value, since that last had to start anew with a whole state.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Baselines {
    /// The first packet that carried it, or 0, and that packet's capture.
    first: Count,
    first_capture: Count,
    /// The packet of the newest acknowledged state, or 0, and its capture.
    number: Count,
    capture: Count,
    arrival: Arrival,
}

/// How the base came.
#[derive(Clone, Copy, Debug)]
enum Arrival {
    /// Bit `n` of `timely`: the state `n` captures before it arrived in time.
    Packet { position: u16, timely: u32 },
    /// Over the reliable stream. It has arrived once the client has had this many that way.
    Reliable { count: u32 },
}

impl Default for Arrival {
    fn default() -> Self {
        Self::Reliable { count: 0 }
    }
}

/// When and how a state was sent.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sent {
    pub(super) number: u64,
    pub(super) capture: u64,
    pub(super) route: Route,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// At this position among its packet's entities.
    Packet(u16),
    /// Over the reliable stream, as it was too large for a packet.
    Reliable,
}

/// The captures that a delta is coded from. Clients with the same get the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Basis {
    /// 0 for a whole state.
    pub(super) base: u64,
    /// How many captures before the base each guide is, newest first, and then zeros.
    pub(super) guides: [u8; GUIDES],
}

/// A choice of guides, which holds for every value with the same base and the same states in time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Choice {
    basis: Basis,
    /// The bits of `Baselines::timely` that were looked at, and which of them were set.
    looked_at: u32,
    timely: u32,
}

impl Basis {
    pub(super) fn unguided(base: Sent) -> Self {
        Self {
            base: base.capture,
            ..Self::default()
        }
    }
}

impl Baselines {
    /// The first packet that carried it, or 0.
    #[inline]
    pub(super) fn first(&self) -> u64 {
        self.first.get()
    }

    /// Whether an oversized state is on its way, which nothing may overtake.
    #[inline]
    pub(super) fn is_blocked(&self, log: &SentLog) -> bool {
        matches!(self.arrival, Arrival::Reliable { count } if count > log.oversized_acked)
    }

    /// The newest state that the client is known to have.
    #[inline]
    pub(super) fn base(&self, log: &SentLog) -> Option<Sent> {
        let route = match self.arrival {
            Arrival::Packet { position, .. } => Route::Packet(position),
            Arrival::Reliable { .. } if self.number.get() == 0 || self.is_blocked(log) => {
                return None;
            }
            Arrival::Reliable { .. } => Route::Reliable,
        };
        Some(Sent {
            number: self.number.get(),
            capture: self.capture.get(),
            route,
        })
    }

    /// Where the base was listed, if it came in the packet `number`.
    #[inline]
    pub(super) fn position_in(&self, number: u64) -> Option<u16> {
        match self.arrival {
            Arrival::Packet { position, .. } if self.number.get() == number => Some(position),
            _ => None,
        }
    }

    /// Whether the client is known to have the value as it has been since capture `changed`.
    #[inline]
    pub(super) fn is_current(&self, changed: u64) -> bool {
        self.capture.get() >= changed
    }

    /// The base with its guides. `None` if the client may choose others, because not all that it
    /// got is on record.
    #[inline(always)]
    pub(super) fn guided<G: Game>(&self, job: &Job<'_, G>) -> Option<Basis> {
        // Nearly all of a client's values have come in the same packets.
        if let Some(last) = job.last_choice.get()
            && last.basis.base == self.capture.get()
            && self.timely() & last.looked_at == last.timely
        {
            return Some(last.basis);
        }
        let (basis, looked_at) = self.choose_guides(&job.capture.ticks, job.certain)?;
        if let Some(looked_at) = looked_at {
            job.last_choice.set(Some(Choice {
                basis,
                looked_at,
                timely: self.timely() & looked_at,
            }));
        }
        Some(basis)
    }

    /// Also gives the bits of [`Self::timely`] that decided, if nothing else did. The client's record
    /// is whole from the capture `certain` on.
    #[inline(never)]
    fn choose_guides(&self, ticks: &Ticks, certain: u64) -> Option<(Basis, Option<u32>)> {
        const LAST: u64 = u32::BITS as u64 - 1;
        let base = self.capture.get();
        let on_record = base.checked_sub(certain)?.min(LAST);
        let certain = base - on_record;
        let mut left = self.timely() & !1 & u32::MAX >> (LAST - on_record);
        let mut looked_at = None;
        let known = std::iter::from_fn(|| {
            looked_at = (left != 0).then(|| left ^ (left - 1));
            let back = looked_at.map(|_| left.trailing_zeros() as u8)?;
            left &= left - 1;
            Some((ticks.of(base - u64::from(back)), Some(back)))
        });
        let unknown = (self.first_capture.get() < certain).then(|| (ticks.of(certain - 1), None));
        let found = guides::choose(ticks.of(base), ticks.now().tick, known.chain(unknown))?;
        let guides = std::array::from_fn(|nth| found.get(nth).copied().unwrap_or(0));
        Some((Basis { base, guides }, looked_at))
    }

    /// Has `version` keep the states that a later delta is likely to build on.
    #[inline]
    pub(super) fn keep<T: Delta>(&self, version: &Version<T>, ticks: &Ticks) {
        let (now, base) = (ticks.now().number, self.capture.get());
        match self.arrival {
            _ if self.first() == 0 => version.keep(now, now),
            _ if self.number.get() == 0 => version.keep(self.first_capture.get(), now),
            // Many copies of an oversized state would be large, and none between is ever a base.
            Arrival::Reliable { .. } => version.pin(base, now),
            Arrival::Packet { timely, .. } => {
                // The base, and the two states before it.
                let earlier = timely & !1;
                for bits in [1, earlier, earlier & earlier.wrapping_sub(1)] {
                    if bits != 0 {
                        version.keep(base - u64::from(bits.trailing_zeros()), now);
                    }
                }
            }
        }
    }

    /// Notes that a state has been sent.
    #[inline]
    pub(super) fn note_sent(&mut self, sent: Sent, log: &SentLog) {
        let (number, capture) = (sent.number.into(), sent.capture.into());
        if self.first() == 0 || sent.route == Route::Reliable {
            (self.first, self.first_capture) = (number, capture);
        }
        if sent.route == Route::Reliable {
            let count = log.oversized_sent;
            (self.number, self.capture, self.arrival) =
                (number, capture, Arrival::Reliable { count });
        }
    }

    /// Notes that a state of `capture` has arrived, at `position` in the packet `number`.
    #[inline]
    pub(super) fn acknowledge(
        &mut self,
        (number, capture, position): (u64, u64, u16),
        is_timely: bool,
    ) {
        if self.first() == 0 || number < self.first() {
            return;
        }
        let shifted = |bits: u32, by: u64| bits.unbounded_shl(by.min(64) as u32);
        let base = self.capture.get();
        if number > self.number.get() {
            let timely = shifted(self.timely(), capture - base) | u32::from(is_timely);
            (self.number, self.capture) = (number.into(), capture.into());
            self.arrival = Arrival::Packet { position, timely };
        } else if let Arrival::Packet { timely, .. } = &mut self.arrival {
            *timely |= shifted(is_timely.into(), base - capture);
        }
    }

    #[inline]
    fn timely(&self) -> u32 {
        match self.arrival {
            Arrival::Packet { timely, .. } => timely,
            Arrival::Reliable { .. } => 0,
        }
    }
}
