use crate::{Game, NetId, Tick, TickTime, WorldView};

/// A record of where entities recently were, which the server consults to judge a shot by what
/// the shooter saw.
pub trait Rewind<G: Game>: Send + Sync {
    /// Stores the world as it stands at the end of `tick`.
    fn record(&mut self, tick: Tick, world: &dyn WorldView<G>);

    /// An entity as it was at `time`, which is first moved into the recorded window. `None` if
    /// the entity did not exist then.
    fn at(&self, id: NetId, time: TickTime) -> Option<G::Entity>;
}
