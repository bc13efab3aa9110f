//! Writes one classic snapshot.
//!
//! An entry is the difference from what this client was last sent. All entries are written first;
//! if they are over the budget, their sizes decide which wait, and the rest are written again.

use std::collections::VecDeque;

use prost::Message;
use tickwire_delta::View;
use tickwire_delta::internal::{hides_fields, redact};
use tickwire_game::internal::InputAck;
use tickwire_game::{Game, NetId, SpawnKey, Tick};
use tickwire_wire::Encoding;
use tickwire_wire::proto::{GameEvent, SnapshotMessage};

use super::budget::{Budget, Urgency};
use super::roster::Roster;
use crate::PlayerId;
use crate::capture::Capture;
use crate::classic::entry::{EVERYTHING, State};
use crate::classic::pool::EntryPool;
use crate::classic::{ClassicAdapter, EntityKind, EntityRecord, EventRecord, limits};
use crate::interest::Interest;
use crate::lane::error::EncodeError;

/// For how many snapshots in a row events may wait for the entities that they name, which happens
/// only if those fill a frame. Two of them might then never be on the client at once.
const MAX_EVENT_WAIT: u32 = 30;

/// Builds one client's snapshots: [`scan`](Self::scan), [`note_named`](Self::note_named),
/// [`begin`](Self::begin), [`write_entities`](Self::write_entities), then [`write_events`](Self::write_events).
#[derive(Debug)]
pub(super) struct SnapshotWriter {
    pub(super) format: PeerFormat,
    pub(super) roster: Roster,
    pub(super) message: SnapshotMessage,
    pool: EntryPool,
    user_id: String,
    /// The entities that may have news, oldest first.
    drafts: Vec<Draft>,
    /// What the drafts point to. States beyond those are kept for their buffers.
    states: Vec<State>,
    /// The name of the client's own entity, if that has just gone. A client takes no news of it to
    /// mean no change, so neither its entry nor its removal may wait for room.
    own_removal: Option<String>,
    /// The entities that the waiting events name, sorted.
    named: Vec<NetId>,
    /// How many snapshots in a row have held events back.
    events_waited: u32,
    last_tick: Option<Tick>,
}

/// What a client can read.
#[derive(Clone, Copy, Debug)]
pub(super) struct PeerFormat {
    pub(super) version: u32,
    pub(super) encoding: Encoding,
}

#[derive(Clone, Copy, Debug)]
struct Draft {
    id: NetId,
    serial: u64,
    state: usize,
    urgency: Urgency,
    /// It has changed since the last capture.
    moving: bool,
    /// The size of its entry; 0 if it has none.
    cost: usize,
    deferred: bool,
}

impl PeerFormat {
    pub(super) fn is_v3(self) -> bool {
        self.version >= 3
    }

    fn has_handles(self) -> bool {
        self.encoding == Encoding::Protobuf
    }

    fn has_masks(self) -> bool {
        self.version >= 2 && self.has_handles()
    }

    /// Takes out what the client cannot be sent, so that it does not count as a change either.
    /// `false` if that is the whole entity.
    fn trim(self, state: &mut State) -> bool {
        let record = &mut state.record;
        if !self.has_handles() {
            record
                .statuses
                .iter_mut()
                .for_each(|status| status.source = None);
        }
        if self.is_v3() {
            return true;
        }
        (record.position[2], record.velocity) = (0.0, [0.0; 3]);
        (record.owner, state.spawn_seq) = (None, 0);
        record.stats.clear();
        record.statuses.clear();
        !matches!(record.kind, EntityKind::Item | EntityKind::Projectile)
    }
}

impl SnapshotWriter {
    pub(super) fn new(format: PeerFormat, user_id: &str) -> Self {
        Self {
            format,
            roster: Roster::default(),
            message: SnapshotMessage::default(),
            pool: EntryPool::default(),
            user_id: user_id.to_owned(),
            drafts: Vec::new(),
            states: Vec::new(),
            own_removal: None,
            named: Vec::new(),
            events_waited: 0,
            last_tick: None,
        }
    }

