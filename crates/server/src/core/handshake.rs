//! A client's first frames, up to its application for a slot, and how a join is refused.
//!
//! A Cuvara client applies as soon as its token is good, since protocol 3 refuses in the answer to
//! the token. One that confirms applies only when that encrypted frame is authentic.
//!
//! A datagram can arrive long after its client has given up and joined again. So a Cuvara client
//! replaces a live one only once it has answered, and no link replaces a newer one.

use tickwire_game::Game;
use tickwire_transport::LinkId;
use tickwire_wire::internal::version;
use tickwire_wire::proto::{JoinTokenResponse, KickMessage};
use tickwire_wire::{Envelope, Reason};

use super::ServerCore;
use crate::EndCause;
use crate::gate::{Join, SlotRequest};
use crate::hosted::WorldId;
use crate::join_error::JoinError;
use crate::roster::{Application, Owed, Stage};

impl<G: Game> ServerCore<G> {
    /// Reads the steps of the handshake that have arrived, and whatever follows them.
    pub(super) fn read_handshake(&mut self, id: LinkId) {
        let mut frame = std::mem::take(&mut self.buffer);
        // An eviction may revoke the token that is about to be spent.
        self.apply_evictions();
        while self.roster.stage(id).is_some_and(Stage::is_handshaking)
            && (self.cx.listener.link_mut(id)).is_some_and(|link| link.poll_frame(&mut frame))
        {
            match Envelope::parse_from_client(&frame).map(|it| self.take_step(id, &it)) {
                Ok(Ok(())) => {}
                Ok(Err(failure)) => self.refuse_join(id, &failure),
                Err(_) => self.fail_join(id, "malformed_frame"),
            }
        }
        self.buffer = frame;
        self.read_session(id, self.cx.now);
    }

    fn take_step(&mut self, id: LinkId, envelope: &Envelope<'_>) -> Result<(), JoinError> {
        let (cx, gate) = (&mut self.cx, &mut self.gate);
        let request = match self.roster.stage(id) {
            Some(&Stage::AwaitingToken { deadline, .. }) => {
                let encoding = envelope.encoding();
                (self.roster).put(id, Stage::AwaitingToken { deadline, encoding });
                return self.handle_token(id, envelope);
            }
            Some(Stage::AwaitingHello(join) | Stage::Sealing(_, join)) => {
                gate.answer_hello(cx, id, join, envelope)?;
                SlotRequest::default()
            }
            Some(Stage::AwaitingConfirm(join)) => gate.check_confirm(cx.wall, join, envelope)?,
            _ => return Ok(()),
        };
        match self.roster.take(id) {
            Some(Stage::AwaitingHello(mut join)) if join.confirms => {
                join.deadline = cx.now + cx.config.handshake_timeout;
                self.roster.put(id, Stage::AwaitingConfirm(join));
            }
            Some(Stage::AwaitingHello(join)) => self.apply(id, *join, request, Owed::Nothing),
            Some(Stage::AwaitingConfirm(join)) => self.apply(id, *join, request, Owed::Welcome),
            Some(Stage::Sealing(slot, _)) => {
                self.worlds[slot.world].finish_sealing(cx, id);
                self.roster.put(id, Stage::Playing(slot));
            }
            _ => {}
        }
        Ok(())
    }

    fn handle_token(&mut self, id: LinkId, envelope: &Envelope<'_>) -> Result<(), JoinError> {
        let (cx, roster) = (&mut self.cx, &self.roster);
        // It takes no room to hear a kick.
        let has_room_for = |user_id: &str| {
            roster.has_room_for(user_id, cx.config.capacity) || self.kicks.awaits(user_id)
        };
        let join = self
            .gate
            .check_token(cx, id, envelope, &self.catalog, has_room_for)?;
        let user_id = &join.token.user_id;
        // A Cuvara client takes a kick as final only once it has sealed.
        let seals_first = cx.config.protocol.is_sealed()
            && (roster.latest_live(user_id).is_some() || self.kicks.awaits(user_id));
        if join.confirms || seals_first {
            cx.send_notice(id, join.encoding, &join.acceptance(&cx.config));
            self.roster.put(id, Stage::AwaitingHello(Box::new(join)));
        } else {
            self.apply(id, join, SlotRequest::default(), Owed::Acceptance);
        }
        Ok(())
    }

