//! Ending a join or a session, holding its slot, and giving the slot up.
//!
//! Nothing here calls the rules: they hear of it from their world's queue.

use tickwire_game::Game;
use tickwire_replica::{Player, Refusal};
use tickwire_transport::{CloseCause, Link, LinkId};
use tickwire_wire::proto::{DisconnectMessage, KickMessage, Transfer, TransferMapResponse};
use tickwire_wire::{Encoding, Reason};

use super::ServerCore;
use crate::hosted::Call;
use crate::offer::Dialect;
use crate::roster::{Hold, Slot, Stage};
use crate::{EndCause, Eviction, Guard, Presence, ServerEvent};

impl<G: Game> ServerCore<G> {
    pub(super) fn handle_closed(&mut self, id: LinkId, cause: CloseCause) {
        // Its last frames may include a goodbye.
        self.read_session(id, self.cx.now);
        if let Some(guard) = Guard::of_close(cause) {
            self.cx.stats.count(guard);
        }
        let is_orderly = matches!(cause, CloseCause::Closed | CloseCause::PeerClosed);
        match self.roster.stage(id) {
            // An evicted client that acknowledges its kick was alive, so nobody resumes.
            Some(Stage::Held(slot, hold))
                if hold.evicted && is_orderly && self.roster.applicant(&slot.user_id).is_none() =>
            {
                self.leave(id);
            }
            Some(Stage::Saving(_)) | None if !is_orderly => self.kicks.note_unheard(id),
            Some(Stage::Held(..) | Stage::Saving(_)) | None => {}
            Some(Stage::Playing(_)) => self.end(id, EndCause::Link(cause)),
            Some(_) => {
                self.cx.stats.count_refusal("link_ended");
                self.end(id, EndCause::Link(cause));
            }
        }
    }

    /// Ends a join or a session. The link lives on until its last frames are delivered.
    pub(super) fn end(&mut self, id: LinkId, cause: EndCause) {
        let Some(stage) = self.roster.stage(id) else {
            return;
        };
        if let Some(slot) = stage.slot() {
            // One that is ending in good order still has commands to run.
            let session = self.worlds[slot.world].sessions.get(&id);
            if session.is_some_and(|session| session.ending.is_none() || cause.is_kick())
                && let Some(Stage::Sealing(slot, _) | Stage::Playing(slot)) = self.roster.take(id)
            {
                self.end_session(id, slot, cause);
            }
            return;
        }
        let dialect = stage.join().map_or(Dialect::Cuvara, |it| it.terms.dialect);
        if let Some(link) = self.cx.listener.link_mut(id) {
            send_reason(link, stage.encoding(), dialect, &cause);
            link.close();
        }
        match self.roster.take(id) {
            Some(Stage::Claiming(application)) => self.listing.release(application.user_id()),
            Some(Stage::Loading {
                application, task, ..
            }) => {
                self.worlds[application.world].abandon(task);
                self.listing.release(application.user_id());
            }
            _ => {}
        }
    }

