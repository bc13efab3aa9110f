//! Large transfers, on a KCP conversation of their own so that they hold up no frame.
//!
//! The sender offers a blob, and the receiver accepts it once it has room for all of it. Accepted
//! blobs go one after another, each written to the stream only as that runs empty, so a cancelled one
//! stops at once and nothing is copied far ahead. Events are read off the blobs' states, and need no queue.

mod record;

use std::sync::Arc;

use derive_where::derive_where;
use tickwire_wire::internal::blob::{self, MAX_BLOBS};
use tickwire_wire::{BlobError, BlobEvent, BlobId, FrameDecoder};
use web_time::Instant;

use self::record::{CHUNK, Record};
use crate::CloseCause;
use crate::stream::{MTU, Stream};

/// Unread bytes at which the window closes, and unacknowledged ones at which reading stops. Only a
/// peer that asks for answers and never takes them reaches either.
const BUFFER: usize = 256 << 10;
/// Progress is told in steps of a hundredth, and of at least this many bytes.
const LEAST_STEP: usize = 2 * CHUNK;

#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub(crate) struct Blobs {
    pub(crate) stream: Stream,
    decoder: FrameDecoder,
    outgoing: Vec<Outgoing>,
    incoming: Vec<Incoming>,
    /// The most bytes of incoming blobs to hold.
    limit: usize,
}

struct Outgoing {
    status: Status,
    bytes: Arc<[u8]>,
    written: usize,
    /// Even an empty one has a record of data, so that it arrives in its turn.
    has_begun: bool,
}

struct Incoming {
    status: Status,
    name: String,
    bytes: Vec<u8>,
    is_announced: bool,
}

struct Status {
    id: BlobId,
    len: usize,
    is_accepted: bool,
    done: usize,
    /// The progress that has been told.
    told: usize,
    end: Option<Result<(), BlobError>>,
}

impl Blobs {
    pub(crate) fn new(now: Instant, conv: u32, limit: usize) -> Self {
        let mut decoder = FrameDecoder::new();
        decoder.set_limit(record::MAX_LEN);
        Self {
            stream: Stream::on_lane(now, conv),
            decoder,
            outgoing: Vec::new(),
            incoming: Vec::new(),
            limit,
        }
    }

    pub(crate) fn send(
        &mut self,
        id: BlobId,
        name: &str,
        bytes: Arc<[u8]>,
    ) -> Result<(), BlobError> {
        blob::admit(
            name,
            bytes.len(),
            self.outgoing.iter().map(|it| it.status.len),
        )?;
        let len = bytes.len() as u64;
        Record::Offer { len, name }.write(blob::number(id), &mut self.stream);
        self.outgoing.push(Outgoing {
            status: Status::new(id, bytes.len()),
            bytes,
            written: 0,
            has_begun: false,
        });
        Ok(())
    }

    pub(crate) fn cancel(&mut self, id: BlobId) -> bool {
        let Some(status) = self.open_mut(id) else {
            return false;
        };
        status.end = Some(Err(BlobError::Cancelled));
        let record = if id.is_incoming() {
            Record::Stop
        } else {
            Record::Cancel
        };
        record.write(blob::number(id), &mut self.stream);
        true
    }

    /// Fails all that are unfinished.
    pub(crate) fn abandon(&mut self) {
        self.incoming
            .retain(|it| it.is_announced || it.status.end.is_some());
        for status in self.statuses_mut() {
            status.end.get_or_insert(Err(BlobError::NotConnected));
        }
    }

    /// Writes more of the first accepted blob, if the stream is about to run empty.
    pub(crate) fn refill(&mut self) {
        while self.stream.unsent() < 2 * MTU
            && let Some(next) = self.outgoing.iter_mut().find(|it| it.has_unwritten())
        {
            let end = next.bytes.len().min(next.written + CHUNK);
            let record = Record::Data(&next.bytes[next.written..end]);
            record.write(blob::number(next.status.id), &mut self.stream);
            (next.written, next.has_begun) = (end, true);
        }
    }

    /// Takes segments of the bulk stream, and says whether they were well formed.
    pub(crate) fn input(&mut self, now: Instant, segments: &[u8]) -> Result<bool, CloseCause> {
        let deliver = |bytes: &[u8]| self.decoder.push(bytes);
        if self.stream.input(now, segments, |_| {}, deliver).is_err() {
            return Ok(false);
        }
        let mut decoder = std::mem::take(&mut self.decoder);
        while self.stream.backlog() < BUFFER
            && let Some(frame) = decoder.next_frame().map_err(CloseCause::BadFrameLength)?
        {
            let (number, record) = Record::parse(frame).ok_or(CloseCause::BadBlob)?;
            self.handle_record(number, record)?;
        }
        self.stream
            .set_room(BUFFER.saturating_sub(decoder.buffered()));
        self.decoder = decoder;
        self.accept_offers();

        // What the stream still holds is the end of what was written.
        let mut unacknowledged = self.stream.backlog();
        for Outgoing {
            status, written, ..
        } in self.outgoing.iter_mut().rev()
        {
            status.done = status.done.max(written.saturating_sub(unacknowledged));
            unacknowledged = unacknowledged.saturating_sub(*written);
        }
        Ok(true)
    }

