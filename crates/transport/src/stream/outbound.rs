//! The sending half's own record of what was written, sent and acknowledged.

use std::collections::VecDeque;
use std::ops::Range;

use web_time::Instant;

use super::MTU;
use super::segment::{HEADER_LEN, distance};
use crate::bytes::{copy_range, release_excess, slices};
use crate::congestion::{Fate, SentLog};

/// Room for flights that an idle stream keeps.
const KEPT_FLIGHTS: usize = 16;
/// The packets of a segment that left before the link numbered them anew.
const NO_PACKETS: Range<u64> = u64::MAX - 1..u64::MAX;

/// Bytes written and not yet acknowledged, and the segments that carry the first of them.
///
/// The `kcp` crate hides all of this, and it is what a peer's claims are checked against.
#[derive(Debug)]
pub(super) struct Outbound {
    bytes: VecDeque<u8>,
    /// How many of `bytes` are in flights.
    cut: usize,
    /// The stream position of the first of `bytes`.
    position: u64,
    flights: VecDeque<Flight>,
    /// The number of the first flight.
    una: u32,
    due_bytes: usize,
}

/// A segment that has a number.
#[derive(Debug)]
pub(super) struct Flight {
    position: u64,
    len: usize,
    state: State,
    pub(super) first_sent: Instant,
    pub(super) last_sent: Instant,
    first_packet: u64,
    /// The packets that it last left in.
    packets: Range<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Due,
    Waiting,
    /// Its packet has arrived. The peer has it, unless its window had closed.
    Arrived,
    Acknowledged,
}

/// Which sending of a segment an acknowledgement answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Echo {
    First,
    Between,
    Last,
}

/// A packet that need not be waited for any longer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Receipt {
    pub(crate) packet: u64,
    /// The acknowledgement answers this very packet, and so gives its round trip.
    pub(crate) is_exact: bool,
    /// Its segment has arrived, but perhaps in another packet.
    pub(crate) is_presumed: bool,
}

impl Outbound {
    pub(super) fn new(first_number: u32) -> Self {
        Self {
            bytes: VecDeque::new(),
            cut: 0,
            position: 0,
            flights: VecDeque::new(),
            una: first_number,
            due_bytes: 0,
        }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
    }

