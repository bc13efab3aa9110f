//! Buffers that encoders borrow while they work. Sharing them keeps them in the cache from one
//! client to the next, and out of each client's memory, and lets one use the deltas of another.

use std::sync::{Mutex, PoisonError};

use derive_where::derive_where;
use tickwire_delta::BitWriter;
use tickwire_game::Game;

use super::deltas::Deltas;
use super::entry::{Candidate, Entry};
use super::lives::Workbench;
use super::runs::Runs;
use crate::capture::Capture;
use crate::spans::Spans;

/// As many sets of buffers as threads have encoded at once.
#[derive_where(Default)]
pub(crate) struct ScratchPool<G: Game>(Mutex<Vec<Scratch<G>>>);

#[derive_where(Default)]
pub(super) struct Scratch<G: Game> {
    pub(super) candidates: Vec<Candidate>,
    pub(super) entries: Vec<Entry>,
    pub(super) runs: Runs,
    /// The capture that the next three are of.
    capture: u64,
    /// The bits of every client's entries.
    pub(super) values: Spans,
    pub(super) entities: Deltas<G::Entity>,
    pub(super) global: Deltas<G::Global>,
    /// The packet being framed.
    pub(super) packet: BitWriter,
    pub(super) bench: Workbench<G::Entity>,
}

impl<G: Game> ScratchPool<G> {
    pub(super) fn with(&self, capture: &Capture<G>, work: impl FnOnce(&mut Scratch<G>)) {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let idle = lock().pop();
        let mut scratch = idle.unwrap_or_else(|| Scratch {
            packet: BitWriter::with_capacity(2048),
            ..Scratch::default()
        });
        if std::mem::replace(&mut scratch.capture, capture.number) != capture.number {
            scratch.entities.components.clone_from(&capture.components);
            scratch.values.clear();
            scratch.entities.clear();
            scratch.global.clear();
        }
        work(&mut scratch);
        lock().push(scratch);
    }
}

#[cfg(test)]
impl<G: Game> ScratchPool<G> {
    /// How many times an entity has been coded for the last capture.
    pub(crate) fn values_coded(&self) -> usize {
        let all = self.0.lock().unwrap();
        all.iter().map(|scratch| scratch.entities.len()).sum()
    }
}
