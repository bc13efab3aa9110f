use std::ops::RangeInclusive;

use crate::motion::Sample;
use crate::{Game, NetId, Tick, WorldView};

/// A record of where entities recently were, which the server consults to judge a shot by what
/// the shooter saw.
pub trait Rewind<G: Game>: Send + Sync {
    /// Stores the world as it stands at the end of `tick`.
    fn record(&mut self, tick: Tick, world: &dyn WorldView<G>);

    /// Notes that an entity has jumped since the last record.
    fn teleport(&mut self, id: NetId);

    /// The ticks that are on record.
    fn window(&self) -> Option<RangeInclusive<Tick>>;

    /// An entity at the end of a tick in the window. `None` if it did not exist then.
    fn sample(&self, id: NetId, tick: Tick) -> Option<Sample<G::Entity>>;
}
