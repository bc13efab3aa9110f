//! Taking a slot, leaving it, and holding it in between.
//!
//! A slot is a user's membership of the server, connected or held. A user has at most one. Each
//! begins with `Rules::join` and ends with `Rules::leave`, and a held one counts against the capacity.

use derive_where::derive_where;
use tickwire_game::Game;
use tickwire_replica::{PlayerId, Refusal};
use tickwire_transport::{Link, LinkId, SendError};
use tickwire_wire::proto::{DisconnectMessage, KickMessage};
use tickwire_wire::{Encoding, Payload, Reason};
use web_time::Instant;

use super::ServerCore;
use crate::offer::Dialect;
use crate::roster::{Slot, SlotState};
use crate::tokens::JoinToken;
use crate::{EndCause, ServerEvent};

/// What a client says about the slot that it wants.
#[derive_where(Default)]
pub(super) struct SlotRequest<'a, G: Game> {
    pub(super) data: G::JoinData,
    /// `None` in classic mode, which carries no join data.
    pub(super) encoded: Option<&'a [u8]>,
    pub(super) lost_slot: Option<u64>,
}

impl<G: Game> ServerCore<G> {
    /// Says whether gateways may send new players here. Turn it off to let a server empty before it
    /// is shut down: play goes on, and join tokens that are already out stay good.
    pub fn set_assignable(&mut self, assignable: bool) {
        self.roster.set_assignable(assignable, self.now);
    }

    /// Gives the user the slot that it has, if that is what it asks for, or else a new one. Says
    /// whether the slot was there before.
    pub(super) fn take_slot(
        &mut self,
        link: LinkId,
        token: &JoinToken,
        request: &SlotRequest<G>,
    ) -> Result<(PlayerId, bool), Refusal> {
        let user_id = &token.user_id;
        if let Some(old_link) = self.roster.link_of(user_id) {
            self.end(old_link, EndCause::DuplicateLogin);
        }
        let resumed = self.roster.slot(user_id).filter(|slot| {
            let held = self.world().player(slot.player);
            let same_data = (request.encoded).is_none_or(|data| data == slot.join_data);
            held.is_some_and(|held| held.character_id() == token.character_id)
                && (same_data || request.lost_slot == Some(self.slot_id(slot.player)))
        });
        let resumed = resumed.map(|slot| slot.player);
        let token_id = token.token_id.clone();
        let state = SlotState::Connected { link, token_id };
        let player = match resumed {
            Some(player) => {
                self.realm.set_classic(player, request.encoded.is_none());
                self.realm.set_connected(player, true);
                self.roster.set_state(user_id, state);
                player
            }
            None => {
                self.release(user_id);
                let player = match request.encoded {
                    Some(_) => self
                        .realm
                        .join(user_id, &token.character_id, &request.data)?,
                    None => self.realm.join_classic(user_id, &token.character_id)?,
                };
                let join_data = tickwire_delta::encode(&request.data).unwrap_or_default();
                let slot = Slot {
                    player,
                    join_data,
                    state,
                };
                self.roster.insert(user_id, slot);
                player
            }
        };
        if let Some(link) = self.listener.link_mut(link) {
            link.mark_authenticated();
        }
        tracing::info!(user_id, %player, "a player joined");
        self.stats.joins += 1;
        self.push_event(ServerEvent::Joined {
            player,
            user_id: user_id.clone(),
            resumed: resumed.is_some(),
        });
        Ok((player, resumed.is_some()))
    }

    /// Player ids start again with each server, and its identity key does not.
    pub(super) fn slot_id(&self, player: PlayerId) -> u64 {
        let key = self.identity.public_key();
        u64::from_le_bytes(std::array::from_fn(|nth| key[nth])) ^ player.get()
    }

