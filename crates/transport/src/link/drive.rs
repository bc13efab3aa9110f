//! A link as its owner drives it: datagrams and time in, datagrams and deadlines out.

use std::time::Duration;

use web_time::Instant;

use super::{Link, Role, State};
use crate::congestion::SentLog;
use crate::lane::{Ack, Flow, Messages, PathEvidence};
use crate::stream::MTU;
use crate::stream::segment::RoutingHeader;
use crate::{CloseCause, ConnectionId, DropCause, Drops, Transport};

const SLOWEST_SWITCH_REPEAT: Duration = Duration::from_millis(250);

impl Link {
    /// Takes a datagram that was `wire_len` bytes before the transport key's layer came off. It
    /// reached the host when it `arrived`, which is no later than `now`.
    ///
    /// The caller reads its messages or has the link [keep](Self::keep) them. A packet that holds
    /// nothing else leaves the link with no [work](Self::has_work), and no timer any earlier.
    /// Whatever is dropped is counted here and also in `totals`.
    pub(crate) fn handle_payload<'a>(
        &mut self,
        now: Instant,
        arrived: Instant,
        wire_len: usize,
        payload: Result<&'a mut [u8], DropCause>,
        totals: Option<&mut Drops>,
    ) -> Option<Accepted<'a>> {
        self.stats.received.count(wire_len);
        let outcome = payload.and_then(|payload| match self.state {
            State::Ended(_) => Err(DropCause::NoLink),
            _ if ConnectionId::of(payload).is_some() => {
                self.handle_lane_packet(now, arrived, payload)
            }
            _ => (self.handle_bare(now, arrived, payload)).map(|()| Accepted::default()),
        });
        let accepted = outcome
            .inspect_err(|cause| self.count_drops(*cause, 1, totals))
            .ok()?;
        self.allowance.earn(wire_len);
        let before = self.liveness.last_heard.replace(now);
        let silence = before.map_or(Duration::ZERO, |at| now.saturating_duration_since(at));
        // A UDP socket has a thread to read it. Other transports share the game's, or are polled by it.
        if self.stats.transport != Transport::Udp {
            self.congestion.note_silence(silence);
        }
        if self.stream.timeouts() > 0 && silence > self.congestion.rtt.timeout() {
            self.stream.resume(now);
            self.has_work = true;
        }
        // Each datagram of an unauthenticated peer lets more be sent to it.
        self.has_work |= self.is_pending();
        Some(accepted)
    }

    /// Queues messages for [`poll_unreliable`](Self::poll_unreliable).
    pub(crate) fn keep(&mut self, messages: Messages<'_>, totals: Option<&mut Drops>) {
        let cap = match self.pending {
            Some(_) => self.reader.capacity(),
            None => self.config.unreliable_buffer,
        };
        if let Some(lane) = &mut self.lane {
            let displaced = lane.keep(messages, cap);
            self.count_drops(DropCause::Unread, displaced, totals);
        }
    }

    fn count_drops(&mut self, cause: DropCause, count: u64, totals: Option<&mut Drops>) {
        self.stats.drops.add(cause, count);
        if let Some(totals) = totals {
            totals.add(cause, count);
        }
    }

    fn handle_bare(
        &mut self,
        now: Instant,
        arrived: Instant,
        datagram: &[u8],
    ) -> Result<(), DropCause> {
        let routing = RoutingHeader::of(datagram).ok_or(DropCause::Undersize)?;
        if self.lane_is_up() {
            return Err(DropCause::BareOnLane);
        }
        if routing.conv != self.conv() {
            return Err(DropCause::OtherConversation);
        }
        self.role.admit(now)?;
        let mut receipts = Vec::new();
        let deliver = |bytes: &[u8]| self.reader.push(bytes);
        (self
            .stream
            .input(now, datagram, |it| receipts.push(it), deliver))
        .map_err(|_| DropCause::Malformed)?;
        if !self.congestion.is_on_lane() {
            let review = |log: &SentLog| self.stream.review(now, log);
            (self.congestion).handle_receipts(arrived, receipts.into_iter(), review);
        }
        self.update_window();
        self.has_work = true;
        Ok(())
    }

    fn handle_lane_packet<'a>(
        &mut self,
        now: Instant,
        arrived: Instant,
        packet: &'a mut [u8],
    ) -> Result<Accepted<'a>, DropCause> {
        let lane = self.lane.as_mut().ok_or(DropCause::NoLink)?;
        let is_first = !lane.is_up();
        // Only authentic packets spend the rate, so that forgeries cannot starve the peer.
        let received = lane.receive(arrived, packet, || self.role.admit(now))?;
        self.has_work |= is_first || lane.owes_answer();
        if is_first {
            // The lane's keys take this end's hello, so the peer has heard that.
            self.stream.mark_validated();
            self.stream.finish_switch();
        }
        if let Some(ack) = received.ack {
            self.handle_ack(now, arrived, ack);
        }
        if let Some(joined) = &received.joined {
            self.keep(joined.messages(), None);
        }
        let joined = received.joined.as_ref().and_then(|it| it.segments());
        if let Some((flow, segments)) = received.segments.or(joined) {
            self.handle_segments(now, flow, segments)?;
        }
        if received.closed {
            let finished = matches!(self.state, State::Closing(_)) && self.backlog() == 0;
            self.end(match finished {
                true => CloseCause::Closed,
                false => CloseCause::PeerClosed,
            });
        }
        Ok(Accepted {
            path: received.path,
            messages: received.messages,
        })
    }

    fn handle_ack(&mut self, now: Instant, arrived: Instant, ack: Ack) {
        self.congestion.handle_ack(arrived, ack, |log| {
            self.stream.review(now, log);
            if let Some(blobs) = &mut self.blobs {
                blobs.stream.review(now, log);
            }
        });
        if let Some(stall) = &mut self.stall
            && let Some(largest) = ack.largest_below(self.congestion.next_number())
        {
            stall.handle_ack(largest);
        }
        // It may have opened the window, or shown a segment to be lost.
        let bulk = self.blobs.as_ref().map_or(0, |it| it.stream.backlog());
        self.has_work |= self.stream.backlog() + bulk > 0;
    }

    fn handle_segments(
        &mut self,
        now: Instant,
        flow: Flow,
        segments: &[u8],
    ) -> Result<(), DropCause> {
        let is_sound = match flow {
            Flow::Frames => {
                let deliver = |bytes: &[u8]| self.reader.push(bytes);
                self.stream.input(now, segments, |_| {}, deliver).is_ok()
            }
            // They are sent again, and an unauthenticated peer gets no memory for them.
            Flow::Bulk if self.is_pending() => true,
            Flow::Bulk => self
                .blobs_mut()
                .input(now, segments)
                .unwrap_or_else(|cause| {
                    self.end(cause);
                    false
                }),
        };
        self.update_window();
        self.has_work = true;
        is_sound.then_some(()).ok_or(DropCause::Malformed)
    }

    /// Ends the link if it has run out of time. Other timers are served by [`Self::transmit`].
    pub(crate) fn handle_timeout(&mut self, now: Instant) {
        let (at, cause) = self.expiry();
        if at <= now {
            self.end(cause);
        }
    }

    /// The next timer. Work that is ready now is told by [`Self::has_work`].
    pub(crate) fn deadline(&self) -> Option<Instant> {
        let timers = [
            Some(self.expiry().0),
            self.probe_at(),
            self.stream.deadline(),
            self.blobs.as_ref().and_then(|it| it.stream.deadline()),
            self.send_at,
            self.stall.as_ref().and_then(|it| it.deadline()),
        ];
        timers
            .into_iter()
            .flatten()
            .min()
            .filter(|_| self.cause().is_none())
    }

    pub(crate) fn has_work(&self) -> bool {
        self.has_work && self.cause().is_none()
    }

    fn expiry(&self) -> (Instant, CloseCause) {
        let stall = self.config.stall_timeout;
        let stalled = self.stream.stalled_since();
        let stalled = stalled.map(|since| (since + stall, CloseCause::Stalled(stall)));
        let pending = self.pending.map(|pending| {
            let cause = CloseCause::Unauthenticated(pending.timeout);
            (pending.since + pending.timeout, cause)
        });
        let closing = match self.state {
            State::Closing(Some(at)) => Some((at, CloseCause::CloseTimedOut)),
            _ => None,
        };
        [stalled, pending, closing]
            .into_iter()
            .flatten()
            .fold(self.liveness.expiry(), |a, b| if b.0 < a.0 { b } else { a })
    }

    fn probe_at(&self) -> Option<Instant> {
        if self.sends_on_lane() && !self.lane_is_up() {
            let repeat = self.congestion.rtt.timeout().min(SLOWEST_SWITCH_REPEAT);
            let last = self.liveness.last_probe;
            return Some(last.map_or(self.liveness.last_sent, |at| at + repeat));
        }
        self.liveness.probe_at()
    }

    pub(super) fn advance(&mut self, now: Instant) {
        match self.state {
            State::Ended(_) => return,
            State::Closing(None) => {
                self.state = State::Closing(Some(now + self.config.close_timeout))
            }
            State::Open | State::Closing(Some(_)) => {}
        }
        self.advance_streams(now);
        self.watch_stall(now);
        if self.probe_at().is_some_and(|at| at <= now) {
            self.liveness.last_probe = Some(now);
            let sends_on_lane = self.sends_on_lane();
            match self.lane.as_mut().filter(|_| sends_on_lane) {
                Some(lane) => lane.probe(),
                None => self.stream.probe(),
            }
        }
    }

    /// Asks for an acknowledgement if that would show whether a stream transport is held up, or
    /// whether the peer has dropped a segment.
    fn watch_stall(&mut self, now: Instant) {
        let (Some(stall), Some(lane)) = (&mut self.stall, &mut self.lane) else {
            return;
        };
        let has_state = lane.is_up() && lane.has_unsent();
        let timeout = self.congestion.rtt.timeout();
        if stall.advance(now, lane.next_number(), has_state, timeout)
            | self.stream.take_question()
            | (self.blobs.as_mut()).is_some_and(|it| it.stream.take_question())
        {
            lane.probe();
        }
    }

    pub(super) fn advance_streams(&mut self, now: Instant) {
        self.write_deferred(2 * MTU);
        self.stream.advance(now, &self.congestion.rtt);
        let mut is_exhausted = self.stream.is_exhausted();
        if let Some(blobs) = &mut self.blobs {
            blobs.refill();
            blobs.stream.advance(now, &self.congestion.rtt);
            is_exhausted |= blobs.stream.is_exhausted();
        }
        if is_exhausted {
            self.end(CloseCause::Exhausted);
        }
    }
}

/// What a datagram that a link has taken leaves to its owner.
#[derive(Default)]
pub(crate) struct Accepted<'a> {
    pub(crate) path: PathEvidence,
    pub(crate) messages: Messages<'a>,
}

impl Role {
    fn admit(&mut self, now: Instant) -> Result<(), DropCause> {
        match self {
            Self::Client => Ok(()),
            Self::Server { datagrams } => {
                let within = datagrams.take(now);
                within.then_some(()).ok_or(DropCause::DatagramRate)
            }
        }
    }
}
