use derive_where::derive_where;
use tickwire_game::internal::InputAck;
use tickwire_game::{Game, StampedInput, Tick, TickTime};

use crate::InputStats;
use crate::hold::{Arrived, Hold, carry_actions};
use crate::state::has_actions;

/// How many inputs with actions one tick accepts. Plain ones replace each other, so need no cap.
const MAX_ACTIONS_PER_TICK: u8 = 32;

/// The inputs that arrived since the last tick, merged: the newest moves, and all act.
#[derive_where(Default)]
pub(super) struct OnArrivalQueue<G: Game> {
    merged: Option<Arrived<G::Input>>,
    actions: u8,
    ack: Option<InputAck>,
}

impl<G: Game> OnArrivalQueue<G> {
    pub(super) fn insert(
        &mut self,
        arrival: TickTime,
        mut input: StampedInput<G::Input>,
        hold: &mut Hold<G>,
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
            hold.keep_taps(&older.input.input);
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

    pub(super) fn ack(&self) -> Option<InputAck> {
        self.ack
    }
}
