//! The limit on new connections: a token bucket for each address.
//!
//! A full bucket is the same as none, so full ones are swept, and the table holds only the addresses
//! that were busy lately.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use tickwire_transport::Rate;
use tickwire_transport::internal::{RateLimiter, address_group};
use web_time::Instant;

/// Limits the rate of new connections from each address.
#[derive(Debug)]
pub(super) struct Admission {
    rate: Rate,
    limiters: HashMap<IpAddr, RateLimiter>,
    next_sweep: Option<Instant>,
    /// The time of the latest arrival.
    latest: Option<Instant>,
}

/// While this many addresses are being limited, new ones are refused.
pub(super) const MAX_ADDRESSES: usize = 1 << 16;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

impl Admission {
    pub(super) fn new(rate: Rate) -> Self {
        Self {
            rate,
            limiters: HashMap::new(),
            next_sweep: None,
            latest: None,
        }
    }

    pub(super) fn admit(&mut self, peer: IpAddr, now: Instant) -> bool {
        self.latest = Some(now);
        let Some(group) = address_group(peer) else {
            return true;
        };
        if self.next_sweep.is_none_or(|sweep| sweep <= now) {
            self.limiters.retain(|_, limiter| !limiter.is_full(now));
            self.next_sweep = Some(now + SWEEP_INTERVAL);
        }
        if self.limiters.len() >= MAX_ADDRESSES && !self.limiters.contains_key(&group) {
            return false;
        }
        self.limiters
            .entry(group)
            .or_insert_with(|| RateLimiter::new(self.rate))
            .take(now)
    }

    /// Stops counting a connection that has logged in, so that many players can share an address.
    pub(super) fn refund(&mut self, peer: IpAddr) {
        if let Some(limiter) = address_group(peer).and_then(|group| self.limiters.get_mut(&group)) {
            limiter.give_back();
        }
    }

    /// Counts a refunded connection once it has closed, so that logging in and out in a loop is
    /// limited like any other churn.
    pub(super) fn charge(&mut self, peer: IpAddr) {
        if let Some(now) = self.latest {
            self.admit(peer, now);
        }
    }
}
