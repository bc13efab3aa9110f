//! The checks on a client's way in: its token, the key exchange, and the confirmation that tickwire
//! clients send. The steps are in `docs/lane.md`, under "Joining".
//!
//! A token that is bound to a key is spent only when the encrypted confirmation is authentic, so
//! whoever copied it off the wire can do nothing with it.

use tickwire_delta::Delta;
use tickwire_game::Game;
use tickwire_replica::WorldKey;
use tickwire_seal::{Entropy, ServerHandshake, ServerIdentity};
use tickwire_transport::{ConnectionId, LinkId};
use tickwire_wire::internal::version::{self, Admitted};
use tickwire_wire::proto::{
    JoinConfirm, JoinTokenRequest, JoinTokenResponse, LaneOffer, SealedClientHello,
    SealedServerHello,
};
use tickwire_wire::{Encoding, Envelope, MsgType, Payload, Reason};
use web_time::{Instant, SystemTime};

use crate::catalog::Catalog;
use crate::context::Context;
use crate::join_error::JoinError;
use crate::offer::LaneTerms;
use crate::tokens::{JoinToken, Tokens};
use crate::{Guard, ServerConfig};

pub(crate) struct Gate {
    pub(crate) tokens: Tokens,
    pub(crate) identity: ServerIdentity,
    pub(crate) entropy: Entropy,
    /// The game as a client has to offer it, but for the hash, which depends on the world.
    pub(crate) offer: LaneOffer,
    pub(crate) has_classic_mode: bool,
}

/// A client whose token is good.
pub(crate) struct Join {
    pub(crate) token: JoinToken,
    pub(crate) world: WorldKey,
    pub(crate) version: Admitted,
    pub(crate) encoding: Encoding,
    pub(crate) terms: LaneTerms,
    /// Whether it sends a confirmation, and so says which slot it has lost.
    pub(crate) confirms: bool,
    /// When the stage that it is in times out.
    pub(crate) deadline: Instant,
}

/// What a client says about the slot that it wants.
pub(crate) struct SlotRequest<G: Game> {
    pub(crate) data: G::JoinData,
    /// `None` in classic mode, which carries no join data.
    pub(crate) encoded: Option<Vec<u8>>,
    pub(crate) lost_slot: Option<u64>,
}

impl<G: Game> Default for SlotRequest<G> {
    fn default() -> Self {
        Self {
            data: tickwire_delta::internal::clamp(&G::JoinData::default()),
            encoded: None,
            lost_slot: None,
        }
    }
}

impl Gate {
    /// The checks run in the order that the protocol fixes.
    pub(crate) fn check_token<G: Game>(
        &mut self,
        cx: &Context,
        id: LinkId,
        envelope: &Envelope<'_>,
        catalog: &Catalog<G>,
        has_room_for: impl FnOnce(&str) -> bool,
    ) -> Result<Join, JoinError> {
        if envelope.kind() != Some(MsgType::JoinToken) {
            return Err(Reason::ExpectedJoinToken.into());
        }
        let request = read_request(envelope).ok_or(Reason::MalformedJoin)?;
        let version = version::admit(request.protocol_version, cx.config.min_protocol_version)
            .ok_or(Reason::ProtocolVersionMismatch)?;
        let token = self.tokens.check(&request.token, cx.wall)?;
        let sealed = cx.config.protocol.is_sealed();
        let bound = token.client_key.is_some() && sealed;
        if !bound {
            self.tokens.spend(&token, cx.wall)?;
        }
        if !has_room_for(&token.user_id) {
            return Err(Reason::ServerFull.into());
        }
        if sealed && envelope.encoding() == Encoding::Json {
            return Err(Reason::EncodingCannotSeal.into());
        }
        let connection_id = cx.listener.connection_id(id).ok_or(Reason::InternalError)?;
        let world = catalog.resolve(&token, self.tokens.open)?;
        let ours = LaneOffer {
            data_hash: catalog.game(&world).1,
            ..self.offer.clone()
        };
        let terms = LaneTerms::decide(request.lane_offer, &ours, &cx.config, connection_id)?;
        if let Some(reason) = terms.declined.clone().filter(|_| !self.has_classic_mode) {
            return Err(reason.into());
        }
        Ok(Join {
            confirms: bound || (sealed && terms.answer.is_some()),
            encoding: envelope.encoding(),
            deadline: cx.now + cx.config.handshake_timeout,
            token,
            world,
            version,
            terms,
        })
    }

    /// Completes the key exchange, and seals the link.
    pub(crate) fn answer_hello(
        &mut self,
        cx: &mut Context,
        id: LinkId,
        join: &Join,
        envelope: &Envelope<'_>,
    ) -> Result<(), JoinError> {
        let hello =
            SealedClientHello::decode_payload(envelope).map_err(|_| Reason::NoSealedSession)?;
        let token = &join.token;
        if (token.client_key).is_some_and(|key| key[..] != hello.public_key) {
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
        cx.send_notice(id, Encoding::Protobuf, &reply);
        let link = cx.listener.link_mut(id).ok_or(Reason::InternalError)?;
        link.seal(keys.sealer, keys.opener);
        if let Some((offer, answer)) = join.terms.agreed() {
            let (sealer, opener) = keys.lane.derive(&offer.key_context(answer));
            link.start_lane(sealer, opener, ConnectionId(answer.connection_id));
        }
        Ok(())
    }

    pub(crate) fn check_confirm<G: Game>(
        &mut self,
        wall: SystemTime,
        join: &Join,
        envelope: &Envelope<'_>,
    ) -> Result<SlotRequest<G>, JoinError> {
        let terms = &join.terms;
        let altered = JoinError::Guarded(Guard::OfferAltered, Reason::OfferAltered);
        let confirm = JoinConfirm::decode_payload(envelope)
            .ok()
            .filter(|confirm| confirm.offer == terms.offer && confirm.answer == terms.answer)
            .ok_or(altered)?;
        let mut request = SlotRequest {
            lost_slot: confirm.lost_slot,
            ..SlotRequest::default()
        };
        if terms.agreed().is_some() {
            request.data = read_join_data(&confirm.join_data)?;
            request.encoded = Some(confirm.join_data);
        }
        if join.token.client_key.is_some() {
            self.tokens.spend(&join.token, wall)?;
        }
        Ok(request)
    }
}

impl Join {
    /// The answer to its token.
    pub(crate) fn acceptance(&self, config: &ServerConfig) -> JoinTokenResponse {
        JoinTokenResponse {
            ok: true,
            user_id: self.token.user_id.clone(),
            error: String::new(),
            tick_rate: config.tick_rate.hz(),
            protocol_version: self.version.echo(),
            character_id: self.token.character_id.clone(),
            lane_answer: self.terms.answer.clone(),
        }
    }
}

fn read_join_data<T: Delta>(bytes: &[u8]) -> Result<T, JoinError> {
    let data: T = tickwire_delta::decode(bytes).map_err(|_| Reason::InvalidJoinData)?;
    let refused = JoinError::Guarded(Guard::ValueRefused, Reason::InvalidJoinData);
    data.check_untrusted().map(|()| data).or(Err(refused))
}

/// A client that states no version sends its token and nothing else, so anything more is a version
/// field that was damaged on the way. That client would be told version 3 and served version 2.
fn read_request(envelope: &Envelope<'_>) -> Option<JoinTokenRequest> {
    let request = JoinTokenRequest::decode_payload(envelope).ok()?;
    let lost_version = request.protocol_version == 0
        && envelope.encoding() == Encoding::Protobuf
        && !envelope.payload().ends_with(request.token.as_bytes());
    (!lost_version).then_some(request)
}
