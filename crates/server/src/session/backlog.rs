//! Holding back a classic client's snapshots while earlier ones are still on their way.
//!
//! It is a congestion window counted in snapshots, with additive increase and multiplicative decrease
//! as in TCP (RFC 5681): one more for each that is acknowledged in time, half for one that is overdue.

use std::collections::VecDeque;
use std::time::Duration;

use web_time::Instant;

use super::throttle::OVERDUE;

const MAX_BYTES: usize = 64 * 1024;
const MAX_WINDOW: usize = 64;

/// The stream cannot drop a snapshot or make it smaller, so a narrow link gets fewer.
#[derive(Debug)]
pub(super) struct Backlog {
    best_round_trip: Option<Duration>,
    /// The size of each snapshot that may be unacknowledged, and when it left. Oldest first.
    sent: VecDeque<(usize, Instant)>,
    /// How many of them there may be.
    window: usize,
}

impl Backlog {
    pub(super) fn new() -> Self {
        Self {
            best_round_trip: None,
            sent: VecDeque::new(),
            window: MAX_WINDOW,
        }
    }

    /// Whether another snapshot would only queue behind the stream's `unacknowledged` bytes.
    pub(super) fn is_behind(
        &mut self,
        unacknowledged: usize,
        round_trip: Option<Duration>,
        now: Instant,
    ) -> bool {
        self.best_round_trip = self.best_round_trip.into_iter().chain(round_trip).min();
        let patience = self.best_round_trip.unwrap_or(OVERDUE) + OVERDUE;
        let overdue = |sent: Instant| now.saturating_duration_since(sent) > patience;

        let mut bytes: usize = self.sent.iter().map(|(size, _)| size).sum();
        while let Some(&(size, sent)) = self.sent.front()
            && bytes - size >= unacknowledged
        {
            self.window = match overdue(sent) {
                true => self.window.min(self.sent.len()).div_ceil(2),
                false => MAX_WINDOW.min(self.window + 1),
            };
            self.sent.pop_front();
            bytes -= size;
        }
        self.sent.len() >= self.window
            || self.sent.front().is_some_and(|(_, sent)| overdue(*sent))
            || unacknowledged > MAX_BYTES
    }

    /// `bytes` is what the snapshot added to the stream.
    pub(super) fn note_snapshot(&mut self, bytes: usize, now: Instant) {
        self.sent.push_back((bytes, now));
    }
}
