//! What encoders borrow while they work, which so stays in the cache from one client to the next.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tickwire_game::Game;

use super::codings::Codings;
use super::entry::Entry;
use super::snapshot::Candidate;
use crate::Cohort;
use crate::capture::Capture;
use crate::lane::spans::Spans;

/// Codings beyond this many are forgotten, even within one capture.
const MAX_CODINGS: usize = 1 << 18;

/// A realm's workshops: as many as threads have encoded at once.
pub(crate) struct Workshops<G: Game>(Mutex<Vec<Workshop<G>>>);

pub(super) struct Workshop<G: Game> {
    /// The capture that the codings are of.
    capture: (Cohort, u64),
    pub(super) entities: Codings<G::Entity>,
    pub(super) global: Codings<G::Global>,
    /// The bits of the codings.
    pub(super) values: Spans,
    pub(super) candidates: Vec<Candidate>,
    pub(super) entries: Vec<Entry>,
}

impl<G: Game> Workshops<G> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(super) fn with<R>(
        &self,
        capture: &Capture<G>,
        work: impl FnOnce(&mut Workshop<G>) -> R,
    ) -> R {
        let idle = self.lock().pop();
        let mut workshop = idle.unwrap_or_else(Workshop::new);
        let capture = (capture.cohort, capture.number);
        if workshop.capture != capture || workshop.entities.len() > MAX_CODINGS {
            workshop.capture = capture;
            workshop.entities.clear();
            workshop.global.clear();
            workshop.values.clear();
        }
        let outcome = work(&mut workshop);
        self.lock().push(workshop);
        outcome
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Workshop<G>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<G: Game> Workshop<G> {
    fn new() -> Self {
        Self {
            capture: Default::default(),
            entities: Codings::new(),
            global: Codings::new(),
            values: Spans::default(),
            candidates: Vec::new(),
            entries: Vec::new(),
        }
    }
}
