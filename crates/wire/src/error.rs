use crate::MsgType;

/// Why a frame's body could not be decoded.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The body is not an envelope, so not even its type is known.
    #[error("malformed envelope: {0}")]
    Envelope(String),
    /// The envelope is sound, but its payload is not a message of its type.
    #[error("malformed {} payload: {cause}", kind.name())]
    Payload {
        /// The type that the payload was read as.
        kind: MsgType,
        /// What the parser found.
        cause: String,
    },
}

/// Why a message could not be encoded. Nothing was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EncodeError {
    /// The type exists only in Protobuf.
    #[error("{} has no JSON form", .0.name())]
    NoJsonForm(MsgType),
    /// The body does not fit a frame.
    #[error(transparent)]
    Frame(#[from] FrameError),
}

/// A frame's length is out of range. On a stream, nothing after it can be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FrameError {
    /// The length is zero.
    #[error("a frame cannot be empty")]
    Empty,
    /// The length is over the limit.
    #[error("a frame of {len} bytes is over the limit of {limit}")]
    TooLong {
        /// The body's length.
        len: usize,
        /// The longest body allowed.
        limit: usize,
    },
}
