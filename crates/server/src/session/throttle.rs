//! Fitting a lane client's snapshots to its link, so that they never queue up on the way.
//!
//! It is delay-based congestion control in the manner of LEDBAT (RFC 6817): the least delay ever seen
//! stands for an empty path, and any more for a queue. On a queue or on heavy loss, the budget drops
//! to a little under what was delivered, and otherwise it grows. It stays between the least and the
//! most that were set, and a cut that does not help is undone.

use std::collections::VecDeque;
use std::time::Duration;

use tickwire_replica::internal::EncoderStats;
use web_time::Instant;

/// Delay beyond the link's best that counts as a queue. Acknowledgements alone vary by 50 ms.
const QUEUE: Duration = Duration::from_millis(60);
/// With snapshots unanswered for this much longer than usual, more would only wait behind them.
pub(super) const OVERDUE: Duration = Duration::from_millis(250);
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
    /// Rounds since the last cut.
    calm_rounds: u8,
    /// The budget before the present run of cuts.
    uncut: f32,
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
            calm_rounds: u8::MAX,
            uncut: most as f32,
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
        let queued = self.is_queued(delay);
        // The round after a cut still shows the loss from before it.
        if queued || self.calm_rounds == 0 {
            self.loss_sample = now;
        }
        let capacity = match queued {
            true => Some(self.delivered(self.round, now)),
            false => self.delivered_if_lossy(now),
        };
        let budget = if let Some(capacity) = capacity {
            if std::mem::take(&mut self.calm_rounds) > 0 {
                self.uncut = self.budget;
            }
            self.budget.min(capacity * 0.8)
        } else {
            // Probe for more bandwidth. The step starts small, so that overshooting the last known
            // limit builds only a short queue.
            self.calm_rounds = self.calm_rounds.saturating_add(1);
            self.budget * (1.0 + 0.005 * f32::from(self.calm_rounds.min(30)))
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
            self.budget = self.budget.max(self.uncut);
            return false;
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
        // Loss that a cut does not end is not of our making.
        if let Some(old) = self.cut_for.take().filter(|_| loss > NOISE / 2.0) {
            self.tolerated_loss = loss.max(old) + NOISE;
            self.budget = self.budget.max(self.uncut);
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
