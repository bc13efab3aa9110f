//! Puts a snapshot's entries in wire order.
//!
//! Nearly all are deltas from one packet, and go as that packet listed them. Those are placed by
//! their positions, and only the rest are sorted.

use super::entry::{Entry, Form};

/// Buffers for [`Sorter::sort`].
#[derive(Debug, Default)]
pub(super) struct Sorter {
    /// For each position in the newest base's packet, its entry.
    placed: Vec<Option<u32>>,
    others: Vec<(u64, u32)>,
    sorted: Vec<Entry>,
}

impl Sorter {
    pub(super) fn sort(&mut self, entries: &mut Vec<Entry>) {
        let listed = Form::Listed.start()..Form::Unlisted.start();
        let sections = entries.iter().map(Entry::section);
        let newest = sections.filter(|it| listed.contains(it)).min();
        for (nth, entry) in (0..).zip(&*entries) {
            if Some(entry.section()) != newest {
                self.others.push((entry.order, nth));
                continue;
            }
            if self.placed.len() <= entry.position() {
                self.placed.resize(entry.position() + entries.len(), None);
            }
            self.placed[entry.position()] = Some(nth);
        }
        self.others.sort_unstable();
        let before = self.others.partition_point(|it| Some(it.0) < newest);
        let (before, after) = self.others.split_at(before);
        self.sorted.clear();
        let mut add = |nth: u32| self.sorted.push(entries[nth as usize]);
        before.iter().for_each(|it| add(it.1));
        self.placed.drain(..).flatten().for_each(&mut add);
        after.iter().for_each(|it| add(it.1));
        self.others.clear();
        debug_assert!(self.sorted.len() == entries.len());
        debug_assert!(self.sorted.is_sorted_by_key(|entry| entry.order));
        std::mem::swap(entries, &mut self.sorted);
    }
}
