//! Choosing a server and reserving a slot on it.

use web_time::Instant;

use super::State;
use super::server::Server;
use crate::{AssignError, AssignRequest, Assignment};

impl State {
    /// For a user who has no reservation.
    pub(super) fn place(
        &mut self,
        request: &AssignRequest<'_>,
        now: Instant,
    ) -> Result<Assignment, AssignError> {
        if self.running(request, now).next().is_none() {
            let map = (request.map_id.to_owned(), request.party_id.is_some());
            return Err(match self.known_maps.contains(&map) {
                true => AssignError::NotRunning,
                false => AssignError::UnknownMap,
            });
        }
        let tries = self.tickets.failed_tries(request.user_id);
        if let Some(server) = tries.last().and_then(|id| self.servers.get_mut(id)) {
            server.note_failure(request.user_id, now);
        }
        let assignment = Assignment::from(&self.choose(request, &tries, now)?.info);
        if let Some(server) = self.servers.get_mut(&assignment.server_id) {
            server.reserve(request, now);
        }
        self.tickets.issue(request, &assignment.server_id, now);
        Ok(assignment)
    }

    fn running(&self, request: &AssignRequest<'_>, now: Instant) -> impl Iterator<Item = &Server> {
        let servers = self.servers.values();
        servers.filter(move |it| it.offers(request.map_id, request.party_id.is_some(), now))
    }

    fn choose(
        &self,
        request: &AssignRequest<'_>,
        tries: &[String],
        now: Instant,
    ) -> Result<&Server, AssignError> {
        let (user, running) = (request.user_id, || self.running(request, now));
        let rank = |server: &&Server| {
            let tried = tries.iter().rposition(|id| *id == server.info.id);
            (tried, server.is_passed_over(now), server.occupancy())
        };
        let chosen = if request.party_id.is_some() {
            let own = running().find(|server| server.party() == request.party_id);
            let free = || running().filter(|it| it.is_free()).min_by_key(rank);
            let instance = own.or_else(free).ok_or(AssignError::NoFreeInstance)?;
            instance.has_room_for(user).then_some(instance)
        } else {
            let own = running().filter(|server| server.has_entity_of(user));
            let own = own.min_by_key(|it| (!it.live.contains_key(user), it.occupancy()));
            own.or_else(|| {
                running()
                    .filter(|it| it.has_room_for(user))
                    .min_by_key(rank)
            })
        };
        chosen.ok_or(AssignError::Full)
    }
}
