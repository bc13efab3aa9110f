//! Which states of one value one client is known to have.
//!
//! The states themselves are in the value's [`Version`], for all clients.
//! The base only moves forward, and only to a state that the client has acknowledged.

use tickwire_delta::Delta;
use tickwire_game::Game;

use super::job::Job;
use super::log::SentLog;
use crate::lane::guides::{self, GUIDES};
use crate::version::{Ticks, Version};

/// What one client has of one value, since that last had to start anew with a whole state.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Baselines {
    /// The first packet that carried it, or 0, and that packet's capture.
    pub(super) first: u64,
    first_capture: u64,
    /// The newest acknowledged state. Its number is 0 without one.
    base: Sent,
    /// Bit `n`: the state `n` captures before the base's arrived in time.
    timely: u64,
    /// If the base is on its way over the reliable stream, how many the client will then have had.
    oversized: u32,
}

/// When and how a state was sent.
#[derive(Clone, Copy, Debug, Default)]
#[repr(Rust, packed(4))]
pub(super) struct Sent {
    pub(super) number: u64,
    pub(super) capture: u64,
    pub(super) route: Route,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Route {
    /// At this position among its packet's entities.
    Packet(u16),
    /// Over the reliable stream, as it was too large for a packet.
    #[default]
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
    /// The bits of [`Baselines::timely`] that were looked at, and which of them were set.
    looked_at: u64,
    timely: u64,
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
    /// Whether an oversized state is on its way, which nothing may overtake.
    #[inline]
    pub(super) fn is_blocked(&self, log: &SentLog) -> bool {
        self.oversized > log.oversized_acked
    }

    /// The newest state that the client is known to have.
    #[inline]
    pub(super) fn base(&self, log: &SentLog) -> Option<Sent> {
        (self.base.number != 0 && !self.is_blocked(log)).then_some(self.base)
    }

    /// Where the base was listed, if it came in the packet `number`.
    #[inline]
    pub(super) fn position_in(&self, number: u64) -> Option<u16> {
        match self.base.route {
            Route::Packet(position) if { self.base.number } == number => Some(position),
            _ => None,
        }
    }

    /// Whether the client is known to have the value as it has been since capture `changed`.
    #[inline]
    pub(super) fn is_current(&self, changed: u64) -> bool {
        self.base.capture >= changed
    }

    /// The base with its guides. `None` if the client may choose others, because not all that it
    /// got is on record.
    #[inline(always)]
    pub(super) fn guided<G: Game>(&self, job: &Job<'_, G>) -> Option<Basis> {
        // Nearly all of a client's values have come in the same packets.
        if let Some(last) = job.last_choice.get()
            && last.basis.base == { self.base.capture }
            && self.timely & last.looked_at == last.timely
        {
            return Some(last.basis);
        }
        let (basis, looked_at) = self.choose_guides(&job.capture.ticks, job.certain)?;
        if let Some(looked_at) = looked_at {
            job.last_choice.set(Some(Choice {
                basis,
                looked_at,
                timely: self.timely & looked_at,
            }));
        }
        Some(basis)
    }

    /// Also gives the bits of `timely` that decided, if nothing else did. The record is whole from
    /// the capture `certain` on.
    #[inline(never)]
    fn choose_guides(&self, ticks: &Ticks, certain: u64) -> Option<(Basis, Option<u64>)> {
        let base = self.base.capture;
        let on_record = base.checked_sub(certain)?;
        let mut left = self.timely & !1 & u64::MAX >> (63 - on_record);
        let mut looked_at = None;
        let known = std::iter::from_fn(|| {
            looked_at = (left != 0).then(|| left ^ (left - 1));
            let back = looked_at.map(|_| left.trailing_zeros() as u8)?;
            left &= left - 1;
            Some((ticks.of(base - u64::from(back)), Some(back)))
        });
        let unknown = (self.first_capture < certain).then(|| (ticks.of(certain - 1), None));
        let found = guides::choose(ticks.of(base), ticks.now().tick, known.chain(unknown))?;
        let guides = std::array::from_fn(|nth| found.get(nth).copied().unwrap_or(0));
        Some((Basis { base, guides }, looked_at))
    }

    /// Has `version` keep the states that a later delta is likely to build on.
    #[inline]
    pub(super) fn keep<T: Delta>(&self, version: &Version<T>, ticks: &Ticks) {
        let now = ticks.now().number;
        if self.base.number == 0 {
            return version.keep(
                if self.first == 0 {
                    now
                } else {
                    self.first_capture
                },
                now,
            );
        }
        // Many copies of an oversized state would be large, and none between is ever a base.
        if let Route::Reliable = self.base.route {
            return version.pin(self.base.capture, now);
        }
        // The base, and the two states before it.
        let earlier = self.timely & !1;
        for bits in [1, earlier, earlier & earlier.wrapping_sub(1)] {
            if bits != 0 {
                version.keep(self.base.capture - u64::from(bits.trailing_zeros()), now);
            }
        }
    }

    /// Notes that a state has been sent.
    #[inline]
    pub(super) fn note_sent(&mut self, sent: Sent, log: &SentLog) {
        if sent.route == Route::Reliable {
            *self = Self {
                base: sent,
                oversized: log.oversized_sent,
                ..Self::default()
            };
        }
        if self.first == 0 {
            (self.first, self.first_capture) = (sent.number, sent.capture);
        }
    }

    /// Notes that a state has arrived.
    #[inline]
    pub(super) fn acknowledge(&mut self, sent: Sent, is_timely: bool) {
        if self.first == 0 || sent.number < self.first {
            return;
        }
        let shifted = |bits: u64, by: u64| bits.unbounded_shl(by.min(64) as u32);
        if sent.number > self.base.number {
            self.timely = shifted(self.timely, sent.capture - self.base.capture);
            self.base = sent;
        }
        self.timely |= shifted(is_timely.into(), self.base.capture - sent.capture);
    }
}
