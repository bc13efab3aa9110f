//! The time from predicting a tick to hearing that the server has run it.

use std::collections::VecDeque;
use std::time::Instant;

use hdrhistogram::Histogram;
use tickwire::prelude::*;
use tickwire::rpg::Rpg;
use tickwire_game::Update;

/// Frames remembered. Older ones are forgotten only when the server has been silent for seconds.
const MAX_WAITING: usize = 512;
/// The longest time that is told apart, in milliseconds.
const LONGEST: u64 = 2000;

/// One bot's frames that the server has yet to confirm, with the tick that each predicted.
#[derive(Debug, Default)]
pub(super) struct Unconfirmed(VecDeque<(Tick, Instant)>);

/// How many confirmations took each number of milliseconds.
#[derive(Debug)]
pub(super) struct Latencies(Histogram<u64>);

impl Unconfirmed {
    pub(super) fn note_frame(&mut self, predicted: Tick, now: Instant) {
        if self.0.len() < MAX_WAITING && self.0.back().is_none_or(|last| last.0 < predicted) {
            self.0.push_back((predicted, now));
        }
    }

    pub(super) fn note_update(&mut self, update: &Update<Rpg>, now: Instant, all: &mut Latencies) {
        let confirmed = update.input_ack.map(|ack| ack.stamp).or(update.snapshot);
        while let Some(&(tick, made)) = self.0.front()
            && Some(tick) <= confirmed
        {
            self.0.pop_front();
            all.0.saturating_record((now - made).as_millis() as u64);
        }
    }
}

impl Latencies {
    /// The milliseconds within which `share` of them were confirmed.
    pub(super) fn quantile(&self, share: f64) -> u64 {
        self.0.value_at_quantile(share)
    }
}

impl Default for Latencies {
    fn default() -> Self {
        // Three digits tell every millisecond of this range apart.
        Self(Histogram::new_with_max(LONGEST, 3).expect("the bounds are constants"))
    }
}
