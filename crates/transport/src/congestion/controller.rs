//! The rate at which a link may send.
//!
//! This is the rate control of Google Congestion Control (draft-ietf-rmcat-gcc-02, section 5), which
//! WebRTC uses. The rate grows while the path is empty, holds while a queue forms, and drops to 85% of
//! what is being delivered once the queue stands. It grows additively near the last known capacity,
//! which makes senders share a bottleneck evenly, and multiplicatively away from it.
//!
//! It departs from the draft where a game differs from a video call:
//!
//! - A queue is measured, not inferred from the slope of delay, since there are too few packets for that.
//! - A sender that uses only part of its rate is cut only for a queue that keeps growing, and gets its
//!   first rate back as soon as the path is empty. So a quiet scene is never taken for the capacity.
//! - Cuts that do not shorten the delay or lessen the loss are undone. The route is longer, the radio
//!   is worse, or another's traffic fills the path.

use super::Seconds;
use super::delay::Delay;
use super::log::Sent;
use super::loss::{LossTest, MOST_NOISE};

/// Bytes a second, until the path has been measured: 1 Mbit/s.
const FIRST_RATE: f64 = 125_000.0;
/// Enough for inputs, or for the smallest snapshots.
const LEAST_RATE: f64 = 4000.0;
/// The share of the delivery rate that a cut leaves.
const CUT: f64 = 0.85;
/// A queue counts from this delay on, beyond what jitter and the packet's own size explain.
const QUEUE: Seconds = 0.007;
/// The least evidence of a standing queue, in time and in samples.
const STANDING: (Seconds, u32) = (0.03, 3);
/// How long a cut gets to show that it drains the queue.
const DRAINING: Seconds = 0.15;
/// After this many cuts that did not, the delay is not of this sender's making.
const FUTILE_CUTS: u8 = 3;
/// Up to this multiple of the last capacity, growth is additive.
const NEAR: f64 = 1.25;
/// Additive growth a second, for each square root of the rate, and its bounds as shares of the rate.
const SLOPE: (f64, f64, f64) = (70.0, 0.08, 0.2);
/// Multiplicative growth in a round trip, and at least in a second.
const RAMP: (f64, f64) = (0.12, 0.8);
/// A delay that has neither grown nor drained for this long is not of this sender's making either.
const LEVEL: Seconds = 2.0;
/// With more noise than this, an alarm for loss is checked by a deeper cut.
const HIGH_NOISE: f64 = 0.06;
/// A doubted cut stands after this long. At a low rate, enough packets for a verdict would take longer.
const LONGEST_TRIAL: Seconds = 1.5;
/// How long a measured capacity is believed while the sender does not test it.
const MEMORY: Seconds = 10.0;

#[derive(Debug)]
pub(super) struct Controller {
    pub(super) rate: f64,
    pub(super) delay: Delay,
    loss: LossTest,
    /// What was being delivered at the last cut.
    capacity: Option<f64>,
    /// Packets that left before this show the old rate.
    cut_at: Seconds,
    /// The sender had used all its rate, so that cut measured the path.
    was_saturated: bool,
    last_sample: Seconds,
    standing: Option<Standing>,
    episode: Option<Episode>,
    /// The rate to go back to, if the loss that it was cut for turns out to be noise.
    doubted_cut: Option<f64>,
    /// What got through at the last cut, with no allowance for noise.
    proven: f64,
}

/// A packet's round trip, with the state of the flow when it arrived.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sample {
    pub(super) packet: Sent,
    pub(super) round_trip: Seconds,
    /// All the bytes that had arrived by then.
    pub(super) delivered: u64,
}

/// How much of its rate the sender uses.
#[derive(Debug, Clone, Copy)]
pub(super) struct Demand {
    /// Bytes a second.
    pub(super) sent: f64,
    pub(super) fills_window: bool,
    /// Messages or bulk wait for the pacer.
    pub(super) is_backlogged: bool,
}

/// A run of samples that all show a queue.
#[derive(Debug, Clone, Copy)]
struct Standing {
    first: Sample,
    samples: u32,
    least: Seconds,
    last: Seconds,
    /// How many samples in a row were each later than the one before.
    rises: u32,
}

/// The time from a standing queue until the path is empty again.
#[derive(Debug, Clone, Copy)]
struct Episode {
    rate_before: f64,
    /// The round trip to compare with. After a cut, it is that of the first packet to follow.
    reference: Option<Seconds>,
    /// The round trip at which the rate was last cut.
    cut_for: Option<Seconds>,
    futile_cuts: u8,
    /// For a sender that is not saturated: how often the queue has grown since it first stood.
    growths: u8,
    /// When the delay last grew or drained, and its least since. After a cut it starts with the first
    /// packet to follow, which may come seconds later, at the head of a queue that is draining fast.
    level: Option<(Seconds, Seconds)>,
}

