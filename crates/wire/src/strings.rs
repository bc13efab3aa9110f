//! The error strings and reasons that peers compare, exactly, to decide what to do next.

/// From either hop: the peers share no version.
pub const PROTOCOL_VERSION_MISMATCH: &str = "protocol_version_mismatch";
/// From either hop: the server is at fault.
pub const INTERNAL_ERROR: &str = "internal error";
/// The only gameplay transport.
pub const TRANSPORT_KCP: &str = "kcp";

/// Errors in `auth_resp` and `enter_world_resp`.
pub mod gateway {
    /// The `auth` payload is malformed.
    pub const INVALID_AUTH_REQUEST: &str = "invalid auth request";
    /// The login token was refused.
    pub const INVALID_TOKEN: &str = "invalid token";
    /// The session could not be stored.
    pub const SESSION_CREATION_FAILED: &str = "session creation failed";
    /// Too many frames; the gateway closes.
    pub const RATE_LIMITED: &str = "rate limited";
    /// The connection has not logged in.
    pub const NOT_AUTHENTICATED: &str = "not authenticated";
    /// The connection has to log in again.
    pub const SESSION_EXPIRED: &str = "session expired";
    /// The `enter_world` payload is malformed.
    pub const INVALID_ENTER_WORLD_REQUEST: &str = "invalid enter world request";
    /// The character is not the one in the login token.
    pub const CHARACTER_MISMATCH: &str = "character_mismatch";
    /// Every server of the map is full.
    pub const NO_SERVER_AVAILABLE: &str = "no server available for map";
    /// No server is free for a new instance.
    pub const ALL_SERVERS_BUSY: &str = "all servers busy, retry shortly";
    /// The server is not ready yet.
    pub const SERVER_IS_STARTING: &str = "server is starting, retry shortly";
    /// No server hosts the map.
    pub const MAP_NOT_AVAILABLE: &str = "map is not available";
    /// The user is not in the party.
    pub const NOT_A_PARTY_MEMBER: &str = "not a member of that party";
    /// There is no such party.
    pub const PARTY_DOES_NOT_EXIST: &str = "party does not exist";
    /// The deployment has no dungeons.
    pub const NOT_IMPLEMENTED: &str = "not implemented";
    /// The chosen server does not speak KCP.
    pub const SERVER_TRANSPORT_UNSUPPORTED: &str = "server_transport_unsupported";
}

/// Errors in `join_token_resp`, each followed by a close.
pub mod join {
    /// The first frame is of another type.
    pub const EXPECTED_JOIN_TOKEN: &str = "Expected JoinToken message";
    /// The payload is malformed.
    pub const MALFORMED_JOIN_TOKEN: &str = "Malformed JoinToken message";
    /// The join token was refused.
    pub const INVALID_TOKEN: &str = "Invalid or expired token";
    /// The token's `sid` is not this server.
    pub const WRONG_SERVER: &str = "Token is for a different server";
    /// The token's `jti` is spent or absent.
    pub const TOKEN_ALREADY_USED: &str = "Token already used";
    /// There is no room.
    pub const SERVER_IS_FULL: &str = "Server is full";
    /// The character is another user's.
    pub const FOREIGN_CHARACTER: &str = "character does not belong to this account";
    /// The server requires sealing, and the client speaks JSON.
    pub const ENCODING_CANNOT_SEAL: &str = "encoding_cannot_seal";
}

/// Errors in `transfer_map_resp`.
pub mod transfer {
    /// No map was named.
    pub const MAP_ID_REQUIRED: &str = "map_id is required";
    /// The player is there already.
    pub const ALREADY_ON_THIS_MAP: &str = "already on this map";
    /// An earlier request is still being handled.
    pub const ALREADY_IN_PROGRESS: &str = "transfer already in progress";
}

/// Errors in `command_result`.
pub mod command {
    /// The request or its payload is malformed.
    pub const INVALID_PAYLOAD: &str = "invalid_payload";
    /// There is no such command, or the client predates commands.
    pub const UNKNOWN_OPCODE: &str = "unknown_opcode";
    /// Too many commands are sent or waiting.
    pub const RATE_LIMITED: &str = "rate_limited";
    /// It cannot be done now; try again.
    pub const UNAVAILABLE: &str = "unavailable";
    /// What it names does not exist.
    pub const NOT_FOUND: &str = "not_found";
    /// What it names is too far away.
    pub const OUT_OF_RANGE: &str = "out_of_range";
    /// The item does not go in that slot.
    pub const SLOT_MISMATCH: &str = "slot_mismatch";
    /// From a tickwire server: the command is over its size limit.
    pub const TOO_LARGE: &str = "too_large";
    /// From a tickwire server: the command ran, but its reply is over a size limit.
    pub const REPLY_TOO_LARGE: &str = "reply_too_large";
}

/// Reasons in `kick` and `disconnect`.
pub mod reason {
    /// The user logged in elsewhere. Sent as a `kick` and then a `disconnect`.
    pub const DUPLICATE_LOGIN: &str = "duplicate_login";
    /// The server is stopping. Sent as a `disconnect` alone, so that clients reconnect.
    pub const SERVER_SHUTDOWN: &str = "server_shutdown";
    /// The server requires sealing. Sent as a cleartext `kick` alone.
    pub const NO_SEALED_SESSION: &str = "no_sealed_session";
}

/// Errors that a client makes itself. They are never sent.
pub mod local {
    /// The gateway named a transport other than KCP.
    pub const UNSUPPORTED_GAMEPLAY_TRANSPORT: &str = "unsupported_gameplay_transport";
    /// A command was given without a session.
    pub const CLIENT_NOT_CONNECTED: &str = "client_not_connected";
    /// A command was given, and the server predates commands.
    pub const CLIENT_PROTOCOL_TOO_OLD: &str = "client_protocol_too_old";
    /// The session ended with a command in flight; it may have run.
    pub const CLIENT_CONNECTION_CLOSED: &str = "client_connection_closed";
}
