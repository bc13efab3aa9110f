//! `enter_world`: the character, the party, a server, and a join token for it.

use std::ops::ControlFlow::Continue;
use std::task::{Poll, ready};
use std::time::Duration;

use tickwire_seal::{Claims, Secrets};
use tickwire_server::internal::WorldKey;
use tickwire_transport::Endpoint;
use tickwire_wire::Reason;
use tickwire_wire::internal::names::MAX_NAME_LEN;
use tickwire_wire::proto::{EnterWorldRequest, EnterWorldResponse};
use tickwire_wire::{Envelope, Payload};
use web_time::Instant;

use super::Membership;
use super::connection::Connection;
use super::login::Session;
use super::shared::{Flow, Now, Shared};
use crate::{AssignError, AssignRequest};

/// A request that has yet to be answered. Answers go out in the order of the requests.
#[derive(Debug)]
pub(super) struct Entry {
    /// `None` if it was malformed.
    request: Option<EnterWorldRequest>,
    token_id: String,
    received: Instant,
    /// The user who was found to be in the party.
    member: Option<String>,
}

/// How often a party hook or a registry that deferred is asked again.
pub(super) const RETRY_INTERVAL: Duration = Duration::from_millis(20);
/// A connection with more requests waiting is closed as `rate limited`.
pub(super) const MAX_WAITING: usize = 8;

type Answer<T> = Poll<Result<T, Reason>>;

impl Connection {
    pub(super) fn handle_enter_world(
        &mut self,
        shared: &mut Shared,
        envelope: &Envelope<'_>,
        now: Now,
    ) -> Flow {
        if self.entries.len() == MAX_WAITING {
            return self.rate_limited(shared);
        }
        self.entries.push_back(Entry {
            request: EnterWorldRequest::decode_payload(envelope)
                .ok()
                .filter(is_well_formed),
            token_id: shared.entropy.uuid(),
            received: now.instant,
            member: None,
        });
        self.advance_entries(shared, now);
        Continue(())
    }

    pub(super) fn advance_entries(&mut self, shared: &mut Shared, now: Now) {
        while let Some(entry) = self.entries.front_mut() {
            let answer = match self.login.session() {
                Ok(session) => entry.poll(shared, session, now),
                Err(error) => Poll::Ready(Err(error)),
            };
            match answer {
                Poll::Ready(Ok(response)) => {
                    shared.stats.join_tokens += 1;
                    self.send(shared, response);
                }
                Poll::Ready(Err(error)) => self.refuse_entry(shared, error),
                Poll::Pending => return,
            }
            self.entries.pop_front();
            // Most connections enter once, and then stay.
            self.entries.shrink_to_fit();
        }
    }
}

fn is_well_formed(request: &EnterWorldRequest) -> bool {
    let ids = [&request.map_id, &request.party_id, &request.character_id];
    ids.iter().all(|id| id.len() <= MAX_NAME_LEN)
        && matches!(request.client_public_key.len(), 0 | 32)
}

impl Entry {
    fn poll(
        &mut self,
        shared: &mut Shared,
        session: &Session,
        now: Now,
    ) -> Answer<EnterWorldResponse> {
        let config = &shared.config;
        let request = self.request.as_ref().ok_or(Reason::MalformedEnterWorld)?;
        let late = now.instant.duration_since(self.received) >= config.enter_world_timeout;

        if !request.character_id.is_empty()
            && session.character_id.as_ref() != Some(&request.character_id)
        {
            return Poll::Ready(Err(Reason::CharacterMismatch));
        }
        let party_id = Some(request.party_id.as_str()).filter(|id| !id.is_empty());
        // Whoever knows a join code may enter.
        let world = WorldKey::party(&request.map_id, &request.party_id);
        if let Some(party_id) = world.party_id()
            && self.member.as_ref() != Some(&session.user_id)
        {
            let parties = config.parties.as_ref().ok_or(Reason::NotImplemented)?;
            let membership = parties
                .membership(party_id, &session.user_id)
                .map(require_member);
            ready!(give_up(membership, late, Reason::InternalError))?;
            self.member = Some(session.user_id.clone());
        }

        let slot = AssignRequest {
            party_id,
            session_id: Some(&session.id),
            hold: config.join_token_lifetime.saturating_add(Secrets::LEEWAY),
            ..AssignRequest::new(&session.user_id, &request.map_id, &self.token_id)
        };
        let server = shared.registry.assign(&slot, now.instant);
        if let Poll::Ready(Err(AssignError::Unavailable(_))) = server {
            shared.stats.registry_errors += 1;
        }
        let server = ready!(give_up(
            server.map_err(refusal),
            late,
            Reason::ServerStarting
        ))?;

        // A proxy hides who is asking, but a server beyond loopback shows that this is a deployment.
        let is_local = shared.is_simulated
            || server
                .address
                .parse()
                .is_ok_and(|at: Endpoint| at.is_loopback());
        if !is_local && let Err(error) = config.check_secrets() {
            if shared.stats.refused_as_remote == 0 {
                tracing::error!(%error, server = server.address, "refusing to send players beyond loopback");
            }
            shared.stats.refused_as_remote += 1;
            return Poll::Ready(Err(Reason::InternalError));
        }

        let mut claims = Claims::join(&session.user_id, server.server_id, &self.token_id, now.wall)
            .with_lifetime(config.join_token_lifetime)
            .with_world(&request.map_id, party_id);
        claims.character_id.clone_from(&session.character_id);
        claims.game_id.clone_from(&session.game_id);
        claims.client_key = request.client_public_key.as_slice().try_into().ok();
        Poll::Ready(Ok(EnterWorldResponse {
            server_addr: server.address,
            join_token: config.join_secrets.sign(&claims),
            transport: EnterWorldResponse::KCP.to_owned(),
            server_public_key: server.identity_key.map(Vec::from).unwrap_or_default(),
            ..Default::default()
        }))
    }
}

fn give_up<T>(answer: Answer<T>, late: bool, error: Reason) -> Answer<T> {
    match answer {
        Poll::Pending if late => Poll::Ready(Err(error)),
        answer => answer,
    }
}

fn require_member(membership: Membership) -> Result<(), Reason> {
    match membership {
        Membership::Member => Ok(()),
        Membership::NotMember => Err(Reason::NotAPartyMember),
        Membership::NoSuchParty => Err(Reason::NoSuchParty),
        Membership::Unavailable => Err(Reason::InternalError),
    }
}

fn refusal(error: AssignError) -> Reason {
    match error {
        AssignError::UnknownMap => Reason::MapNotAvailable,
        AssignError::NotRunning => Reason::ServerStarting,
        AssignError::Full => Reason::NoServerAvailable,
        AssignError::NoFreeInstance => Reason::AllServersBusy,
        AssignError::Superseded => Reason::DuplicateLogin,
        AssignError::Unavailable(_) => Reason::InternalError,
    }
}
