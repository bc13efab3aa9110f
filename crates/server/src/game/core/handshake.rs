//! A client on its way in: token, sealing, and the confirmation that tickwire clients send.
//!
//! A stock client is seated as soon as its token is good. One that confirms is seated only when
//! that sealed frame opens, and if its token is bound to its key, the token is spent only then:
//! whoever copied it off the wire can do nothing with it.
//!
//! A datagram can arrive long after its client has given up and joined again. So a stock client
//! puts out a live session only once it has answered, and no link puts out a younger one.

use std::time::Instant;

use tickwire_delta::Delta;
use tickwire_game::Game;
use tickwire_replica::classic::ClassicEncoder;
use tickwire_replica::lane::{InputDecoder, LaneEncoder};
use tickwire_replica::{Cohort, PlayerId, Realm};
use tickwire_seal::ServerHandshake;
use tickwire_transport::{ConnectionId, Link, LinkId, Rate};
use tickwire_wire::Reason;
use tickwire_wire::proto::{
    JoinConfirm, JoinTokenRequest, JoinTokenResponse, JoinWelcome, KickMessage, RateLimit,
    SealedClientHello, SealedServerHello, ServerPush, SessionTerms,
};
use tickwire_wire::version::{self, Admitted};
use tickwire_wire::{Encoding, Envelope, MsgType, Payload};

use super::ServerCore;
use super::seating::SlotRequest;
use crate::game::denial::Denial;
use crate::game::offer::{Dialect, LaneTerms};
use crate::game::session::{Codec, Session};
use crate::game::tokens::Pass;
use crate::game::{EndCause, Guard};

/// What a kept push takes besides its payload, so that empty ones count too.
const PUSH_OVERHEAD: usize = 64;

pub(super) struct Handshake<G: Game> {
    deadline: Instant,
    pub(super) encoding: Encoding,
    /// Set once the join has been answered with a yes.
    applicant: Option<Applicant>,
    /// For a stock client, which is seated a round trip before anything may be sent to it.
    kept_pushes: Vec<ServerPush>,
    kept_bytes: usize,
    /// The same client's encoder, which holds its events meanwhile.
    encoder: Option<Box<ClassicEncoder<G>>>,
}

struct Applicant {
    pass: Pass,
    version: Admitted,
    terms: LaneTerms,
    confirms: bool,
    spent: bool,
    player: Option<PlayerId>,
}

impl<G: Game> Handshake<G> {
    pub(super) fn new(deadline: Instant) -> Self {
        Self {
            deadline,
            encoding: Encoding::Protobuf,
            applicant: None,
            kept_pushes: Vec::new(),
            kept_bytes: 0,
            encoder: None,
        }
    }

    pub(super) fn player(&self) -> Option<PlayerId> {
        self.applicant.as_ref()?.player
    }

    pub(super) fn dialect(&self) -> Dialect {
        (self.applicant.as_ref()).map_or(Dialect::Stock, |applicant| applicant.terms.dialect)
    }

    /// Keeps as much as the link's `send_buffer` will take. `false` if it has no classic form.
    pub(super) fn keep_push(
        &mut self,
        push: &G::Push,
        send_buffer: usize,
    ) -> Result<bool, EndCause> {
        let Some(push) = self.encoder.as_mut().and_then(|it| it.write_push(push)) else {
            return Ok(false);
        };
        self.kept_bytes += push.payload.len() + PUSH_OVERHEAD;
        if self.kept_bytes > send_buffer {
            return Err(EndCause::undeliverable("too many pushes before sealing"));
        }
        self.kept_pushes.push(push);
        Ok(true)
    }

    /// Keeps the events for a seated player, if its cohort is among those just captured.
    pub(super) fn keep_events(&mut self, realm: &Realm<G>, captured: &[Cohort]) {
        if let Some((player, encoder)) = self.player().zip(self.encoder.as_mut())
            && (realm.cohort_of(player)).is_some_and(|cohort| captured.contains(&cohort))
        {
            // A backlog that is too long ends the session at its first snapshot.
            encoder.skip(realm, player).ok();
        }
    }
}

