//! The client's end of classic replication.

mod mirror;
mod names;
mod parse;

use std::sync::Arc;

use derive_where::derive_where;
use tickwire_game::internal::InputAck;
use tickwire_game::{Game, NetId, SpawnKey, StampedInput, Tick, TimedEvent, Update};
use tickwire_wire::proto::{GameEventType, InputMessage, SnapshotMessage};

use self::mirror::Mirror;
use super::error::ClassicError;
use super::pool::EntryPool;
use super::{ClassicAdapter, EntityNames, EntityRecord, EventRecord, PayloadError};

/// The client's end of classic replication, for one connection.
///
/// Snapshots name entities by text. The decoder gives each text a [`NetId`] of its own, which has
/// nothing to do with the server's; [`name`](Self::name) turns it back.
#[derive_where(Debug)]
#[derive_where(skip_inner(Debug))]
pub struct ClassicDecoder<G: Game> {
    adapter: Arc<dyn ClassicAdapter<G>>,
    user_id: String,
    message: SnapshotMessage,
    pool: EntryPool,
    mirror: Mirror,
    resync: Resync,
    stats: ClassicStats,
    skims: bool,
}

/// What became of a well-formed snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decoded {
    /// It is the newest so far, and the update holds its news.
    Fresh,
    /// Its tick is not new. The server's next delta builds on it, so its changes are kept and come
    /// with the next update; its events are dropped as repeats.
    Stale,
    /// It names an entity by a handle that means nothing here, and was dropped whole.
    Unresolved,
}

/// What a client in classic mode has received.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClassicStats {
    /// The highest tick merged.
    pub tick: Tick,
    /// The newest input that the server has accepted.
    pub input_ack: Option<InputAck>,
    /// Keyframes merged.
    pub keyframes: u64,
    /// Deltas merged.
    pub deltas: u64,
    /// Snapshots whose tick was not new. Their events are dropped as repeats.
    pub stale: u64,
    /// Snapshots dropped for naming an entity by an unknown handle.
    pub unresolved: u64,
    /// Times that a `resync` was due.
    pub resyncs: u64,
    /// Owners, status sources and event participants whose handle meant nothing.
    pub unbound_references: u64,
    /// Events of a type that protocol 3 does not define, or that the adapter did not read.
    pub events_ignored: u64,
    /// Entities held now.
    pub entities: usize,
}

