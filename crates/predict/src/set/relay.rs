//! Another player's inputs: those that the server has passed on, and guesses at the rest.

use std::collections::VecDeque;

use derive_where::derive_where;
use tickwire_delta::internal::confine;
use tickwire_game::internal::held_input;
use tickwire_game::{Game, Tick, TickRate};

/// The most inputs that are kept, if the set is not being reconciled.
const MAX_KNOWN: usize = 512;

/// By rising tick, with gaps. It is empty while the player is disconnected.
#[derive_where(Default)]
pub(super) struct Relay<G: Game>(VecDeque<(Tick, G::Input)>);

impl<G: Game> Relay<G> {
    /// Takes in the inputs of consecutive ticks from `first` on. No replay starts before `base`.
    pub(super) fn learn(&mut self, first: Tick, inputs: &[G::Input], base: Tick) {
        self.0
            .retain(|(tick, _)| *tick < first && !inputs.is_empty());
        let ticks = (0..).map(|nth| first + nth);
        self.0.extend(ticks.zip(inputs.iter().cloned()));
        while self.0.len() > MAX_KNOWN || self.0.get(1).is_some_and(|(tick, _)| *tick <= base) {
            self.0.pop_front();
        }
    }

    /// The input for `tick`, and the ticks since the known one that it is guessed from.
    pub(super) fn at(&self, tick: Tick, rate: TickRate) -> Option<(G::Input, u32)> {
        let passed = self.0.partition_point(|(known, _)| *known <= tick);
        let (known, input) = self.0.get(passed.saturating_sub(1))?;
        if *known == tick {
            return Some((input.clone(), 0));
        }
        let age = u32::try_from(tick.0.abs_diff(known.0)).unwrap_or(u32::MAX);
        let mut guess = held_input::<G>(input);
        G::decay_input(&mut guess, age as f32 * rate.dt());
        // A step relies on the bounds, whoever made the input.
        confine(&mut guess);
        Some((guess, age))
    }
}
