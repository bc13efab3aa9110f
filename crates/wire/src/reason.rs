//! Protocol 3 gives every reason as text. This is the one place that turns the text into a type.

use std::borrow::Cow;
use std::fmt;

use crate::proto::{CommandResult, KickMessage, Ruling};

macro_rules! reasons {
    ($($(#[$doc:meta])* $name:ident = $text:literal, $outlook:ident;)*) => {
        /// Why a gateway or a game server refused a request or ended a session.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Reason {
            /// The game's own code, from a `Refusal` or a kick. Between tickwire peers it stays
            /// this even if it is spelled like one of the others. Text that this release does not
            /// know arrives here too.
            Custom(Cow<'static, str>),
            $($(#[$doc])* $name,)*
        }

        impl Reason {
            /// The reason that a peer means by `text`.
            pub fn from_text(text: &str) -> Self {
                match text {
                    $($text => Self::$name,)*
                    _ => Self::Custom(text.to_owned().into()),
                }
            }

            /// The text that stands for it on the wire.
            pub fn as_str(&self) -> &str {
                match self {
                    Self::Custom(code) => code,
                    $(Self::$name => $text,)*
                }
            }

            /// Whether the protocol means that asking again cannot help. It says nothing of a
            /// [`Custom`](Self::Custom) reason, which gives `false`.
            pub fn is_final(&self) -> bool {
                match self {
                    Self::Custom(_) => PASSING,
                    $(Self::$name => $outlook,)*
                }
            }
        }
    };
}

const FINAL: bool = true;
const PASSING: bool = false;

reasons! {
    /// Either hop: the peers share no protocol version.
    ProtocolVersionMismatch = "protocol_version_mismatch", FINAL;
    /// Either hop: the server is at fault.
    InternalError = "internal error", PASSING;
    /// Either hop: the user logged in elsewhere.
    DuplicateLogin = "duplicate_login", FINAL;

    /// Gateway: the login request is malformed.
    MalformedLogin = "invalid auth request", FINAL;
    /// Gateway: the login token was refused.
    InvalidLoginToken = "invalid token", FINAL;
    /// Gateway: the login could not be stored.
    SessionCreationFailed = "session creation failed", PASSING;
    /// Gateway: too many frames were sent.
    GatewayRateLimited = "rate limited", PASSING;
    /// Gateway: the connection has not logged in.
    NotAuthenticated = "not authenticated", PASSING;
    /// Gateway: the connection has to log in again.
    SessionExpired = "session expired", PASSING;
    /// Gateway: the request for a server is malformed.
    MalformedEnterWorld = "invalid enter world request", PASSING;
    /// Gateway: the character is not the one in the login token.
    CharacterMismatch = "character_mismatch", FINAL;
    /// Gateway: every server of the map is full.
    NoServerAvailable = "no server available for map", PASSING;
    /// Gateway: no server is free for a new world.
    AllServersBusy = "all servers busy, retry shortly", PASSING;
    /// Gateway: the map's server is not ready yet.
    ServerStarting = "server is starting, retry shortly", PASSING;
    /// Gateway, or a transfer: no server hosts the map.
    MapNotAvailable = "map is not available", FINAL;
    /// Gateway: the map id has characters that no map's can.
    InvalidMapId = "invalid map id", FINAL;
    /// Gateway: the user is not in the party.
    NotAPartyMember = "not a member of that party", FINAL;
    /// Gateway: there is no such party.
    NoSuchParty = "party does not exist", FINAL;
    /// Gateway: the deployment has no worlds for parties.
    NotImplemented = "not implemented", PASSING;
    /// Gateway: the chosen server does not speak KCP.
    TransportUnsupported = "server_transport_unsupported", FINAL;
    /// Gateway: the login token names a game that it does not serve.
    GameNotConfigured = "game not configured", FINAL;
    /// Gateway: it has no route to the servers of that game.
    GameNotRoutable = "game not routable", FINAL;

    /// Join: the first frame is of another type.
    ExpectedJoinToken = "Expected JoinToken message", PASSING;
    /// Join: the request is malformed.
    MalformedJoin = "Malformed JoinToken message", PASSING;
    /// Join: the join token was refused.
    InvalidJoinToken = "Invalid or expired token", PASSING;
    /// Join: the token is for another server.
    WrongServer = "Token is for a different server", PASSING;
    /// Join: the token is spent, or has no id.
    TokenAlreadyUsed = "Token already used", PASSING;
    /// Join: the token is bound to a key other than the client's.
    WrongKey = "token_bound_to_another_key", PASSING;
    /// Join: every slot is taken or held.
    ServerFull = "Server is full", PASSING;
    /// Join: the world has ended, or is ending.
    WorldEnded = "world_ended", FINAL;
    /// Join: the world has all the players that it takes.
    WorldFull = "world_full", FINAL;
    /// Join: the character is another user's.
    ForeignCharacter = "character does not belong to this account", FINAL;
    /// Join: the server requires encryption, and the client speaks JSON.
    EncodingCannotSeal = "encoding_cannot_seal", FINAL;
    /// Join: the server requires encryption, and the client did not start it.
    NoSealedSession = "no_sealed_session", PASSING;
    /// Join: the encrypted copy of the lane's offer or answer differs from the one in the clear.
    OfferAltered = "lane_offer_altered", PASSING;
    /// Join: the join data does not decode, or is out of bounds.
    InvalidJoinData = "invalid_join_data", FINAL;
    /// Join: the two ends have different values of `Game::VERSION`.
    GameVersionMismatch = "game_version_mismatch", FINAL;
    /// Join: the two ends were built with different types or `delta` attributes.
    TypesMismatch = "lane_schema_mismatch", FINAL;
    /// Join: the two ends have different values of `Game::data_hash`, as with different maps.
    DataMismatch = "game_data_mismatch", FINAL;

    /// Lane: one end is a Cuvara peer, or has the lane switched off.
    LaneNotOffered = "lane_not_offered", FINAL;
    /// Lane: the server does not encrypt sessions.
    LaneNeedsSealing = "lane_needs_sealing", FINAL;
    /// Lane: the client speaks only older versions. Update the client.
    ClientOutdated = "lane_version_older_update_the_client", FINAL;
    // Every release that speaks an older version says it in these words.
    /// Lane: the server speaks only an older version. Update the server.
    ServerOutdated = "lane_version_mismatch", FINAL;

    /// Transfer: no map was named.
    MapIdRequired = "map_id is required", FINAL;
    /// Transfer: the player is there already.
    AlreadyOnThisMap = "already on this map", FINAL;
    /// Transfer: an earlier request is still being handled.
    TransferInProgress = "transfer already in progress", PASSING;

    /// Command: it is malformed, or out of bounds.
    InvalidPayload = "invalid_payload", FINAL;
    /// Command: the server has no such command.
    UnknownCommand = "unknown_opcode", FINAL;
    /// Command: too many were sent.
    RateLimited = "rate_limited", PASSING;
    /// Command: it cannot be done now.
    Unavailable = "unavailable", PASSING;
    /// Command: what it names does not exist.
    NotFound = "not_found", FINAL;
    /// Command: it, or a message that it would send, is over a size limit.
    TooLarge = "too_large", FINAL;
    /// Command: it ran, but its reply is over a size limit or outside its declared bounds.
    ReplyTooLarge = "reply_too_large", FINAL;
    /// Command: it ran, but a field of its reply is out of bounds. The server's log names the field.
    InvalidReply = "invalid_reply", FINAL;

    /// The server had more for this client than its link could hold. The slot is held, and the
    /// client reconnects.
    Undeliverable = "undeliverable", PASSING;
    /// The rules have sent the player to another world. A tickwire client goes there by itself.
    Transferred = "transferred", FINAL;
    /// The server is stopping. Clients reconnect after a pause.
    ServerShutdown = "server_shutdown", PASSING;
}

impl Reason {
    fn ruled(text: &str, ruling: Option<Ruling>) -> Self {
        match ruling.is_some_and(|ruling| ruling.custom) {
            true => Self::Custom(text.to_owned().into()),
            false => Self::from_text(text),
        }
    }
}

/// Quotes and escapes the text, since it may be a peer's, and says what to do about a mismatch.
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let advice = match self {
            Self::GameVersionMismatch => "; the two ends have different values of `Game::VERSION`",
            Self::TypesMismatch => "; the two ends have different types or `delta` attributes",
            Self::DataMismatch => "; the two ends have different game data, such as the map",
            Self::ClientOutdated => "; the client has an older tickwire: update the client",
            Self::ServerOutdated => "; the server has an older tickwire: update the server",
            _ => "",
        };
        write!(f, "{:?}{advice}", self.as_str())
    }
}

impl KickMessage {
    /// A kick that any protocol 3 client understands.
    pub fn new(reason: &Reason) -> Self {
        Self {
            reason: reason.as_str().to_owned(),
            ..Self::default()
        }
    }

    /// Its reason as a type.
    pub fn typed_reason(&self) -> Reason {
        Reason::ruled(&self.reason, self.ruling)
    }
}

impl CommandResult {
    /// Its error as a type.
    pub fn typed_error(&self) -> Reason {
        Reason::ruled(&self.error, self.ruling)
    }
}
