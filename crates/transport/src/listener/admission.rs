//! The limits on new links.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::IpAddr;

use web_time::Instant;

use crate::rate::{RateLimiter, address_group};
use crate::{DropCause, ListenerConfig};

/// Counts open links against the caps.
#[derive(Debug)]
pub(super) struct Admission {
    pub(super) links: Tally,
    pub(super) pending: Tally,
    accepts: RateLimiter,
}

/// A count of links, in all and by address.
#[derive(Debug, Default)]
pub(super) struct Tally {
    pub(super) total: usize,
    /// Peers choose these keys, so the hasher is the keyed one. It is never iterated.
    per_ip: HashMap<IpAddr, usize>,
}

impl Admission {
    pub(super) fn new(config: &ListenerConfig) -> Self {
        Self {
            links: Tally::default(),
            pending: Tally::default(),
            accepts: RateLimiter::new(config.accept_rate),
        }
    }

    /// Whether the caps have room for one more link from `ip`.
    pub(super) fn check_caps(&self, ip: IpAddr, config: &ListenerConfig) -> Result<(), DropCause> {
        if self.links.total >= config.max_links {
            Err(DropCause::TooManyLinks)
        } else if self.links.of(ip) >= config.max_links_per_ip
            || self.pending.of(ip) >= config.max_pending_per_ip
        {
            Err(DropCause::TooManyFromIp)
        } else if self.pending.total >= config.max_pending {
            Err(DropCause::TooManyPending)
        } else {
            Ok(())
        }
    }

    pub(super) fn take_token(&mut self, now: Instant) -> Result<(), DropCause> {
        let within = self.accepts.take(now);
        within.then_some(()).ok_or(DropCause::AcceptRate)
    }
}

impl Tally {
    fn of(&self, ip: IpAddr) -> usize {
        let count = address_group(ip).and_then(|group| self.per_ip.get(&group));
        count.copied().unwrap_or(0)
    }

    pub(super) fn add(&mut self, ip: IpAddr) {
        self.total += 1;
        if let Some(group) = address_group(ip) {
            *self.per_ip.entry(group).or_default() += 1;
        }
    }

    pub(super) fn remove(&mut self, ip: IpAddr) {
        self.total -= 1;
        if let Some(Entry::Occupied(mut count)) =
            address_group(ip).map(|group| self.per_ip.entry(group))
        {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
