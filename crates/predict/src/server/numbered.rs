//! The fate of a lane client's presses: each number is taken once, and acts or is told as dropped.

use std::collections::VecDeque;

use derive_where::derive_where;
use tickwire_game::{Game, SpawnKey, StampedInput, Tick};

use crate::InputStats;
use crate::presses::{PressQueue, PressRun, is_before};
use crate::report::PressCounts;

/// Presses that may wait, which is as many as a report can count.
const MAX_WAITING: usize = u8::MAX as usize;
/// Runs of dropped presses that may wait to be told. An honest client causes one or two a tick.
const MAX_UNTOLD: usize = 64;

#[derive_where(Default)]
pub(super) struct NumberedPresses<G: Game> {
    pub(super) queue: PressQueue<G>,
    /// The number after the last one taken.
    next: Option<u16>,
    /// A numbered press has come since the last report, so the client is still repeating it.
    owes_report: bool,
    untold: VecDeque<PressRun>,
}

impl<G: Game> NumberedPresses<G> {
    /// Takes in a press that may act from `due` on. One without a number must not be a copy.
    pub(super) fn insert(
        &mut self,
        due: Tick,
        mut press: StampedInput<G::Input>,
        stats: &mut InputStats,
    ) {
        if let Some(number) = press.press_number {
            self.owes_report = true;
            let next = self.next.unwrap_or_default();
            if is_before(number, next) {
                return;
            }
            // A packet starts with the oldest press that its sender has not given up.
            self.note_dropped(next, number.wrapping_sub(next), stats);
            self.next = Some(number.wrapping_add(1));
        }
        press.spawn_key = SpawnKey::for_step(press.tick, 0);
        self.queue.push(due, press);
        if self.queue.len() > MAX_WAITING
            && let Some(oldest) = self.queue.pop()
        {
            self.discard(&oldest, stats);
        }
    }

    /// Gives a tick's input the next press that is at most `max_age` ticks late.
    pub(super) fn act(
        &mut self,
        input: &mut StampedInput<G::Input>,
        max_age: u64,
        stats: &mut InputStats,
    ) {
        while let Some(old) = self.queue.pop_before(input.tick - max_age) {
            self.discard(&old, stats);
        }
        self.queue.act(input);
    }

    /// `None` while the client has nothing to learn.
    pub(super) fn report(&mut self) -> Option<PressCounts> {
        let (received, waiting) = (self.next?, self.queue.len() as u8);
        let has_news = std::mem::take(&mut self.owes_report) || waiting > 0;
        has_news.then_some(PressCounts { received, waiting })
    }

    pub(super) fn poll_dropped(&mut self) -> Option<PressRun> {
        self.untold.pop_front()
    }

    fn discard(&mut self, press: &StampedInput<G::Input>, stats: &mut InputStats) {
        match press.press_number {
            Some(number) => self.note_dropped(number, 1, stats),
            None => stats.presses_dropped += 1,
        }
    }

    fn note_dropped(&mut self, first: u16, count: u16, stats: &mut InputStats) {
        stats.presses_dropped += u64::from(count);
        if let Some(last) = self.untold.back_mut()
            && last.first.wrapping_add(last.count) == first
        {
            last.count = last.count.saturating_add(count);
        } else if count > 0 && self.untold.len() < MAX_UNTOLD {
            self.untold.push_back(PressRun { first, count });
        }
    }
}
