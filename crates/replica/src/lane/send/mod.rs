//! The server's end of the lane.
//!
//! Each state is a delta from the newest one that the client has acknowledged, so nothing is
//! retransmitted and a lost packet holds up no other. This is Quake III's snapshot model, with a
//! baseline for each entity in place of one for the whole snapshot. Clients that have acknowledged
//! the same states share a delta. Events must arrive, so they go over the reliable stream.

mod baselines;
mod completeness;
mod config;
mod count;
mod deltas;
mod entry;
mod events;
mod flights;
mod job;
mod lives;
mod log;
mod outbox;
mod packer;
mod ranking;
mod runs;
mod scratch;
mod set;
mod snapshot;
mod stats;
mod tracks;

use std::cell::Cell;
use std::marker::PhantomData;

use derive_where::derive_where;
use tickwire_delta::SizeReport;
use tickwire_game::internal::prefetch;
use tickwire_game::{Game, Tick};

pub use self::config::LaneConfig;
use self::events::EventWriter;
use self::job::Job;
use self::outbox::Outbox;
pub(crate) use self::scratch::ScratchPool;
use self::set::PredictedSet;
use self::snapshot::Snapshots;
pub use self::stats::EncoderStats;
use super::error::{EncodeError, PacketError};
use super::format::{reliable, write_source};
use crate::PlayerId;
use crate::capture::Capture;
use crate::interest::{DistanceRule, Interest};
use crate::realm::{LastEvents, Onlooker};
use crate::shown::Recorder;

/// The most packets' worth of bytes that a budget allows.
const MAX_PACKETS: usize = 32;

/// The most bytes of reliable messages that may be waiting when a snapshot adds to them.
const MAX_BACKLOG: usize = 1 << 20;

/// Turns a realm's captures into one client's state packets and reliable messages.
///
/// It serves one session of one player in one realm, with one [`LaneDecoder`](super::receive::LaneDecoder)
/// at the other end. A reconnection needs a new pair.
#[derive_where(Debug)]
#[derive_where(skip_inner(Debug))]
pub struct LaneEncoder<G: Game> {
    config: LaneConfig,
    interest: Interest,
    /// The capture that `interest` is of.
    looked_at: Option<u64>,
    snapshots: Snapshots,
    /// From the first capture that has a predictable entity.
    set: Option<Box<PredictedSet>>,
    game: PhantomData<fn(G)>,
    shown: Recorder,
    reliable: Outbox,
    events: EventWriter,
    /// The last capture whose events have been queued.
    capture: Option<u64>,
    stats: EncoderStats,
}

impl<G: Game> LaneEncoder<G> {
    /// An encoder for a client that has nothing yet. `config` must be [valid](LaneConfig::validate).
    pub fn new(config: LaneConfig) -> Self {
        Self {
            interest: Interest::default(),
            looked_at: None,
            snapshots: Snapshots::new(&config),
            config,
            set: None,
            game: PhantomData,
            shown: Recorder::default(),
            reliable: Outbox::default(),
            events: EventWriter::default(),
            capture: None,
            stats: EncoderStats::default(),
        }
    }

    /// Makes `player`'s snapshot of the realm's last capture: at least one packet, and perhaps
    /// reliable messages. Packets of an earlier snapshot that were not polled count as lost.
    ///
    /// # Errors
    ///
    /// Those of [`Self::encode_events`].
    pub fn encode(&mut self, capture: &Capture<G>, player: PlayerId) -> Result<(), EncodeError> {
        self.interest.prefetch();
        self.snapshots.prefetch();
        self.shown.prefetch();
        let is_new = self.take_in(capture, player)?;
        self.look(capture, player)?;
        // Before the snapshot, which says what it needs and brings the entities that they name.
        if is_new {
            self.queue_events(capture, capture.tick);
        }
        let max_packet = self.config.max_packet;
        let packets = if self.snapshots.log.is_saturated() {
            tracing::debug!(%player, "acknowledgements have stopped, so a snapshot is one packet");
            1
        } else {
            MAX_PACKETS
        };
        if self.set.is_some() || !capture.sets.all.is_empty() {
            // Members are sent whatever the budget, which a client that is silent must not be.
            let bits = if packets > 1 {
                job::max_value_bits(max_packet)
            } else {
                0
            };
            (self.set.get_or_insert_default()).choose((capture, player), &self.interest, bits);
        }
        let flights = self.snapshots.settle(capture.number);
        let job = Job {
            team: self.interest.team(),
            certain: flights.certain(capture.number),
            unanswered: flights.unanswered(capture.number),
            capture,
            player,
            budget: self.config.budget.min(packets * max_packet),
            max_packet,
            set: self.set.as_deref(),
            congested: self.snapshots.congested,
            last_choice: Cell::default(),
        };
        capture.scratch.with(capture, |scratch| {
            let first = self.snapshots.log.next_number();
            self.snapshots.make(
                &job,
                &self.interest,
                scratch,
                &mut self.reliable,
                &mut self.stats,
            );
            let packets = first..self.snapshots.log.next_number();
            let listed = self.snapshots.listed(scratch);
            (self.shown).record((capture, player), packets, listed);
        });
        Ok(())
    }

