//! What a world tells a recorder, and how it is run again from that.
//!
//! What must stay true: everything that can reach the rules passes through here. It is either a
//! [`Call`] of the realm, an [`Edit`] by the world's host, or an [`Observation`] that the rules made
//! of the network. So a realm that is given the same again needs no clock, link or store.

mod entry;
mod frame;
mod results;
mod tape;

use std::time::Duration;

use tickwire_game::{Game, StampedInput};

pub use self::entry::{
    Application, Call, Edit, EngineStep, Entry, Hearers, LinkSample, Observation, Setup,
    TaskResult, Told,
};
pub use self::frame::{Frame, Framed, PlayerView, Terms};
pub use self::results::TaskResults;
pub(crate) use self::tape::{Playing, Recording, Tape};
use crate::PlayerId;
pub use crate::world::{Basis, Bracket};

/// Where a world that is recorded writes. Every method runs on the tick's thread.
pub trait Journal<G: Game>: Send {
    /// Anything that needs no baseline.
    fn write(&mut self, entry: &Entry<G>);

    /// A player's input for the coming tick.
    fn write_input(&mut self, player: PlayerId, input: &StampedInput<G::Input>);

    /// The world as it starts, and then at the end of each tick.
    fn write_frame(&mut self, frame: Frame<'_, G>);

    /// What a player has in view, at a snapshot that it is sent.
    fn write_view(&mut self, view: PlayerView<'_, G>);

    /// The game's code has panicked. If that `is_fatal`, no further tick runs.
    fn handle_panic(&mut self, is_fatal: bool);

    /// Hands on what has gathered, if that is due. `false` once nothing more can be written.
    fn poll(&mut self, now: Duration) -> bool;

    /// Marks the recording as complete.
    fn finish(self: Box<Self>);
}