    /// Notes the entities that `events` name, and says whether one of them has just left the view.
    pub(super) fn note_named(&mut self, events: &VecDeque<EventRecord>) -> bool {
        let next = events.iter().take(limits::EVENTS.most);
        self.named.clear();
        (self.named).extend(
            next.flat_map(|event| [event.source, event.target])
                .flatten(),
        );
        self.named.sort_unstable();
        self.roster
            .just_left()
            .any(|id| self.named.binary_search(&id).is_ok())
    }

    pub(super) fn begin(&mut self, tick: Tick, ack: Option<InputAck>, keyframe: bool) {
        self.pool.reclaim(&mut self.message);
        self.message.clear();
        let applied = ack
            .and_then(|ack| ack.applied)
            .filter(|_| self.format.is_v3());
        self.message.tick = self.last_tick.insert(tick).0;
        self.message.ack_tick = ack.map_or(0, |ack| ack.stamp.0);
        self.message.ack_applied_tick = applied.map_or(0, |tick| tick.0);
        // Handles start again only at a keyframe. A client that runs out of room for them drops the
        // snapshot with its events, so one comes before that, however rare they are set to be.
        let most = limits::HANDLES - limits::ENTITIES.most;
        self.message.full = keyframe || self.roster.last_handle() as usize > most;
        if self.message.full {
            self.roster.restart();
        }
        self.own_removal = self.roster.departed.get(&self.user_id).cloned();
    }

    /// Begins a snapshot that only events follow, none of which can wait any more. A client drops
    /// one whose tick is not new, so it has the tick after the last one's, whether or not that has run.
    pub(super) fn begin_last(&mut self, now: Tick) {
        self.pool.reclaim(&mut self.message);
        self.message.clear();
        self.message.full = self.last_tick.is_none();
        let tick = self.last_tick.unwrap_or(now).next();
        (self.message.tick, self.last_tick) = (tick.0, Some(tick));
        self.events_waited = MAX_EVENT_WAIT;
    }

    /// Finds what has entered the view, changed in it, or left it.
    pub(super) fn scan<G: Game>(
        &mut self,
        capture: &Capture<G>,
        player: PlayerId,
        interest: &Interest,
        adapter: &dyn ClassicAdapter<G>,
    ) -> Result<(), EncodeError> {
        let entities = capture.exact.entities().ok_or(EncodeError::UnknownPlayer)?;
        self.drafts.clear();
        self.roster.begin_scan();
        let redacts = !adapter.reads_owner_only();
        for seen in interest.seen() {
            let slot = entities.get(seen.slot);
            let Some(entity) = slot.filter(|entity| entity.serial == seen.serial) else {
                continue;
            };
            let index = self.drafts.len();
            if index == self.states.len() {
                self.states.push(State::default());
            }
            let state = &mut self.states[index];
            let owned = entity.owner == Some(player);
            let captured = &capture.entities[seen.slot as usize];
            let (version, _) = captured.for_player(player, interest.team());
            let view = if owned { View::Owner } else { version.view };
            state.record.clear();
            state.spawn_seq = entity.spawn_key.filter(|_| owned).map_or(0, SpawnKey::get);
            let public =
                (redacts && hides_fields::<G::Entity>(view)).then(|| redact(&entity.state, view));
            let shown = public.as_ref().unwrap_or(&entity.state);
            if !(adapter.write_entity(shown, view, &mut state.record) && self.format.trim(state)) {
                continue;
            }
            let name = Some(&*entity.name).filter(|name| !name.is_empty());
            let member = self.roster.note_in_view(captured.id, name);
            self.drafts.push(Draft {
                id: captured.id,
                serial: entity.serial,
                state: index,
                urgency: Urgency {
                    controlled: owned && entity.is_avatar,
                    waited: member.waited,
                    priority: captured.priority,
                    range: interest.range(&capture.index, seen.slot),
                },
                moving: !version.status.resting,
                cost: 0,
                deferred: false,
            });
        }
        self.roster.end_scan();
        self.drafts.sort_unstable_by_key(|draft| draft.serial);
        Ok(())
    }

