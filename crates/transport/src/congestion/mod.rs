//! What a link knows of its path, and so when and how much it may send.
//!
//! Acknowledgements feed one `log` of packets: the lane's own, or KCP's for a bare link. From that
//! come the round trip, the loss, the datagram `size` and the `controller`'s rate, which the `pacer`
//! shares out. A window bounds what is in flight until a change of the path has been heard of.
//!
//! Nothing here has a timer. It acts on acknowledgements, and says when something that waits may go.

mod controller;
mod delay;
mod log;
mod loss;
mod pacer;
mod size;
#[cfg(test)]
mod tests;

use std::time::Duration;

use web_time::Instant;

use self::controller::{Controller, Demand, Sample};
use self::log::Sent;
pub(crate) use self::log::{Fate, Purpose, SentLog};
pub(crate) use self::pacer::Load;
use self::pacer::Pacer;
use self::size::DatagramSize;
use crate::Rate;
use crate::estimate::{LossEstimator, RttEstimator};
use crate::lane::{Ack, MAX_DATAGRAM, MIN_DATAGRAM, Ping};
use crate::stream::Receipt;

/// A span, or a time since the link opened. Only arithmetic and square roots are applied to it,
/// which give the same results on every platform.
type Seconds = f64;

/// The span over which the sender's own rate is taken.
const DEMAND_SPAN: Seconds = 0.2;
/// What the window allows beyond the empty path, for acknowledgements that wait and for a short queue.
const WINDOW_SLACK: Seconds = 0.05;
/// What may be in flight beyond twice what the path has lately delivered.
const FIRST_WINDOW: usize = 8 * MAX_DATAGRAM;
/// The round trip that is assumed until there is one.
const FIRST_ROUND_TRIP: Seconds = 0.1;
/// Bytes after which an acknowledgement is asked for, though the sender is far from its rate.
const ASK_BYTES: usize = 2 * MAX_DATAGRAM;
/// The same in time, beyond the round trip. A peer that sends anything acknowledges sooner unasked.
const ASK_AFTER: Seconds = 0.6;
/// An acknowledgement that was asked for is overdue this long after the round trip.
const OVERDUE: Seconds = 0.25;
/// The time that one segment may take on a narrow path, since state waits behind it.
const SEGMENT_TIME: Seconds = 0.02;

#[derive(Debug)]
pub(crate) struct Congestion {
    epoch: Instant,
    pub(crate) rtt: RttEstimator,
    log: SentLog,
    controller: Controller,
    pacer: Pacer,
    size: DatagramSize,
    loss: Option<LossEstimator>,
    /// The log is of lane packets, by their own numbers.
    is_on_lane: bool,
    sent: Meter,
    delivered: Meter,
    window_full_at: Seconds,
    /// When the oldest data left that no acknowledgement has followed, and the bytes since the last ask.
    unheard: Option<(Seconds, usize)>,
    asked_at: Option<Seconds>,
    pinged_at: Seconds,
}

/// The rate at which data leaves, or arrives.
#[derive(Debug, Default)]
struct Meter {
    since: Seconds,
    bytes: f64,
    rate: f64,
}

/// What waits to be sent.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Waiting {
    pub(crate) state: bool,
    pub(crate) unreliable: usize,
    pub(crate) stream: Backlog,
    pub(crate) bulk: Backlog,
}

/// What a stream could send now.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Backlog {
    pub(crate) bytes: usize,
    /// No acknowledgement may ever come unless it does, so the window does not apply.
    pub(crate) is_probing: bool,
}

/// Which of those may go in the next packet, and when to ask again for the others.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Grant {
    pub(crate) state: bool,
    pub(crate) unreliable: bool,
    pub(crate) stream: bool,
    pub(crate) bulk: bool,
    pub(crate) again_at: Option<Instant>,
}

/// One reading of the clock, for the calls that make one packet.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Moment(Seconds);

impl Congestion {
    /// With a `datagram_rate`, streams slow down to keep all datagrams within it.
    pub(crate) fn new(now: Instant, datagram_rate: Option<Rate>) -> Self {
        Self {
            epoch: now,
            rtt: RttEstimator::default(),
            log: SentLog::default(),
            controller: Controller::new(),
            pacer: Pacer::new(datagram_rate),
            size: DatagramSize::new(MAX_DATAGRAM as u16),
            loss: None,
            is_on_lane: false,
            sent: Meter::default(),
            delivered: Meter::default(),
            window_full_at: Seconds::NEG_INFINITY,
            unheard: None,
            asked_at: None,
            pinged_at: Seconds::NEG_INFINITY,
        }
    }

