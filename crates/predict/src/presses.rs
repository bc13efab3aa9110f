//! Presses that wait for a tick. The server and a client's replay follow the same rule: they act in
//! the order in which they were made, one to a tick, so none is lost by merging and holding them
//! back gains nothing.

use std::collections::VecDeque;
use std::time::Duration;

use derive_where::derive_where;
use tickwire_game::internal::held_input;
use tickwire_game::{Game, StampedInput, Tick};

use crate::hold::carry_actions;
use crate::state::same;

/// How late a press may still act.
pub(crate) const MAX_PRESS_AGE: Duration = Duration::from_millis(1500);

/// A press that never acts on the server, so that the game can take back what it showed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DroppedPress<I> {
    /// The input that it was made in.
    pub input: I,
    /// The tick that predicted it, which is that of its effects. `None` if no tick did.
    pub tick: Option<Tick>,
}

/// A run of presses, by their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PressRun {
    /// The number of the first.
    pub first: u16,
    /// How many there are.
    pub count: u16,
}

impl PressRun {
    pub(crate) fn contains(self, number: u16) -> bool {
        number.wrapping_sub(self.first) < self.count
    }
}

/// Whether the press `number` was made before the press `other`.
pub(crate) fn is_before(number: u16, other: u16) -> bool {
    (number.wrapping_sub(other) as i16) < 0
}

/// Takes the actions out of `input`, and gives it as it was.
pub(crate) fn take_press<G: Game>(input: &mut StampedInput<G::Input>) -> StampedInput<G::Input> {
    let mut held = StampedInput::new(input.tick, held_input::<G>(&input.input));
    held.view_time = input.view_time;
    std::mem::replace(input, held)
}

/// Presses in order, each with the tick from which it may act.
#[derive_where(Clone, Default)]
pub(crate) struct PressQueue<G: Game>(VecDeque<(Tick, StampedInput<G::Input>)>);

impl<G: Game> PressQueue<G> {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn push(&mut self, due: Tick, press: StampedInput<G::Input>) {
        // After a clock was set back, the earlier presses must not hold up the later ones.
        let later = self.0.iter_mut().rev().take_while(|(old, _)| *old > due);
        later.for_each(|(old, _)| *old = due);
        self.0.push_back((due, press));
    }

    /// Takes out the first press if it was due before `tick`.
    pub(crate) fn pop_before(&mut self, tick: Tick) -> Option<StampedInput<G::Input>> {
        self.0.front().filter(|(due, _)| *due < tick)?;
        self.pop()
    }

    pub(crate) fn pop(&mut self) -> Option<StampedInput<G::Input>> {
        self.0.pop_front().map(|(_, press)| press)
    }

    /// Gives a tick's input the first press, if that is due. Returns the press's stamp.
    pub(crate) fn act(&mut self, input: &mut StampedInput<G::Input>) -> Option<Tick> {
        let press = self.pop_before(input.tick.next())?;
        let stamp = press.tick;
        if same(&held_input::<G>(&press.input), &input.input) {
            // A punctual press is run as it was predicted, to the bit.
            input.input = press.input;
            input.view_time = press.view_time.or(input.view_time);
            input.spawn_key = press.spawn_key.or(input.spawn_key);
        } else {
            carry_actions::<G>(press, input);
        }
        Some(stamp)
    }
}
