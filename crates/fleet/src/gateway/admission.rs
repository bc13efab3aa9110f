use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use tickwire_transport::{Rate, RateLimiter, address_group};

/// Limits the rate of new connections from each address.
#[derive(Debug)]
pub(super) struct Admission {
    rate: Rate,
    limiters: HashMap<IpAddr, RateLimiter>,
    next_sweep: Option<Instant>,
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
        }
    }

    pub(super) fn admit(&mut self, peer: IpAddr, now: Instant) -> bool {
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
}
