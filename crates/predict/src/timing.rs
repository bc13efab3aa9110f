//! Everything in which a client differs between the two ways that a server can time its inputs.
//!
//! A scene chooses one when it is made, and nothing else in it asks which.

use tickwire_game::{InputTiming, Tick};

use crate::clock::arrivals::{Arrivals, CAUTION};
use crate::moment::Moment;

/// The most seconds that stamped inputs are sent early. A server refuses, and so does not report
/// on, one that is 1.5 s early, so a lead that went that far would never be corrected.
const MAX_BUFFER: f64 = 0.5;

/// The provided methods are those of a server that honours stamps.
pub(crate) trait Timing: Send + Sync {
    /// Where the predicted clock should be, in ticks.
    fn target(&self, arrivals: &mut Arrivals, outlook: Outlook) -> f64;

    /// How many inputs leave together.
    fn batch(&self, moment: Moment<'_>) -> usize;

    /// The time from which an input's delay is measured, given when its tick fell `due`.
    fn departure(&self, due: f64, now: f64) -> f64;

    /// Whether a state of tick `base` is past the input stamped `stamp`, although no
    /// acknowledgement says so.
    fn is_spent(&self, stamp: Tick, base: Tick) -> bool;

    /// Whether a tick gets a fresh input. Otherwise the server repeats the last one.
    fn should_send(
        &mut self,
        _last_of_frame: bool,
        _change: &mut dyn FnMut() -> InputChange,
        _moment: Moment<'_>,
    ) -> bool {
        true
    }

    /// Otherwise an input cannot be delayed, and the key of what its step spawned has to travel with
    /// it, since the tick on which it acts is not the client's.
    fn honours_stamps(&self) -> bool {
        true
    }

    /// How far the stamps that are sent are ahead of the client's ticks.
    fn stamp_bias(&self) -> u64 {
        0
    }

    /// Returns whether the server will still say what became of the inputs before the jump.
    fn handle_jump_back(&mut self, _ticks: u64) -> bool {
        true
    }
}

/// What is known about the link in this frame. Spans are in seconds.
#[derive(Clone, Copy)]
pub(crate) struct Outlook {
    pub(crate) now: f64,
    /// The server's ticks per second.
    pub(crate) rate: f64,
    /// The tick on which an input sent now would arrive, going by the round trip alone.
    pub(crate) guess: f64,
    /// The mean length of a frame.
    pub(crate) frame: f64,
    pub(crate) input_interval: f64,
    pub(crate) cover_lost_inputs: bool,
}

/// How the player's input differs from what the server is holding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InputChange {
    None,
    /// As when a stick or the aim is turning.
    Gradual,
    /// An action, a key going down or up, or a start, stop or turn.
    Sharp,
}

pub(crate) fn choose(timing: InputTiming) -> Box<dyn Timing> {
    match timing {
        InputTiming::Stamped => Box::new(Stamped),
        InputTiming::OnArrival => Box::new(OnArrival::default()),
    }
}

/// An input acts on the tick that it is stamped for, so every tick has one, and it has to be early.
struct Stamped;

impl Timing for Stamped {
    fn target(&self, arrivals: &mut Arrivals, outlook: Outlook) -> f64 {
        let Outlook { now, rate, .. } = outlook;
        let guess = outlook.guess + outlook.input_interval * rate;
        let resend = outlook.cover_lost_inputs.then_some(outlook.input_interval);
        let latest = arrivals
            .latest(now, rate, resend)
            .unwrap_or(guess + CAUTION * rate);
        latest.min(guess + MAX_BUFFER * rate)
    }

    fn batch(&self, moment: Moment<'_>) -> usize {
        moment.ticks(moment.config.input_interval).round() as usize
    }

    /// This makes the wait for a frame and for a full batch part of the delay that is measured.
    fn departure(&self, due: f64, _: f64) -> f64 {
        due
    }

    /// The state includes it, or the server did without it.
    fn is_spent(&self, stamp: Tick, base: Tick) -> bool {
        stamp <= base
    }
}

/// An input acts on the first tick after it arrives, and is held until the next one does.
#[derive(Default)]
struct OnArrival {
    next_send: f64,
    /// The last input sent differed from the one before.
    changing: bool,
    /// The server refuses stamps unless they rise, even if the client's clock goes back.
    stamp_bias: u64,
}

impl Timing for OnArrival {
    /// An input leaves in the frame after its tick falls due, and should arrive midway through the
    /// server's wait for that tick, where jitter is least likely to move it.
    fn target(&self, arrivals: &mut Arrivals, outlook: Outlook) -> f64 {
        let arrival = arrivals.typical(outlook.now, outlook.rate);
        arrival.unwrap_or(outlook.guess) + 0.5 + (outlook.frame * outlook.rate).min(1.0) / 2.0
    }

    fn batch(&self, _: Moment<'_>) -> usize {
        1
    }

    fn departure(&self, _: f64, now: f64) -> f64 {
        now
    }

    /// Until it is acknowledged it is still to come, and acts on the first tick of a replay.
    fn is_spent(&self, _: Tick, _: Tick) -> bool {
        false
    }

    /// Prediction must use what was sent, so a change that the player would feel cannot wait for
    /// the schedule.
    fn should_send(
        &mut self,
        last_of_frame: bool,
        change: &mut dyn FnMut() -> InputChange,
        moment: Moment<'_>,
    ) -> bool {
        // What leaves now cannot arrive in time for the earlier ticks of a long frame.
        if !last_of_frame {
            return false;
        }
        let (change, now) = (change(), moment.times.now);
        let urgent = match change {
            InputChange::None => false,
            InputChange::Gradual => !self.changing,
            InputChange::Sharp => true,
        };
        let late_by = now - self.next_send;
        if late_by < 0.0 && !urgent {
            return false;
        }
        let interval = moment.config.classic_input_interval.as_secs_f64();
        let on_schedule = (0.0..interval).contains(&late_by);
        self.next_send = if on_schedule { self.next_send } else { now } + interval;
        self.changing = change != InputChange::None;
        true
    }

    fn honours_stamps(&self) -> bool {
        false
    }

    fn stamp_bias(&self) -> u64 {
        self.stamp_bias
    }

    fn handle_jump_back(&mut self, ticks: u64) -> bool {
        self.stamp_bias = self.stamp_bias.saturating_add(ticks);
        false
    }
}
