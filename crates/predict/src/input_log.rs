//! The client's record of the inputs that a replay needs, and of presses whose fate is open.
//!
//! It must give each replayed tick the input that the server will use for it, or the replay is
//! wrong from the start.

use std::collections::VecDeque;
use std::time::Duration;

use derive_where::derive_where;
use tickwire_game::internal::InputAck;
use tickwire_game::{Game, SpawnKey, StampedInput, Tick};

use crate::InputReport;
use crate::hold::{HOLD, Hold, LONGEST_FRAME, carry_actions};
use crate::moment::Moment;
use crate::presses::{DroppedPress, MAX_PRESS_AGE, PressQueue, PressRun, is_before, take_press};
use crate::state::is_press;
use crate::timing::Timing;

/// How long a press is kept for word that it was dropped. A stream that is stuck for longer has
/// ended the session.
const PRESS_MEMORY: Duration = Duration::from_secs(30);
const MAX_PRESSES: usize = 4096;

/// The inputs that a client has sent and that the server's newest state may not include.
#[derive_where(Default)]
pub(crate) struct InputLog<G: Game> {
    /// What the server holds down as of its newest state.
    settled: Hold<G>,
    /// In order of stamp, and without their presses.
    pending: VecDeque<StampedInput<G::Input>>,
    presses: VecDeque<SentPress<G::Input>>,
    next_number: u16,
    /// The highest stamp sent, which a clock that is set back does not lower.
    highest: Tick,
    /// The newest stamp that the server is known to have received.
    arrived: Tick,
    /// The snapshot that the last report came with.
    reported: Option<Tick>,
}

struct SentPress<I> {
    input: StampedInput<I>,
    /// Its stamp, or less if the clock has been set back since. These never fall.
    due: Tick,
    /// No input before it had a stamp this high, so a server that has one has the press.
    proof: Tick,
    /// The server has run or dropped it.
    done: bool,
}

impl<G: Game> InputLog<G> {
    /// Notes an input that is being sent, numbers its press, and gives up on what is too old.
    pub(crate) fn push(&mut self, sent: &mut StampedInput<G::Input>, moment: Moment<'_>) {
        self.settle(sent.tick - (moment.max_replay() + 1), None);
        let oldest = sent.tick - moment.limit(PRESS_MEMORY);
        while (self.presses.front()).is_some_and(|press| press.done && press.due < oldest)
            || self.presses.len() >= MAX_PRESSES
        {
            self.presses.pop_front();
        }
        let mut held = sent.clone();
        if is_press::<G>(&sent.input) {
            sent.press_number = Some(self.next_number);
            self.next_number = self.next_number.wrapping_add(1);
            let mut input = take_press::<G>(&mut held);
            input.press_number = sent.press_number;
            input.spawn_key = SpawnKey::for_step(input.tick, 0);
            self.presses.push_back(SentPress {
                due: input.tick,
                proof: input.tick.max(self.highest.next()),
                done: false,
                input,
            });
        }
        self.highest = self.highest.max(sent.tick);
        self.pending.push_back(held);
    }

    pub(crate) fn acknowledge(&mut self, ack: InputAck) {
        self.arrived = self.arrived.max(ack.stamp);
        self.settle(ack.stamp, ack.applied);
        let acted = self.presses.partition_point(|press| press.due <= ack.stamp);
        self.presses.drain(..acted);
    }

    /// Takes in a report that came with `snapshot`, while the predicted tick is `now`.
    pub(crate) fn handle_report(&mut self, report: InputReport, snapshot: Tick, now: Tick) {
        let newest = report.newest(now);
        // A later one is from before the clock was set back.
        if newest <= now {
            self.arrived = self.arrived.max(newest);
        }
        self.reported = Some(snapshot);
        for press in self.presses.iter_mut().rev().take_while(|one| !one.done) {
            press.done = match report.presses.zip(press.input.press_number) {
                Some((counts, number)) => {
                    is_before(number, counts.received.wrapping_sub(counts.waiting.into()))
                }
                None => press.proof <= newest && press.due <= snapshot,
            };
        }
    }

    /// Forgets the presses that the server has dropped, and hands each to `tell`.
    pub(crate) fn drop_presses(
        &mut self,
        run: PressRun,
        mut tell: impl FnMut(DroppedPress<G::Input>),
    ) {
        self.presses.retain(|SentPress { input: press, .. }| {
            let is_dropped = press.press_number.is_some_and(|it| run.contains(it));
            if is_dropped {
                let (input, tick) = (press.input.clone(), Some(press.tick));
                tell(DroppedPress { input, tick });
            }
            !is_dropped
        });
    }

