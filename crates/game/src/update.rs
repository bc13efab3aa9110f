//! What a decoder hands to a predictor, in one form for every protocol.

use derive_where::derive_where;
use tickwire_delta::View;

use crate::input::InputAck;
use crate::set::SetUpdate;
use crate::{Game, NetId, SpawnKey, Tick};

/// What one message from the server changed, in the same form for both replication modes.
///
/// Removals apply first, then entities. An entity that is not listed has no news: it may be
/// resting, or waiting for its turn in the byte budget. A decoder never reports a state older than
/// one it has already reported for the same entity.
#[derive_where(Debug, Default)]
#[non_exhaustive]
pub struct Update<G: Game> {
    /// The tick of the snapshot that the message belongs to, which may have several messages.
    /// `None` if it was not sent on the snapshot schedule and so says nothing about the clock.
    pub snapshot: Option<Tick>,
    /// Entities that despawned or left this client's view.
    pub removed: Vec<Removal>,
    /// New states. New entities come in the order in which the server made them. Every snapshot
    /// lists the entities that this client predicts, changed or not.
    pub entities: Vec<EntityUpdate<G::Entity>>,
    /// The global state, if it changed.
    pub global: Option<G::Global>,
    /// The tick of `global`, where that is not `snapshot`.
    #[doc(hidden)]
    pub global_tick: Option<Tick>,
    /// What [`complete`](Self::complete) answers.
    #[doc(hidden)]
    pub completes: Completes,
    /// The snapshot that is complete leaves out new entities that wait for the budget.
    #[doc(hidden)]
    pub streaming: bool,
    /// Events, each reported once and in order.
    pub events: Vec<TimedEvent<G::Event>>,
    /// In classic mode, the newest input that the server has accepted.
    #[doc(hidden)]
    pub input_ack: Option<InputAck>,
    /// Where entities in `entities` or `ends` started, if steps made them in this client's view.
    #[doc(hidden)]
    pub births: Vec<Birth<G::Entity>>,
    /// The last states of entities that despawned on the move. They are also in `removed`, unless
    /// this is the first news of them.
    #[doc(hidden)]
    pub ends: Vec<EntityUpdate<G::Entity>>,
    /// This client's steps had, by `snapshot`, spawned something that may not have been reported.
    #[doc(hidden)]
    pub spawns_pending: bool,
    /// The entities that this client is to predict besides its own, and their inputs.
    #[doc(hidden)]
    pub set: SetUpdate<G::Input>,
}

impl<G: Game> Update<G> {
    /// The snapshot that this message completes: every appearance, removal, change of the global
    /// state and event up to that tick has now been reported, but for entities that stream in.
    ///
    /// It is the message's own [`snapshot`](Self::snapshot), unless a part of that is missing. The
    /// message that brings the part then completes it.
    pub fn complete(&self) -> Option<Tick> {
        match self.completes {
            Completes::ItsSnapshot => self.snapshot,
            Completes::Snapshot(tick) => tick,
        }
    }

    /// Empties it for the next message, keeping its buffers.
    pub fn clear(&mut self) {
        self.snapshot = None;
        self.removed.clear();
        self.entities.clear();
        (self.global, self.global_tick) = (None, None);
        (self.completes, self.streaming) = (Completes::ItsSnapshot, false);
        self.events.clear();
        self.input_ack = None;
        self.births.clear();
        self.ends.clear();
        self.spawns_pending = false;
        self.set.clear();
    }
}

/// Which snapshot an [`Update`] completes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Completes {
    /// Its own, as when a snapshot is one message.
    #[default]
    ItsSnapshot,
    /// This one, if any.
    Snapshot(Option<Tick>),
}

/// The state of one entity at the end of one tick.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EntityUpdate<E> {
    /// Which entity.
    pub id: NetId,
    /// The tick that `state` describes.
    pub tick: Tick,
    /// The state, at the declared precision; for a controlled entity on the lane, exact.
    pub state: E,
    /// The entity has stopped changing: `state` holds until the next update says otherwise.
    pub resting: bool,
    /// A wrapping count of the entity's teleports. Two states with different counts are not
    /// blended, which holds even if the packet with the teleport itself was lost.
    pub teleports: u8,
    /// This client's input moves the entity.
    pub controlled: bool,
    /// Set if this client's input spawned the entity.
    pub spawn_key: Option<SpawnKey>,
    /// The fields that were sent. The others are at their defaults.
    #[doc(hidden)]
    pub view: View,
}

impl<E> EntityUpdate<E> {
    /// The state of an entity that is moving and is not this client's.
    pub fn new(id: NetId, tick: Tick, state: E) -> Self {
        Self {
            id,
            tick,
            state,
            resting: false,
            teleports: 0,
            controlled: false,
            spawn_key: None,
            view: View::Owner,
        }
    }
}

/// An entity as a step made it, before it had moved.
#[derive(Clone, Debug, PartialEq)]
pub struct Birth<E> {
    /// Which entity.
    pub id: NetId,
    /// The tick whose step made it. `state` stands for the end of the tick before.
    pub tick: Tick,
    /// What was given to [`StepContext::spawn`](crate::StepContext::spawn).
    pub state: E,
    /// The index of the entity whose step it was, if this client's input moved that.
    pub parent: Option<u32>,
}

/// An entity that despawned or left a client's view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Removal {
    /// Which entity.
    pub id: NetId,
    /// A tick by which it was gone.
    pub tick: Tick,
}

impl Removal {
    /// The removal of `id` by `tick`.
    pub fn new(id: NetId, tick: Tick) -> Self {
        Self { id, tick }
    }
}

/// A game event and when it happened.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TimedEvent<E> {
    /// The tick on which it happened. In classic mode, the tick of the snapshot that carried it.
    pub tick: Tick,
    /// The event.
    pub event: E,
    /// The entity whose step reported it, if the client may have predicted that.
    #[doc(hidden)]
    pub effect_of: Option<NetId>,
}

impl<E> TimedEvent<E> {
    /// `event`, which happened on `tick`.
    pub fn new(tick: Tick, event: E) -> Self {
        Self {
            tick,
            event,
            effect_of: None,
        }
    }
}
