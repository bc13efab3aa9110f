//! From an application to a session.
//!
//! A client that asks for the slot that its user has takes it over. For a new slot, the rules agree
//! first; then the user's earlier slot is saved, here or on another server; and only then is the new
//! one loaded.

use std::task::Poll;

use tickwire_game::Game;
use tickwire_replica::internal::{Answer, ClassicEncoder};
use tickwire_replica::{PlayerId, Refusal};
use tickwire_transport::LinkId;
use tickwire_wire::internal::version;
use tickwire_wire::proto::JoinWelcome;
use tickwire_wire::{Encoding, Reason};

use super::ServerCore;
use crate::gate::Join;
use crate::join_error::JoinError;
use crate::roster::{Application, Owed, Slot, Stage};
use crate::session::{Classic, Codec, Lane, Session};
use crate::{ClaimError, EndCause, Presence, ServerEvent};

/// What became of a newcomer's turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    /// It has to be looked at again.
    Waiting,
    /// It is out of the line: in, refused, or loading.
    Served,
}

impl<G: Game> ServerCore<G> {
    /// Takes a newcomer through as many stages as it need not wait in.
    pub(super) fn admit(&mut self, id: LinkId) -> Progress {
        self.try_admit(id).unwrap_or_else(|failure| {
            self.refuse_join(id, &failure);
            Progress::Served
        })
    }

    fn try_admit(&mut self, id: LinkId) -> Result<Progress, JoinError> {
        if let Some(Stage::Queued(application)) = self.roster.stage(id) {
            if let Some(cause) = self.kicks.tell(application) {
                self.repeat_kick(id, cause);
                return Ok(Progress::Served);
            }
            let earlier = self.roster.holder(application.user_id());
            if let Some((earlier, stage)) = earlier
                && stage.slot().is_some_and(|slot| application.resumes(slot))
            {
                return Ok(self.take_over(id, earlier));
            }
            let (earlier, world) = (earlier.map(|(earlier, _)| earlier), application.world);
            let verdict = self.worlds[world].realm.admit(&application.applicant(0));
            verdict.map_err(JoinError::ByRules)?;
            self.advance(id, Stage::AwaitingSave);
            if let Some(earlier) = earlier {
                self.give_up(earlier, EndCause::DuplicateLogin);
            }
        }
        if let Some(Stage::AwaitingSave(application)) = self.roster.stage(id) {
            if self.roster.holder(application.user_id()).is_some() {
                return Ok(Progress::Waiting);
            }
            self.advance(id, Stage::Claiming);
        }
        let Some(Stage::Claiming(application)) = self.roster.stage(id) else {
            return Ok(Progress::Served);
        };
        if self.is_crowded(application.world) {
            return Ok(Progress::Waiting);
        }
        let fence = match (self.listing).claim(&application.join.token, self.cx.now, self.cx.wall) {
            Poll::Pending => return Ok(Progress::Waiting),
            Poll::Ready(Ok(fence)) => fence,
            Poll::Ready(Err(ClaimError::Superseded)) => return Err(Reason::DuplicateLogin.into()),
            Poll::Ready(Err(ClaimError::Unavailable)) => return Err(Reason::Unavailable.into()),
        };
        let hosted = &mut self.worlds[application.world];
        hosted.realm.skip_player_ids(self.players_made);
        self.players_made += 1;
        match hosted.realm.enter(&application.applicant(fence)) {
            Answer::Now(result) => self.enter(id, result.map_err(JoinError::ByRules)?, fence),
            Answer::Later(task) => {
                hosted.loads.insert(task, id);
                self.advance(id, |application| Stage::Loading {
                    application,
                    fence,
                    task,
                });
            }
        }
        Ok(Progress::Served)
    }

    pub(super) fn handle_loaded(&mut self, id: LinkId, result: Result<PlayerId, Refusal>) {
        match (self.roster.stage(id), result) {
            (Some(&Stage::Loading { fence, .. }), Ok(player)) => self.enter(id, player, fence),
            (_, Err(refusal)) => self.refuse_join(id, &JoinError::ByRules(refusal)),
            _ => debug_assert!(false, "a join that ends abandons its load"),
        }
    }

    fn advance(&mut self, id: LinkId, next: impl FnOnce(Box<Application<G>>) -> Stage<G>) {
        if let Some(application) = self.roster.take(id).and_then(Stage::into_application) {
            self.roster.put(id, next(application));
        }
    }

    /// Tells a client of the kick that it missed, in a form that it takes as final.
    pub(super) fn repeat_kick(&mut self, id: LinkId, cause: EndCause) {
        if let Some(application) = self.roster.stage(id).and_then(Stage::application)
            && application.owed == Owed::Acceptance
        {
            let acceptance = application.join.acceptance(&self.cx.config);
            (self.cx).send_notice(id, application.join.encoding, &acceptance);
        }
        self.cx.stats.count_refusal("kicked");
        self.end(id, cause);
    }

