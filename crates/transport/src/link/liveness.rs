//! When to probe a quiet peer, and when to give up on a silent one.
//!
//! Probes go out when either direction is quiet, since the peer and any NAT between have timeouts of
//! their own.

use std::time::Duration;

use web_time::Instant;

use crate::CloseCause;

#[derive(Debug)]
pub(super) struct Liveness {
    timeout: Duration,
    opened: Instant,
    pub(super) last_heard: Option<Instant>,
    pub(super) last_sent: Instant,
    pub(super) last_probe: Option<Instant>,
}

const LONGEST_QUIET: Duration = Duration::from_secs(1);
/// Once the peer is overdue, probes come this many times faster, to get through heavy loss.
const PROBES_PER_QUIET: u32 = 4;

impl Liveness {
    pub(super) fn new(now: Instant, timeout: Duration) -> Self {
        Self {
            timeout,
            opened: now,
            last_heard: None,
            last_sent: now,
            last_probe: None,
        }
    }

    /// When the link ends unless something is heard, and why.
    pub(super) fn expiry(&self) -> (Instant, CloseCause) {
        match self.last_heard {
            Some(at) => (at + self.timeout, CloseCause::Silent(self.timeout)),
            None => (
                self.opened + self.timeout,
                CloseCause::NoAnswer(self.timeout),
            ),
        }
    }

    /// When to probe, because either direction has been quiet. A peer that has never answered is
    /// not probed: it would drop anything but an initial datagram.
    pub(super) fn probe_at(&self) -> Option<Instant> {
        let quiet = LONGEST_QUIET.min(self.timeout / 5);
        let last_probe = self.last_probe.unwrap_or(self.opened);
        let unheard = (self.last_heard? + quiet).max(last_probe + quiet / PROBES_PER_QUIET);
        Some(unheard.min(self.last_sent.max(last_probe) + quiet))
    }
}
