use derive_where::derive_where;
use tickwire_delta::internal::latch_bools;
use tickwire_game::internal::held_input;
use tickwire_game::{Game, InputAck, StampedInput, Tick, TickTime};

use crate::InputStats;
use crate::hold::{Arrived, carry_actions};
use crate::state::has_actions;

/// How many inputs with actions one tick accepts. Plain ones replace each other, so need no cap.
const MAX_ACTIONS_PER_TICK: u8 = 32;

/// The inputs that arrived since the last tick, merged: the newest moves, and all act.
#[derive_where(Default)]
pub(super) struct OnArrivalQueue<G: Game> {
    merged: Option<Arrived<G::Input>>,
    /// The `bool`s that the older of them changed, which the tick sees even if they changed back.
    tapped: Option<G::Input>,
    actions: u8,
    ack: Option<InputAck>,
}

impl<G: Game> OnArrivalQueue<G> {
    pub(super) fn insert(
        &mut self,
        arrival: TickTime,
        mut input: StampedInput<G::Input>,
        held: &G::Input,
        stats: &mut InputStats,
    ) {
        let acts = has_actions::<G>(&input.input);
        // Protocol 3 lets a client send twice on one tick, but only to replace its movement.
        let in_order = match &self.merged {
            Some(Arrived { input: queued, .. }) if queued.tick == input.tick => {
                !acts && !has_actions::<G>(&queued.input)
            }
            Some(queued) => input.tick > queued.input.tick,
            None => input.tick > self.ack.map_or(Tick(0), |ack| ack.stamp),
        };
        if !in_order || (acts && self.actions == MAX_ACTIONS_PER_TICK) {
            stats.dropped += 1;
            return;
        }
        self.actions += u8::from(acts);
        if let Some(older) = self.merged.take() {
            let mut tapped = held_input::<G>(&older.input.input);
            if let Some(earlier) = &self.tapped {
                latch_bools(&mut tapped, earlier, held);
            }
            self.tapped = Some(tapped);
            carry_actions::<G>(older.input, &mut input);
        }
        self.merged = Some(Arrived { input, arrival });
    }

    pub(super) fn take(&mut self, tick: Tick) -> Option<Arrived<G::Input>> {
        self.actions = 0;
        let due = self.merged.take()?;
        self.ack = Some(InputAck::new(due.input.tick, Some(tick)));
        Some(due)
    }

    /// Shows the tick's `input` each tap since the player held `before`.
    pub(super) fn add_taps(&mut self, input: &mut G::Input, before: &G::Input) {
        if let Some(tapped) = self.tapped.take() {
            latch_bools(input, &tapped, before);
        }
    }

    pub(super) fn ack(&self) -> Option<InputAck> {
        self.ack
    }
}
