//! What a step can see and ask for. It is the same on both ends, so that a client can predict it.

use derive_where::derive_where;

use crate::{Game, NetId, Tick, TickRate};

/// What [`Game::step`] may know and do besides changing its entity.
#[derive_where(Debug)]
pub struct StepContext<'a, G: Game> {
    id: Option<NetId>,
    tick: Tick,
    rate: TickRate,
    replay: bool,
    input_age: u32,
    #[derive_where(skip)]
    world: &'a dyn WorldView<G>,
    output: &'a mut StepOutput<G>,
}

impl<'a, G: Game> StepContext<'a, G> {
    /// The context for stepping entity `id` through `tick`. The client and the server make these;
    /// a game needs one only to test its step function alone, or for a server of its own.
    pub fn new(
        id: Option<NetId>,
        tick: Tick,
        rate: TickRate,
        world: &'a dyn WorldView<G>,
        output: &'a mut StepOutput<G>,
    ) -> Self {
        Self {
            id,
            tick,
            rate,
            replay: false,
            input_age: 0,
            world,
            output,
        }
    }

    /// Marks the step as one that the client has run before.
    #[must_use]
    pub fn replaying(mut self, replay: bool) -> Self {
        self.replay = replay;
        self
    }

    #[doc(hidden)]
    #[must_use]
    pub fn guessing(mut self, input_age: u32) -> Self {
        self.input_age = input_age;
        self
    }

    /// The entity being stepped. `None` for a predicted spawn that the server has not named yet.
    pub fn id(&self) -> Option<NetId> {
        self.id
    }

    /// The tick being simulated.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// Ticks per second.
    pub fn tick_rate(&self) -> TickRate {
        self.rate
    }

    /// The length of the tick in seconds.
    pub fn dt(&self) -> f32 {
        self.rate.dt()
    }

    /// Whether a client is running this tick again after a correction. Never true on the server.
    pub fn is_replay(&self) -> bool {
        self.replay
    }

    /// 0 unless the input is a client's guess about another player. Then it is the ticks since the
    /// last input that is known.
    pub fn input_age(&self) -> u32 {
        self.input_age
    }

    /// The game's global state: the present one on the server, the newest received on a client.
    pub fn global(&self) -> &'a G::Global {
        self.world.global()
    }

    /// Another entity, which has moved on this tick if its turn came first. A client has it so only
    /// if it [predicts](Game::prediction) it, and otherwise as last received. Movement that depends
    /// on such an entity is corrected now and then.
    pub fn other(&self, id: NetId) -> Option<&'a G::Entity> {
        self.world.entity(id).filter(|_| Some(id) != self.id)
    }

    /// All other entities, as [`Self::other`] gives them. The order differs between peers.
    pub fn others(&self) -> impl Iterator<Item = (NetId, &'a G::Entity)> + use<'a, G> {
        let own = self.id;
        self.world
            .entities()
            .filter(move |(id, _)| Some(*id) != own)
    }

    /// Makes an entity, such as a projectile. The controlling client shows it at once and hands
    /// over to the server's copy when that arrives. [`Game::step_spawned`] moves it.
    pub fn spawn(&mut self, entity: G::Entity) {
        self.output.spawned.push(entity);
    }

    /// Reports something to show or play, such as a footstep. A client that predicts the entity
    /// gets it at once and never again from a replay; others who see it get it from the server.
    ///
    /// It is a prediction, so nothing that must be true belongs here: the server's rules emit
    /// those events. A step has nobody to return an error to, so an effect that is outside its
    /// declared bounds travels whole, as state does.
    pub fn effect(&mut self, event: G::Event) {
        self.output.effects.push(event);
    }

    /// Ends the entity after this tick. Only [`Game::step_spawned`] can; a controlled entity is
    /// removed by the server's rules.
    pub fn despawn(&mut self) {
        self.output.despawn = true;
    }
}

/// What a step asked for through its [`StepContext`].
#[derive_where(Debug, Default)]
#[non_exhaustive]
pub struct StepOutput<G: Game> {
    /// The entities given to [`StepContext::spawn`], in order.
    pub spawned: Vec<G::Entity>,
    /// The events given to [`StepContext::effect`], in order.
    pub effects: Vec<G::Event>,
    /// Whether [`StepContext::despawn`] was called.
    pub despawn: bool,
}

impl<G: Game> StepOutput<G> {
    /// Empties it for the next step, keeping its buffers.
    pub fn clear(&mut self) {
        self.spawned.clear();
        self.effects.clear();
        self.despawn = false;
    }
}

/// Read access to a set of entities, whether the server's or a client's copy.
///
/// It is indexed by storage slot, so that iterating through a `dyn WorldView` allocates nothing.
pub trait WorldView<G: Game> {
    /// The global state.
    fn global(&self) -> &G::Global;

    /// The entity with this id, if it is known.
    fn entity(&self, id: NetId) -> Option<&G::Entity>;

    /// One past the highest slot that may hold an entity.
    fn slot_count(&self) -> usize;

    /// The entity in a slot, if there is one.
    fn slot(&self, slot: usize) -> Option<(NetId, &G::Entity)>;
}

impl<'w, G: Game> dyn WorldView<G> + 'w {
    /// Every entity, in slot order.
    pub fn entities(&self) -> impl Iterator<Item = (NetId, &G::Entity)> + use<'_, 'w, G> {
        (0..self.slot_count()).filter_map(move |slot| self.slot(slot))
    }
}
