use std::collections::VecDeque;

use derive_where::derive_where;
use tickwire_game::StampedInput;

use crate::SceneStats;

/// Inputs that may wait to be polled.
const MAX_WAITING: usize = 1024;

/// Inputs on their way out, released a batch at a time.
#[derive_where(Default)]
pub(crate) struct Outbox<I> {
    waiting: VecDeque<StampedInput<I>>,
    /// How many at the back belong to a batch that is not full yet.
    held: usize,
}

impl<I> Outbox<I> {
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
