//! Choosing a server and reserving a slot on it.

use std::cmp::Reverse;
use std::task::{Poll, ready};

use web_time::Instant;

use super::State;
use super::parties::WorldName;
use super::server::Server;
use crate::registry::RETURN_TIME;
use crate::{AssignError, AssignRequest, Assignment};

type Choice<T> = Poll<Result<T, AssignError>>;

/// A request, with the servers that have not let its user in, the latest last.
struct Seeker<'a> {
    user_id: &'a str,
    tries: Vec<String>,
    now: Instant,
}

impl State {
    /// For a user who has no reservation.
    pub(super) fn place(
        &mut self,
        request: &AssignRequest<'_>,
        now: Instant,
    ) -> Choice<Assignment> {
        let (user_id, map_id) = (request.user_id, request.map_id);
        let world = (request.party_id).map(|party| (map_id.to_owned(), party.to_owned()));
        let tries = self.tickets.failed_tries(user_id);
        if let Some(server) = tries.last().and_then(|id| self.servers.get_mut(id)) {
            server.note_failure(user_id, world.as_ref(), now);
        }
        let seeker = Seeker {
            user_id,
            tries,
            now,
        };
        let assignment = Assignment::from(match &world {
            Some(world) => &ready!(self.choose_for_party(&seeker, world))?.info,
            None => &self.choose_shared(&seeker, map_id)?.info,
        });
        for (id, server) in &mut self.servers {
            if *id == assignment.server_id {
                server.reserve(request, world.clone(), now);
            } else if let Some(left) = world.as_ref().and_then(|it| server.worlds.0.get_mut(it)) {
                left.is_latest = false;
            }
        }
        self.tickets.issue(request, &assignment.server_id, now);
        Poll::Ready(Ok(assignment))
    }

    fn running(&self, now: Instant) -> impl Iterator<Item = &Server> {
        (self.servers.values()).filter(move |server| server.is_running(now))
    }

    fn why_none(&self, map_id: &str, for_party: bool) -> AssignError {
        match self.known_maps.contains(&(map_id.to_owned(), for_party)) {
            true => AssignError::NotRunning,
            false => AssignError::UnknownMap,
        }
    }

    fn choose_shared(&self, seeker: &Seeker<'_>, map_id: &str) -> Result<&Server, AssignError> {
        let Seeker { user_id, now, .. } = *seeker;
        let hosts = || self.running(now).filter(|server| server.offers(map_id));
        hosts().next().ok_or_else(|| self.why_none(map_id, false))?;
        let connected = hosts().find(|server| server.live.contains_key(user_id));
        let holders = hosts().filter(|server| server.held.contains(user_id));
        let own = connected.or(holders.min_by_key(|server| server.occupancy()));
        let open = hosts().filter(|server| server.room() > 0);
        let least_loaded = || open.min_by_key(|it| (seeker.doubt(it), it.occupancy()));
        own.or_else(least_loaded).ok_or(AssignError::Full)
    }

    fn choose_for_party(&self, seeker: &Seeker<'_>, name: &WorldName) -> Choice<&Server> {
        let (Seeker { user_id, now, .. }, map_id) = (seeker, &name.0);
        let homes = self
            .running(*now)
            .filter_map(|it| Some((it, it.world(name)?)));
        // Two have it only if the party has moved on from one, or one was silent for a while.
        let home = homes.min_by_key(|(_, world)| Reverse((world.present() > 0, world.is_latest)));
        let mut refusal = None;
        if let Some((server, world)) = home {
            let fits = server.has_entity_of(user_id) || world.promise() > 0 || server.room() > 0;
            let answer = fits.then_some(server).ok_or(AssignError::Full);
            // Nobody is in, on a first try, or being loaded.
            let is_hopeless = world.present() == 0
                && world.failures > world.coming
                && !server.is_loading_for(name);
            if !is_hopeless && (fits || world.members() > 0) {
                return Poll::Ready(answer);
            }
            refusal = Some(answer);
        }

        let hosts = || (self.running(*now)).filter(|it| it.info.party_size(map_id).is_some());
        let open = hosts().filter(|server| server.has_room_for_a_party(map_id));
        // The party's world may have ended on a server that has yet to tell the user why.
        let rank = |it: &&Server| match it.awaits(user_id) {
            true => None,
            false => Some((seeker.doubt(it), Reverse(it.room()))),
        };
        let Some(roomiest) = open.min_by_key(rank) else {
            return Poll::Ready(refusal.unwrap_or_else(|| match hosts().next() {
                Some(_) => Err(AssignError::NoFreeInstance),
                None => Err(self.why_none(map_id, true)),
            }));
        };
        // What silenced this server may have silenced the party's too.
        let mut worlds = self.servers.values().filter_map(|it| it.world(name));
        if now.duration_since(roomiest.back) < RETURN_TIME && worlds.any(|it| it.present() > 0) {
            return Poll::Pending;
        }
        Poll::Ready(Ok(roomiest))
    }
}

impl Seeker<'_> {
    /// Least for a server that the user has not tried, and that is not suspect.
    fn doubt(&self, server: &Server) -> (Option<usize>, bool) {
        let tried = self.tries.iter().rposition(|id| *id == server.info.id);
        (tried, server.is_passed_over(self.now))
    }
}
