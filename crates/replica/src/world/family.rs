//! Which entities are attached to which.
//!
//! The states say so, and a game may write them in any way. [`Family`] is an index of them, which
//! is brought up to date from the entities that were touched. After that, every parent is alive, and
//! no chain of ancestors is a cycle or too long.

use std::collections::BTreeSet;
use std::mem;

use rustc_hash::FxHashMap;
use tickwire_game::internal::attachment;
use tickwire_game::{AttachError, Game, NetId};
use tickwire_wire::Reason;

use crate::interest::{EntitySample, InterestIndex, Kin, Link, Seen};
use crate::journal::Edit;
use crate::slots::Trim;
use crate::{Refusal, World};

#[derive(Default)]
pub(crate) struct Family {
    parents: FxHashMap<NetId, NetId>,
    /// Each parent with each of its children.
    children: BTreeSet<(NetId, NetId)>,
    /// Those whose states have named a new parent, which may not be a possible one.
    unchecked: Vec<NetId>,
    has_warned: bool,
}

/// Lets `?` turn down a command that asks for an attachment which cannot be made.
impl From<AttachError> for Refusal {
    fn from(error: AttachError) -> Self {
        match error {
            AttachError::NotFound(_) => Reason::NotFound.into(),
            _ => Reason::InvalidPayload.into(),
        }
    }
}

impl Family {
    /// Notes the parent that a state names.
    #[inline]
    pub(super) fn note(&mut self, id: NetId, parent: Option<NetId>) {
        if (parent.is_some() || !self.parents.is_empty()) && self.link(id, parent) {
            self.unchecked.extend(parent.map(|_| id));
        }
    }

    /// Says whether that is a change.
    fn link(&mut self, id: NetId, parent: Option<NetId>) -> bool {
        let old = match parent {
            Some(parent) => self.parents.insert(id, parent),
            None => self.parents.remove(&id),
        };
        if old != parent {
            old.map(|old| self.children.remove(&(old, id)));
            self.children.extend(parent.map(|parent| (parent, id)));
        }
        old != parent
    }

    fn children(&self, id: NetId) -> impl Iterator<Item = NetId> {
        let all = (id, NetId::new(0, 0))..=(id, NetId::new(u32::MAX, u32::MAX));
        self.children.range(all).map(|(_, child)| *child)
    }
}

/// Attachment. The game says how a state names its parent, in [`Game::parent`] and [`Game::reparent`].
impl<G: Game> World<G> {
    /// Attaches an entity to `parent`, or detaches it, where it stands. Its state is relative to the
    /// parent from then on, and it goes into the parent's room.
    ///
    /// # Errors
    ///
    /// If it cannot have that parent. It is then left as it was.
    pub fn set_parent(&mut self, id: NetId, parent: Option<NetId>) -> Result<(), AttachError> {
        self.note_edit(|| Edit::SetParent(id, parent));
        let state = self.entity(id).ok_or(AttachError::NotFound(id))?;
        if G::parent(state) != parent {
            let entity = (
                (Some(id), self.generations_below(id, G::MAX_ANCESTORS)),
                state,
            );
            let moved = attachment::with_parent::<G>(entity, parent, |id| self.entity(id))?;
            if let Some(state) = self.entity_mut(id) {
                *state = moved;
            }
            self.family.link(id, parent);
            self.join_room_of(id, parent);
        }
        Ok(())
    }

    /// An entity's state in world terms, with no parent. [`entity`](Self::entity) gives a child's
    /// relative to its parent.
    pub fn in_world(&self, id: NetId) -> Option<G::Entity> {
        attachment::in_world::<G>(self.entity(id)?, |id| self.entity(id))
    }

    /// The entities that are attached directly to this one, in order of id. One whose parent was
    /// written through [`entity_mut`](Self::entity_mut) is listed from the end of that tick.
    pub fn children(&self, id: NetId) -> impl Iterator<Item = NetId> {
        let is_child = move |child: &NetId| self.entity(*child).and_then(G::parent) == Some(id);
        self.family.children(id).filter(is_child)
    }

    /// Everything that rides on an entity, at any depth.
    pub(super) fn descendants(&self, id: NetId) -> Vec<NetId> {
        if self.family.parents.is_empty() {
            return Vec::new();
        }
        let (mut found, mut nth): (Vec<_>, _) = (self.children(id).collect(), 0);
        while let Some(&next) = found.get(nth) {
            // A cycle that has not been cut yet can only lead back to where it started.
            if next != id {
                found.extend(self.children(next));
            }
            nth += 1;
        }
        found
    }

    /// Takes an entity that is about to be despawned out of the family, and detaches its children.
    pub(super) fn leave_family(&mut self, id: NetId) {
        if !self.family.parents.is_empty() {
            for child in self.children(id).collect::<Vec<_>>() {
                self.cut_loose(child);
            }
            self.family.link(id, None);
        }
    }

