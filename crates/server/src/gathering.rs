//! How long a busy server lets datagrams gather in its socket.
//!
//! Waking up costs several times what a datagram does. An input is of no use before its tick, and its
//! arrival time tells how early it was, so a busy server sleeps from one tick to the next.

use std::time::Duration;

use web_time::Instant;

/// The span over which datagrams are counted.
const WINDOW: Duration = Duration::from_millis(100);
/// Datagrams a second at which a server sleeps until its tick. It is about 16 players.
const BUSY: f32 = 500.0;
/// An acknowledgement that waited much longer would cause a resend, whatever the tick rate.
const LONGEST: Duration = Duration::from_millis(20);
/// A wait that is too short to matter, for a server whose timing a longer one would upset.
const NAP: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub(crate) struct Gathering {
    since: Instant,
    datagrams: usize,
    /// Datagrams a second in the last window.
    rate: f32,
    /// When a classic client was last heard. It times acknowledgements, which cannot say how long
    /// they waited.
    last_classic: Option<Instant>,
}

impl Gathering {
    pub(crate) fn new(now: Instant) -> Self {
        Self {
            since: now,
            datagrams: 0,
            rate: 0.0,
            last_classic: None,
        }
    }

    pub(crate) fn note_classic(&mut self, now: Instant) {
        self.last_classic = Some(now);
    }

    /// Counts the datagrams of a turn, and says how long the next may gather in a socket that has
    /// `room` for that many with their arrival times.
    pub(crate) fn span(&mut self, now: Instant, datagrams: usize, room: usize) -> Duration {
        self.datagrams += datagrams;
        let elapsed = now.saturating_duration_since(self.since);
        if elapsed >= WINDOW {
            self.rate = std::mem::take(&mut self.datagrams) as f32 / elapsed.as_secs_f32();
            self.since = now;
        }
        // A surge counts before its window is over.
        let rate = (self.rate).max(self.datagrams as f32 / WINDOW.as_secs_f32());
        if rate < BUSY {
            return Duration::ZERO;
        }
        let has_classic = (self.last_classic).is_some_and(|at| now < at + 10 * WINDOW);
        // Half of the room is left for bursts, and for the time that the tick takes.
        let until_half_full = Duration::from_secs_f32((room as f32 / 2.0 / rate).min(1.0));
        match has_classic {
            false if until_half_full > NAP => until_half_full.min(LONGEST),
            _ if rate * NAP.as_secs_f32() >= 2.0 => NAP,
            _ => Duration::ZERO,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The span after half a second of this many datagrams each millisecond.
    fn span(each_ms: f32, room: usize, has_classic: bool) -> Duration {
        let start = Instant::now();
        let mut gathering = Gathering::new(start);
        gathering.last_classic = has_classic.then_some(start);
        let so_far = |ms: u32| (each_ms * ms as f32) as usize;
        let spans =
            (1..=500).map(|ms| gathering.span(start + NAP * ms, so_far(ms) - so_far(ms - 1), room));
        spans.fold(Duration::ZERO, |_, span| span)
    }

    #[test]
    fn datagrams_gather_only_as_long_as_that_does_no_harm() {
        assert_eq!(span(0.4, 4000, false), Duration::ZERO);
        assert_eq!(span(30.0, 4000, false), LONGEST);
        assert_eq!(span(30.0, 270, false).as_millis(), 4);
        assert_eq!(span(30.0, 0, false), NAP);
        assert_eq!(span(30.0, 4000, true), NAP);
        assert_eq!(span(1.0, 0, false), Duration::ZERO);
    }
}
