//! A reliable byte stream that speaks stock KCP.
//!
//! KCP is selective-repeat ARQ: numbered segments, an acknowledgement for each and a cumulative one,
//! and a resend on a timeout or after two later segments were acknowledged. The `kcp` crate does that
//! (`engine`), but trusts its input and hides its state, so `inbound` and `outbound` mirror its two
//! windows. These must stay true:
//!
//! - A datagram is applied whole or not at all, and only after it was checked against the mirrors.
//! - The mirrors and the engine agree on which numbers are in flight and which are held.
//! - Nothing counts as acknowledged until the peer has shown that it receives at its address.

mod engine;
mod inbound;
mod outbound;
pub(crate) mod segment;
#[cfg(test)]
mod tests;

use std::time::Duration;

use web_time::Instant;

use self::engine::{Batch, Engine};
use self::inbound::{Arrival, Inbound};
use self::outbound::Outbound;
use self::segment::{Command, HEADER_LEN, Header, Malformed, distance, segments};
use crate::estimate::RttEstimator;

/// One KCP conversation.
///
/// Nothing reaches the `kcp` crate before the whole datagram has been checked against this side's
/// own windows. Output is encoded when it leaves, so it is never stale and never piles up.
#[derive(Debug)]
pub(crate) struct Stream {
    conv: u32,
    /// None while the stream is idle, as it mostly is beside a lane.
    engine: Option<Box<Engine>>,
    outbound: Outbound,
    inbound: Inbound,
    clock: WireClock,
    peer_window: u16,
    ask_window: bool,
    tell_window: bool,
    written: bool,
    resend_at: Option<Instant>,
    probe_at: Option<Instant>,
    stalled_since: Option<Instant>,
    exhausted: bool,
    resends: u64,
    /// Until the peer has shown that it hears this end, the most bytes in flight.
    unvalidated: Option<usize>,
    /// The stream is moving into the lane, and takes bare segments only in their turn.
    switching: bool,
    /// While writes are held back: how many bytes those are.
    held_back: Option<usize>,
}

/// The most bytes of segments sent in one datagram.
pub(crate) const MTU: usize = 1150;
/// The largest datagram taken from a peer.
pub(crate) const MAX_INBOUND: usize = 1500;
/// The most payload that one of the peer's segments can hold.
pub(crate) const MAX_INBOUND_PAYLOAD: usize = MAX_INBOUND - HEADER_LEN;
/// Segments in flight each way.
pub(crate) const WINDOW: u16 = 128;
const ASSUMED_PEER_WINDOW: u16 = 32;
const ZERO_WINDOW_PROBE: Duration = Duration::from_millis(500);
/// The crate backs off without bound, which would outlast a blackout by half its length.
const LONGEST_RESEND_WAIT: Duration = Duration::from_millis(500);

impl Stream {
    pub(crate) fn new(now: Instant, conv: u32) -> Self {
        Self::starting_at(now, conv, 0, 0)
    }

    /// A stream to an address that may be forged. Only a peer that really is there can echo the
    /// clock, which starts at `secret`. Until one does, nothing counts as acknowledged, and at most
    /// `first_flight` bytes are cut into segments, so that those are small enough to be sent.
    pub(crate) fn to_unvalidated(
        now: Instant,
        conv: u32,
        secret: u32,
        first_flight: usize,
    ) -> Self {
        Self {
            unvalidated: Some(first_flight),
            ..Self::starting_at(now, conv, 0, secret)
        }
    }

    fn starting_at(now: Instant, conv: u32, number: u32, timestamp: u32) -> Self {
        Self {
            conv,
            engine: None,
            outbound: Outbound::new(number),
            inbound: Inbound::new(number),
            clock: WireClock {
                epoch: now,
                offset: timestamp,
            },
            peer_window: ASSUMED_PEER_WINDOW,
            ask_window: false,
            tell_window: false,
            written: false,
            resend_at: None,
            probe_at: None,
            stalled_since: None,
            exhausted: false,
            resends: 0,
            unvalidated: None,
            switching: false,
            held_back: None,
        }
    }

