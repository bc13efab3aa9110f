use tickwire_replica::PlayerId;
use tickwire_transport::CloseCause;

/// A session began or ended. A game's rules hear of the same through their own hooks; these are
/// for whoever runs the server.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ServerEvent {
    /// A client got in.
    #[non_exhaustive]
    Joined {
        /// Its player.
        player: PlayerId,
        /// Its account.
        user_id: String,
        /// Whether it took over a place that was already there.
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
}

/// Why a server ended a session.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum EndCause {
    /// The client said goodbye.
    #[error("the client left")]
    Goodbye,
    /// The client was released to another map.
    #[error("the client went to another map")]
    Transferred,
    /// The game's rules kicked it, with this reason.
    #[error("kicked: {0:?}")]
    Kicked(String),
    /// The same user logged in or joined again.
    #[error("the user logged in again")]
    DuplicateLogin,
    /// The client did not seal the session, as the server requires.
    #[error("the client did not seal the session")]
    NotSealed,
    /// The server is shutting down.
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

impl EndCause {
    pub(super) fn protocol(fault: impl ToString) -> Self {
        Self::Protocol(fault.to_string())
    }

    pub(super) fn undeliverable(fault: impl ToString) -> Self {
        Self::Undeliverable(fault.to_string())
    }
}
