//! Which input a tick gets. The server decides by these rules, and a replay follows the same ones.

use std::collections::VecDeque;
use std::time::Duration;

use tickwire_game::internal::merge_actions;
use tickwire_game::{
    Game, InputAck, InputTiming, StampedInput, Tick, TickRate, TickTime, held_input,
};

use crate::state::has_actions;

/// How long held input goes on when nothing newer is known.
pub(crate) const HOLD: Duration = Duration::from_millis(250);

/// The inputs that a client has sent and that the server's newest state may not include.
pub(crate) struct InputLog<G: Game> {
    timing: InputTiming,
    /// What the server holds down as of its newest state.
    settled: Hold<G>,
    /// In order of stamp.
    pending: VecDeque<StampedInput<G::Input>>,
}

impl<G: Game> InputLog<G> {
    pub(crate) fn new(timing: InputTiming) -> Self {
        Self {
            timing,
            settled: Hold::new(),
            pending: VecDeque::new(),
        }
    }

    /// Notes an input that is being sent, and gives up on any too old to be replayed.
    pub(crate) fn push(&mut self, input: StampedInput<G::Input>, max_replay: u64) {
        self.settle(input.tick - (max_replay + 1), None);
        self.pending.push_back(input);
    }

    pub(crate) fn clear(&mut self) {
        *self = Self::new(self.timing);
    }

    pub(crate) fn acknowledge(&mut self, ack: InputAck) {
        self.settle(ack.stamp, ack.applied);
    }

    /// The inputs of the ticks after `base`, for a replay from the server's state at `base`.
    pub(crate) fn after(&self, base: Tick, rate: TickRate) -> impl Iterator<Item = G::Input> {
        let mut hold = self.settled.clone();
        let mut pending = self.pending.iter().peekable();
        if self.timing == InputTiming::Stamped {
            // The state includes these or the server did without them. An unacknowledged input for
            // any other server is still to come, so it acts on the first tick of the replay.
            let mut last = None;
            while let Some(input) = pending.next_if(|input| input.tick <= base) {
                last = Some(input);
            }
            if let Some(last) = last {
                hold.renew(last);
            }
        }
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
            let Some(mut input) = merged else {
                return hold.repeat(tick, rate).input;
            };
            input.tick = tick;
            hold.renew(&input);
            input.input
        })
    }

    /// What the server does on `tick` if nothing more is sent.
    pub(crate) fn held_at(&self, tick: Tick, rate: TickRate) -> G::Input {
        let mut hold = self.settled.clone();
        if let Some(last) = self.pending.back() {
            hold.renew(last);
        }
        hold.repeat(tick, rate).input
    }

    fn settle(&mut self, stamp: Tick, applied: Option<Tick>) {
        let count = self
            .pending
            .iter()
            .take_while(|one| one.tick <= stamp)
            .count();
        if let Some(mut last) = self.pending.drain(..count).next_back() {
            last.tick = applied.unwrap_or(last.tick);
            self.settled = Hold::new();
            self.settled.renew(&last);
        }
    }
}

/// What a player last held down, and since when.
pub(crate) struct Hold<G: Game> {
    since: Option<Tick>,
    input: G::Input,
    view_time: Option<TickTime>,
}

impl<G: Game> Hold<G> {
    pub(crate) fn new() -> Self {
        Self {
            since: None,
            input: G::Input::default(),
            view_time: None,
        }
    }

    /// Holds `input` from its tick on, unless a newer one is held.
    pub(crate) fn renew(&mut self, input: &StampedInput<G::Input>) {
        if Some(input.tick) >= self.since {
            self.since = Some(input.tick);
            self.input = held_input::<G>(&input.input);
            self.view_time = input.view_time;
        }
    }

    pub(crate) fn input(&self) -> &G::Input {
        &self.input
    }

    /// The input for a `tick` that has none of its own.
    pub(crate) fn repeat(&mut self, tick: Tick, rate: TickRate) -> StampedInput<G::Input> {
        match self.since {
            Some(since) if tick <= since + rate.ticks_covering(HOLD) => {
                let mut input = StampedInput::new(tick, self.input.clone());
                input.view_time = self
                    .view_time
                    .map(|view| view.offset(tick.since(since) as f64));
                input
            }
            _ => {
                self.input = G::Input::default();
                StampedInput::new(tick, G::Input::default())
            }
        }
    }
}

impl<G: Game> Clone for Hold<G> {
    fn clone(&self) -> Self {
        Self {
            input: self.input.clone(),
            ..*self
        }
    }
}

/// Moves the actions of `from` into `into`, along with the view and the key that they belong to.
pub(crate) fn carry_actions<G: Game>(
    from: StampedInput<G::Input>,
    into: &mut StampedInput<G::Input>,
) {
    if has_actions::<G>(&from.input) {
        merge_actions::<G>(from.input, &mut into.input);
        into.view_time = from.view_time.or(into.view_time);
    }
    into.spawn_key = from.spawn_key.or(into.spawn_key);
}
