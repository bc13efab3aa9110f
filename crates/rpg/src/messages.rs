use tickwire_delta::Delta;
use tickwire_game::NetId;

use crate::content::{AbilityId, StatusId};

/// The longest text that can be said, in bytes.
pub(crate) const LONGEST_TEXT: usize = 256;

/// Something that happened in combat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Delta)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// Who caused it.
    pub source: Option<NetId>,
    /// Whom it happened to.
    pub target: Option<NetId>,
    /// A number whose meaning depends on the kind.
    pub amount: i32,
    /// The ability behind it.
    pub ability: Option<AbilityId>,
    /// The status that it is about.
    pub status: Option<StatusId>,
    /// It was a critical hit.
    pub critical: bool,
    /// The target was immune.
    pub immune: bool,
    /// It is one pulse of a status.
    pub periodic: bool,
}

impl Event {
    /// An event with no amount, ability or status.
    pub fn new(kind: EventKind, source: Option<NetId>, target: Option<NetId>) -> Self {
        Self {
            kind,
            source,
            target,
            amount: 0,
            ability: None,
            status: None,
            critical: false,
            immune: false,
            periodic: false,
        }
    }
}

/// The kinds of [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Delta)]
#[non_exhaustive]
pub enum EventKind {
    /// The target lost the amount in health.
    Damage,
    /// The target regained the amount in health.
    Heal,
    /// The target died.
    Death,
    /// The source cast the ability.
    Cast,
    /// The target gained the amount in experience. Only its player is told.
    Experience,
    /// The target reached the level in the amount. Only its player is told.
    LevelUp,
    /// The target got the status, and now has the amount in stacks.
    StatusApplied,
    /// The target lost the status.
    StatusRemoved,
    /// The source's projectile reached the target. Its damage is another event.
    ProjectileHit,
}

/// A request to the server.
#[derive(Clone, Debug, PartialEq, Delta)]
#[non_exhaustive]
pub enum Command {
    /// Says something to the players nearby, who get [`Push::Said`]; the reply is
    /// [`Reply::Heard`]. Text that is blank or over 256 bytes is refused.
    Say(String),
    /// Moves the sender to this place, or the nearest one within the bounds, if the server
    /// [allows it](crate::RpgConfig::allow_warp). The reply is [`Reply::Warped`].
    Warp(#[delta(non_finite)] [f32; 2]),
    /// A command of another protocol 3 server's game; the reply is [`Reply::Other`].
    Other {
        /// Its number in that game.
        opcode: u32,
        /// Its bytes.
        #[delta(max_len = tickwire_wire::internal::lane::MAX_MESSAGE)]
        payload: Vec<u8>,
    },
}

/// The answer to a [`Command`].
#[derive(Clone, Debug, PartialEq, Eq, Delta)]
#[non_exhaustive]
pub enum Reply {
    /// How many players were told, the speaker included.
    Heard(u32),
    /// The sender has been moved.
    Warped,
    /// The payload of another game's result.
    Other(Vec<u8>),
}

/// A message from the server.
#[derive(Clone, Debug, PartialEq, Eq, Delta)]
#[non_exhaustive]
pub enum Push {
    /// A player nearby said something.
    Said {
        /// Who did.
        speaker: Option<NetId>,
        /// What was said, unfiltered.
        text: String,
    },
    /// A push of another protocol 3 server's game.
    Other {
        /// Its number in that game.
        opcode: u32,
        /// Its bytes.
        payload: Vec<u8>,
    },
}
