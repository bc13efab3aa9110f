//! tickwire's limits on the size of a message. A host's own messages never reach a link, so the
//! plugin holds them to the same limits, and a game that works as a host works when it is dedicated.

use tickwire::client::{CommandError, SetupError};
use tickwire::delta::{Delta, EncodeError, encode};
use tickwire::replica::{Reason, SendError};

use crate::game::{Envelope, Hello};

const MAX_MESSAGE: usize = 1_000_000;
const MAX_UNRELIABLE: usize = 1150;
const MAX_JOIN_DATA: usize = 3072;

fn check<E: From<EncodeError>>(
    value: &impl Delta,
    max: usize,
    too_large: impl FnOnce(usize, usize) -> E,
) -> Result<(), E> {
    match encode(value)?.len() {
        len if len > max => Err(too_large(len, max)),
        _ => Ok(()),
    }
}

/// `max_len` is the server's `max_command_len`.
pub(crate) fn check_command(
    command: &Envelope,
    is_reliable: bool,
    max_len: usize,
) -> Result<(), CommandError> {
    let max = if is_reliable { max_len } else { MAX_UNRELIABLE };
    check(command, max, |len, max| CommandError::TooLarge { len, max })
}

/// An event, an effect or a push.
pub(crate) fn check_message(message: &Envelope, is_reliable: bool) -> Result<(), SendError> {
    let max = if is_reliable {
        MAX_MESSAGE
    } else {
        MAX_UNRELIABLE
    };
    check(message, max, |len, max| SendError::TooLarge { len, max })
}

pub(crate) fn check_reply(reply: &Option<Envelope>) -> Result<(), Reason> {
    match encode(reply) {
        Ok(bytes) if bytes.len() <= MAX_MESSAGE => Ok(()),
        Ok(_) => Err(Reason::ReplyTooLarge),
        Err(_) => Err(Reason::InvalidReply),
    }
}

pub(crate) fn check_hello(hello: &Hello) -> Result<(), SetupError> {
    check(hello, MAX_JOIN_DATA, |len, _| {
        SetupError::JoinDataTooLarge(len)
    })
}
