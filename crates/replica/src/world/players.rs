//! Ownership, control and viewpoints.
//!
//! An entity's controller is always its owner, and a player's list of controlled entities holds
//! exactly those whose records say so.

use tickwire_game::{Game, NetId};

use super::{Entities, Record};
use crate::interest::Eye;
use crate::{Player, PlayerId, Team, Viewpoint, World, WorldError};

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

    /// Puts a player on a team, or on none.
    ///
    /// # Errors
    ///
    /// If the player has left.
    pub fn set_team(&mut self, player: PlayerId, team: Option<Team>) -> Result<(), WorldError> {
        self.player_mut(player).map(|player| player.team = team)
    }

    /// Sets where a player sees the world from.
    ///
    /// # Errors
    ///
    /// If the player has left.
    pub fn set_viewpoint(
        &mut self,
        player: PlayerId,
        viewpoint: Viewpoint,
    ) -> Result<(), WorldError> {
        let player = self.player_mut(player)?;
        // The old view must not linger if the new viewpoint has nothing to follow yet.
        if std::mem::replace(&mut player.viewpoint, viewpoint) != viewpoint {
            player.eye = Eye::Nowhere;
        }
        Ok(())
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
        if let Some(owner) = owner {
            self.player_mut(owner)?;
        }
        let record = self
            .entities
            .get_mut(id)
            .ok_or(WorldError::EntityGone(id))?;
        if record.owner != owner {
            if let Some(previous) = record.owner.and_then(|old| self.players.get_mut(&old)) {
                previous.controlled.retain(|other| *other != id);
            }
            (record.owner, record.controlled, record.spawn_key) = (owner, false, None);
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
        let records = self.entities.iter().map(|(_, record)| record);
        let owned = records.filter(|record| record.owner == Some(player));
        let owned: Vec<_> = owned.map(|record| (record.id, goes(record))).collect();
        for (id, goes) in owned {
            match goes {
                true => drop(self.despawn(id)),
                false => _ = self.set_owner(id, None),
            }
        }
    }

    /// Moves the eye of each player to where its viewpoint is now.
    pub(crate) fn follow_viewpoints(&mut self) {
        for player in self.players.values_mut() {
            player.eye = player.find_eye(&self.entities);
        }
    }
}

impl<G: Game> Player<G> {
    /// Where its viewpoint is now.
    pub(crate) fn find_eye(&self, entities: &Entities<G>) -> Eye {
        let followed = match &self.viewpoint {
            Viewpoint::Controlled => &self.controlled[..],
            Viewpoint::Entity(id) => std::slice::from_ref(id),
            Viewpoint::Point(point) => return Eye::at(Some(*point)),
            Viewpoint::Everywhere => return Eye::Everywhere,
        };
        let mut eye = self.eye;
        for record in followed.iter().filter_map(|id| entities.get(*id)) {
            eye = Eye::at(G::position(&record.state));
            if eye != Eye::Nowhere {
                break;
            }
        }
        eye
    }
}
