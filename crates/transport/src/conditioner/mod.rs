//! A seeded imitation of a bad network.
//!
//! A datagram passes a drop-tail bottleneck, then loss, then delay. Bursts of loss follow Gilbert's
//! two-state model ("Capacity of a burst-noise channel", 1960), with every datagram lost in the bad
//! state. A fault that is off draws no random number, so adding one does not change seeded runs.

mod conditions;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use slab::Slab;
use tickwire_seal::Entropy;
use web_time::Instant;

pub use self::conditions::Conditions;
use crate::ConfigError;

/// One direction of a simulated path: datagrams go in, and come out late, twice, altered or never.
///
/// Each datagram carries a label of type `T`, such as its address. The same seed and the same calls
/// give the same results on every platform.
///
/// ```
/// use std::time::Instant;
/// use tickwire_transport::{Conditioner, Conditions};
///
/// let mut path = Conditioner::new(Conditions::lan(), 7)?;
/// path.push(Instant::now(), "to the server", b"hello");
///
/// let arrival = path.poll_timeout().unwrap();
/// let mut datagram = Vec::new();
/// assert_eq!(path.poll(arrival, &mut datagram), Some("to the server"));
/// assert_eq!(datagram, b"hello");
/// # Ok::<(), tickwire_transport::ConfigError>(())
/// ```
#[derive(Debug)]
pub struct Conditioner<T = ()> {
    conditions: Conditions,
    rng: Entropy,
    /// Arrival time, a serial number to keep ties in order, and the key in `held`.
    arrivals: BinaryHeap<Reverse<(Instant, u64, usize)>>,
    held: Slab<(T, Vec<u8>)>,
    held_bytes: usize,
    spare: Vec<Vec<u8>>,
    serial: u64,
    in_burst: bool,
    busy_until: Option<Instant>,
    /// On a WebSocket: when the latest datagram arrives.
    last_arrival: Option<Instant>,
    overflowed: u64,
}

const MAX_HELD: usize = 1 << 16;
const MAX_HELD_BYTES: usize = 64 << 20;
const MAX_SPARE: usize = 64;
/// How long TCP takes to notice a loss, beyond the round trip, and how often it tries.
const TCP_RESEND: (Duration, usize) = (Duration::from_millis(30), 8);

impl<T: Clone> Conditioner<T> {
    /// An empty path.
    ///
    /// # Errors
    ///
    /// If `conditions` are out of range.
    pub fn new(conditions: Conditions, seed: u64) -> Result<Self, ConfigError> {
        conditions.validate()?;
        Ok(Self {
            conditions,
            rng: Entropy::from_seed(seed),
            arrivals: BinaryHeap::new(),
            held: Slab::new(),
            held_bytes: 0,
            spare: Vec::new(),
            serial: 0,
            in_burst: false,
            busy_until: None,
            last_arrival: None,
            overflowed: 0,
        })
    }

    /// The conditions in force.
    pub fn conditions(&self) -> Conditions {
        self.conditions
    }

    /// Changes the conditions for datagrams pushed from now on.
    ///
    /// # Errors
    ///
    /// If `conditions` are out of range. The old ones then stay.
    pub fn set_conditions(&mut self, conditions: Conditions) -> Result<(), ConfigError> {
        conditions.validate()?;
        self.in_burst &= conditions.burst_loss > 0.0;
        self.conditions = conditions;
        Ok(())
    }

    /// Sends a datagram down the path.
    pub fn push(&mut self, now: Instant, label: T, datagram: &[u8]) {
        if self.conditions.websocket {
            return self.push_in_order(now, label, datagram);
        }
        let is_too_large = (self.conditions.max_datagram).is_some_and(|max| datagram.len() > max);
        if self.conditions.blackout || is_too_large {
            return;
        }
        let Some(departure) = self.departure(now, datagram.len()) else {
            return;
        };
        if self.loses() {
            return;
        }
        if self.happens(self.conditions.duplication) {
            self.hold(departure, label.clone(), datagram);
        }
        self.hold(departure, label, datagram);
    }