    pub(crate) fn conv(&self) -> u32 {
        self.conv
    }

    /// Whether the peer is known to receive what is sent to it.
    pub(crate) fn is_validated(&self) -> bool {
        self.unvalidated.is_none()
    }

    pub(crate) fn mark_validated(&mut self) {
        self.written |= self.unvalidated.take().is_some();
    }

    /// With `hold_back`, what is written next waits until the peer has been heard from, since it
    /// would drop segments that overtook its keys.
    pub(crate) fn begin_switch(&mut self, hold_back: bool) {
        (self.switching, self.held_back) = (true, hold_back.then_some(0));
    }

    pub(crate) fn stop_holding_back(&mut self) {
        self.written |= self.held_back.take().is_some();
    }

    /// Segments are authenticated from here on. Those that came earlier and are still waiting for
    /// their turn were not, and no honest peer has sent any, so they are dropped.
    pub(crate) fn finish_switch(&mut self, now: Instant) {
        if std::mem::take(&mut self.switching) && !self.exhausted {
            self.stop_holding_back();
            let span = self.inbound.drop_held();
            if let Some(engine) = &mut self.engine {
                engine.drop_held(now, span, self.inbound.next, self.peer_window);
            }
        }
    }

    /// Queues bytes. The caller bounds them by [`backlog`](Self::backlog).
    pub(crate) fn write(&mut self, bytes: &[u8]) {
        self.outbound.write(bytes);
        self.held_back = self.held_back.map(|waiting| waiting + bytes.len());
        self.written = true;
    }

    /// Bytes written and not yet acknowledged.
    pub(crate) fn backlog(&self) -> usize {
        self.outbound.backlog()
    }

    /// Says how many more bytes the reader will hold. Returns whether that reopens the window.
    pub(crate) fn set_room(&mut self, bytes: usize) -> bool {
        let window = bytes.div_ceil(MAX_INBOUND_PAYLOAD).min(WINDOW.into()) as u16;
        let reopens = self.inbound.window == 0 && window > 0;
        self.inbound.window = window;
        self.tell_window |= reopens;
        reopens
    }

    /// Sends a window probe, which every KCP peer answers.
    pub(crate) fn probe(&mut self) {
        self.ask_window = true;
    }

    /// Since when written bytes have waited with none acknowledged.
    pub(crate) fn stalled_since(&self) -> Option<Instant> {
        self.stalled_since
    }

    /// Whether the engine wore out without ever being idle long enough to be replaced.
    pub(crate) fn is_exhausted(&self) -> bool {
        self.exhausted
    }

    pub(crate) fn resends(&self) -> u64 {
        self.resends
    }

    pub(crate) fn inbound_loss(&self) -> f32 {
        self.inbound.loss.fraction()
    }

    /// Applies a whole datagram or none of it, and hands over the bytes that are now in order.
    pub(crate) fn input(
        &mut self,
        now: Instant,
        arrived: Instant,
        datagram: &[u8],
        rtt: &mut RttEstimator,
        mut deliver: impl FnMut(&[u8]),
    ) -> Result<(), Malformed> {
        self.check(now, datagram)?;
        let Some(mut engine) = self.take_engine(now, rtt) else {
            return Ok(());
        };
        if !self.is_validated() && self.echoes_clock(now, datagram) {
            self.mark_validated();
        }
        let mut batch = Batch::new();
        let oldest = self.outbound.una();
        let mut una = oldest;
        let mut sample = None;
        for segment in segments(datagram).flatten() {
            let header = &segment.header;
            if self.is_validated() && distance(header.una, oldest) > distance(una, oldest) {
                una = header.una;
            }
            self.peer_window = header.window;
            match header.command {
                // Held now, a forged segment would be delivered later as part of the lane.
                Command::Push
                    if self.switching && distance(header.number, self.inbound.next) > 0 => {}
                Command::Push => match self.inbound.on_push(header) {
                    Arrival::New => {
                        self.stop_holding_back();
                        batch.push(&engine, &segment, una);
                        continue;
                    }
                    Arrival::Repeated => {}
                    Arrival::BeyondWindow => self.tell_window = true,
                },
                Command::Ack => {
                    if let Ok(Some(age)) = self.round_trip(now, header) {
                        sample = Some(age);
                        self.outbound.acknowledge(header.number);
                        batch.ack(&engine, now, header, age.as_millis() as u32, una);
                        continue;
                    }
                }
                Command::AskWindow => self.tell_window = true,
                Command::TellWindow => {}
            }
            batch.window(&engine, header.window, una);
        }

        engine.input(now, &batch, |payload| {
            self.inbound.on_delivered();
            deliver(payload);
        });
        self.engine = Some(engine);
        self.inbound.trim_acks();
        if self.outbound.release(una) {
            self.stalled_since = None;
        }
        if let Some(sample) = sample {
            rtt.record(sample.saturating_sub(now.saturating_duration_since(arrived)));
        }
        // This also empties the crate's acknowledgement list, which has no bound of its own.
        self.flush(now, rtt);
        Ok(())
    }