    /// Takes in the parents that states have been given, and undoes those that cannot be.
    pub(crate) fn settle_family(&mut self) {
        for &slot in self.entities.touched() {
            if let Some(record) = self.entities.at(slot) {
                self.family.note(record.id, G::parent(&record.state));
            }
        }
        let mut unchecked = mem::take(&mut self.family.unchecked);
        // A broken link is cut first, so that what hangs from it is not blamed for it.
        for &id in &unchecked {
            match self.fault_of(id) {
                Some((parent, AttachError::NotFound(gone))) if gone == parent => self.cut_loose(id),
                Some((_, error @ AttachError::Cycle)) => self.refuse(id, error),
                _ => {}
            }
        }
        for id in unchecked.drain(..) {
            match self.fault_of(id) {
                Some((_, error)) => self.refuse(id, error),
                None => self.join_room_of(id, self.entity(id).and_then(G::parent)),
            }
        }
        self.family.unchecked = unchecked;
        self.family.unchecked.trim();
        self.family.parents.trim();
    }

    /// Counts what rides on a changed entity as changed, and tells `index` what rides on what.
    pub(crate) fn link_family(&mut self, index: &mut InterestIndex) {
        if self.family.parents.is_empty() && index.links.is_empty() {
            return;
        }
        let mut nth = 0;
        while let Some(&slot) = self.entities.changed.as_slice().get(nth) {
            nth += 1;
            let record = self.entities.at(slot);
            let link = record.and_then(|record| {
                let (slot, parent) = self.entities.find(G::parent(&record.state)?)?;
                let serial = parent.serial;
                Some(Link {
                    parent: Seen { slot, serial },
                    controller: record.owner.filter(|_| record.controlled),
                })
            });
            index.links.set(slot, link);
            let id = record.map(|record| record.id);
            for child in id.into_iter().flat_map(|id| self.family.children(id)) {
                if let Some((slot, _)) = self.entities.find(child) {
                    self.entities.changed.insert(slot);
                }
            }
        }
    }

    /// What decides who sees an entity at this moment, with its ancestors and its riders.
    pub(crate) fn sample_with_kin(&self, slot: u32) -> Option<EntitySample> {
        let mut sample = self.sample_with_ancestors(slot, G::MAX_ANCESTORS)?;
        let below = self.descendants(self.entities.at(slot)?.id).into_iter();
        for rider in below.filter_map(|id| self.controller(id)) {
            sample.kin.get_or_insert_default().riders.push(rider);
        }
        Some(sample)
    }

    fn sample_with_ancestors(&self, slot: u32, depth: usize) -> Option<EntitySample> {
        let mut sample = self.entities.sample(slot)?;
        if let Some(parent) = G::parent(&self.entities.at(slot)?.state) {
            let parent = match self.entities.find(parent).zip(depth.checked_sub(1)) {
                Some(((slot, _), depth)) => self.sample_with_ancestors(slot, depth),
                None => self.mailbox.departed.get(&parent).cloned(),
            };
            let riders = Vec::new();
            sample.kin = Some(Box::new(Kin { parent, riders }));
        }
        Some(sample)
    }

    /// The parent that an entity names and cannot have, and why.
    fn fault_of(&self, id: NetId) -> Option<(NetId, AttachError)> {
        let parent = G::parent(self.entity(id)?)?;
        let entity = (Some(id), self.generations_below(id, G::MAX_ANCESTORS));
        let error = attachment::check_parent::<G>(entity, parent, |id| self.entity(id)).err()?;
        Some((parent, error))
    }

    fn generations_below(&self, id: NetId, most: usize) -> usize {
        let children = self.children(id).filter(|_| most > 0);
        let depths = children.map(|child| 1 + self.generations_below(child, most - 1));
        depths.max().unwrap_or(0)
    }

    fn refuse(&mut self, id: NetId, error: AttachError) {
        // Only the first is logged, as a game may write the same on every tick.
        if !mem::replace(&mut self.family.has_warned, true) {
            tracing::warn!(%error, entity = %id, "an entity was detached from the parent that its state named");
        }
        self.cut_loose(id);
    }

    /// Detaches an entity where it stands, or with its numbers as they are if that is nowhere.
    fn cut_loose(&mut self, id: NetId) {
        let ended = |id| self.lives.end_of(id).map(|end| &end.state);
        let find = |id| self.entity(id).or_else(|| ended(id));
        let parent = self.entity(id).and_then(G::parent).and_then(find);
        let parent = parent.and_then(|parent| attachment::in_world::<G>(parent, find));
        if let Some(state) = self.entity_mut(id) {
            G::reparent(state, parent.as_ref(), None);
        }
        self.family.link(id, None);
    }

    fn join_room_of(&mut self, id: NetId, parent: Option<NetId>) {
        if let Some(room) = parent.and_then(|parent| self.room(parent)) {
            self.set_room(id, room).ok();
        }
    }
}
