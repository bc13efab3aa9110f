//! The game of `minimal.rs`, for the host and the page to share.

use tickwire::prelude::*;

#[derive(Clone, Debug, Default, Delta)]
pub struct Input {
    #[delta(range = -1.0..=1.0, step = 0.01)]
    pub direction: [f32; 2],
}

#[derive(Clone, Debug, Default, Delta)]
pub struct Dot {
    #[delta(step = 0.01)]
    pub position: [f32; 2],
}

/// What both ends run.
pub struct Dots;

impl Game for Dots {
    type Input = Input;
    type Entity = Dot;
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, dot: &mut Dot, input: &Input, context: &mut StepContext<'_, Self>) {
        for (position, direction) in dot.position.iter_mut().zip(input.direction) {
            *position += direction * 5.0 * context.dt();
        }
    }

    fn position(dot: &Dot) -> Option<[f32; 3]> {
        Some([dot.position[0], dot.position[1], 0.0])
    }
}

/// What only the server runs.
pub struct OneDotEach;

impl Rules<Dots> for OneDotEach {
    fn join(&mut self, world: &mut World<Dots>, player: PlayerId, _: &()) -> Result<(), Refusal> {
        world.spawn_for(player, Dot::default());
        Ok(())
    }
}
