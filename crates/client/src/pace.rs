//! Keeping to the limits that the server stated at the join, so that it refuses nothing that this
//! client has accepted. The buckets mirror the server's own.

use std::time::Duration;

use tickwire_transport::Rate;
use tickwire_transport::internal::RateLimiter;
use tickwire_wire::internal::lane::MAX_MESSAGE;
use tickwire_wire::proto::{RateLimit, SessionTerms};
use web_time::Instant;

use crate::CommandError;

pub(crate) struct ServerLimits {
    pub(crate) max_command_len: usize,
    pub(crate) max_pending_commands: usize,
    pub(crate) commands: Pace,
    pub(crate) messages: Pace,
}

/// `None` if the server stated no rate.
pub(crate) struct Pace(Option<RateLimiter>);

impl ServerLimits {
    /// A Cuvara server states no terms, and refuses what is over its limits.
    pub(crate) fn new(terms: Option<SessionTerms>) -> Self {
        Self {
            max_command_len: terms.map_or(MAX_MESSAGE, |terms| terms.max_command_len as usize),
            max_pending_commands: terms.map_or(usize::MAX, |it| it.max_waiting_commands as usize),
            commands: Pace::new(terms.and_then(|terms| terms.command_rate)),
            messages: Pace::new(terms.and_then(|terms| terms.message_rate)),
        }
    }
}

impl Pace {
    pub(crate) fn new(limit: Option<RateLimit>) -> Self {
        Self(limit.map(|limit| {
            let period = Duration::from_micros(limit.period_micros);
            RateLimiter::new(Rate::new(limit.events, period, limit.burst))
        }))
    }

    /// Calls `send` if the rate allows it. A send that fails costs nothing.
    pub(crate) fn send(
        &mut self,
        now: Instant,
        send: impl FnOnce() -> Result<(), CommandError>,
    ) -> Result<(), CommandError> {
        let mut after = self.0;
        if after.as_mut().is_some_and(|bucket| !bucket.take(now)) {
            return Err(CommandError::Busy);
        }
        send().inspect(|()| self.0 = after)
    }
}
