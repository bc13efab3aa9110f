//! The queues between the rules and the network, and their caps.
//!
//! A message is measured and checked when it is sent, while its sender can still be told. Once it
//! is in a queue, nothing here drops it but the refusal of the join that sent it.

use std::collections::VecDeque;

use derive_where::derive_where;
use rustc_hash::FxHashMap;
use tickwire_delta::internal::encode_into;
use tickwire_delta::{BitWriter, EncodeError};
use tickwire_game::{Game, NetId, Tick};
use tickwire_wire::internal::lane::MAX_MESSAGE;

use super::backlogs::{Backlogs, PUSH_OVERHEAD};
use crate::interest::{EntitySample, Recipients};
use crate::slots::Trim;
use crate::{PlayerId, WorldConfig};

/// Something that the rules asked the server to do.
#[derive(Clone, Debug, PartialEq)]
pub enum Outgoing<P> {
    /// Send a push reliably.
    Push(PlayerId, P),
    /// Send a push that may be lost.
    PushUnreliable(PlayerId, P),
    /// Send a push reliably to every connected player.
    Broadcast(P),
    /// End a player's session for this reason.
    Kick(PlayerId, String),
}

/// Why an event or a push was not sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// The player or entity that it is for is gone, or the player is not connected.
    #[error("its recipient is gone")]
    NoRecipient,
    /// Its queue is at the cap set in [`WorldConfig`], or its recipient's link is megabytes behind.
    /// For several recipients, that takes most of the links.
    #[error("too many messages are waiting")]
    Full,
    /// Its encoding is over 1,000,000 bytes, or 1150 if it is unreliable.
    #[error("the message takes {len} bytes, over the limit of {max}")]
    TooLarge {
        /// Its length.
        len: usize,
        /// The most allowed.
        max: usize,
    },
    /// One of its fields is outside its declared bounds.
    #[error(transparent)]
    Encode(#[from] EncodeError),
}

/// An event that waits for a capture, or is in one.
#[derive_where(Clone)]
pub(crate) struct WorldEvent<G: Game> {
    /// Counts the world's events.
    pub(crate) serial: u64,
    pub(crate) tick: Tick,
    pub(crate) event: G::Event,
    pub(crate) recipients: Recipients,
    /// The length of its encoding.
    pub(crate) bytes: usize,
}

/// What the world has to tell, until a capture or the server takes it.
#[derive_where(Default)]
pub(crate) struct Mailbox<G: Game> {
    pub(crate) events: Vec<WorldEvent<G>>,
    /// The serial of the next event.
    pub(crate) next_event: u64,
    event_quota: Quota,
    /// No event is dated before this tick.
    after_capture: Tick,
    /// Each with the length of its encoding.
    outgoing: VecDeque<(Outgoing<G::Push>, usize)>,
    outgoing_quota: Quota,
    pub(crate) backlogs: Backlogs,
    /// Entities despawned since the last capture, about which events can still be emitted.
    pub(super) departed: FxHashMap<NetId, EntitySample>,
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
#[derive(Debug, Default)]
struct Quota {
    items: usize,
    bytes: usize,
    max_items: usize,
    max_bytes: usize,
}

impl<G: Game> Mailbox<G> {
    pub(super) fn new(config: &WorldConfig) -> Self {
        let quota = |max_items, max_bytes| Quota {
            max_items,
            max_bytes,
            ..Quota::default()
        };
        Self {
            event_quota: quota(config.max_events, config.max_event_bytes),
            outgoing_quota: quota(config.max_outgoing, config.max_outgoing_bytes),
            ..Self::default()
        }
    }

    /// Hands the events to a capture of `tick`, in place of its old ones.
    pub(crate) fn take_events(&mut self, tick: Tick, events: &mut Vec<WorldEvent<G>>) {
        events.clear();
        events.append(&mut self.events);
        self.after_capture = tick.next();
        (self.event_quota.items, self.event_quota.bytes) = (0, 0);
        self.departed.trim();
        self.departed.clear();
    }

    pub(super) fn note_departure(&mut self, id: NetId, sample: EntitySample) {
        if self.departed.len() < self.event_quota.max_items {
            self.departed.insert(id, sample);
        }
    }

    pub(super) fn emit(
        &mut self,
        tick: Tick,
        event: G::Event,
        recipients: Recipients,
        encode: fn(&G::Event, &mut BitWriter) -> Result<(), EncodeError>,
    ) -> Result<(), SendError> {
        let encode = |out: &mut _| encode(&event, out);
        let bytes = (self.event_quota).admit(encode, MAX_MESSAGE, &mut self.scratch)?;
        let admitted = self.backlogs.admit(only_player(&recipients), bytes);
        admitted.inspect_err(|_| self.event_quota.release(bytes))?;
        self.events.push(WorldEvent {
            serial: self.next_event,
            // A client shows an event with the snapshot of its tick. What is done after that
            // snapshot was taken, such as a spawn beside this event, is in the next one.
            tick: tick.max(self.after_capture),
            event,
            recipients,
            bytes,
        });
        self.next_event += 1;
        Ok(())
    }

    pub(super) fn post(
        &mut self,
        push: G::Push,
        max: usize,
        wrap: impl FnOnce(G::Push) -> Outgoing<G::Push>,
    ) -> Result<(), SendError> {
        let encode = |out: &mut _| encode_into(&push, out);
        let bytes = self.outgoing_quota.admit(encode, max, &mut self.scratch);
        let bytes = bytes.inspect_err(|_| self.pushes_refused += 1)?;
        let (outgoing, on_link) = (wrap(push), bytes + PUSH_OVERHEAD);
        let admitted = match outgoing {
            Outgoing::Push(player, _) => self.backlogs.admit(Some(player), on_link),
            Outgoing::Broadcast(_) => self.backlogs.admit(None, on_link),
            Outgoing::PushUnreliable(..) | Outgoing::Kick(..) => Ok(()),
        };
        admitted.inspect_err(|_| {
            self.outgoing_quota.release(bytes);
            self.pushes_refused += 1;
        })?;
        self.outgoing.push_back((outgoing, bytes));
        Ok(())
    }

    pub(crate) fn set_backlogs(&mut self, links: impl Iterator<Item = (PlayerId, usize)>) {
        self.backlogs.measure(links);
        for event in &self.events {
            (self.backlogs).add(only_player(&event.recipients), event.bytes);
        }
    }

    /// There is always room, since a player is kicked only once.
    pub(super) fn post_kick(&mut self, kick: Outgoing<G::Push>) {
        self.outgoing_quota.items += 1;
        self.outgoing.push_back((kick, 0));
    }

    pub(crate) fn poll(&mut self) -> Option<Outgoing<G::Push>> {
        let (outgoing, bytes) = self.outgoing.pop_front()?;
        self.outgoing_quota.release(bytes);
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
            self.event_quota.release(event.bytes);
            self.withdrawn += 1;
        }
        for (outgoing, bytes) in self.outgoing.split_off(mark.outgoing) {
            if matches!(outgoing, Outgoing::Kick(..)) {
                self.outgoing.push_back((outgoing, bytes));
            } else {
                self.outgoing_quota.release(bytes);
                self.withdrawn += 1;
            }
        }
    }
}

fn only_player(recipients: &Recipients) -> Option<PlayerId> {
    match recipients {
        Recipients::Player(player) => Some(*player),
        _ => None,
    }
}

impl Quota {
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
