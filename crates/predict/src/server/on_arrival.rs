use derive_where::derive_where;
use tickwire_game::internal::InputAck;
use tickwire_game::{Game, StampedInput, Tick};

use crate::InputStats;
use crate::hold::{Arrived, Hold, carry_actions};
use crate::presses::{PressQueue, take_press};
use crate::state::{has_actions, is_press};

/// The inputs that arrived since the last tick, merged: the newest moves, and presses take turns.
#[derive_where(Default)]
pub(super) struct OnArrivalQueue<G: Game> {
    merged: Option<Arrived<G::Input>>,
    presses: PressQueue<G>,
    /// The newest stamp accepted, and whether an input with that stamp had actions.
    newest: (Tick, bool),
    /// That stamp has not been acknowledged.
    owes_ack: bool,
    ack: Option<InputAck>,
}

impl<G: Game> OnArrivalQueue<G> {
    /// At most `max_presses` wait. Stamps are the client's own count, and so tell no press's age.
    pub(super) fn insert(
        &mut self,
        Arrived { mut input, arrival }: Arrived<G::Input>,
        max_presses: u64,
        hold: &mut Hold<G>,
        stats: &mut InputStats,
    ) {
        let acts = has_actions::<G>(&input.input);
        // Protocol 3 lets a client send twice on one tick, but only to replace its movement.
        let replaces = self.merged.is_some() && !acts && self.newest == (input.tick, false);
        if input.tick <= self.newest.0 && !replaces {
            stats.dropped += 1;
            return;
        }
        (self.newest, self.owes_ack) = ((input.tick, acts), true);
        if acts && is_press::<G>(&input.input) {
            self.presses.push(Tick(0), take_press::<G>(&mut input));
            if self.presses.len() as u64 > max_presses {
                self.presses.pop();
                stats.presses_dropped += 1;
            }
        }
        if let Some(older) = self.merged.take() {
            hold.keep_taps(&older.input.input);
            carry_actions::<G>(older.input, &mut input);
        }
        self.merged = Some(Arrived { input, arrival });
    }

    pub(super) fn take(&mut self) -> Option<Arrived<G::Input>> {
        self.merged.take()
    }

    pub(super) fn add_actions(&mut self, input: &mut StampedInput<G::Input>) {
        // A client takes all that is acknowledged to have acted, so no ack passes a waiting press.
        let stamp = match self.presses.act(input) {
            Some(stamp) if self.presses.len() > 0 => stamp,
            _ if std::mem::take(&mut self.owes_ack) => self.newest.0,
            _ => return,
        };
        self.ack = Some(InputAck::new(stamp, Some(input.tick)));
    }

    pub(super) fn ack(&self) -> Option<InputAck> {
        self.ack
    }
}