    /// Takes only the events of the realm's last capture. Call it in place of [`Self::encode`] to
    /// skip a snapshot for this client, since the events are gone with the next capture.
    ///
    /// # Errors
    ///
    /// If the player is not in the capture, or if over 1 MiB of reliable messages are unpolled.
    pub fn encode_events(
        &mut self,
        capture: &Capture<G>,
        player: PlayerId,
    ) -> Result<(), EncodeError> {
        if self.take_in(capture, player)? {
            // A client that has had a snapshot of this very tick must wait for a later one.
            self.queue_events(capture, capture.tick.next());
        }
        Ok(())
    }

    /// What [`Realm::last_events`](crate::internal::Realm::last_events) has to know of the client.
    pub fn onlooker(&self) -> Onlooker<'_> {
        self.interest.onlooker()
    }

    /// Takes the events since the realm's last capture, for a session that ends before the next.
    pub fn encode_last_events(&mut self, last: &LastEvents<G>) {
        let events = last.events.iter().map(|it| (it.tick, &it.event));
        (self.events).queue(
            (reliable::EVENTS, events),
            &mut self.reliable,
            |event, out| {
                tickwire_delta::internal::encode_any(event, out);
            },
        );
    }

    /// Moves on to `capture`, and says whether it is a new one, whose events are yet to be queued.
    fn take_in(&mut self, capture: &Capture<G>, player: PlayerId) -> Result<bool, EncodeError> {
        if self.capture == Some(capture.number) {
            return Ok(false);
        }
        self.reliable.compact();
        if self.reliable.waiting_bytes() > MAX_BACKLOG {
            return Err(EncodeError::Backlog(MAX_BACKLOG));
        }
        // A skipped snapshot should cost next to nothing, and only events need the view.
        if self.capture.is_none() || !capture.events.is_empty() {
            self.look(capture, player)?;
        }
        self.capture = Some(capture.number);
        Ok(true)
    }

    /// Finds what the player sees in the capture, unless that has been done.
    fn look(&mut self, capture: &Capture<G>, player: PlayerId) -> Result<(), EncodeError> {
        if self.looked_at != Some(capture.number) {
            if !self
                .interest
                .update(&capture.index, player, DistanceRule::Configured)
            {
                return Err(EncodeError::UnknownPlayer);
            }
            self.looked_at = Some(capture.number);
        }
        Ok(())
    }

    /// The next state packet, to be sent unreliably.
    pub fn poll_packet(&mut self) -> Option<&[u8]> {
        self.snapshots.packer.packets.poll()
    }

    /// The next message for the reliable ordered stream: events, or a state too large for a packet.
    pub fn poll_reliable(&mut self) -> Option<&[u8]> {
        self.reliable.poll()
    }

    /// Starts loading those of its own fields that [`handle_ack`](Self::handle_ack) will read.
    pub fn prefetch_ack_fields(&self) {
        prefetch::whole(&self.snapshots.log);
        prefetch::whole(&self.shown);
        prefetch::whole(&self.stats);
    }

    /// Starts loading what they point to.
    pub fn prefetch_for_ack(&self) {
        self.snapshots.log.prefetch();
        self.shown.prefetch();
    }

    /// Takes exactly the bytes of one [`LaneDecoder::write_ack`](super::receive::LaneDecoder::write_ack).
    ///
    /// # Errors
    ///
    /// If they are malformed, or acknowledge anything that was never sent.
    pub fn handle_ack(&mut self, bytes: &[u8]) -> Result<(), PacketError> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (packets, bytes) = self.snapshots.log.acknowledge(bytes)?;
        if packets > 0 {
            (self.shown).acknowledge(|number| self.snapshots.log.was_just_acked(number));
        }
        self.stats.packets_acked += packets;
        self.stats.bytes_acked += bytes;
        self.stats.newest_acked = self.snapshots.log.newest_acked();
        Ok(())
    }

    /// Changes [`LaneConfig::budget`] from the next snapshot on.
    pub fn set_budget(&mut self, bytes: usize) {
        self.config.budget = bytes;
    }

    /// The bits sent for each kind of entity and each field, since the first call.
    pub fn size_report(&mut self) -> &SizeReport {
        self.snapshots.report.get_or_insert_with(SizeReport::new)
    }

    /// What has been sent so far.
    pub fn stats(&self) -> EncoderStats {
        self.stats
    }

    /// An event that came between two captures of one tick is dated after it, up to `latest`.
    fn queue_events(&mut self, capture: &Capture<G>, latest: Tick) {
        let events = capture.events.iter().zip(&capture.event_spans);
        let received = events.filter(|(event, _)| self.interest.gets(&capture.index, event));
        let received = received.map(|it| (it.0.tick.min(latest), it));
        let (completeness, before) = (&mut self.snapshots.completeness, self.reliable.pushed);
        let kind = if self.set.is_some() {
            reliable::EFFECTS
        } else {
            reliable::EVENTS
        };
        (self.events).queue(
            (kind, received),
            &mut self.reliable,
            |(event, (span, named)), out| {
                if kind == reliable::EFFECTS {
                    write_source(event.recipients.effect_of(), out);
                }
                capture.event_bits.copy(*span, out);
                completeness.named.extend(&capture.named[named.clone()]);
            },
        );
        if self.reliable.pushed != before {
            completeness.note_events(self.reliable.pushed, self.interest.seen());
        }
    }
}

#[cfg(test)]
impl<G: Game> LaneEncoder<G> {
    /// The slots of the entities in view.
    pub(crate) fn in_view(&self) -> impl Iterator<Item = u32> {
        self.interest.seen().iter().map(|seen| seen.slot)
    }
}
