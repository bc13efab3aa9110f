//! The largest datagram that the path carries.
//!
//! This is packetization layer path MTU discovery (RFC 8899), except that it starts at the top, which
//! nearly every path carries. When large packets vanish while smaller ones arrive, the size drops to
//! the bottom, and padded probes search upwards from there.

use super::Seconds;
use super::log::{Fate, Purpose, Sent};
use crate::lane::MIN_DATAGRAM;

/// A black hole takes this many large packets in a row, on this many separate occasions.
const EVIDENCE: (u8, u8) = (4, 3);
/// Lost probes after which their size is too large.
const TRIES: u8 = 3;
/// The search ends when its bounds are this close.
const PRECISION: u16 = 48;
/// How long until the full size is tried again.
const RETRY: Seconds = 30.0;

#[derive(Debug)]
pub(super) struct DatagramSize {
    /// The most that the transport takes.
    full: u16,
    current: u16,
    /// The largest that has arrived.
    proven: u16,
    /// Without the lane: one that is larger is under way.
    is_trying: bool,
    suspect: Option<Suspect>,
    search: Option<Search>,
}

/// Packets of `len` bytes and more, of which none has arrived lately.
#[derive(Debug, Clone, Copy)]
struct Suspect {
    len: u16,
    packets: u8,
    occasions: u8,
    /// Nothing has arrived since the last of them.
    is_unconfirmed: bool,
}

#[derive(Debug, Clone, Copy)]
struct Search {
    too_large: Option<u16>,
    failures: u8,
    is_probing: bool,
    retry_at: Seconds,
}

impl DatagramSize {
    pub(super) fn new(full: u16) -> Self {
        Self {
            full,
            current: full,
            proven: 0,
            is_trying: false,
            suspect: None,
            search: None,
        }
    }

    pub(super) fn current(&self) -> usize {
        self.current.into()
    }

    pub(super) fn proven(&self) -> usize {
        self.proven.min(self.current).into()
    }

    /// The size for a link that cannot pad. It tries its data in one larger datagram at a time, so that
    /// the rest, and their acknowledgements, arrive whatever becomes of that.
    pub(super) fn unpadded(&self, may_try: bool) -> usize {
        match may_try && !self.is_trying {
            true => self.current(),
            false => self.proven().max(MIN_DATAGRAM),
        }
    }

    pub(super) fn note_unpadded(&mut self, len: usize) {
        self.is_trying |= len > self.unpadded(false);
    }

    /// The size of a probe to send now, if one is due.
    pub(super) fn probe(&self, now: Seconds) -> Option<usize> {
        let search = self.search.filter(|it| !it.is_probing)?;
        match search.too_large.filter(|_| now < search.retry_at) {
            None => Some(self.full.into()),
            Some(bound) if bound.saturating_sub(self.current) <= PRECISION => None,
            Some(bound) => Some(self.current.midpoint(bound).into()),
        }
    }

    pub(super) fn note_probe(&mut self) {
        if let Some(search) = &mut self.search {
            search.is_probing = true;
        }
    }

    /// For a link that cannot pad: goes back to the full size once it is time to try that.
    pub(super) fn retry(&mut self, now: Seconds) {
        if self.search.take_if(|it| now >= it.retry_at).is_some() {
            self.current = self.full;
        }
    }

    /// Takes each packet in order. Says if it settles that the path drops full datagrams.
    ///
    /// A link that `can_probe` makes sure of that first. One that cannot has segments of any size that
    /// has ever arrived, so it has nothing to gain by suspecting those.
    pub(super) fn record(&mut self, now: Seconds, packet: &Sent, can_probe: bool) -> bool {
        let has_arrived = packet.fate == Fate::Arrived;
        if has_arrived {
            self.proven = self.proven.max(packet.len);
        }
        if packet.purpose == Purpose::SizeProbe {
            return self.record_probe(now, packet.len, has_arrived);
        }
        self.is_trying &= usize::from(packet.len) <= MIN_DATAGRAM;
        let safe = (MIN_DATAGRAM as u16).max(if can_probe { 0 } else { self.proven });
        let is_large = packet.len > safe && packet.len <= self.current;
        if packet.fate == Fate::Lost && is_large {
            let suspect = self.suspect.get_or_insert(Suspect {
                len: packet.len,
                packets: 0,
                occasions: 0,
                is_unconfirmed: true,
            });
            (suspect.len, suspect.is_unconfirmed) = (suspect.len.min(packet.len), true);
            suspect.packets = suspect.packets.saturating_add(1);
        } else if has_arrived && let Some(suspect) = &mut self.suspect {
            suspect.occasions += u8::from(std::mem::take(&mut suspect.is_unconfirmed));
            if packet.len >= suspect.len {
                self.suspect = None;
            } else if suspect.packets >= EVIDENCE.0 && suspect.occasions >= EVIDENCE.1 {
                self.fall_back(now);
                return !can_probe;
            }
        }
        false
    }

    fn fall_back(&mut self, now: Seconds) {
        tracing::debug!("large datagrams do not arrive");
        (self.current, self.proven, self.suspect) = (MIN_DATAGRAM as u16, 0, None);
        self.search = Some(Search {
            too_large: None,
            failures: 0,
            is_probing: false,
            retry_at: now + RETRY,
        });
    }

    fn record_probe(&mut self, now: Seconds, len: u16, has_arrived: bool) -> bool {
        let Some(search) = &mut self.search else {
            return false;
        };
        let is_full = len == self.full;
        search.is_probing = false;
        search.failures = if has_arrived { 0 } else { search.failures + 1 };
        if has_arrived {
            self.current = self.current.max(len);
            self.search.take_if(|_| is_full);
        } else if search.failures >= TRIES {
            (search.failures, search.retry_at) = (0, now + RETRY);
            return search.too_large.replace(len).is_none();
        }
        false
    }
}
