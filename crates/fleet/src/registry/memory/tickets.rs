//! The join tokens that each user has been issued lately, and what came of them.

use std::collections::BTreeMap;
use std::time::Duration;

use web_time::Instant;

use crate::AssignRequest;
use crate::registry::MAX_TICKETS;

/// Each user's, oldest first.
#[derive(Debug, Default)]
pub(super) struct Tickets(BTreeMap<String, Vec<Ticket>>);

#[derive(Debug)]
struct Ticket {
    token_id: String,
    server_id: String,
    issued: Instant,
    hold: Duration,
    /// The user has come with a later one.
    stale: bool,
    /// The user has got in with this one or a later one.
    settled: bool,
}

impl Tickets {
    pub(super) fn issue(&mut self, request: &AssignRequest<'_>, server_id: &str, now: Instant) {
        let tickets = self.0.entry(request.user_id.to_owned()).or_default();
        if tickets.len() == MAX_TICKETS {
            tickets.remove(0);
        }
        tickets.push(Ticket {
            token_id: request.token_id.to_owned(),
            server_id: server_id.to_owned(),
            issued: now,
            hold: request.hold,
            stale: false,
            settled: false,
        });
    }

    /// Notes that the user has come with a token, and says whether it is stale.
    pub(super) fn present(&mut self, user_id: &str, token_id: &str) -> bool {
        let Some((ticket, earlier)) = self.up_to(user_id, token_id).split_last_mut() else {
            return false;
        };
        earlier.iter_mut().for_each(|ticket| ticket.stale = true);
        ticket.stale
    }

    /// Notes that the user has got in with a token.
    pub(super) fn settle(&mut self, user_id: &str, token_id: &str) {
        self.present(user_id, token_id);
        for ticket in self.up_to(user_id, token_id) {
            ticket.settled = true;
        }
    }

    /// The servers that have not let the user in, in the order in which they were tried.
    pub(super) fn failed_tries(&self, user_id: &str) -> Vec<String> {
        let tickets = self.0.get(user_id).into_iter().flatten();
        let failed = tickets.filter(|ticket| !ticket.settled);
        failed.map(|ticket| ticket.server_id.clone()).collect()
    }

    pub(super) fn forget_expired(&mut self, now: Instant) {
        self.0.retain(|_, tickets| {
            tickets.retain(|ticket| now.duration_since(ticket.issued) <= ticket.hold);
            !tickets.is_empty()
        });
    }

    /// Empty for a token that was not issued here.
    fn up_to(&mut self, user_id: &str, token_id: &str) -> &mut [Ticket] {
        let tickets = self.0.get_mut(user_id).map_or(&mut [][..], |it| it);
        let at = tickets.iter().rposition(|it| it.token_id == token_id);
        &mut tickets[..at.map_or(0, |at| at + 1)]
    }
}
