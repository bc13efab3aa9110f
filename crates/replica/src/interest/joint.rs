//! The view of a player whose side has lookouts: what they see, and what the player sees itself.
//!
//! Mostly the player adds nothing, and then holds its side's list and no copy of it.

use std::sync::Arc;

use super::catalog::Shelf;
use super::view::{Seen, SharedViews};

#[derive(Debug)]
pub(super) struct JointView {
    pub(super) seen: Arc<Vec<Seen>>,
    /// What was seen at the look before.
    pub(super) before: Arc<Vec<Seen>>,
    /// The side's list that `seen` was made from.
    side: Option<Arc<Vec<Seen>>>,
    made: SharedViews,
    /// The positions in the side's list at which the player's differs, and what it has there in
    /// addition. With nothing, it lacks that entry.
    edits: Vec<(usize, Option<Seen>)>,
}

impl JointView {
    /// Starts from what the player has seen alone.
    pub(super) fn new(own: &[Seen]) -> Self {
        let seen = Arc::new(own.to_vec());
        Self {
            before: Arc::clone(&seen),
            seen,
            side: None,
            made: SharedViews::default(),
            edits: Vec::new(),
        }
    }

    /// `own` decides alone about the entities on the `personal` shelf. `searched` says that either
    /// may have changed.
    pub(super) fn update(
        &mut self,
        (own, personal, searched): (&[Seen], Option<&Shelf>, bool),
        side: Option<&Arc<Vec<Seen>>>,
    ) {
        self.before = Arc::clone(&self.seen);
        if !searched && self.side.as_ref().map(Arc::as_ptr) == side.map(Arc::as_ptr) {
            return;
        }
        self.side = side.cloned();
        let common = side.map_or(&[][..], |side| side);
        self.find_edits(own, personal, common);
        self.seen = match side {
            Some(side) if self.edits.is_empty() => Arc::clone(side),
            _ => self.made.make(|list| {
                let mut copied = 0;
                for (position, added) in &self.edits {
                    list.extend_from_slice(&common[copied..*position]);
                    list.extend(added);
                    copied = position + usize::from(added.is_none());
                }
                list.extend_from_slice(&common[copied..]);
            }),
        };
    }

    fn find_edits(&mut self, own: &[Seen], personal: Option<&Shelf>, common: &[Seen]) {
        let find = |list: &[Seen], slot| list.binary_search_by_key(&slot, |one| one.slot);
        self.edits.clear();
        self.edits.shrink_to(64 + own.len() * 2);
        let added = own
            .iter()
            .filter_map(|it| Some((find(common, it.slot).err()?, Some(*it))));
        self.edits.extend(added);
        let judged = personal.into_iter().flat_map(Shelf::slots);
        let hidden = judged.filter(|slot| find(own, *slot).is_err());
        (self.edits).extend(hidden.filter_map(|slot| Some((find(common, slot).ok()?, None))));
        (self.edits).sort_unstable_by_key(|(position, added)| (*position, added.is_none(), *added));
    }
}
