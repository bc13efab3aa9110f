//! The queues between the rules and the network, and their caps.
//!
//! A message is measured and checked when it is sent, while its sender can still be told. Once it
//! is in a queue, nothing here drops it but the refusal of the join that sent it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tickwire_delta::{BitWriter, EncodeError, encode_into};
use tickwire_game::{Game, NetId, Tick};
use tickwire_wire::lane::MAX_MESSAGE;

use super::{Hearers, Outgoing, SendError, WorldEvent};
use crate::WorldConfig;
use crate::interest::Subject;

/// What the world has to tell, until a capture or the server takes it.
pub(crate) struct Mailbox<G: Game> {
    pub(crate) events: Vec<WorldEvent<G>>,
    /// It includes earlier events that still wait for some cohort's capture.
    event_room: Room,
    /// No event is dated before this tick.
    after_capture: Tick,
    /// Each with the length of its encoding.
    outgoing: VecDeque<(Outgoing<G::Push>, usize)>,
    outgoing_room: Room,
    /// Entities despawned since the last capture, about which events can still be emitted.
    pub(super) departed: FxHashMap<NetId, Subject>,
    scratch: BitWriter,
    pub(crate) events_refused: u64,
    pub(crate) effects_dropped: u64,
    pub(crate) pushes_refused: u64,
    pub(crate) withdrawn: u64,
}

/// The lengths of the queues at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    events: usize,
    outgoing: usize,
}

/// How full a queue is, in messages and in bytes.
#[derive(Debug)]
struct Room {
    items: usize,
    bytes: usize,
    max_items: usize,
    max_bytes: usize,
}

impl<G: Game> Mailbox<G> {
    pub(super) fn new(config: &WorldConfig) -> Self {
        Self {
            events: Vec::new(),
            event_room: Room::new(config.max_events, config.max_event_bytes),
            after_capture: Tick(0),
            outgoing: VecDeque::new(),
            outgoing_room: Room::new(config.max_outgoing, config.max_outgoing_bytes),
            departed: FxHashMap::default(),
            scratch: BitWriter::new(),
            events_refused: 0,
            effects_dropped: 0,
            pushes_refused: 0,
            withdrawn: 0,
        }
    }

    /// Notes a capture of `tick`, after which `waiting` is the longest queue of any cohort.
    pub(crate) fn note_capture(&mut self, tick: Tick, waiting: &[WorldEvent<G>]) {
        self.after_capture = tick.next();
        self.event_room.items = waiting.len();
        self.event_room.bytes = waiting.iter().map(|event| event.bytes).sum();
    }

    pub(crate) fn forget_departed(&mut self) {
        self.departed.clear();
    }

    pub(super) fn note_departure(&mut self, id: NetId, subject: Subject) {
        if self.departed.len() < self.event_room.max_items {
            self.departed.insert(id, subject);
        }
    }

    pub(super) fn emit(
        &mut self,
        tick: Tick,
        event: G::Event,
        hearers: Hearers,
        encode: fn(&G::Event, &mut BitWriter) -> Result<(), EncodeError>,
    ) -> Result<(), SendError> {
        let encode = |out: &mut _| encode(&event, out);
        let bytes = (self.event_room).admit(encode, MAX_MESSAGE, &mut self.scratch)?;
        self.events.push(WorldEvent {
            // A client shows an event with the snapshot of its tick. What is done after that
            // snapshot was taken, such as a spawn beside this event, is in the next one.
            tick: tick.max(self.after_capture),
            event,
            hearers,
            bytes,
        });
        Ok(())
    }

    pub(super) fn post(
        &mut self,
        push: G::Push,
        max: usize,
        wrap: impl FnOnce(G::Push) -> Outgoing<G::Push>,
    ) -> Result<(), SendError> {
        let encode = |out: &mut _| encode_into(&push, out);
        let bytes = self.outgoing_room.admit(encode, max, &mut self.scratch);
        let bytes = bytes.inspect_err(|_| self.pushes_refused += 1)?;
        self.outgoing.push_back((wrap(push), bytes));
        Ok(())
    }

    /// There is always room, since a player is kicked only once.
    pub(super) fn post_kick(&mut self, kick: Outgoing<G::Push>) {
        self.outgoing_room.items += 1;
        self.outgoing.push_back((kick, 0));
    }

    pub(crate) fn poll(&mut self) -> Option<Outgoing<G::Push>> {
        let (outgoing, bytes) = self.outgoing.pop_front()?;
        self.outgoing_room.release(bytes);
        Some(outgoing)
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark {
            events: self.events.len(),
            outgoing: self.outgoing.len(),
        }
    }

    /// Takes back the events and pushes since `mark`. Kicks stand.
    pub(crate) fn withdraw(&mut self, mark: Mark) {
        for event in self.events.drain(mark.events..) {
            self.event_room.release(event.bytes);
            self.withdrawn += 1;
        }
        for (outgoing, bytes) in self.outgoing.split_off(mark.outgoing) {
            if matches!(outgoing, Outgoing::Kick(..)) {
                self.outgoing.push_back((outgoing, bytes));
            } else {
                self.outgoing_room.release(bytes);
                self.withdrawn += 1;
            }
        }
    }
}

impl Room {
    fn new(max_items: usize, max_bytes: usize) -> Self {
        Self {
            items: 0,
            bytes: 0,
            max_items,
            max_bytes,
        }
    }

    /// Takes the room for a message of at most `max` bytes, and returns its length.
    fn admit(
        &mut self,
        encode: impl FnOnce(&mut BitWriter) -> Result<(), EncodeError>,
        max: usize,
        scratch: &mut BitWriter,
    ) -> Result<usize, SendError> {
        if self.items >= self.max_items {
            return Err(SendError::Full);
        }
        scratch.clear();
        encode(scratch)?;
        let len = scratch.byte_len();
        if len > max {
            *scratch = BitWriter::new();
            return Err(SendError::TooLarge { len, max });
        }
        if self.bytes + len > self.max_bytes {
            return Err(SendError::Full);
        }
        (self.items, self.bytes) = (self.items + 1, self.bytes + len);
        Ok(len)
    }

    fn release(&mut self, bytes: usize) {
        (self.items, self.bytes) = (self.items - 1, self.bytes - bytes);
    }
}
