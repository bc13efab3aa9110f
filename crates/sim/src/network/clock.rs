//! Clocks that run fast or slow.

use std::time::Duration;

use tickwire_game::ConfigError;
use web_time::{Instant, SystemTime};

use crate::SimError;

/// How soon a timer that is still due after being served is served again.
pub(crate) const RETRY: Duration = Duration::from_micros(100);
const MAX_RETRIES: u32 = 20;
/// Clocks stop here, after a century, so that no span overflows an `Instant`.
const END_OF_TIME: Duration = Duration::from_secs(100 * 365 * 86_400);

/// One machine's clock, which may run fast or slow. True time is a span from the start of the run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    /// The date at the start of the run.
    date: SystemTime,
    /// The true time at which the rate was set, and the reading then.
    anchor: (Duration, Instant),
    rate: f64,
    retries: u32,
    has_spun: bool,
}

impl Clock {
    pub(crate) fn exact(start: Instant, date: SystemTime) -> Self {
        Self {
            date,
            anchor: (Duration::ZERO, start),
            rate: 1.0,
            retries: 0,
            has_spun: false,
        }
    }

    /// From `now` on, runs `rate` times as fast as true time.
    pub(crate) fn set_rate(&mut self, now: Duration, rate: f64) -> Result<(), SimError> {
        ConfigError::require((0.5..=2.0).contains(&rate), "rate", "from 0.5 to 2")?;
        self.anchor = (now, self.instant(now));
        self.rate = rate;
        Ok(())
    }

    pub(crate) fn instant(self, time: Duration) -> Instant {
        self.anchor.1
            + scale(
                time.min(END_OF_TIME).saturating_sub(self.anchor.0),
                self.rate,
            )
    }

    pub(crate) fn date(self, time: Duration) -> SystemTime {
        self.date + time.min(END_OF_TIME)
    }

    /// The true time, to within a rounding, by which this clock has reached `instant`.
    pub(crate) fn time_of(self, instant: Instant) -> Duration {
        let local = instant.saturating_duration_since(self.anchor.1);
        let mut time = self.anchor.0 + scale(local, 1.0 / self.rate);
        while self.instant(time) < instant && time < Duration::from_secs(1 << 22) {
            time += Duration::from_nanos(1);
        }
        time
    }

    /// When to serve a core's `deadline`. It is after `now`, so that time always moves on.
    pub(crate) fn wake_for(&mut self, deadline: Instant, now: Duration) -> Duration {
        let ahead = Some(self.time_of(deadline)).filter(|time| *time > now);
        self.retries = ahead.map_or(self.retries.saturating_add(1), |_| 0);
        self.has_spun |= self.retries > MAX_RETRIES;
        ahead.unwrap_or(now.saturating_add(RETRY))
    }

    /// Whether a core has ever left a timer due however often it was served. On a real machine
    /// that is a busy loop.
    pub(crate) fn has_spun(self) -> bool {
        self.has_spun
    }
}

fn scale(span: Duration, factor: f64) -> Duration {
    if factor == 1.0 {
        return span;
    }
    Duration::from_nanos((span.as_nanos() as f64 * factor) as u64)
}
