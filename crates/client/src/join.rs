//! The handshake on the game hop: the join token, sealing, and the lane's confirmation.
//!
//! The token and the reply to it travel in the clear. On the lane, the offer and its answer go into
//! the keys and are repeated under them, so that nobody on the path can alter the terms.

use std::sync::Arc;
use std::time::Duration;

use tickwire_game::{Game, TickRate, fingerprint};
use tickwire_replica::{PlayerId, WorldKey};
use tickwire_seal::{Claims, ClientHandshake, ServerHello, Trust};
use tickwire_transport::{CloseCause, ConnectionId, Link};
use tickwire_wire::internal::version;
use tickwire_wire::proto::{
    JoinConfirm, JoinTokenRequest, JoinTokenResponse, JoinWelcome, KickMessage, LaneAnswer,
    LaneOffer, Ruling, SealedClientHello, SealedServerHello, SessionTerms,
};
use tickwire_wire::{Envelope, Message, MsgType, Reason};
use web_time::Instant;

use crate::destination::{non_empty, sent_to};
use crate::policy::Recovery;
use crate::setup::{GameData, Setup};
use crate::{
    ConnectError, Destination, DisconnectCause, Hop, JoinInfo, Mode, Security, Slot, Ticket,
};

/// One attempt to join, with one token.
pub(crate) struct Join<G> {
    /// The one whose hash was offered.
    pub(crate) game: Arc<G>,
    ticket: Ticket,
    /// Taken when the server's hello arrives.
    key: Option<ClientHandshake>,
    offer: Option<LaneOffer>,
    answer: Option<LaneAnswer>,
    awaited: MsgType,
    started: Instant,
    deadline: Instant,
    /// How long the server may send nothing at all, if that is less than the link allows.
    patience: Option<Duration>,
    reconnecting: bool,
    lost_slot: Option<u64>,
    info: JoinInfo,
    pub(crate) terms: Option<SessionTerms>,
    /// Where the player was sent while it was away.
    pub(crate) sent_to: Option<WorldKey>,
}

impl<G: Game> Join<G> {
    /// Sends the join token. `key` is the one that the token may be bound to.
    pub(crate) fn start(
        setup: &Setup<G>,
        ticket: Ticket,
        key: ClientHandshake,
        destination: Destination,
        recovery: Option<Recovery>,
        link: &mut Link,
        now: Instant,
    ) -> Result<Self, ConnectError> {
        let config = &setup.config;
        let GameData { game, hash } = setup.game_for(&destination.map_id).clone();
        let offer = config
            .protocol
            .offers_lane()
            .then(|| LaneOffer::new(fingerprint::<G>(), G::VERSION, hash));
        let request = JoinTokenRequest {
            token: ticket.token.clone(),
            protocol_version: config.protocol.version(),
            lane_offer: offer.clone(),
        };
        link.send_message(config.protocol.encoding(), &request)
            .map_err(|_| ConnectError::BadJoinToken)?;
        Ok(Self {
            info: JoinInfo {
                user_id: String::new(),
                player: None,
                character_id: None,
                destination,
                server: ticket.server.clone(),
                transport: link.stats().transport,
                mode: Mode::Classic,
                lane_declined: None,
                tick_rate: None,
                protocol_version: version::UNSTATED,
                security: Security::Unsealed,
                slot: Slot::Unknown,
                reconnected: false,
            },
            game,
            ticket,
            key: Some(key),
            offer,
            answer: None,
            awaited: MsgType::JoinTokenResp,
            started: now,
            deadline: now + config.connect.timeout,
            patience: recovery.map(|_| config.reconnect.silent_join_timeout),
            reconnecting: recovery.is_some(),
            lost_slot: recovery.and_then(|recovery| recovery.lost_slot),
            terms: None,
            sent_to: None,
        })
    }

