//! The calls that decide who sees what.

use smallvec::SmallVec;
use tickwire_game::{Game, NetId};

use super::Record;
use crate::interest::{InterestIndex, MAX_RADIUS};
use crate::journal::Edit;
use crate::{PlayerId, Room, Team, Viewpoint, VisibilityRule, World, WorldError};

/// Who sees what.
impl<G: Game> World<G> {
    /// Decides who sees an entity: a [`Visibility`](crate::Visibility), or several that are combined
    /// with `|` and `&`. Its controller always does.
    ///
    /// # Errors
    ///
    /// If the entity is gone.
    pub fn set_visibility(
        &mut self,
        id: NetId,
        visibility: impl Into<VisibilityRule>,
    ) -> Result<(), WorldError> {
        self.edit(id, |record| record.access.set_rule(visibility.into()))
    }

    /// Gives one player a rule of its own for an entity, in place of the entity's: `Always` is a
    /// grant, and `Never` a ban. The entity's controller sees it all the same.
    ///
    /// # Errors
    ///
    /// If the entity is gone, or the player has left.
    pub fn set_visibility_for(
        &mut self,
        player: PlayerId,
        id: NetId,
        visibility: impl Into<VisibilityRule>,
    ) -> Result<(), WorldError> {
        self.set_exception(player, id, Some(visibility.into()))
    }

    /// Undoes [`set_visibility_for`](Self::set_visibility_for).
    ///
    /// # Errors
    ///
    /// If the entity is gone, or the player has left.
    pub fn clear_visibility_for(&mut self, player: PlayerId, id: NetId) -> Result<(), WorldError> {
        self.set_exception(player, id, None)
    }

    /// Makes an entity see as far as `radius` for its [team](Self::entity_team), or for its owner if it
    /// has no team. With `None`, or a radius that is negative or NaN, it sees for nobody.
    ///
    /// # Errors
    ///
    /// If the entity is gone.
    pub fn set_lookout(&mut self, id: NetId, radius: Option<f32>) -> Result<(), WorldError> {
        let radius = radius.filter(|radius| *radius >= 0.0);
        self.edit(id, |record| {
            record.access.lookout = radius.map(|radius| radius.abs().min(MAX_RADIUS));
        })
    }

    /// Moves an entity to a room. What is attached to it and viewpoints that follow it go along, and
    /// what its steps spawn starts there.
    ///
    /// # Errors
    ///
    /// If the entity is gone.
    pub fn set_room(&mut self, id: NetId, room: Room) -> Result<(), WorldError> {
        self.note_edit(|| Edit::SetRoom(id, room));
        let mut all = [id].into_iter().chain(self.descendants(id));
        all.try_for_each(|id| self.edit(id, |record| record.access.room = room))
    }

    /// The room that an entity is in.
    pub fn room(&self, id: NetId) -> Option<Room> {
        Some(self.entities.get(id)?.access.room)
    }

    /// Has a player's viewpoints look into exactly these rooms, as layers over each other. With none,
    /// as at first, each viewpoint looks into the room that it is in.
    ///
    /// # Errors
    ///
    /// If the player has left.
    pub fn set_player_rooms(
        &mut self,
        player: PlayerId,
        rooms: impl IntoIterator<Item = Room>,
    ) -> Result<(), WorldError> {
        let kept = &mut self.player_mut(player)?.outlook.rooms;
        kept.clear();
        kept.extend(rooms);
        kept.sort_unstable();
        kept.dedup();
        Ok(())
    }

    /// Puts a player on a team, or on none. The entities that it owns go along.
    ///
    /// # Errors
    ///
    /// If the player has left.
    pub fn set_team(&mut self, player: PlayerId, team: Option<Team>) -> Result<(), WorldError> {
        self.note_edit(|| Edit::SetTeam(player, team));
        if std::mem::replace(&mut self.player_mut(player)?.team, team) != team {
            for id in self.owned_by(player) {
                self.edit(id, |record| record.access.follow_owner(team))?;
            }
        }
        Ok(())
    }

    /// Puts an entity on a team, whoever owns it. With `None`, as at first, it is on its owner's.
    ///
    /// # Errors
    ///
    /// If the entity is gone.
    pub fn set_entity_team(&mut self, id: NetId, team: Option<Team>) -> Result<(), WorldError> {
        self.note_edit(|| Edit::SetEntityTeam(id, team));
        let owners = self.owner(id).and_then(|owner| self.player(owner)?.team);
        self.edit(id, |record| {
            (record.access.team, record.access.keeps_team) = (team.or(owners), team.is_some());
        })
    }

    /// The team that an entity was [put on](Self::set_entity_team), or else its owner's. That team
    /// gets its team-only fields.
    pub fn entity_team(&self, id: NetId) -> Option<Team> {
        self.entities.get(id)?.access.team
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
        self.set_viewpoints(player, [viewpoint])
    }

    /// Lets a player see from several places at once, or from none.
    ///
    /// # Errors
    ///
    /// If the player has left.
    pub fn set_viewpoints(
        &mut self,
        player: PlayerId,
        viewpoints: impl IntoIterator<Item = Viewpoint>,
    ) -> Result<(), WorldError> {
        let viewpoints: SmallVec<[_; 4]> = viewpoints.into_iter().collect();
        self.note_edit(|| Edit::SetViewpoints(player, viewpoints.to_vec()));
        let outlook = &mut self.player_mut(player)?.outlook;
        outlook.set_viewpoints(viewpoints.into_iter());
        Ok(())
    }

    fn set_exception(
        &mut self,
        player: PlayerId,
        id: NetId,
        rule: Option<VisibilityRule>,
    ) -> Result<(), WorldError> {
        self.player_mut(player)?;
        let record = self.entities.get_mut(id);
        let access = &mut record.ok_or(WorldError::EntityGone(id))?.access;
        access.set_exception(player, rule, |other| self.players.contains_key(&other));
        Ok(())
    }

    /// Moves each player's viewpoints to where they are now, and tells `index` of them.
    pub(crate) fn add_viewers(&mut self, index: &mut InterestIndex) {
        let radius = index.radius();
        for (&id, player) in &mut self.players {
            let viewer = player.viewer(id);
            let covers = |record: &Record<G>| record.access.covers(record.owner, viewer, radius);
            index.add_viewer(viewer, |eyes| {
                (player.outlook).look(&player.controlled, &self.entities, covers, eyes);
            });
        }
    }
}