    /// A record about a blob that has ended has crossed that news on the way, and is ignored.
    fn handle_record(&mut self, number: u64, record: Record<'_>) -> Result<(), CloseCause> {
        let (theirs, ours) = (blob::id(number, true), blob::id(number, false));
        let (id, end) = match record {
            Record::Offer { len, name } => return self.handle_offer(theirs, len, name),
            Record::Data(bytes) => return self.handle_data(theirs, bytes),
            Record::Accept => {
                if let Some(status) = self.open_mut(ours) {
                    status.is_accepted = true;
                }
                return Ok(());
            }
            Record::Cancel => {
                let is_unheard_of = |it: &Incoming| it.status.is_open(theirs) && !it.is_announced;
                self.incoming.retain(|it| !is_unheard_of(it));
                (theirs, Err(BlobError::CancelledByPeer))
            }
            Record::Taken => (ours, Ok(())),
            Record::Stop => (ours, Err(BlobError::CancelledByPeer)),
            Record::Refuse(max) => {
                let len = self.open_mut(ours).map_or(0, |status| status.len);
                let max = usize::try_from(max).unwrap_or(usize::MAX);
                (ours, Err(BlobError::TooLarge { len, max }))
            }
        };
        if let Some(status) = self.open_mut(id) {
            status.end = Some(end);
        }
        Ok(())
    }

    fn handle_offer(&mut self, id: BlobId, len: u64, name: &str) -> Result<(), CloseCause> {
        if self.incoming.iter().any(|it| it.status.id == id) {
            return Err(CloseCause::BadBlob);
        }
        let len = usize::try_from(len)
            .ok()
            .filter(|len| self.limit > 0 && *len <= self.limit);
        match len {
            None => Record::Refuse(self.limit as u64).write(blob::number(id), &mut self.stream),
            // Those that were cancelled and are yet to be told of come on top of the sender's.
            Some(_) if self.incoming.len() >= 2 * MAX_BLOBS => {
                Record::Stop.write(blob::number(id), &mut self.stream);
            }
            Some(len) => self.incoming.push(Incoming {
                status: Status::new(id, len),
                name: name.to_owned(),
                bytes: Vec::new(),
                is_announced: false,
            }),
        }
        Ok(())
    }

    fn handle_data(&mut self, id: BlobId, data: &[u8]) -> Result<(), CloseCause> {
        let open = self.incoming.iter_mut().find(|it| it.status.is_open(id));
        let Some(Incoming { status, bytes, .. }) = open else {
            return Ok(());
        };
        if !status.is_accepted || data.len() > status.len - status.done {
            return Err(CloseCause::BadBlob);
        }
        // Memory follows what has come, not what was offered, and never passes that.
        if bytes.capacity() < status.done + data.len() {
            bytes.reserve_exact(status.done.max(data.len()).min(status.len - status.done));
        }
        bytes.extend_from_slice(data);
        status.done = bytes.len();
        status.end = (status.done == status.len).then_some(Ok(()));
        Ok(())
    }

    /// Accepts offers in their order, while there is room.
    fn accept_offers(&mut self) {
        let mut room = self.limit;
        for Incoming { status, .. } in &mut self.incoming {
            let Some(rest) = room.checked_sub(status.len) else {
                return;
            };
            room = rest;
            if status.end.is_none() && !std::mem::replace(&mut status.is_accepted, true) {
                Record::Accept.write(blob::number(status.id), &mut self.stream);
            }
        }
    }

    pub(crate) fn has_event(&self) -> bool {
        self.incoming.iter().any(Incoming::has_event)
            || self.outgoing.iter().any(|it| it.status.has_event())
    }

    pub(crate) fn poll_event(&mut self) -> Option<BlobEvent> {
        if let Some(index) = self.outgoing.iter().position(|it| it.status.has_event()) {
            let status = &mut self.outgoing[index].status;
            let (id, Some(end)) = (status.id, status.end) else {
                return Some(status.take_progress());
            };
            self.outgoing.remove(index);
            return Some(end.map_or_else(
                |error| BlobEvent::Failed { id, error },
                |()| BlobEvent::Sent { id },
            ));
        }
        let index = self.incoming.iter().position(Incoming::has_event)?;
        let blob = &mut self.incoming[index];
        let Status { id, len, end, .. } = blob.status;
        if !std::mem::replace(&mut blob.is_announced, true) {
            let name = blob.name.clone();
            return Some(BlobEvent::Started { id, name, len });
        }
        let Some(end) = end else {
            return Some(blob.status.take_progress());
        };
        let Incoming { name, bytes, .. } = self.incoming.remove(index);
        if end.is_ok() {
            Record::Taken.write(blob::number(id), &mut self.stream);
        }
        self.accept_offers();
        Some(match end {
            Ok(()) => BlobEvent::Received { id, name, bytes },
            Err(error) => BlobEvent::Failed { id, error },
        })
    }

    fn open_mut(&mut self, id: BlobId) -> Option<&mut Status> {
        self.statuses_mut().find(|status| status.is_open(id))
    }

    fn statuses_mut(&mut self) -> impl Iterator<Item = &mut Status> {
        let outgoing = self.outgoing.iter_mut().map(|it| &mut it.status);
        outgoing.chain(self.incoming.iter_mut().map(|it| &mut it.status))
    }
}

impl Outgoing {
    fn has_unwritten(&self) -> bool {
        let is_left = !self.has_begun || self.written < self.bytes.len();
        self.status.is_accepted && self.status.end.is_none() && is_left
    }
}

impl Incoming {
    fn has_event(&self) -> bool {
        !self.is_announced || self.status.has_event()
    }
}

impl Status {
    fn new(id: BlobId, len: usize) -> Self {
        Self {
            id,
            len,
            is_accepted: false,
            done: 0,
            told: 0,
            end: None,
        }
    }

    fn is_open(&self, id: BlobId) -> bool {
        self.id == id && self.end.is_none()
    }

    fn has_event(&self) -> bool {
        self.end.is_some() || self.done - self.told >= self.len.div_ceil(100).max(LEAST_STEP)
    }

    fn take_progress(&mut self) -> BlobEvent {
        self.told = self.done;
        let Self { id, done, len, .. } = *self;
        BlobEvent::Progress { id, done, len }
    }
}
