//! Noticing that a stream transport is held up.
//!
//! TCP delivers everything, however late. State that is handed to it during a stall is out of date
//! when it arrives, and holds up the fresh state behind it. A browser does not show that queue, so
//! the link finds it by asking for acknowledgements, and takes no state while one is overdue.

use std::time::Duration;

use web_time::Instant;

/// How often state asks for an acknowledgement.
const ASK_INTERVAL: Duration = Duration::from_millis(100);
/// What an answer may take beyond the resend timeout, since a page answers between its frames.
const SLACK: Duration = Duration::from_millis(80);
/// How often to ask during a stall, in case the question was dropped and not delayed.
const STALLED_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub(super) struct StallWatch {
    /// The oldest packet that asked and has no answer, and when that is overdue.
    awaited: Option<(u64, Instant)>,
    asked_at: Option<Instant>,
    is_stalled: bool,
}

impl StallWatch {
    pub(super) fn is_stalled(&self) -> bool {
        self.is_stalled
    }

    /// Says whether the packet with the `next` number should ask for an acknowledgement.
    pub(super) fn advance(
        &mut self,
        now: Instant,
        next: u64,
        has_state: bool,
        timeout: Duration,
    ) -> bool {
        self.is_stalled = self.awaited.is_some_and(|(_, overdue)| now >= overdue);
        let interval = match self.is_stalled {
            true => STALLED_INTERVAL,
            false if has_state => ASK_INTERVAL,
            false => return false,
        };
        let is_due = self.asked_at.is_none_or(|at| now >= at + interval);
        if is_due {
            self.asked_at = Some(now);
            self.awaited.get_or_insert((next, now + timeout + SLACK));
        }
        is_due
    }

    pub(super) fn handle_ack(&mut self, largest: u64) {
        let answered = self.awaited.take_if(|(number, _)| largest >= *number);
        self.is_stalled &= answered.is_none();
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        match self.is_stalled {
            true => Some(self.asked_at? + STALLED_INTERVAL),
            false => Some(self.awaited?.1),
        }
    }
}
