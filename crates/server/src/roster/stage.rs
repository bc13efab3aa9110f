//! How far a peer has come, from its first datagram to its last save.

use tickwire_game::Game;
use tickwire_replica::internal::TaskId;
use tickwire_replica::{Applicant, PlayerId};
use tickwire_wire::Encoding;
use web_time::Instant;

use crate::gate::{Join, SlotRequest};
use crate::hosted::WorldId;

/// A peer moves only down this list, and skips what it does not need. It is known by the link that
/// it came on, which it outlives: a reconnection is a new peer, which takes over the [`Slot`].
pub(crate) enum Stage<G: Game> {
    AwaitingToken {
        deadline: Instant,
        /// That of its first frame, which a refusal is written in.
        encoding: Encoding,
    },
    AwaitingHello(Box<Join>),
    AwaitingConfirm(Box<Join>),
    /// In line for the rules, which have not been asked.
    Queued(Box<Application<G>>),
    /// The rules agree, and the user's earlier slot on this server is being saved.
    AwaitingSave(Box<Application<G>>),
    /// The directory is being asked for the user, whom another server may still be saving.
    Claiming(Box<Application<G>>),
    Loading {
        application: Box<Application<G>>,
        fence: u64,
        task: TaskId,
    },
    /// A Cuvara client is in the world before its key exchange, as protocol 3 has it.
    Sealing(Box<Slot>, Box<Join>),
    Playing(Box<Slot>),
    Held(Box<Slot>, Hold),
    /// The player is leaving the world, and the slot lasts until its saves have finished.
    Saving(Box<Slot>),
}

/// A proven client's request for a slot. It counts against the capacity.
pub(crate) struct Application<G: Game> {
    pub(crate) join: Join,
    pub(crate) request: SlotRequest<G>,
    pub(crate) owed: Owed,
    pub(crate) world: WorldId,
}

/// The frame that tells a client that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owed {
    /// The answer to its token.
    Acceptance,
    Welcome,
    /// A Cuvara client takes the key exchange for that.
    Nothing,
}

/// A user's membership of the server. Each begins with `Rules::join` and ends with `Rules::leave`.
#[derive(Debug)]
pub(crate) struct Slot {
    /// What its client knows it by.
    pub(crate) id: u64,
    pub(crate) user_id: String,
    pub(crate) character_id: String,
    /// As the rules were given it, encoded.
    pub(crate) join_data: Vec<u8>,
    pub(crate) world: WorldId,
    pub(crate) player: PlayerId,
    /// Its fencing number, which is above that of each earlier slot of the user.
    pub(crate) fence: u64,
    /// Of its latest connection, as is `confirms`.
    pub(crate) token_id: String,
    pub(crate) confirms: bool,
    /// It is not held when its session ends, whatever the cause.
    pub(crate) given_up: bool,
    /// When its ending stops waiting for late replies, once it has begun to.
    pub(crate) leave_by: Option<Instant>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Hold {
    pub(crate) until: Instant,
    /// Its client was kicked for a second login. If that client turns out to be alive, the slot is
    /// given up; if it had crashed, the slot waits for that login.
    pub(crate) evicted: bool,
    /// `Rules::disconnected` has run, so the slot can be resumed.
    pub(crate) announced: bool,
}

impl<G: Game> Stage<G> {
    /// What the peer's token said, until it is playing.
    pub(crate) fn join(&self) -> Option<&Join> {
        match self {
            Self::AwaitingHello(join) | Self::AwaitingConfirm(join) | Self::Sealing(_, join) => {
                Some(join)
            }
            _ => self.application().map(|application| &application.join),
        }
    }

    /// The encoding that it is answered in, until it has a session.
    pub(crate) fn encoding(&self) -> Encoding {
        match self {
            Self::AwaitingToken { encoding, .. } => *encoding,
            _ => self.join().map_or(Encoding::Protobuf, |join| join.encoding),
        }
    }

    pub(crate) fn application(&self) -> Option<&Application<G>> {
        match self {
            Self::Queued(application)
            | Self::AwaitingSave(application)
            | Self::Claiming(application)
            | Self::Loading { application, .. } => Some(application),
            _ => None,
        }
    }

    pub(crate) fn into_application(self) -> Option<Box<Application<G>>> {
        match self {
            Self::Queued(application)
            | Self::AwaitingSave(application)
            | Self::Claiming(application)
            | Self::Loading { application, .. } => Some(application),
            _ => None,
        }
    }

    pub(crate) fn slot(&self) -> Option<&Slot> {
        match self {
            Self::Sealing(slot, _)
            | Self::Playing(slot)
            | Self::Held(slot, _)
            | Self::Saving(slot) => Some(slot),
            _ => None,
        }
    }

    /// The world that it is in, or applying to.
    pub(crate) fn world(&self) -> Option<WorldId> {
        (self.slot().map(|slot| slot.world)).or(self.application().map(|it| it.world))
    }

    /// Whether the next frame on its link is a step of the handshake.
    pub(crate) fn is_handshaking(&self) -> bool {
        matches!(
            self,
            Self::AwaitingToken { .. }
                | Self::AwaitingHello(_)
                | Self::AwaitingConfirm(_)
                | Self::Sealing(..)
        )
    }

    /// Whether it has a session in its world.
    pub(crate) fn is_connected(&self) -> bool {
        matches!(self, Self::Sealing(..) | Self::Playing(_))
    }

    /// Whether it has timed out. A session has its heartbeat for that, and a save its world's timeouts.
    pub(crate) fn is_overdue(&self, now: Instant) -> bool {
        match self {
            Self::AwaitingToken { deadline, .. } => *deadline <= now,
            Self::Held(_, hold) => hold.until <= now,
            _ => self.join().is_some_and(|join| join.deadline <= now),
        }
    }
}

impl<G: Game> Application<G> {
    pub(crate) fn user_id(&self) -> &str {
        &self.join.token.user_id
    }

    pub(crate) fn applicant(&self, fence: u64) -> Applicant<'_, G> {
        let (character_id, data) = (&self.join.token.character_id, &self.request.data);
        let mut applicant = Applicant::new(self.user_id(), character_id, data);
        (applicant.classic, applicant.fence) = (self.request.encoded.is_none(), fence);
        applicant
    }

    /// Whether it asks for the slot that its user has, and not for a new one.
    pub(crate) fn resumes(&self, slot: &Slot) -> bool {
        let encoded = self.request.encoded.as_ref();
        let same_data = encoded.is_none_or(|data| *data == slot.join_data);
        !slot.given_up
            && slot.world == self.world
            && slot.character_id == self.join.token.character_id
            && (same_data || self.request.lost_slot == Some(slot.id))
    }

    pub(crate) fn new_slot(&self, player: PlayerId, fence: u64, id: u64) -> Slot {
        let token = &self.join.token;
        Slot {
            id,
            user_id: token.user_id.clone(),
            character_id: token.character_id.clone(),
            join_data: tickwire_delta::encode(&self.request.data).unwrap_or_default(),
            world: self.world,
            player,
            fence,
            token_id: token.token_id.clone(),
            confirms: self.join.confirms,
            given_up: false,
            leave_by: None,
        }
    }
}
