//! What a step is told about replays.

use std::sync::{Arc, Mutex};

use tickwire::prelude::*;
use tickwire::sim::Simulation;

use crate::support::{SECOND, await_world, link};

/// Notes the tick of each step, and whether that was a replay.
#[derive(Default)]
struct Logged(Mutex<Vec<(Tick, bool)>>);

impl Game for Logged {
    type Input = ();
    type Entity = f32;
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, _: &mut f32, (): &(), context: &mut StepContext<'_, Self>) {
        let step = (context.tick(), context.is_replay());
        self.0.lock().unwrap().push(step);
    }

    fn position(x: &f32) -> Option<[f32; 3]> {
        Some([*x, 0.0, 0.0])
    }
}

impl Rules<Logged> for Logged {
    fn join(&mut self, world: &mut World<Self>, player: PlayerId, (): &()) -> Result<(), Refusal> {
        world.spawn_for(player, 0.0);
        Ok(())
    }
}

#[test]
fn a_step_is_a_replay_exactly_when_the_client_has_run_its_tick_before() {
    let [on_server, on_client] = [(); 2].map(|()| Arc::new(Logged::default()));
    let mut sim = Simulation::new(1);
    let server = ServerBuilder::new(Arc::clone(&on_server), Logged::default());
    let server = sim.add_server(server).unwrap();
    let client = ClientBuilder::direct(Arc::clone(&on_client), server.address());
    let client = sim.add_client(client, link(0.0)).unwrap();
    await_world(&mut sim, client, 5 * SECOND);
    sim.run_for(3 * SECOND);
    on_client.0.lock().unwrap().clear();

    sim.run_for(SECOND);
    let id = sim.client(client).controlled().next().unwrap();
    *sim.server_mut(server).world_mut().entity_mut(id).unwrap() += 1.0;
    sim.run_for(SECOND);

    let steps = on_client.0.lock().unwrap();
    assert!(steps.iter().any(|(_, is_replay)| *is_replay));
    let mut newest = Tick(0);
    for &(tick, is_replay) in &*steps {
        assert_eq!(is_replay, tick <= newest, "tick {tick}");
        newest = newest.max(tick);
    }
    let steps = on_server.0.lock().unwrap();
    assert_eq!(steps.iter().find(|(_, is_replay)| *is_replay), None);
}
