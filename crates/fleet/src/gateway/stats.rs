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
    /// Connections from other machines, and entries to servers on other machines, that were refused
    /// because the gateway's settings are fit for loopback only.
    pub refused_as_remote: u64,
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
    /// Connections closed for not reading their replies.
    pub slow_readers: u64,
    /// Connections closed by `auth_timeout`.
    pub auth_timeouts: u64,
    /// Connections closed for not answering pings.
    pub heartbeat_timeouts: u64,
}

#[cfg(feature = "http")]
impl GatewayStats {
    /// Adds all the counts to `report`, each named `gateway_` and its field.
    pub fn report(&self, report: &mut tickwire_server::Report) {
        report.gauge(
            "gateway_connections",
            "Connections open.",
            self.connections as f64,
        );
        report.gauge("gateway_sessions", "Users logged in.", self.sessions as f64);
        #[rustfmt::skip]
        let counters = [
            ("accepted", "Connections admitted.", self.accepted),
            ("refused_by_rate", "Connections over their address's rate.", self.refused_by_rate),
            ("refused_as_full", "Connections over the cap.", self.refused_as_full),
            ("refused_as_remote", "Connections and entries beyond loopback, with settings unfit for that.", self.refused_as_remote),
            ("accept_errors", "Accepts that failed for want of descriptors.", self.accept_errors),
            ("displaced", "Connections closed for room before they logged in.", self.displaced),
            ("registry_errors", "Requests refused for want of the registry.", self.registry_errors),
            ("logins", "Successful logins.", self.logins),
            ("unversioned_logins", "Logins that stated no version.", self.unversioned_logins),
            ("invalid_tokens", "Logins refused for their token.", self.invalid_tokens),
            ("version_mismatches", "Logins refused for their version.", self.version_mismatches),
            ("join_tokens", "Join tokens issued.", self.join_tokens),
            ("refused_entries", "Entries that got no token.", self.refused_entries),
            ("evictions", "Connections ended by a newer login.", self.evictions),
            ("rate_limited", "Connections closed for sending too fast.", self.rate_limited),
            ("malformed", "Connections closed for a bad frame.", self.malformed),
            ("over_buffer", "Connections closed for unfinished frames.", self.over_buffer),
            ("slow_readers", "Connections closed for not reading.", self.slow_readers),
            ("auth_timeouts", "Connections that never logged in.", self.auth_timeouts),
            ("heartbeat_timeouts", "Connections that fell silent.", self.heartbeat_timeouts),
        ];
        for (name, help, value) in counters {
            report.counter(&format!("gateway_{name}"), help, value);
        }
    }
}