    fn check(&self, now: Instant, datagram: &[u8]) -> Result<(), Malformed> {
        if !(HEADER_LEN..=MAX_INBOUND).contains(&datagram.len()) {
            return Err(Malformed);
        }
        let (oldest, next) = (self.outbound.una(), self.outbound.next_number());
        let beyond_next = |number: u32| distance(number, oldest) > distance(next, oldest);
        for segment in segments(datagram) {
            let header = segment?.header;
            let impossible = match header.command {
                Command::Push => header.fragment != 0,
                Command::Ack => {
                    header.number == next
                        || beyond_next(header.number)
                        || self.round_trip(now, &header).is_err()
                }
                Command::AskWindow | Command::TellWindow => false,
            };
            if impossible || header.conv != self.conv || beyond_next(header.una) {
                return Err(Malformed);
            }
        }
        Ok(())
    }

    fn echoes_clock(&self, now: Instant, datagram: &[u8]) -> bool {
        let headers = segments(datagram).flatten().map(|segment| segment.header);
        headers
            .filter(|header| header.command == Command::Ack)
            .any(|ack| matches!(self.round_trip(now, &ack), Ok(Some(_))))
    }

    /// The round trip that an acknowledgement shows, or none if it is old news. It is an error to
    /// echo a time at which the segment cannot have been sent.
    fn round_trip(&self, now: Instant, ack: &Header) -> Result<Option<Duration>, Malformed> {
        let Some(flight) = self.outbound.unacknowledged(ack.number) else {
            return Ok(None);
        };
        let sent = flight.sent.ok_or(Malformed)?;
        if ack.timestamp == self.clock.at(sent.last) {
            return Ok(Some(now.saturating_duration_since(sent.last)));
        }
        let age = |timestamp: u32| self.clock.at(now).wrapping_sub(timestamp);
        let possible = age(self.clock.at(sent.last))..=age(self.clock.at(sent.first));
        match age(ack.timestamp) {
            age if possible.contains(&age) => Ok(Some(Duration::from_millis(age.into()))),
            _ => Err(Malformed),
        }
    }

