use std::collections::BTreeMap;
use std::ops::{Bound, Index, IndexMut};

use tickwire_game::Game;

use super::Instance;

/// Names one of a server's worlds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WorldId(u64);

impl WorldId {
    pub(crate) const FIRST: Self = Self(0);
}

/// A server's worlds. Each outlives the slots and applications that name it.
pub(crate) struct Worlds<G: Game>(BTreeMap<WorldId, Instance<G>>);

impl<G: Game> Worlds<G> {
    pub(crate) fn new(first: Instance<G>) -> Self {
        Self(BTreeMap::from([(WorldId::FIRST, first)]))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Instance<G>> {
        self.0.values()
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Instance<G>> {
        self.0.values_mut()
    }

    /// The world after `previous`, for a loop that changes more than the worlds.
    pub(crate) fn after(&self, previous: Option<WorldId>) -> Option<WorldId> {
        let start = previous.map_or(Bound::Unbounded, Bound::Excluded);
        let mut rest = self.0.range((start, Bound::Unbounded));
        rest.next().map(|(id, _)| *id)
    }
}

impl<G: Game> Index<WorldId> for Worlds<G> {
    type Output = Instance<G>;

    fn index(&self, id: WorldId) -> &Instance<G> {
        &self.0[&id]
    }
}

impl<G: Game> IndexMut<WorldId> for Worlds<G> {
    fn index_mut(&mut self, id: WorldId) -> &mut Instance<G> {
        self.0.get_mut(&id).expect("a world outlives its slots")
    }
}
