//! Which failures are worth another try, and when.
//!
//! Reconnections back off exponentially, with jitter so that clients that were dropped together do
//! not return together.

use std::time::Duration;

use tickwire_wire::Reason;
use tickwire_wire::proto::SessionTerms;
use web_time::Instant;

use crate::{AuthError, ConnectError, DisconnectCause, Hop, ReconnectConfig};

/// The smallest repetition that could get past a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retry {
    /// Another join token, from the same login.
    Join,
    /// The whole connection, which only a reconnection repeats.
    Connect,
    Never,
}

impl Retry {
    pub(crate) fn after(error: &ConnectError) -> Self {
        use ConnectError as E;
        match error {
            E::Refused {
                try_again: false, ..
            } => Self::Never,
            E::Refused {
                error:
                    Reason::SessionExpired | Reason::GatewayRateLimited | Reason::NoServerAvailable,
                ..
            } => Self::Connect,
            E::Refused { .. } => Self::Join,
            E::Auth(AuthError::NoCredential(_))
            | E::PinMismatch(_)
            | E::VersionMismatch { .. }
            | E::UnsupportedTransport(_)
            | E::DestinationTooLong
            | E::UnboundToken
            | E::LaneRequired(_)
            | E::Cancelled => Self::Never,
            // Logging in again would evict whoever just evicted this client.
            E::Lost {
                hop: Hop::Gateway,
                cause: DisconnectCause::Kicked(_),
            } => Self::Never,
            // A page cannot tell a busy server's refusal from a wrong address, and its own loading may
            // have used up the time.
            E::Unreachable { hop: Hop::Game, .. } if cfg!(browser) => Self::Join,
            E::Auth(AuthError::Unavailable(_))
            | E::Unreachable { .. }
            | E::GatewayTimeout { .. }
            | E::BadServerAddress(_)
            | E::Lost {
                hop: Hop::Gateway, ..
            } => Self::Connect,
            E::NoAnswer { .. }
            | E::JoinTimeout { .. }
            | E::BadJoinToken
            | E::UnexpectedFrame(_)
            | E::ServerDoesNotSeal
            | E::Sealing(_)
            | E::Lost { hop: Hop::Game, .. } => Self::Join,
        }
    }
}

/// Long enough for a server to restart, however briefly it holds a slot.
const LEAST_BUDGET: Duration = Duration::from_secs(60);

/// One run of reconnection attempts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recovery {
    config: ReconnectConfig,
    started: Instant,
    attempts: u32,
    /// A server that is shutting down is given time before the first attempt.
    pause_first: bool,
    /// The slot that was lost, and how long it is held, if the server said.
    pub(crate) lost_slot: Option<u64>,
    hold: Duration,
}

impl Recovery {
    /// The recovery from a session that ended this way, if there should be one.
    pub(crate) fn after(
        cause: &DisconnectCause,
        terms: Option<SessionTerms>,
        config: ReconnectConfig,
        now: Instant,
    ) -> Option<Self> {
        use DisconnectCause as D;
        let (wanted, pause_first) = match cause {
            D::PeerClosed | D::HeartbeatTimeout | D::Link(_) | D::Socket(_) => {
                (config.on_connection_loss, false)
            }
            D::Kicked(Reason::NoSealedSession) | D::ServerDisconnect(Reason::Undeliverable) => {
                (config.on_connection_loss, false)
            }
            D::ServerDisconnect(Reason::ServerShutdown) => (config.on_server_shutdown, true),
            _ => return None,
        };
        wanted.then_some(Self {
            config,
            started: now,
            attempts: 0,
            pause_first,
            lost_slot: terms.map(|terms| terms.slot),
            hold: Duration::from_millis(terms.map_or(0, |terms| terms.hold_millis.into())),
        })
    }

    /// For a player whom the rules have sent on. It did not ask to leave, so it keeps trying as if it
    /// had lost its link.
    pub(crate) fn of_transfer(mut config: ReconnectConfig, now: Instant) -> Self {
        if !config.on_connection_loss {
            config.attempts = 0;
        }
        Self {
            config,
            started: now,
            attempts: 0,
            // The first try is made at once, and is not counted.
            pause_first: true,
            lost_slot: None,
            hold: Duration::ZERO,
        }
    }

    /// Counts another attempt and gives the pause before it, unless attempts or time have run out.
    pub(crate) fn next_pause(&mut self, now: Instant, jitter: Duration) -> Option<Duration> {
        let mut pause = self.backoff(self.attempts + u32::from(self.pause_first)) + jitter;
        let elapsed = self.elapsed(now);
        // No pause runs through the last moments of the hold.
        let last_chance = self.hold.saturating_sub(self.config.silent_join_timeout);
        if !self.pause_first && elapsed < last_chance {
            pause = pause.min(last_chance - elapsed);
        }
        let budget = self.config.budget.unwrap_or(LEAST_BUDGET.max(self.hold));
        if self.attempts >= self.config.attempts || elapsed + pause > budget {
            return None;
        }
        self.attempts += 1;
        Some(pause)
    }

    /// The same run, for a player whose slot is gone.
    pub(crate) fn without_slot(self) -> Self {
        Self {
            lost_slot: None,
            ..self
        }
    }

    pub(crate) fn attempts(&self) -> u32 {
        self.attempts
    }

    pub(crate) fn elapsed(&self, now: Instant) -> Duration {
        now.duration_since(self.started)
    }

    fn backoff(&self, round: u32) -> Duration {
        round.checked_sub(1).map_or(Duration::ZERO, |doublings| {
            let doubled = self.config.delay.saturating_mul(1 << doublings.min(31));
            doubled.min(self.config.max_delay)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pauses(cause: DisconnectCause, config: ReconnectConfig) -> Vec<u64> {
        let mut now = Instant::now();
        let mut recovery = Recovery::after(&cause, None, config, now).unwrap();
        std::iter::from_fn(|| {
            let pause = recovery.next_pause(now, Duration::ZERO)?;
            now += pause;
            Some(pause.as_secs())
        })
        .collect()
    }

    #[test]
    fn a_lost_link_is_retried_at_once_and_then_within_the_budget() {
        let pauses = pauses(DisconnectCause::PeerClosed, ReconnectConfig::default());
        assert_eq!(pauses, [0, 1, 2, 4, 8, 8, 8, 8, 8, 8]);
    }

    #[test]
    fn a_shutdown_is_retried_after_a_pause() {
        let shutdown = DisconnectCause::ServerDisconnect(Reason::ServerShutdown);
        let pauses = pauses(shutdown, ReconnectConfig::default());
        assert_eq!(pauses[..5], [1, 2, 4, 8, 8]);
    }

    #[test]
    fn the_cap_on_attempts_holds_however_large_the_budget() {
        let config = ReconnectConfig {
            attempts: 40,
            budget: Some(Duration::MAX),
            ..Default::default()
        };
        let pauses = pauses(DisconnectCause::HeartbeatTimeout, config);
        assert_eq!((pauses.len(), pauses[39]), (40, 8));
    }
}
