mod chain;
mod entry;
mod job;
mod log;
mod outbox;
mod packer;
mod snapshot;
mod tracks;
mod workshop;

use std::fmt;
use std::sync::Arc;

use tickwire_delta::{BitWriter, SizeReport};
use tickwire_game::{ConfigError, Game};

use self::job::Job;
use self::outbox::Outbox;
use self::snapshot::Snapshots;
pub(crate) use self::workshop::Workshops;
use super::format::reliable;
use super::{EncodeError, PacketError};
use crate::capture::Capture;
use crate::interest::{Interest, Sight};
use crate::{PlayerId, Realm};

/// The most packets' worth of bytes that a budget allows.
const MAX_PACKETS: usize = 32;

/// The most bytes of reliable messages that may be waiting when a snapshot adds to them.
const MAX_BACKLOG: usize = 1 << 20;

/// A message of events is closed once it has this many bytes.
const EVENT_MESSAGE_BYTES: usize = 1024;

/// Turns a realm's captures into one client's state packets and reliable messages.
///
/// It serves one session of one player in one realm, with one [`LaneDecoder`](crate::lane::LaneDecoder)
/// at the other end. A reconnection needs a new pair.
pub struct LaneEncoder<G: Game> {
    config: LaneConfig,
    /// The realm and player of the first snapshot.
    session: Option<(Arc<()>, PlayerId)>,
    interest: Interest,
    /// The capture that `interest` is of.
    looked_at: Option<u64>,
    snapshots: Snapshots<G>,
    reliable: Outbox,
    events: BitWriter,
    /// The last capture whose events have been queued.
    capture: u64,
    stats: EncoderStats,
}

impl<G: Game> LaneEncoder<G> {
    /// An encoder for a client that has nothing yet. `config` must be [valid](LaneConfig::validate).
    pub fn new(config: LaneConfig) -> Self {
        let mut snapshots = Snapshots::new(config.max_packet);
        snapshots.log.skip_to(config.packets_before);
        Self {
            session: None,
            interest: Interest::default(),
            looked_at: None,
            config,
            snapshots,
            reliable: Outbox::default(),
            events: BitWriter::new(),
            capture: 0,
            stats: EncoderStats::default(),
        }
    }

    /// Makes `player`'s snapshot of the realm's last capture: at least one packet, and perhaps
    /// reliable messages. Packets of an earlier snapshot that were not polled count as lost.
    ///
    /// # Errors
    ///
    /// Those of [`Self::encode_events`].
    pub fn encode(&mut self, realm: &Realm<G>, player: PlayerId) -> Result<(), EncodeError> {
        self.interest.prefetch();
        self.snapshots.prefetch();
        let capture = realm.captured(player);
        let is_new = self.take_in(capture, player)?;
        self.look(capture, player)?;
        let max_packet = self.config.max_packet;
        let packets = if self.snapshots.log.is_saturated() {
            1
        } else {
            MAX_PACKETS
        };
        let job = Job {
            capture,
            player,
            budget: self.config.budget.min(packets * max_packet),
            max_packet,
        };
        let summary = realm.workshops.with(|shop| {
            self.snapshots
                .make(&job, self.interest.seen(), shop, &mut self.reliable)
        });
        // After the oversized states, so that an event does not overtake the entity that it is about.
        if is_new {
            self.queue_events(capture);
        }

        let (stats, packer) = (&mut self.stats, &self.snapshots.packer);
        stats.snapshots += 1;
        stats.packets += packer.contents.len() as u64;
        stats.packet_bytes += packer.packets.waiting_bytes() as u64;
        stats.value_bits += summary.value_bits;
        stats.entity_updates += summary.entities;
        stats.whole_states += summary.whole;
        stats.oversized_states += summary.oversized;
        stats.deferred += summary.deferred;
        Ok(())
    }

    /// Takes only the events of the realm's last capture. Call it in place of [`Self::encode`] to
    /// skip a snapshot for this client, since the events are gone with the next capture.
    ///
    /// # Errors
    ///
    /// If the player is not in the capture, if the encoder has served another player or realm, or
    /// if over 1 MiB of reliable messages are unpolled.
    pub fn encode_events(&mut self, realm: &Realm<G>, player: PlayerId) -> Result<(), EncodeError> {
        let capture = realm.captured(player);
        if self.take_in(capture, player)? {
            self.queue_events(capture);
        }
        Ok(())
    }

    /// Moves on to `capture`, and says whether it is a new one, whose events are yet to be queued.
    fn take_in(&mut self, capture: &Capture<G>, player: PlayerId) -> Result<bool, EncodeError> {
        if let Some((own_realm, own_player)) = &self.session {
            if !Arc::ptr_eq(own_realm, &capture.realm) || *own_player != player {
                return Err(EncodeError::OtherSession);
            }
            if capture.number == self.capture {
                return Ok(false);
            }
        }
        self.reliable.compact();
        if self.reliable.waiting_bytes() > MAX_BACKLOG {
            return Err(EncodeError::Backlog(MAX_BACKLOG));
        }
        // A skipped snapshot should cost next to nothing, and only events need the view.
        if self.session.is_none() || !capture.events.is_empty() {
            self.look(capture, player)?;
        }
        match self.session {
            Some(_) => self.stats.captures_missed += capture.number - self.capture - 1,
            None => self.session = Some((capture.realm.clone(), player)),
        }
        self.capture = capture.number;
        Ok(true)
    }

    /// Finds what the player sees in the capture, unless that has been done.
    fn look(&mut self, capture: &Capture<G>, player: PlayerId) -> Result<(), EncodeError> {
        if self.looked_at != Some(capture.number) {
            if !self
                .interest
                .update(&capture.scene, player, Sight::Configured)
            {
                return Err(EncodeError::UnknownPlayer);
            }
            self.looked_at = Some(capture.number);
            self.stats.in_view = self.interest.seen().len();
        }
        Ok(())
    }

