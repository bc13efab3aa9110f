use std::fmt;

use tickwire_game::{
    Game, InputAck, InputTiming, StampedInput, Tick, TickRate, TickTime, prefetch,
};

use super::on_arrival::OnArrivalQueue;
use super::stamped::StampedQueue;
use crate::InputReport;
use crate::input_log::Hold;

/// One player's inputs on the server, from their arrival to the tick that uses them.
///
/// However many inputs a client sends, a tick gets exactly one. When none is due, what the player
/// last held down goes on for 250 ms, without its one-shot actions; then the input is the default.
pub struct InputQueue<G: Game> {
    waiting: Waiting<G>,
    hold: Hold<G>,
    rate: TickRate,
    stats: InputStats,
}

enum Waiting<G: Game> {
    Stamped(StampedQueue<G>),
    OnArrival(OnArrivalQueue<G>),
}

impl<G: Game> InputQueue<G> {
    /// An empty queue for a server that ticks at `rate`.
    pub fn new(timing: InputTiming, rate: TickRate) -> Self {
        Self {
            waiting: match timing {
                InputTiming::OnArrival => Waiting::OnArrival(OnArrivalQueue::new()),
                _ => Waiting::Stamped(StampedQueue::new(rate)),
            },
            hold: Hold::new(),
            rate,
            stats: InputStats::default(),
        }
    }

    /// Takes in an input. One that arrives after tick T has run and before the next has the
    /// `arrival` T plus a fraction. Copies of an input are ignored.
    pub fn handle_input(&mut self, arrival: TickTime, input: StampedInput<G::Input>) {
        match &mut self.waiting {
            Waiting::Stamped(queue) => {
                queue.insert(arrival, input, &mut self.hold, &mut self.stats)
            }
            Waiting::OnArrival(queue) => queue.insert(arrival, input, &mut self.stats),
        }
    }

    /// The input for `tick`. Call it once for each tick, in order.
    pub fn take(&mut self, tick: Tick) -> StampedInput<G::Input> {
        let due = match &mut self.waiting {
            Waiting::Stamped(queue) => queue.take(tick),
            Waiting::OnArrival(queue) => queue.take(tick),
        };
        let mut input = match due {
            Some(Arrived { mut input, arrival }) => {
                self.stats.used += 1;
                self.stats.wait_ticks_sum += TickTime::from(tick).since(arrival).max(0.0);
                input.tick = tick;
                self.hold.renew(&input);
                input
            }
            None => {
                self.stats.repeated += 1;
                self.hold.repeat(tick, self.rate)
            }
        };
        if let Waiting::Stamped(queue) = &mut self.waiting {
            queue.add_late_actions(&mut input);
        }
        input
    }

    /// What the player is holding down, without actions; the default once that has run out.
    pub fn held(&self) -> &G::Input {
        self.hold.input()
    }

    /// The newest input accepted under [`InputTiming::OnArrival`], to send with each snapshot.
    pub fn ack(&self) -> Option<InputAck> {
        match &self.waiting {
            Waiting::Stamped(_) => None,
            Waiting::OnArrival(queue) => queue.ack(),
        }
    }

    /// How early inputs have arrived under [`InputTiming::Stamped`] since the last call, to send
    /// with each snapshot. It repeats while nothing arrives, and is `None` before the first input.
    pub fn report(&mut self) -> Option<InputReport> {
        match &mut self.waiting {
            Waiting::Stamped(queue) => queue.report(),
            Waiting::OnArrival(_) => None,
        }
    }

    /// Running totals.
    pub fn stats(&self) -> InputStats {
        self.stats
    }

    /// Has what the next [`take`](Self::take) reads brought into the cache.
    #[doc(hidden)]
    #[inline]
    pub fn prefetch(&self) {
        prefetch::whole(self);
        if let Waiting::Stamped(queue) = &self.waiting {
            queue.waiting.front().into_iter().for_each(prefetch::whole);
        }
    }
}

impl<G: Game> fmt::Debug for InputQueue<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InputQueue")
            .field("stats", &self.stats)
            .finish_non_exhaustive()
    }
}

/// Running totals of an [`InputQueue`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct InputStats {
    /// Ticks that got a fresh input.
    pub used: u64,
    /// Ticks that got the held or the default input.
    pub repeated: u64,
    /// Inputs that came after their tick. Their actions happen on the next one.
    pub late: u64,
    /// Inputs refused: over a second early or late, out of order, or too many for one tick.
    pub dropped: u64,
    /// The total time from arrival to use of the inputs in [`Self::used`], in ticks.
    pub wait_ticks_sum: f64,
}

impl InputStats {
    /// The mean time from an input's arrival to its use, in ticks.
    pub fn mean_wait_ticks(&self) -> f64 {
        self.wait_ticks_sum / self.used.max(1) as f64
    }

    /// These totals less those of an `earlier` reading.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            used: self.used.saturating_sub(earlier.used),
            repeated: self.repeated.saturating_sub(earlier.repeated),
            late: self.late.saturating_sub(earlier.late),
            dropped: self.dropped.saturating_sub(earlier.dropped),
            wait_ticks_sum: self.wait_ticks_sum - earlier.wait_ticks_sum,
        }
    }
}

/// An input and when it reached the server.
pub(super) struct Arrived<I> {
    pub(super) input: StampedInput<I>,
    pub(super) arrival: TickTime,
}
