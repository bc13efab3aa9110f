//! A server and two clients in one process. Each client walks its dot and sees the other's.

use std::time::Duration;

use tickwire::prelude::*;

#[derive(Clone, Debug, Default, Delta)]
struct Input {
    #[delta(range = -1.0..=1.0, step = 0.01)]
    direction: [f32; 2],
}

#[derive(Clone, Debug, Default, Delta)]
struct Dot {
    #[delta(step = 0.01)]
    position: [f32; 2],
}

/// What both ends run.
struct Dots;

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
struct OneDotEach;

impl Rules<Dots> for OneDotEach {
    fn join(&mut self, world: &mut World<Dots>, player: PlayerId, _: &()) -> Result<(), Refusal> {
        world.spawn_for(player, Dot::default());
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = ServerBuilder::new(Dots, OneDotEach).bind("127.0.0.1:0")?;
    let player = || ClientBuilder::direct(Dots, server.local_addr());
    let mut clients = [
        player().conditions(Conditions::wifi()).connect()?,
        player().conditions(Conditions::mobile()).connect()?,
    ];

    let mut frames = 0;
    while frames < 120 {
        for (client, direction) in clients.iter_mut().zip([[1.0, 0.0], [0.0, 1.0]]) {
            client.set_input(Input { direction });
            client.update();
            while let Some(event) = client.poll_event() {
                match event {
                    Event::Retrying(error) => eprintln!("{error}"),
                    Event::ConnectFailed(error) => return Err(error.to_string().into()),
                    _ => {}
                }
            }
        }
        frames += u32::from(clients.iter().all(|client| client.entities().count() == 2));
        // A real game draws `client.entities()` here, and waits for the next frame.
        std::thread::sleep(Duration::from_millis(16));
    }

    for client in &clients {
        println!("{}", client.stats());
        for dot in client.entities() {
            let whose = if dot.controlled { "mine" } else { "theirs" };
            println!("  {whose}: {:.2?}", dot.state.position);
            assert_ne!(dot.state.position, [0.0; 2], "this dot has not moved");
        }
    }
    Ok(())
}

#[test]
fn dots_move_smoothly_on_a_phone_network() -> Result<(), tickwire::sim::SimError> {
    let mut sim = tickwire::sim::Simulation::new(7);
    let server = sim.add_server(ServerBuilder::new(Dots, OneDotEach))?;
    let player = || ClientBuilder::direct(Dots, server.address());
    let walker = sim.add_client(player(), Conditions::mobile())?;
    let watcher = sim.add_client(player(), Conditions::mobile())?;
    sim.set_script(walker, |time, client| {
        let direction = time.as_secs_f32().sin_cos().into();
        client.set_input(Input { direction });
    });

    sim.run_for(Duration::from_secs(3));
    sim.reset_measurements();
    sim.run_for(Duration::from_secs(20));

    let (own, seen) = (sim.measurements(walker), sim.measurements(watcher));
    assert!(own.reconciles > 200, "{own}");
    assert!(own.max_correction < 0.01, "{own}");
    assert!(seen.moving_frames > 1000, "{seen}");
    assert!(seen.frozen_share() < 0.01, "{seen}");
    Ok(())
}

#[test]
fn dots_move_on_real_sockets() {
    main().unwrap();
}
