//! A Bevy app as a tickwire game.

use std::marker::PhantomData;
use std::sync::Arc;

use derive_where::derive_where;
use tickwire::delta::{ComponentTable, Components, Delta};
use tickwire::game::{Game, NetId, Prediction};

use crate::PlayerInput;
use crate::schema::Schema;

/// The [`Game`] that the plugin plays. Only its builders and the simulator name it.
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct BevyGame<I> {
    schema: Arc<Schema>,
    input: PhantomData<fn() -> I>,
}

impl<I> BevyGame<I> {
    pub(crate) fn new(schema: &Arc<Schema>) -> Self {
        let (schema, input) = (Arc::clone(schema), PhantomData);
        Self { schema, input }
    }
}

/// One entity. Only the server knows its parent as a `Game::parent`, for interest. A client has
/// `ChildOf`, and Bevy's own propagation draws a child on its parent.
#[derive(Clone, Debug, Default, Delta)]
pub struct EntityState {
    pub(crate) parts: Components,
    #[delta(skip)]
    pub(crate) parent: Option<NetId>,
    /// Where its parent is, once it has been put in world terms.
    #[delta(skip)]
    pub(crate) anchor: Option<[f32; 3]>,
    #[delta(skip)]
    pub(crate) prediction: Prediction,
}

/// One message of any registered type.
#[derive(Clone, Debug, Delta, PartialEq, Eq)]
pub struct Envelope {
    pub(crate) kind: u16,
    /// The entities in the payload, which has their places in this list. They are out here so that
    /// tickwire can keep an event together with the entities that it names.
    pub(crate) names: Vec<NetId>,
    #[delta(bytes, max_len = 1_000_000)]
    pub(crate) payload: Vec<u8>,
}

/// What a client says at its join.
#[derive(Clone, Debug, Default, Delta)]
pub struct Hello {
    pub(crate) schema: u64,
    /// A short hash of each registered type, to name one that differs. Empty if there is no room.
    #[delta(bytes, max_len = 4096)]
    pub(crate) digest: Vec<u8>,
    pub(crate) data: Vec<Envelope>,
}

impl<I: PlayerInput> Game for BevyGame<I> {
    type Input = I;
    type Entity = EntityState;
    type Global = ();
    type Event = Envelope;
    type Command = Envelope;
    /// Only a request has one.
    type Reply = Option<Envelope>;
    type Push = Envelope;
    type JoinData = Hello;

    const EXTERNAL_SIMULATION: bool = true;
    /// Enough for a skeleton. A change of parent is a teleport here, so none is blended.
    const MAX_ANCESTORS: usize = 64;
    /// They are left to the join data, whose refusal can name one.
    const COMPARE_COMPONENTS: bool = false;

    fn data_hash(&self) -> u64 {
        self.schema.version
    }

    fn components(&self) -> Option<&ComponentTable> {
        Some(&self.schema.table)
    }

    fn position(entity: &EntityState) -> Option<[f32; 3]> {
        entity.anchor.or_else(|| entity.parts.position())
    }

    fn parent(entity: &EntityState) -> Option<NetId> {
        entity.parent
    }

    fn reparent(
        entity: &mut EntityState,
        from: Option<&EntityState>,
        to: Option<(NetId, &EntityState)>,
    ) {
        entity.parent = to.map(|(id, _)| id);
        entity.anchor = from.filter(|_| to.is_none()).and_then(Self::position);
    }

    fn prediction(&self, entity: &EntityState) -> Prediction {
        entity.prediction
    }

    fn take_actions(from: &mut I, into: &mut I) {
        from.take_actions(into);
    }

    fn decay_input(input: &mut I, seconds: f32) {
        input.decay(seconds);
    }

    fn effect_kind(event: &Envelope) -> u64 {
        event.kind.into()
    }
}
