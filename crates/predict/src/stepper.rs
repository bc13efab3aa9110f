//! The built-in way to serve a step: by the game's step functions, one member after another.

use tickwire_game::{
    Game, Member, NetId, Step, StepContext, StepOutput, Tick, TickRate, WorldView,
};

use crate::remote::RemoteWorld;

/// Runs the game's step functions against the client's copy of the world.
pub(crate) struct Stepper<'a, G: Game> {
    pub(crate) game: &'a G,
    pub(crate) world: &'a RemoteWorld<G>,
    pub(crate) rate: TickRate,
    /// What the last step asked for.
    pub(crate) output: &'a mut StepOutput<G>,
}

/// The world around one member: the other members as they are now, and the rest as last received.
struct Surroundings<'a, G: Game> {
    members: [&'a [Member<G>]; 2],
    world: &'a RemoteWorld<G>,
}

impl<G: Game> Stepper<'_, G> {
    /// Steps the members in the server's order: those that have a player, and then the rest.
    pub(crate) fn serve(&mut self, step: &mut Step<G>) {
        let count = step.members.len();
        for (is_passive, nth) in [false, true]
            .into_iter()
            .flat_map(|it| (0..count).map(move |nth| (it, nth)))
        {
            let (before, rest) = step.members.split_at_mut(nth);
            let Some((member, after)) = rest
                .split_first_mut()
                .filter(|it| it.0.is_passive == is_passive)
            else {
                continue;
            };
            let (id, members, world) = (member.id, [&*before, &*after], self.world);
            let world = Surroundings { members, world };
            self.output.clear();
            let context = StepContext::new(Some(id), step.tick, step.rate, &world, self.output);
            let context = &mut context.replaying(step.is_replay).guessing(member.input_age);
            match &member.input {
                Some(input) => self.game.step(&mut member.state, input, context),
                None if is_passive => self.game.step_spawned(&mut member.state, context),
                None => {}
            }
            (step.effects).extend(self.output.effects.drain(..).map(|it| (id, it)));
            (step.spawned).extend(self.output.spawned.drain(..).map(|it| (id, it)));
        }
    }

    /// What one entity would be after `tick`, to judge an input by. Its output is not acted on.
    pub(crate) fn try_out(
        &mut self,
        id: NetId,
        before: &G::Entity,
        input: &G::Input,
        tick: Tick,
    ) -> G::Entity {
        let mut state = before.clone();
        self.output.clear();
        let context = StepContext::new(Some(id), tick, self.rate, self.world, self.output);
        self.game
            .step(&mut state, input, &mut context.replaying(true));
        state
    }

    pub(crate) fn step_spawned(&mut self, id: Option<NetId>, state: &mut G::Entity, tick: Tick) {
        self.output.clear();
        let mut context = StepContext::new(id, tick, self.rate, self.world, self.output);
        self.game.step_spawned(state, &mut context);
    }
}

impl<G: Game> Surroundings<'_, G> {
    fn member(&self, id: NetId) -> Option<&G::Entity> {
        self.members.iter().find_map(|members| {
            let nth = members.binary_search_by_key(&id, |it| it.id).ok()?;
            Some(&members[nth].state)
        })
    }
}

impl<G: Game> WorldView<G> for Surroundings<'_, G> {
    fn global(&self) -> &G::Global {
        &self.world.global
    }

    fn entity(&self, id: NetId) -> Option<&G::Entity> {
        self.member(id).or_else(|| self.world.entity(id))
    }

    fn slot_count(&self) -> usize {
        self.world.slot_count()
    }

    fn slot(&self, slot: usize) -> Option<(NetId, &G::Entity)> {
        let (id, received) = self.world.slot(slot)?;
        Some((id, self.member(id).unwrap_or(received)))
    }
}
