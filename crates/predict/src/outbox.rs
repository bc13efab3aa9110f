use std::collections::VecDeque;

use tickwire_game::StampedInput;

use crate::SceneStats;

/// Inputs that may wait to be polled.
const MAX_WAITING: usize = 1024;

/// Inputs on their way out, released a batch at a time.
pub(crate) struct Outbox<I> {
    waiting: VecDeque<StampedInput<I>>,
    /// How many at the back belong to a batch that is not full yet.
    held: usize,
}

impl<I> Outbox<I> {
    pub(crate) fn new() -> Self {
        Self {
            waiting: VecDeque::new(),
            held: 0,
        }
    }

    pub(crate) fn push(&mut self, input: StampedInput<I>, stats: &mut SceneStats) {
        if self.waiting.len() == MAX_WAITING {
            self.waiting.pop_front();
            stats.inputs_dropped += 1;
        }
        self.waiting.push_back(input);
        self.held += 1;
    }

    /// Lets everything go if at least `batch` inputs are held back.
    pub(crate) fn release(&mut self, batch: usize) {
        if self.held >= batch {
            self.held = 0;
        }
    }

    pub(crate) fn pop(&mut self) -> Option<StampedInput<I>> {
        (self.waiting.len() > self.held).then(|| self.waiting.pop_front())?
    }
}

/// Decides when to send to a server that applies inputs on arrival. Prediction must use what was
/// sent, so a change that the player would feel cannot wait for the schedule.
#[derive(Debug, Default)]
pub(crate) struct Cadence {
    next: f64,
    /// The last input sent differed from the one before.
    changing: bool,
}

/// How the player's input differs from what the server is holding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InputChange {
    None,
    /// As when a stick or the aim is turning.
    Gradual,
    /// An action, or a start, stop or turn.
    Sharp,
}

impl Cadence {
    pub(crate) fn should_send(&mut self, change: InputChange, now: f64, interval: f64) -> bool {
        let urgent = match change {
            InputChange::None => false,
            InputChange::Gradual => !self.changing,
            InputChange::Sharp => true,
        };
        let late_by = now - self.next;
        if late_by < 0.0 && !urgent {
            return false;
        }
        let on_schedule = (0.0..interval).contains(&late_by);
        self.next = if on_schedule { self.next } else { now } + interval;
        self.changing = change != InputChange::None;
        true
    }
}
