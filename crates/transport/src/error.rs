//! Why a send was refused, and why a link ended.

use std::time::Duration;

use tickwire_seal::OpenError;
use tickwire_wire::{EncodeError, FrameError};

/// Why a frame or message was not queued. Nothing was written, and the link is as it was.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    /// A frame needs at least one byte.
    #[error("a frame cannot be empty")]
    Empty,
    /// It can never be sent.
    #[error("{len} bytes is over the limit of {max}")]
    TooLarge {
        /// Its length.
        len: usize,
        /// The greatest length allowed.
        max: usize,
    },
    /// The message cannot be encoded.
    #[error(transparent)]
    Encode(EncodeError),
    /// The queue is at its cap. Try again once it has drained.
    #[error("the send queue is full")]
    Full,
    /// Unreliable messages need the lane.
    #[error("the lane is not up")]
    NoLane,
    /// The link is closing or has ended.
    #[error("the link is closed")]
    Closed,
}

/// Why a link ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum CloseCause {
    /// This end closed it, and everything written was acknowledged.
    #[error("closed")]
    Closed,
    /// This end closed it, and gave up waiting for the last acknowledgement. The peer may still
    /// have read everything: one that closes in turn acknowledges only once.
    #[error("closed before the peer acknowledged everything")]
    CloseTimedOut,
    /// The peer said on the lane that it has closed.
    #[error("the peer closed the link")]
    PeerClosed,
    /// The connection that carried it, such as a WebSocket, ended.
    #[error("the connection was lost")]
    ConnectionLost,
    /// Nothing valid ever came back: a dead port, a firewall or another transport key.
    #[error(
        "no answer in {0:?}; check the address, that UDP is let through, and the transport key"
    )]
    NoAnswer(Duration),
    /// The peer fell silent for this long.
    #[error("nothing heard from the peer for {0:?}")]
    Silent(Duration),
    /// The peer is heard, but has taken nothing for this long.
    #[error("the peer has acknowledged nothing for {0:?}")]
    Stalled(Duration),
    /// The server did not authenticate the link within this time.
    #[error("not authenticated within {0:?}")]
    Unauthenticated(Duration),
    /// A new conversation was opened from the same address and port.
    #[error("replaced by a new link from the same address")]
    Replaced,
    /// The peer announced a frame that is empty or too long.
    #[error("bad length prefix from the peer: {0}")]
    BadFrameLength(FrameError),
    /// A frame on a sealed link was refused.
    #[error("refused a frame: {0}")]
    FrameRefused(OpenError),
    /// The peer broke the rules of a blob, as by sending more than it had offered.
    #[error("the peer sent a malformed blob")]
    BadBlob,
    /// A counter ran out. That takes 2^29 segments without a pause in the peer's losses, or 2^64 frames.
    #[error("the link has run out of sequence numbers")]
    Exhausted,
}
