//! Telling loss that the sender causes from loss that a radio link has at any rate.
//!
//! A bottleneck whose queue is too short to show as delay shows only as loss. The link's *noise* is
//! learned from packets that were sent within its capacity, and a cumulative sum test (Page's CUSUM,
//! kept as odds) finds the moment at which loss rises clearly above that. A run of lost packets counts
//! once: fading loses runs, whereas a full queue drops a paced sender's packets here and there.

use super::Seconds;
use super::log::{Fate, Sent};

/// The least noise that is assumed.
const LEAST_NOISE: f64 = 0.01;
pub(super) const MOST_NOISE: f64 = 0.5;
/// The loss beyond the noise that the test looks for.
const EXCESS: f64 = 0.15;
/// The odds of congestion at which the rate stops growing, and at which it is cut.
const SUSPICION: f64 = 30.0;
const ALARM: f64 = 500.0;
/// A sender that is far below its rate has more to lose by a cut, so it takes more.
const ALARM_BELOW_RATE: f64 = 50_000.0;
/// About how many packets the noise is learned from, and how many those count for after an alarm.
const MEMORY: f64 = 256.0;
const MEMORY_AFTER_ALARM: f64 = 24.0;
/// A trial finds noise at this many gaps, and none at this many arrivals for each gap and one more.
const TRIAL_GAPS: f64 = 3.0;
const TRIAL_ARRIVALS: f64 = 12.0;
/// A delivery rate is not taken over less time than this.
const LEAST_SPAN: Seconds = 0.04;

#[derive(Debug)]
pub(super) struct LossTest {
    noise: Tally,
    /// Packets since the odds were last even, which are noise unless they end in an alarm.
    doubtful: Tally,
    /// Packets within the capacity since it was last cut for loss.
    trial: Tally,
    odds: f64,
    /// When the first of those left, and the bytes that arrived of them.
    since: Seconds,
    delivered: f64,
    follows_loss: bool,
}

#[derive(Debug, Default, Clone, Copy)]
struct Tally {
    arrivals: f64,
    /// How many of them came right after a lost packet.
    gaps: f64,
}

impl LossTest {
    pub(super) fn new() -> Self {
        Self {
            noise: Tally {
                arrivals: MEMORY_AFTER_ALARM,
                gaps: 0.0,
            },
            doubtful: Tally::default(),
            trial: Tally::default(),
            odds: 1.0,
            since: 0.0,
            delivered: 0.0,
            follows_loss: false,
        }
    }

    /// The share of packets that the path loses at any rate.
    pub(super) fn noise(&self) -> f64 {
        (self.noise.gaps / self.noise.arrivals).min(MOST_NOISE)
    }

    pub(super) fn is_suspicious(&self) -> bool {
        self.odds > SUSPICION
    }

    /// Takes the next packet in order. On congestion it gives the bytes a second that got through.
    pub(super) fn record(&mut self, packet: &Sent, is_saturated: bool) -> Option<f64> {
        let is_lost = packet.fate == Fate::Lost;
        let is_gap = std::mem::replace(&mut self.follows_loss, is_lost);
        if is_lost {
            return None;
        }
        let one = Tally {
            arrivals: 1.0,
            gaps: f64::from(u8::from(is_gap)),
        };
        match packet.is_within_capacity {
            true => [&mut self.noise, &mut self.trial]
                .into_iter()
                .for_each(|it| it.add(one)),
            false => self.doubtful.add(one),
        }
        self.delivered += f64::from(packet.len);
        if is_gap || self.odds > 1.0 {
            let noise = self.noise().max(LEAST_NOISE);
            self.odds *= match is_gap {
                true => (noise + EXCESS) / noise,
                false => (1.0 - noise - EXCESS) / (1.0 - noise),
            };
        }
        if self.odds <= 1.0 {
            self.acquit();
            self.restart(packet.at);
        }
        let span = packet.at - self.since;
        let alarm = if is_saturated {
            ALARM
        } else {
            ALARM_BELOW_RATE
        };
        (self.odds >= alarm && span >= LEAST_SPAN).then(|| self.delivered / span)
    }

    /// Counts the loss under test as noise.
    pub(super) fn acquit(&mut self) {
        self.noise.add(std::mem::take(&mut self.doubtful));
    }

    /// Lets the packets that follow a cut soon show whether the noise has risen.
    pub(super) fn begin_trial(&mut self) {
        self.noise.shrink_to(MEMORY_AFTER_ALARM);
        self.trial = Tally::default();
    }

    /// Whether the loss has gone on since then, once enough packets have shown it.
    pub(super) fn verdict(&mut self) -> Option<bool> {
        let Tally { arrivals, gaps } = self.trial;
        if gaps >= TRIAL_GAPS {
            self.noise.gaps = self
                .noise
                .gaps
                .max(self.noise.arrivals * gaps / (arrivals + gaps));
            return Some(true);
        }
        (arrivals >= TRIAL_ARRIVALS * (1.0 + gaps)).then_some(false)
    }

    /// Starts the test afresh, with the packets that leave after `at`.
    pub(super) fn restart(&mut self, at: Seconds) {
        (self.odds, self.since, self.delivered) = (1.0, at, 0.0);
        (self.doubtful, self.follows_loss) = (Tally::default(), false);
    }
}

impl Tally {
    fn add(&mut self, more: Self) {
        self.arrivals += more.arrivals;
        self.gaps += more.gaps;
        self.shrink_to(MEMORY);
    }

    fn shrink_to(&mut self, arrivals: f64) {
        if self.arrivals > arrivals {
            self.gaps *= arrivals / self.arrivals;
            self.arrivals = arrivals;
        }
    }
}
