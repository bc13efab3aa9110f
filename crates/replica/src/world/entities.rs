//! Entity storage: the records by slot, a map from each id's index to its slot, and what changed.

use derive_where::derive_where;
use rustc_hash::FxHashMap;
use tickwire_game::internal::attachment::in_world;
use tickwire_game::{Game, NetId, SpawnKey, Tick};

use crate::PlayerId;
use crate::ids::IdPool;
use crate::interest::{Access, EntitySample};
use crate::slots::{SlotSet, Slots, Trim};

/// The living entities. Here a slot is a position in storage, reused at once and never sent.
#[derive_where(Default)]
pub(crate) struct Entities<G: Game> {
    /// `None` while it is lent.
    slots: Slots<Option<Record<G>>>,
    /// The slots whose records have come, gone or been borrowed mutably since the last tick ended.
    touched: SlotSet,
    /// The same since the last capture.
    pub(crate) changed: SlotSet,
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
    pub(crate) access: Access,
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
        let slot = self.slots.first_vacant();
        self.touched.insert(slot);
        self.changed.insert(slot);
        self.slot_of_index.insert(id.index(), slot);
        let serial = self.spawned;
        self.spawned += 1;
        self.slots.get_or_insert_with(slot, || None).insert(Record {
            id,
            serial,
            state,
            name: None,
            access: Access::default(),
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
        self.slots.remove(slot);
        self.ids.release(id, now);
        Some(record)
    }

    /// Takes an entity out, so that it can be changed while the others are read.
    #[inline(always)]
    pub(crate) fn lend(&mut self, id: NetId) -> Option<(u32, Record<G>)> {
        let slot = *self.slot_of_index.get(&id.index())?;
        let record = self.slots[slot as usize].take_if(|record| record.id == id)?;
        self.touched.insert(slot);
        self.changed.insert(slot);
        Some((slot, record))
    }

    #[inline(always)]
    pub(crate) fn give_back(&mut self, slot: u32, record: Record<G>) {
        self.slots[slot as usize] = Some(record);
    }

    pub(crate) fn find(&self, id: NetId) -> Option<(u32, &Record<G>)> {
        let slot = *self.slot_of_index.get(&id.index())?;
        let record = self.at(slot)?;
        (record.id == id).then_some((slot, record))
    }

    pub(crate) fn get(&self, id: NetId) -> Option<&Record<G>> {
        self.find(id).map(|(_, record)| record)
    }

    pub(crate) fn get_mut(&mut self, id: NetId) -> Option<&mut Record<G>> {
        let slot = *self.slot_of_index.get(&id.index())?;
        let record = self.slots[slot as usize].as_mut()?;
        (record.id == id).then(|| {
            self.touched.insert(slot);
            self.changed.insert(slot);
            record
        })
    }

    #[inline]
    pub(crate) fn at(&self, slot: u32) -> Option<&Record<G>> {
        self.slots.get(slot)?.as_ref()
    }

    /// What decides who sees a slot's occupant.
    #[inline]
    pub(crate) fn sample(&self, slot: u32) -> Option<EntitySample> {
        let record = self.at(slot)?;
        Some(EntitySample {
            slot,
            serial: record.serial,
            position: self.position(record),
            owner: record.owner,
            controlled: record.controlled,
            access: record.access.clone(),
            kin: None,
        })
    }

    /// Where an entity is in the world. One that names a parent which it cannot have is nowhere.
    #[inline]
    pub(crate) fn position(&self, record: &Record<G>) -> Option<[f32; 3]> {
        if G::parent(&record.state).is_none() {
            return G::position(&record.state);
        }
        let placed = in_world::<G>(&record.state, |id| Some(&self.get(id)?.state));
        placed.map_or(Some([f32::NAN; 3]), |state| G::position(&state))
    }

    /// Each record with its slot, in no order of slots.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u32, &Record<G>)> {
        (self.slots.iter()).filter_map(|(slot, record)| Some((slot, record.as_ref()?)))
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Record<G>> {
        self.slots.iter_mut().filter_map(|(slot, record)| {
            self.touched.insert(slot);
            self.changed.insert(slot);
            record.as_mut()
        })
    }

    /// The records side by side, with a gap for one that is lent.
    pub(crate) fn packed(&self) -> &[Option<Record<G>>] {
        self.slots.values()
    }

    pub(crate) fn touched(&self) -> &[u32] {
        self.touched.as_slice()
    }

    /// Starts a new list of touched slots, and gives back the memory of entities that are gone.
    pub(crate) fn end_tick(&mut self, now: Tick) {
        self.touched.clear(self.len());
        self.slots.trim();
        self.slot_of_index.trim();
        self.ids.trim(now, self.slot_of_index.len());
    }

    pub(crate) fn prefetch(&self, is_deep: bool) {
        self.slots.prefetch(is_deep);
        if !is_deep {
            self.touched.prefetch();
            self.changed.prefetch();
        }
    }

    pub(crate) fn forget_changes(&mut self) {
        self.changed.clear(self.len());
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
