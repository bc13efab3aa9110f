//! A view that is kept from capture to capture.
//!
//! A search marks what is near, by slot. One walk over the old view then finds what stays, and only
//! what has come into view is sorted.

use std::mem;
use std::sync::Arc;

use super::space::Nearness;
use crate::slots::fit;

/// An entity in a player's view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(Rust, packed(4))]
pub(crate) struct Seen {
    pub(crate) slot: u32,
    /// Tells the slot's occupants apart, and orders entities by age.
    pub(crate) serial: u64,
}

/// What one search has found. Between searches, nothing is marked.
#[derive(Debug, Default)]
pub(super) struct Marks {
    by_slot: Vec<Nearness>,
    marked: Vec<u32>,
    entered: Vec<Seen>,
}

/// The entities in view, and those that came or went at the last look.
#[derive(Debug, Default)]
pub(super) struct KeptView {
    /// Sorted.
    pub(super) seen: Vec<Seen>,
    /// Sorted. It is left empty for a first look, which would double the memory.
    changes: Vec<Seen>,
    was_empty: bool,
}

/// Makes lists that several players can hold, and uses each again once none does.
#[derive(Debug, Default)]
pub(super) struct SharedViews(Vec<Arc<Vec<Seen>>>);

impl Marks {
    pub(super) fn cover(&mut self, slots: usize) {
        if self.by_slot.len() < slots {
            self.by_slot.resize(slots, Nearness::OUT);
        }
    }

    #[inline]
    pub(super) fn is_in(&self, slot: u32) -> bool {
        self.by_slot[slot as usize] == Nearness::IN
    }

    /// Notes that an entity is at least this near.
    #[inline]
    pub(super) fn add(&mut self, slot: u32, nearness: Nearness) {
        let mark = &mut self.by_slot[slot as usize];
        if *mark == Nearness::OUT {
            self.marked.push(slot);
        }
        *mark |= nearness;
    }

    /// Overrules what has been found of an entity.
    pub(super) fn set(&mut self, slot: u32, nearness: Nearness) {
        self.add(slot, nearness);
        self.by_slot[slot as usize] = nearness;
    }
}

impl KeptView {
    /// Becomes what is marked, and clears the marks. `serial` gives a marked slot's occupant, which
    /// need be asked of the old view only if `reused` says that some slot has lost one.
    #[inline]
    pub(super) fn settle(&mut self, marks: &mut Marks, reused: bool, serial: impl Fn(u32) -> u64) {
        self.keep();
        self.was_empty = self.seen.is_empty();
        self.seen.retain(|seen| {
            let mark = marks.by_slot.get_mut(seen.slot as usize);
            let mark = mark.filter(|mark| **mark != Nearness::OUT);
            match mark.filter(|_| !reused || serial(seen.slot) == seen.serial) {
                Some(mark) => *mark = Nearness::OUT,
                None => {
                    self.changes.push(*seen);
                    return false;
                }
            }
            true
        });
        for slot in marks.marked.drain(..) {
            if mem::take(&mut marks.by_slot[slot as usize]) == Nearness::IN {
                let serial = serial(slot);
                marks.entered.push(Seen { slot, serial });
            }
        }
        if !marks.entered.is_empty() {
            marks.entered.sort_unstable_by_key(|seen| seen.slot);
            if !self.was_empty {
                self.changes.extend_from_slice(&marks.entered);
                self.changes.sort_unstable();
            }
            self.admit(&marks.entered);
            marks.entered.clear();
        }
        fit(&mut self.seen, 4);
    }

    /// Stays as it is for another look.
    pub(super) fn keep(&mut self) {
        self.was_empty = false;
        fit(&mut self.changes, 8);
        self.changes.clear();
    }

    /// Merges from the back, so that each entry moves once.
    fn admit(&mut self, entered: &[Seen]) {
        let (mut end, len) = (self.seen.len(), self.seen.len() + entered.len());
        if self.seen.capacity() < len {
            self.seen.reserve_exact(entered.len() + len / 8);
        }
        self.seen.resize(len, Seen::default());
        for (before, new) in entered.iter().enumerate().rev() {
            let start = self.seen[..end].partition_point(|old| old.slot < new.slot);
            self.seen.copy_within(start..end, start + before + 1);
            self.seen[start + before] = *new;
            end = start;
        }
    }

    pub(super) fn has_changed(&self) -> bool {
        !self.changes.is_empty() || (self.was_empty && !self.seen.is_empty())
    }

    /// Whether an entity was in view at the look before the last.
    pub(super) fn had(&self, entity: Seen) -> bool {
        !self.was_empty
            && contains(&self.seen, entity) != self.changes.binary_search(&entity).is_ok()
    }
}

impl SharedViews {
    /// A player holds its present view and the one before, while the next is made.
    const KEPT: usize = 4;

    pub(super) fn make(&mut self, fill: impl FnOnce(&mut Vec<Seen>)) -> Arc<Vec<Seen>> {
        let free = self.0.iter().position(|it| Arc::strong_count(it) == 1);
        let mut shared = free.map_or_else(Arc::default, |nth| self.0.swap_remove(nth));
        let list = Arc::make_mut(&mut shared);
        list.clear();
        fill(list);
        let most = 64 + list.len() * 4;
        list.shrink_to(most);
        self.0.retain(|other| other.capacity() <= most);
        self.0.truncate(Self::KEPT - 1);
        self.0.push(Arc::clone(&shared));
        shared
    }
}

#[inline]
pub(super) fn contains(view: &[Seen], entity: Seen) -> bool {
    let found = view.binary_search_by_key(&entity.slot, |one| one.slot);
    found.is_ok_and(|nth| view[nth].serial == entity.serial)
}
