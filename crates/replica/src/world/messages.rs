use tickwire_delta::internal::{encode_any, has_owner_only};
use tickwire_delta::{EncodeError, encode_into};
use tickwire_game::{Game, NetId, Tick};
use tickwire_wire::Reason;
use tickwire_wire::lane::{MAX_MESSAGE, MAX_UNRELIABLE};

use crate::interest::Subject;
use crate::{PlayerId, Refusal, World};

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

/// Something that the rules asked the server to do.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Outgoing<P> {
    /// Send a push reliably.
    Push(PlayerId, P),
    /// Send a push that may be lost.
    PushUnreliable(PlayerId, P),
    /// Send a push reliably to every connected player.
    Broadcast(P),
    /// End a player's session for this reason.
    Kick(PlayerId, String),
}

/// Why an event or a push was not sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// The player or entity that it is for is gone, or the player is not connected.
    #[error("its recipient is gone")]
    NoRecipient,
    /// Its queue is at the cap set in [`WorldConfig`](crate::WorldConfig).
    #[error("too many messages are waiting")]
    Full,
    /// Its encoding is over 1,000,000 bytes, or 1150 if it is unreliable.
    #[error("the message takes {len} bytes, over the limit of {max}")]
    TooLarge {
        /// Its length.
        len: usize,
        /// The most allowed.
        max: usize,
    },
    /// One of its fields is outside its declared bounds.
    #[error(transparent)]
    Encode(#[from] EncodeError),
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
    /// in order, with the tick. A player whose place is being held does not.
    ///
    /// # Errors
    ///
    /// If its entity is gone or its player not connected, it is too large, or too many wait. Nothing is sent then.
    pub fn emit(&mut self, event: G::Event, audience: Audience) -> Result<(), SendError> {
        let seeing = |subjects: [Option<Subject>; 2]| {
            let (any, except) = (subjects.iter().any(Option::is_some), None);
            any.then_some(Hearers::Seeing { subjects, except })
        };
        let hearers = match audience {
            Audience::All => Some(Hearers::All),
            Audience::Player(player) => {
                self.require_connected(player)?;
                Some(Hearers::Player(player))
            }
            Audience::Seeing(id) => seeing([self.subject(id), None]),
            Audience::SeeingEither(one, other) => seeing([self.subject(one), self.subject(other)]),
        };
        let hearers = hearers.ok_or(SendError::NoRecipient)?;
        let outcome = self.mailbox.emit(self.tick, event, hearers, encode_into);
        outcome.inspect_err(|_| self.mailbox.events_refused += 1)
    }

    /// Sends a player a message that arrives once, in order.
    ///
    /// # Errors
    ///
    /// If the player is not connected, it is too large, or too many wait. Nothing is sent then.
    pub fn push(&mut self, player: PlayerId, push: G::Push) -> Result<(), SendError> {
        self.require_connected(player)?;
        self.mailbox
            .post(push, MAX_MESSAGE, |push| Outgoing::Push(player, push))
    }

    /// Sends a player a message that may be lost, and that never holds up another.
    ///
    /// # Errors
    ///
    /// As [`push`](Self::push), and it has to fit one datagram.
    pub fn push_unreliable(&mut self, player: PlayerId, push: G::Push) -> Result<(), SendError> {
        self.require_connected(player)?;
        self.mailbox.post(push, MAX_UNRELIABLE, |push| {
            Outgoing::PushUnreliable(player, push)
        })
    }

    /// Sends every connected player a message that arrives once, in order.
    ///
    /// A broadcast has no owner, so this does not compile if the push has an owner-only field:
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
                !has_owner_only::<G::Push>(),
                "`Game::Push` has an `owner_only` field, but a broadcast has no owner: `push` to \
                 each player what that player may see"
            );
        }
        self.mailbox.post(push, MAX_MESSAGE, Outgoing::Broadcast)
    }

    /// Ends a player's session, telling it why. A full queue does not stop a kick, but a player
    /// can be kicked only once.
    pub fn kick(&mut self, player: PlayerId, reason: impl Into<String>) -> bool {
        let Some(kicked) = self.players.get_mut(&player).filter(|found| !found.kicked) else {
            return false;
        };
        kicked.kicked = true;
        self.mailbox
            .post_kick(Outgoing::Kick(player, reason.into()));
        true
    }

    /// Sends a step's effect to those who see the entity, but not to the player that predicted it.
    pub(crate) fn emit_effect(&mut self, event: G::Event, id: NetId, except: Option<PlayerId>) {
        let subjects = [self.subject(id), None];
        let hearers = Hearers::Seeing { subjects, except };
        // A step has nobody to return an error to, so an effect out of bounds travels whole.
        let whole = |event: &_, out: &mut _| {
            encode_any(event, out);
            Ok(())
        };
        // Only the first failure is logged, as steps repeat.
        if let Err(error) = self.mailbox.emit(self.tick, event, hearers, whole) {
            if self.mailbox.effects_dropped == 0 {
                tracing::warn!(%error, entity = %id, "an effect was not sent; others are counted");
            }
            self.mailbox.effects_dropped += 1;
        }
    }

    pub(super) fn subject(&self, id: NetId) -> Option<Subject> {
        let Some((slot, record)) = self.entities.find(id) else {
            return self.mailbox.departed.get(&id).copied();
        };
        Some(Subject::new(slot, record.serial, record.presence()))
    }

    fn require_connected(&self, player: PlayerId) -> Result<(), SendError> {
        let connected = self.player(player).filter(|player| player.connected);
        connected.map(drop).ok_or(SendError::NoRecipient)
    }
}

/// An event that waits for a capture, or is in one.
pub(crate) struct WorldEvent<G: Game> {
    pub(crate) tick: Tick,
    pub(crate) event: G::Event,
    pub(crate) hearers: Hearers,
    /// The length of its encoding.
    pub(crate) bytes: usize,
}

impl<G: Game> Clone for WorldEvent<G> {
    fn clone(&self) -> Self {
        Self {
            event: self.event.clone(),
            ..*self
        }
    }
}

/// An [`Audience`], with its entities as they were when the event happened.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Hearers {
    All,
    Player(PlayerId),
    Seeing {
        subjects: [Option<Subject>; 2],
        except: Option<PlayerId>,
    },
}
