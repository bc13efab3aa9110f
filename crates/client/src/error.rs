use std::fmt;
use std::time::Duration;

use tickwire_seal::HandshakeError;
use tickwire_transport::{CloseCause, ConfigError, Endpoint, EndpointError};
use tickwire_wire::Reason;
use tickwire_wire::internal::names::MAX_NAME_LEN;

use crate::AuthError;

/// Why a client could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The address is not `host:port`.
    #[error(transparent)]
    Address(#[from] EndpointError),
    /// A setting is out of range, or contradicts another.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The join data takes this many bytes, which is over the limit.
    #[error("the join data takes {0} bytes, over the limit of {max}", max = tickwire_wire::internal::lane::MAX_JOIN_DATA)]
    JoinDataTooLarge(usize),
    /// A field of the join data is over its own bound.
    #[error("bad join data: {0}")]
    JoinData(#[from] tickwire_delta::EncodeError),
    /// The login token would cross the network in the clear, to this gateway.
    #[error(
        "the login token would travel in the clear to {0}; turn on the `tls` feature and give \
         `ClientBuilder::tls` a `TlsClient::platform_roots()`, `private_roots(..)` or `pinned(..)`, \
         or set `allow_plaintext` for a gateway that has no TLS"
    )]
    Plaintext(Endpoint),
    /// The system gave no randomness, or the network thread could not be started.
    #[error("could not start the client: {0}")]
    Io(#[from] std::io::Error),
}

/// Why the client did not get into the world. Text from a peer is quoted and escaped.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The provider gave no token.
    #[error(transparent)]
    Auth(#[from] AuthError),
    /// The name did not resolve, or the connection or its TLS handshake failed.
    #[error("could not reach the {hop} at {address}: {cause}")]
    Unreachable {
        /// Which hop.
        hop: Hop,
        /// Its address.
        address: Endpoint,
        /// What the system said.
        cause: String,
    },
    /// The gateway's certificate is none of the pinned ones.
    #[error("the certificate of the gateway at {0} is not a pinned one")]
    PinMismatch(Endpoint),
    /// The gateway did not answer a request in time.
    #[error(
        "the gateway at {address} did not answer `{request}` within {waited:?}; \
         check the address, and that both ends agree on TLS"
    )]
    GatewayTimeout {
        /// The gateway's address.
        address: Endpoint,
        /// The message that went unanswered.
        request: &'static str,
        /// How long it was given.
        waited: Duration,
    },
    /// Not one valid datagram came back from the game server.
    #[error(
        "no KCP/UDP answer from the game server at {address} within {waited:.1?}; check that it \
         is running, the host and port, that the firewall and any port mapping let UDP through, \
         and that both ends have the same transport key"
    )]
    NoAnswer {
        /// The server's address.
        address: Endpoint,
        /// How long it was given, over all the joins in a row that it did not answer.
        waited: Duration,
    },
    /// The game server takes datagrams, but did not finish the join in time.
    #[error("the game server at {address} is reachable, but sent no `{awaited}` in time")]
    JoinTimeout {
        /// The server's address.
        address: Endpoint,
        /// The message that did not come.
        awaited: &'static str,
    },
    /// A hop, or the game's rules, said no.
    #[error("the {hop} refused: {error}")]
    #[non_exhaustive]
    Refused {
        /// Which hop.
        hop: Hop,
        /// Why.
        error: Reason,
        /// Whether another try could succeed, as with a full server.
        try_again: bool,
    },
    /// A hop's connection ended before the join was complete.
    #[error("the connection to the {hop} ended: {cause}")]
    Lost {
        /// Which hop.
        hop: Hop,
        /// How it ended.
        cause: DisconnectCause,
    },
    /// A hop accepted the client, but speaks a version that the client does not.
    #[error("protocol_version_mismatch: the {hop} speaks version {version}")]
    VersionMismatch {
        /// Which hop.
        hop: Hop,
        /// The version it stated.
        version: u32,
    },
    /// The names in the [`Destination`](crate::Destination) are too long for any server.
    #[error("the destination's map, party and character may have {MAX_NAME_LEN} bytes together")]
    DestinationTooLong,
    /// The gateway named a gameplay transport other than `kcp`.
    #[error("unsupported_gameplay_transport: the gateway named {0:?}, and gameplay needs \"kcp\"")]
    UnsupportedTransport(String),
    /// The gateway named a game server by something other than `host:port`.
    #[error("the gateway named an unusable game server: {0}")]
    BadServerAddress(#[from] EndpointError),
    /// The join token is missing, or lacks the `jti` claim that sealing needs.
    #[error("the join token is missing, or is not a JWT with a `jti` claim")]
    BadJoinToken,
    /// The backend's join token was not sent, since anyone who saw it could have used it.
    #[error(
        "the join token is not bound to this client; have the backend copy \
         `AuthRequest::client_key` into it, or use `Protocol::ClassicSealed` for a Cuvara server"
    )]
    UnboundToken,
    /// The game server began with something other than its reply to the join.
    #[error("the game server sent message type {0} instead of its reply to the join")]
    UnexpectedFrame(u32),
    /// The game server went on without answering the sealed hello.
    #[error(
        "the game server does not seal sessions; turn sealing on there, or choose an unsealed `protocol` here"
    )]
    ServerDoesNotSeal,
    /// The sealed handshake failed.
    #[error(transparent)]
    Sealing(#[from] HandshakeError),
    /// The lane was not agreed, and this game has no classic adapter to fall back on.
    #[error("this game needs the lane, which was declined: {0}")]
    LaneRequired(Reason),
    /// [`disconnect`](crate::Client::disconnect) or another destination replaced the attempt.
    #[error("cancelled")]
    Cancelled,
}

