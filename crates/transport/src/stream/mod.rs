//! A reliable byte stream that speaks standard KCP.
//!
//! KCP is selective-repeat ARQ: numbered segments, an acknowledgement for each and a cumulative one.
//! The `kcp` crate keeps its two windows (`engine`), but trusts its input and hides its state, so
//! `inbound` and `outbound` mirror them. A segment is cut only when the link lets it leave. It is sent
//! again when its packet is lost, or as a probe when nothing is acknowledged. These must stay true:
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

use std::ops::Range;
use std::time::Duration;

use web_time::Instant;

use self::engine::{Batch, Engine};
use self::inbound::{Arrival, Inbound};
pub(crate) use self::outbound::Receipt;
use self::outbound::{Echo, Outbound};
use self::segment::{Command, HEADER_LEN, Header, Malformed, distance, segments};
use crate::congestion::{Backlog, SentLog};
use crate::estimate::LossEstimator;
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
    /// The timers are out of date.
    has_changed: bool,
    /// When the engine was last used.
    used_at: Instant,
    /// When the oldest segment last arrived or timed out, and the timeouts since any arrived. News of
    /// later segments must not put off the timeout of a hole.
    progress: (Instant, u8),
    resend_at: Option<Instant>,
    probe_at: Option<Instant>,
    stalled_since: Option<Instant>,
    exhausted: bool,
    resends: u64,
    /// Until the peer has shown that it hears this end, the most bytes in flight.
    unvalidated: Option<usize>,
    /// The stream is moving into the lane, and takes bare segments only in their turn.
    switching: bool,
    /// Its segments travel in packets that are acknowledged themselves.
    is_on_lane: bool,
    /// While writes are held back: how many bytes those are.
    held_back: Option<usize>,
    /// Set if the transport resends by itself.
    doubt: Option<Doubt>,
}

/// On a transport that resends by itself, a timeout nearly always means delay. Its peer may still
/// have dropped a packet, so the link asks what has arrived, and only what has not is sent again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Doubt {
    None,
    ToAsk,
    Asked,
    Answered,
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
/// Backing off without bound would outlast a blackout by half its length.
const LONGEST_RESEND_WAIT: Duration = Duration::from_millis(500);
/// The least wait on a transport that resends by itself, while there is no lane to ask on.
const PATIENT_RESEND_WAIT: Duration = Duration::from_secs(1);
/// An empty engine holds some 5 KB, and making one costs less than sending a datagram.
const IDLE: Duration = Duration::from_millis(500);
/// The least payload that a segment is cut down to. Three such fill a datagram, so that a stream
/// which cannot split its segments can try the full size at no risk.
const SMALL_SEGMENT: usize = MTU / 3 - HEADER_LEN;
/// A segment is not cut to fill less room than this.
const SLIVER: usize = 128;

/// The leave to put data into a datagram.
#[derive(Debug, Clone)]
pub(crate) struct Permit {
    /// The packets that will carry it.
    pub(crate) packets: Range<u64>,
    /// The most bytes in a new segment, with its header.
    pub(crate) segment_len: usize,
}