    /// Reads what has arrived and checks the deadlines. Gives the terms once the join is complete,
    /// leaving later frames unread.
    pub(crate) fn advance(
        &mut self,
        setup: &Setup<G>,
        link: &mut Link,
        frame: &mut Vec<u8>,
        now: Instant,
    ) -> Result<Option<JoinInfo>, ConnectError> {
        while link.poll_frame(frame) {
            let Some(next) = self.handle_frame(setup, link, frame)? else {
                return Ok(Some(self.info.clone()));
            };
            if next != self.awaited {
                self.awaited = next;
                let connect = &setup.config.connect;
                self.deadline = match next {
                    MsgType::JoinWelcome => now + connect.slot_timeout,
                    _ => now + connect.seal_timeout,
                };
            }
        }
        let address = || self.ticket.server.clone();
        let heard = link.stats().last_heard.is_some();
        match link.close_cause() {
            None if now < self.deadline(link) => Ok(None),
            None if heard => Err(ConnectError::JoinTimeout {
                address: address(),
                awaited: self.awaited.name(),
            }),
            None | Some(CloseCause::NoAnswer(_)) => Err(ConnectError::NoAnswer {
                address: address(),
                waited: now.duration_since(self.started),
            }),
            Some(cause) => Err(lost(cause.into())),
        }
    }

    pub(crate) fn deadline(&self, link: &Link) -> Instant {
        let patience = self.patience.filter(|_| link.stats().last_heard.is_none());
        patience.map_or(self.deadline, |span| self.deadline.min(self.started + span))
    }

    /// Gives the message to await next, or `None` if there is none.
    fn handle_frame(
        &mut self,
        setup: &Setup<G>,
        link: &mut Link,
        frame: &[u8],
    ) -> Result<Option<MsgType>, ConnectError> {
        let malformed = |error| lost(DisconnectCause::protocol(error));
        let envelope = Envelope::parse(frame).map_err(malformed)?;
        let ending = matches!(envelope.kind(), Some(MsgType::Kick | MsgType::Disconnect));
        if envelope.kind() != Some(self.awaited) && !ending {
            return match self.awaited {
                MsgType::SealedServerHello => Err(ConnectError::ServerDoesNotSeal),
                _ => Err(ConnectError::UnexpectedFrame(envelope.number())),
            };
        }
        match envelope.decode_for_session().map_err(malformed)? {
            Message::JoinTokenResp(reply) => self.handle_reply(setup, link, reply),
            Message::SealedServerHello(hello) => self.handle_hello(setup, link, &hello),
            Message::Kick(kick) => {
                self.sent_to = sent_to(&kick);
                Err(refused_by(&kick))
            }
            Message::Disconnect(bye) => Err(lost(DisconnectCause::ServerDisconnect(
                Reason::from_text(&bye.reason),
            ))),
            Message::JoinWelcome(welcome) => self.handle_welcome(setup, welcome).map(|()| None),
            _ => Err(ConnectError::UnexpectedFrame(envelope.number())),
        }
    }

    fn handle_reply(
        &mut self,
        setup: &Setup<G>,
        link: &mut Link,
        reply: JoinTokenResponse,
    ) -> Result<Option<MsgType>, ConnectError> {
        if !reply.ok {
            return Err(ConnectError::refused(
                Hop::Game,
                Reason::from_text(&reply.error),
            ));
        }
        check_echo(Hop::Game, reply.protocol_version)?;
        self.info.user_id = reply.user_id;
        self.info.character_id = non_empty(reply.character_id);
        self.info.tick_rate = TickRate::new(reply.tick_rate);
        self.info.protocol_version = reply.protocol_version.min(setup.config.protocol.version());
        self.answer = reply.lane_answer;
        match self.lane_verdict() {
            Ok(()) => self.info.mode = Mode::Lane,
            Err(why) if setup.classic.is_none() => return Err(ConnectError::LaneRequired(why)),
            Err(why) if self.offer.is_some() => {
                tracing::info!(reason = %why, "the lane was declined; playing in classic mode");
                self.info.lane_declined = Some(why);
            }
            Err(_) => {}
        }

        let Some(key) = self
            .key
            .as_ref()
            .filter(|_| setup.config.protocol.is_sealed())
        else {
            return Ok(None);
        };
        let hello = SealedClientHello {
            public_key: key.public_key().to_vec(),
        };
        link.send_message(setup.config.protocol.encoding(), &hello)
            .map_err(unsent)?;
        Ok(Some(MsgType::SealedServerHello))
    }

    fn lane_verdict(&self) -> Result<(), Reason> {
        let (Some(offer), Some(answer)) = (&self.offer, &self.answer) else {
            return Err(Reason::LaneNotOffered);
        };
        if answer.version == 0 {
            Err(Reason::from_text(&answer.declined))
        } else if !offer.versions.contains(&answer.version) {
            Err(Reason::ServerOutdated)
        } else if offer.fingerprint != answer.fingerprint {
            Err(Reason::TypesMismatch)
        } else {
            Ok(())
        }
    }