    pub(super) fn backlog(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn uncut(&self) -> usize {
        self.bytes.len() - self.cut
    }

    pub(super) fn due_bytes(&self) -> usize {
        self.due_bytes
    }

    pub(super) fn una(&self) -> u32 {
        self.una
    }

    pub(super) fn next_number(&self) -> u32 {
        self.una.wrapping_add(self.flights.len() as u32)
    }

    pub(super) fn flights(&self) -> usize {
        self.flights.len()
    }

    /// Makes a flight of the next `len` bytes, to be [transmitted](Self::transmit) at once.
    pub(super) fn cut(&mut self, now: Instant, len: usize, packet: u64) -> [&[u8]; 2] {
        self.flights.push_back(Flight {
            position: self.position + self.cut as u64,
            len,
            state: State::Waiting,
            first_sent: now,
            last_sent: now,
            first_packet: packet,
            packets: NO_PACKETS,
        });
        self.cut += len;
        slices(&self.bytes, self.cut - len..self.cut)
    }

    /// The number and length of the first segment that waits to be sent again.
    pub(super) fn first_due(&self) -> Option<(u32, usize)> {
        if self.due_bytes == 0 {
            return None;
        }
        let index = self.flights.iter().position(|f| f.state == State::Due)?;
        Some((self.una.wrapping_add(index as u32), self.flights[index].len))
    }

    /// Appends a segment's payload to `out` and counts it as sent.
    pub(super) fn transmit(
        &mut self,
        now: Instant,
        number: u32,
        packets: Range<u64>,
        out: &mut Vec<u8>,
    ) {
        let Some(flight) = self.flights.get_mut(number.wrapping_sub(self.una) as usize) else {
            return;
        };
        flight.enter(State::Waiting, &mut self.due_bytes);
        (flight.last_sent, flight.packets) = (now, packets);
        let start = (flight.position - self.position) as usize;
        copy_range(&self.bytes, start..start + flight.len, out);
    }

    /// Those that an answer is awaited for. One whose packet has arrived is, once it is the oldest.
    fn under_way(&self) -> impl Iterator<Item = &Flight> {
        let oldest = self.flights.front().filter(|it| it.state == State::Arrived);
        (oldest.into_iter()).chain(self.flights.iter().filter(|it| it.state == State::Waiting))
    }

    pub(super) fn has_nothing_under_way(&self) -> bool {
        self.under_way().next().is_none()
    }

    pub(super) fn waiting_since(&self) -> Option<Instant> {
        self.under_way().map(|flight| flight.last_sent).min()
    }

    /// After a timeout, marks a datagram's worth of the oldest: the answer shows what else is lost.
    /// If the oldest had arrived, the peer dropped it for a closed window, and so those after it too.
    pub(super) fn mark_probes(&mut self, is_window_open: bool) {
        let was_dropped = (self.flights.front()).is_some_and(|it| it.state == State::Arrived);
        let mut taken = 0;
        for flight in &mut self.flights {
            let fits = taken + HEADER_LEN + flight.len <= MTU;
            let is_due = match flight.state {
                State::Due | State::Waiting => fits,
                State::Arrived => was_dropped && (fits || is_window_open),
                State::Acknowledged => false,
            };
            if is_due {
                taken += HEADER_LEN + flight.len;
                flight.enter(State::Due, &mut self.due_bytes);
            }
        }
    }

    /// Whether no packet's fate will tell what has become of the oldest segment.
    pub(super) fn has_untracked_oldest(&self) -> bool {
        (self.flights.front()).is_some_and(|it| it.packets == NO_PACKETS)
    }

    /// Follows the fates of the flights' packets, and gives the place of the first to have newly arrived.
    pub(super) fn review(&mut self, log: &SentLog, is_reliable: bool) -> Option<usize> {
        let mut first = None;
        for (place, flight) in self.flights.iter_mut().enumerate() {
            if !matches!(flight.state, State::Waiting | State::Due) {
                continue;
            }
            match log.fate_of(flight.packets.clone()) {
                Fate::Unknown if is_reliable => flight.packets = NO_PACKETS,
                // A long outage loses more packets than an acknowledgement can speak of.
                Fate::Lost | Fate::Unknown => flight.enter(State::Due, &mut self.due_bytes),
                Fate::Arrived => {
                    // If it has to be sent again after all, this packet is no reason not to.
                    (flight.packets, first) = (NO_PACKETS, first.or(Some(place)));
                    flight.enter(State::Arrived, &mut self.due_bytes);
                }
                // Its own acknowledgement or its timeout will tell.
                Fate::Presumed => flight.packets = NO_PACKETS,
                Fate::InFlight | Fate::Overtaken => {}
            }
        }
        first
    }

    pub(super) fn forget_packets(&mut self) {
        for flight in &mut self.flights {
            (flight.first_packet, flight.packets) = (NO_PACKETS.start, NO_PACKETS);
        }
    }

    pub(super) fn unacknowledged(&self, number: u32) -> Option<&Flight> {
        let flight = self.flights.get(number.wrapping_sub(self.una) as usize)?;
        (flight.state != State::Acknowledged).then_some(flight)
    }

    pub(super) fn acknowledge(
        &mut self,
        number: u32,
        echo: Echo,
        mut receipt: impl FnMut(Receipt),
    ) {
        let Some(flight) = self.flights.get_mut(number.wrapping_sub(self.una) as usize) else {
            return;
        };
        flight.enter(State::Acknowledged, &mut self.due_bytes);
        if echo == Echo::First {
            receipt(Receipt {
                packet: flight.first_packet,
                is_exact: true,
                is_presumed: false,
            });
        }
        receipt(flight.receipt(echo == Echo::Last));
    }

    /// Forgets the segments below `una` and any acknowledged ones after them. Says if there were any.
    pub(super) fn release(&mut self, una: u32, mut receipt: impl FnMut(Receipt)) -> bool {
        let before = self.una;
        while let Some(flight) = self.flights.front_mut()
            && (flight.state == State::Acknowledged || distance(una, self.una) > 0)
        {
            if flight.state != State::Acknowledged {
                flight.enter(State::Acknowledged, &mut self.due_bytes);
                receipt(flight.receipt(false));
            }
            self.bytes.drain(..flight.len);
            self.cut -= flight.len;
            self.position += flight.len as u64;
            self.una = self.una.wrapping_add(1);
            self.flights.pop_front();
        }
        release_excess(&mut self.bytes);
        if self.bytes.is_empty() {
            self.flights.shrink_to(KEPT_FLIGHTS);
        }
        self.una != before
    }
}

impl Flight {
    fn enter(&mut self, state: State, due_bytes: &mut usize) {
        let due = |state| if state == State::Due { self.len } else { 0 };
        *due_bytes = *due_bytes + due(state) - due(self.state);
        self.state = state;
    }

    fn receipt(&self, is_exact: bool) -> Receipt {
        let packet = self.packets.start;
        let is_presumed = !is_exact && packet != self.first_packet;
        Receipt {
            packet,
            is_exact,
            is_presumed,
        }
    }
}