    /// Before anything is sent: makes no datagram larger than `size`.
    pub(crate) fn limit_datagrams(&mut self, size: u16) {
        self.size = DatagramSize::new(size);
    }

    /// Takes the time between two datagrams, if an end may read only between a game's frames.
    pub(crate) fn note_silence(&mut self, silence: Duration) {
        self.controller.delay.record_silence(silence.as_secs_f64());
    }

    pub(crate) fn moment(&self, now: Instant) -> Moment {
        Moment(now.saturating_duration_since(self.epoch).as_secs_f64())
    }

    /// Bytes a second.
    pub(crate) fn rate(&self) -> f64 {
        self.controller.rate
    }

    pub(crate) fn loss(&self) -> Option<f32> {
        self.loss.as_ref().map(LossEstimator::fraction)
    }

    pub(crate) fn datagram_size(&self) -> usize {
        self.size.current()
    }

    /// The largest datagram to make of one new segment. Only the lane can split a segment that turns
    /// out too large, so without it that is a size which has arrived.
    pub(crate) fn segment_size(&self) -> usize {
        match self.is_on_lane {
            true => self.size.current().min(self.brief_size()),
            false => self.size.proven().min(self.brief_size()),
        }
    }

    fn brief_size(&self) -> usize {
        (self.rate() * SEGMENT_TIME) as usize
    }

    /// The size of a bare datagram. Only one with data can show that a larger size arrives.
    pub(crate) fn bare_size(&self, has_data: bool) -> usize {
        (self.size.unpadded(has_data)).min(self.brief_size().max(MIN_DATAGRAM))
    }

    pub(crate) fn size_probe(&self, now: Moment) -> Option<usize> {
        self.size.probe(now.0)
    }

    pub(crate) fn is_on_lane(&self) -> bool {
        self.is_on_lane
    }

    /// Starts to log lane packets, of which the first has this number.
    pub(crate) fn move_to_lane(&mut self, number: u64) {
        (self.log, self.is_on_lane) = (SentLog::starting_at(number), true);
        (self.unheard, self.asked_at) = (None, None);
    }

    pub(crate) fn next_number(&self) -> u64 {
        self.log.next_number()
    }

    fn round_trip(&self) -> Seconds {
        self.controller.delay.base().unwrap_or(FIRST_ROUND_TRIP)
    }

    /// How long an acknowledgement may wait.
    fn slack(&self) -> Seconds {
        WINDOW_SLACK.max(1.25 * self.controller.delay.pause)
    }

    fn window(&self) -> usize {
        let time = self.round_trip() + 3.0 * self.controller.delay.jitter + self.slack();
        (self.rate() * time) as usize + MAX_DATAGRAM
    }

    fn demand(&self, now: Seconds) -> Demand {
        Demand {
            sent: self.sent.rate(now),
            is_backlogged: self.pacer.is_contended,
            fills_window: now < self.window_full_at + DEMAND_SPAN,
        }
    }

    pub(crate) fn grant(&mut self, Moment(now): Moment, waiting: Waiting) -> Grant {
        let (rate, has_bottleneck) = (self.rate(), self.controller.knows_bottleneck(now));
        let mut again = Seconds::INFINITY;
        let mut is_due = |at: Seconds| {
            if at > now {
                again = again.min(at);
            }
            at <= now
        };
        let mut grant = Grant {
            state: waiting.state && is_due(self.pacer.state_at(rate, has_bottleneck)),
            ..Grant::default()
        };
        let messages = waiting.unreliable + waiting.stream.bytes;
        if messages + waiting.bulk.bytes > 0 {
            // A stream that has been quiet starts as TCP does, since the rate may be untested.
            let tested = 2.0 * self.delivered.rate(now) * (self.round_trip() + self.slack());
            let window = self.window().min(FIRST_WINDOW + tested as usize);
            let spare = window as isize - self.log.in_flight as isize;
            let has_room = |it: Backlog, extra: usize| {
                it.bytes > 0 && (it.is_probing || spare + extra as isize > 0)
            };
            // Bulk fills the window, so messages get a little more.
            let stream = has_room(waiting.stream, 2 * MAX_DATAGRAM);
            let bulk = has_room(waiting.bulk, 0);
            let yields = waiting.bulk.bytes > 0 && self.pacer.is_bulks_turn();
            if yields && (bulk || has_room(waiting.bulk, 2 * MAX_DATAGRAM)) {
                grant.bulk = is_due(self.pacer.bulk_at());
            } else {
                let at = |bytes| self.pacer.messages_at(rate, has_bottleneck, bytes);
                grant.unreliable = waiting.unreliable > 0 && is_due(at(waiting.unreliable));
                grant.stream = stream && is_due(at(waiting.stream.bytes));
                grant.bulk = bulk && is_due(self.pacer.bulk_at());
            }
        }
        // Rounded up, or the timer could run out just before its cause.
        let later = |at: Seconds| self.epoch + Duration::from_micros((at * 1e6) as u64 + 2);
        grant.again_at = again.is_finite().then(|| later(again + 0.001));
        grant
    }

