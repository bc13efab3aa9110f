//! Rate limits.
//!
//! The limiter is a token bucket that keeps its level as a span of time, as the generic cell rate
//! algorithm does. It needs no timer and no floats, so it gives the same answers on every platform.

use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use web_time::Instant;

/// A steady rate with room for a burst.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rate {
    /// Events in each `per`, in the long run.
    pub events: u32,
    /// The span that `events` is counted over.
    pub per: Duration,
    /// Events allowed at once after a quiet spell.
    pub burst: u32,
}

impl Rate {
    /// `events` in each `per`, and at most `burst` at once.
    pub const fn new(events: u32, per: Duration, burst: u32) -> Self {
        Self { events, per, burst }
    }

    /// `events` a second, with a burst of twice that.
    pub const fn per_second(events: u32) -> Self {
        Self::new(events, Duration::from_secs(1), events.saturating_mul(2))
    }

    /// Whether no field is zero. A limiter with any other rate refuses everything.
    pub const fn is_positive(self) -> bool {
        self.events > 0 && !self.per.is_zero() && self.burst > 0
    }
}

/// A token bucket that starts full.
#[derive(Debug, Clone, Copy)]
pub struct RateLimiter {
    /// The time that one token takes to come back.
    refill: Duration,
    depth: Duration,
    /// How far from full it was at `as_of`, as time.
    debt: Duration,
    as_of: Option<Instant>,
}

impl RateLimiter {
    /// A full bucket.
    pub fn new(rate: Rate) -> Self {
        let refill = (rate.per / rate.events.max(1)).max(Duration::from_nanos(1));
        Self {
            refill,
            depth: refill.saturating_mul(if rate.is_positive() { rate.burst } else { 0 }),
            debt: Duration::ZERO,
            as_of: None,
        }
    }

    /// Takes a token, and says if there was one.
    pub fn take(&mut self, now: Instant) -> bool {
        let debt = self.debt_at(now).saturating_add(self.refill);
        let allowed = debt <= self.depth;
        if allowed {
            self.debt = debt;
            self.as_of = self.as_of.max(Some(now));
        }
        allowed
    }

    /// Returns a token, unless the bucket is full.
    pub fn give_back(&mut self) {
        self.debt = self.debt.saturating_sub(self.refill);
    }

    /// Whether it is as good as new, and so can be forgotten.
    pub fn is_full(&self, now: Instant) -> bool {
        self.debt_at(now).is_zero()
    }

    fn debt_at(&self, now: Instant) -> Duration {
        let elapsed = now.saturating_duration_since(self.as_of.unwrap_or(now));
        self.debt.saturating_sub(elapsed)
    }
}

/// What per-address limits count `ip` under: itself for IPv4, and its /64 for IPv6, since one
/// customer holds all of that. Loopback is exempt, and gives `None`.
pub fn address_group(ip: IpAddr) -> Option<IpAddr> {
    match ip.to_canonical() {
        ip if ip.is_loopback() => None,
        IpAddr::V6(ip) => Some(Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into()),
        ip => Some(ip),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(limiter: &mut RateLimiter, now: Instant) -> usize {
        (0..100).filter(|_| limiter.take(now)).count()
    }

    #[test]
    fn a_bucket_gives_its_burst_and_then_its_rate() {
        let at = {
            let start = Instant::now();
            move |seconds| start + Duration::from_secs(seconds)
        };
        let mut limiter = RateLimiter::new(Rate::new(10, Duration::from_secs(60), 4));
        assert_eq!(tokens(&mut limiter, at(0)), 4);
        assert_eq!(tokens(&mut limiter, at(5)), 0);
        assert_eq!(tokens(&mut limiter, at(12)), 2);
        assert!(!limiter.is_full(at(35)));
        assert!(limiter.is_full(at(36)));
        assert_eq!(tokens(&mut limiter, at(3600)), 4);
    }

    #[test]
    fn extreme_rates_do_not_panic() {
        let count = |rate| tokens(&mut RateLimiter::new(rate), Instant::now());
        assert_eq!(count(Rate::per_second(0)), 0);
        assert_eq!(count(Rate::per_second(u32::MAX)), 100);
        assert_eq!(count(Rate::new(4, Duration::MAX, 2)), 2);
    }

    #[test]
    fn addresses_are_grouped_by_who_holds_them() {
        let group = |text: &str| address_group(text.parse().unwrap());
        assert_eq!(group("::ffff:192.0.2.1"), group("192.0.2.1"));
        assert_ne!(group("192.0.2.1"), group("192.0.2.2"));
        assert_eq!(group("2001:db8::1"), group("2001:db8::ffff:2"));
        assert_ne!(group("2001:db8::1"), group("2001:db8:0:1::1"));
        assert_eq!(group("::ffff:127.0.0.9"), None);
    }
}
