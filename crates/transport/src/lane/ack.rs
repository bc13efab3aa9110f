//! Acknowledgements of packets.
//!
//! One names the highest packet received and says how long it was held, which the other end subtracts
//! from the round trip, as in QUIC (RFC 9002, section 5.3). It rides on a packet that leaves anyway,
//! four times a second unless the sender asks for more.

use std::time::Duration;

use web_time::Instant;

/// How soon an acknowledgement is wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ping {
    /// With the next packet.
    Plain,
    /// In a packet of its own, if need be.
    Urgent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Ack {
    /// The low bits of the highest number received.
    pub(super) largest: u16,
    /// How long ago that was, unless it is too long to say.
    pub(crate) held: Option<Duration>,
    /// It speaks of eight times this many packets before that one.
    pub(super) octets: u8,
    /// Bit `n` is set if the packet `n + 1` before it is missing.
    pub(super) missing: u128,
}

pub(super) const NUMBER_BITS: u32 = 13;
pub(super) const MAX_OCTETS: u8 = 16;
const UNASKED_INTERVAL: Duration = Duration::from_millis(250);
/// A packet is spoken of for at least two such spans and three acknowledgements, since those get lost.
const REPEAT_SPAN: Duration = Duration::from_millis(150);

impl Ack {
    /// The full number, given the next one that its receiver will send.
    pub(crate) fn largest_below(&self, next: u64) -> Option<u64> {
        let newest = next.checked_sub(1)?;
        newest.checked_sub(newest.wrapping_sub(self.largest.into()) % (1 << NUMBER_BITS))
    }

    pub(crate) fn covered(&self) -> u64 {
        u64::from(self.octets) * 8
    }

    /// Whether the packet this far `back` from the highest has arrived, if it says.
    pub(crate) fn has_arrived(&self, back: u64) -> Option<bool> {
        (back <= self.covered()).then(|| back == 0 || self.missing >> (back - 1) & 1 == 0)
    }
}

/// What has arrived, and what the peer has been told of it.
#[derive(Debug, Default)]
pub(super) struct Receipts {
    highest: Option<(u64, Instant)>,
    /// As [`Ack::missing`]. Two words, since the alignment of one would pad the link.
    missing: [u64; 2],
    has_news: bool,
    pub(super) asked: Option<Ping>,
    next_unasked: Option<Instant>,
    /// The highest packet at three earlier times, oldest first, and when to take the next.
    marks: [Option<u64>; 3],
    next_mark: Option<Instant>,
}

impl Receipts {
    pub(super) fn record(&mut self, arrived: Instant, number: u64) {
        let shifted = |bits: u128, by: u64| bits.unbounded_shl(by.min(128) as u32);
        let mut missing = self.missing();
        match self.highest {
            Some((highest, _)) if number < highest => missing &= !shifted(1, highest - number - 1),
            Some((highest, _)) => {
                let step = number - highest;
                missing = shifted(missing, step) | !shifted(u128::MAX, step - 1);
                self.highest = Some((number, arrived));
            }
            None => {
                missing = !shifted(u128::MAX, number);
                self.highest = Some((number, arrived));
            }
        }
        (self.missing, self.has_news) = ([missing as u64, (missing >> 64) as u64], true);
    }

    fn missing(&self) -> u128 {
        u128::from(self.missing[0]) | u128::from(self.missing[1]) << 64
    }

    /// The acknowledgement for a packet that leaves now, if one is due.
    pub(super) fn take(&mut self, now: Instant) -> Option<Ack> {
        let is_due = self.asked.is_some() || self.next_unasked.is_none_or(|at| now >= at);
        let (highest, arrived) = self.highest.filter(|_| self.has_news && is_due)?;
        (self.has_news, self.asked) = (false, None);
        self.next_unasked = Some(now + UNASKED_INTERVAL);

        let covered = highest - self.marks[0].unwrap_or(0);
        if self.next_mark.is_none_or(|at| now >= at) {
            self.marks = [self.marks[1], self.marks[2], Some(highest)];
            self.next_mark = Some(now + REPEAT_SPAN);
        }
        let octets = covered.div_ceil(8).min(MAX_OCTETS.into()) as u8;
        Some(Ack {
            largest: (highest % (1 << NUMBER_BITS)) as u16,
            held: Some(now.saturating_duration_since(arrived)),
            octets,
            missing: self.missing() & !u128::MAX.unbounded_shl(u32::from(octets) * 8),
        })
    }
}