    /// Says whether messages or bulk are left waiting, now that nothing more can be sent.
    pub(crate) fn set_contended(&mut self, is_contended: bool) {
        self.pacer.is_contended = is_contended;
    }

    /// The bytes of datagrams that state may take in the next `period`.
    pub(crate) fn state_allowance(&self, now: Moment, period: Duration) -> usize {
        if self.is_overdue(now) {
            return 0;
        }
        let paced = (self.pacer).state_allowance(now.0, self.rate(), period.as_secs_f64());
        // What is in flight beyond the window is a queue, which this has to let drain.
        let queued = self
            .log
            .in_flight
            .saturating_sub(self.window() + MAX_DATAGRAM);
        (paced as usize).saturating_sub(queued)
    }

    pub(crate) fn is_overdue(&self, now: Moment) -> bool {
        self.asked_at.is_some_and(|at| now.0 > at + self.patience())
    }

    fn patience(&self) -> Seconds {
        self.round_trip() + 4.0 * self.controller.delay.spread() + OVERDUE
    }

    /// Whether to send a small packet that the peer answers at once, since the others have had no answer.
    pub(crate) fn take_ping_due(&mut self, now: Moment) -> bool {
        let is_due = self.is_overdue(now) && now.0 >= self.pinged_at + OVERDUE;
        if is_due {
            self.pinged_at = now.0;
        }
        is_due
    }

    /// How a lane packet with data should ask for an acknowledgement, if at all.
    pub(crate) fn ping(&self, Moment(now): Moment) -> Option<Ping> {
        if self.log.in_flight > ASK_BYTES && self.log.in_flight > self.window() / 2 {
            return Some(Ping::Urgent);
        }
        let is_unheard = self.unheard.is_some_and(|(since, bytes)| {
            bytes >= ASK_BYTES || now > since + self.round_trip() + ASK_AFTER
        });
        (is_unheard || self.controller.is_attentive(self.demand(now))).then_some(Ping::Plain)
    }

    /// Notes a datagram that has left. Without the lane, only one with data is ever acknowledged.
    pub(crate) fn note_sent(
        &mut self,
        Moment(now): Moment,
        len: usize,
        purpose: Purpose,
        load: Load,
        has_asked: bool,
    ) {
        self.pacer.note_datagram(now);
        if purpose != Purpose::Control {
            let (rate, pause) = (self.controller.rate, self.controller.delay.pause);
            self.pacer.note_data(now, rate, pause, len, load);
            self.sent.add(now, len);
            let (_, bytes) = self.unheard.get_or_insert((now, 0));
            *bytes = if has_asked { 0 } else { *bytes + len };
            self.asked_at = self.asked_at.or(has_asked.then_some(now));
        }
        if purpose == Purpose::SizeProbe {
            self.size.note_probe();
        } else if !self.is_on_lane && purpose == Purpose::Data {
            self.size.note_unpadded(len);
        }
        if self.is_on_lane || purpose == Purpose::Data {
            self.log.push(Sent {
                at: now,
                len: len as u16,
                purpose,
                is_within_capacity: self.controller.is_within_capacity(),
                fate: Fate::InFlight,
            });
        }
    }

