//! Encrypted packets that carry unreliable messages and, beside them, the reliable stream.
//!
//! A packet is a list of frames. It is applied whole or not at all, and at most once.

mod echo;
mod frame;
mod packet;
mod queue;
#[cfg(test)]
mod tests;

use derive_where::derive_where;
use tickwire_seal::{DatagramKey, PacketOpener, PacketSealer};
use web_time::Instant;

use self::echo::Echo;
use self::frame::{ECHO_LEN, Frame, TOKEN_LEN, frames};
pub use self::packet::ConnectionId;
use self::packet::Packets;
use self::queue::MessageQueue;
use crate::estimate::RttEstimator;
use crate::stream::{self, Stream};
use crate::{DropCause, SendError};

/// Tells one kind of unreliable message from another. What each means is up to the two ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Channel(u8);

impl Channel {
    /// How many channels there are.
    pub const COUNT: u8 = 32;

    /// The channel with this number, if it is below [`COUNT`](Self::COUNT).
    ///
    /// ```
    /// # use tickwire_transport::Channel;
    /// const VOICE: Channel = Channel::new(3).unwrap();
    /// ```
    pub const fn new(number: u8) -> Option<Self> {
        if number < Self::COUNT {
            Some(Self(number))
        } else {
            None
        }
    }

    /// Its number.
    pub const fn number(self) -> u8 {
        self.0
    }
}

/// The largest datagram that a link sends, in bytes of UDP payload, with or without a key.
pub const MAX_DATAGRAM: usize = 1200;
/// The largest unreliable message. It always fits one datagram.
pub const MAX_UNRELIABLE: usize = tickwire_wire::internal::lane::MAX_UNRELIABLE;

const MAX_PAYLOAD: usize = MAX_DATAGRAM - DatagramKey::OVERHEAD - packet::OVERHEAD;
const _: () =
    assert!(ECHO_LEN + MAX_UNRELIABLE < MAX_PAYLOAD && ECHO_LEN + stream::MTU < MAX_PAYLOAD);

/// One end of a lane.
#[derive(Debug)]
pub(crate) struct Lane {
    packets: Packets,
    echo: Echo,
    outbox: MessageQueue,
    inbox: MessageQueue,
    /// The token of a challenge to answer.
    response: Option<u64>,
    is_up: bool,
}

/// The unreliable messages of one packet, where they were decrypted.
#[derive(Clone, Copy, Default)]
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct Messages<'a>(&'a [u8]);

impl<'a> Messages<'a> {
    /// Each message with its channel, in the order sent.
    pub fn iter(self) -> impl Iterator<Item = (Channel, &'a [u8])> {
        frames(self.0).filter_map(|frame| match frame {
            Ok(Frame::Message(channel, message)) => Some((channel, message)),
            _ => None,
        })
    }
}

/// What a packet held besides echoes.
#[derive(Debug, Default)]
pub(crate) struct Received<'a> {
    pub(crate) messages: Messages<'a>,
    pub(crate) segments: Option<&'a [u8]>,
    pub(crate) closed: bool,
    pub(crate) path: PathEvidence,
}

/// What a packet says about the address that it came from.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct PathEvidence {
    /// No packet with a higher number came earlier.
    pub(crate) is_newest: bool,
    /// The token of a challenge that it answers.
    pub(crate) response: Option<u64>,
}

impl Lane {
    pub(crate) fn new(id: ConnectionId, sealer: PacketSealer, opener: PacketOpener) -> Self {
        Self {
            packets: Packets::new(id, sealer, opener),
            echo: Echo::default(),
            outbox: MessageQueue::default(),
            inbox: MessageQueue::default(),
            response: None,
            is_up: false,
        }
    }

    #[cfg(feature = "test-knobs")]
    pub(crate) fn after_packets(mut self, count: u64) -> Self {
        self.packets.skip(count);
        self
    }

    /// Whether one of the peer's packets has opened.
    pub(crate) fn is_up(&self) -> bool {
        self.is_up
    }

    /// Sends a packet that the peer answers at once.
    pub(crate) fn probe(&mut self) {
        self.echo.probe = true;
    }

    pub(crate) fn inbound_loss(&self) -> f32 {
        self.packets.loss.fraction()
    }

    pub(crate) fn outbound_loss(&self) -> Option<f32> {
        self.echo.outbound_loss
    }

    pub(crate) fn send(
        &mut self,
        channel: Channel,
        message: &[u8],
        cap: usize,
    ) -> Result<(), SendError> {
        let len = message.len();
        if len > MAX_UNRELIABLE {
            let max = MAX_UNRELIABLE;
            return Err(SendError::TooLarge { len, max });
        }
        if !self.outbox.has_room(len, cap) {
            return Err(SendError::Full);
        }
        self.outbox.push(channel, message);
        Ok(())
    }

