use std::collections::VecDeque;

use derive_where::derive_where;
use tickwire_game::StampedInput;

use crate::SceneStats;

/// Inputs that may wait to be polled.
const MAX_WAITING: usize = 1024;
/// Packets that leave without waiting for a full batch, when the input starts to change.
const HURRIED: u8 = 2;
/// Batches for which the input must have been steady before that. This bounds the extra packets,
/// and an input that changes all the time gets none.
const STEADY_BATCHES: usize = 2;

/// Inputs on their way out, released a batch at a time.
#[derive_where(Default)]
pub(crate) struct Outbox<I> {
    waiting: VecDeque<StampedInput<I>>,
    /// How many at the back belong to a batch that is not full yet.
    held: usize,
    /// Inputs since the last one that changed.
    steady: usize,
    /// How many more releases do not wait for a full batch.
    hurried: u8,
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

    /// Notes whether the next input differs from what the server would hold without it. Only such
    /// an input is missed when it is late, so it gets more packets in which to arrive in time.
    pub(crate) fn note_change(&mut self, has_changed: bool, batch: usize) {
        if !has_changed {
            self.steady = self.steady.saturating_add(1);
        } else if std::mem::take(&mut self.steady) >= STEADY_BATCHES * batch {
            self.hurried = HURRIED;
        }
    }

    /// Lets everything go if at least `batch` inputs are held back, or a change is being hurried.
    pub(crate) fn release(&mut self, batch: usize) {
        if self.held >= if self.hurried > 0 { 1 } else { batch } {
            self.held = 0;
            self.hurried = self.hurried.saturating_sub(1);
        }
    }

    pub(crate) fn pop(&mut self) -> Option<StampedInput<I>> {
        (self.waiting.len() > self.held).then(|| self.waiting.pop_front())?
    }
}