    /// Replaces the contents of `out` with the next datagram to have arrived by `now`.
    pub fn poll(&mut self, now: Instant, out: &mut Vec<u8>) -> Option<T> {
        self.poll_timeout().filter(|arrival| *arrival <= now)?;
        let Reverse((_, _, key)) = self.arrivals.pop()?;
        let (label, mut bytes) = self.held.remove(key);
        self.held_bytes -= bytes.len();
        out.clear();
        out.append(&mut bytes);
        if self.spare.len() < MAX_SPARE {
            self.spare.push(bytes);
        }
        Some(label)
    }

    /// When the next datagram arrives, if any is on its way.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let is_held = self.conditions.websocket && self.conditions.blackout;
        let next = self.arrivals.peek().filter(|_| !is_held);
        next.map(|Reverse((arrival, ..))| *arrival)
    }

    /// How many datagrams were dropped because 65,536 of them, or 64 MiB, were on their way.
    pub fn overflowed(&self) -> u64 {
        self.overflowed
    }

    /// Until when the bottleneck is busy, so that several paths can share one.
    #[doc(hidden)]
    pub fn bottleneck_mut(&mut self) -> &mut Option<Instant> {
        &mut self.busy_until
    }

    fn push_in_order(&mut self, now: Instant, label: T, datagram: &[u8]) {
        let departure = self.departure(now, datagram.len()).unwrap_or(now);
        let losses = (0..TCP_RESEND.1).take_while(|_| self.loses()).count();
        let resend = self.conditions.latency * 2 + TCP_RESEND.0;
        self.hold(departure + resend * losses as u32, label, datagram);
    }

    /// When a datagram has passed the bottleneck, unless it would wait too long for it.
    fn departure(&mut self, now: Instant, len: usize) -> Option<Instant> {
        let Some(rate) = self.conditions.bandwidth else {
            return Some(now);
        };
        let start = self.busy_until.map_or(now, |busy| busy.max(now));
        if start - now > self.conditions.max_queue_delay && !self.conditions.websocket {
            return None;
        }
        self.busy_until = Some(start + Duration::from_secs_f64(len as f64 / rate as f64));
        self.busy_until
    }

    fn loses(&mut self) -> bool {
        // A constant chance of ending gives runs a geometric length, with the mean asked for.
        let continues = self.in_burst && self.happens(1.0 - 1.0 / self.conditions.burst_length);
        self.in_burst = continues || self.happens(self.conditions.burst_loss);
        self.in_burst || self.happens(self.conditions.loss)
    }

    fn hold(&mut self, departure: Instant, label: T, datagram: &[u8]) {
        if self.held.len() >= MAX_HELD || self.held_bytes + datagram.len() > MAX_HELD_BYTES {
            self.overflowed += 1;
            return;
        }
        let Conditions {
            latency, jitter, ..
        } = self.conditions;
        let mut delay =
            (latency + jitter.mul_f64(2.0 * self.rng.next_f64())).saturating_sub(jitter);
        if self.happens(self.conditions.reordering) {
            delay += self.conditions.reorder_delay;
        }
        let mut bytes = self.spare.pop().unwrap_or_default();
        bytes.extend_from_slice(datagram);
        let mut arrival = departure + delay;
        if self.conditions.websocket {
            arrival = self.last_arrival.map_or(arrival, |last| last.max(arrival));
            self.last_arrival = Some(arrival);
        } else if !bytes.is_empty() && self.happens(self.conditions.corruption) {
            let bit = (self.rng.next_u64() % (bytes.len() as u64 * 8)) as usize;
            bytes[bit / 8] ^= 1 << (bit % 8);
        }
        self.held_bytes += bytes.len();
        self.serial += 1;
        let key = self.held.insert((label, bytes));
        self.arrivals.push(Reverse((arrival, self.serial, key)));
    }

    fn happens(&mut self, chance: f64) -> bool {
        chance > 0.0 && self.rng.next_f64() < chance
    }
}
