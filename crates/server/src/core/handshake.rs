//! A client on its way in: its token, the key exchange, and the confirmation that tickwire clients
//! send. The steps are in `docs/lane.md`, under "Joining".
//!
//! A stock client gets its slot as soon as its token is good. One that confirms gets it only when
//! that encrypted frame is authentic. If its token is bound to its key, the token is spent only
//! then, so whoever copied it off the wire can do nothing with it.
//!
//! A datagram can arrive long after its client has given up and joined again. So a stock client
//! replaces a live session only once it has answered, and no link replaces a newer one.

use tickwire_delta::Delta;
use tickwire_game::Game;
use tickwire_replica::PlayerId;
use tickwire_replica::internal::{ClassicEncoder, Cohort, Realm};
use tickwire_seal::ServerHandshake;
use tickwire_transport::{ConnectionId, Link, LinkId};
use tickwire_wire::internal::version::{self, Admitted};
use tickwire_wire::proto::{
    JoinConfirm, JoinTokenRequest, JoinTokenResponse, JoinWelcome, KickMessage, SealedClientHello,
    SealedServerHello, ServerPush,
};
use tickwire_wire::{Encoding, Envelope, MsgType, Payload, Reason};
use web_time::Instant;

use super::ServerCore;
use super::slots::SlotRequest;
use crate::join_error::JoinError;
use crate::offer::LaneTerms;
use crate::session::{Classic, Codec, Lane, Session};
use crate::tokens::JoinToken;
use crate::{EndCause, Guard};

/// What a kept push takes besides its payload, so that empty ones count too.
const PUSH_OVERHEAD: usize = 64;

pub(super) struct Handshake<G: Game> {
    deadline: Instant,
    pub(super) encoding: Encoding,
    /// Set once the token has been accepted.
    join: Option<PendingJoin<G>>,
    /// For a stock client, which has its slot a round trip before anything may be sent to it.
    kept_pushes: Vec<ServerPush>,
    kept_bytes: usize,
}

struct PendingJoin<G: Game> {
    token: JoinToken,
    version: Admitted,
    encoding: Encoding,
    terms: LaneTerms,
    confirms: bool,
    /// Set once the client has its slot.
    session: Option<Box<Session<G>>>,
}

impl<G: Game> Handshake<G> {
    pub(super) fn new(deadline: Instant) -> Self {
        Self {
            deadline,
            encoding: Encoding::Protobuf,
            join: None,
            kept_pushes: Vec::new(),
            kept_bytes: 0,
        }
    }

    pub(super) fn session(&mut self) -> Option<&mut Session<G>> {
        self.join.as_mut()?.session.as_deref_mut()
    }

    /// Keeps as much as the link's `send_buffer` will take. `false` if it has no classic form.
    pub(super) fn keep_push(
        &mut self,
        push: &G::Push,
        send_buffer: usize,
    ) -> Result<bool, EndCause> {
        let Some(push) = self.session().and_then(|it| it.codec.write_push(push)) else {
            return Ok(false);
        };
        self.kept_bytes += push.payload.len() + PUSH_OVERHEAD;
        if self.kept_bytes > send_buffer {
            return Err(EndCause::undeliverable("too many pushes before sealing"));
        }
        self.kept_pushes.push(push);
        Ok(true)
    }

    /// Keeps the events for a client that has its slot, if its cohort was just captured.
    pub(super) fn keep_events(&mut self, realm: &Realm<G>, captured: &[Cohort]) {
        if let Some(session) = self.session()
            && (realm.cohort_of(session.player)).is_some_and(|cohort| captured.contains(&cohort))
        {
            // A backlog that is too long ends the session at its first snapshot.
            session.codec.encode_events(realm).ok();
        }
    }
}

impl<G: Game> ServerCore<G> {
    pub(super) fn handle_handshake_frame(&mut self, id: LinkId, frame: &[u8]) {
        let Some(mut handshake) = self.handshakes.remove(&id) else {
            return;
        };
        let Ok(envelope) = Envelope::parse_from_client(frame) else {
            return self.fail_join(id, handshake, "malformed_frame");
        };
        handshake.encoding = envelope.encoding();
        let sealed = self.listener.link(id).is_some_and(Link::is_sealed);
        let outcome = match &mut handshake.join {
            None => self.handle_token(id, &envelope).map(|join| {
                handshake.join = Some(join);
                !self.config.protocol.is_sealed()
            }),
            Some(join) if !sealed => self.handle_hello(id, join, &envelope),
            Some(join) => self.handle_confirm(id, join, &envelope),
        };
        match outcome {
            Ok(true) => self.begin_session(id, handshake),
            Ok(false) => {
                handshake.deadline = self.now + self.config.handshake_timeout;
                self.handshakes.insert(id, handshake);
            }
            Err(failure) => self.refuse_join(id, handshake, &failure),
        }
    }

