use derive_where::derive_where;
use rustc_hash::FxHashMap;
use slab::Slab;
use tickwire_game::{Game, NetId, WorldView};

use crate::track::Track;

/// The client's copy of the server's world.
///
/// Tracks are found by their whole id, so the old and the new holder of an index can be on screen
/// together and are never blended.
#[derive_where(Default)]
pub(crate) struct RemoteWorld<G: Game> {
    pub(crate) global: G::Global,
    tracks: Slab<Track<G>>,
    keys: FxHashMap<NetId, usize>,
    /// Those removed in this frame, which its events may still name.
    removed: FxHashMap<NetId, Track<G>>,
    /// Those that are due to appear, but for their parents. Oldest first.
    pub(crate) held_back: Vec<NetId>,
}

impl<G: Game> RemoteWorld<G> {
    pub(crate) fn get(&self, id: NetId) -> Option<&Track<G>> {
        self.tracks.get(*self.keys.get(&id)?)
    }

    pub(crate) fn get_mut(&mut self, id: NetId) -> Option<&mut Track<G>> {
        self.tracks.get_mut(*self.keys.get(&id)?)
    }

    pub(crate) fn is_visible(&self, id: NetId) -> bool {
        self.get(id).is_some_and(|track| track.visible)
    }

    /// Adds the track of an entity that has none.
    pub(crate) fn insert(&mut self, track: Track<G>) {
        self.keys.insert(track.id, self.tracks.insert(track));
    }

    /// Says whether the entity was drawn.
    pub(crate) fn remove(&mut self, id: NetId) -> bool {
        let track = self.keys.remove(&id).map(|key| self.tracks.remove(key));
        let drawn = track.filter(|track| track.visible);
        drawn.map(|track| self.removed.insert(id, track)).is_some()
    }

    /// The track of an entity that is drawn, or was until this frame.
    pub(crate) fn drawn(&self, id: NetId) -> Option<&Track<G>> {
        let present = self.get(id).filter(|track| track.visible);
        present.or_else(|| self.removed.get(&id))
    }

    pub(crate) fn forget_removed(&mut self) {
        self.removed.clear();
    }

    pub(crate) fn tracks(&self) -> impl Iterator<Item = &Track<G>> {
        self.tracks.iter().map(|(_, track)| track)
    }
}

impl<G: Game> WorldView<G> for RemoteWorld<G> {
    fn global(&self) -> &G::Global {
        &self.global
    }

    fn entity(&self, id: NetId) -> Option<&G::Entity> {
        self.slot(*self.keys.get(&id)?).map(|(_, state)| state)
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