    /// Ends a session or a handshake. The link lives on until its last frames are delivered.
    pub(super) fn end(&mut self, link: LinkId, mut cause: EndCause) {
        let (mut session, mut handshake) =
            (self.sessions.remove(&link), self.handshakes.remove(&link));
        let encoding = session.as_ref().map(|session| session.encoding);
        let Some(encoding) = encoding.or(handshake.as_ref().map(|it| it.encoding)) else {
            return;
        };
        let session = (session.as_mut()).or_else(|| handshake.as_mut()?.session());
        let player = session.as_ref().map(|session| session.player);
        let dialect = session.map_or(Dialect::Stock, |session| {
            self.stats.add_inputs(session.inputs.stats());
            session.dialect
        });
        if let Some(link) = self.listener.link_mut(link) {
            // A send can find a link ended before the listener has said why.
            if let (EndCause::Undeliverable(_), Some(failure)) = (&cause, link.close_cause()) {
                cause = EndCause::Link(failure);
            }
            send_reason(link, encoding, dialect, &cause);
            link.close();
        }
        let Some((player, user_id)) = player
            .and_then(|player| Some((player, self.world().player(player)?.user_id().to_owned())))
        else {
            return;
        };

        let held = match cause {
            EndCause::Goodbye => self.config.hold_after_goodbye,
            EndCause::Transferred | EndCause::Kicked(_) | EndCause::Shutdown => false,
            EndCause::DuplicateLogin
            | EndCause::NotSealed
            | EndCause::HeartbeatTimeout
            | EndCause::Link(_)
            | EndCause::Undeliverable(_)
            | EndCause::Protocol(_) => true,
        };
        if held {
            self.realm.set_connected(player, false);
            let state = SlotState::Held {
                until: self.now + self.config.hold(),
                evicted: (cause == EndCause::DuplicateLogin).then_some(link),
            };
            self.roster.set_state(&user_id, state);
        } else {
            self.release(&user_id);
        }
        tracing::info!(user_id, %player, cause = cause.to_string(), held, "a session ended");
        *self.stats.endings.entry((&cause).into()).or_default() += 1;
        self.push_event(ServerEvent::Ended {
            player,
            user_id,
            cause,
        });
    }

    /// Carries out what gateways have ordered because a user logged in again.
    pub(super) fn apply_evictions(&mut self) {
        while let Some(eviction) = self.roster.poll_eviction() {
            match self.roster.slot(&eviction.user_id).map(|slot| &slot.state) {
                Some(SlotState::Connected { link, token_id }) if *token_id == eviction.token_id => {
                    self.end(*link, EndCause::DuplicateLogin);
                }
                _ => self.tokens.revoke(&eviction.token_id, self.wall),
            }
        }
    }

    pub(super) fn release_held(&mut self, condition: impl Fn(Instant, Option<LinkId>) -> bool) {
        for user_id in self.roster.held_where(condition) {
            self.release(&user_id);
        }
    }

    /// Sends a frame on a link that is joining, where a failure changes nothing.
    pub(super) fn send_notice(&mut self, link: LinkId, encoding: Encoding, message: &impl Payload) {
        if let Some(link) = self.listener.link_mut(link) {
            let sent = link.send_message(encoding, message);
            self.stats.notices_dropped += u64::from(sent == Err(SendError::Full));
        }
    }

    pub(super) fn release(&mut self, user_id: &str) {
        if let Some(player) = self.player_of(user_id) {
            self.realm.leave(player);
            self.roster.remove(user_id);
        }
    }
}

/// Clients take any `kick` as final, and reconnect after a shutdown or a plain close. A send fails
/// here only on a link that has ended.
fn send_reason(link: &mut Link, encoding: Encoding, dialect: Dialect, cause: &EndCause) {
    let (reason, ruling) = match cause {
        EndCause::Kicked(code) => {
            let refusal = Refusal::new(code.clone());
            (refusal.reason().clone(), dialect.ruling(&refusal))
        }
        EndCause::DuplicateLogin => (Reason::DuplicateLogin, None),
        EndCause::Shutdown => (Reason::ServerShutdown, None),
        // A stock client would take any reason but a shutdown as final.
        EndCause::Undeliverable(_) if dialect == Dialect::Tickwire => (Reason::Undeliverable, None),
        _ => return,
    };
    link.lift_send_limit();
    let reason = reason.as_str().to_owned();
    if matches!(cause, EndCause::Kicked(_) | EndCause::DuplicateLogin) {
        let reason = reason.clone();
        link.send_message(encoding, &KickMessage { reason, ruling })
            .ok();
    }
    link.send_message(encoding, &DisconnectMessage { reason })
        .ok();
}