    fn end_session(&mut self, id: LinkId, slot: Box<Slot>, mut cause: EndCause) {
        let (cx, hosted) = (&mut self.cx, &mut self.worlds[slot.world]);
        if is_heard(&cause) {
            hosted.send_the_rest(cx, id);
        }
        let session = hosted.end_session(cx, id);
        let is_kicked = session.as_ref().is_some_and(|it| it.has_kept_kick());
        // A link can break while its kick waits for late replies.
        if cx.listener.link(id).is_none() {
            self.kicks.note_unheard(id);
        }
        if let Some(session) = session
            && let Some(link) = cx.listener.link_mut(id)
        {
            // A send can find a link ended before the listener has said why.
            if let (EndCause::Undeliverable(_), Some(failure)) = (&cause, link.close_cause()) {
                cause = EndCause::Link(failure);
            }
            send_reason(link, session.encoding, session.dialect, &cause);
            link.close();
        }
        let may_resume = match cause {
            EndCause::Goodbye => cx.config.hold_after_goodbye,
            EndCause::Transferred
            | EndCause::Sent(_)
            | EndCause::Kicked(_)
            | EndCause::Shutdown => false,
            EndCause::DuplicateLogin
            | EndCause::NotSealed
            | EndCause::HeartbeatTimeout
            | EndCause::Link(_)
            | EndCause::Undeliverable(_)
            | EndCause::Protocol(_) => true,
        };
        let (player, user_id) = (slot.player, slot.user_id.clone());
        let held = may_resume && !slot.given_up && !is_kicked;
        if held {
            let hold = Hold {
                until: cx.now + hosted.hold(&cx.config),
                evicted: cause == EndCause::DuplicateLogin,
                announced: false,
            };
            hosted.queue.push(id, Call::Disconnected);
            self.listing.set_presence(&user_id, Presence::Held);
            self.roster.put(id, Stage::Held(slot, hold));
        } else {
            self.start_saving(id, slot);
        }
        tracing::info!(user_id, %player, cause = cause.to_string(), held, "a session ended");
        *self.cx.stats.endings.entry((&cause).into()).or_default() += 1;
        self.push_event(ServerEvent::Ended {
            player,
            user_id,
            cause,
        });
    }

    /// Ends a slot with no hold. If it is connected, its session ends for `cause`.
    pub(super) fn give_up(&mut self, id: LinkId, cause: EndCause) {
        self.roster.update_slot(id, |slot| slot.given_up = true);
        self.end(id, cause);
        self.leave(id);
    }

    /// The same, but a client that is playing first gets the results of its commands.
    pub(super) fn give_up_after_commands(&mut self, id: LinkId, cause: EndCause) {
        let Some(Stage::Playing(slot)) = self.roster.stage(id) else {
            return self.give_up(id, cause);
        };
        self.worlds[slot.world].end_after_commands(id, cause);
        self.roster.update_slot(id, |slot| slot.given_up = true);
    }

    /// Gives up a slot if it is held.
    pub(super) fn leave(&mut self, id: LinkId) {
        match self.roster.take(id) {
            Some(Stage::Held(slot, _)) => self.start_saving(id, slot),
            Some(other) => self.roster.put(id, other),
            None => {}
        }
    }

    fn start_saving(&mut self, id: LinkId, mut slot: Box<Slot>) {
        slot.given_up = true;
        self.worlds[slot.world].queue.push(id, Call::Leave);
        self.listing.set_presence(&slot.user_id, Presence::Gone);
        self.roster.put(id, Stage::Saving(slot));
    }

    /// The slot is saved, so the user's next one may load, here or elsewhere.
    pub(super) fn handle_left(&mut self, id: LinkId) {
        if let Some(Stage::Saving(slot)) = self.roster.take(id) {
            self.listing.release(&slot.user_id);
        }
    }

    pub(super) fn kick(&mut self, id: LinkId, reason: String) {
        let Some((stage, slot)) = self.roster.stage(id).and_then(|it| Some((it, it.slot()?)))
        else {
            return;
        };
        let hosted = &self.worlds[slot.world];
        let sent_to = (hosted.realm.world().player(slot.player)).and_then(Player::destination);
        let cause = sent_to
            .cloned()
            .map_or(EndCause::Kicked(reason), EndCause::Sent);
        let is_held = matches!(stage, Stage::Held(..));
        if is_held || (matches!(stage, Stage::Playing(_)) && slot.confirms) {
            let hold_ends = self.cx.now + hosted.hold(&self.cx.config);
            (self.kicks).keep(
                slot,
                &hosted.key,
                (!is_held).then_some(id),
                &cause,
                hold_ends,
            );
        }
        match (hosted.sessions.get(&id)).is_some_and(|it| it.owes_results()) {
            true => self.give_up_after_commands(id, cause),
            false => self.give_up(id, cause),
        }
    }

    /// Has gateways send a client that missed its kick back here, as they would to a held slot.
    pub(super) fn review_kicks(&mut self) {
        for (user_id, is_recalled) in self.kicks.review(self.cx.now) {
            // A user who has a slot again is listed for that.
            if matches!(
                self.roster.holder(&user_id),
                None | Some((_, Stage::Saving(_)))
            ) {
                let presence = if is_recalled {
                    Presence::Held
                } else {
                    Presence::Gone
                };
                self.listing.set_presence(&user_id, presence);
            }
        }
    }

