//! Storage by slot, whose memory and walks follow what it holds now and not its highest slot.
//!
//! [`Slots`] is a sparse set: the values lie side by side, and a paged table says where each is.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::ops::{Index, IndexMut};

use derive_where::derive_where;
use tickwire_game::internal::prefetch;

const PAGE: usize = u64::BITS as usize;

/// Room for this many items is never given back, so that a small world does not reallocate.
const KEPT: usize = 256;

/// A map from slots to values. It is walked in an order that is the same in every run.
#[derive(Debug)]
#[derive_where(Default)]
pub(crate) struct Slots<T> {
    values: Vec<T>,
    /// The slot of each value.
    slots: Vec<u32>,
    pages: Vec<Page>,
    /// The pages before this one are full.
    first_open: usize,
}

#[derive(Debug, Default)]
struct Page {
    /// A bit for each slot that has a value.
    used: u64,
    positions: Option<Box<[u32; PAGE]>>,
}

impl<T> Slots<T> {
    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub(crate) fn get(&self, slot: u32) -> Option<&T> {
        self.values.get(self.position(slot)?)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, slot: u32) -> Option<&mut T> {
        let position = self.position(slot)?;
        self.values.get_mut(position)
    }

    #[inline]
    pub(crate) fn get_or_insert_with(&mut self, slot: u32, make: impl FnOnce() -> T) -> &mut T {
        let position = (self.position(slot)).unwrap_or_else(|| self.push(slot, make()));
        &mut self.values[position]
    }

    pub(crate) fn remove(&mut self, slot: u32) -> Option<T> {
        let position = self.position(slot)?;
        let (page, nth) = split(slot);
        self.pages[page].used &= !(1 << nth);
        self.first_open = self.first_open.min(page);
        self.slots.swap_remove(position);
        if let Some(&moved) = self.slots.get(position) {
            self.place(moved, position);
        }
        Some(self.values.swap_remove(position))
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        for position in (0..self.len()).rev() {
            if !keep(&self.values[position]) {
                self.remove(self.slots[position]);
            }
        }
    }

    pub(crate) fn clear(&mut self) {
        self.values.clear();
        for slot in self.slots.drain(..) {
            self.pages[split(slot).0].used = 0;
        }
        self.first_open = 0;
    }

    /// The lowest slot that has no value.
    pub(crate) fn first_vacant(&mut self) -> u32 {
        let used = |page| self.pages.get(page).map_or(0, |page: &Page| page.used);
        while used(self.first_open) == u64::MAX {
            self.first_open += 1;
        }
        (self.first_open * PAGE) as u32 + used(self.first_open).trailing_ones()
    }

    pub(crate) fn values(&self) -> &[T] {
        &self.values
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.slots.iter().copied().zip(&self.values)
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (u32, &mut T)> {
        self.slots.iter().copied().zip(&mut self.values)
    }

    /// Gives memory back if most of it is unused. Otherwise it costs one comparison.
    pub(crate) fn trim(&mut self) {
        if !is_oversized(self.slots.capacity(), self.len()) {
            return;
        }
        self.values.shrink_to(2 * self.len());
        self.slots.shrink_to(2 * self.len());
        let last = self.pages.iter().rposition(|page| page.used != 0);
        self.pages.truncate(last.map_or(0, |last| last + 1));
        self.pages.shrink_to_fit();
        for page in self.pages.iter_mut().filter(|page| page.used == 0) {
            page.positions = None;
        }
    }

    pub(crate) fn prefetch(&self, is_deep: bool) {
        if !is_deep {
            prefetch::first(&self.values);
            prefetch::first(&self.slots);
            prefetch::first(&self.pages);
        } else if let Some(positions) = self.pages.first().and_then(|it| it.positions.as_ref()) {
            prefetch::first(&positions[..]);
        }
    }

    #[inline]
    fn position(&self, slot: u32) -> Option<usize> {
        let (page, nth) = split(slot);
        let page = (self.pages.get(page)).filter(|page| page.used >> nth & 1 == 1)?;
        Some(page.positions.as_ref()?[nth] as usize)
    }

    fn push(&mut self, slot: u32, value: T) -> usize {
        let position = self.len();
        self.values.push(value);
        self.slots.push(slot);
        self.place(slot, position);
        position
    }

    fn place(&mut self, slot: u32, position: usize) {
        let (page, nth) = split(slot);
        if page >= self.pages.len() {
            self.pages.resize_with(page + 1, Page::default);
        }
        let page = &mut self.pages[page];
        page.used |= 1 << nth;
        page.positions.get_or_insert_with(|| Box::new([0; PAGE]))[nth] = position as u32;
    }
}

impl<T> Index<usize> for Slots<T> {
    type Output = T;

