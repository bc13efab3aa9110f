//! The entities that a client predicts besides its own.

use std::ops::Range;

use derive_where::derive_where;

use crate::{NetId, Tick};

/// When an entity is in the predicted set of a player who sees it. See [`Game::prediction`].
///
/// Distances are between positions on the server, which are a round trip behind the client's. So
/// add what the two can close in that time. A member stays until it is a quarter further away.
///
/// [`Game::prediction`]: crate::Game::prediction
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Prediction {
    /// Only its controller predicts it.
    #[default]
    Never,
    /// At any distance, as suits a ball.
    Always,
    /// Within this distance of an entity that the player controls.
    Near(f32),
    /// Within this distance of any member, so that a push is predicted through a row of crates.
    Touching(f32),
}

/// The most members in a set, besides the player's own entities.
pub const MAX_MEMBERS: usize = 256;

/// The most inputs of one member in a snapshot.
pub const MAX_RELAYED: usize = 16;

/// What one snapshot says of a client's set. It leaves out the client's own entities.
#[derive_where(Debug; I: std::fmt::Debug)]
#[derive_where(Default)]
pub struct SetUpdate<I> {
    /// The snapshot. `None` if the message says nothing of the set.
    pub tick: Option<Tick>,
    /// Each member. One that has a player has a range of `inputs`, for consecutive ticks from
    /// `tick` on. The range is empty while that player is disconnected.
    pub members: Vec<(NetId, Option<Range<usize>>)>,
    /// The members' inputs.
    pub inputs: Vec<I>,
}

impl<I> SetUpdate<I> {
    /// Empties it, keeping its buffers.
    pub fn clear(&mut self) {
        self.tick = None;
        self.members.clear();
        self.inputs.clear();
    }
}