impl Stream {
    /// A stream that only ever travels on the lane.
    pub(crate) fn on_lane(now: Instant, conv: u32) -> Self {
        Self {
            is_on_lane: true,
            ..Self::new(now, conv)
        }
    }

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
            has_changed: false,
            used_at: now,
            progress: (now, 0),
            resend_at: None,
            probe_at: None,
            stalled_since: None,
            exhausted: false,
            resends: 0,
            unvalidated: None,
            switching: false,
            is_on_lane: false,
            held_back: None,
            doubt: None,
        }
    }

    /// Leaves resending to a transport that does so by itself.
    pub(crate) fn rely_on_transport(&mut self) {
        self.doubt = Some(Doubt::None);
    }

    /// Whether a timeout calls for a packet that the peer acknowledges at once.
    pub(crate) fn take_question(&mut self) -> bool {
        self.move_doubt(Doubt::ToAsk, Doubt::Asked)
    }

    fn move_doubt(&mut self, from: Doubt, to: Doubt) -> bool {
        let moves = self.doubt == Some(from);
        if moves {
            self.doubt = Some(to);
        }
        moves
    }

    pub(crate) fn conv(&self) -> u32 {
        self.conv
    }

    /// Whether the peer is known to receive what is sent to it.
    pub(crate) fn is_validated(&self) -> bool {
        self.unvalidated.is_none()
    }

    pub(crate) fn mark_validated(&mut self) {
        self.has_changed |= self.unvalidated.take().is_some();
    }

    /// With `hold_back`, what is written next waits until the peer has been heard from, since it
    /// would drop segments that overtook its keys.
    pub(crate) fn begin_switch(&mut self, hold_back: bool) {
        (self.switching, self.held_back) = (true, hold_back.then_some(0));
    }

    pub(crate) fn stop_holding_back(&mut self) {
        self.has_changed |= self.held_back.take().is_some();
    }

    /// Segments are authenticated from here on. Those that came earlier and are still waiting for
    /// their turn were not, and no honest peer has sent any, so they are dropped.
    pub(crate) fn finish_switch(&mut self) {
        self.is_on_lane = true;
        if std::mem::take(&mut self.switching) && !self.exhausted {
            self.stop_holding_back();
            let span = self.inbound.drop_held();
            if let Some(engine) = &mut self.engine {
                engine.drop_held(span, self.inbound.next, self.peer_window);
            }
        }
    }

    /// Queues bytes. The caller bounds them by [`backlog`](Self::backlog).
    pub(crate) fn write(&mut self, bytes: &[u8]) {
        self.outbound.write(bytes);
        self.held_back = self.held_back.map(|waiting| waiting + bytes.len());
        self.has_changed = true;
    }

    /// Bytes written and not yet acknowledged.
    pub(crate) fn backlog(&self) -> usize {
        self.outbound.backlog()
    }

    /// Bytes written and never sent.
    pub(crate) fn unsent(&self) -> usize {
        self.outbound.uncut()
    }

    /// How many segments await acknowledgement.
    pub(crate) fn flights(&self) -> usize {
        self.outbound.flights()
    }

    /// How many times in a row it has waited in vain for an acknowledgement.
    pub(crate) fn timeouts(&self) -> u8 {
        self.progress.1
    }

    /// When a segment last came or went.
    pub(crate) fn used_at(&self) -> Instant {
        self.used_at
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

    pub(crate) fn inbound_loss(&self) -> &LossEstimator {
        &self.inbound.loss
    }

    /// Applies a whole datagram or none of it, and hands over the bytes that are now in order. Each
    /// packet that it shows to have arrived goes to `receipt`.
    pub(crate) fn input(
        &mut self,
        now: Instant,
        datagram: &[u8],
        mut receipt: impl FnMut(Receipt),
        mut deliver: impl FnMut(&[u8]),
    ) -> Result<(), Malformed> {
        self.check(now, datagram)?;
        let Some(mut engine) = self.take_engine(now) else {
            return Ok(());
        };
        if !self.is_validated() && self.echoes_clock(now, datagram) {
            self.mark_validated();
        }
        let mut batch = Batch::new();
        let oldest = self.outbound.una();
        let mut una = oldest;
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
                    if let Ok(Some(echo)) = self.echo(now, header) {
                        self.outbound.acknowledge(header.number, echo, &mut receipt);
                        self.progress.1 = 0;
                        batch.ack(&engine, header, una);
                        continue;
                    }
                }
                Command::AskWindow => self.tell_window = true,
                Command::TellWindow => {}
            }
            batch.window(&engine, header.window, una);
        }

        engine.input(&batch, |payload| {
            self.inbound.on_delivered();
            deliver(payload);
        });
        self.engine = Some(engine);
        self.inbound.trim_acks(self.is_on_lane);
        if self.outbound.release(una, receipt) {
            (self.stalled_since, self.progress) = (None, (now, 0));
            self.doubt = self.doubt.and(Some(Doubt::None));
        }
        self.has_changed = true;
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
                        || self.echo(now, &header).is_err()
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
            .any(|ack| matches!(self.echo(now, &ack), Ok(Some(_))))
    }

    /// Which sending of its segment an acknowledgement answers, or none if it is old news. It is an
    /// error to echo a time at which the segment cannot have been sent.
    fn echo(&self, now: Instant, ack: &Header) -> Result<Option<Echo>, Malformed> {
        let Some(flight) = self.outbound.unacknowledged(ack.number) else {
            return Ok(None);
        };
        let age = |timestamp: u32| self.clock.at(now).wrapping_sub(timestamp);
        let [last, first] = [flight.last_sent, flight.first_sent].map(|at| age(self.clock.at(at)));
        match age(ack.timestamp) {
            age if age == last => Ok(Some(Echo::Last)),
            age if age == first => Ok(Some(Echo::First)),
            age if (last..first).contains(&age) => Ok(Some(Echo::Between)),
            _ => Err(Malformed),
        }
    }

    /// Takes what has become of the packets that its segments left in.
    pub(crate) fn review(&mut self, now: Instant, log: &SentLog) {
        if self.outbound.flights() > 0 {
            self.has_changed = true;
            self.move_doubt(Doubt::Asked, Doubt::Answered);
            match self.outbound.review(log, self.doubt.is_some()) {
                Some(0) => self.progress = (now, 0),
                Some(_) => self.progress.1 = 0,
                None => {}
            }
        }
    }

    /// The peer is heard again after a silence, so there is no need to wait for the next timeout.
    pub(crate) fn resume(&mut self, now: Instant) {
        if self.doubt.is_none() {
            self.outbound.mark_probes(self.peer_window > 0);
        }
        (self.progress.0, self.has_changed) = (now, true);
    }

    /// The link numbers its packets anew.
    pub(crate) fn forget_packets(&mut self) {
        self.outbound.forget_packets();
    }

    /// When [`advance`](Self::advance) next has work. An idle stream has none.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.resend_at.into_iter().chain(self.probe_at).min()
    }

    /// Serves the timers, and brings them up to date.
    pub(crate) fn advance(&mut self, now: Instant, rtt: &RttEstimator) {
        if self.has_changed || self.deadline().is_some_and(|at| at <= now) {
            self.set_timers(now, rtt);
            if self.resend_at.is_some_and(|at| at <= now) {
                self.time_out();
                self.progress = (now, self.progress.1.saturating_add(1));
                self.set_timers(now, rtt);
            }
        } else if self.engine.is_some() && self.is_empty() && now >= self.used_at + IDLE {
            self.engine = None;
        }
    }

    fn time_out(&mut self) {
        let resends = match self.doubt.as_mut().filter(|_| self.is_on_lane) {
            Some(doubt) => {
                let is_answered = std::mem::replace(doubt, Doubt::ToAsk) == Doubt::Answered;
                is_answered && self.outbound.has_untracked_oldest()
            }
            None => true,
        };
        if resends {
            self.outbound.mark_probes(self.peer_window > 0);
        }
    }

    fn set_timers(&mut self, now: Instant, rtt: &RttEstimator) {
        self.has_changed = false;
        let (progress_at, timeouts) = self.progress;
        self.resend_at = self.outbound.waiting_since().map(|sent| {
            let longest = LONGEST_RESEND_WAIT.max(rtt.timeout() * 2);
            let wait = (0..timeouts.min(8)).fold(rtt.timeout(), |wait, _| wait * 3 / 2);
            let wait = match self.doubt.is_some() && !self.is_on_lane {
                true => longest.max(PATIENT_RESEND_WAIT),
                false => wait.min(longest),
            };
            // A segment's time runs from its own sending, as in RFC 7765, unless answers keep coming.
            (sent + wait).max(progress_at + if timeouts == 0 { wait / 2 } else { wait })
        });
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
    fn take_engine(&mut self, now: Instant) -> Option<Box<Engine>> {
        self.used_at = now;
        let kept = (self.engine.take()).filter(|it| !(it.is_worn() && self.is_empty()));
        self.exhausted |= kept.as_ref().is_some_and(|it| it.is_spent());
        let (send, receive) = (self.outbound.una(), self.inbound.next);
        let new = || Box::new(Engine::new(send, receive, self.peer_window));
        (!self.exhausted).then(|| kept.unwrap_or_else(new))
    }

    fn is_empty(&self) -> bool {
        self.outbound.flights() == 0 && !self.inbound.holds_segments()
    }

    /// The bytes that new segments may take now.
    fn cuttable(&self) -> usize {
        let uncut = self.outbound.uncut();
        if uncut == 0 || self.outbound.flights() >= self.peer_window.min(WINDOW).into() {
            return 0;
        }
        // A worn engine gets nothing new, so that it runs empty within a round trip.
        let is_worn = self.engine.as_ref().is_some_and(|it| it.is_worn());
        if self.exhausted || (is_worn && self.flights() > 0 && !self.inbound.holds_segments()) {
            return 0;
        }
        let sendable = self.backlog() - self.held_back.unwrap_or(0);
        let limit = self.unvalidated.unwrap_or(usize::MAX).min(sendable);
        limit.saturating_sub(self.backlog() - uncut)
    }

    /// The data that it would send if the link let it.
    pub(crate) fn waiting(&self) -> Backlog {
        Backlog {
            bytes: self.outbound.due_bytes() + self.cuttable(),
            is_probing: self.timeouts() > 0 && self.outbound.due_bytes() > 0
                || self.outbound.has_nothing_under_way(),
        }
    }

    /// Whether it has an acknowledgement or a window to tell, or a window to ask for.
    pub(crate) fn has_control(&self) -> bool {
        self.inbound.owes_ack() || self.ask_window || self.tell_window
    }

    /// The least room in which its next data can leave, if any waits.
    pub(crate) fn next_data_len(&self) -> Option<usize> {
        let len = match self.outbound.first_due() {
            Some((_, len)) => len,
            None => Some(self.cuttable().min(SLIVER)).filter(|len| *len > 0)?,
        };
        Some(HEADER_LEN + len)
    }

    /// Appends waiting segments to `out` while they fit in `room` bytes, and with a `permit` also
    /// data. Gives the bytes that the data took.
    pub(crate) fn output(
        &mut self,
        now: Instant,
        room: usize,
        permit: Option<&Permit>,
        out: &mut Vec<u8>,
    ) -> usize {
        let end = out.len() + room.min(MTU);
        while out.len() + HEADER_LEN <= end {
            if let Some(ack) = self.inbound.take_ack() {
                self.put_header(Command::Ack, ack.number, ack.timestamp, 0, out);
            } else if std::mem::take(&mut self.ask_window) {
                self.put_header(Command::AskWindow, 0, 0, 0, out);
            } else {
                break;
            }
        }
        let start = out.len();
        while let Some(permit) = permit
            && self
                .next_data_len()
                .is_some_and(|len| out.len() + len <= end)
            && let Some((number, len)) = self.next_push(now, permit, end - out.len())
        {
            self.put_header(Command::Push, number, self.clock.at(now), len, out);
            (self.outbound).transmit(now, number, permit.packets.clone(), out);
            self.has_changed = true;
            // The lane wants small packets when it asks for small segments.
            if self.is_on_lane && out.len() - start >= permit.segment_len.max(MTU / 3) {
                break;
            }
        }
        let data = out.len() - start;
        if self.tell_window && out.len() + HEADER_LEN <= end {
            self.put_header(Command::TellWindow, 0, 0, 0, out);
        }
        data
    }

    /// The number and length of a segment that is due again, or else of a new one within `room`.
    fn next_push(&mut self, now: Instant, permit: &Permit, room: usize) -> Option<(u32, usize)> {
        if let Some(due) = self.outbound.first_due() {
            self.resends += 1;
            return Some(due);
        }
        let most = permit
            .segment_len
            .saturating_sub(HEADER_LEN)
            .max(SMALL_SEGMENT);
        let len = self.cuttable().min(most).min(room - HEADER_LEN);
        let mut engine = self.take_engine(now)?;
        let number = engine.send(self.outbound.cut(now, len, permit.packets.start));
        debug_assert_eq!(number, Some(self.outbound.next_number().wrapping_sub(1)));
        self.engine = Some(engine);
        Some((number?, len))
    }

    fn put_header(
        &mut self,
        command: Command,
        number: u32,
        timestamp: u32,
        len: usize,
        out: &mut Vec<u8>,
    ) {
        let header = Header {
            conv: self.conv,
            command,
            fragment: 0,
            window: self.inbound.window,
            timestamp,
            number,
            una: self.inbound.next,
        };
        out.extend_from_slice(&header.encode(len));
        // Every segment tells the window.
        self.tell_window = false;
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
