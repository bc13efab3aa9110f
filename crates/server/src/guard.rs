//! The checks on what clients send, by name.

use strum::{Display, VariantArray};
use tickwire_seal::{OpenError, TokenError};
use tickwire_transport::CloseCause;

/// A check on what clients send. [`ServerStats::guards`](crate::ServerStats::guards) counts how often
/// each has acted, which is more than a client is told. It displays as its label in the metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Guard {
    /// A datagram comes from beyond loopback, and the admission is fit only for development.
    NotLoopback,
    /// A join token is not a JWT, lacks a claim, or has an id of over 512 bytes.
    TokenMalformed,
    /// A join token names an algorithm other than HS256.
    TokenAlgorithm,
    /// A join token was signed with another secret.
    TokenSignature,
    /// A join token has expired.
    TokenExpired,
    /// A join token is dated in the future.
    TokenNotYetValid,
    /// A join token is for another server.
    TokenWrongServer,
    /// A join token's `gid` is another game's.
    TokenWrongGame,
    /// A join token's `aud` is another service's.
    TokenWrongAudience,
    /// A join token has been spent or revoked.
    TokenReused,
    /// A join token is bound to a key other than the client's.
    TokenWrongKey,
    /// A client's handshake key is malformed or of low order.
    HandshakeKey,
    /// The sealed copy of the lane's offer or answer differs from the one in the clear.
    OfferAltered,
    /// A frame's length is out of range.
    FrameLength,
    /// A frame on a sealed session is in the clear.
    FrameCleartext,
    /// A sealed frame failed authentication.
    FrameTampered,
    /// A sealed frame's sequence is not new.
    FrameReplayed,
    /// A sealed frame's sequence is too far ahead.
    FrameFarAhead,
    /// An acknowledgement names a state packet that was never sent.
    AckNeverSent,
    /// An input packet is malformed, or over a bound.
    InputMalformed,
    /// An input holds a NaN or an infinity.
    InputNotFinite,
    /// A command, join data or an input is out of bounds: a number outside its `range`, a NaN or
    /// an infinity, or a list or string that is too long. An input is clamped, and the rest refused.
    ValueRefused,
    /// An input claims a view older than [`max_rewind`](crate::ServerConfig::max_rewind).
    RewindTooLong,
    /// A command is over [`max_command_len`](crate::ServerConfig::max_command_len).
    CommandTooLarge,
    /// An unreliable message is over [`message_rate`](crate::ServerConfig::message_rate).
    MessageRate,
}

impl Guard {
    pub(crate) fn of_token(error: TokenError) -> Self {
        match error {
            TokenError::Algorithm => Self::TokenAlgorithm,
            TokenError::Signature => Self::TokenSignature,
            TokenError::Expired => Self::TokenExpired,
            TokenError::NotYetValid => Self::TokenNotYetValid,
            TokenError::Game => Self::TokenWrongGame,
            TokenError::Audience => Self::TokenWrongAudience,
            TokenError::Malformed | TokenError::Claim(_) => Self::TokenMalformed,
        }
    }

    /// The guard that ended a link, if one did.
    pub(crate) fn of_close(cause: CloseCause) -> Option<Self> {
        Some(match cause {
            CloseCause::BadFrameLength(_) => Self::FrameLength,
            CloseCause::FrameRefused(OpenError::NotSealed) => Self::FrameCleartext,
            CloseCause::FrameRefused(OpenError::Replayed) => Self::FrameReplayed,
            CloseCause::FrameRefused(OpenError::ForwardJump) => Self::FrameFarAhead,
            CloseCause::FrameRefused(OpenError::NotAuthenticated) => Self::FrameTampered,
            CloseCause::Closed
            | CloseCause::CloseTimedOut
            | CloseCause::PeerClosed
            | CloseCause::ConnectionLost
            | CloseCause::NoAnswer(_)
            | CloseCause::Silent(_)
            | CloseCause::Stalled(_)
            | CloseCause::Unauthenticated(_)
            | CloseCause::Replaced
            | CloseCause::BadBlob
            | CloseCause::Exhausted => return None,
        })
    }
}