    /// Forgets what was held on the ticks after `tick`, which are about to be stamped again.
    pub(crate) fn jump_back(&mut self, tick: Tick) {
        (self.settled, self.arrived) = (Hold::default(), self.arrived.min(tick));
        self.pending.retain(|input| input.tick <= tick);
        (self.presses.iter_mut()).for_each(|press| press.due = press.due.min(tick));
    }

    /// Whether the server was done with the input of `stamp` by the newest `snapshot`.
    pub(crate) fn is_settled(&self, stamp: Tick, snapshot: Tick) -> bool {
        let mut open = self.presses.iter().rev().take_while(|press| !press.done);
        stamp <= self.arrived.min(snapshot) && !open.any(|press| press.input.tick == stamp)
    }

    /// The inputs of the ticks after `base`, for a replay from the server's state at `base`.
    pub(crate) fn after(
        &self,
        base: Tick,
        timing: &dyn Timing,
        moment: Moment<'_>,
    ) -> impl Iterator<Item = StampedInput<G::Input>> {
        let (mut hold, span) = (self.settled.clone(), hold_span(moment));
        let mut pending = self.pending.iter().peekable();
        let is_spent = |input: &&StampedInput<_>| timing.is_spent(input.tick, base);
        if let Some(last) = std::iter::from_fn(|| pending.next_if(is_spent)).last() {
            hold.renew(last);
        }
        let mut presses = self.presses_after(base, timing, moment);
        let mut tick = base;
        std::iter::repeat_with(move || {
            tick = tick.next();
            let mut merged = None;
            while let Some(input) = pending.next_if(|input| input.tick <= tick) {
                let mut input = input.clone();
                if let Some(older) = merged.take() {
                    carry_actions::<G>(older, &mut input);
                }
                merged = Some(input);
            }
            let mut input = match merged {
                Some(mut input) => {
                    input.tick = tick;
                    hold.renew(&input);
                    input
                }
                None => hold.repeat(tick, span),
            };
            presses.act(&mut input);
            input
        })
    }

    /// What the server does on `tick` if the game sends nothing more.
    pub(crate) fn held_at(&self, tick: Tick, moment: Moment<'_>) -> G::Input {
        let mut hold = self.settled.clone();
        if let Some(last) = self.pending.back() {
            hold.renew(last);
        }
        hold.repeat(tick, hold_span(moment)).input
    }

    /// The presses that are still to act after `base`.
    fn presses_after(&self, base: Tick, timing: &dyn Timing, moment: Moment<'_>) -> PressQueue<G> {
        let oldest = base.next() - moment.limit(MAX_PRESS_AGE);
        let first = self.presses.partition_point(|press| press.due < oldest);
        let mut queue = PressQueue::default();
        for press in self.presses.range(first..) {
            // Nearly all are punctual, so one counts as late only on the word of this state's report.
            let is_late = !press.done && self.reported >= Some(base);
            if is_late || !timing.is_spent(press.due, base) {
                queue.push(press.due, press.input.clone());
            }
        }
        queue
    }

    fn settle(&mut self, stamp: Tick, applied: Option<Tick>) {
        let count = self
            .pending
            .iter()
            .take_while(|one| one.tick <= stamp)
            .count();
        if let Some(mut last) = self.pending.drain(..count).next_back() {
            last.tick = applied.unwrap_or(last.tick);
            self.settled = Hold::default();
            self.settled.renew(&last);
        }
    }
}

/// For how many ticks an input is held, with the network side repeating it through a long frame.
fn hold_span(moment: Moment<'_>) -> u64 {
    moment.limit(LONGEST_FRAME + HOLD)
}

#[cfg(test)]
mod tests {
    use tickwire_delta::Press;
    use tickwire_game::StepContext;

    use super::*;
    use crate::SceneConfig;
    use crate::moment::Times;

    struct Button;

    impl Game for Button {
        type Input = Press;
        type Entity = ();
        type Global = ();
        type Event = ();
        type Command = ();
        type Reply = ();
        type Push = ();
        type JoinData = ();

        fn step(&self, (): &mut (), _: &Press, _: &mut StepContext<'_, Self>) {}

        fn position((): &()) -> Option<[f32; 3]> {
            None
        }
    }

    #[test]
    fn a_stamp_from_before_the_clock_was_set_back_does_not_answer_a_later_press() {
        let (times, config) = (Times::default(), &SceneConfig::default());
        let moment = Moment { times, config };
        let mut log = InputLog::<Button>::default();
        log.push(&mut StampedInput::new(Tick(60), false.into()), moment);
        log.jump_back(Tick(40));
        log.push(&mut StampedInput::new(Tick(48), true.into()), moment);
        for (newest, is_settled) in [(Tick(60), false), (Tick(61), true)] {
            log.handle_report(InputReport::new(newest, newest, 0.0), Tick(55), Tick(62));
            assert_eq!(log.is_settled(Tick(48), Tick(55)), is_settled);
        }
    }
}
