//! The limits on new links.
//!
//! All peers share one rate of new links. So that no source can spend it for the others, each has a
//! smaller rate of its own, which only links that never authenticate use up.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::IpAddr;
use std::time::Duration;

use web_time::Instant;

use crate::rate::{RateLimiter, address_group};
use crate::{Address, DropCause, ListenerConfig, Rate};

/// One address gets the shared rate divided by this.
const ADDRESS_DIVISOR: u32 = 8;
/// The rate of one port. An honest client opens a link for each attempt to join.
const PORT_RATE: Rate = Rate::new(2, Duration::from_secs(1), 8);
/// Fewer buckets than this are not worth sweeping.
const LEAST_SWEEP: usize = 64;

/// Counts open links against the caps.
#[derive(Debug)]
pub(crate) struct Admission {
    pub(crate) links: Tally,
    pub(crate) pending: Tally,
    accepts: RateLimiter,
    address_rate: Rate,
    /// Only a link that the shared rate lets in adds any, and a full one is swept, which bounds them.
    sources: HashMap<Source, RateLimiter>,
    sweep_at: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Address(IpAddr),
    Port(Address),
}

impl Source {
    fn all_of(peer: Address) -> impl Iterator<Item = Self> {
        let address = group_of(peer).map(Self::Address);
        address.into_iter().chain([Self::Port(peer)])
    }
}

fn group_of(peer: Address) -> Option<IpAddr> {
    address_group(peer.ip()?)
}

/// A count of links, in all and by address.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(crate) total: usize,
    /// Peers choose these keys, so the hasher is the keyed one. It is never iterated.
    per_ip: HashMap<IpAddr, usize>,
}

impl Admission {
    pub(crate) fn new(config: &ListenerConfig) -> Self {
        let Rate { events, per, burst } = config.accept_rate;
        let pending = u32::try_from(config.max_pending_per_ip).unwrap_or(u32::MAX);
        let burst = (burst / ADDRESS_DIVISOR).max(pending);
        Self {
            address_rate: Rate::new(events, per.saturating_mul(ADDRESS_DIVISOR), burst),
            sources: HashMap::new(),
            sweep_at: LEAST_SWEEP,
            links: Tally::default(),
            pending: Tally::default(),
            accepts: RateLimiter::new(config.accept_rate),
        }
    }

    /// Whether the caps have room for one more link from `peer`.
    pub(crate) fn check_caps(
        &self,
        peer: Address,
        config: &ListenerConfig,
    ) -> Result<(), DropCause> {
        if self.links.total >= config.max_links {
            Err(DropCause::TooManyLinks)
        } else if self.links.of(peer) >= config.max_links_per_ip
            || self.pending.of(peer) >= config.max_pending_per_ip
        {
            Err(DropCause::TooManyFromIp)
        } else if self.pending.total >= config.max_pending {
            Err(DropCause::TooManyPending)
        } else {
            Ok(())
        }
    }

    /// Charges a new link to its source and to the shared rate, or to neither.
    pub(crate) fn take_token(&mut self, now: Instant, from: Address) -> Result<(), DropCause> {
        let mut buckets = Source::all_of(from).filter_map(|it| self.sources.get(&it).copied());
        if !buckets.all(|mut copy| copy.take(now)) {
            return Err(DropCause::TooManyFromIp);
        }
        drop(buckets);
        if !self.accepts.take(now) {
            return Err(DropCause::AcceptRate);
        }
        if self.sources.len() >= self.sweep_at {
            self.sources.retain(|_, bucket| !bucket.is_full(now));
            self.sweep_at = LEAST_SWEEP.max(2 * self.sources.len());
            self.sources.shrink_to(self.sweep_at);
        }
        for source in Source::all_of(from) {
            let rate = match source {
                Source::Address(_) => self.address_rate,
                Source::Port(_) => PORT_RATE,
            };
            let bucket = self.sources.entry(source);
            bucket.or_insert_with(|| RateLimiter::new(rate)).take(now);
        }
        Ok(())
    }

    /// A link that has proved itself is no longer held against its source.
    pub(crate) fn note_authenticated(&mut self, origin: Address) {
        self.pending.remove(origin);
        for source in Source::all_of(origin) {
            if let Some(bucket) = self.sources.get_mut(&source) {
                bucket.give_back();
            }
        }
    }
}

impl Tally {
    fn of(&self, peer: Address) -> usize {
        let count = group_of(peer).and_then(|group| self.per_ip.get(&group));
        count.copied().unwrap_or(0)
    }

    pub(crate) fn add(&mut self, peer: Address) {
        self.total += 1;
        if let Some(group) = group_of(peer) {
            *self.per_ip.entry(group).or_default() += 1;
        }
    }

    pub(crate) fn remove(&mut self, peer: Address) {
        self.total -= 1;
        if let Some(Entry::Occupied(mut count)) =
            group_of(peer).map(|group| self.per_ip.entry(group))
        {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