impl ConnectError {
    /// A code that is not the protocol's is the game's on the game hop, and so is final. On the
    /// gateway hop it is a newer gateway's, which may mean anything.
    pub(crate) fn refused(hop: Hop, error: Reason) -> Self {
        let by_the_game = hop == Hop::Game && matches!(error, Reason::Custom(_));
        let try_again = !by_the_game && !error.is_final();
        Self::Refused {
            hop,
            error,
            try_again,
        }
    }
}

/// Why a connection ended.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum DisconnectCause {
    /// This client left.
    #[error("this client left")]
    Left,
    /// This client went to another destination.
    #[error("this client went to another destination")]
    Transferred,
    /// The peer closed the connection and gave no reason.
    #[error("the peer closed it")]
    PeerClosed,
    /// The peer sent `kick`.
    #[error("kicked: {0}")]
    Kicked(Reason),
    /// The peer sent `disconnect`, as a server does when it shuts down.
    #[error("the server disconnected: {0}")]
    ServerDisconnect(Reason),
    /// The peer stopped answering pings.
    #[error("the peer stopped answering pings")]
    HeartbeatTimeout,
    /// The game hop fell silent or broke.
    #[error(transparent)]
    Link(CloseCause),
    /// A socket failed.
    #[error("{0}")]
    Socket(String),
    /// The peer sent something that the protocol forbids.
    #[error("protocol error: {0}")]
    Protocol(String),
    /// The game left more events and pushes unpolled than
    /// [`max_events`](crate::ClientConfig::max_events) or its twin in bytes allows. All that were
    /// received come before this.
    #[error("too many events were left unpolled; call `update` and `poll_event` in every frame")]
    Overrun,
    /// The server shows more entities than a client keeps, which is this many.
    #[error("more than {0} entities are in view; the server needs a smaller `interest_radius`")]
    TooManyEntities(usize),
    /// The game set an input that does not fit a datagram. Send large things as commands.
    #[error("an input takes {len} bytes, over the limit of {max}; send large things as commands")]
    InputTooLarge {
        /// Its length as encoded.
        len: usize,
        /// The most allowed.
        max: usize,
    },
}

/// One of a client's two connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hop {
    /// The TCP connection for logging in.
    Gateway,
    /// The UDP connection for playing.
    Game,
}

impl fmt::Display for Hop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gateway => "gateway",
            Self::Game => "game server",
        })
    }
}

impl DisconnectCause {
    pub(crate) fn protocol(fault: impl fmt::Display) -> Self {
        Self::Protocol(fault.to_string())
    }
}

impl From<CloseCause> for DisconnectCause {
    fn from(cause: CloseCause) -> Self {
        match cause {
            CloseCause::PeerClosed => Self::PeerClosed,
            CloseCause::FrameRefused(_) | CloseCause::BadBlob => Self::protocol(cause),
            CloseCause::Closed
            | CloseCause::CloseTimedOut
            | CloseCause::ConnectionLost
            | CloseCause::NoAnswer(_)
            | CloseCause::Silent(_)
            | CloseCause::Stalled(_)
            | CloseCause::Unauthenticated(_)
            | CloseCause::Replaced
            | CloseCause::BadFrameLength(_)
            | CloseCause::Exhausted => Self::Link(cause),
        }
    }
}