    pub(crate) fn has_unsent(&self) -> bool {
        !self.outbox.is_empty()
    }

    pub(crate) fn has_unread(&self) -> bool {
        !self.inbox.is_empty()
    }

    pub(crate) fn read(&mut self, out: &mut Vec<u8>) -> Option<Channel> {
        self.inbox.pop(out)
    }

    /// Whether the peer waits for a packet, even an otherwise empty one.
    pub(crate) fn owes_answer(&self) -> bool {
        self.echo.is_urgent() || self.response.is_some()
    }

    /// Queues messages to be [read](Self::read), within `cap` bytes. Gives how many unread ones
    /// they pushed out: the newest is worth the most, so the oldest makes room.
    pub(crate) fn keep(&mut self, messages: Messages<'_>, cap: usize) -> u64 {
        let mut displaced = 0;
        for (channel, message) in messages.iter() {
            while !self.inbox.has_room(message.len(), cap) && self.inbox.discard() {
                displaced += 1;
            }
            self.inbox.push(channel, message);
        }
        displaced
    }

    /// Opens a packet and, if `admit` then agrees, applies all of it but its messages and segments.
    pub(crate) fn receive<'a>(
        &mut self,
        arrived: Instant,
        packet: &'a mut [u8],
        rtt: &mut RttEstimator,
        admit: impl FnOnce() -> Result<(), DropCause>,
    ) -> Result<Received<'a>, DropCause> {
        let opened = self.packets.open(packet)?;
        admit()?;
        if frames(opened.payload).any(|frame| frame.is_err()) {
            return Err(DropCause::Malformed);
        }
        self.is_up = true;
        let mut received = Received::default();
        received.path.is_newest = opened.is_newest;
        for frame in frames(opened.payload).flatten() {
            match frame {
                Frame::Message(..) => received.messages = Messages(opened.payload),
                Frame::Segments(segments) => received.segments = Some(segments),
                Frame::Challenge(token) => self.response = Some(token),
                Frame::Response(token) => received.path.response = Some(token),
                Frame::Close => received.closed = true,
                Frame::Ping { id, urgent } => self.echo.on_ping(arrived, id, urgent),
                Frame::Pong(pong) => {
                    if let Some(sample) = self.echo.on_pong(arrived, pong) {
                        rtt.record(sample);
                    }
                }
            }
        }
        Ok(received)
    }

    /// Appends a packet of at most `limit` bytes, if there is something to say that fits.
    ///
    /// With `close` it is the link's last. Messages go before segments, so that a bulk transfer
    /// does not delay them.
    pub(crate) fn transmit(
        &mut self,
        now: Instant,
        stream: &mut Stream,
        close: bool,
        limit: usize,
        out: &mut Vec<u8>,
    ) -> bool {
        let room = limit.saturating_sub(packet::OVERHEAD).min(MAX_PAYLOAD);
        let next_len = |outbox: &MessageQueue, index, stream: &Stream| {
            let message = outbox.peek(index).map(|(_, len)| len);
            message.or_else(|| stream.next_output_len())
        };
        let has_control = close || self.owes_answer();
        let least = match has_control {
            true => Some(TOKEN_LEN),
            false => next_len(&self.outbox, 0, stream),
        };
        if least.is_none_or(|len| ECHO_LEN + len >= room) {
            return false;
        }

        let inbound_loss = self.inbound_loss();
        self.packets.seal(out, |out| {
            let end = out.len() + room;
            self.echo.write(now, inbound_loss, out);
            if let Some(token) = self.response.take() {
                frame::put_token(out, frame::RESPONSE, token);
            }
            if close {
                out.push(frame::CLOSE);
            }
            while let Some((channel, len)) = self.outbox.peek(0) {
                if out.len() + len >= end {
                    return;
                }
                let after = out.len() + frame::sized_message_len(len);
                let is_last =
                    next_len(&self.outbox, 1, stream).is_none_or(|next| after + next >= end);
                frame::put_message_header(out, channel, len, is_last);
                self.outbox.pop(out);
                if is_last {
                    return;
                }
            }
            if stream
                .next_output_len()
                .is_some_and(|len| out.len() + len < end)
            {
                out.push(frame::SEGMENTS);
                stream.output(now, end - out.len(), out);
            }
        });
        true
    }

    /// Appends a packet that holds only a challenge.
    pub(crate) fn challenge(&mut self, token: u64, out: &mut Vec<u8>) {
        self.packets
            .seal(out, |out| frame::put_token(out, frame::CHALLENGE, token));
    }
}
