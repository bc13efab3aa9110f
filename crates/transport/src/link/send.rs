//! Choosing what goes into the next datagram, and when.

use std::time::Duration;

use web_time::Instant;

use super::{Link, State};
use crate::CloseCause;
use crate::congestion::{Grant, Load, Moment, Purpose, Waiting};
use crate::lane::{Flow, Lane, MIN_DATAGRAM, OVERHEAD, Outbox, Ping, Plan, Segments};
use crate::stream::{MTU, Permit, Stream};

/// The least and the most time between two datagrams that only acknowledge. The least keeps a client
/// well within the rate of datagrams that a server takes.
const ACK_SPACING: [Duration; 2] = [Duration::from_millis(4), Duration::from_millis(12)];

impl Link {
    /// Appends the payload of one datagram to `out`, if there is anything to send. What `out`
    /// already holds is counted as part of that datagram.
    pub(crate) fn transmit(&mut self, now: Instant, out: &mut Vec<u8>) -> bool {
        self.advance(now);
        let sent = self.cause().is_none() && self.fill(now, out);
        if sent {
            self.stats.sent.count(out.len());
            self.liveness.last_sent = now;
            // The timers start with the segments that have just left.
            self.advance_streams(now);
        }
        let waiting = self.waiting();
        let is_contended = waiting.unreliable + waiting.stream.bytes + waiting.bulk.bytes > 0;
        if !sent || !is_contended {
            self.congestion.set_contended(is_contended);
        }
        self.has_work = sent && (is_contended || self.has_more());
        sent
    }

    /// As [`Self::transmit`], for a challenge to an address that the peer seems to have moved to.
    pub(crate) fn transmit_challenge(
        &mut self,
        now: Instant,
        token: u64,
        out: &mut Vec<u8>,
    ) -> bool {
        self.follow_lane();
        let (None, Some(lane)) = (self.cause(), &mut self.lane) else {
            return false;
        };
        lane.challenge(token, out);
        self.note_control(self.congestion.moment(now), out.len());
        self.stats.sent.count(out.len());
        true
    }

    /// Whether anything but messages and bulk may follow the datagram that has just left.
    fn has_more(&self) -> bool {
        matches!(self.state, State::Closing(_))
            || self.lane.as_ref().is_some_and(Lane::has_unsent)
            || self.owes_segments()
    }

    fn owes_segments(&self) -> bool {
        self.stream.has_control() || self.bulk().is_some_and(Stream::has_control)
    }

    fn bulk(&self) -> Option<&Stream> {
        self.blobs.as_ref().map(|blobs| &blobs.stream)
    }

    fn waiting(&self) -> Waiting {
        let unsent = |outbox| self.lane.as_ref().map_or(0, |lane| lane.unsent(outbox));
        let mut stream = self.stream.waiting();
        if stream.bytes > 0 {
            stream.bytes += self.writer.deferred();
        }
        let is_open = matches!(self.state, State::Open);
        Waiting {
            state: unsent(Outbox::State) > 0,
            unreliable: unsent(Outbox::Messages),
            stream,
            bulk: (self.bulk().filter(|_| is_open)).map_or_else(Default::default, Stream::waiting),
        }
    }

    fn follow_lane(&mut self) {
        if !self.congestion.is_on_lane()
            && let Some(lane) = self.lane.as_ref().filter(|_| self.sends_on_lane())
        {
            self.congestion.move_to_lane(lane.next_number());
            self.stream.forget_packets();
        }
    }

    fn fill(&mut self, now: Instant, out: &mut Vec<u8>) -> bool {
        self.follow_lane();
        let moment = self.congestion.moment(now);
        let grant = self.congestion.grant(moment, self.waiting());
        self.send_at = grant.again_at;
        let drained = matches!(self.state, State::Closing(_)) && self.backlog() == 0;
        let (sent, finished) = if self.congestion.is_on_lane() {
            let is_last = drained && !self.lane.as_ref().is_some_and(Lane::has_unsent);
            (self.fill_packet(now, moment, grant, is_last, out), is_last)
        } else {
            let sent = self.fill_bare(now, moment, grant.stream, out);
            (sent, drained && !self.stream.has_control())
        };
        if finished {
            self.end(CloseCause::Closed);
        }
        sent
    }

    fn fill_bare(
        &mut self,
        now: Instant,
        moment: Moment,
        has_data: bool,
        out: &mut Vec<u8>,
    ) -> bool {
        let may_send = has_data || (self.stream.has_control() && self.may_acknowledge(now));
        if !may_send {
            return false;
        }
        let start = out.len();
        let size = match self.stream.timeouts() {
            // Perhaps it is the size that does not get through.
            2.. => MIN_DATAGRAM,
            _ => self.congestion.bare_size(has_data),
        };
        // A segment cannot be cut again, so it leaves whatever its size.
        let room = (size - start).max(self.stream.next_data_len().unwrap_or(0));
        let room = room.min(self.send_limit().saturating_sub(start));
        let number = self.congestion.next_number();
        let permit = has_data.then(|| Permit {
            packets: number..number + 1,
            segment_len: self.congestion.segment_size().saturating_sub(start),
        });
        let messages = self.stream.output(now, room, permit.as_ref(), out);
        if messages > 0 {
            let load = Load {
                messages,
                ..Load::default()
            };
            (self.congestion).note_sent(moment, out.len(), Purpose::Data, load, true);
        } else if out.len() > start {
            self.note_acknowledgement(now, moment, out.len());
        }
        self.allowance.has_withheld |= out.len() == start;
        out.len() > start
    }

