//! What the rules send: events, pushes and kicks.

use tickwire_delta::internal::{encode_any, encode_into, hides_fields};
use tickwire_delta::{EncodeError, View};
use tickwire_game::{Game, NetId};
use tickwire_wire::Reason;
use tickwire_wire::internal::lane::{MAX_MESSAGE, MAX_UNRELIABLE};

use super::SendError;
use super::mailbox::Outgoing;
use crate::interest::{EntitySample, Recipients};
use crate::journal::Edit;
use crate::{PlayerId, Refusal, World, WorldError, WorldKey};

/// Who receives an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Audience {
    /// Every connected player.
    All,
    /// One player.
    Player(PlayerId),
    /// Those who see an entity. It may have been despawned since the last snapshot.
    Seeing(NetId),
    /// Those who see at least one of two entities, such as an attacker and its target.
    SeeingEither(NetId, NetId),
}

/// Lets `?` turn down a join or a command whose message could not be sent.
impl From<SendError> for Refusal {
    fn from(error: SendError) -> Self {
        match error {
            SendError::NoRecipient => Reason::NotFound.into(),
            SendError::Full => Self::from(Reason::Unavailable).try_again(),
            SendError::TooLarge { .. } | SendError::Encode(EncodeError::TooLong { .. }) => {
                Reason::TooLarge.into()
            }
            SendError::Encode(_) => Reason::InvalidPayload.into(),
        }
    }
}

/// Events and pushes.
impl<G: Game> World<G> {
    /// Reports something that happened on this tick. Each player in the audience receives it once,
    /// in order, while the entities that it names are drawn. A player whose slot is held does not,
    /// nor does one that joins or comes back later.
    ///
    /// # Errors
    ///
    /// If its entity is gone or its player not connected, it is too large, or too many wait. Nothing is sent then.
    pub fn emit(&mut self, event: G::Event, audience: Audience) -> Result<(), SendError> {
        let seeing = |samples: [Option<EntitySample>; 2]| {
            let (any, except) = (samples.iter().any(Option::is_some), None);
            any.then_some(Recipients::Seeing {
                samples,
                except,
                effect_of: None,
            })
        };
        let recipients = match audience {
            Audience::All => Some(Recipients::All),
            Audience::Player(player) => {
                self.require_connected(player)?;
                Some(Recipients::Player(player))
            }
            Audience::Seeing(id) => seeing([self.sample(id), None]),
            Audience::SeeingEither(one, other) => seeing([self.sample(one), self.sample(other)]),
        };
        let recipients = recipients.ok_or(SendError::NoRecipient)?;
        let tick = self.tick;
        let outcome = self.observe_send(|it| it.emit(tick, event, recipients, encode_into));
        outcome.inspect_err(|_| self.mailbox.events_refused += 1)
    }

    /// Sends a player a message that arrives once, in order.
    ///
    /// # Errors
    ///
    /// If the player is not connected, it is too large, or too many wait. Nothing is sent then.
    pub fn push(&mut self, player: PlayerId, push: G::Push) -> Result<(), SendError> {
        self.require_connected(player)?;
        self.observe_send(|it| it.post(push, MAX_MESSAGE, |push| Outgoing::Push(player, push)))
    }

    /// Sends a player a message that may be lost, and that never holds up another.
    ///
    /// # Errors
    ///
    /// As [`push`](Self::push), and it has to fit one datagram.
    pub fn push_unreliable(&mut self, player: PlayerId, push: G::Push) -> Result<(), SendError> {
        self.require_connected(player)?;
        let wrap = |push| Outgoing::PushUnreliable(player, push);
        self.observe_send(|it| it.post(push, MAX_UNRELIABLE, wrap))
    }