impl<G: Game> ServerCore<G> {
    pub(super) fn handle_handshake_frame(&mut self, id: LinkId, frame: &[u8]) {
        let Some(mut handshake) = self.handshakes.remove(&id) else {
            return;
        };
        let Ok(envelope) = Envelope::parse_from_client(frame) else {
            return self.abandon(id, handshake, "malformed_frame");
        };
        handshake.encoding = envelope.encoding();
        let answered = handshake.applicant.is_some();
        let sealed = self.listener.link(id).is_some_and(Link::is_sealed);
        let outcome = match &mut handshake.applicant {
            None => self.handle_token(id, &envelope).map(|applicant| {
                if applicant.player.is_some() {
                    handshake.encoder = self.classic_encoder(&applicant, handshake.encoding);
                }
                handshake.applicant = Some(applicant);
                !self.config.sealed
            }),
            Some(applicant) if !sealed => self.handle_hello(id, applicant, &envelope),
            Some(applicant) => self.handle_confirm(id, applicant, &envelope),
        };
        match outcome {
            Ok(true) => self.begin_session(id, handshake),
            Ok(false) => {
                handshake.deadline = self.now + self.config.handshake_timeout;
                self.handshakes.insert(id, handshake);
            }
            Err(denial) => self.deny(id, handshake, &denial, answered),
        }
    }

    pub(super) fn expire_handshakes(&mut self) {
        let expired = (self.handshakes.iter()).filter(|(_, one)| one.deadline <= self.now);
        for id in expired.map(|(id, _)| *id).collect::<Vec<_>>() {
            if let Some(handshake) = self.handshakes.remove(&id) {
                self.time_out(id, handshake);
            }
        }
    }

    fn time_out(&mut self, id: LinkId, handshake: Handshake<G>) {
        let sealed = self.listener.link(id).is_some_and(Link::is_sealed);
        if handshake.applicant.is_some() && !sealed {
            self.deny(id, handshake, &Reason::NoSealedSession.into(), true);
        } else {
            self.abandon(id, handshake, "handshake_timeout");
        }
    }

