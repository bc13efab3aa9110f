//! Buffers that encoders borrow while they work. Sharing them keeps them in the cache from one
//! client to the next, and out of each client's memory.

use std::sync::{Mutex, PoisonError};

use derive_where::derive_where;
use tickwire_delta::BitWriter;
use tickwire_game::Game;

use super::baselines::Baselines;
use super::entry::{Candidate, Entry};
use super::lives::Workbench;
use crate::spans::Spans;

/// As many sets of buffers as threads have encoded at once.
#[derive_where(Default)]
pub(crate) struct ScratchPool<G: Game>(Mutex<Vec<Scratch<G>>>);

#[derive_where(Default)]
pub(super) struct Scratch<G: Game> {
    pub(super) candidates: Vec<Candidate>,
    pub(super) entries: Vec<Entry>,
    /// The bits of the entries.
    pub(super) values: Spans,
    /// The packet being framed.
    pub(super) packet: BitWriter,
    pub(super) bench: Workbench<G::Entity>,
    /// From entities that left one client's view, for those that enter another's.
    pub(super) spare_baselines: Vec<Baselines<G::Entity>>,
}

impl<G: Game> ScratchPool<G> {
    pub(super) fn with(&self, work: impl FnOnce(&mut Scratch<G>)) {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let idle = lock().pop();
        let mut scratch = idle.unwrap_or_else(|| Scratch {
            packet: BitWriter::with_capacity(2048),
            ..Scratch::default()
        });
        work(&mut scratch);
        lock().push(scratch);
    }
}
