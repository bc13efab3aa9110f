//! The client's record of the inputs that a replay needs.
//!
//! It must give each replayed tick the input that the server will use for it, or the replay is
//! wrong from the start.

use std::collections::VecDeque;

use derive_where::derive_where;
use tickwire_game::internal::InputAck;
use tickwire_game::{Game, StampedInput, Tick, TickRate};

use crate::hold::{Hold, carry_actions};
use crate::timing::Timing;

/// The inputs that a client has sent and that the server's newest state may not include.
#[derive_where(Default)]
pub(crate) struct InputLog<G: Game> {
    /// What the server holds down as of its newest state.
    settled: Hold<G>,
    /// In order of stamp.
    pending: VecDeque<StampedInput<G::Input>>,
    /// The newest stamp that the server is known to have received.
    pub(crate) arrived: Tick,
}

impl<G: Game> InputLog<G> {
    /// Notes an input that is being sent, and gives up on any too old to be replayed.
    pub(crate) fn push(&mut self, input: StampedInput<G::Input>, max_replay: u64) {
        self.settle(input.tick - (max_replay + 1), None);
        self.pending.push_back(input);
    }

    pub(crate) fn acknowledge(&mut self, ack: InputAck) {
        self.arrived = self.arrived.max(ack.stamp);
        self.settle(ack.stamp, ack.applied);
    }

    /// Whether the server was done with the input of `stamp` by the newest `snapshot`.
    pub(crate) fn is_settled(&self, stamp: Tick, snapshot: Tick) -> bool {
        stamp <= self.arrived.min(snapshot)
    }

    /// The inputs of the ticks after `base`, for a replay from the server's state at `base`.
    pub(crate) fn after(
        &self,
        base: Tick,
        timing: &dyn Timing,
        rate: TickRate,
    ) -> impl Iterator<Item = G::Input> {
        let mut hold = self.settled.clone();
        let mut pending = self.pending.iter().peekable();
        let is_spent = |input: &&StampedInput<_>| timing.is_spent(input.tick, base);
        if let Some(last) = std::iter::from_fn(|| pending.next_if(is_spent)).last() {
            hold.renew(last);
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
            self.settled = Hold::default();
            self.settled.renew(&last);
        }
    }
}