impl Controller {
    pub(super) fn new() -> Self {
        Self {
            rate: FIRST_RATE,
            delay: Delay::new(),
            loss: LossTest::new(),
            capacity: None,
            cut_at: Seconds::NEG_INFINITY,
            was_saturated: false,
            last_sample: 0.0,
            standing: None,
            episode: None,
            doubted_cut: None,
            proven: 0.0,
        }
    }

    /// Forgets the cuts so far, which had another cause than congestion.
    pub(super) fn forgive(&mut self) {
        self.restore(FIRST_RATE);
        self.loss = LossTest::new();
    }

    /// Whether a bottleneck has been met lately.
    pub(super) fn knows_bottleneck(&self, now: Seconds) -> bool {
        now < self.cut_at + MEMORY
    }

    pub(super) fn is_within_capacity(&self) -> bool {
        self.rate <= LEAST_RATE.max(0.95 * self.proven)
    }

    /// Whether prompt acknowledgements would tell it anything.
    pub(super) fn is_attentive(&self, demand: Demand) -> bool {
        let is_alert = self.standing.is_some() || self.loss.is_suspicious();
        self.is_saturated(demand) || (is_alert && demand.sent > LEAST_RATE)
    }

    fn is_saturated(&self, demand: Demand) -> bool {
        let share = if demand.is_backlogged { 0.25 } else { 0.7 };
        demand.fills_window || demand.sent >= share * self.rate
    }

    pub(super) fn handle_sample(&mut self, now: Seconds, sample: Sample, demand: Demand) {
        self.delay.record(now, sample.round_trip);
        let elapsed = now - std::mem::replace(&mut self.last_sample, now);
        if sample.packet.at < self.cut_at {
            return;
        }
        if sample.packet.at > self.cut_at + LONGEST_TRIAL {
            self.doubted_cut = None;
        }
        let queue = sample.round_trip - self.delay.base().unwrap_or_default();
        // The slower of two senders allows the longer queue, so the faster one yields first.
        let own = f64::from(sample.packet.len) / self.rate;
        if let Some(episode) = &mut self.episode {
            let (since, least) = episode.level.get_or_insert((now, sample.round_trip));
            *least = least.min(sample.round_trip);
            if now > *since + LEVEL + sample.round_trip {
                let least = *least;
                return self.accept_delay(least);
            }
        }
        if queue > QUEUE + 2.0 * self.delay.spread() + 1.5 * own {
            return self.handle_queue(now, sample, demand);
        }
        self.standing = None;
        if queue <= QUEUE / 2.0 + 1.75 * self.delay.spread() + own {
            self.episode = None;
            if !self.loss.is_suspicious() && self.doubted_cut.is_none() {
                self.grow(now, elapsed, sample.round_trip, demand);
            }
        }
    }

    /// Takes this round trip for the path's own, and undoes the cuts that were made for it.
    fn accept_delay(&mut self, round_trip: Seconds) {
        if let Some(episode) = self.episode.take().filter(|it| it.cut_for.is_some()) {
            self.restore(episode.rate_before);
        }
        self.standing = None;
        self.delay.rebase(round_trip);
    }

    fn restore(&mut self, rate: f64) {
        (self.rate, self.capacity) = (self.rate.max(rate), None);
        (self.was_saturated, self.proven, self.doubted_cut) = (false, 0.0, None);
    }

    fn grow(&mut self, now: Seconds, elapsed: Seconds, round_trip: Seconds, demand: Demand) {
        // A rate that is not used has not been tested.
        let ceiling = match self.was_saturated && self.knows_bottleneck(now) {
            true => 2.0 * demand.sent,
            false => FIRST_RATE.max(3.0 * demand.sent),
        };
        let per_second = match self.capacity.is_some_and(|it| self.rate < NEAR * it) {
            true => (SLOPE.0 / self.rate.sqrt()).clamp(SLOPE.1, SLOPE.2),
            false => (RAMP.0 / (round_trip + 0.01)).max(RAMP.1),
        };
        let grown = self.rate * (1.0 + (per_second * elapsed).clamp(0.0, 0.25));
        self.rate = self.rate.max(grown.min(ceiling));
    }