    /// When [`advance`](Self::advance) next has work. An idle stream has none.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.resend_at.into_iter().chain(self.probe_at).min()
    }

    /// Turns new writes and expired timers into output.
    pub(crate) fn advance(&mut self, now: Instant, rtt: &RttEstimator) {
        if self.written || self.deadline().is_some_and(|at| at <= now) {
            self.flush(now, rtt);
        } else if (self.engine.as_ref()).is_some_and(|it| it.is_idle(now) && self.can_spare(it)) {
            self.engine = None;
        }
    }

    fn flush(&mut self, now: Instant, rtt: &RttEstimator) {
        self.written = false;
        let Some(mut engine) = self.take_engine(now, rtt) else {
            return;
        };
        // A worn engine gets nothing new, so that it runs empty within a round trip.
        if !engine.is_worn(now) || self.inbound.holds_segments() {
            let sendable = self.backlog() - self.held_back.unwrap_or(0);
            let limit = self.unvalidated.unwrap_or(usize::MAX).min(sendable);
            self.outbound.offer(limit, |bytes| engine.send(bytes));
        }
        let engine_at = engine.flush(now, |number, len| self.outbound.mark_due(number, len));
        self.engine = Some(engine);

        let limit = LONGEST_RESEND_WAIT.max(rtt.timeout() * 2);
        let overdue_at = self.outbound.mark_overdue(now, limit);
        self.resend_at = self
            .outbound
            .has_flights()
            .then(|| engine_at.min(overdue_at.unwrap_or(now + limit)));

        let waiting = self.backlog() > 0;
        self.stalled_since = waiting.then(|| self.stalled_since.unwrap_or(now));
        self.probe_at = (waiting && self.peer_window == 0).then(|| {
            self.ask_window |= self.probe_at.is_some_and(|at| at <= now);
            let pending = self.probe_at.filter(|at| *at > now);
            pending.unwrap_or(now + ZERO_WINDOW_PROBE)
        });
    }

    /// An engine that is fit for use, for the caller to put back. It is a new one if there was none,
    /// or only a worn one that holds nothing.
    fn take_engine(&mut self, now: Instant, rtt: &RttEstimator) -> Option<Box<Engine>> {
        let kept = (self.engine.take()).filter(|it| !(it.is_worn(now) && self.can_spare(it)));
        self.exhausted |= kept.as_ref().is_some_and(|it| it.is_spent(now));
        let (send, receive) = (self.outbound.una(), self.inbound.next);
        let new = || Box::new(Engine::new(now, send, receive, self.peer_window, rtt));
        (!self.exhausted).then(|| kept.unwrap_or_else(new))
    }

    fn can_spare(&self, engine: &Engine) -> bool {
        engine.outstanding() == 0 && !self.inbound.holds_segments()
    }

    /// The size of the next segment to send, if any waits.
    pub(crate) fn next_output_len(&self) -> Option<usize> {
        if self.inbound.owes_ack() || self.ask_window {
            return Some(HEADER_LEN);
        }
        let push = self.outbound.first_due().map(|(_, flight)| flight.len);
        push.or(self.tell_window.then_some(0))
            .map(|len| HEADER_LEN + len)
    }

    /// Appends waiting segments to `out` while they fit in `room` bytes.
    pub(crate) fn output(&mut self, now: Instant, room: usize, out: &mut Vec<u8>) {
        let end = out.len() + room.min(MTU);
        while let Some(len) = self.next_output_len()
            && out.len() + len <= end
        {
            let (command, number, timestamp) = if let Some(ack) = self.inbound.take_ack() {
                (Command::Ack, ack.number, ack.timestamp)
            } else if std::mem::take(&mut self.ask_window) {
                (Command::AskWindow, 0, 0)
            } else if let Some((number, flight)) = self.outbound.first_due() {
                self.resends += u64::from(flight.sent.is_some());
                (Command::Push, number, self.clock.at(now))
            } else {
                (Command::TellWindow, 0, 0)
            };
            let header = Header {
                conv: self.conv,
                command,
                fragment: 0,
                window: self.inbound.window,
                timestamp,
                number,
                una: self.inbound.next,
            };
            out.extend_from_slice(&header.encode(len - HEADER_LEN));
            if header.command == Command::Push {
                self.outbound.transmit(now, header.number, out);
            }
            // Every segment tells the window.
            self.tell_window = false;
        }
    }
}

/// The millisecond clock that segments carry. It wraps.
#[derive(Debug, Clone, Copy)]
struct WireClock {
    epoch: Instant,
    offset: u32,
}

impl WireClock {
    fn at(self, time: Instant) -> u32 {
        let elapsed = time.saturating_duration_since(self.epoch);
        (elapsed.as_millis() as u32).wrapping_add(self.offset)
    }
}