    /// The next state packet, to be sent unreliably.
    pub fn poll_packet(&mut self) -> Option<&[u8]> {
        self.snapshots.packer.packets.poll()
    }

    /// The next message for the reliable ordered stream: events, or a state too large for a packet.
    pub fn poll_reliable(&mut self) -> Option<&[u8]> {
        let message = self.reliable.poll()?;
        self.stats.reliable_bytes += message.len() as u64;
        Some(message)
    }

    /// Takes exactly the bytes of one [`LaneDecoder::write_ack`](crate::lane::LaneDecoder::write_ack).
    ///
    /// # Errors
    ///
    /// If they are malformed, or acknowledge anything that was never sent.
    pub fn handle_ack(&mut self, bytes: &[u8]) -> Result<(), PacketError> {
        if bytes.is_empty() {
            return Ok(());
        }
        let outcome = self.snapshots.log.acknowledge(bytes);
        self.stats.acks_refused += u64::from(outcome.is_err());
        let (packets, bytes) = outcome?;
        self.stats.packets_acked += packets;
        self.stats.bytes_acked += bytes;
        self.stats.newest_acked = self.snapshots.log.newest_acked();
        Ok(())
    }

    /// Changes [`LaneConfig::budget`] from the next snapshot on.
    pub fn set_budget(&mut self, bytes: usize) {
        self.config.budget = bytes;
    }

    /// Starts a new [`size_report`](Self::size_report), which doubles the work of encoding, or
    /// stops it.
    pub fn set_measuring(&mut self, on: bool) {
        self.snapshots.report = on.then(SizeReport::new);
    }

    /// While measuring: the bits sent for each kind of entity and each field.
    pub fn size_report(&self) -> Option<&SizeReport> {
        self.snapshots.report.as_ref()
    }

    /// What has been sent so far.
    pub fn stats(&self) -> EncoderStats {
        self.stats
    }

    fn queue_events(&mut self, capture: &Capture<G>) {
        let events = capture.events.iter().zip(&capture.event_spans);
        let heard = events.filter(|(event, _)| self.interest.hears(&capture.scene, &event.hearers));
        let mut heard = heard.peekable();
        let out = &mut self.events;
        while let Some((first, _)) = heard.peek() {
            let mut tick = first.tick;
            out.clear();
            out.write_bits(reliable::EVENTS, reliable::KIND_BITS);
            out.write_varint(tick.0);
            while let Some((event, span)) = heard.next_if(|_| out.byte_len() < EVENT_MESSAGE_BYTES)
            {
                out.write_bool(true);
                out.write_gamma(event.tick.0 - tick.0, 0);
                capture.event_bits.copy(*span, out);
                tick = event.tick;
                self.stats.events += 1;
            }
            out.write_bool(false);
            self.reliable.push(out.as_bytes());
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

impl<G: Game> fmt::Debug for LaneEncoder<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LaneEncoder")
            .field("config", &self.config)
            .field("stats", &self.stats)
            .finish_non_exhaustive()
    }
}

/// The settings of a [`LaneEncoder`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaneConfig {
    /// The most bytes in one packet, from 128 to 65,536. The default is 1150.
    pub max_packet: usize,
    /// The most bytes of state in one snapshot, up to 32 packets' worth. What does not fit waits
    /// its turn by priority. The player's own entities and one more are sent even if they exceed
    /// it, and events do not count. The default is 8192.
    pub budget: usize,
    /// The number after which packets are numbered, for testing their wrap.
    #[doc(hidden)]
    pub packets_before: u64,
}

impl LaneConfig {
    /// Checks the settings, as a server does when it starts.
    ///
    /// # Errors
    ///
    /// The first that is out of range.
    pub fn validate(&self) -> Result<(), ConfigError> {
        let fits = (128..=1 << 16).contains(&self.max_packet);
        ConfigError::require(fits, "max_packet", "from 128 to 65536")?;
        // In classic mode 0 means no limit. Here it would mean one entity a snapshot.
        ConfigError::require(self.budget > 0, "budget", "at least 1")
    }
}

impl Default for LaneConfig {
    fn default() -> Self {
        Self {
            max_packet: 1150,
            budget: 8192,
            packets_before: 0,
        }
    }
}

/// What a [`LaneEncoder`] has done. All but `in_view` count from its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct EncoderStats {
    /// The entities in the player's view now.
    pub in_view: usize,
    /// Snapshots encoded.
    pub snapshots: u64,
    /// Captures that the encoder was not shown. Any events in them are lost to this client.
    pub captures_missed: u64,
    /// State packets made.
    pub packets: u64,
    /// State packets that the client has acknowledged.
    pub packets_acked: u64,
    /// The bytes of those packets.
    pub bytes_acked: u64,
    /// The newest of those packets, counting all that were made from 1; 0 before the first.
    pub newest_acked: u64,
    /// The bytes of all state packets.
    pub packet_bytes: u64,
    /// The bytes of all reliable messages polled.
    pub reliable_bytes: u64,
    /// The bits of entities' and the global state's values, without framing.
    pub value_bits: u64,
    /// Entity states sent.
    pub entity_updates: u64,
    /// Those of them that had no baseline.
    pub whole_states: u64,
    /// States that went reliably because they did not fit a packet.
    pub oversized_states: u64,
    /// How often news had to wait for a later snapshot.
    pub deferred: u64,
    /// Events sent.
    pub events: u64,
    /// Acknowledgements that were malformed or named something never sent.
    pub acks_refused: u64,
}
