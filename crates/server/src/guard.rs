//! The checks on what clients send, by name.

use std::fmt;

use tickwire_seal::{OpenError, TokenError};
use tickwire_transport::CloseCause;

macro_rules! guards {
    ($($(#[$doc:meta])* $guard:ident $name:literal,)*) => {
        /// A check on what clients send. [`ServerStats::guards`](crate::ServerStats::guards) counts
        /// how often each has acted, which is more than a client is told.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Guard {
            $($(#[$doc])* $guard,)*
        }

        impl Guard {
            pub(crate) const ALL: &[Self] = &[$(Self::$guard,)*];

            /// A stable `snake_case` name, fit for a metric's label.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$guard => $name,)*
                }
            }
        }
    };
}

guards! {
    /// A datagram comes from beyond loopback, and the admission is fit only for development.
    NotLoopback "not_loopback",
    /// A join token is not a JWT, lacks a claim, or has an id of over 512 bytes.
    TokenMalformed "token_malformed",
    /// A join token names an algorithm other than HS256.
    TokenAlgorithm "token_algorithm",
    /// A join token was signed with another secret.
    TokenSignature "token_signature",
    /// A join token has expired.
    TokenExpired "token_expired",
    /// A join token is dated in the future.
    TokenNotYetValid "token_not_yet_valid",
    /// A join token is for another server.
    TokenWrongServer "token_wrong_server",
    /// A join token's `gid` is another game's.
    TokenWrongGame "token_wrong_game",
    /// A join token's `aud` is another service's.
    TokenWrongAudience "token_wrong_audience",
    /// A join token has been spent or revoked.
    TokenReused "token_reused",
    /// A join token is bound to a key other than the client's.
    TokenWrongKey "token_wrong_key",
    /// A client's handshake key is malformed or of low order.
    HandshakeKey "handshake_key",
    /// The sealed copy of the lane's offer or answer differs from the one in the clear.
    OfferAltered "offer_altered",
    /// A frame's length is out of range.
    FrameLength "frame_length",
    /// A frame on a sealed session is in the clear.
    FrameCleartext "frame_cleartext",
    /// A sealed frame failed authentication.
    FrameTampered "frame_tampered",
    /// A sealed frame's sequence is not new.
    FrameReplayed "frame_replayed",
    /// A sealed frame's sequence is too far ahead.
    FrameFarAhead "frame_far_ahead",
    /// An acknowledgement names a state packet that was never sent.
    AckNeverSent "ack_never_sent",
    /// An input packet is malformed, or over a bound.
    InputMalformed "input_malformed",
    /// An input holds a NaN or an infinity.
    InputNotFinite "input_not_finite",
    /// A command, join data or an input is out of bounds: a number outside its `range`, a NaN or
    /// an infinity, or a list or string that is too long. An input is clamped, and the rest refused.
    ValueRefused "value_refused",
    /// An input claims a view older than [`max_rewind`](crate::ServerConfig::max_rewind).
    RewindTooLong "rewind_too_long",
    /// A command is over [`max_command_len`](crate::ServerConfig::max_command_len).
    CommandTooLarge "command_too_large",
    /// An unreliable message is over [`message_rate`](crate::ServerConfig::message_rate).
    MessageRate "message_rate",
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
            | CloseCause::NoAnswer(_)
            | CloseCause::Silent(_)
            | CloseCause::Stalled(_)
            | CloseCause::Unauthenticated(_)
            | CloseCause::Replaced
            | CloseCause::Exhausted => return None,
        })
    }
}

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
