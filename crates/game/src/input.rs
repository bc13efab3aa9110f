use tickwire_delta::internal::{carry_presses, without_presses};

use crate::{Game, SpawnKey, Tick, TickTime};

/// One input on its way from a client to the server.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StampedInput<I> {
    /// The tick on which the client used it.
    pub tick: Tick,
    /// What the player did.
    pub input: I,
    /// The moment at which the client was drawing other entities, for lag compensation.
    pub view_time: Option<TickTime>,
    /// The key of the first entity that this input spawned. Only [`InputTiming::OnArrival`] sends
    /// it, because there the server cannot work it out from the tick.
    pub spawn_key: Option<SpawnKey>,
    /// On the lane, a session's inputs with presses are numbered from 0, and wrap. A stamp cannot
    /// name one, since a clock that is set back uses its stamps again.
    #[doc(hidden)]
    pub press_number: Option<u16>,
}

impl<I> StampedInput<I> {
    /// An input for `tick` with no view time and no spawn.
    pub fn new(tick: Tick, input: I) -> Self {
        Self {
            tick,
            input,
            view_time: None,
            spawn_key: None,
            press_number: None,
        }
    }
}

/// When the server lets an input act.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputTiming {
    /// On the tick it is stamped for, as on the lane.
    Stamped,
    /// On the first tick after it arrives, as in classic mode.
    OnArrival,
}

/// The newest input that an [`InputTiming::OnArrival`] server has accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputAck {
    /// That input's stamp.
    pub stamp: Tick,
    /// The server tick on which it acted. A protocol 2 server does not say.
    pub applied: Option<Tick>,
}

impl InputAck {
    /// The acknowledgement of the input stamped `stamp`.
    pub fn new(stamp: Tick, applied: Option<Tick>) -> Self {
        Self { stamp, applied }
    }
}

/// `input` without its one-shot actions: what goes on while no newer input is known.
pub fn held_input<G: Game>(input: &G::Input) -> G::Input {
    let mut held = without_presses(input);
    G::take_actions(&mut held, &mut G::Input::default());
    held
}

/// Gives `into` the one-shot actions of `from`. Of two presses of one key, that of `from` is kept.
pub fn merge_actions<G: Game>(mut from: G::Input, into: &mut G::Input) {
    G::take_actions(&mut from, into);
    carry_presses(&mut from, into);
}
