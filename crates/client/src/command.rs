use std::collections::VecDeque;

use tickwire_transport::SendError;
use tickwire_wire::Reason;
use web_time::Instant;

/// Matches a command to its [`Event::CommandDone`](crate::Event::CommandDone). A client never
/// gives the same id twice, even across reconnections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommandId(pub(crate) u64);

/// Why a command or a message was not sent, or why a command has no reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    /// Not sent: the client is not in the world.
    #[error("client_not_connected")]
    NotConnected,
    /// Not sent: the session's protocol version has no commands.
    #[error("client_protocol_too_old")]
    ProtocolTooOld,
    /// Not sent: it would be over the server's rate, or too much is waiting. Try again shortly.
    #[error("too many commands; try again shortly")]
    Busy,
    /// Not sent: its encoding is over the limit.
    #[error("the message takes {len} bytes, over the limit of {max}")]
    TooLarge {
        /// Its length.
        len: usize,
        /// The most allowed.
        max: usize,
    },
    /// Not sent: one of its fields is over its own bound.
    #[error(transparent)]
    Encode(#[from] tickwire_delta::EncodeError),
    /// Not sent: the session is classic, and this message has no classic form.
    #[error("this message needs the lane")]
    NeedsLane,
    /// The game's rules refused it, or the server did before they saw it.
    #[error("the server refused the command: {0}")]
    Refused(Reason),
    /// The session ended first. The command may have run.
    #[error("client_connection_closed")]
    ConnectionClosed,
    /// No result came in time. The command may have run, or may still.
    #[error("the command timed out")]
    TimedOut,
    /// The command ran, but its reply does not decode.
    #[error("the reply is malformed")]
    BadReply,
}

impl CommandError {
    pub(crate) fn unsent(error: SendError) -> Self {
        match error {
            SendError::Full => Self::Busy,
            SendError::TooLarge { len, max } => Self::TooLarge { len, max },
            SendError::NoLane => Self::NeedsLane,
            // A command is never empty and always has a Protobuf and a JSON form.
            SendError::Closed | SendError::Empty | SendError::Encode(_) => Self::NotConnected,
        }
    }
}

/// One session's commands that await their results, oldest first.
#[derive(Debug, Default)]
pub(crate) struct PendingCommands {
    last_seq: u32,
    waiting: VecDeque<PendingCommand>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PendingCommand {
    pub(crate) id: CommandId,
    pub(crate) seq: u32,
    pub(crate) opcode: u32,
    pub(crate) deadline: Instant,
}

impl PendingCommands {
    /// The number for the next request. It skips 0, which a result uses for "undecodable".
    pub(crate) fn next_seq(&self) -> u32 {
        self.last_seq.checked_add(1).unwrap_or(1)
    }

    pub(crate) fn push(&mut self, command: PendingCommand) {
        self.last_seq = command.seq;
        self.waiting.push_back(command);
    }

    pub(crate) fn take(&mut self, seq: u32) -> Option<PendingCommand> {
        let at = self.waiting.iter().position(|one| one.seq == seq)?;
        self.waiting.remove(at)
    }

    pub(crate) fn take_oldest(&mut self) -> Option<PendingCommand> {
        self.waiting.pop_front()
    }

    pub(crate) fn take_expired(&mut self, now: Instant) -> Option<PendingCommand> {
        self.deadline().filter(|deadline| *deadline <= now)?;
        self.take_oldest()
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.waiting.front().map(|oldest| oldest.deadline)
    }

    pub(crate) fn len(&self) -> usize {
        self.waiting.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn request_numbers_start_at_one_and_skip_zero_when_they_wrap() {
        let mut pending = PendingCommands::default();
        assert_eq!(pending.next_seq(), 1);
        pending.last_seq = u32::MAX;
        assert_eq!(pending.next_seq(), 1);
    }
}
