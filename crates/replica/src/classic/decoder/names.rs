//! Interns a server's text ids as [`NetId`]s.
//!
//! A name keeps its id while an entity, a handle or a reference uses it. The rest are collected by
//! mark and sweep, least recently used first, and their indexes come back with a new generation.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use tickwire_game::NetId;
use tickwire_wire::proto::{EntitySnapshot, SnapshotMessage};

use crate::classic::EntityNames;
use crate::classic::error::ClassicError;
use crate::classic::limits;

/// The text ids that a server has mentioned, the [`NetId`] made for each, and their handles.
///
/// The server chooses the keys, so the maps use the keyed hasher. Their order is never observed.
#[derive(Debug, Default)]
pub(super) struct NameTable {
    ids: HashMap<Arc<str>, NetId>,
    handles: HashMap<u32, NetId>,
    /// By index.
    entries: Vec<NameEntry>,
    free: VecDeque<NetId>,
    /// Counts snapshots, to tell how long ago a name was used.
    clock: u64,
    /// How many names the last sweep left.
    survivors: usize,
    pub(super) unbound_references: u64,
}

#[derive(Debug)]
struct NameEntry {
    id: NetId,
    name: Option<Arc<str>>,
    last_used: u64,
}

/// How many unused names a sweep spares, so that an entity that comes back has the same id.
const SPARED: usize = 1024;

impl NameTable {
    /// Whether every entry names an entity, and there is room for the new handles.
    pub(super) fn can_resolve(&self, message: &SnapshotMessage) -> bool {
        let is_bound = |handle| !message.full && self.handles.contains_key(&handle);
        let kept = if message.full { 0 } else { self.handles.len() };
        let added = message
            .entities
            .iter()
            .filter(|entry| introduces(entry))
            .count();
        kept + added <= limits::HANDLES
            && message
                .entities
                .iter()
                .all(|entry| !entry.id.is_empty() || is_bound(entry.handle))
    }

    /// Lists the entity of each entry in `subjects`, and then stores the snapshot's handles.
    pub(super) fn bind(
        &mut self,
        message: &SnapshotMessage,
        subjects: &mut Vec<NetId>,
    ) -> Result<(), ClassicError> {
        self.clock += 1;
        subjects.clear();
        for entry in &message.entities {
            let id = self.id(&entry.id).or_else(|| {
                self.handles
                    .get(&entry.handle)
                    .copied()
                    .filter(|_| entry.id.is_empty())
            });
            subjects.push(id.ok_or_else(|| limits::NAMES.exceeded())?);
        }
        if message.full {
            self.handles.clear();
        }
        let entries = message.entities.iter().zip(subjects);
        self.handles.extend(
            entries
                .filter(|(entry, _)| introduces(entry))
                .map(|(entry, id)| (entry.handle, *id)),
        );
        Ok(())
    }

    /// The entity that a reference names by `handle`, or failing that by `name`.
    pub(super) fn resolve(&mut self, handle: u32, name: &str) -> Option<NetId> {
        if handle == 0 {
            return self.id(name);
        }
        let id = self.handles.get(&handle).copied();
        self.unbound_references += u64::from(id.is_none());
        id
    }

    /// The id already made for a name.
    pub(super) fn find(&self, name: &str) -> Option<NetId> {
        self.ids.get(name).copied()
    }

    pub(super) fn needs_sweep(&self) -> bool {
        self.ids.len() >= self.survivors + SPARED
    }

    /// Forgets the names that nothing uses, but for the most recent ones.
    pub(super) fn sweep(&mut self, in_use: impl Iterator<Item = NetId>) {
        for id in in_use.chain(self.handles.values().copied()) {
            self.entries[id.index() as usize].last_used = self.clock;
        }
        let unused = self
            .entries
            .iter()
            .filter(|entry| entry.name.is_some() && entry.last_used < self.clock);
        let mut unused: Vec<_> = unused.map(|entry| (entry.last_used, entry.id)).collect();
        unused.sort_unstable();
        unused.truncate(unused.len().saturating_sub(SPARED));
        for (_, id) in unused {
            if let Some(name) = self.entries[id.index() as usize].name.take() {
                self.ids.remove(&name);
                self.free
                    .push_back(NetId::new(id.index(), id.generation().wrapping_add(1)));
            }
        }
        self.survivors = self.ids.len();
    }

    fn add(&mut self, name: Arc<str>) -> NetId {
        let id = self
            .free
            .pop_front()
            .unwrap_or(NetId::new(self.entries.len() as u32, 0));
        self.ids.insert(Arc::clone(&name), id);
        let entry = NameEntry {
            id,
            name: Some(name),
            last_used: self.clock,
        };
        match self.entries.get_mut(id.index() as usize) {
            Some(reused) => *reused = entry,
            None => self.entries.push(entry),
        }
        id
    }
}

impl EntityNames for NameTable {
    fn name(&self, id: NetId) -> Option<&str> {
        let entry = self.entries.get(id.index() as usize)?;
        entry.name.as_deref().filter(|_| entry.id == id)
    }

    fn id(&mut self, name: &str) -> Option<NetId> {
        if name.is_empty() || name.len() > limits::TEXT.most {
            return None;
        }
        let Some(id) = self.find(name) else {
            return (self.ids.len() < limits::NAMES.most).then(|| self.add(name.into()));
        };
        self.entries[id.index() as usize].last_used = self.clock;
        Some(id)
    }
}

fn introduces(entry: &EntitySnapshot) -> bool {
    entry.handle != 0 && !entry.id.is_empty()
}
