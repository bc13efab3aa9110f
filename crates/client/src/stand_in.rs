//! When the network side stands in for a game that runs no frames, as in a throttled window.
//!
//! A server lets go of a held input after 250 ms of silence. So between slow frames the input is
//! repeated, but not for long: a game that hangs must not walk on for ever.

use std::time::Duration;

use tickwire_predict::internal::LONGEST_FRAME;
use web_time::Instant;

/// One repeat may be lost before the server lets go.
const INTERVAL: Duration = Duration::from_millis(110);

#[derive(Default)]
pub(crate) struct StandIn {
    /// When the next repeat is due, and when they end.
    schedule: Option<(Instant, Instant)>,
}

impl StandIn {
    pub(crate) fn note_frame(&mut self, now: Instant) {
        self.schedule = Some((now + INTERVAL, now + LONGEST_FRAME));
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.schedule.map(|(next, _)| next)
    }

    /// Whether to repeat the input now.
    pub(crate) fn take_due(&mut self, now: Instant) -> bool {
        // Nobody is playing in a page that cannot be seen.
        #[cfg(browser)]
        self.schedule
            .take_if(|(next, _)| *next <= now && crate::browser::is_hidden());
        let due = self.schedule.take_if(|(next, _)| *next <= now);
        let Some((_, end)) = due.filter(|(_, end)| now <= *end) else {
            return false;
        };
        self.schedule = Some((now + INTERVAL, end));
        true
    }
}