    /// Puts a client in line for a slot, in place of any earlier join of its user.
    fn apply(&mut self, id: LinkId, join: Join, request: SlotRequest<G>, owed: Owed) {
        let mut application = Box::new(Application {
            join,
            request,
            owed,
            world: WorldId::FIRST,
        });
        let missed = match self.route(id, &mut application) {
            Ok(missed) => missed,
            Err(failure) => {
                let (deadline, encoding) = (application.join.deadline, application.join.encoding);
                let stage = match owed {
                    Owed::Acceptance => Stage::AwaitingToken { deadline, encoding },
                    Owed::Welcome | Owed::Nothing => {
                        Stage::AwaitingConfirm(Box::new(application.join))
                    }
                };
                self.roster.put(id, stage);
                return self.refuse_join(id, &failure);
            }
        };
        if let Some((earlier, _)) = self.roster.applicant(application.user_id()) {
            self.refuse_join(earlier, &Reason::DuplicateLogin.into());
        }
        // From here on the capacity bounds it, and it may have to wait for longer than an
        // unauthenticated peer.
        if let Some(link) = self.cx.listener.link_mut(id) {
            link.mark_authenticated();
        }
        application.join.deadline = self.cx.now + self.cx.config.join_timeout;
        let world = application.world;
        self.roster.put(id, Stage::Queued(application));
        match missed {
            Some(cause) => self.repeat_kick(id, cause),
            None => self.worlds[world].queue.push_newcomer(id),
        }
    }

    /// Finds an application its world, or else gives the kick that its client has missed. That comes
    /// first, since the world may be gone.
    fn route(
        &mut self,
        id: LinkId,
        application: &mut Application<G>,
    ) -> Result<Option<EndCause>, JoinError> {
        let user_id = application.user_id();
        if self.roster.latest_live(user_id) > Some(id) {
            return Err(Reason::DuplicateLogin.into());
        }
        let missed = self.kicks.tell(application);
        if missed.is_none() {
            if !self.roster.has_room_for(user_id, self.cx.config.capacity) {
                return Err(Reason::ServerFull.into());
            }
            application.world = self.choose_world(application)?;
        }
        Ok(missed)
    }

    /// Ends the stages whose time has run out, and the waits for kicked clients.
    pub(super) fn expire_stages(&mut self) {
        let now = self.cx.now;
        for id in self.roster.overdue(now) {
            // Its next step may be here, and waiting for the server.
            if self.unread_handshakes.remove(&id) {
                self.read_handshake(id);
            }
            match self.roster.stage(id).filter(|stage| stage.is_overdue(now)) {
                Some(Stage::AwaitingToken { .. } | Stage::AwaitingConfirm(_)) => {
                    self.fail_join(id, "handshake_timeout");
                }
                Some(Stage::AwaitingHello(_) | Stage::Sealing(..)) => {
                    self.refuse_join(id, &Reason::NoSealedSession.into());
                }
                Some(
                    Stage::Queued(_)
                    | Stage::AwaitingSave(_)
                    | Stage::Claiming(_)
                    | Stage::Loading { .. },
                ) => self.refuse_join(id, &Reason::Unavailable.into()),
                Some(Stage::Held(..)) => self.leave(id),
                Some(Stage::Playing(_) | Stage::Saving(_)) | None => {}
            }
        }
        self.review_kicks();
    }

    /// Tells the client why: in the answer to its token if that is still owed, or else in a kick.
    pub(super) fn refuse_join(&mut self, id: LinkId, failure: &JoinError) {
        let Some(stage) = self.roster.stage(id) else {
            return;
        };
        let (counted_as, reason, refusal) = match failure {
            JoinError::Named(reason) => (reason.as_str(), reason, None),
            JoinError::Guarded(guard, reason) => {
                self.cx.stats.count(*guard);
                (reason.as_str(), reason, None)
            }
            JoinError::ByRules(refusal) => ("refused_by_rules", refusal.reason(), Some(refusal)),
        };
        let error = reason.as_str().to_owned();
        let unanswered = (stage.application()).is_some_and(|it| it.owed == Owed::Acceptance);
        if let Some(join) = stage.join().filter(|_| !unanswered) {
            let kick = KickMessage {
                reason: error,
                ruling: refusal.and_then(|refusal| join.terms.dialect.ruling(refusal)),
                transfer: None,
            };
            self.cx.send_notice(id, join.encoding, &kick);
        } else {
            let reply = JoinTokenResponse {
                error,
                protocol_version: version::CURRENT,
                ..JoinTokenResponse::default()
            };
            self.cx.send_notice(id, stage.encoding(), &reply);
        }
        self.fail_join(id, counted_as);
    }

    fn fail_join(&mut self, id: LinkId, why: &str) {
        tracing::debug!(why, "a join failed");
        self.cx.stats.count_refusal(why);
        self.end(id, EndCause::NotSealed);
    }
}
