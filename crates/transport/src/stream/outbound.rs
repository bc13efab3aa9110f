//! The sending half's own record of what was written, sent and acknowledged.

use std::collections::VecDeque;
use std::time::Duration;

use web_time::Instant;

use super::segment::distance;
use crate::bytes::{copy_range, release_excess};

/// Bytes written and not yet acknowledged, and the segments that carry the first of them.
///
/// The `kcp` crate hides all of this, and it is what a peer's claims are checked against.
#[derive(Debug)]
pub(super) struct Outbound {
    bytes: VecDeque<u8>,
    /// How many of `bytes` the engine has been given.
    offered: usize,
    /// The stream position of the first of `bytes`.
    position: u64,
    flights: VecDeque<Flight>,
    /// The number of the first flight.
    una: u32,
}

/// A segment that has a number.
#[derive(Debug)]
pub(super) struct Flight {
    position: u64,
    pub(super) len: usize,
    state: State,
    pub(super) sent: Option<Sent>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Sent {
    pub(super) first: Instant,
    pub(super) last: Instant,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Due,
    Waiting,
    Acknowledged,
}

impl Outbound {
    pub(super) fn new(first_number: u32) -> Self {
        Self {
            bytes: VecDeque::new(),
            offered: 0,
            position: 0,
            flights: VecDeque::new(),
            una: first_number,
        }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
    }

    pub(super) fn backlog(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn una(&self) -> u32 {
        self.una
    }

    pub(super) fn next_number(&self) -> u32 {
        self.una.wrapping_add(self.flights.len() as u32)
    }

    pub(super) fn has_flights(&self) -> bool {
        !self.flights.is_empty()
    }

    /// Offers the bytes that the engine has not seen to `take`, which says how many it took, until
    /// the engine holds `limit`.
    pub(super) fn offer(&mut self, limit: usize, mut take: impl FnMut(&[u8]) -> usize) {
        while self.offered < self.bytes.len().min(limit) {
            let (front, back) = self.bytes.as_slices();
            let rest = match self.offered.checked_sub(front.len()) {
                Some(at) => &back[at..],
                None => &front[self.offered..],
            };
            match take(&rest[..rest.len().min(limit - self.offered)]) {
                0 => return,
                taken => self.offered += taken,
            }
        }
    }

    /// Notes that the engine wants a segment sent, for the first time or again.
    pub(super) fn mark_due(&mut self, number: u32, len: usize) {
        if number == self.next_number() {
            let last = self.flights.back();
            self.flights.push_back(Flight {
                position: last.map_or(self.position, |last| last.position + last.len as u64),
                len,
                state: State::Due,
                sent: None,
            });
        } else if let Some(flight) = self.unacknowledged_mut(number) {
            flight.state = State::Due;
        }
    }

    /// Marks whatever has waited `limit` since it was last sent, and says when the next will have.
    pub(super) fn mark_overdue(&mut self, now: Instant, limit: Duration) -> Option<Instant> {
        let mut next = None;
        for flight in &mut self.flights {
            let Some(sent) = flight.sent.filter(|_| flight.state == State::Waiting) else {
                continue;
            };
            let at = sent.last + limit;
            if at <= now {
                flight.state = State::Due;
            } else if next.is_none_or(|next| at < next) {
                next = Some(at);
            }
        }
        next
    }

    /// The lowest-numbered segment that waits to be sent.
    pub(super) fn first_due(&self) -> Option<(u32, &Flight)> {
        let index = self.flights.iter().position(|f| f.state == State::Due)?;
        Some((self.una.wrapping_add(index as u32), &self.flights[index]))
    }

    /// Appends a segment's payload to `out` and counts it as sent.
    pub(super) fn transmit(&mut self, now: Instant, number: u32, out: &mut Vec<u8>) {
        let base = self.position;
        let Some(flight) = self.unacknowledged_mut(number) else {
            return;
        };
        flight.state = State::Waiting;
        flight.sent = Some(Sent {
            first: flight.sent.map_or(now, |sent| sent.first),
            last: now,
        });
        let start = (flight.position - base) as usize;
        let end = start + flight.len;
        copy_range(&self.bytes, start..end, out);
    }

    pub(super) fn unacknowledged(&self, number: u32) -> Option<&Flight> {
        let flight = self.flights.get(number.wrapping_sub(self.una) as usize)?;
        (flight.state != State::Acknowledged).then_some(flight)
    }

    fn unacknowledged_mut(&mut self, number: u32) -> Option<&mut Flight> {
        let index = number.wrapping_sub(self.una) as usize;
        let flight = self.flights.get_mut(index)?;
        (flight.state != State::Acknowledged).then_some(flight)
    }

    pub(super) fn acknowledge(&mut self, number: u32) {
        if let Some(flight) = self.unacknowledged_mut(number) {
            flight.state = State::Acknowledged;
        }
    }

    /// Forgets the segments below `una` and any acknowledged ones after them. Says if there were any.
    pub(super) fn release(&mut self, una: u32) -> bool {
        let before = self.una;
        while let Some(flight) = self.flights.front()
            && (flight.state == State::Acknowledged || distance(una, self.una) > 0)
        {
            self.bytes.drain(..flight.len);
            self.offered -= flight.len;
            self.position += flight.len as u64;
            self.una = self.una.wrapping_add(1);
            self.flights.pop_front();
        }
        release_excess(&mut self.bytes);
        self.una != before
    }
}