    /// Sends every connected player a message that arrives once, in order.
    ///
    /// A broadcast has no owner, so this does not compile if the push has an owner-only or a
    /// team-only field:
    ///
    /// ```compile_fail,E0080
    /// # use tickwire_game::{Game, StepContext};
    /// # #[derive(Clone, Debug, tickwire_delta::Delta)]
    /// struct Deal(#[delta(owner_only)] u8);
    /// # struct Cards;
    /// # impl Game for Cards {
    /// #     type Input = (); type Entity = (); type Global = (); type Event = ();
    /// #     type Command = (); type Reply = (); type Push = Deal; type JoinData = ();
    /// #     fn step(&self, _: &mut (), _: &(), _: &mut StepContext<'_, Self>) {}
    /// #     fn position(_: &()) -> Option<[f32; 3]> { None }
    /// # }
    /// # let deal: fn(&mut tickwire_replica::World<Cards>) -> _ = |world|
    /// world.broadcast(Deal(7));
    /// # std::hint::black_box(deal);
    /// ```
    ///
    /// # Errors
    ///
    /// If it is too large, or too many wait. Nothing is sent then.
    pub fn broadcast(&mut self, push: G::Push) -> Result<(), SendError> {
        const {
            assert!(
                !hides_fields::<G::Push>(View::Public),
                "`Game::Push` has an `owner_only` or `team_only` field, but a broadcast has no \
                 owner: `push` to each player what that player may see"
            );
        }
        self.observe_send(|it| it.post(push, MAX_MESSAGE, Outgoing::Broadcast))
    }

    /// Ends a player's session, telling it why. A full queue does not stop a kick, and a second one
    /// changes nothing.
    ///
    /// A server first sends the player's [late replies](Self::reply_later), and waits up to
    /// [`task_timeout`](crate::WorldConfig::task_timeout) for them. Meanwhile the player's input is
    /// the default, and no command of its runs.
    ///
    /// # Errors
    ///
    /// If the player has left.
    pub fn kick(&mut self, player: PlayerId, reason: impl Into<String>) -> Result<(), WorldError> {
        self.note_edit(|| Edit::Kick(player));
        if !std::mem::replace(&mut self.player_mut(player)?.kicked, true) {
            self.mailbox
                .post_kick(Outgoing::Kick(player, reason.into()));
        }
        Ok(())
    }

    /// Sends a player to another world, on this server or any other. It leaves this one as if it
    /// were kicked, and its client then joins `to` by itself, once [`leave`](crate::Rules::leave)
    /// has saved it. It plays on while its late replies are awaited. A player who has been kicked or
    /// sent already is left as it is.
    ///
    /// A Cuvara client cannot be sent. It is kicked with `transferred`, so push it the
    /// destination first.
    ///
    /// # Errors
    ///
    /// If the player has left.
    pub fn transfer(
        &mut self,
        player: PlayerId,
        to: impl Into<WorldKey>,
    ) -> Result<(), WorldError> {
        let to = to.into();
        self.note_edit(|| Edit::Transfer(player, to.clone()));
        let state = self.player_mut(player)?;
        if !state.kicked {
            state.destination = Some(Box::new(to));
        }
        self.kick(player, Reason::Transferred.as_str())
    }

    /// Ends the world. It runs no further tick and admits nobody, and the players who have not been
    /// [sent elsewhere](Self::transfer) are kicked with `reason`. They are saved as usual, and then
    /// [`Rules::stop`](crate::Rules::stop) runs. If it is the world that its server started with, the
    /// server shuts down, once any matches have ended.
    pub fn end(&mut self, reason: &str) {
        self.note_edit(|| Edit::End);
        self.ended = true;
        for player in self.players.keys().copied().collect::<Vec<_>>() {
            self.kick(player, reason).ok();
        }
    }

    /// Sends a step's effect to those who see the entity, but not to the player that predicted it.
    pub(crate) fn emit_effect(&mut self, event: G::Event, id: NetId, except: Option<PlayerId>) {
        let samples = [self.sample(id), None];
        let recipients = Recipients::Seeing {
            samples,
            except,
            effect_of: Some(id),
        };
        // A step has nobody to return an error to, so an effect out of bounds travels whole.
        let whole = |event: &_, out: &mut _| {
            encode_any(event, out);
            Ok(())
        };
        let tick = self.tick;
        // Only the first failure is logged, as steps repeat.
        if let Err(error) = self.observe_send(|it| it.emit(tick, event, recipients, whole)) {
            if self.mailbox.effects_dropped == 0 {
                tracing::warn!(%error, entity = %id, "an effect was not sent; others are counted");
            }
            self.mailbox.effects_dropped += 1;
        }
    }

    pub(super) fn sample(&self, id: NetId) -> Option<EntitySample> {
        let Some((slot, _)) = self.entities.find(id) else {
            return self.mailbox.departed.get(&id).cloned();
        };
        self.sample_with_kin(slot)
    }

    fn require_connected(&self, player: PlayerId) -> Result<(), SendError> {
        let connected = self.player(player).filter(|player| player.connected);
        connected.map(drop).ok_or(SendError::NoRecipient)
    }
}
