use std::collections::VecDeque;

use derive_where::derive_where;
use tickwire_game::internal::prefetch;
use tickwire_game::{Game, SpawnKey, StampedInput, Tick, TickTime};

use super::numbered::NumberedPresses;
use super::seen::SeenTicks;
use crate::hold::{Arrived, Hold, carry_actions};
use crate::presses::take_press;
use crate::state::{has_actions, is_press, same};
use crate::{InputReport, InputStats};

/// Inputs waiting for the ticks that they are stamped for.
#[derive_where(Default)]
pub(super) struct StampedQueue<G: Game> {
    /// In order of stamp, no two alike, and without their presses.
    waiting: VecDeque<Arrived<G::Input>>,
    pub(super) presses: NumberedPresses<G>,
    /// Recent ticks whose input has been seen, so that no copy acts again.
    seen: SeenTicks,
    /// The last tick that ran.
    taken: Option<Tick>,
    /// The sum of the amounts in late inputs, for the next tick.
    late_amounts: Option<StampedInput<G::Input>>,
    newest: Option<Tick>,
    /// The stamp and the arrival of the input with the least time to spare since the last report.
    measured: Option<(Tick, TickTime)>,
    report: Option<InputReport>,
}

impl<G: Game> StampedQueue<G> {
    /// An input may be `horizon` ticks early or late, which bounds the queues.
    pub(super) fn insert(
        &mut self,
        Arrived { mut input, arrival }: Arrived<G::Input>,
        horizon: u64,
        hold: &mut Hold<G>,
        stats: &mut InputStats,
    ) {
        let stamp = input.tick;
        let now = self.taken.unwrap_or_default().max(arrival.tick());
        self.forget_before(now - horizon);
        // The key follows from the stamp, so a client is not believed about it.
        input.spawn_key = None;
        if input.press_number.is_some() {
            let press = take_press::<G>(&mut input);
            (self.presses).insert(stamp.min(now + horizon), press, stats);
        }
        if stamp > now + horizon {
            stats.dropped += 1;
            return;
        }
        if self.seen.contains(stamp) {
            return self.replace(input);
        }
        // Even an input too old to act is measured, so that its sender learns to be earlier.
        if Some(stamp) > self.newest {
            self.measure(stamp, arrival);
        }
        if stamp < now - horizon {
            stats.dropped += 1;
            return;
        }
        self.seen.insert(stamp);
        if is_press::<G>(&input.input) {
            (self.presses).insert(stamp, take_press::<G>(&mut input), stats);
        }
        if Some(stamp) > self.taken {
            // Nearly every stamp is the newest, so this reads less than a binary search.
            let earlier = self.waiting.iter().rposition(|w| w.input.tick < stamp);
            let index = earlier.map_or(0, |earlier| earlier + 1);
            self.waiting.insert(index, Arrived { input, arrival });
        } else {
            stats.late += 1;
            if Some(stamp) == self.newest {
                hold.keep_taps(&input.input);
            }
            hold.renew(&input);
            self.keep_amounts(input);
        }
    }

    /// Whether `input` has no numbered press, and has had its tick or waits for it as it is.
    pub(super) fn knows(&self, input: &StampedInput<G::Input>) -> bool {
        let waiting = || self.waiting.iter().rfind(|w| w.input.tick == input.tick);
        input.press_number.is_none()
            && self.seen.contains(input.tick)
            && (Some(input.tick) <= self.taken
                || waiting().is_some_and(|old| same(&old.input.input, &input.input)))
    }

    /// Starts loading the inputs that the next tick and the next packet will meet.
    #[inline]
    pub(super) fn prefetch(&self) {
        let ends = [self.waiting.front(), self.waiting.back()];
        ends.into_iter().flatten().for_each(prefetch::whole);
    }

    pub(super) fn take(&mut self, tick: Tick) -> Option<Arrived<G::Input>> {
        self.taken = Some(tick);
        while self.waiting.front()?.input.tick <= tick {
            let due = self.waiting.pop_front()?;
            if due.input.tick == tick {
                return Some(due);
            }
            self.keep_amounts(due.input);
        }
        None
    }

    /// What the ticks after `tick` are going to get, up to the first whose input is missing.
    pub(super) fn upcoming(&self, tick: Tick) -> impl Iterator<Item = G::Input> {
        let mut presses = self.presses.queue.clone();
        let numbered = self.waiting.iter().zip(1..);
        let consecutive = numbered.take_while(move |(it, nth)| it.input.tick == tick + *nth);
        consecutive.map(move |(waiting, _)| {
            let mut input = waiting.input.clone();
            presses.act(&mut input);
            input.input
        })
    }

    pub(super) fn add_actions(
        &mut self,
        input: &mut StampedInput<G::Input>,
        horizon: u64,
        stats: &mut InputStats,
    ) {
        if let Some(late) = self.late_amounts.take() {
            carry_actions::<G>(late, input);
        }
        self.presses.act(input, horizon, stats);
    }

    pub(super) fn report(&mut self) -> Option<InputReport> {
        if let (Some((stamp, arrival)), Some(newest)) = (self.measured.take(), self.newest) {
            let earliness = TickTime::from(stamp).since(arrival);
            self.report = Some(InputReport::new(newest, stamp, earliness));
        }
        Some(self.report?.with_presses(self.presses.report()))
    }

    /// A client whose clock was set back stamps its ticks anew, and predicts with the new inputs.
    fn replace(&mut self, mut input: StampedInput<G::Input>) {
        let index = (self.waiting).binary_search_by_key(&input.tick, |w| w.input.tick);
        if let Some(old) = index.ok().map(|index| &mut self.waiting[index].input)
            && !same(&old.input, &input.input)
        {
            if is_press::<G>(&input.input) {
                take_press::<G>(&mut input);
            }
            *old = input;
        }
    }

    fn measure(&mut self, stamp: Tick, arrival: TickTime) {
        let after_gap = self
            .newest
            .replace(stamp)
            .is_some_and(|it| it.next() < stamp);
        let replaces = |(held, arrived): (Tick, TickTime)| {
            // What comes before a gap in a packet is an old press, which no lead should wait for.
            (after_gap && arrived == arrival)
                || TickTime::from(stamp).since(arrival) < TickTime::from(held).since(arrived)
                || stamp > held + InputReport::MAX_AGE
        };
        if self.measured.is_none_or(replaces) {
            self.measured = Some((stamp, arrival));
        }
    }

    fn keep_amounts(&mut self, mut input: StampedInput<G::Input>) {
        if has_actions::<G>(&input.input) {
            input.spawn_key = SpawnKey::for_step(input.tick, 0);
            match &mut self.late_amounts {
                Some(kept) => carry_actions::<G>(input, kept),
                None => self.late_amounts = Some(input),
            }
        }
    }

    fn forget_before(&mut self, oldest: Tick) {
        self.seen.forget_before(oldest);
        while self.waiting.front().is_some_and(|w| w.input.tick < oldest) {
            self.waiting.pop_front();
        }
    }
}
