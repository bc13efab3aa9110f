//! One connection, as its user sees it.

mod allowance;
mod blobs;
mod drive;
mod frames;
mod liveness;
mod send;
mod stall;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tickwire_seal::{FrameOpener, FrameSealer, PacketOpener, PacketSealer};
use tickwire_wire::{Encoding, MAX_BODY_LEN, Payload};
use web_time::Instant;

use self::allowance::AmplificationLimit;
use self::frames::{FrameReader, FrameWriter};
use self::liveness::Liveness;
use self::stall::StallWatch;
use crate::blobs::Blobs;
use crate::bytes::recycle;
use crate::congestion::Congestion;
use crate::lane::{Lane, OVERHEAD, Outbox};
use crate::rate::RateLimiter;
use crate::stream::Stream;
use crate::{
    Carrier, Channel, CloseCause, ConnectionId, DialerConfig, LinkConfig, LinkStats,
    ListenerConfig, SendError,
};

/// What a packet of state takes besides it: the headers, an acknowledgement, and a report.
const STATE_OVERHEAD: usize = OVERHEAD + 17;
/// With this many bytes unsent, frames wait outside the stream, where one can go ahead of them.
const SHORT_LINE: usize = 8 << 10;
/// A frame that is part way in counts as arriving for this long after a segment.
const ARRIVING: Duration = Duration::from_secs(5);

/// One end of a connection: reliable frames from the start, unreliable messages and blobs once the
/// lane is up. It measures its path, and paces all that it sends to what that carries.
///
/// A [`Dialer`](crate::Dialer) or a [`Listener`](crate::Listener) owns it and moves its datagrams.
/// It knows no messages of its own: the two ends agree on keys through frames, and then call
/// [`seal`](Self::seal) and [`start_lane`](Self::start_lane).
pub struct Link {
    role: Role,
    config: LinkConfig,
    state: State,
    stream: Stream,
    reader: FrameReader,
    writer: FrameWriter,
    /// Room in which to encode a message.
    encoded: Vec<u8>,
    lane: Option<Lane>,
    pending: Option<Pending>,
    allowance: AmplificationLimit,
    liveness: Liveness,
    congestion: Congestion,
    /// Only on a stream transport.
    stall: Option<Box<StallWatch>>,
    /// When something that is held back may leave.
    send_at: Option<Instant>,
    /// The earliest time for a datagram that only acknowledges.
    next_ack: Option<Instant>,
    /// Made for the first blob in either direction.
    blobs: Option<Box<Blobs>>,
    max_blob_len: usize,
    /// The counters. The estimates are filled in on request.
    stats: LinkStats,
    /// Something has happened that the next attempt to transmit has yet to act on.
    has_work: bool,
}

#[derive(Debug)]
enum Role {
    Client,
    Server { datagrams: RateLimiter },
}

#[derive(Debug, Clone, Copy)]
enum State {
    Open,
    /// The deadline is set at the first moment that the link is told the time.
    Closing(Option<Instant>),
    Ended(CloseCause),
}

/// A server's link that has not been authenticated.
#[derive(Debug, Clone, Copy)]
struct Pending {
    since: Instant,
    timeout: Duration,
}

impl Link {
    /// Queues a frame, to arrive exactly once and in order. It is sealed if the link is.
    ///
    /// # Errors
    ///
    /// If the frame is empty or over 1 MiB (26 bytes less when sealed), if the
    /// [backlog](Self::backlog) has no room for it, or if the link is closed.
    pub fn send_frame(&mut self, frame: &[u8]) -> Result<(), SendError> {
        let len = self.admit_frame(frame)?;
        if self.writer.deferred() > 0 || self.stream.unsent() > SHORT_LINE {
            self.writer.defer(frame.into(), len);
            return Ok(());
        }
        self.write_frame(frame)
    }

    /// As [`send_frame`](Self::send_frame), for a large frame that goes to many links. Each copies and
    /// seals it only when its turn comes.
    ///
    /// # Errors
    ///
    /// As [`send_frame`](Self::send_frame).
    pub fn send_shared_frame(&mut self, frame: &Arc<[u8]>) -> Result<(), SendError> {
        let len = self.admit_frame(frame)?;
        self.writer.defer(Arc::clone(frame), len);
        Ok(())
    }

    fn admit_frame(&mut self, frame: &[u8]) -> Result<usize, SendError> {
        self.require_open()?;
        let len = self.writer.measure(frame)?;
        // An empty backlog takes any frame, or one over `send_buffer` could never be sent.
        if self.backlog() > 0 && self.backlog() + len > self.config.send_buffer {
            return Err(SendError::Full);
        }
        self.has_work = true;
        Ok(len)
    }

