use std::collections::{HashMap, VecDeque};

use strum::{IntoStaticStr, VariantNames};
use tickwire_replica::{Panic, PlayerId, TaskError, WorldKey};
use tickwire_transport::CloseCause;

/// A session began or ended, or something went wrong. These are for whoever runs the server: a
/// game's rules have their own hooks.
///
/// Nobody has to poll them. Once thousands wait, old ones are dropped and counted. Lost saves and
/// panics are logged as well. A session is left out only whole, so the events that remain still say
/// who is playing.
#[derive(Clone, Debug, PartialEq)]
pub enum ServerEvent {
    /// A client got in.
    #[non_exhaustive]
    Joined {
        /// Its player.
        player: PlayerId,
        /// Its account.
        user_id: String,
        /// The world that it is in.
        world: WorldKey,
        /// Whether it resumed a slot that was already there.
        resumed: bool,
    },
    /// A client's session ended. There is one for each `Joined`.
    #[non_exhaustive]
    Ended {
        /// Its player.
        player: PlayerId,
        /// Its account.
        user_id: String,
        /// Why.
        cause: EndCause,
    },
    /// A save was given up. It is logged and counted too.
    #[non_exhaustive]
    SaveLost {
        /// The player, who may have left.
        player: PlayerId,
        /// Its account.
        user_id: String,
        /// What became of the last attempt.
        error: TaskError,
    },
    /// The game's code panicked. It is logged and counted too.
    Panicked(Panic),
}

/// Why a server ended a session.
#[derive(Clone, Debug, PartialEq, thiserror::Error, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum EndCause {
    /// The client said goodbye.
    #[error("the client left")]
    Goodbye,
    /// The client was released to another map.
    #[error("the client went to another map")]
    Transferred,
    /// The game's rules sent it to this world.
    #[error("sent to {0:?}")]
    Sent(WorldKey),
    /// The game's rules kicked it, with this reason.
    #[error("kicked: {0:?}")]
    Kicked(String),
    /// The same user logged in or joined again.
    #[error("the user logged in again")]
    DuplicateLogin,
    /// The client did not seal the session, as the server requires.
    #[error("the client did not seal the session")]
    NotSealed,
    /// The server is shutting down, or a panic has ended the world.
    #[error("the server is shutting down")]
    Shutdown,
    /// The client stopped answering pings.
    #[error("the client stopped answering pings")]
    HeartbeatTimeout,
    /// The link fell silent or broke.
    #[error(transparent)]
    Link(CloseCause),
    /// Something that must not be lost could not be queued for it: its link is too far behind, or
    /// the message is over the size limit.
    #[error("could not deliver a reliable message: {0}")]
    Undeliverable(String),
    /// The client sent something that the protocol forbids.
    #[error("protocol error: {0}")]
    Protocol(String),
}

/// The events that have not been polled.
#[derive(Debug)]
pub(crate) struct Events {
    queue: VecDeque<ServerEvent>,
    limit: usize,
}

impl Events {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            queue: VecDeque::new(),
            // Half of the queue holds at most two events without a partner for each slot, so
            // thinning that half always makes room.
            limit: capacity.saturating_mul(4).saturating_add(4096),
        }
    }

    /// Gives how many events it dropped to make room.
    pub(crate) fn push(&mut self, event: ServerEvent) -> u64 {
        self.queue.push_back(event);
        let before = self.queue.len();
        if before > self.limit {
            let (mut began, mut keep) = (HashMap::new(), vec![true; before]);
            for (nth, event) in self.queue.iter().enumerate().take(before / 2) {
                match event {
                    ServerEvent::Joined { player, .. } => _ = began.insert(*player, nth),
                    ServerEvent::Ended { player, .. } => {
                        if let Some(first) = began.remove(player) {
                            (keep[first], keep[nth]) = (false, false);
                        }
                    }
                    ServerEvent::SaveLost { .. } | ServerEvent::Panicked(_) => keep[nth] = false,
                }
            }
            let mut keep = keep.into_iter();
            self.queue.retain(|_| keep.next() == Some(true));
        }
        (before - self.queue.len()) as u64
    }

    pub(crate) fn pop(&mut self) -> Option<ServerEvent> {
        self.queue.pop_front()
    }
}

impl EndCause {
    /// Whether the rules removed the player, for good or to another world.
    pub(crate) fn is_kick(&self) -> bool {
        matches!(self, Self::Kicked(_) | Self::Sent(_))
    }

    pub(crate) fn protocol(fault: impl ToString) -> Self {
        Self::Protocol(fault.to_string())
    }

    pub(crate) fn undeliverable(fault: impl ToString) -> Self {
        Self::Undeliverable(fault.to_string())
    }
}
