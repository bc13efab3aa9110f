use tickwire_game::{Game, NetId, StepContext, StepOutput, Tick, TickRate};

use crate::remote::RemoteWorld;

/// Runs the game's step functions against the client's copy of the world.
pub(crate) struct Stepper<'a, G: Game> {
    pub(crate) game: &'a G,
    pub(crate) world: &'a RemoteWorld<G>,
    pub(crate) rate: TickRate,
    /// What the last step asked for.
    pub(crate) output: &'a mut StepOutput<G>,
}

impl<G: Game> Stepper<'_, G> {
    /// The state after `tick`. A replay's output is not acted on.
    pub(crate) fn step(
        &mut self,
        id: NetId,
        before: &G::Entity,
        input: &G::Input,
        tick: Tick,
        replay: bool,
    ) -> G::Entity {
        let mut state = before.clone();
        self.output.clear();
        let context = StepContext::new(Some(id), tick, self.rate, self.world, self.output);
        self.game
            .step(&mut state, input, &mut context.replaying(replay));
        state
    }

    pub(crate) fn step_spawned(&mut self, id: Option<NetId>, state: &mut G::Entity, tick: Tick) {
        self.output.clear();
        let mut context = StepContext::new(id, tick, self.rate, self.world, self.output);
        self.game.step_spawned(state, &mut context);
    }
}
