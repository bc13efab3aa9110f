use rustc_hash::FxHashMap;
use slab::Slab;
use tickwire_game::{Game, NetId, WorldView};

use crate::track::Track;

/// The client's copy of the server's world.
///
/// Tracks are found by their whole id, so the old and the new holder of an index can be on screen
/// together and are never blended.
pub(crate) struct Remote<G: Game> {
    pub(crate) global: G::Global,
    tracks: Slab<Track<G>>,
    slots: FxHashMap<NetId, usize>,
}

impl<G: Game> Remote<G> {
    pub(crate) fn new() -> Self {
        Self {
            global: G::Global::default(),
            tracks: Slab::new(),
            slots: FxHashMap::default(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.tracks.len()
    }

    pub(crate) fn get(&self, id: NetId) -> Option<&Track<G>> {
        self.tracks.get(*self.slots.get(&id)?)
    }

    pub(crate) fn get_mut(&mut self, id: NetId) -> Option<&mut Track<G>> {
        self.tracks.get_mut(*self.slots.get(&id)?)
    }

    /// Adds the track of an entity that has none.
    pub(crate) fn insert(&mut self, track: Track<G>) {
        self.slots.insert(track.id, self.tracks.insert(track));
    }

    pub(crate) fn remove(&mut self, id: NetId) -> Option<Track<G>> {
        self.tracks.try_remove(self.slots.remove(&id)?)
    }

    pub(crate) fn tracks(&self) -> impl Iterator<Item = &Track<G>> {
        self.tracks.iter().map(|(_, track)| track)
    }
}

impl<G: Game> WorldView<G> for Remote<G> {
    fn global(&self) -> &G::Global {
        &self.global
    }

    fn entity(&self, id: NetId) -> Option<&G::Entity> {
        self.slot(*self.slots.get(&id)?).map(|(_, state)| state)
    }

    fn slot_count(&self) -> usize {
        self.tracks.capacity()
    }

    fn slot(&self, slot: usize) -> Option<(NetId, &G::Entity)> {
        let track = self
            .tracks
            .get(slot)
            .filter(|track| track.leaving.is_none())?;
        Some((track.id, &track.newest().state))
    }
}