    /// Writes the entries and removals that fit in `limit`, and returns how many entities wait.
    pub(super) fn write_entities(&mut self, limit: usize) -> usize {
        let budget = Budget::new(self.format.encoding, limit, self.message.encoded_len());
        let last_handle = self.roster.last_handle();
        let mut removals = self.roster.departed.len();
        self.write_entries(&budget);

        let entries = self.drafts.iter().map(|draft| draft.cost);
        let departed = self
            .roster
            .departed
            .iter()
            .map(|name| budget.removal_cost(name));
        if !budget.clone().spend(entries.chain(departed).sum()) {
            // An entry only shrinks when others are left out, so the sizes just measured hold.
            removals = self.ration(budget);
            self.roster.release_handles_above(last_handle);
            self.pool.reclaim(&mut self.message);
            self.write_entries(&budget);
        }
        self.commit(last_handle, removals);
        self.drafts.iter().filter(|draft| draft.deferred).count()
    }

    /// The entities that have an entry.
    pub(super) fn listed(&self) -> impl Iterator<Item = NetId> {
        let written = self.drafts.iter().filter(|it| it.cost != 0 && !it.deferred);
        written.map(|draft| draft.id)
    }

    /// Takes as many of the oldest events as the frame and the client have room for.
    pub(super) fn write_events(&mut self, events: &mut VecDeque<EventRecord>) {
        let refer = |id| match self.roster.participant(id) {
            Some(member) if self.format.has_handles() => (member.handle, String::new()),
            Some(member) => (0, member.name.clone()),
            None => (0, String::new()),
        };
        // An event cannot name an entity that is still waiting for the budget, so it waits too.
        let is_deferred = |id: Option<NetId>| {
            id.and_then(|id| self.roster.get(id))
                .is_some_and(|member| member.handle == 0)
        };
        let may_wait = self.events_waited < MAX_EVENT_WAIT;
        let waits = |event: &EventRecord| {
            may_wait && (is_deferred(event.source) || is_deferred(event.target))
        };
        let ready = events.iter().take_while(|event| !waits(event));
        let written = ready.take(limits::EVENTS.most).map(|event| {
            let ((source, source_id), (target, target_id)) =
                (refer(event.source), refer(event.target));
            GameEvent {
                r#type: event.kind.into(),
                source,
                target,
                amount: event.amount,
                ability_id: event.ability,
                flags: event.flags,
                source_id,
                target_id,
                effect_id: event.status,
            }
        });
        let mut budget = Budget::for_events(self.format.encoding);
        let fitting = written.take_while(|event| budget.spend(budget.event_cost(event)));
        self.message.events.extend(fitting);
        events.drain(..self.message.events.len());
        self.events_waited = match events.is_empty() {
            true => 0,
            false => self.events_waited.saturating_add(1),
        };
    }

