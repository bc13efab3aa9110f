//! Fitting one client's snapshots to its link, so that they never queue up on the way.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tickwire_replica::lane::EncoderStats;

/// Delay beyond the link's best that counts as a queue. Acknowledgements alone vary by 50 ms.
const QUEUE: Duration = Duration::from_millis(60);
/// With snapshots unanswered for this much longer than usual, more would only wait behind them.
const OVERDUE: Duration = Duration::from_millis(250);
/// The least time between two decisions.
const ROUND: Duration = Duration::from_millis(250);
/// Loss up to this share is taken for noise, since radio links have it at any rate.
const NOISE: f32 = 0.2;
/// Fewer packets than this say little about loss.
const LOSS_SAMPLE: u64 = 30;
const MAX_UNANSWERED: usize = 128;

/// Sets the byte budget of a client on the lane from the delay and loss of its acknowledgements.
#[derive(Debug)]
pub(super) struct Throttle {
    period: Duration,
    least: f32,
    most: f32,
    budget: f32,
    /// The first packet of each snapshot that nothing has answered, and when it left.
    unanswered: VecDeque<(u64, Instant)>,
    /// The delay of the link with no queue on it.
    best: Option<Duration>,
    round: Mark,
    least_delay: Option<Duration>,
    /// The previous round's delay, and how many cuts in a row have not lowered it.
    queue: (Duration, u8),
    loss_sample: Mark,
    /// The loss that caused the last cut, until its effect has been seen.
    cut_for: Option<f32>,
    tolerated_loss: f32,
}

/// The encoder's counts at one moment.
#[derive(Clone, Copy, Debug)]
struct Mark {
    at: Instant,
    stats: EncoderStats,
}

impl Throttle {
    /// For a snapshot every `period`, of `least` to `most` bytes.
    pub(super) fn new(period: Duration, least: usize, most: usize, now: Instant) -> Self {
        let start = Mark {
            at: now,
            stats: EncoderStats::default(),
        };
        Self {
            period,
            least: least.min(most) as f32,
            most: most as f32,
            budget: most as f32,
            unanswered: VecDeque::new(),
            best: None,
            round: start,
            least_delay: None,
            queue: (Duration::ZERO, 0),
            loss_sample: start,
            cut_for: None,
            tolerated_loss: NOISE,
        }
    }

    /// The bytes that a snapshot sent at `now` may take.
    pub(super) fn budget(&self, now: Instant) -> usize {
        let patience = self.best.unwrap_or(OVERDUE) + OVERDUE;
        match self.unanswered.front() {
            Some((_, sent)) if now.saturating_duration_since(*sent) > patience => self.least,
            _ => self.budget,
        }
        .round() as usize
    }

    pub(super) fn note_snapshot(&mut self, first_packet: u64, now: Instant) {
        if self.unanswered.len() < MAX_UNANSWERED {
            self.unanswered.push_back((first_packet, now));
        }
    }

    pub(super) fn note_ack(&mut self, stats: EncoderStats, now: Instant) {
        let answered = |(first, _): &&(u64, Instant)| *first <= stats.newest_acked;
        let count = self.unanswered.iter().take_while(answered).count();
        let Some((_, sent)) = self.unanswered.drain(..count).next_back() else {
            return;
        };
        let delay = now.saturating_duration_since(sent);
        self.best = Some(self.best.map_or(delay, |best| best.min(delay)));
        let delay = self.least_delay.map_or(delay, |least| least.min(delay));
        self.least_delay = Some(delay);
        // A change shows in the acknowledgements only after the delay.
        if now.saturating_duration_since(self.round.at) >= ROUND.max(delay) {
            let mark = Mark { at: now, stats };
            self.decide(mark, delay);
            (self.round, self.least_delay) = (mark, None);
        }
    }

    fn decide(&mut self, now: Mark, delay: Duration) {
        let budget = if self.is_queued(delay) {
            self.loss_sample = now;
            self.budget.min(self.delivered(self.round, now) * 0.8)
        } else if let Some(delivered) = self.delivered_if_lossy(now) {
            self.budget.min(delivered * 0.9)
        } else {
            self.budget * 1.1
        };
        self.budget = budget.clamp(self.least, self.most);
    }

    fn is_queued(&mut self, delay: Duration) -> bool {
        let (before, futile_cuts) = self.queue;
        if self.best.is_none_or(|best| delay <= best + QUEUE) {
            self.queue = (delay, 0);
            return false;
        }
        let helped = delay + QUEUE / 4 < before;
        self.queue = (delay, if helped { 0 } else { futile_cuts + 1 });
        // Sending less does not shorten it, so the route has become longer.
        if self.queue.1 > 4 {
            (self.best, self.queue.1) = (Some(delay), 0);
        }
        true
    }

    fn delivered_if_lossy(&mut self, now: Mark) -> Option<f32> {
        let then = self.loss_sample;
        let sent = now.stats.newest_acked - then.stats.newest_acked;
        if sent < LOSS_SAMPLE {
            return None;
        }
        self.loss_sample = now;
        let loss = 1.0 - (now.stats.packets_acked - then.stats.packets_acked) as f32 / sent as f32;
        // Loss that a cut does not lessen is not of our making.
        if self.cut_for.take().is_some_and(|old| loss > old * 0.75) {
            self.tolerated_loss = loss + NOISE;
        }
        self.tolerated_loss = self.tolerated_loss.min(loss + 2.0 * NOISE).max(NOISE);
        (loss > self.tolerated_loss).then(|| {
            self.cut_for = Some(loss);
            self.delivered(then, now)
        })
    }

    /// The bytes that got through in each period between two marks.
    fn delivered(&self, then: Mark, now: Mark) -> f32 {
        let periods = (now.at - then.at).max(ROUND).div_duration_f32(self.period);
        (now.stats.bytes_acked - then.stats.bytes_acked) as f32 / periods
    }
}

/// Holds back a classic client's snapshots while earlier ones are still on their way.
#[derive(Debug)]
pub(super) struct Backlog {
    period: Duration,
    best_round_trip: Option<Duration>,
    /// The sizes of the latest snapshots, newest first.
    sizes: VecDeque<usize>,
}

impl Backlog {
    const MAX_BYTES: usize = 64 * 1024;

    pub(super) fn new(period: Duration) -> Self {
        Self {
            period,
            best_round_trip: None,
            sizes: VecDeque::new(),
        }
    }

    /// Whether `unacknowledged` bytes are more than a round trip's worth of snapshots explains.
    pub(super) fn is_behind(&mut self, unacknowledged: usize, rtt: Option<Duration>) -> bool {
        self.best_round_trip = self.best_round_trip.into_iter().chain(rtt).min();
        let patience = self.best_round_trip.unwrap_or(OVERDUE) + OVERDUE;
        let in_flight = patience.div_duration_f32(self.period).ceil() as usize;
        self.sizes.truncate(in_flight.min(MAX_UNANSWERED));
        // A datagram's worth more, for pushes and for what the stream adds to each frame.
        let expected = self.sizes.iter().sum::<usize>() + tickwire_transport::MAX_DATAGRAM;
        unacknowledged > expected.min(Self::MAX_BYTES)
    }

    pub(super) fn note_snapshot(&mut self, bytes: usize) {
        self.sizes.push_front(bytes);
    }
}