    /// Carries out what the directory orders because a user has logged in or joined again.
    pub(super) fn apply_evictions(&mut self) {
        while let Some(eviction) = self.listing.poll_eviction() {
            match eviction.slot {
                Some(fence) => self.evict_slot(&eviction.user_id, fence),
                None => self.evict_connection(&eviction),
            }
        }
    }

    fn evict_slot(&mut self, user_id: &str, fence: u64) {
        self.kicks.note_moved(user_id);
        if let Some((id, stage)) = self.roster.holder(user_id)
            && stage.slot().is_some_and(|slot| slot.fence <= fence)
        {
            self.give_up(id, EndCause::DuplicateLogin);
        }
        if let Some((id, &Stage::Loading { fence: own, .. })) = self.roster.applicant(user_id)
            && own <= fence
        {
            self.refuse_join(id, &Reason::DuplicateLogin.into());
        }
    }

    fn evict_connection(&mut self, eviction: &Eviction) {
        let (user_id, token_id) = (&eviction.user_id, &eviction.token_id);
        if let Some((id, stage)) = self.roster.holder(user_id)
            && stage.is_connected()
            && stage.slot().is_some_and(|slot| slot.token_id == *token_id)
        {
            self.end(id, EndCause::DuplicateLogin);
        } else if let Some((id, stage)) = self.roster.applicant(user_id)
            && stage
                .join()
                .is_some_and(|it| it.token.token_id == *token_id)
        {
            self.refuse_join(id, &Reason::DuplicateLogin.into());
        } else {
            self.gate.tokens.revoke(token_id, self.cx.wall);
        }
    }
}

/// Whether the client is listening, as far as the server knows, and its stream is in order.
fn is_heard(cause: &EndCause) -> bool {
    match cause {
        EndCause::Kicked(_)
        | EndCause::Sent(_)
        | EndCause::Transferred
        | EndCause::DuplicateLogin
        | EndCause::Shutdown => true,
        EndCause::Goodbye
        | EndCause::NotSealed
        | EndCause::HeartbeatTimeout
        | EndCause::Link(_)
        | EndCause::Undeliverable(_)
        | EndCause::Protocol(_) => false,
    }
}

/// Clients take any `kick` as final, and reconnect after a shutdown or a plain close. A send fails
/// here only on a link that has ended.
fn send_reason(link: &mut Link, encoding: Encoding, dialect: Dialect, cause: &EndCause) {
    let (reason, ruling) = match cause {
        EndCause::Transferred => {
            link.lift_send_limit();
            let (ok, error) = (true, String::new());
            link.send_message(encoding, &TransferMapResponse { ok, error })
                .ok();
            return;
        }
        EndCause::Kicked(code) => {
            let refusal = Refusal::new(code.clone());
            (refusal.reason().clone(), dialect.ruling(&refusal))
        }
        EndCause::Sent(_) => (Reason::Transferred, None),
        EndCause::DuplicateLogin => (Reason::DuplicateLogin, None),
        EndCause::Shutdown => (Reason::ServerShutdown, None),
        // A Cuvara client would take any reason but a shutdown as final.
        EndCause::Undeliverable(_) if dialect == Dialect::Tickwire => (Reason::Undeliverable, None),
        _ => return,
    };
    link.lift_send_limit();
    let reason = reason.as_str().to_owned();
    if cause.is_kick() || *cause == EndCause::DuplicateLogin {
        let transfer = match cause {
            EndCause::Sent(world) if dialect == Dialect::Tickwire => Some(Transfer {
                map_id: world.map_id().to_owned(),
                party_id: world.group_id().unwrap_or_default().to_owned(),
            }),
            _ => None,
        };
        let kick = KickMessage {
            reason: reason.clone(),
            ruling,
            transfer,
        };
        link.send_message(encoding, &kick).ok();
    }
    link.send_message(encoding, &DisconnectMessage { reason })
        .ok();
}