    fn write_frame(&mut self, frame: &[u8]) -> Result<(), SendError> {
        let written = self.writer.write(frame, |bytes| self.stream.write(bytes));
        written.map_err(|cause| {
            self.end(cause);
            SendError::Closed
        })
    }

    /// Writes frames that were put off, until the stream has `enough` unsent bytes.
    fn write_deferred(&mut self, enough: usize) {
        while self.writer.deferred() > 0
            && self.stream.unsent() < enough
            && let Some(frame) = self.writer.take_deferred()
            && self.write_frame(&frame).is_ok()
        {}
    }

    /// Encodes a protocol message and queues it as one frame, reusing a buffer.
    ///
    /// # Errors
    ///
    /// As [`send_frame`](Self::send_frame), or if the message has no form in `encoding`.
    pub fn send_message(
        &mut self,
        encoding: Encoding,
        message: &impl Payload,
    ) -> Result<(), SendError> {
        self.send_encoded(encoding, message, Self::send_frame)
    }

    /// As [`send_message`](Self::send_message), for a ping or its answer: it may overtake frames that
    /// have not begun to leave.
    ///
    /// # Errors
    ///
    /// As [`send_message`](Self::send_message).
    pub fn send_message_ahead(
        &mut self,
        encoding: Encoding,
        message: &impl Payload,
    ) -> Result<(), SendError> {
        self.send_encoded(encoding, message, |link, frame| {
            link.admit_frame(frame)?;
            link.write_frame(frame)
        })
    }

    fn send_encoded(
        &mut self,
        encoding: Encoding,
        message: &impl Payload,
        send: fn(&mut Self, &[u8]) -> Result<(), SendError>,
    ) -> Result<(), SendError> {
        let mut body = std::mem::take(&mut self.encoded);
        let encoded = message.encode_body(encoding, &mut body);
        let sent = encoded
            .map_err(SendError::Encode)
            .and_then(|()| send(self, &body));
        recycle(&mut body);
        self.encoded = body;
        sent
    }

    /// Bytes of frames that the peer has not yet acknowledged.
    pub fn backlog(&self) -> usize {
        self.stream.backlog() + self.writer.deferred()
    }

    /// Whether a long frame is under way in either direction, so that a ping or its answer would be
    /// late through no fault of the peer.
    pub fn is_backed_up(&self, now: Instant) -> bool {
        // Without the lane, a frame that never ends may be one whose length was damaged.
        let is_arriving = self.lane_is_up()
            && self.reader.is_inside_frame()
            && now < self.stream.used_at() + ARRIVING;
        is_arriving || self.stream.unsent() > SHORT_LINE
    }

    /// The bytes of state that the link can take over the next `period`, or none while earlier state
    /// still waits or its acknowledgements are overdue. State that keeps to this builds no queue.
    ///
    /// Without the lane, state has to travel as frames, and gets what those ahead of it leave.
    pub fn state_budget(&self, now: Instant, period: Duration) -> usize {
        if self.is_stalled() {
            return 0;
        }
        let allowed = (self.congestion).state_allowance(self.congestion.moment(now), period);
        let unsent = match self.lane.as_ref().filter(|_| self.sends_on_lane()) {
            Some(lane) => lane.unsent(Outbox::State),
            None => self.stream.unsent() + self.writer.deferred(),
        };
        let packets = allowed.div_ceil(self.congestion.datagram_size());
        allowed.saturating_sub(unsent + packets * STATE_OVERHEAD)
    }

    /// Whether some of what [`send_state`](Self::send_state) has queued has yet to leave, or is held
    /// up in a [stream transport](Carrier::stream).
    pub fn has_unsent_state(&self) -> bool {
        self.is_stalled() || (self.lane.as_ref()).is_some_and(|it| it.unsent(Outbox::State) > 0)
    }

    fn is_stalled(&self) -> bool {
        self.stall.as_ref().is_some_and(|it| it.is_stalled())
    }

    /// Replaces the contents of `out` with the next frame, and says if there was one.
    ///
    /// A bad length or a refused sealed frame ends the link. Frames that arrived before any other
    /// ending can still be read after it.
    pub fn poll_frame(&mut self, out: &mut Vec<u8>) -> bool {
        out.clear();
        let read = self.reader.read(out);
        match read {
            Ok(_) => self.update_window(),
            Err(cause) => self.end(cause),
        }
        read == Ok(true)
    }

    /// Seals every frame sent from now on, and requires it of every frame read from now on.
    pub fn seal(&mut self, sealer: FrameSealer, opener: FrameOpener) {
        self.write_deferred(usize::MAX);
        self.writer.sealer = Some(sealer);
        self.reader.opener = Some(opener);
    }

