//! A link as its owner drives it: datagrams and time in, datagrams and deadlines out.

use std::time::Duration;

use web_time::Instant;

use super::{Link, Role, State};
use crate::lane::{Lane, MAX_DATAGRAM, Messages, PathEvidence};
use crate::stream::segment::RoutingHeader;
use crate::{CloseCause, ConnectionId, DropCause, Drops};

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
        self.liveness.last_heard = Some(now);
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
        self.handle_segments(now, arrived, datagram)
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
        let received = lane.receive(arrived, packet, &mut self.rtt, || self.role.admit(now))?;
        self.has_work |= is_first || lane.owes_answer();
        if is_first {
            // The lane's keys take this end's hello, so the peer has heard that.
            self.stream.mark_validated();
            self.stream.finish_switch(now);
        }
        if let Some(segments) = received.segments {
            self.handle_segments(now, arrived, segments)?;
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

    fn handle_segments(
        &mut self,
        now: Instant,
        arrived: Instant,
        segments: &[u8],
    ) -> Result<(), DropCause> {
        self.stream
            .input(now, arrived, segments, &mut self.rtt, |bytes| {
                self.reader.push(bytes)
            })
            .map_err(|_| DropCause::Malformed)?;
        self.update_window();
        self.has_work = true;
        Ok(())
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
            let repeat = self.rtt.timeout().min(SLOWEST_SWITCH_REPEAT);
            let last = self.liveness.last_probe;
            return Some(last.map_or(self.liveness.last_sent, |at| at + repeat));
        }
        self.liveness.probe_at()
    }

    /// Appends the payload of one datagram to `out`, if there is anything to send. What `out`
    /// already holds is counted as part of that datagram.
    pub(crate) fn transmit(&mut self, now: Instant, out: &mut Vec<u8>) -> bool {
        self.advance(now);
        let sent = self.cause().is_none() && self.fill(now, out);
        if sent {
            self.stats.sent.count(out.len());
            self.liveness.last_sent = now;
        }
        self.has_work = sent && self.has_more();
        sent
    }

    /// Whether another datagram may follow the one that has just left.
    fn has_more(&self) -> bool {
        matches!(self.state, State::Closing(_))
            || self.lane.as_ref().is_some_and(Lane::has_unsent)
            || self.stream.next_output_len().is_some()
    }

    /// As [`Self::transmit`], for a challenge to an address that the peer seems to have moved to.
    pub(crate) fn transmit_challenge(&mut self, token: u64, out: &mut Vec<u8>) -> bool {
        let (None, Some(lane)) = (self.cause(), &mut self.lane) else {
            return false;
        };
        lane.challenge(token, out);
        self.stats.sent.count(out.len());
        true
    }

    fn advance(&mut self, now: Instant) {
        match self.state {
            State::Ended(_) => return,
            State::Closing(None) => {
                self.state = State::Closing(Some(now + self.config.close_timeout))
            }
            State::Open | State::Closing(Some(_)) => {}
        }
        self.stream.advance(now, &self.rtt);
        if self.stream.is_exhausted() {
            self.end(CloseCause::Exhausted);
        }
        if self.probe_at().is_some_and(|at| at <= now) {
            self.liveness.last_probe = Some(now);
            let sends_on_lane = self.sends_on_lane();
            match self.lane.as_mut().filter(|_| sends_on_lane) {
                Some(lane) => lane.probe(),
                None => self.stream.probe(),
            }
        }
    }

    fn fill(&mut self, now: Instant, out: &mut Vec<u8>) -> bool {
        let limit = self.size_limit().saturating_sub(out.len());
        let drained = matches!(self.state, State::Closing(_)) && self.backlog() == 0;
        let sends_on_lane = self.sends_on_lane();
        let (sent, finished) = match self.lane.as_mut().filter(|_| sends_on_lane) {
            Some(lane) => {
                let is_last = drained && !lane.has_unsent();
                if is_last {
                    // Any segment repeats the cumulative acknowledgement, in case it was lost.
                    self.stream.probe();
                }
                let sent = lane.transmit(now, &mut self.stream, is_last, limit, out);
                (sent, is_last)
            }
            None => {
                let start = out.len();
                self.stream.output(now, limit, out);
                let finished = drained && self.stream.next_output_len().is_none();
                (out.len() > start, finished)
            }
        };
        self.allowance.has_withheld |= !sent && self.stream.next_output_len().is_some();
        if finished {
            self.end(CloseCause::Closed);
        }
        sent
    }

    /// The size limit of the next datagram. An unauthenticated peer has to earn its bytes.
    fn size_limit(&self) -> usize {
        match self.is_pending() || !self.stream.is_validated() {
            true => self.allowance.left(self.stats.sent.bytes).min(MAX_DATAGRAM),
            false => MAX_DATAGRAM,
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
