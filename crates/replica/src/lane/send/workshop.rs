//! What encoders borrow while they work, which so stays in the cache from one client to the next.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tickwire_delta::BitWriter;
use tickwire_game::Game;

use super::chain::Chain;
use super::entry::Entry;
use super::snapshot::Candidate;
use crate::lane::spans::Spans;

/// A realm's workshops: as many as threads have encoded at once.
pub(crate) struct Workshops<G: Game>(Mutex<Vec<Workshop<G>>>);

pub(super) struct Workshop<G: Game> {
    pub(super) candidates: Vec<Candidate>,
    pub(super) entries: Vec<Entry>,
    /// The bits of the entries.
    pub(super) values: Spans,
    /// The packet being framed.
    pub(super) packet: BitWriter,
    /// From entities that left one client's view, for those that enter another's.
    pub(super) spare_chains: Vec<Chain<G::Entity>>,
}

impl<G: Game> Workshops<G> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(super) fn with<R>(&self, work: impl FnOnce(&mut Workshop<G>) -> R) -> R {
        let idle = self.lock().pop();
        let mut workshop = idle.unwrap_or_else(|| Workshop {
            candidates: Vec::new(),
            entries: Vec::new(),
            values: Spans::default(),
            packet: BitWriter::with_capacity(2048),
            spare_chains: Vec::new(),
        });
        let outcome = work(&mut workshop);
        self.lock().push(workshop);
        outcome
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Workshop<G>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
