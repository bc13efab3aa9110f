use tickwire_game::{NetId, SpawnKey, TimedEvent};

/// Something that a game should react to, from [`Scene::poll_event`](crate::Scene::poll_event).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum SceneEvent<E> {
    /// The entity is drawn from now on. Entities appear in the order in which the server made
    /// them, except that the client's own do not wait for render time, and one that a step made
    /// appears on the tick of that step. A child waits for its parent.
    Appeared(NetId),
    /// The entity is no longer drawn. [`Scene::entity`](crate::Scene::entity) still finds it in this
    /// frame, for the events that name it.
    Removed(NetId),
    /// This client's input now moves the entity.
    ControlGained(NetId),
    /// This client's input no longer moves the entity.
    ControlLost(NetId),
    /// An event from the server. It comes in the frame that first shows all that its tick did,
    /// after the entities that appear in that frame and before those that are removed.
    Event(TimedEvent<E>),
    /// An effect of a member of the predicted set. It comes once, however often its tick is run.
    Effect(TimedEvent<E>),
    /// An effect was mispredicted: the server has passed its tick without it.
    /// This is the value that [`Self::Effect`] had.
    EffectCancelled(TimedEvent<E>),
    /// A predicted step made an entity, which is drawn as [`DrawnId::Predicted`].
    SpawnPredicted(SpawnKey),
    /// The server's copy of a predicted spawn arrived. It is drawn under `id` from now on,
    /// without a jump, and [`Self::Appeared`] follows.
    SpawnConfirmed {
        /// What it was drawn as.
        key: SpawnKey,
        /// What it is drawn as now.
        id: NetId,
    },
    /// The server did not make a predicted spawn, or did not answer in time. It is no longer drawn.
    SpawnExpired(SpawnKey),
}

/// One entity as it should be drawn in this frame.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Drawn<E> {
    /// Which entity.
    pub id: DrawnId,
    /// Its state, smoothed or interpolated. It is in world terms, and so names no parent.
    pub state: E,
    /// The entity that it is drawn on, which [`Scene::entity`](crate::Scene::entity) finds.
    pub parent: Option<NetId>,
    /// This client's input moves it.
    pub controlled: bool,
    /// Set if this client's input spawned it. It stays the same when the server's copy takes over
    /// from the predicted one, and `id` does not.
    pub spawn_key: Option<SpawnKey>,
}

/// Names something drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DrawnId {
    /// An entity that the server has sent.
    Server(NetId),
    /// A predicted spawn that the server has not named yet.
    Predicted(SpawnKey),
}

impl DrawnId {
    /// The server's id, if it has given one.
    pub fn net_id(self) -> Option<NetId> {
        match self {
            Self::Server(id) => Some(id),
            Self::Predicted(_) => None,
        }
    }
}
