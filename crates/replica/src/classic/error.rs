use tickwire_wire::{DecodeError, Reason};

/// Why a snapshot ends its connection. Later deltas would build on it, so none can be trusted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClassicError {
    /// The frame is not a snapshot.
    #[error(transparent)]
    Malformed(#[from] DecodeError),
    /// The server sent more than the client will hold.
    #[error("a snapshot goes over the limit of {limit} {what}")]
    OverLimit {
        /// What was counted, such as `entities`.
        what: &'static str,
        /// The most that is accepted.
        limit: usize,
    },
}

/// Why a command, a reply or a push could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PayloadError {
    /// The game has no message with this opcode.
    #[error("the opcode is unknown")]
    UnknownOpcode,
    /// The bytes are not what the opcode calls for.
    #[error("the payload does not match its opcode")]
    InvalidPayload,
}

impl PayloadError {
    /// What refuses a command for this cause.
    pub fn reason(self) -> Reason {
        match self {
            Self::UnknownOpcode => Reason::UnknownCommand,
            Self::InvalidPayload => Reason::InvalidPayload,
        }
    }
}
