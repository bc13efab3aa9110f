//! The receiving half's window and the acknowledgements that it owes.
//!
//! Every segment that is taken is acknowledged, repeats included, since a repeat means that the first
//! acknowledgement was lost. One beyond the window is not, so that the peer sends it again.

use std::collections::VecDeque;

use super::WINDOW;
use super::segment::{Header, distance};
use crate::estimate::LossEstimator;

#[derive(Debug)]
pub(super) struct Inbound {
    /// The next segment number to deliver.
    pub(super) next: u32,
    /// Segments from `next` on that will be taken.
    pub(super) window: u16,
    /// Bit `i` is set if segment `next + i` is held, waiting for an earlier one.
    held: u128,
    /// The send time of the highest-numbered segment so far.
    newest_timestamp: u32,
    /// At most one entry for each held segment, and the latest arrival.
    owed: VecDeque<Ack>,
    pub(super) loss: LossEstimator,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Ack {
    pub(super) number: u32,
    pub(super) timestamp: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Arrival {
    New,
    Repeated,
    BeyondWindow,
}

impl Inbound {
    pub(super) fn new(first_number: u32) -> Self {
        Self {
            next: first_number,
            window: WINDOW,
            held: 0,
            newest_timestamp: 0,
            owed: VecDeque::new(),
            loss: LossEstimator::default(),
        }
    }

    pub(super) fn holds_segments(&self) -> bool {
        self.held != 0
    }

    /// Forgets the held segments, and says over how many numbers from `next` they were spread.
    pub(super) fn drop_held(&mut self) -> u32 {
        self.owed.retain(|ack| distance(ack.number, self.next) < 0);
        u128::BITS - std::mem::take(&mut self.held).leading_zeros()
    }

    pub(super) fn on_push(&mut self, push: &Header) -> Arrival {
        let offset = distance(push.number, self.next);
        if offset >= i32::from(self.window) {
            return Arrival::BeyondWindow;
        }
        self.owed.retain(|ack| ack.number != push.number);
        self.owed.push_back(Ack {
            number: push.number,
            timestamp: push.timestamp,
        });
        if offset < 0 || self.held >> offset & 1 == 1 {
            return Arrival::Repeated;
        }

        // A segment that fills a hole, yet left later than one beyond it, was lost before.
        let fills_hole = self.held >> offset != 0;
        let resent = fills_hole && distance(push.timestamp, self.newest_timestamp) > 0;
        self.loss.record(1, u64::from(!resent));
        if !fills_hole {
            self.newest_timestamp = push.timestamp;
        }
        self.held |= 1 << offset;
        Arrival::New
    }

    pub(super) fn on_delivered(&mut self) {
        self.next = self.next.wrapping_add(1);
        self.held >>= 1;
    }

    /// Drops the acknowledgements that the cumulative one covers, but for the latest: the peer
    /// takes its round trip from that. With `only_latest`, packets are acknowledged instead of the rest.
    pub(super) fn trim_acks(&mut self, only_latest: bool) {
        let latest = self.owed.pop_back();
        self.owed
            .retain(|ack| !only_latest && distance(ack.number, self.next) >= 0);
        self.owed.extend(latest);
    }

    pub(super) fn owes_ack(&self) -> bool {
        !self.owed.is_empty()
    }

    pub(super) fn take_ack(&mut self) -> Option<Ack> {
        self.owed.pop_front()
    }
}
