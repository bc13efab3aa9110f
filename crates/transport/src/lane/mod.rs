//! Encrypted packets that carry unreliable messages and, beside them, the reliable stream.
//!
//! A packet is a list of frames. It is applied whole or not at all, and at most once.

mod ack;
mod fragments;
mod frame;
mod packet;
mod queue;
mod send;
#[cfg(test)]
pub(crate) mod tests;

use derive_where::derive_where;
use tickwire_seal::{DatagramKey, PacketOpener, PacketSealer};
use web_time::Instant;

use self::ack::Receipts;
pub(crate) use self::ack::{Ack, Ping};
use self::fragments::{Fragments, MAX_PIECES};
use self::frame::{Frame, MAX_CONTROL_LEN, frames};
pub use self::packet::ConnectionId;
pub(crate) use self::packet::OVERHEAD;
use self::packet::Packets;
use self::queue::MessageQueue;
pub(crate) use self::send::{Plan, Segments};
use crate::estimate::LossEstimator;
use crate::stream;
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
/// The size that a link falls back to when larger datagrams do not arrive.
pub(crate) const MIN_DATAGRAM: usize = 512;
/// The largest unreliable message. It fits one datagram of the full size.
pub const MAX_UNRELIABLE: usize = tickwire_wire::internal::lane::MAX_UNRELIABLE;

const MAX_PAYLOAD: usize = MAX_DATAGRAM - DatagramKey::OVERHEAD - OVERHEAD;
const _: () = assert!(MAX_UNRELIABLE < MAX_PAYLOAD && stream::MTU < MAX_PAYLOAD);
const LEAST_PIECE: usize = MAX_PAYLOAD - (MAX_DATAGRAM - MIN_DATAGRAM) - MAX_CONTROL_LEN - 1;
const _: () = assert!(MAX_PAYLOAD <= LEAST_PIECE * MAX_PIECES as usize);

/// Which of a link's two KCP conversations some segments belong to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    Frames,
    Bulk,
}

/// The two queues of unreliable messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outbox {
    State,
    Messages,
}

/// One end of a lane.
#[derive(Debug)]
pub(crate) struct Lane {
    packets: Packets,
    receipts: Receipts,
    /// The next packet is to carry a ping that is answered at once.
    probe: bool,
    state: MessageQueue,
    messages: MessageQueue,
    inbox: MessageQueue,
    /// Only a path with small datagrams has any.
    fragments: Option<Box<Fragments>>,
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

/// What a packet held for its link.
#[derive(Debug, Default)]
pub(crate) struct Received<'a> {
    pub(crate) messages: Messages<'a>,
    pub(crate) segments: Option<(Flow, &'a [u8])>,
    pub(crate) ack: Option<Ack>,
    /// The frame that its piece has made whole.
    pub(crate) joined: Option<Joined>,
    pub(crate) closed: bool,
    pub(crate) path: PathEvidence,
}

/// A frame that came in pieces.
#[derive(Debug)]
pub(crate) struct Joined(Vec<u8>);

impl Joined {
    pub(crate) fn messages(&self) -> Messages<'_> {
        Messages(&self.0)
    }

    pub(crate) fn segments(&self) -> Option<(Flow, &[u8])> {
        match frames(&self.0).next()? {
            Ok(Frame::Segments(flow, segments)) => Some((flow, segments)),
            _ => None,
        }
    }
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
            receipts: Receipts::default(),
            probe: false,
            state: MessageQueue::default(),
            messages: MessageQueue::default(),
            fragments: None,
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
        self.probe = true;
    }

    pub(crate) fn inbound_loss(&self) -> &LossEstimator {
        &self.packets.loss
    }

    pub(crate) fn next_number(&self) -> u64 {
        self.packets.next_number
    }

    pub(crate) fn send(
        &mut self,
        outbox: Outbox,
        channel: Channel,
        message: &[u8],
        cap: usize,
    ) -> Result<(), SendError> {
        let len = message.len();
        if len > MAX_UNRELIABLE {
            let max = MAX_UNRELIABLE;
            return Err(SendError::TooLarge { len, max });
        }
        let queue = self.outbox_mut(outbox);
        if !queue.has_room(len, cap) {
            return Err(SendError::Full);
        }
        queue.push(channel, message);
        Ok(())
    }

    fn outbox_mut(&mut self, outbox: Outbox) -> &mut MessageQueue {
        match outbox {
            Outbox::State => &mut self.state,
            Outbox::Messages => &mut self.messages,
        }
    }

    /// The bytes that wait in a queue.
    pub(crate) fn unsent(&self, outbox: Outbox) -> usize {
        match outbox {
            Outbox::State => self.state.wire_len(),
            Outbox::Messages => self.messages.wire_len(),
        }
    }

    pub(crate) fn has_unsent(&self) -> bool {
        !self.state.is_empty() || !self.messages.is_empty() || self.has_pieces()
    }

    /// Whether a frame is part way out. Nothing else may be sent until it has left.
    pub(crate) fn has_pieces(&self) -> bool {
        self.fragments.as_ref().is_some_and(|it| it.has_unsent())
    }

    pub(crate) fn has_unread(&self) -> bool {
        !self.inbox.is_empty()
    }

    pub(crate) fn read(&mut self, out: &mut Vec<u8>) -> Option<Channel> {
        self.inbox.pop(out)
    }

    /// Whether the peer waits for a packet, even an otherwise empty one.
    pub(crate) fn owes_answer(&self) -> bool {
        self.receipts.asked == Some(Ping::Urgent) || self.has_control()
    }

    /// Whether it has something to say that cannot wait, as an acknowledgement can for a moment.
    pub(crate) fn has_control(&self) -> bool {
        self.probe || self.response.is_some()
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

    /// Opens a packet and, if `admit` then agrees, notes its arrival and gives what it holds.
    pub(crate) fn receive<'a>(
        &mut self,
        arrived: Instant,
        packet: &'a mut [u8],
        admit: impl FnOnce() -> Result<(), DropCause>,
    ) -> Result<Received<'a>, DropCause> {
        let opened = self.packets.open(packet)?;
        admit()?;
        if frames(opened.payload).any(|frame| frame.is_err()) {
            return Err(DropCause::Malformed);
        }
        self.is_up = true;
        self.receipts.record(arrived, opened.number);
        let mut received = Received::default();
        received.path.is_newest = opened.is_newest;
        for frame in frames(opened.payload).flatten() {
            match frame {
                Frame::Message(..) => received.messages = Messages(opened.payload),
                Frame::Segments(flow, segments) => received.segments = Some((flow, segments)),
                Frame::Piece(piece) => {
                    let fragments = self.fragments.get_or_insert_default();
                    received.joined = fragments.receive(opened.number, piece).map(Joined);
                }
                Frame::Padding => {}
                Frame::Challenge(token) => self.response = Some(token),
                Frame::Response(token) => received.path.response = Some(token),
                Frame::Close => received.closed = true,
                Frame::Ping(ping) => self.receipts.asked = self.receipts.asked.max(Some(ping)),
                // An overtaken one says nothing new, and its short number may have come round again.
                Frame::Ack(ack) => received.ack = opened.is_newest.then_some(ack),
            }
        }
        Ok(received)
    }

    /// Appends a packet that holds only a challenge.
    pub(crate) fn challenge(&mut self, token: u64, out: &mut Vec<u8>) {
        self.packets
            .seal(out, |out| frame::put_token(out, frame::CHALLENGE, token));
    }
}