    /// The checks run in the order that the protocol fixes.
    fn handle_token(&mut self, id: LinkId, envelope: &Envelope<'_>) -> Result<Applicant, Denial> {
        if envelope.kind() != Some(MsgType::JoinToken) {
            return Err(Reason::ExpectedJoinToken.into());
        }
        let request =
            JoinTokenRequest::decode_payload(envelope).map_err(|_| Reason::MalformedJoin)?;
        let version = version::admit(request.protocol_version, self.config.min_protocol_version)
            .ok_or(Reason::ProtocolVersionMismatch)?;
        self.apply_evictions();
        let pass = self.tokens.check(&request.token, self.wall())?;
        let bound = pass.client_key.is_some() && self.config.sealed;
        if !bound {
            self.tokens.spend(&pass, self.wall())?;
        }
        if !self.roster.has_room_for(&pass.user_id) {
            return Err(Reason::ServerFull.into());
        }
        if self.config.sealed && envelope.encoding() == Encoding::Json {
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

        let confirms = bound || (self.config.sealed && terms.answer.is_some());
        let takes_over = self.config.sealed && self.roster.link_of(&pass.user_id).is_some();
        let player = match confirms || takes_over {
            true => None,
            false => Some(self.admit(id, &pass, &SlotRequest::default())?.0),
        };
        let reply = JoinTokenResponse {
            ok: true,
            user_id: pass.user_id.clone(),
            error: String::new(),
            tick_rate: self.config.tick_rate.hz(),
            protocol_version: version.echo(),
            character_id: pass.character_id.clone(),
            lane_answer: terms.answer.clone(),
        };
        self.tell(id, envelope.encoding(), &reply);
        Ok(Applicant {
            pass,
            version,
            terms,
            confirms,
            spent: !bound,
            player,
        })
    }

    /// Says whether the join is complete.
    fn handle_hello(
        &mut self,
        id: LinkId,
        applicant: &mut Applicant,
        envelope: &Envelope<'_>,
    ) -> Result<bool, Denial> {
        let hello =
            SealedClientHello::decode_payload(envelope).map_err(|_| Reason::NoSealedSession)?;
        let pass = &applicant.pass;
        if pass
            .client_key
            .is_some_and(|key| key[..] != hello.public_key)
        {
            return Err(Denial::Guarded(Guard::TokenWrongKey, Reason::WrongKey));
        }
        let (keys, reply) = ServerHandshake::new(&mut self.entropy)
            .accept(
                &pass.token_id,
                &hello.public_key,
                self.tokens.secrets(),
                &self.identity,
            )
            .map_err(|_| Denial::Guarded(Guard::HandshakeKey, Reason::NoSealedSession))?;
        let reply = SealedServerHello {
            public_key: reply.public_key.into(),
            binding: reply.binding.into(),
            error: String::new(),
            server_signature: reply.signature.into(),
        };
        self.tell(id, Encoding::Protobuf, &reply);
        let link = self.listener.link_mut(id).ok_or(Reason::InternalError)?;
        link.seal(keys.sealer, keys.opener);
        if let Some((offer, answer)) = applicant.terms.agreed() {
            let (sealer, opener) = keys.lane.derive(&offer.key_context(answer));
            link.start_lane(sealer, opener, ConnectionId(answer.connection_id));
        }
        if !applicant.confirms && applicant.player.is_none() {
            applicant.player = Some(self.admit(id, pass, &SlotRequest::default())?.0);
        }
        Ok(!applicant.confirms)
    }

    fn handle_confirm(
        &mut self,
        id: LinkId,
        applicant: &mut Applicant,
        envelope: &Envelope<'_>,
    ) -> Result<bool, Denial> {
        let terms = &applicant.terms;
        let confirm = JoinConfirm::decode_payload(envelope)
            .ok()
            .filter(|confirm| confirm.offer == terms.offer && confirm.answer == terms.answer)
            .ok_or(Denial::Guarded(Guard::OfferAltered, Reason::OfferAltered))?;
        let encoded = terms.agreed().map(|_| &confirm.join_data[..]);
        let data = encoded.map_or_else(|| Ok(G::JoinData::default()), read_join_data)?;
        let request = SlotRequest {
            data,
            encoded,
            lost_slot: confirm.lost_slot,
        };
        self.apply_evictions();
        if !applicant.spent {
            self.tokens.spend(&applicant.pass, self.wall())?;
        }
        let (player, existed) = self.admit(id, &applicant.pass, &request)?;
        applicant.player = Some(player);
        let (config, slot) = (&self.config, self.slot_id(player));
        let terms = SessionTerms {
            slot,
            // An attempt whose welcome was lost may have made this slot after the old one ended.
            resumed: existed && confirm.lost_slot.is_none_or(|lost| lost == slot),
            hold_millis: config.hold().as_millis() as u32,
            max_command_len: config.max_command_len as u32,
            max_waiting_commands: config.max_waiting_commands(),
            command_rate: Some(rate_limit(config.command_rate)),
            message_rate: Some(rate_limit(config.message_rate)),
        };
        let welcome = JoinWelcome {
            tick: self.world().tick().0,
            snapshot_interval: self.config.snapshot_interval(),
            user_id: applicant.pass.user_id.clone(),
            character_id: applicant.pass.character_id.clone(),
            tick_rate: self.config.tick_rate.hz(),
            protocol_version: applicant.version.stated(),
            terms: Some(terms),
        };
        self.tell(id, Encoding::Protobuf, &welcome);
        Ok(true)
    }

    fn admit(
        &mut self,
        id: LinkId,
        pass: &Pass,
        request: &SlotRequest<G>,
    ) -> Result<(PlayerId, bool), Denial> {
        if self.roster.link_of(&pass.user_id) > Some(id) {
            return Err(Reason::DuplicateLogin.into());
        }
        if !self.roster.has_room_for(&pass.user_id) {
            return Err(Reason::ServerFull.into());
        }
        self.seat(id, pass, request).map_err(Denial::ByRules)
    }

    fn begin_session(&mut self, id: LinkId, handshake: Handshake<G>) {
        let (Some(player), Some(applicant)) = (handshake.player(), handshake.applicant) else {
            return;
        };
        let (config, version) = (&self.config, applicant.version);
        let fresh = || self.classic_encoder(&applicant, handshake.encoding);
        let codec = match handshake.encoder.or_else(fresh) {
            Some(encoder) => Codec::Classic(encoder),
            None => Codec::Lane(
                Box::new(LaneEncoder::new(config.lane_snapshots.clone())),
                InputDecoder::new(),
            ),
        };
        let session = Session::new(
            player,
            codec,
            handshake.encoding,
            version.is_v3(),
            applicant.terms.dialect,
            config,
            self.now,
        );
        self.sessions.insert(id, session);
        self.stats.unversioned_joins += u64::from(version.stated() == version::UNSTATED);
        if let Err(cause) = (handshake.kept_pushes.iter()).try_for_each(|push| self.send(id, push))
        {
            self.end(id, cause);
        }
    }

    /// `None` for a client that has the lane.
    fn classic_encoder(
        &self,
        applicant: &Applicant,
        encoding: Encoding,
    ) -> Option<Box<ClassicEncoder<G>>> {
        applicant.terms.declined.as_ref()?;
        Some(Box::new(ClassicEncoder::new(
            self.adapter.clone()?,
            applicant.version.stated(),
            encoding,
            self.config.classic_snapshots.clone(),
            &applicant.pass.user_id,
        )))
    }

    /// Tells the client why: in the reply to its join if that is still owed, or else in a kick.
    fn deny(&mut self, id: LinkId, handshake: Handshake<G>, denial: &Denial, answered: bool) {
        let (counted_as, reason, ruling) = match denial {
            Denial::Named(reason) => (reason.as_str(), reason, None),
            Denial::Guarded(guard, reason) => {
                self.stats.count(*guard);
                (reason.as_str(), reason, None)
            }
            Denial::ByRules(refusal) => {
                let ruling = handshake.dialect().ruling(refusal);
                ("refused_by_rules", refusal.reason(), ruling)
            }
        };
        let error = reason.as_str().to_owned();
        if answered {
            self.tell(
                id,
                handshake.encoding,
                &KickMessage {
                    reason: error,
                    ruling,
                },
            );
        } else {
            let reply = JoinTokenResponse {
                error,
                protocol_version: version::CURRENT,
                ..JoinTokenResponse::default()
            };
            self.tell(id, handshake.encoding, &reply);
        }
        self.abandon(id, handshake, counted_as);
    }

    fn abandon(&mut self, id: LinkId, handshake: Handshake<G>, why: &str) {
        tracing::debug!(why, "a join failed");
        self.stats.count_refusal(why);
        self.handshakes.insert(id, handshake);
        self.end(id, EndCause::NotSealed);
    }
}

fn rate_limit(rate: Rate) -> RateLimit {
    RateLimit {
        events: rate.events,
        period_micros: rate.per.as_micros().try_into().unwrap_or(u64::MAX),
        burst: rate.burst,
    }
}

fn read_join_data<T: Delta>(bytes: &[u8]) -> Result<T, Denial> {
    let data: T = tickwire_delta::decode(bytes).map_err(|_| Reason::InvalidJoinData)?;
    let refused = Denial::Guarded(Guard::ValueRefused, Reason::InvalidJoinData);
    data.check_untrusted().map(|()| data).or(Err(refused))
}