    fn handle_queue(&mut self, now: Seconds, sample: Sample, demand: Demand) {
        let (round_trip, jitter) = (sample.round_trip, self.delay.spread());
        let run = self.standing.get_or_insert(Standing {
            first: sample,
            samples: 0,
            least: round_trip,
            last: round_trip,
            rises: 0,
        });
        let has_risen = round_trip > run.last + 0.001;
        run.rises = if has_risen { run.rises + 1 } else { 0 };
        (run.samples, run.least, run.last) =
            (run.samples + 1, run.least.min(round_trip), round_trip);
        let run = *run;

        let span = sample.arrival() - run.first.arrival();
        let has_cut = self.episode.is_some_and(|it| it.cut_for.is_some());
        let least_span = if has_cut { DRAINING } else { STANDING.0 } + 4.0 * jitter;
        if run.samples < STANDING.1 || span < least_span {
            return;
        }
        self.standing = Some(Standing {
            first: sample,
            samples: 1,
            least: round_trip,
            ..run
        });
        let is_saturated = self.is_saturated(demand);
        let episode = self.episode.get_or_insert(Episode {
            rate_before: self.rate,
            reference: Some(run.least),
            cut_for: None,
            futile_cuts: 0,
            growths: 0,
            level: Some((now, round_trip)),
        });
        let reference = episode.reference.unwrap_or(run.first.round_trip);
        let has_grown = round_trip > reference + QUEUE + 3.0 * jitter;
        // While the window is what limits the sender, a cut shortens the queue at once and no further.
        let has_helped = (episode.cut_for).is_some_and(|it| round_trip < it - QUEUE - 3.0 * jitter);
        if has_cut {
            // A cut drains 15% of the time that passes.
            if run.least < reference - 0.04 * span {
                (episode.reference, episode.level) = (Some(run.least), Some((now, run.least)));
                return;
            }
            episode.futile_cuts += u8::from(!has_grown && !has_helped);
            if episode.futile_cuts >= FUTILE_CUTS {
                return self.accept_delay(run.least);
            }
        } else if !is_saturated {
            if run.least > reference + 2.0 * (QUEUE + jitter) {
                (episode.reference, episode.level) = (Some(run.least), Some((now, run.least)));
                episode.growths = episode.growths.saturating_add(1);
            }
            // A spike or a new route is one step in each direction, and then level.
            let is_rising = run.rises >= STANDING.1 && round_trip > reference + 4.0 * jitter;
            if demand.sent <= LEAST_RATE || !(is_rising || episode.growths > 2) {
                return;
            }
        }
        (episode.cut_for, episode.reference, episode.level) = (Some(round_trip), None, None);
        let delivered = (sample.delivered - run.first.delivered) as f64 / span;
        match has_cut {
            // If the route is longer, the window is too small and little is delivered.
            true if !has_grown && !has_helped => self.cut(now, self.rate, self.was_saturated),
            true => self.cut(now, delivered.max(self.rate / 2.0), self.was_saturated),
            false => self.cut(now, delivered, is_saturated),
        }
    }

    /// Takes each packet in order, once it is known to have arrived or to be lost.
    pub(super) fn handle_fate(&mut self, now: Seconds, packet: &Sent, demand: Demand) {
        if packet.at < self.cut_at {
            return;
        }
        let is_saturated = self.is_saturated(demand);
        if let Some(rate) = self.doubted_cut
            && let Some(is_noise) = self.loss.verdict()
        {
            self.doubted_cut = None;
            if is_noise {
                self.restore(rate);
            }
        }
        let Some(delivered) = self.loss.record(packet, is_saturated) else {
            return;
        };
        if demand.sent <= LEAST_RATE {
            self.loss.acquit();
            return self.loss.restart(packet.at);
        }
        let (before, noise) = (self.rate, self.loss.noise());
        let is_repeat = self.capacity.is_some_and(|it| self.rate < it);
        if is_saturated && !is_repeat && delivered > self.rate / 2.0 && noise < HIGH_NOISE {
            // The test stops on a bad stretch, so what got through in that reads low.
            self.cut(now, delivered.midpoint(self.rate), true);
            self.proven = self.proven.min(delivered);
        } else {
            // Below what got through, any loss that goes on is noise.
            self.cut(now, delivered * (1.0 - noise), is_saturated);
            let mut back = if is_saturated { CUT * before } else { before };
            // Noise does not lose most of what is sent, so that rate is too high whatever the verdict.
            let most = delivered / (1.0 - MOST_NOISE);
            if demand.sent > most {
                back = back.min(most);
            }
            self.doubted_cut = Some(self.doubted_cut.unwrap_or(0.0).max(back));
            self.proven = self.proven.max(self.rate / CUT);
        }
        self.loss.begin_trial();
    }

    fn cut(&mut self, now: Seconds, delivered: f64, is_saturated: bool) {
        let capacity = (delivered / (1.0 - self.loss.noise())).min(self.rate);
        (self.rate, self.capacity) = (LEAST_RATE.max(CUT * capacity), Some(capacity));
        (self.cut_at, self.was_saturated, self.standing) = (now, is_saturated, None);
        self.proven = delivered.min(capacity);
        self.loss.restart(now);
        tracing::trace!(rate = self.rate, is_saturated, "cut the rate");
    }
}

impl Sample {
    /// When the packet arrived, give or take a constant.
    fn arrival(&self) -> Seconds {
        self.packet.at + self.round_trip
    }
}