impl ClassicStats {
    /// These statistics less the counts of an `earlier` reading.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let count = |field: fn(&Self) -> u64| field(self).saturating_sub(field(earlier));
        Self {
            keyframes: count(|s| s.keyframes),
            deltas: count(|s| s.deltas),
            stale: count(|s| s.stale),
            unresolved: count(|s| s.unresolved),
            resyncs: count(|s| s.resyncs),
            unbound_references: count(|s| s.unbound_references),
            events_ignored: count(|s| s.events_ignored),
            ..*self
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Resync {
    Idle,
    Due,
    AwaitingKeyframe,
}

impl<G: Game> ClassicDecoder<G> {
    /// A decoder for a new connection. The entity named `user_id` is the one that the client
    /// controls.
    pub fn new(adapter: Arc<dyn ClassicAdapter<G>>, user_id: &str) -> Self {
        Self {
            adapter,
            user_id: user_id.to_owned(),
            message: SnapshotMessage::default(),
            pool: EntryPool::default(),
            mirror: Mirror::default(),
            resync: Resync::Idle,
            stats: ClassicStats::default(),
            skims: false,
        }
    }

    /// With `skims`, it passes over the entities of each snapshot, for generating load.
    #[must_use]
    pub fn skimming(self, skims: bool) -> Self {
        Self { skims, ..self }
    }

    /// Reads the body of a snapshot frame in either encoding. `update` is cleared, and filled if
    /// the snapshot is [`Decoded::Fresh`]. Check [`poll_resync`](Self::poll_resync) afterwards.
    ///
    /// # Errors
    ///
    /// If the frame is malformed or goes over a limit. The connection should then be closed.
    pub fn decode(&mut self, body: &[u8], update: &mut Update<G>) -> Result<Decoded, ClassicError> {
        update.clear();
        parse::snapshot(body, self.skims, &mut self.message, &mut self.pool)?;
        if !self.mirror.names.can_resolve(&self.message) {
            tracing::debug!(
                tick = self.message.tick,
                "an unknown handle: asking for a keyframe"
            );
            self.stats.unresolved += 1;
            self.request_resync();
            return Ok(Decoded::Unresolved);
        }
        self.mirror.merge(&self.message, |before, after| {
            self.adapter.is_teleport(before, after)
        })?;
        if self.message.full {
            self.resync = Resync::Idle;
        }

        let tick = Tick(self.message.tick);
        let fresh = tick > self.stats.tick || self.stats.keyframes + self.stats.deltas == 0;
        self.count_merged();
        if !fresh {
            self.stats.stale += 1;
            return Ok(Decoded::Stale);
        }
        update.snapshot = Some(tick);
        update.input_ack = self.stats.input_ack;
        let vouches = !self.is_only_events();
        (self.mirror).report((tick, vouches), &self.user_id, &*self.adapter, update);
        self.report_events(tick, update);
        Ok(Decoded::Fresh)
    }

    /// Asks for a keyframe, unless one has been asked for and has not come yet.
    pub fn request_resync(&mut self) {
        if self.resync == Resync::Idle {
            self.resync = Resync::Due;
        }
    }

    /// Asks again, if the keyframe that was asked for has not come.
    pub fn repeat_resync(&mut self) {
        if self.resync == Resync::AwaitingKeyframe {
            self.resync = Resync::Due;
        }
    }

    /// Whether to send the server a `resync` now. It is `true` once for each.
    pub fn poll_resync(&mut self) -> bool {
        let due = self.resync == Resync::Due;
        if due {
            self.resync = Resync::AwaitingKeyframe;
            self.stats.resyncs += 1;
        }
        due
    }

    /// An input as a message.
    pub fn write_input(&self, stamped: &StampedInput<G::Input>) -> InputMessage {
        let record = self.adapter.write_input(&stamped.input);
        let name = |id: Option<NetId>| {
            id.and_then(|id| self.name(id))
                .unwrap_or_default()
                .to_owned()
        };
        InputMessage {
            tick: stamped.tick.0,
            move_x: record.direction[0],
            move_y: record.direction[1],
            jump: record.jump,
            attack_target_id: name(record.attack_target),
            ability_id: record.ability,
            ability_target_id: name(record.ability_target),
            aim_x: record.aim[0],
            aim_y: record.aim[1],
            aim_z: record.aim[2],
            render_tick: stamped.view_time.map_or(0, |time| time.tick().0),
            render_alpha: stamped.view_time.map_or(0.0, |time| time.fraction()),
            spawn_seq: stamped.spawn_key.map_or(0, SpawnKey::get),
        }
    }

    /// A command's opcode and payload, or `None` if it has no classic form.
    pub fn write_command(&self, command: &G::Command) -> Option<(u32, Vec<u8>)> {
        self.adapter.write_command(command, &self.mirror.names)
    }

    /// The reply to a command that was sent with `opcode`.
    ///
    /// # Errors
    ///
    /// The adapter's.
    pub fn read_reply(&mut self, opcode: u32, payload: &[u8]) -> Result<G::Reply, PayloadError> {
        self.adapter
            .read_reply(opcode, payload, &mut self.mirror.names)
    }

    /// The push in a server's message.
    ///
    /// # Errors
    ///
    /// The adapter's.
    pub fn read_push(&mut self, opcode: u32, payload: &[u8]) -> Result<G::Push, PayloadError> {
        self.adapter
            .read_push(opcode, payload, &mut self.mirror.names)
    }

    /// The server's text id for an entity. It is remembered for a while after the entity is gone.
    pub fn name(&self, id: NetId) -> Option<&str> {
        self.mirror.names.name(id)
    }

    /// Every entity held, as merged and before the adapter has read it, with its spawn key.
    pub fn records(&self) -> impl Iterator<Item = (NetId, &EntityRecord, Option<SpawnKey>)> {
        self.mirror
            .held()
            .map(|(id, state)| (id, &state.record, SpawnKey::new(state.spawn_seq)))
    }

    /// Counts for diagnostics.
    pub fn stats(&self) -> ClassicStats {
        ClassicStats {
            entities: self.mirror.len(),
            unbound_references: self.mirror.names.unbound_references,
            ..self.stats
        }
    }

    /// A session's last events come in a snapshot of their own, which answers no input and does not
    /// mean that the client's entity has stood still. Before the first input, any quiet one looks so.
    fn is_only_events(&self) -> bool {
        let message = &self.message;
        let has_news = message.full || !message.entities.is_empty() || !message.removed.is_empty();
        !has_news && message.ack_tick == 0 && !message.events.is_empty()
    }

    fn count_merged(&mut self) {
        let (stats, message) = (&mut self.stats, &self.message);
        stats.keyframes += u64::from(message.full);
        stats.deltas += u64::from(!message.full);
        stats.tick = stats.tick.max(Tick(message.tick));

        let stamp = Tick(message.ack_tick);
        let applied = (message.ack_applied_tick != 0).then_some(Tick(message.ack_applied_tick));
        match &mut stats.input_ack {
            Some(ack) if stamp == ack.stamp => ack.applied = applied.or(ack.applied),
            Some(ack) if stamp < ack.stamp => {}
            ack => *ack = (stamp != Tick(0)).then(|| InputAck::new(stamp, applied)),
        }
    }

    fn report_events(&mut self, tick: Tick, update: &mut Update<G>) {
        let names = &mut self.mirror.names;
        for event in &self.message.events {
            if event.r#type() == GameEventType::Unspecified {
                self.stats.events_ignored += 1;
                continue;
            }
            let record = EventRecord {
                kind: event.r#type(),
                source: names.resolve(event.source, &event.source_id),
                target: names.resolve(event.target, &event.target_id),
                amount: event.amount,
                ability: event.ability_id,
                status: event.effect_id,
                flags: event.flags,
            };
            let event = self.adapter.read_event(&record);
            self.stats.events_ignored += u64::from(event.is_none());
            update
                .events
                .extend(event.map(|event| TimedEvent::new(tick, event)));
        }
    }
}