    pub(super) fn expire_handshakes(&mut self) {
        let expired = (self.handshakes.iter()).filter(|(_, one)| one.deadline <= self.now);
        for id in expired.map(|(id, _)| *id).collect::<Vec<_>>() {
            let sealed = self.listener.link(id).is_some_and(Link::is_sealed);
            match self.handshakes.remove(&id) {
                Some(handshake) if handshake.join.is_some() && !sealed => {
                    self.refuse_join(id, handshake, &Reason::NoSealedSession.into());
                }
                Some(handshake) => self.fail_join(id, handshake, "handshake_timeout"),
                None => {}
            }
        }
    }

    /// The checks run in the order that the protocol fixes.
    fn handle_token(
        &mut self,
        id: LinkId,
        envelope: &Envelope<'_>,
    ) -> Result<PendingJoin<G>, JoinError> {
        if envelope.kind() != Some(MsgType::JoinToken) {
            return Err(Reason::ExpectedJoinToken.into());
        }
        let request =
            JoinTokenRequest::decode_payload(envelope).map_err(|_| Reason::MalformedJoin)?;
        let version = version::admit(request.protocol_version, self.config.min_protocol_version)
            .ok_or(Reason::ProtocolVersionMismatch)?;
        self.apply_evictions();
        let token = self.tokens.check(&request.token, self.wall)?;
        let sealed = self.config.protocol.is_sealed();
        let bound = token.client_key.is_some() && sealed;
        if !bound {
            self.tokens.spend(&token, self.wall)?;
        }
        if !self.roster.has_room_for(&token.user_id) {
            return Err(Reason::ServerFull.into());
        }
        if sealed && envelope.encoding() == Encoding::Json {
            return Err(Reason::EncodingCannotSeal.into());
        }
        let connection_id = self
            .listener
            .connection_id(id)
            .ok_or(Reason::InternalError)?;
        let terms =
            LaneTerms::decide(request.lane_offer, &self.offer, &self.config, connection_id)?;
        if let Some(reason) = terms.declined.clone().filter(|_| self.adapter.is_none()) {
            return Err(reason.into());
        }

        let takes_over = sealed && self.roster.link_of(&token.user_id).is_some();
        let reply = JoinTokenResponse {
            ok: true,
            user_id: token.user_id.clone(),
            error: String::new(),
            tick_rate: self.config.tick_rate.hz(),
            protocol_version: version.echo(),
            character_id: token.character_id.clone(),
            lane_answer: terms.answer.clone(),
        };
        let mut join = PendingJoin {
            confirms: bound || (sealed && terms.answer.is_some()),
            encoding: envelope.encoding(),
            session: None,
            token,
            version,
            terms,
        };
        if !join.confirms && !takes_over {
            self.admit(id, &mut join, &SlotRequest::default())?;
        }
        self.send_notice(id, envelope.encoding(), &reply);
        Ok(join)
    }

    /// Says whether the join is complete.
    fn handle_hello(
        &mut self,
        id: LinkId,
        join: &mut PendingJoin<G>,
        envelope: &Envelope<'_>,
    ) -> Result<bool, JoinError> {
        let hello =
            SealedClientHello::decode_payload(envelope).map_err(|_| Reason::NoSealedSession)?;
        let token = &join.token;
        if token
            .client_key
            .is_some_and(|key| key[..] != hello.public_key)
        {
            return Err(JoinError::Guarded(Guard::TokenWrongKey, Reason::WrongKey));
        }
        let (keys, reply) = ServerHandshake::new(&mut self.entropy)
            .accept(
                &token.token_id,
                &hello.public_key,
                self.tokens.secrets(),
                &self.identity,
            )
            .map_err(|_| JoinError::Guarded(Guard::HandshakeKey, Reason::NoSealedSession))?;
        let reply = SealedServerHello {
            public_key: reply.public_key.into(),
            binding: reply.binding.into(),
            error: String::new(),
            server_signature: reply.signature.into(),
        };
        self.send_notice(id, Encoding::Protobuf, &reply);
        let link = self.listener.link_mut(id).ok_or(Reason::InternalError)?;
        link.seal(keys.sealer, keys.opener);
        if let Some((offer, answer)) = join.terms.agreed() {
            let (sealer, opener) = keys.lane.derive(&offer.key_context(answer));
            link.start_lane(sealer, opener, ConnectionId(answer.connection_id));
        }
        if !join.confirms && join.session.is_none() {
            self.admit(id, join, &SlotRequest::default())?;
        }
        Ok(!join.confirms)
    }