    fn handle_hello(
        &mut self,
        setup: &Setup<G>,
        link: &mut Link,
        hello: &SealedServerHello,
    ) -> Result<Option<MsgType>, ConnectError> {
        let token = &self.ticket.token;
        let (Some(key), Ok(token_id)) = (self.key.take(), Claims::read_token_id(token)) else {
            return Err(ConnectError::BadJoinToken);
        };
        let known = setup.identity_key.or(self.ticket.identity_key);
        let mut trust = Trust::new(known.as_ref().map_or(&[], |key| key));
        // A server that has a key always signs, so a signature is missing only if it was stripped.
        trust.require_identity = setup.config.require_identity || known.is_some();
        let hello = ServerHello {
            public_key: &hello.public_key,
            binding: &hello.binding,
            signature: &hello.server_signature,
            error: &hello.error,
        };
        let (session, identity) = key.finish(&token_id, &hello, &trust)?;
        let over_tls = setup.gateway.as_ref().is_some_and(|gateway| gateway.tls);
        self.info.security = Security::of_sealed(identity, over_tls);
        link.seal(session.sealer, session.opener);

        let on_lane = self.info.mode == Mode::Lane;
        if on_lane && let (Some(offer), Some(answer)) = (&self.offer, &self.answer) {
            let (sealer, opener) = session.lane.derive(&offer.key_context(answer));
            link.start_lane(sealer, opener, ConnectionId(answer.connection_id));
        }
        // A server waits for this frame exactly when the token is bound or it answered the offer.
        let bound = Claims::read_unverified(token).is_ok_and(|claims| claims.client_key.is_some());
        if !bound && self.answer.is_none() {
            return Ok(None);
        }
        let confirm = JoinConfirm {
            offer: self.offer.clone(),
            answer: self.answer.clone(),
            lost_slot: self.lost_slot,
            join_data: if on_lane {
                setup.join_data.clone()
            } else {
                Vec::new()
            },
        };
        link.send_message(setup.config.protocol.encoding(), &confirm)
            .map_err(unsent)?;
        Ok(Some(MsgType::JoinWelcome))
    }

    /// Replaces the terms that came in the clear, which anyone on the path could have altered.
    fn handle_welcome(
        &mut self,
        setup: &Setup<G>,
        welcome: JoinWelcome,
    ) -> Result<(), ConnectError> {
        if welcome.protocol_version != setup.config.protocol.version() {
            let fault = "the version in the join request was altered on its way";
            return Err(lost(DisconnectCause::protocol(fault)));
        }
        self.info.protocol_version = welcome.protocol_version;
        self.info.user_id = welcome.user_id;
        if !welcome.map_id.is_empty() {
            self.info.destination.map_id = welcome.map_id;
        }
        self.info.player = (welcome.player_id > 0).then_some(PlayerId::new(welcome.player_id));
        self.info.character_id = non_empty(welcome.character_id);
        self.info.tick_rate = TickRate::new(welcome.tick_rate);
        if let Some(terms) = welcome.terms {
            self.info.slot = if terms.resumed {
                Slot::Resumed
            } else {
                Slot::New
            };
            self.info.reconnected = self.reconnecting && terms.resumed;
        }
        self.terms = welcome.terms;
        Ok(())
    }
}

/// Checks the version that a hop stated when it accepted the client.
pub(crate) fn check_echo(hop: Hop, version: u32) -> Result<(), ConnectError> {
    if version == version::UNSTATED {
        tracing::warn!(%hop, "the peer stated no protocol version");
    }
    version::accepts_echo(version)
        .then_some(())
        .ok_or(ConnectError::VersionMismatch { hop, version })
}

fn refused_by(kick: &KickMessage) -> ConnectError {
    let (hop, error) = (Hop::Game, kick.typed_reason());
    match kick.ruling {
        Some(Ruling { try_again, .. }) => ConnectError::Refused {
            hop,
            error,
            try_again,
        },
        None => ConnectError::refused(hop, error),
    }
}

fn lost(cause: DisconnectCause) -> ConnectError {
    ConnectError::Lost {
        hop: Hop::Game,
        cause,
    }
}

fn unsent(error: tickwire_transport::SendError) -> ConnectError {
    lost(DisconnectCause::Socket(error.to_string()))
}