    /// Writes an entry for each draft that has news and is not deferred, giving out handles.
    fn write_entries(&mut self, budget: &Budget) {
        let roster = &mut self.roster;
        for draft in self.drafts.iter_mut().filter(|draft| !draft.deferred) {
            let state = &mut self.states[draft.state];
            // A reference ahead of its entity is sent as none, and so is a change again later.
            for reference in state.record.references_mut() {
                *reference = reference.filter(|&id| roster.handle(Some(id)) != 0);
            }
            let held = roster.get(draft.id).filter(|member| member.handle != 0);
            let is_new = held.is_none();
            let groups = match held.map(|member| state.changes_from(&member.sent)) {
                Some(0) => {
                    draft.cost = 0;
                    continue;
                }
                Some(changes) if self.format.has_masks() => changes,
                _ => EVERYTHING,
            };
            if is_new {
                roster.assign_handle(draft.id);
            }
            let Some(member) = roster.get(draft.id) else {
                continue;
            };

            let entry = self.pool.append_to(&mut self.message);
            let nothing = EntityRecord::default();
            let old = if groups == EVERYTHING {
                &nothing
            } else {
                &member.sent.record
            };
            if self.format.has_handles() {
                state.write(groups, old, |id| roster.handle(id), entry);
                entry.handle = member.handle;
            } else {
                state.write(groups, old, |_| 0, entry);
                let owner = state.record.owner.and_then(|id| roster.get(id));
                entry
                    .owner_id
                    .push_str(owner.map_or("", |owner| &owner.name));
            }
            if is_new || !self.format.has_handles() {
                entry.id.push_str(&member.name);
            }
            draft.cost = budget.entry_cost(entry);
        }
    }

    /// Defers the drafts that do not fit, and returns how many removals do. The most urgent entity
    /// goes whatever its size, and those that events name go on top of the budget. Then come removals,
    /// the next entity, what is moving for half of what is left, and entities until one does not fit.
    fn ration(&mut self, mut budget: Budget) -> usize {
        self.drafts.retain(|draft| draft.cost != 0);
        self.drafts
            .sort_unstable_by(|a, b| a.urgency.order(&b.urgency).then(a.serial.cmp(&b.serial)));
        let first = self.drafts.first().map_or(0, |first| first.cost);
        let mut frame = budget.rest_of_frame(first);
        budget.overdraw(first);
        for draft in self.drafts.iter_mut().skip(1) {
            let is_named = self.named.binary_search(&draft.id).is_ok();
            draft.deferred = !(is_named && frame.spend(draft.cost));
        }
        let departed = self.roster.departed.iter();
        let removals = departed
            .take_while(|name| budget.spend(budget.removal_cost(name)))
            .count();

        let mut waiting = self.drafts.iter_mut().filter(|draft| draft.deferred);
        if let Some(next) = waiting.next() {
            next.deferred = !budget.spend(next.cost);
        }
        let mut share = budget.half();
        for draft in waiting.filter(|draft| draft.moving) {
            draft.deferred = !(share.spend(draft.cost) && budget.spend(draft.cost));
        }
        for draft in self.drafts.iter_mut().filter(|draft| draft.deferred) {
            if !budget.spend(draft.cost) {
                break;
            }
            draft.deferred = false;
        }
        self.drafts.sort_unstable_by_key(|draft| draft.serial);
        // Something always goes, however small the budget.
        removals.max(self.drafts.is_empty().into())
    }

    /// Records the entries as sent, and writes the first `removals` removals.
    fn commit(&mut self, last_old_handle: u32, removals: usize) {
        let mut departed = std::mem::take(&mut self.roster.departed);
        self.message
            .removed
            .extend(std::iter::from_fn(|| departed.pop_first()).take(removals));
        // It sorts after those just taken, so the list stays in order.
        let own = self
            .own_removal
            .take()
            .and_then(|name| departed.take(&name));
        self.message.removed.extend(own);
        for draft in self.drafts.iter().filter(|draft| draft.cost != 0) {
            let Some(member) = self.roster.get_mut(draft.id) else {
                continue;
            };
            if draft.deferred {
                member.waited = member.waited.saturating_add(1);
                continue;
            }
            member.waited = 0;
            std::mem::swap(&mut member.sent, &mut self.states[draft.state]);
            // A new entity replaces an old one of the same name, whose removal would take it too.
            if member.handle > last_old_handle
                && !departed.remove(&member.name)
                && let Ok(index) = self.message.removed.binary_search(&member.name)
            {
                self.message.removed.remove(index);
            }
        }
        self.roster.departed = departed;
    }
}