    /// Whether [`seal`](Self::seal) has been called.
    pub fn is_sealed(&self) -> bool {
        self.writer.sealer.is_some()
    }

    /// Begins the switch to the lane. Only the first call counts.
    ///
    /// A client sends only lane packets from here on. A server keeps to bare KCP until one of them
    /// opens, so it can call this with its last cleartext frame still queued. `id` is the
    /// [listener's](crate::Listener::connection_id) for this link.
    pub fn start_lane(&mut self, sealer: PacketSealer, opener: PacketOpener, id: ConnectionId) {
        if self.lane.is_none() {
            self.write_deferred(usize::MAX);
            let lane = Lane::new(id, sealer, opener);
            #[cfg(feature = "test-knobs")]
            let lane = lane.after_packets(self.config.packets_before);
            self.lane = Some(lane);
            self.stream.begin_switch(!self.sends_on_lane());
            // A client's first probe is due at once.
            self.liveness.last_probe = None;
            self.has_work = true;
        }
    }

    /// Whether one of the peer's lane packets has opened. From then on, bare KCP is dropped.
    pub fn lane_is_up(&self) -> bool {
        self.lane.as_ref().is_some_and(Lane::is_up)
    }

    /// Queues a message that arrives at most once, in any order, encrypted.
    ///
    /// # Errors
    ///
    /// If it is longer than 1150 bytes, if the queue is full or a stream transport is held up, or if
    /// the link is closed. Also before [`start_lane`](Self::start_lane) on a client, and until
    /// [the lane is up](Self::lane_is_up) on a server.
    pub fn send_unreliable(&mut self, channel: Channel, message: &[u8]) -> Result<(), SendError> {
        self.queue_unreliable(Outbox::Messages, channel, message)
    }

    /// As [`send_unreliable`](Self::send_unreliable), for what is sent all the time and soon out of
    /// date, such as snapshots and inputs. It goes ahead of everything else, and has a
    /// [budget](Self::state_budget).
    ///
    /// # Errors
    ///
    /// As [`send_unreliable`](Self::send_unreliable).
    pub fn send_state(&mut self, channel: Channel, message: &[u8]) -> Result<(), SendError> {
        self.queue_unreliable(Outbox::State, channel, message)
    }

    fn queue_unreliable(
        &mut self,
        outbox: Outbox,
        channel: Channel,
        message: &[u8],
    ) -> Result<(), SendError> {
        self.require_open()?;
        if self.is_stalled() {
            return Err(SendError::Full);
        }
        let sends_on_lane = self.sends_on_lane();
        let cap = (self.config.unreliable_buffer).min(self.congestion.rate() as usize);
        let lane = self.lane.as_mut().filter(|_| sends_on_lane);
        (lane.ok_or(SendError::NoLane)?).send(outbox, channel, message, cap)?;
        self.has_work = true;
        Ok(())
    }

    /// Replaces the contents of `out` with the next unreliable message, and gives its channel.
    pub fn poll_unreliable(&mut self, out: &mut Vec<u8>) -> Option<Channel> {
        out.clear();
        self.lane.as_mut()?.read(out)
    }

    /// Says that the server trusts this peer, which lifts the limits on an unauthenticated one.
    ///
    /// Until then a listener's link buffers only [a few kilobytes](ListenerConfig::pending_buffer)
    /// and [ends before long](ListenerConfig::pending_timeout). It also sends at most three times
    /// the bytes it has received, which goes on until the peer has acknowledged something: a
    /// trusted peer can still forge its address. A dialer's link has no such limits.
    pub fn mark_authenticated(&mut self) {
        if self.pending.take().is_some() {
            self.limit_reader(self.config.receive_buffer, MAX_BODY_LEN);
            self.has_work = true;
        }
    }

    /// Lets the last frames before a [`close`](Self::close), which say why, into a full send buffer.
    pub fn lift_send_limit(&mut self) {
        self.config.send_buffer = usize::MAX;
    }

    /// Ends the link once everything written has been acknowledged and this end's own
    /// acknowledgements have left, or after the [close timeout](LinkConfig::close_timeout).
    pub fn close(&mut self) {
        if matches!(self.state, State::Open) {
            self.state = State::Closing(None);
            self.stream.stop_holding_back();
            self.has_work = true;
        }
    }

    /// Why the link ended, if it has. [`CloseCause::PeerClosed`] is held back until the peer's last
    /// frame has been read.
    pub fn close_cause(&self) -> Option<CloseCause> {
        self.cause()
            .filter(|cause| *cause != CloseCause::PeerClosed || !self.reader.is_ready())
    }