    /// Takes a lane's acknowledgement, and lets `review` see what has become of each packet.
    pub(crate) fn handle_ack(&mut self, arrived: Instant, ack: Ack, review: impl FnOnce(&SentLog)) {
        let largest = ack.largest_below(self.log.next_number());
        let Some((largest, &packet)) = largest
            .filter(|_| self.is_on_lane)
            .and_then(|number| Some((number, self.log.get(number)?)))
        else {
            return;
        };
        let Moment(now) = self.moment(arrived);
        self.note_answer(now);
        let held = ack.held.map(|held| held.as_secs_f64());
        let horizon = packet.at + held.unwrap_or(0.0);
        let lost_before = horizon - self.reorder_window();
        for number in self.log.numbers().start..=largest {
            match ack.has_arrived(largest - number) {
                Some(true) => self.log.note_arrival(number, horizon, false),
                Some(false) => self.log.note_absence(number, lost_before),
                None => self.log.note_passed(number),
            }
        }
        let round_trip = held.map(|held| now - packet.at - held);
        self.learn(now, packet, round_trip.filter(|_| packet.is_open()));
        review(&self.log);
        self.log
            .trim(horizon, largest.saturating_sub(ack.covered()));
    }

    /// Takes what a bare datagram's segments have acknowledged.
    pub(crate) fn handle_receipts(
        &mut self,
        arrived: Instant,
        receipts: impl Iterator<Item = Receipt>,
        review: impl FnOnce(&SentLog),
    ) {
        let Moment(now) = self.moment(arrived);
        let mut newest = None;
        for receipt in receipts {
            let Some(&packet) = self.log.get(receipt.packet) else {
                continue;
            };
            self.note_answer(now);
            // Another of its segments may have been acknowledged just before.
            if receipt.is_exact && newest.is_none_or(|(number, _)| receipt.packet > number) {
                newest = Some((receipt.packet, packet));
            }
            let horizon = if receipt.is_exact {
                now - self.round_trip()
            } else {
                packet.at
            };
            self.log
                .note_arrival(receipt.packet, horizon, receipt.is_presumed);
        }
        let Some((newest, packet)) = newest else {
            return;
        };
        let lost_before = packet.at - self.reorder_window();
        for number in self.log.numbers().start..newest {
            self.log.note_absence(number, lost_before);
        }
        self.size.retry(now);
        self.learn(now, packet, Some(now - packet.at));
        review(&self.log);
        self.log.trim(packet.at, 0);
    }

    fn note_answer(&mut self, now: Seconds) {
        if self.log.in_flight >= self.window() {
            self.window_full_at = now;
        }
        (self.unheard, self.asked_at) = (None, None);
    }

    fn reorder_window(&self) -> Seconds {
        let round_trip = self.round_trip();
        let seen = (1.25 * self.log.reordering).min(round_trip + OVERDUE / 2.0);
        (round_trip / 8.0)
            .max(3.0 * self.controller.delay.jitter)
            .max(seen)
            + 0.001
    }

    fn learn(&mut self, now: Seconds, packet: Sent, round_trip: Option<Seconds>) {
        let demand = self.demand(now);
        while let Some(judged) = self.log.next_judged() {
            if self.size.record(now, &judged, self.is_on_lane) {
                self.controller.forgive();
            }
            if judged.purpose == Purpose::SizeProbe || judged.fate == Fate::Unknown {
                continue;
            }
            let has_arrived = judged.fate != Fate::Lost;
            if has_arrived {
                self.delivered.add(now, judged.len.into());
            } else {
                // Losses that are real wear the allowance for reordering down again.
                self.log.reordering *= 0.98;
            }
            (self.loss.get_or_insert_default()).record(1, has_arrived.into());
            self.controller.handle_fate(now, &judged, demand);
        }
        // A peer that claims to have held a packet for longer than it was gone measures nothing.
        if let Some(round_trip) = round_trip.filter(|it| *it >= 0.0) {
            self.rtt
                .record(Duration::from_micros((round_trip * 1e6 + 0.5) as u64));
            let sample = Sample {
                packet,
                round_trip,
                delivered: self.log.delivered,
            };
            self.controller.handle_sample(now, sample, demand);
        }
    }
}

impl Meter {
    fn add(&mut self, now: Seconds, len: usize) {
        if now >= self.since + DEMAND_SPAN {
            (self.rate, self.since, self.bytes) = (self.bytes / (now - self.since), now, 0.0);
        }
        self.bytes += len as f64;
    }

    fn rate(&self, now: Seconds) -> f64 {
        match now - self.since {
            span if span >= DEMAND_SPAN => self.bytes / span,
            _ => self.rate.max(self.bytes / DEMAND_SPAN),
        }
    }
}
