use std::collections::VecDeque;

use derive_where::derive_where;
use tickwire_game::internal::held_input;
use tickwire_game::{Game, SpawnKey, StampedInput, Tick, TickRate, TickTime};

use crate::hold::{Arrived, Hold, carry_actions};
use crate::state::has_actions;
use crate::{InputReport, InputStats};

/// Inputs waiting for the ticks that they are stamped for.
#[derive_where(Default)]
pub(super) struct StampedQueue<G: Game> {
    /// How many ticks early or late an input may be: one second. It bounds both queues.
    horizon: u64,
    /// In order of stamp, no two alike.
    pub(super) waiting: VecDeque<Arrived<G::Input>>,
    /// Recent ticks whose input has been seen, in order, so that no copy acts again.
    seen: VecDeque<Tick>,
    /// The last tick that ran.
    taken: Option<Tick>,
    /// The actions of late inputs, for the next tick.
    late_actions: Option<StampedInput<G::Input>>,
    /// Those actions were on time, and gave way to late ones.
    put_off: bool,
    newest: Option<Tick>,
    /// The stamp and the earliness of the input with the least time to spare since the last report.
    tightest: Option<(Tick, f64)>,
    report: Option<InputReport>,
}

impl<G: Game> StampedQueue<G> {
    pub(super) fn new(rate: TickRate) -> Self {
        Self {
            horizon: rate.hz().max(2).into(),
            ..Self::default()
        }
    }

    pub(super) fn insert(
        &mut self,
        arrival: TickTime,
        mut input: StampedInput<G::Input>,
        hold: &mut Hold<G>,
        stats: &mut InputStats,
    ) {
        let stamp = input.tick;
        let now = self.taken.unwrap_or_default().max(arrival.tick());
        self.forget_before(now - self.horizon);
        if stamp > now + self.horizon {
            stats.dropped += 1;
            return;
        }
        // Nearly every stamp is among the newest, so this reads far less than a binary search.
        let index = self.seen.iter().rposition(|&seen| seen < stamp);
        let index = index.map_or(0, |earlier| earlier + 1);
        if self.seen.get(index) == Some(&stamp) {
            return;
        }
        // Even an input too old to act is measured, so that its sender learns to be earlier.
        if Some(stamp) > self.newest {
            self.measure(stamp, arrival);
        }
        if stamp < now - self.horizon {
            stats.dropped += 1;
            return;
        }
        self.seen.insert(index, stamp);
        // The key follows from the stamp, so a client is not believed about it.
        input.spawn_key = None;
        if Some(stamp) > self.taken {
            let index = self.waiting.partition_point(|w| w.input.tick < stamp);
            self.waiting.insert(index, Arrived { input, arrival });
        } else {
            stats.late += 1;
            if Some(stamp) == self.newest {
                hold.keep_taps(&input.input);
            }
            hold.renew(&input);
            self.keep_actions(input);
        }
    }

    pub(super) fn take(&mut self, tick: Tick) -> Option<Arrived<G::Input>> {
        self.taken = Some(tick);
        while self.waiting.front()?.input.tick <= tick {
            let due = self.waiting.pop_front()?;
            if due.input.tick == tick {
                return Some(due);
            }
            self.keep_actions(due.input);
        }
        None
    }

    pub(super) fn add_late_actions(&mut self, input: &mut StampedInput<G::Input>) {
        let was_put_off = std::mem::take(&mut self.put_off);
        if let Some(late) = self.late_actions.take() {
            // Merged, two shots would become one, so the newer waits a tick. That happens only
            // once, or a player who acts on every tick would stay a tick behind for good.
            if !was_put_off && has_actions::<G>(&input.input) {
                self.put_off = true;
                self.keep_actions(input.clone());
                input.input = held_input::<G>(&input.input);
            }
            carry_actions::<G>(late, input);
        }
    }

    pub(super) fn report(&mut self) -> Option<InputReport> {
        if let (Some((stamp, earliness)), Some(newest)) = (self.tightest.take(), self.newest) {
            self.report = Some(InputReport::new(newest, stamp, earliness));
        }
        self.report
    }

    fn measure(&mut self, stamp: Tick, arrival: TickTime) {
        let earliness = TickTime::from(stamp).since(arrival);
        self.newest = Some(stamp);
        let replaces = |(held, least)| earliness < least || stamp > held + InputReport::MAX_AGE;
        if self.tightest.is_none_or(replaces) {
            self.tightest = Some((stamp, earliness));
        }
    }

    fn keep_actions(&mut self, mut input: StampedInput<G::Input>) {
        if has_actions::<G>(&input.input) {
            input.spawn_key = SpawnKey::for_step(input.tick, 0);
            match &mut self.late_actions {
                Some(kept) => carry_actions::<G>(input, kept),
                None => self.late_actions = Some(input),
            }
        }
    }

    fn forget_before(&mut self, oldest: Tick) {
        while self.seen.front().is_some_and(|&tick| tick < oldest) {
            self.seen.pop_front();
        }
        while self.waiting.front().is_some_and(|w| w.input.tick < oldest) {
            self.waiting.pop_front();
        }
    }
}