    fn handle_confirm(
        &mut self,
        id: LinkId,
        join: &mut PendingJoin<G>,
        envelope: &Envelope<'_>,
    ) -> Result<bool, JoinError> {
        let terms = &join.terms;
        let confirm = JoinConfirm::decode_payload(envelope)
            .ok()
            .filter(|confirm| confirm.offer == terms.offer && confirm.answer == terms.answer)
            .ok_or(JoinError::Guarded(
                Guard::OfferAltered,
                Reason::OfferAltered,
            ))?;
        let encoded = terms.agreed().map(|_| &confirm.join_data[..]);
        let data = encoded.map_or_else(|| Ok(G::JoinData::default()), read_join_data)?;
        let request = SlotRequest {
            data,
            encoded,
            lost_slot: confirm.lost_slot,
        };
        self.apply_evictions();
        if join.token.client_key.is_some() {
            self.tokens.spend(&join.token, self.wall)?;
        }
        let (slot, existed) = self.admit(id, join, &request)?;
        // An attempt whose welcome was lost may have made this slot after the old one ended.
        let resumed = existed && confirm.lost_slot.is_none_or(|lost| lost == slot);
        let welcome = JoinWelcome {
            tick: self.world().tick().0,
            snapshot_interval: self.config.snapshot_interval(),
            user_id: join.token.user_id.clone(),
            character_id: join.token.character_id.clone(),
            tick_rate: self.config.tick_rate.hz(),
            protocol_version: join.version.stated(),
            terms: Some(self.config.terms(slot, resumed)),
        };
        self.send_notice(id, Encoding::Protobuf, &welcome);
        Ok(true)
    }

    /// Gives the client a slot and a session. Returns the slot's id, and whether it was there before.
    fn admit(
        &mut self,
        id: LinkId,
        join: &mut PendingJoin<G>,
        request: &SlotRequest<G>,
    ) -> Result<(u64, bool), JoinError> {
        let user_id = &join.token.user_id;
        if self.roster.link_of(user_id) > Some(id) {
            return Err(Reason::DuplicateLogin.into());
        }
        if !self.roster.has_room_for(user_id) {
            return Err(Reason::ServerFull.into());
        }
        let (player, existed) = self
            .take_slot(id, &join.token, request)
            .map_err(JoinError::ByRules)?;
        let (codec, terms) = (self.choose_codec(player, join), &join.terms);
        let (encoding, version, config) = (join.encoding, join.version, &self.config);
        let session = Session::new(
            player,
            codec,
            encoding,
            version,
            terms.dialect,
            config,
            self.now,
        );
        join.session = Some(Box::new(session));
        self.stats.unversioned_joins += u64::from(version.stated() == version::UNSTATED);
        Ok((self.slot_id(player), existed))
    }

    /// A declined client has come this far only if the game has an adapter.
    fn choose_codec(&self, player: PlayerId, join: &PendingJoin<G>) -> Box<dyn Codec<G>> {
        let Some(adapter) = (self.adapter.clone()).filter(|_| join.terms.declined.is_some()) else {
            return Box::new(Lane::new(player, &self.config, self.now));
        };
        let (version, encoding) = (join.version.stated(), join.encoding);
        let (config, user_id) = (self.config.classic_snapshots.clone(), &join.token.user_id);
        let encoder = ClassicEncoder::new(adapter, version, encoding, config, user_id);
        Box::new(Classic::new(player, encoder, encoding))
    }

    fn begin_session(&mut self, id: LinkId, handshake: Handshake<G>) {
        if let Some(session) = handshake.join.and_then(|join| join.session) {
            self.sessions.insert(id, *session);
        }
        if let Err(cause) = (handshake.kept_pushes.iter()).try_for_each(|push| self.send(id, push))
        {
            self.end(id, cause);
        }
    }

    /// Tells the client why: in the reply to its join if that is still owed, or else in a kick.
    fn refuse_join(&mut self, id: LinkId, handshake: Handshake<G>, failure: &JoinError) {
        let (counted_as, reason, ruling) = match failure {
            JoinError::Named(reason) => (reason.as_str(), reason, None),
            JoinError::Guarded(guard, reason) => {
                self.stats.count(*guard);
                (reason.as_str(), reason, None)
            }
            JoinError::ByRules(refusal) => {
                let join = handshake.join.as_ref();
                let ruling = join.and_then(|join| join.terms.dialect.ruling(refusal));
                ("refused_by_rules", refusal.reason(), ruling)
            }
        };
        let error = reason.as_str().to_owned();
        if handshake.join.is_some() {
            let kick = KickMessage {
                reason: error,
                ruling,
            };
            self.send_notice(id, handshake.encoding, &kick);
        } else {
            let reply = JoinTokenResponse {
                error,
                protocol_version: version::CURRENT,
                ..JoinTokenResponse::default()
            };
            self.send_notice(id, handshake.encoding, &reply);
        }
        self.fail_join(id, handshake, counted_as);
    }

    fn fail_join(&mut self, id: LinkId, handshake: Handshake<G>, why: &str) {
        tracing::debug!(why, "a join failed");
        self.stats.count_refusal(why);
        self.handshakes.insert(id, handshake);
        self.end(id, EndCause::NotSealed);
    }
}

fn read_join_data<T: Delta>(bytes: &[u8]) -> Result<T, JoinError> {
    let data: T = tickwire_delta::decode(bytes).map_err(|_| Reason::InvalidJoinData)?;
    let refused = JoinError::Guarded(Guard::ValueRefused, Reason::InvalidJoinData);
    data.check_untrusted().map(|()| data).or(Err(refused))
}
