//! Making a packet of what the link has let go.

use web_time::Instant;

use super::fragments::Fragments;
use super::frame::{self, MAX_CONTROL_LEN};
use super::queue::MessageQueue;
use super::{Flow, Lane, MAX_PAYLOAD, OVERHEAD, Ping};
use crate::congestion::Load;
use crate::stream::segment::HEADER_LEN;
use crate::stream::{MTU, Permit, Stream};

/// What the next packet may hold.
pub(crate) struct Plan<'a> {
    /// The most bytes that the path takes in a packet.
    pub(crate) size: usize,
    /// The most that may be sent now, which for an unauthenticated peer can be fewer.
    pub(crate) limit: usize,
    pub(crate) ping: Option<Ping>,
    /// It is the link's last.
    pub(crate) close: bool,
    pub(crate) state: bool,
    pub(crate) messages: bool,
    pub(crate) segments: Option<Segments<'a>>,
}

pub(crate) struct Segments<'a> {
    pub(crate) flow: Flow,
    pub(crate) stream: &'a mut Stream,
    /// The most bytes in a new segment, or none if it may send no data.
    pub(crate) segment_len: Option<usize>,
}

impl Lane {
    /// Appends a packet, unless the limit is too low for any. State goes first, then messages, then
    /// segments.
    pub(crate) fn transmit(
        &mut self,
        now: Instant,
        mut plan: Plan<'_>,
        out: &mut Vec<u8>,
    ) -> Option<Load> {
        let payload = |size: usize| size.saturating_sub(OVERHEAD).min(MAX_PAYLOAD);
        let (full_room, room) = (payload(plan.size), payload(plan.limit.min(plan.size)));
        let first_len = self.first_len(&plan);
        let needs_pieces = first_len >= full_room;
        if room < full_room && (self.has_pieces() || room <= MAX_CONTROL_LEN + first_len) {
            return None;
        }
        let mut load = Load::default();
        if needs_pieces && !self.has_pieces() {
            self.split_first(now, &mut plan, full_room, &mut load);
        }

        let number = self.packets.next_number;
        self.packets.seal(out, |out| {
            let (start, end) = (out.len(), out.len() + room);
            if let Some(ack) = self.receipts.take(now) {
                frame::put_ack(out, ack);
            }
            if let Some(token) = self.response.take() {
                frame::put_token(out, frame::RESPONSE, token);
            }
            if plan.close {
                out.push(frame::CLOSE);
            }
            // A ping must not crowd out what it came for.
            let has_room = needs_pieces || out.len() > start || first_len + 1 < room;
            let probe = std::mem::take(&mut self.probe).then_some(Ping::Urgent);
            if let Some(ping) = probe.or(plan.ping.filter(|_| has_room)) {
                frame::put_ping(out, ping);
            }
            if let Some(fragments) = self.fragments.as_mut().filter(|it| it.has_unsent()) {
                let piece = fragments.next_piece(end - out.len() - 1);
                return frame::put_piece(out, piece);
            }

            let segments = plan.segments.as_ref().and_then(Segments::least_len);
            let messages = self.messages.peek(0).filter(|_| plan.messages);
            let after_state = messages.map(|(_, len)| len).or(segments);
            if plan.state && !put_messages(&mut self.state, after_state, end, &mut load.state, out)
            {
                return;
            }
            if plan.messages
                && !put_messages(&mut self.messages, segments, end, &mut load.messages, out)
            {
                return;
            }
            if let Some(planned) = &mut plan.segments
                && segments.is_some_and(|len| out.len() + len < end)
            {
                planned.write(now, end - out.len() - 1, number..number + 1, &mut load, out);
            }
        });
        Some(load)
    }

    /// Appends a packet of exactly `size` bytes that is answered at once.
    pub(crate) fn transmit_padding(&mut self, size: usize, out: &mut Vec<u8>) {
        self.packets.seal(out, |out| {
            let end = out.len() + size - OVERHEAD;
            frame::put_ping(out, Ping::Urgent);
            out.push(frame::PADDING);
            out.resize(end, 0);
        });
    }

    /// The length of the first message or segment that a packet would hold.
    fn first_len(&self, plan: &Plan<'_>) -> usize {
        let state = self.state.peek(0).filter(|_| plan.state);
        let message = state.or_else(|| self.messages.peek(0).filter(|_| plan.messages));
        let segments = || plan.segments.as_ref()?.least_len();
        message.map(|(_, len)| len).or_else(segments).unwrap_or(0)
    }

    /// Moves that one into the buffer of pieces.
    fn split_first(&mut self, now: Instant, plan: &mut Plan<'_>, room: usize, load: &mut Load) {
        let out = Fragments::begin(self.fragments.get_or_insert_default());
        let queues = [
            (plan.state, &mut self.state, &mut load.state),
            (plan.messages, &mut self.messages, &mut load.messages),
        ];
        for (is_planned, queue, bytes) in queues {
            if let Some((channel, len)) = queue.peek(0).filter(|_| is_planned) {
                frame::put_message_header(out, channel, len, true);
                queue.pop(out);
                *bytes = len;
                return;
            }
        }
        if let Some(planned) = &mut plan.segments {
            let len = planned.least_len().unwrap_or(MTU);
            let pieces = (len + 1).div_ceil(room - MAX_CONTROL_LEN - 1) as u64;
            let first = self.packets.next_number;
            planned.write(now, len, first..first + pieces, load, out);
        }
    }
}

impl Segments<'_> {
    fn least_len(&self) -> Option<usize> {
        let data = || self.segment_len.and_then(|_| self.stream.next_data_len());
        self.stream
            .has_control()
            .then_some(HEADER_LEN)
            .or_else(data)
    }

    fn write(
        &mut self,
        now: Instant,
        room: usize,
        packets: std::ops::Range<u64>,
        load: &mut Load,
        out: &mut Vec<u8>,
    ) {
        frame::put_segments_header(out, self.flow);
        let permit = self.segment_len.map(|segment_len| Permit {
            packets,
            segment_len,
        });
        let data = self.stream.output(now, room, permit.as_ref(), out);
        match self.flow {
            Flow::Frames => load.messages += data,
            Flow::Bulk => load.bulk += data,
        }
    }
}

/// Moves messages into a packet that may grow to `end`, and says whether another frame may follow.
/// `next` is the length of that frame.
fn put_messages(
    queue: &mut MessageQueue,
    next: Option<usize>,
    end: usize,
    bytes: &mut usize,
    out: &mut Vec<u8>,
) -> bool {
    while let Some((channel, len)) = queue.peek(0) {
        if out.len() + len >= end {
            return false;
        }
        let after = out.len() + frame::sized_message_len(len);
        let next = queue.peek(1).map(|(_, len)| len).or(next);
        let is_last = next.is_none_or(|next| after + next >= end);
        frame::put_message_header(out, channel, len, is_last);
        queue.pop(out);
        *bytes += len + 1;
        if is_last {
            return false;
        }
    }
    true
}
