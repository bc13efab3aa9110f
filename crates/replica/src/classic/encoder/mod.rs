//! The server's end of classic replication.
//!
//! Each snapshot is a delta from the one before it, with a keyframe now and then, so every one that
//! is encoded must be delivered, in order.

mod budget;
mod roster;
mod snapshot;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use derive_where::derive_where;
use tickwire_game::internal::InputAck;
use tickwire_game::{Game, SpawnKey, StampedInput, Tick, TickTime};
use tickwire_wire::proto::{GameEventType, InputMessage, ServerPush};
use tickwire_wire::{Encoding, Payload};

use self::snapshot::{PeerFormat, SnapshotWriter};
use super::{ClassicAdapter, EventRecord, InputRecord, PayloadError};
use crate::PlayerId;
use crate::capture::Capture;
use crate::interest::{DistanceRule, Interest};
use crate::lane::error::EncodeError;
use crate::realm::{LastEvents, Onlooker};
use crate::shown::Recorder;

/// The server's end of classic replication, for one connection.
///
/// For every [`Capture`], call either [`encode`](Self::encode) or [`skip`](Self::skip).
///
/// Snapshots call a player's first controlled entity by the player's user id, and any other by its
/// [name](crate::World::set_classic_name), or else by `#` and its id. Those must not collide.
#[derive_where(Debug)]
#[derive_where(skip_inner(Debug))]
pub struct ClassicEncoder<G: Game> {
    adapter: Arc<dyn ClassicAdapter<G>>,
    config: ClassicConfig,
    interest: Interest,
    writer: SnapshotWriter,
    shown: Recorder,
    events: VecDeque<EventRecord>,
    deltas_before_keyframe: u32,
    /// The client cannot do without the next keyframe.
    keyframe_requested: bool,
    /// The length of the next run of deltas.
    next_cycle: u32,
}

/// How a client's snapshots are made in classic mode.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClassicConfig {
    /// How many deltas lie between two keyframes; at 0 every snapshot is one. The default is 30.
    pub keyframe_interval: u32,
    /// The most bytes in a Protobuf snapshot, not counting events and the entities that they name;
    /// 0 for no limit but a frame's. Entities that do not fit wait their turn, and one left out of a
    /// keyframe is missing on the client until then. The default is 8192.
    pub budget: usize,
    /// The most events that may be left over from earlier snapshots at the next one. Beyond it the
    /// session ends. The default is 65,536.
    pub max_staged_events: usize,
}

impl Default for ClassicConfig {
    fn default() -> Self {
        Self {
            keyframe_interval: 30,
            budget: 8192,
            max_staged_events: 1 << 16,
        }
    }
}

impl<G: Game> ClassicEncoder<G> {
    /// An encoder for a client that stated protocol `version`, which is 0 if it stated none. The
    /// user id spreads clients' keyframes over the cycle.
    pub fn new(
        adapter: Arc<dyn ClassicAdapter<G>>,
        version: u32,
        encoding: Encoding,
        config: ClassicConfig,
        user_id: &str,
    ) -> Self {
        let interval = config.keyframe_interval;
        let shortening = crc32fast::hash(user_id.as_bytes()).checked_rem(interval);
        Self {
            adapter,
            config,
            interest: Interest::default(),
            writer: SnapshotWriter::new(PeerFormat { version, encoding }, user_id),
            shown: Recorder::default(),
            events: VecDeque::new(),
            deltas_before_keyframe: 0,
            keyframe_requested: true,
            next_cycle: interval - shortening.unwrap_or(0),
        }
    }

    /// Appends the body of a frame with the last capture as `player` sees it. It must be sent,
    /// since the next one builds on it.
    ///
    /// # Errors
    ///
    /// [`EncodeError::EventBacklog`], or if the world does not know the player to be in classic mode.
    pub fn encode(
        &mut self,
        capture: &Capture<G>,
        player: PlayerId,
        ack: Option<InputAck>,
        out: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        self.look(capture, player)?;
        let writer = &mut self.writer;
        writer.scan(capture, player, &self.interest, &*self.adapter)?;
        // A keyframe cannot name an entity that it leaves out, so a routine one lets such an event pass.
        let names_a_leaver = writer.note_named(&self.events);
        let may_wait = !self.keyframe_requested && self.config.keyframe_interval > 0;
        let keyframe = self.advance_cycle(names_a_leaver && may_wait);
        let writer = &mut self.writer;
        writer.begin(capture.tick, ack, keyframe);
        let deferred = writer.write_entities(self.config.budget);
        let listed = (deferred > 0).then(|| writer.listed().map(|id| (id.index(), 0)));
        (self.shown).record((capture, player), 0..0, listed);
        writer.write_events(&mut self.events);
        let (keyframe, events_left) = (writer.message.full, self.events.len());
        if keyframe || deferred + events_left > 0 {
            tracing::debug!(%player, keyframe, deferred, events_left, "a classic snapshot");
        }
        let written = writer.message.encode_body(writer.format.encoding, out);
        debug_assert!(written.is_ok(), "a snapshot has a form in both encodings");
        Ok(())
    }

    /// Passes over the last capture, as for a client that is falling behind. Its events are kept
    /// for the next snapshot.
    ///
    /// # Errors
    ///
    /// [`EncodeError::EventBacklog`]. Every later [`encode`](Self::encode) returns it too.
    pub fn skip(&mut self, capture: &Capture<G>, player: PlayerId) -> Result<(), EncodeError> {
        if capture.events.is_empty() {
            return Ok(());
        }
        self.look(capture, player)
    }

