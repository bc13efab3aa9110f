use tickwire_game::{Game, NetId, TickTime};

use crate::interest::Eye;
use crate::{Cohort, Player, PlayerId, Team, Viewpoint, World};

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
    pub fn set_team(&mut self, player: PlayerId, team: Option<Team>) -> bool {
        let player = self.players.get_mut(&player);
        player.map(|player| player.team = team).is_some()
    }

    /// Sets where a player sees the world from.
    pub fn set_viewpoint(&mut self, player: PlayerId, viewpoint: Viewpoint) -> bool {
        let Some(player) = self.players.get_mut(&player) else {
            return false;
        };
        // The old view must not linger if the new viewpoint has nothing to follow yet.
        if std::mem::replace(&mut player.viewpoint, viewpoint) != viewpoint {
            player.eye = Eye::Nowhere;
        }
        true
    }

    /// Adds an entity that `player` controls, or that nobody does if the player has left.
    pub fn spawn_for(&mut self, player: PlayerId, entity: G::Entity) -> NetId {
        let id = self.spawn(entity);
        self.give_control(player, id);
        id
    }

    /// Makes a player the owner of an entity and lets its input move it, in addition to any others
    /// that it controls. Whoever had the entity loses it.
    pub fn give_control(&mut self, player: PlayerId, id: NetId) -> bool {
        if !self.set_owner(id, Some(player)) {
            return false;
        }
        if let (Some(record), Some(player)) =
            (self.entities.get_mut(id), self.players.get_mut(&player))
            && !record.controlled
        {
            record.controlled = true;
            player.controlled.push(id);
        }
        true
    }

    /// Takes an entity from the player that controls it, after which it belongs to nobody. `false`
    /// if it had no controller.
    pub fn release_control(&mut self, id: NetId) -> bool {
        self.controller(id).is_some() && self.set_owner(id, None)
    }

    /// Changes who owns an entity, and so who receives its owner-only fields. A previous owner
    /// also loses control of it.
    pub fn set_owner(&mut self, id: NetId, owner: Option<PlayerId>) -> bool {
        if owner.is_some_and(|owner| !self.players.contains_key(&owner)) {
            return false;
        }
        let Some(record) = self.entities.get_mut(id) else {
            return false;
        };
        if record.owner != owner {
            if let Some(previous) = record.owner.and_then(|old| self.players.get_mut(&old)) {
                previous.controlled.retain(|other| *other != id);
            }
            record.owner = owner;
            record.controlled = false;
            record.spawn_key = None;
        }
        true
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

    /// An entity as `player` was seeing it when it made this tick's input: what to test a shot
    /// against. It is the present state if the server keeps no history, if the input had no view
    /// time, or if the player controls the entity.
    pub fn as_seen_by(&self, player: PlayerId, id: NetId) -> Option<G::Entity> {
        let view_time = self.player(player)?.view_time;
        let present = self.entity(id)?;
        match (&self.rewind, view_time) {
            (Some(rewind), Some(time)) if self.controller(id) != Some(player) => {
                rewind.at(id, time)
            }
            _ => Some(present.clone()),
        }
    }

    /// An entity as it was at `time`, moved into the recorded window. `None` if it did not exist
    /// then, or if the server keeps no history.
    pub fn at(&self, id: NetId, time: TickTime) -> Option<G::Entity> {
        self.rewind.as_ref()?.at(id, time)
    }

    /// Forgets a player whose join was refused. Of what it owns, the entities from `first_serial`
    /// on were made for it and go; older ones were only lent.
    pub(crate) fn remove_refused(&mut self, player: PlayerId, first_serial: u64) {
        let records = self.entities.slots().iter().flatten();
        let owned = records.filter(|record| record.owner == Some(player));
        let owned: Vec<_> = owned.map(|record| (record.id, record.serial)).collect();
        for (id, serial) in owned {
            self.set_owner(id, None);
            if serial >= first_serial {
                self.despawn(id);
            }
        }
        self.players.remove(&player);
    }

    /// Forgets a player, despawning what it controls and leaving the rest of what it owns.
    pub(crate) fn remove_player(&mut self, player: PlayerId) {
        let Some(leaver) = self.players.remove(&player) else {
            return;
        };
        for id in leaver.controlled {
            self.despawn(id);
        }
        for record in self.entities.slots_mut().iter_mut().flatten() {
            if record.owner == Some(player) {
                record.owner = None;
                record.spawn_key = None;
            }
        }
    }

    /// Moves the eye of each player in `cohort` to where its viewpoint is now.
    pub(crate) fn follow_viewpoints(&mut self, cohort: Cohort) {
        for player in self.players.values_mut().filter(|one| one.cohort == cohort) {
            let followed = match &player.viewpoint {
                Viewpoint::Controlled => &player.controlled[..],
                Viewpoint::Entity(id) => std::slice::from_ref(id),
                Viewpoint::Point(point) => {
                    player.eye = Eye::at(Some(*point));
                    continue;
                }
                Viewpoint::Everywhere => {
                    player.eye = Eye::Everywhere;
                    continue;
                }
            };
            for record in followed.iter().filter_map(|id| self.entities.get(*id)) {
                player.eye = Eye::at(G::position(&record.state));
                if player.eye != Eye::Nowhere {
                    break;
                }
            }
        }
    }
}
