//! The work of a snapshot that all clients share: quantizing each entity once, and noting when it
//! last changed.
//!
//! Encoders read only this. A change is found by comparing quantized values, and only for entities
//! that were borrowed mutably since the last capture. Owner-only and team-only fields are left out of
//! the versions for others before those are quantized, so no delta of them can carry such a field.

use std::mem;
use std::ops::Range;
use std::sync::atomic::AtomicU64;

use derive_where::derive_where;
use tickwire_delta::internal::has_team_only;
use tickwire_delta::{Delta, View};
use tickwire_game::internal::{encode_naming, prefetch};
use tickwire_game::{Game, NetId, SpawnKey, Tick};

use crate::classic::exact::ExactStore;
use crate::interest::{InterestIndex, Recipients};
use crate::lane::ScratchPool;
use crate::lives::Lives;
use crate::sets::Candidates;
use crate::shown::Logbooks;
use crate::slots::{SlotSet, Slots, is_oversized};
use crate::spans::{Span, Spans};
use crate::version::{Finding, Moment, Quantizer, Ticks, Version};
use crate::world::{Record, WorldEvent};
use crate::{PlayerId, Team, World, WorldConfig};

/// How many entities ahead of a capture's walk their states are fetched.
const AHEAD: usize = 4;

/// The world at one snapshot, in the form that all encoders share.
#[derive_where(Debug)]
#[derive_where(skip_inner(Debug))]
pub struct Capture<G: Game> {
    /// Counts captures from 1.
    pub(crate) number: u64,
    pub(crate) tick: Tick,
    /// The tick of the capture before.
    pub(crate) previous: Tick,
    pub(crate) ticks: Ticks,
    pub(crate) lives: Lives<G::Entity>,
    pub(crate) index: InterestIndex,
    /// By slot. Only those that the index lists are current.
    pub(crate) entities: Slots<Captured<G::Entity>>,
    /// The slots that the next capture has to look at: they have changed, or have yet to settle.
    unsettled: SlotSet,
    pub(crate) global: Version<G::Global>,
    /// The events since the previous capture, oldest first.
    pub(crate) events: Vec<WorldEvent<G>>,
    /// Where each of them is in `event_bits`, and where the entities that it names are in `named`.
    pub(crate) event_spans: Vec<(Span, Range<usize>)>,
    /// Slots and serials.
    pub(crate) named: Vec<(u32, u64)>,
    pub(crate) event_bits: Spans,
    pub(crate) exact: ExactStore<G::Entity>,
    pub(crate) logbooks: Logbooks,
    pub(crate) sets: Candidates<G>,
    pub(crate) scratch: ScratchPool<G>,
    pub(crate) components: Option<tickwire_delta::ComponentTable>,
    /// Classic encoders count here, from any thread.
    pub(crate) events_omitted: AtomicU64,
    global_edits: u64,
    entity_room: Quantizer<G::Entity>,
    global_room: Quantizer<G::Global>,
}

/// One entity in a capture. What every encoder reads of it is in its first cache line.
#[repr(C, align(64))]
pub(crate) struct Captured<E: Delta> {
    owner: Option<PlayerId>,
    /// What the owner gets, if there is one.
    private: Option<Box<Version<E>>>,
    /// As `private`, for `team`.
    allied: Option<Box<Version<E>>>,
    public: Version<E>,
    /// Its team, if that gets more than others do.
    team: Option<Team>,
    pub(crate) id: NetId,
    pub(crate) priority: f32,
    spawn_key: Option<SpawnKey>,
    serial: Option<u64>,
    edits: u64,
}

impl<G: Game> Capture<G> {
    pub(crate) fn new(config: &WorldConfig) -> Self {
        Self {
            number: 0,
            tick: config.start_tick,
            previous: config.start_tick,
            ticks: Ticks::new(config.start_tick),
            lives: Lives::default(),
            index: InterestIndex::new(config),
            entities: Slots::default(),
            unsettled: SlotSet::default(),
            global: Version::known(&G::Global::default()),
            events: Vec::new(),
            event_spans: Vec::new(),
            named: Vec::new(),
            event_bits: Spans::default(),
            exact: ExactStore::default(),
            logbooks: Logbooks::default(),
            sets: Candidates::new(config.max_predicted),
            scratch: ScratchPool::default(),
            components: None,
            events_omitted: AtomicU64::new(0),
            global_edits: 0,
            entity_room: Quantizer::default(),
            global_room: Quantizer::default(),
        }
    }

    /// The tick that it shows.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// A key to sort players by before encoding. Neighbours then follow each other, and find the
    /// entities that they share still in the processor's cache.
    pub fn locality(&self, player: PlayerId) -> u64 {
        self.index.locality(player)
    }

    /// Starts loading what every encoder reads of an entity.
    #[inline]
    pub(crate) fn prefetch(&self, slot: u32) {
        (self.entities.get(slot).into_iter()).for_each(|it| prefetch::whole(&it.owner));
    }

    /// Captures the world, and takes over its events.
    pub(crate) fn take(&mut self, world: &mut World<G>) {
        self.number += 1;
        self.previous = mem::replace(&mut self.tick, world.tick);
        let now = Moment {
            number: self.number,
            tick: self.tick,
        };
        self.ticks.push(now);
        self.components = world.game.components().cloned();
        self.lives.follow(&world.lives);
        self.index.begin();
        world.settle_family();
        world.link_family(&mut self.index);
        for &slot in world.entities.changed.as_slice() {
            self.index.set(slot, world.entities.sample(slot));
        }
        world.add_viewers(&mut self.index);
        self.index.finish();
        self.refresh_entities(world, now);
        self.exact.follow(world);
        self.logbooks.follow(world);
        self.sets.follow(world);
        world.entities.forget_changes();

        let is_touched =
            mem::replace(&mut self.global_edits, world.global_edits) != world.global_edits;
        (self.global).update_global(world.global(), is_touched, now, &mut self.global_room);

        world.mailbox.take_events(self.tick, &mut self.events);
        self.encode_events(world);
    }

