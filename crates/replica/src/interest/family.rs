//! What attachment does to a view.
//!
//! A child's state means nothing without its parent's, and would give a hidden parent away. So a
//! child is left out unless its ancestors are in view, and the ancestors of what a player controls
//! are put in.

use std::{iter, mem};

use rustc_hash::FxHashMap;

use super::view::{Seen, contains};
use crate::PlayerId;
use crate::slots::Trim;

/// The attached entities of a capture, by slot.
#[derive(Debug, Default)]
pub(crate) struct Links {
    of_slot: FxHashMap<u32, Link>,
    /// Counts the changes.
    version: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Link {
    pub(crate) parent: Seen,
    /// That of the child.
    pub(crate) controller: Option<PlayerId>,
}

/// One player's view, while anything in the world is attached.
#[derive(Debug, Default)]
pub(super) struct FamilyView {
    /// Sorted.
    pub(super) seen: Vec<Seen>,
    /// Where each child is in `seen`, with where each of its ancestors is.
    pub(super) ancestry: Vec<(u32, u32)>,
    has_changed: bool,
    /// What was seen before that change.
    before: Vec<Seen>,
    /// The ancestors of what the player controls, sorted.
    carriers: Vec<Seen>,
    /// That of the links which it was made from.
    version: Option<u64>,
}

impl Links {
    pub(crate) fn is_empty(&self) -> bool {
        self.of_slot.is_empty()
    }

    pub(crate) fn set(&mut self, slot: u32, link: Option<Link>) {
        let old = match link {
            Some(link) => self.of_slot.insert(slot, link),
            None => self.of_slot.remove(&slot),
        };
        if old != link {
            self.version += 1;
            self.of_slot.trim();
        }
    }

    fn ancestors(&self, of: Seen) -> impl Iterator<Item = Seen> {
        let parent = |child: &Seen| Some(self.of_slot.get(&child.slot)?.parent);
        iter::successors(parent(&of), parent).take(self.of_slot.len())
    }
}

impl FamilyView {
    /// Starts from what the player has seen so far.
    pub(super) fn new(seen: &[Seen]) -> Self {
        Self {
            seen: seen.to_vec(),
            ..Self::default()
        }
    }

    /// Whether nothing is attached, and nothing was at the last look.
    pub(super) fn is_idle(&self, links: &Links) -> bool {
        links.is_empty() && self.version == Some(links.version)
    }

    /// `passed` is what the player would see if nothing were attached, and `is_new` says that it
    /// may differ from the last.
    pub(super) fn update(
        &mut self,
        (passed, is_new): (&[Seen], bool),
        links: &Links,
        player: PlayerId,
    ) {
        self.has_changed = false;
        if self.version.replace(links.version) == Some(links.version) && !is_new {
            return;
        }
        let is_rider = |one: &&Seen| {
            (links.of_slot.get(&one.slot)).is_some_and(|link| link.controller == Some(player))
        };
        let riders = passed.iter().filter(is_rider);
        self.carriers.clear();
        (self.carriers).extend(riders.flat_map(|rider| links.ancestors(*rider)));
        self.carriers.sort_unstable();
        self.carriers.dedup();

        mem::swap(&mut self.seen, &mut self.before);
        self.seen.clear();
        let is_there = |one| contains(passed, one) || contains(&self.carriers, one);
        let is_whole = |one: &&Seen| links.ancestors(**one).all(is_there);
        self.seen.extend(passed.iter().filter(is_whole));
        for carrier in &self.carriers {
            if let Err(place) = self.seen.binary_search(carrier) {
                self.seen.insert(place, *carrier);
            }
        }
        self.seen.trim();
        self.has_changed = self.seen != self.before;

        self.ancestry.clear();
        for (child, one) in (0..).zip(&self.seen) {
            let places = (links.ancestors(*one)).filter_map(|it| self.seen.binary_search(&it).ok());
            (self.ancestry).extend(places.map(|ancestor| (child, ancestor as u32)));
        }
        self.ancestry.trim();
    }

    /// Whether an entity was in view at the look before the last.
    pub(super) fn had(&self, entity: Seen) -> bool {
        match self.has_changed {
            true => contains(&self.before, entity),
            false => contains(&self.seen, entity),
        }
    }
}