    #[inline]
    fn index(&self, slot: usize) -> &T {
        self.get(slot as u32).expect("the slot is in use")
    }
}

impl<T> IndexMut<usize> for Slots<T> {
    #[inline]
    fn index_mut(&mut self, slot: usize) -> &mut T {
        self.get_mut(slot as u32).expect("the slot is in use")
    }
}

/// A list of slots, each at most once, in the order in which they were added.
#[derive(Debug, Default)]
pub(crate) struct SlotSet {
    list: Vec<u32>,
    bits: Vec<u64>,
}

impl SlotSet {
    #[inline]
    pub(crate) fn insert(&mut self, slot: u32) {
        let (page, nth) = split(slot);
        if page >= self.bits.len() {
            self.bits.resize(page + 1, 0);
        }
        if self.bits[page] >> nth & 1 == 0 {
            self.bits[page] |= 1 << nth;
            self.list.push(slot);
        }
    }

    pub(crate) fn extend(&mut self, slots: &[u32]) {
        slots.iter().for_each(|slot| self.insert(*slot));
    }

    pub(crate) fn prefetch(&self) {
        prefetch::first(&self.list);
        prefetch::first(&self.bits);
    }

    pub(crate) fn as_slice(&self) -> &[u32] {
        &self.list
    }

    /// Keeps the slots that `keep` picks, which is also told those to come. The room stays in
    /// proportion to `population`.
    pub(crate) fn retain(&mut self, population: usize, mut keep: impl FnMut(u32, &[u32]) -> bool) {
        let mut kept = 0;
        for next in 0..self.list.len() {
            let slot = self.list[next];
            let (stays, (page, nth)) = (keep(slot, &self.list[next + 1..]), split(slot));
            self.bits[page] &= !(u64::from(!stays) << nth);
            self.list[kept] = slot;
            kept += usize::from(stays);
        }
        self.list.truncate(kept);
        if is_oversized(self.list.capacity(), population.max(self.list.len())) {
            self.list.shrink_to(2 * population);
            let last = self.bits.iter().rposition(|bits| *bits != 0);
            self.bits.truncate(last.map_or(0, |last| last + 1));
            self.bits.shrink_to_fit();
        }
    }

    /// Empties it. The room stays in proportion to `population`.
    pub(crate) fn clear(&mut self, population: usize) {
        self.retain(population, |_, _| false);
    }
}

/// Whether a collection should give memory back. Shrink it to twice `len`, so that it has to double
/// or halve before it is moved again.
pub(crate) fn is_oversized(capacity: usize, len: usize) -> bool {
    capacity > KEPT.max(4 * len)
}

/// The same for the standard collections.
pub(crate) trait Trim {
    /// Gives memory back if most of it is unused.
    fn trim(&mut self);
}

macro_rules! impl_trim {
    ($([$($generics:tt)*] $collection:ty),*) => {$(
        impl<$($generics)*> Trim for $collection {
            fn trim(&mut self) {
                // A hash table rounds its room up to a power of two.
                if is_oversized(self.capacity() / 2, self.len()) {
                    self.shrink_to(2 * self.len());
                }
            }
        }
    )*};
}

impl_trim!(
    [T] Vec<T>,
    [T] VecDeque<T>,
    [K: Eq + Hash, S: BuildHasher] HashSet<K, S>,
    [K: Eq + Hash, V, S: BuildHasher] HashMap<K, V, S>
);

/// Gives back the room that a burst has left in a list. It is stricter than [`Trim`], for lists that
/// each player has. Room for `spare` items is always kept.
#[inline]
pub(crate) fn fit<T>(items: &mut Vec<T>, spare: usize) {
    let len = items.len();
    if items.capacity() > 2 * (len + spare) {
        items.shrink_to(len + len / 8 + spare);
    }
}

#[inline]
fn split(slot: u32) -> (usize, usize) {
    (slot as usize / PAGE, slot as usize % PAGE)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::faults::seeded(16))]

        #[test]
        fn slots_agree_with_a_map(steps in prop::collection::vec((0..400_usize, 1..9_u32), 1..8)) {
            let (mut slots, mut model) = (Slots::default(), BTreeMap::new());
            for (added, kept) in steps {
                for _ in 0..added {
                    let slot = slots.first_vacant();
                    prop_assert!(model.range(..slot).count() == slot as usize);
                    prop_assert_eq!(model.insert(slot, slot), None);
                    slots.get_or_insert_with(slot, || slot);
                }
                slots.retain(|slot| slot % (kept * kept) == 0);
                model.retain(|slot, _| slot % (kept * kept) == 0);
                slots.trim();
                prop_assert!((0..3200).all(|slot| slots.get(slot) == model.get(&slot)));
                prop_assert!(slots.iter().all(|(slot, value)| slot == *value));
            }
        }
    }
}
