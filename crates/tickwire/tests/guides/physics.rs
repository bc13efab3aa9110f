use std::time::Duration;

use tickwire::game::Prediction;
use tickwire::prelude::*;
use tickwire::sim::{SimError, Simulation};

#[derive(Clone, Debug, Default, Delta)]
struct Body {
    is_ball: bool,
    #[delta(step = 0.001)]
    x: f32,
}

struct Dribble;

impl Game for Dribble {
    type Input = bool;
    type Entity = Body;
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn prediction(&self, body: &Body) -> Prediction {
        match body.is_ball {
            true => Prediction::Always,
            false => Prediction::Near(10.0),
        }
    }

    fn step(&self, player: &mut Body, runs: &bool, context: &mut StepContext<'_, Self>) {
        player.x += f32::from(*runs) * 5.0 * context.dt();
    }

    fn step_spawned(&self, ball: &mut Body, context: &mut StepContext<'_, Self>) {
        for (_, player) in context.others() {
            ball.x = ball.x.max(player.x + 1.0);
        }
    }

    fn position(body: &Body) -> Option<[f32; 3]> {
        Some([body.x, 0.0, 0.0])
    }
}

struct Pitch;

impl Rules<Dribble> for Pitch {
    fn start(&mut self, world: &mut World<Dribble>) {
        let (is_ball, x) = (true, 3.0);
        world.spawn(Body { is_ball, x });
    }

    fn join(&mut self, world: &mut World<Dribble>, id: PlayerId, _: &()) -> Result<(), Refusal> {
        world.spawn_for(id, Body::default());
        Ok(())
    }
}

#[test]
fn a_player_is_never_drawn_inside_the_ball() -> Result<(), SimError> {
    let mut sim = Simulation::new(7);
    let server = sim.add_server(ServerBuilder::new(Dribble, Pitch))?;
    let player = ClientBuilder::direct(Dribble, server.address());
    let player = sim.add_client(player, Conditions::mobile())?;
    sim.run_for(Duration::from_secs(3));

    sim.client_mut(player).set_input(true);
    assert!(sim.run_until(Duration::from_secs(5), |sim| {
        let bodies = || sim.client(player).entities().map(|drawn| drawn.state);
        let x = |is_ball| bodies().find(|body| body.is_ball == is_ball).unwrap().x;
        assert!(x(true) - x(false) > 0.99);
        x(true) > 10.0
    }));
    Ok(())
}
