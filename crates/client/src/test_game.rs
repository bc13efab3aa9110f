//! A game for unit tests, whose entities and events are numbers.

use tickwire_game::{Game, StepContext};

pub(crate) struct Counters;

impl Game for Counters {
    type Input = ();
    type Entity = u64;
    type Global = ();
    type Event = u64;
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, _: &mut u64, _: &(), _: &mut StepContext<'_, Self>) {}

    fn position(_: &u64) -> Option<[f32; 3]> {
        None
    }
}