    fn fill_packet(
        &mut self,
        now: Instant,
        moment: Moment,
        mut grant: Grant,
        is_last: bool,
        out: &mut Vec<u8>,
    ) -> bool {
        let (start, limit) = (out.len(), self.send_limit());
        let Some(lane) = &mut self.lane else {
            return false;
        };
        let has_pieces = lane.has_pieces();
        let mut has_data = grant.state || grant.unreliable || grant.stream || grant.bulk;
        if has_data && !has_pieces {
            if self.congestion.take_ping_due(moment) {
                // It goes alone, in case it is the size of the others that does not get through.
                lane.probe();
                (grant, has_data) = (Grant::default(), false);
            } else if let Some(size) = self.congestion.size_probe(moment).filter(|it| *it <= limit)
            {
                lane.transmit_padding(size - start, out);
                (self.congestion).note_sent(
                    moment,
                    size,
                    Purpose::SizeProbe,
                    Load::default(),
                    true,
                );
                return true;
            }
        }
        if is_last {
            // Any segment repeats the cumulative acknowledgement, in case it was lost.
            self.stream.probe();
        }
        let (must_send, owes_ack) = (
            has_pieces || is_last || lane.has_control(),
            lane.owes_answer(),
        );
        if !(has_data
            || must_send
            || ((owes_ack || self.owes_segments()) && self.may_acknowledge(now)))
        {
            return false;
        }

        // With two segments under way, a prompt answer to the later shows that the earlier is lost.
        let is_streaming = grant.bulk || (grant.stream && self.stream.flights() > 0);
        let ping = has_data.then(|| self.congestion.ping(moment)).flatten();
        let ping = ping.max(is_streaming.then_some(Ping::Plain));
        let segment_len = self
            .congestion
            .segment_size()
            .saturating_sub(start + OVERHEAD + 1);
        let frames = (Flow::Frames, &mut self.stream, grant.stream);
        let bulk = (self.blobs.as_mut()).map(|it| (Flow::Bulk, &mut it.stream, grant.bulk));
        let stream = [Some(frames), bulk]
            .into_iter()
            .flatten()
            .find(|(_, stream, has_data)| *has_data || stream.has_control());
        let plan = Plan {
            size: self.congestion.datagram_size() - start,
            limit: limit.saturating_sub(start),
            ping,
            close: is_last,
            state: grant.state,
            messages: grant.unreliable,
            segments: stream.map(|(flow, stream, has_data)| Segments {
                flow,
                stream,
                segment_len: has_data.then_some(segment_len.min(MTU)),
            }),
        };
        let Some(load) = (self.lane.as_mut()).and_then(|lane| lane.transmit(now, plan, out)) else {
            self.allowance.has_withheld = true;
            return false;
        };
        if has_pieces || load.state + load.messages + load.bulk > 0 {
            (self.congestion).note_sent(moment, out.len(), Purpose::Data, load, ping.is_some());
        } else {
            self.note_acknowledgement(now, moment, out.len());
        }
        true
    }

    /// Whether a datagram may leave for acknowledgements alone. If not, it sets the timer for one.
    fn may_acknowledge(&mut self, now: Instant) -> bool {
        let too_soon = self
            .next_ack
            .filter(|at| now < *at && matches!(self.state, State::Open));
        self.send_at = self.send_at.into_iter().chain(too_soon).min();
        too_soon.is_none()
    }

    fn note_acknowledgement(&mut self, now: Instant, moment: Moment, len: usize) {
        // A Cuvara peer times its resends by these, and cannot be told how long one was held.
        let round_trip = self.congestion.rtt.smoothed().filter(|_| self.lane_is_up());
        let spacing = round_trip.unwrap_or_default() / 8;
        self.next_ack = Some(now + spacing.clamp(ACK_SPACING[0], ACK_SPACING[1]));
        self.note_control(moment, len);
    }

    fn note_control(&mut self, moment: Moment, len: usize) {
        (self.congestion).note_sent(moment, len, Purpose::Control, Load::default(), false);
    }

    /// The most bytes that may be sent now. An unauthenticated peer has to earn them.
    fn send_limit(&self) -> usize {
        match self.is_pending() || !self.stream.is_validated() {
            true => self.allowance.left(self.stats.sent.bytes),
            false => usize::MAX,
        }
    }
}
