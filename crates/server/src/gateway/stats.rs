/// A gateway's counts since it started.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GatewayStats {
    /// Connections open now.
    pub connections: usize,
    /// Users logged in now.
    pub sessions: usize,
    /// Connections admitted.
    pub accepted: u64,
    /// Connections refused by `connection_rate`.
    pub refused_by_rate: u64,
    /// Connections refused by `max_connections`.
    pub refused_as_full: u64,
    /// Times that a connection could not be accepted for want of descriptors or memory.
    pub accept_errors: u64,
    /// Connections that were slow to log in, and were closed to make room for new ones.
    pub displaced: u64,
    /// Successful logins.
    pub logins: u64,
    /// Those of them that stated no protocol version.
    pub unversioned_logins: u64,
    /// Logins refused for their token.
    pub invalid_tokens: u64,
    /// Logins refused for their protocol version.
    pub version_mismatches: u64,
    /// Logins and entries refused because the registry was out of reach.
    pub registry_errors: u64,
    /// Join tokens issued.
    pub join_tokens: u64,
    /// Requests to enter the world that got no token.
    pub refused_entries: u64,
    /// Connections ended by a newer login.
    pub evictions: u64,
    /// Connections closed for sending too fast.
    pub rate_limited: u64,
    /// Connections closed for a bad length or envelope.
    pub malformed: u64,
    /// Connections closed by `max_buffered`.
    pub over_buffer: u64,
    /// Connections closed by `auth_timeout`.
    pub auth_timeouts: u64,
    /// Connections closed for not answering pings.
    pub heartbeat_timeouts: u64,
}
