//! The server's input buffer for one player: a jitter buffer that is read once a tick.
//!
//! What must stay true: a tick gets exactly one input however fast they are sent, so that nobody
//! gains speed, and no action happens twice however often it is repeated.

use derive_where::derive_where;
use tickwire_game::internal::{InputAck, MAX_RELAYED};
use tickwire_game::{Game, InputTiming, StampedInput, Tick, TickRate, TickTime};

use super::on_arrival::OnArrivalQueue;
use super::stamped::StampedQueue;
use crate::hold::{Arrived, HOLD, Hold};
use crate::pace::Pace;
use crate::presses::{MAX_PRESS_AGE, PressRun};
use crate::{InputReport, InputStats};

/// One player's inputs on the server, from their arrival to the tick that uses them.
///
/// However many inputs a client sends, a tick gets exactly one. When none is due, what the player
/// last held down goes on for 250 ms, without its one-shot actions; then the input is the default.
/// Late presses act in order, one to a tick.
#[derive_where(Debug)]
pub struct InputQueue<G: Game> {
    #[derive_where(skip)]
    waiting: Waiting<G>,
    #[derive_where(skip)]
    hold: Hold<G>,
    rate: TickRate,
    /// [`HOLD`] and [`MAX_PRESS_AGE`] in ticks, at the world's speed.
    hold_ticks: u64,
    horizon: u64,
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
                InputTiming::OnArrival => Waiting::OnArrival(OnArrivalQueue::default()),
                InputTiming::Stamped => Waiting::Stamped(StampedQueue::default()),
            },
            hold: Hold::default(),
            rate,
            hold_ticks: rate.ticks_covering(HOLD),
            horizon: rate.ticks_covering(MAX_PRESS_AGE),
            stats: InputStats::default(),
        }
    }

    /// Takes in an input. One that arrives after tick T has run and before the next has the
    /// `arrival` T plus a fraction. Copies of an input are ignored.
    pub fn handle_input(&mut self, arrival: TickTime, input: StampedInput<G::Input>) {
        let (input, hold, stats) = (Arrived { input, arrival }, &mut self.hold, &mut self.stats);
        match &mut self.waiting {
            Waiting::Stamped(queue) => queue.insert(input, self.horizon, hold, stats),
            Waiting::OnArrival(queue) => queue.insert(input, self.horizon, hold, stats),
        }
    }

    /// The input for `tick`. Call it once for each tick, in order.
    pub fn take(&mut self, tick: Tick) -> StampedInput<G::Input> {
        let due = match &mut self.waiting {
            Waiting::Stamped(queue) => queue.take(tick),
            Waiting::OnArrival(queue) => queue.take(),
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
                self.hold.repeat(tick, self.hold_ticks)
            }
        };
        self.hold.add_taps(&mut input.input);
        match &mut self.waiting {
            Waiting::Stamped(queue) => queue.add_actions(&mut input, self.horizon, &mut self.stats),
            Waiting::OnArrival(queue) => queue.add_actions(&mut input),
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

    pub(crate) fn knows(&self, input: &StampedInput<G::Input>) -> bool {
        matches!(&self.waiting, Waiting::Stamped(queue) if queue.knows(input))
    }

    pub(crate) fn upcoming(&self, tick: Tick) -> impl Iterator<Item = G::Input> {
        let stamped = match &self.waiting {
            Waiting::Stamped(queue) => Some(queue.upcoming(tick)),
            Waiting::OnArrival(_) => None,
        };
        stamped.into_iter().flatten().take(MAX_RELAYED)
    }

    pub(crate) fn confirm_held(&mut self, tick: Tick) {
        self.hold.confirm(tick);
    }

    pub(crate) fn set_speed(&mut self, speed: f64) {
        let rate = self.rate;
        let pace = Pace { rate, speed };
        (self.hold_ticks, self.horizon) = (pace.limit(HOLD), pace.limit(MAX_PRESS_AGE));
    }

    pub(crate) fn poll_dropped(&mut self) -> Option<PressRun> {
        match &mut self.waiting {
            Waiting::Stamped(queue) => queue.presses.poll_dropped(),
            Waiting::OnArrival(_) => None,
        }
    }

    #[inline]
    pub(crate) fn prefetch(&self) {
        if let Waiting::Stamped(queue) = &self.waiting {
            queue.prefetch();
        }
    }
}