    fn refresh_entities(&mut self, world: &World<G>, now: Moment) {
        let living = world.entities.len();
        self.unsettled.extend(world.entities.changed.as_slice());
        // In a small world, the first few are all there is.
        for by in [3, 2, 1] {
            let first = self.unsettled.as_slice().iter().take(by * AHEAD + 1);
            (first.filter_map(|slot| self.entities.get(*slot))).for_each(|it| it.prefetch(by));
        }
        self.unsettled.retain(living, |slot, later| {
            for by in [3, 2, 1] {
                let ahead = later.get(by * AHEAD).and_then(|it| self.entities.get(*it));
                ahead.into_iter().for_each(|it| it.prefetch(by));
            }
            let Some(record) = world.entities.at(slot) else {
                if let Some(captured) = self.entities.get_mut(slot) {
                    captured.serial = None;
                }
                return false;
            };
            let captured = self.entities.get_or_insert_with(slot, Captured::vacant);
            captured.refresh(record, now, &mut self.entity_room);
            !captured.is_settled()
        });
        // A vacant slot keeps its buffers for the next occupant, unless most are vacant.
        if is_oversized(self.entities.len(), living) {
            self.entities.retain(|captured| captured.serial.is_some());
            self.entities.trim();
        }
    }

    /// Encodes each event once, and finds the living entities in its fields and in its audience.
    fn encode_events(&mut self, world: &World<G>) {
        self.event_spans.clear();
        self.event_bits.clear();
        self.named.clear();
        for event in &self.events {
            let first = self.named.len();
            let note = |id| {
                let found = world.entities.find(id);
                (self.named).extend(found.map(|(slot, record)| (slot, record.serial)));
            };
            let span = (self.event_bits).record(|out| encode_naming(&event.event, out, note));
            if let Recipients::Seeing { samples, .. } = &event.recipients {
                let samples = samples.iter().flatten();
                self.named.extend(samples.map(|one| (one.slot, one.serial)));
            }
            self.event_spans.push((span, first..self.named.len()));
        }
    }
}

impl<E: Delta> Captured<E> {
    /// Asks for what a refresh reads, from `by` stages ahead of it. Each follows the pointers that the
    /// one before has fetched.
    #[inline]
    fn prefetch(&self, by: usize) {
        let private = || self.private.as_deref().into_iter();
        match by {
            3 => prefetch::whole(self),
            2 => {
                self.public.prefetch_oldest();
                private().for_each(prefetch::whole);
            }
            _ => private().for_each(Version::prefetch_oldest),
        }
    }

    /// What `player`, who is on `team`, gets of this entity.
    pub(crate) fn for_player(
        &self,
        player: PlayerId,
        team: Option<Team>,
    ) -> (&Version<E>, Option<SpawnKey>) {
        match (&self.private, &self.allied) {
            (Some(private), _) if self.owner == Some(player) => (private, self.spawn_key),
            (_, Some(allied)) if team.is_some() && self.team == team => (allied, None),
            _ => (&self.public, None),
        }
    }

    /// What clients with this view have been sent from this slot, also of an entity that is gone.
    pub(crate) fn sent_as(&self, view: View) -> Option<&Version<E>> {
        match view {
            View::Public => Some(&self.public),
            View::Owner | View::Exact => self.private.as_deref(),
            View::Team => self.allied.as_deref(),
        }
    }

    fn is_settled(&self) -> bool {
        let private = self.private.as_ref().filter(|_| self.owner.is_some());
        let allied = self.allied.as_ref().filter(|_| self.team.is_some());
        self.public.is_settled() && private.into_iter().chain(allied).all(|it| it.is_settled())
    }

    fn vacant() -> Self {
        Self {
            id: NetId::new(0, 0),
            serial: None,
            edits: 0,
            priority: 0.0,
            owner: None,
            spawn_key: None,
            public: Version::default(),
            private: None,
            team: None,
            allied: None,
        }
    }

    fn refresh<G: Game<Entity = E>>(
        &mut self,
        record: &Record<G>,
        now: Moment,
        room: &mut Quantizer<E>,
    ) {
        let owner = record.owner;
        let new = self.serial.replace(record.serial) != Some(record.serial);
        let new_owner = mem::replace(&mut self.owner, owner) != owner;
        let touched = mem::replace(&mut self.edits, record.edits) != record.edits;
        self.id = record.id;
        self.priority = record.priority;
        self.spawn_key = record.spawn_key;

        let found = |view, is_new| Finding {
            value: &record.state,
            view,
            teleports: record.teleports,
            is_touched: touched,
            is_new,
        };
        self.public.update(found(View::Public, new), now, room);
        let team = record.access.team.filter(|_| has_team_only::<E>());
        let had_none = mem::replace(&mut self.team, team).is_none();
        if team.is_some() {
            let allied = self.allied.get_or_insert_default();
            allied.update(found(View::Team, new || had_none), now, room);
        }
        if owner.is_some() {
            let view = if record.controlled {
                View::Exact
            } else {
                View::Owner
            };
            let private = self.private.get_or_insert_default();
            private.update(found(view, new || new_owner), now, room);
        }
    }
}
