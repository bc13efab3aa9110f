//! Ownership and control.
//!
//! An entity's controller is always its owner, and a player's lists of owned and of controlled
//! entities hold exactly those whose records say so.

use tickwire_game::{Game, NetId};

use super::Record;
use crate::journal::Edit;
use crate::slots::Trim;
use crate::{Player, PlayerId, World, WorldError};

/// Players, and the entities that they own and control.
impl<G: Game> World<G> {
    /// One player.
    pub fn player(&self, player: PlayerId) -> Option<&Player<G>> {
        self.players.get(&player)
    }

    /// Every player, connected or held, in the order in which they joined.
    pub fn players(&self) -> impl ExactSizeIterator<Item = (PlayerId, &Player<G>)> {
        self.players.iter().map(|(id, player)| (*id, player))
    }

    /// Adds an entity that `player` controls, or that nobody does if the player has left.
    pub fn spawn_for(&mut self, player: PlayerId, entity: G::Entity) -> NetId {
        let id = self.spawn(entity);
        self.give_control(player, id).ok();
        id
    }

    /// Makes a player the owner of an entity and lets its input move it, in addition to any others
    /// that it controls. Whoever had the entity loses it.
    ///
    /// # Errors
    ///
    /// If the entity is gone, or the player has left.
    pub fn give_control(&mut self, player: PlayerId, id: NetId) -> Result<(), WorldError> {
        self.note_edit(|| Edit::GiveControl(player, id));
        self.set_owner(id, Some(player))?;
        if self.controller(id).is_none() {
            self.player_mut(player)?.controlled.push(id);
        }
        self.edit(id, |record| record.controlled = true)
    }

    /// Takes an entity from the player that controls it, after which it belongs to nobody. One that
    /// has no controller stays as it is.
    ///
    /// # Errors
    ///
    /// If the entity is gone.
    pub fn release_control(&mut self, id: NetId) -> Result<(), WorldError> {
        let owner = self.owner(id).filter(|_| self.controller(id).is_none());
        self.set_owner(id, owner)
    }

    /// Changes who owns an entity, and so who receives its owner-only fields. A previous owner
    /// also loses control of it.
    ///
    /// # Errors
    ///
    /// If the entity is gone, or the player has left.
    pub fn set_owner(&mut self, id: NetId, owner: Option<PlayerId>) -> Result<(), WorldError> {
        self.note_edit(|| Edit::SetOwner(id, owner));
        let team = match owner {
            Some(owner) => self.player_mut(owner)?.team,
            None => None,
        };
        let record = self
            .entities
            .get_mut(id)
            .ok_or(WorldError::EntityGone(id))?;
        if record.owner != owner {
            let mut successor = None;
            if let Some(previous) = record.owner.and_then(|old| self.players.get_mut(&old)) {
                let was_first = previous.controlled.first() == Some(&id);
                previous.controlled.retain(|other| *other != id);
                previous.owned.remove(&id);
                previous.owned.trim();
                successor = previous.controlled.first().copied().filter(|_| was_first);
            }
            if let Some(next) = owner.and_then(|new| self.players.get_mut(&new)) {
                next.owned.insert(id);
            }
            (record.owner, record.controlled, record.spawn_key) = (owner, false, None);
            record.access.follow_owner(team);
            // In classic snapshots it takes over its player's name, so a capture has to look at it.
            successor.and_then(|id| self.entities.get_mut(id));
        }
        Ok(())
    }

    /// The player that controls an entity, or whose step spawned it, or that was made its owner.
    pub fn owner(&self, id: NetId) -> Option<PlayerId> {
        self.entities.get(id)?.owner
    }

    /// The player whose input moves an entity.
    pub fn controller(&self, id: NetId) -> Option<PlayerId> {
        let record = self.entities.get(id)?;
        record.owner.filter(|_| record.controlled)
    }

    pub(crate) fn player_mut(&mut self, player: PlayerId) -> Result<&mut Player<G>, WorldError> {
        self.players
            .get_mut(&player)
            .ok_or(WorldError::PlayerGone(player))
    }

    /// Takes from a player all that it owns. The entities that `goes` picks are despawned, and the
    /// rest belong to nobody.
    pub(crate) fn disown(&mut self, player: PlayerId, goes: impl Fn(&Record<G>) -> bool) {
        for id in self.owned_by(player) {
            match self.entities.get(id).is_some_and(&goes) {
                true => drop(self.despawn(id)),
                false => _ = self.set_owner(id, None),
            }
        }
    }

    /// The entities that a player owns, sorted.
    pub(super) fn owned_by(&self, player: PlayerId) -> Vec<NetId> {
        let owned = self.player(player).into_iter().flat_map(|it| &it.owned);
        let mut owned: Vec<_> = owned.copied().collect();
        owned.sort_unstable();
        owned
    }
}