    /// The link's measurements and counters.
    pub fn stats(&self) -> LinkStats {
        let lane = self.lane.as_ref().filter(|lane| lane.is_up());
        let loss = lane.map_or_else(|| self.stream.inbound_loss(), Lane::inbound_loss);
        LinkStats {
            rtt: self.congestion.rtt.smoothed(),
            jitter: self.congestion.rtt.deviation(),
            inbound_loss: loss.fraction(),
            inbound_totals: loss.totals,
            outbound_loss: self.congestion.loss(),
            send_rate: self.congestion.rate() as u64,
            datagram_size: self.congestion.datagram_size(),
            resends: self.resends(),
            last_heard: self.liveness.last_heard,
            ..self.stats
        }
    }

    pub(crate) fn client(now: Instant, conv: u32, config: &DialerConfig) -> Self {
        Self {
            congestion: Congestion::new(now, Some(config.datagram_rate)),
            max_blob_len: config.max_blob_len,
            ..Self::new(now, Stream::new(now, conv), config.link)
        }
    }

    fn new(now: Instant, stream: Stream, config: LinkConfig) -> Self {
        let mut link = Self {
            role: Role::Client,
            config,
            state: State::Open,
            stream,
            reader: FrameReader::default(),
            writer: FrameWriter::default(),
            encoded: Vec::new(),
            lane: None,
            pending: None,
            allowance: AmplificationLimit::default(),
            liveness: Liveness::new(now, config.silence_timeout),
            congestion: Congestion::new(now, None),
            stall: None,
            send_at: None,
            next_ack: None,
            blobs: None,
            max_blob_len: 0,
            stats: LinkStats::default(),
            has_work: false,
        };
        link.limit_reader(config.receive_buffer, MAX_BODY_LEN);
        link
    }

    pub(crate) fn server(now: Instant, stream: Stream, config: &ListenerConfig) -> Self {
        let mut link = Self::new(now, stream, config.link);
        link.role = Role::Server {
            datagrams: RateLimiter::new(config.datagram_rate),
        };
        link.max_blob_len = config.max_blob_len;
        link.pending = Some(Pending {
            since: now,
            timeout: config.pending_timeout,
        });
        link.limit_reader(config.pending_buffer, config.pending_buffer);
        link
    }

    /// Fits a new link to its transport.
    pub(crate) fn set_carrier(&mut self, carrier: Carrier) {
        self.stats.transport = carrier.transport();
        self.congestion.limit_datagrams(carrier.max_datagram());
        if carrier.is_stream() {
            self.stall = Some(Box::default());
            self.stream.rely_on_transport();
        }
    }

    pub(crate) fn conv(&self) -> u32 {
        self.stream.conv()
    }

    pub(crate) fn resends(&self) -> u64 {
        self.stream.resends() + self.blobs.as_ref().map_or(0, |it| it.stream.resends())
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.pending.is_some()
    }

    /// Whether something has had to wait for the amplification limit.
    pub(crate) fn has_withheld(&self) -> bool {
        self.allowance.has_withheld
    }

    pub(crate) fn is_readable(&self) -> bool {
        self.reader.is_ready()
            || self.lane.as_ref().is_some_and(Lane::has_unread)
            || self.has_blob_event()
    }

    pub(crate) fn cause(&self) -> Option<CloseCause> {
        match self.state {
            State::Ended(cause) => Some(cause),
            State::Open | State::Closing(_) => None,
        }
    }

    /// Ends the link now. The first cause stays.
    pub(crate) fn end(&mut self, cause: CloseCause) {
        if self.cause().is_none() {
            tracing::debug!(%cause, "link ended");
            self.state = State::Ended(cause);
        }
    }

    fn require_open(&self) -> Result<(), SendError> {
        match self.state {
            State::Open => Ok(()),
            State::Closing(_) | State::Ended(_) => Err(SendError::Closed),
        }
    }

    fn sends_on_lane(&self) -> bool {
        let is_client = matches!(self.role, Role::Client);
        self.lane
            .as_ref()
            .is_some_and(|lane| is_client || lane.is_up())
    }

    fn limit_reader(&mut self, capacity: usize, max_frame: usize) {
        self.reader.set_limits(capacity, max_frame);
        self.update_window();
    }

    fn update_window(&mut self) {
        self.has_work |= self.stream.set_room(self.reader.room());
    }
}

/// Leaves out the buffers, which hold tokens and plaintext.
impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Link")
            .field("state", &self.state)
            .field("is_sealed", &self.is_sealed())
            .field("lane_is_up", &self.lane_is_up())
            .field("backlog", &self.backlog())
            .field("stats", &self.stats())
            .finish_non_exhaustive()
    }
}