    /// Moves a slot to a new link, once the rules have heard that the old one is gone. They may
    /// answer that with a kick, and the newcomer then gets a new slot.
    fn take_over(&mut self, id: LinkId, earlier: LinkId) -> Progress {
        if !matches!(self.roster.stage(earlier), Some(Stage::Held(_, hold)) if hold.announced) {
            self.end(earlier, EndCause::DuplicateLogin);
            return Progress::Waiting;
        }
        let application = self.roster.take(id).and_then(Stage::into_application);
        if let (Some(Stage::Held(mut slot, _)), Some(application)) =
            (self.roster.take(earlier), application)
        {
            slot.token_id.clone_from(&application.join.token.token_id);
            slot.confirms = application.join.confirms;
            let realm = &mut self.worlds[slot.world].realm;
            realm.set_classic(slot.player, application.request.encoded.is_none());
            realm.set_connected(slot.player, true);
            self.begin_session(id, *application, slot, true);
        }
        Progress::Served
    }

    /// Makes the slot of a player whom the rules have just let in.
    fn enter(&mut self, id: LinkId, player: PlayerId, fence: u64) {
        if let Some(application) = self.roster.take(id).and_then(Stage::into_application) {
            // The count starts again with each server, and its identity key does not.
            let key = self.identity_key();
            self.slots_made += 1;
            let slot_id = u64::from_le_bytes(std::array::from_fn(|nth| key[nth])) ^ self.slots_made;
            let slot = application.new_slot(player, fence, slot_id);
            self.begin_session(id, *application, Box::new(slot), false);
        }
    }

    fn begin_session(
        &mut self,
        id: LinkId,
        application: Application<G>,
        slot: Box<Slot>,
        resumed: bool,
    ) {
        let (mut join, player) = (application.join, slot.player);
        let codec = self.choose_codec(player, &join);
        let (cx, hosted) = (&mut self.cx, &mut self.worlds[slot.world]);
        let mut session = Session::new(player, codec, &join, &cx.config, cx.now);
        match application.owed {
            Owed::Acceptance => cx.send_notice(id, join.encoding, &join.acceptance(&cx.config)),
            Owed::Welcome => {
                // An attempt whose welcome was lost may have made this slot after the old one ended.
                let is_lost_one = (application.request.lost_slot).is_none_or(|it| it == slot.id);
                let welcome = JoinWelcome {
                    player_id: player.get(),
                    map_id: hosted.key.map_id().to_owned(),
                    tick: hosted.realm.world().tick().0,
                    snapshot_interval: cx.config.snapshot_interval(),
                    user_id: slot.user_id.clone(),
                    character_id: slot.character_id.clone(),
                    tick_rate: cx.config.tick_rate.hz(),
                    protocol_version: join.version.stated(),
                    terms: Some(cx.config.terms(
                        slot.id,
                        resumed && is_lost_one,
                        hosted.hold(&cx.config),
                    )),
                };
                cx.send_notice(id, Encoding::Protobuf, &welcome);
            }
            Owed::Nothing => {}
        }
        cx.stats.joins += 1;
        cx.stats.unversioned_joins += u64::from(join.version.stated() == version::UNSTATED);
        let (user_id, token_id) = (slot.user_id.clone(), &slot.token_id);
        (self.listing).set_presence(&user_id, Presence::Live { token_id });
        self.kicks.forget(&user_id);

        let stage = if application.owed == Owed::Acceptance && cx.config.protocol.is_sealed() {
            session.start_sealing();
            join.deadline = cx.now + cx.config.handshake_timeout;
            Stage::Sealing(slot, Box::new(join))
        } else {
            Stage::Playing(slot)
        };
        let world = hosted.key.clone();
        hosted.was_entered = true;
        hosted.add_session(id, session);
        hosted.holders.insert(player, id);
        self.roster.put(id, stage);
        tracing::info!(user_id, %player, ?world, "a player joined");
        self.push_event(ServerEvent::Joined {
            player,
            user_id,
            world,
            resumed,
        });
        // Whatever it sent while it waited is still in its link.
        self.handle_readable(id, self.cx.now);
    }

    /// A declined client has come this far only if the game has an adapter.
    fn choose_codec(&self, player: PlayerId, join: &Join) -> Box<dyn Codec<G>> {
        let Some(adapter) = (self.adapter.clone()).filter(|_| join.terms.declined.is_some()) else {
            return Box::new(Lane::new(player, &self.cx.config));
        };
        let (version, encoding) = (join.version.stated(), join.encoding);
        let config = self.cx.config.classic_snapshots.clone();
        let encoder = ClassicEncoder::new(adapter, version, encoding, config, &join.token.user_id);
        Box::new(Classic::new(
            player,
            encoder,
            encoding,
            version,
            &self.cx.config,
        ))
    }
}
