//! What a client holds, by entity index.
//!
//! Packets arrive in any order, so each index remembers the newest packet that spoke of it. An older
//! state is kept as a baseline but is not reported, and cannot undo a removal.

use std::collections::VecDeque;

use derive_where::derive_where;
use rustc_hash::FxHashMap;
use tickwire_delta::{Quantized, View};
use tickwire_game::{EntityUpdate, Game, NetId, Removal, Update};

use super::history::{History, State};
use super::window::Window;
use crate::lane::PacketError;
use crate::lane::header::Header;

/// The most indexes that a client keeps, recently vacated ones included.
const MAX_ENTITIES: usize = 1 << 18;

/// The most vacated indexes that are remembered after their packets have left the window.
const MAX_SWEPT: usize = 1024;

/// A client's copy of what the server has sent it.
pub(super) struct Mirror<G: Game> {
    slots: FxHashMap<u32, Slot<G>>,
    /// Vacated indexes and the packets that vacated them. They are remembered for as long as an
    /// older packet could still arrive.
    vacated: VecDeque<(u32, u64)>,
    /// The last of those that have been swept. An oversized state can be later than any packet.
    swept: VecDeque<(u32, u64)>,
    spare: Vec<History<G::Entity>>,
    pub(super) global: History<G::Global>,
    /// The global state last reported, and the newest packet that had one.
    shown_global: (Quantized<G::Global>, u64),
    pub(super) entities: usize,
}

#[derive_where(Default)]
struct Slot<G: Game> {
    holder: Option<NetId>,
    /// The last entity to have been removed from it.
    removed: Option<NetId>,
    /// The newest packet with news of this index. An older one is not reported.
    newest: u64,
    history: History<G::Entity>,
}

impl<G: Game> Default for Mirror<G> {
    fn default() -> Self {
        Self {
            slots: FxHashMap::default(),
            vacated: VecDeque::new(),
            swept: VecDeque::new(),
            spare: Vec::new(),
            global: History::default(),
            shown_global: (Quantized::new(&G::Global::default(), View::Public), 0),
            entities: 0,
        }
    }
}

impl<G: Game> Mirror<G> {
    /// The states that are kept of an entity.
    #[inline]
    pub(super) fn history(&self, index: u32) -> Result<&History<G::Entity>, PacketError> {
        Ok(&self.slots.get(&index).ok_or(PacketError::Late)?.history)
    }

    pub(super) fn holder(&self, index: u32) -> Option<NetId> {
        self.slots.get(&index)?.holder
    }

    /// Prefetches the states that most deltas build on: those from the anchor, and their guides.
    pub(super) fn prefetch(&self, indexes: &[u32], anchor: u64, stride: usize) {
        let histories = || indexes.iter().filter_map(|index| self.history(*index).ok());
        histories().for_each(History::prefetch_list);
        histories().for_each(|history| history.prefetch_states(anchor, stride));
    }

    pub(super) fn check_room(&self, indexes: impl Iterator<Item = u32>) -> Result<(), PacketError> {
        let most = indexes.size_hint().1.unwrap_or(MAX_ENTITIES);
        let room = MAX_ENTITIES - self.slots.len();
        if most > room
            && indexes
                .filter(|index| !self.slots.contains_key(index))
                .count()
                > room
        {
            return Err(PacketError::TooManyEntities(MAX_ENTITIES));
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, index: u32, header: &Header, update: &mut Update<G>) {
        let slot = slot(&mut self.slots, &mut self.spare, index);
        if slot.newest >= header.number {
            return;
        }
        slot.newest = header.number;
        self.vacated.push_back((index, header.number));
        if let Some(id) = slot.holder.take() {
            self.entities -= 1;
            slot.removed = Some(id);
            update.removed.push(Removal::new(id, header.tick));
        }
    }

    /// Removes what is at the index of an entity that has ended, and says whether its end is news.
    pub(super) fn end(&mut self, id: NetId, header: &Header, update: &mut Update<G>) -> bool {
        let before = slot(&mut self.slots, &mut self.spare, id.index());
        if before.newest >= header.number {
            return false;
        }
        let is_news = before.holder == Some(id) || before.removed != Some(id);
        self.remove(id.index(), header, update);
        slot(&mut self.slots, &mut self.spare, id.index()).removed = Some(id);
        is_news
    }

    #[inline]
    pub(super) fn apply(
        &mut self,
        state: &mut Box<State<G::Entity>>,
        is_timely: bool,
        update: &mut Update<G>,
    ) {
        let id = state.identity.id;
        let slot = slot(&mut self.slots, &mut self.spare, id.index());
        if slot.newest < state.number {
            slot.newest = state.number;
            match slot.holder.replace(id) {
                None => self.entities += 1,
                Some(old) if old != id => update.removed.push(Removal::new(old, state.tick)),
                Some(_) => {}
            }
            let mut entity = EntityUpdate::new(id, state.tick, state.value.value());
            entity.resting = state.status.resting;
            entity.teleports = state.status.teleports;
            entity.controlled = state.identity.view == View::Exact;
            entity.spawn_key = state.identity.spawn_key;
            entity.view = state.identity.view;
            update.entities.push(entity);
        }
        slot.history.keep(state, is_timely);
    }

    pub(super) fn apply_global(
        &mut self,
        state: &mut Box<State<G::Global>>,
        is_timely: bool,
        update: &mut Update<G>,
    ) {
        let (shown, newest) = &mut self.shown_global;
        if *newest < state.number {
            *newest = state.number;
            if state.value != *shown {
                shown.clone_from(&state.value);
                update.global = Some(shown.value());
            }
        }
        self.global.keep(state, is_timely);
    }

    /// Forgets the vacated indexes that no acceptable packet is older than.
    pub(super) fn sweep(&mut self, window: &Window) {
        while let Some(&(index, number)) = self.vacated.front()
            && window.has_passed(number)
        {
            self.vacated.pop_front();
            if self
                .slots
                .get(&index)
                .is_some_and(|slot| slot.newest == number)
                && let Some(Slot { mut history, .. }) = self.slots.remove(&index)
            {
                if self.swept.len() == MAX_SWEPT {
                    self.swept.pop_front();
                }
                self.swept.push_back((index, number));
                if self.spare.len() < self.slots.len().max(64) {
                    history.clear();
                    self.spare.push(history);
                }
            }
        }
    }

    /// Brings back the removal at `index` until the next sweep, if it has been swept.
    pub(super) fn recall(&mut self, index: u32) {
        if !self.slots.contains_key(&index)
            && let Some(&(_, number)) = self.swept.iter().rfind(|swept| swept.0 == index)
        {
            slot(&mut self.slots, &mut self.spare, index).newest = number;
            self.vacated.push_front((index, number));
        }
    }
}

#[inline]
fn slot<'a, G: Game>(
    slots: &'a mut FxHashMap<u32, Slot<G>>,
    spare: &mut Vec<History<G::Entity>>,
    index: u32,
) -> &'a mut Slot<G> {
    slots.entry(index).or_insert_with(|| Slot {
        history: spare.pop().unwrap_or_default(),
        ..Slot::default()
    })
}
