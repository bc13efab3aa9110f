//! What a tick does when it has no input of its own, or several.
//!
//! The server decides by these rules, and a client's replay follows the same ones. If the two
//! differed, every late or lost input would cost a correction.

use std::time::Duration;

use derive_where::derive_where;
use tickwire_delta::internal::{confine, latch_bools};
use tickwire_game::internal::{held_input, merge_actions};
use tickwire_game::{Game, StampedInput, Tick, TickTime};

use crate::state::has_actions;

/// How long held input goes on when nothing newer is known.
pub(crate) const HOLD: Duration = Duration::from_millis(250);
/// How long a client's network side keeps the input held for a game that runs no frame.
pub const LONGEST_FRAME: Duration = Duration::from_millis(1500);

/// What a player last held down, and since when.
#[derive_where(Clone, Default)]
pub(crate) struct Hold<G: Game> {
    since: Option<Tick>,
    /// The tick on which the client last said that this still holds.
    confirmed: Tick,
    /// The default, which stands in for `input` while the hold has run out.
    let_go: Option<G::Input>,
    input: G::Input,
    view_time: Option<TickTime>,
    /// While inputs that got no tick of their own have come: the `bool`s that they changed, and what
    /// was held before them.
    taps: Option<(G::Input, G::Input)>,
}

impl<G: Game> Hold<G> {
    /// Notes an input that gets no tick of its own, so that a tap in it is not lost.
    pub(crate) fn keep_taps(&mut self, input: &G::Input) {
        let mut held = held_input::<G>(input);
        let before = self.input().clone();
        let (changed, before) = self.taps.get_or_insert_with(|| (held.clone(), before));
        latch_bools(&mut held, changed, before);
        *changed = held;
    }

    /// Lets one tick see those taps.
    pub(crate) fn add_taps(&mut self, input: &mut G::Input) {
        if let Some((changed, before)) = self.taps.take() {
            latch_bools(input, &changed, &before);
        }
    }

    /// Holds `input` from its tick on, unless a newer one is held.
    pub(crate) fn renew(&mut self, input: &StampedInput<G::Input>) {
        if Some(input.tick) >= self.since {
            (self.since, self.let_go) = (Some(input.tick), None);
            self.input = held_input::<G>(&input.input);
            self.view_time = input.view_time;
        }
    }

    pub(crate) fn confirm(&mut self, tick: Tick) {
        self.confirmed = self.confirmed.max(tick);
    }

    pub(crate) fn input(&self) -> &G::Input {
        self.let_go.as_ref().unwrap_or(&self.input)
    }

    /// The input for a `tick` that has none of its own, if an input is held for `span` ticks.
    pub(crate) fn repeat(&mut self, tick: Tick, span: u64) -> StampedInput<G::Input> {
        let ran_out = tick > self.since.unwrap_or_default().max(self.confirmed) + span;
        self.let_go = ran_out.then(G::Input::default);
        let mut input = match self.since {
            Some(since) if !ran_out => {
                let mut input = StampedInput::new(tick, self.input.clone());
                input.view_time = self
                    .view_time
                    .map(|view| view.offset(tick.since(since) as f64));
                input
            }
            _ => StampedInput::new(tick, G::Input::default()),
        };
        // Neither the default nor what `take_actions` leaves behind need be within the bounds.
        confine(&mut input.input);
        input
    }
}

/// Moves the actions of `from` into `into`, along with the view and the key that they belong to.
pub(crate) fn carry_actions<G: Game>(
    from: StampedInput<G::Input>,
    into: &mut StampedInput<G::Input>,
) {
    if has_actions::<G>(&from.input) {
        merge_actions::<G>(from.input, &mut into.input);
        // Amounts that add up could otherwise exceed their range.
        confine(&mut into.input);
        into.view_time = from.view_time.or(into.view_time);
    }
    into.spawn_key = from.spawn_key.or(into.spawn_key);
}

/// An input and when it reached the server.
pub(crate) struct Arrived<I> {
    pub(crate) input: StampedInput<I>,
    pub(crate) arrival: TickTime,
}