    /// What [`Realm::last_events`](crate::internal::Realm::last_events) has to know of the client.
    pub fn onlooker(&self) -> Onlooker<'_> {
        Onlooker {
            interest: &self.interest,
            rule: self.rule(),
        }
    }

    /// For a session that ends before the realm's next capture: gives the bodies of snapshots that
    /// hold every event that is still owed, and no news of any entity.
    pub fn encode_last_events(
        &mut self,
        capture: &Capture<G>,
        last: &LastEvents<G>,
    ) -> Vec<Vec<u8>> {
        for event in &last.events {
            self.stage(capture, &event.event);
        }
        let (writer, mut bodies) = (&mut self.writer, Vec::new());
        while !self.events.is_empty() {
            writer.begin_last(last.tick);
            writer.write_events(&mut self.events);
            if writer.message.events.is_empty() {
                break;
            }
            let mut body = Vec::new();
            let written = writer
                .message
                .encode_body(writer.format.encoding, &mut body);
            bodies.extend(written.map(|_| body));
        }
        bodies
    }

    /// Finds what the player sees in the last capture, and stages the events for it.
    fn look(&mut self, capture: &Capture<G>, player: PlayerId) -> Result<(), EncodeError> {
        // Only what is left over counts, so all that the world accepts between two captures fits.
        let most = self.config.max_staged_events;
        if self.events.len() > most {
            return Err(EncodeError::EventBacklog(most));
        }
        self.interest.update(&capture.index, player, self.rule());
        for event in &capture.events {
            if self.interest.gets(&capture.index, event) {
                self.stage(capture, &event.event);
            }
        }
        Ok(())
    }

    fn stage(&mut self, capture: &Capture<G>, event: &G::Event) {
        match self.record_of(event) {
            Some(record) => self.events.push_back(record),
            None => _ = capture.events_omitted.fetch_add(1, Ordering::Relaxed),
        }
    }

    fn rule(&self) -> DistanceRule {
        match self.adapter.has_cuvara_interest() {
            true => DistanceRule::Cuvara,
            false => DistanceRule::Configured,
        }
    }

    /// Makes the next snapshot a keyframe, which is the answer to a `resync`.
    pub fn request_keyframe(&mut self) {
        (self.deltas_before_keyframe, self.keyframe_requested) = (0, true);
    }

    /// Writes later snapshots in `encoding`. A change starts with a keyframe.
    pub fn set_encoding(&mut self, encoding: Encoding) {
        if self.writer.format.encoding != encoding {
            self.writer.format.encoding = encoding;
            self.request_keyframe();
        }
    }

    /// The input in a client's message. `held` is the input in force. A target that the client
    /// does not have in view becomes none.
    pub fn read_input(&self, message: &InputMessage, held: &G::Input) -> StampedInput<G::Input> {
        let roster = &self.writer.roster;
        let record = InputRecord {
            direction: [message.move_x, message.move_y],
            jump: message.jump,
            attack_target: roster.find(&message.attack_target_id),
            ability: message.ability_id,
            ability_target: roster.find(&message.ability_target_id),
            aim: [message.aim_x, message.aim_y, message.aim_z],
        };
        let mut stamped =
            StampedInput::new(Tick(message.tick), self.adapter.read_input(&record, held));
        stamped.view_time = (message.render_tick != 0)
            .then(|| TickTime::new(Tick(message.render_tick), message.render_alpha));
        stamped.spawn_key = SpawnKey::new(message.spawn_seq);
        stamped
    }

    /// The command in a client's request.
    ///
    /// # Errors
    ///
    /// The adapter's, or [`PayloadError::UnknownOpcode`] for opcode 0 or a client before version 3.
    pub fn read_command(
        &mut self,
        opcode: u32,
        payload: &[u8],
    ) -> Result<G::Command, PayloadError> {
        if opcode == 0 || !self.writer.format.is_v3() {
            return Err(PayloadError::UnknownOpcode);
        }
        self.adapter
            .read_command(opcode, payload, &mut self.writer.roster)
    }

    /// The payload of a command's result.
    pub fn write_reply(&self, reply: &G::Reply) -> Vec<u8> {
        self.adapter.write_reply(reply, &self.writer.roster)
    }

    /// A push as a message. `None` if it has no classic form, or the client is before version 3.
    pub fn write_push(&self, push: &G::Push) -> Option<ServerPush> {
        if !self.writer.format.is_v3() {
            return None;
        }
        let (opcode, payload) = self.adapter.write_push(push, &self.writer.roster)?;
        Some(ServerPush { opcode, payload })
    }

    /// Whether the coming snapshot is a keyframe.
    fn advance_cycle(&mut self, postpone: bool) -> bool {
        let keyframe = self.deltas_before_keyframe == 0 && !postpone;
        if keyframe {
            self.keyframe_requested = false;
            self.deltas_before_keyframe =
                std::mem::replace(&mut self.next_cycle, self.config.keyframe_interval);
        } else {
            self.deltas_before_keyframe = self.deltas_before_keyframe.saturating_sub(1);
        }
        keyframe
    }

    /// An event as this client can read it, if it can.
    fn record_of(&self, event: &G::Event) -> Option<EventRecord> {
        let record = self.adapter.write_event(event)?;
        if self.writer.format.is_v3() {
            return Some(record);
        }
        (record.kind <= GameEventType::LevelUp).then_some(EventRecord {
            status: 0,
            ..record
        })
    }
}
