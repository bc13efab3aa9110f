//! Entity storage: a slab with a free list, and a map from each id's index to its slot.

use derive_where::derive_where;
use rustc_hash::FxHashMap;
use tickwire_game::{Game, NetId, SpawnKey, Tick};

use crate::PlayerId;
use crate::ids::IdPool;
use crate::interest::{EntitySample, Visibility, VisibilityState};

/// The living entities. Here a slot is a position in storage, reused at once and never sent.
#[derive_where(Default)]
pub(crate) struct Entities<G: Game> {
    slots: Vec<Option<Record<G>>>,
    free_slots: Vec<u32>,
    slot_of_index: FxHashMap<u32, u32>,
    ids: IdPool,
    spawned: u64,
}

/// One entity and how it is replicated.
pub(crate) struct Record<G: Game> {
    pub(crate) id: NetId,
    /// How many entities the world made before this one.
    pub(crate) serial: u64,
    pub(crate) state: G::Entity,
    pub(crate) name: Option<Box<str>>,
    pub(crate) visibility: Visibility,
    pub(crate) priority: f32,
    pub(crate) teleports: u8,
    pub(crate) owner: Option<PlayerId>,
    /// The owner's input moves it.
    pub(crate) controlled: bool,
    /// Known to the owner only.
    pub(crate) spawn_key: Option<SpawnKey>,
    /// Counts the times that `state` may have changed.
    pub(crate) edits: u64,
}

impl<G: Game> Record<G> {
    pub(crate) fn sample(&self, slot: u32) -> EntitySample {
        let state = VisibilityState {
            position: G::position(&self.state),
            visibility: self.visibility,
            owner: self.owner,
            controlled: self.controlled,
        };
        let serial = self.serial;
        EntitySample {
            slot,
            serial,
            state,
        }
    }

    pub(crate) fn state_mut(&mut self) -> &mut G::Entity {
        self.edits += 1;
        &mut self.state
    }
}

impl<G: Game> Entities<G> {
    pub(crate) fn new(ids: IdPool) -> Self {
        Self {
            ids,
            ..Self::default()
        }
    }

    pub(crate) fn insert(&mut self, state: G::Entity, now: Tick) -> &mut Record<G> {
        let is_alive = |index| self.slot_of_index.contains_key(&index);
        let id = self.ids.take(now, is_alive);
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        self.slot_of_index.insert(id.index(), slot);
        let serial = self.spawned;
        self.spawned += 1;
        self.slots[slot as usize].insert(Record {
            id,
            serial,
            state,
            name: None,
            visibility: Visibility::Distance,
            priority: 1.0,
            teleports: 0,
            owner: None,
            controlled: false,
            spawn_key: None,
            edits: 0,
        })
    }

    pub(crate) fn remove(&mut self, id: NetId, now: Tick) -> Option<Record<G>> {
        let (slot, record) = self.lend(id)?;
        self.slot_of_index.remove(&id.index());
        self.free_slots.push(slot);
        self.ids.release(id, now);
        Some(record)
    }

    /// Takes an entity out, so that it can be changed while the others are read.
    pub(crate) fn lend(&mut self, id: NetId) -> Option<(u32, Record<G>)> {
        let slot = *self.slot_of_index.get(&id.index())?;
        let record = self.slots[slot as usize].take_if(|record| record.id == id)?;
        Some((slot, record))
    }

    pub(crate) fn give_back(&mut self, slot: u32, record: Record<G>) {
        self.slots[slot as usize] = Some(record);
    }

    pub(crate) fn find(&self, id: NetId) -> Option<(u32, &Record<G>)> {
        let slot = *self.slot_of_index.get(&id.index())?;
        let record = self.slots[slot as usize].as_ref()?;
        (record.id == id).then_some((slot, record))
    }

    pub(crate) fn get(&self, id: NetId) -> Option<&Record<G>> {
        self.find(id).map(|(_, record)| record)
    }

    pub(crate) fn get_mut(&mut self, id: NetId) -> Option<&mut Record<G>> {
        let slot = *self.slot_of_index.get(&id.index())?;
        let record = self.slots[slot as usize].as_mut()?;
        (record.id == id).then_some(record)
    }

    pub(crate) fn slots(&self) -> &[Option<Record<G>>] {
        &self.slots
    }

    pub(crate) fn slots_mut(&mut self) -> &mut [Option<Record<G>>] {
        &mut self.slots
    }

    pub(crate) fn len(&self) -> usize {
        self.slot_of_index.len()
    }

    /// The serial that the next entity gets.
    pub(crate) fn next_serial(&self) -> u64 {
        self.spawned
    }

    pub(crate) fn ids_waiting(&self) -> usize {
        self.ids.waiting()
    }
}
