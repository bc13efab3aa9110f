//! A server and two clients in one process. Each client walks its dot and sees the other's.

use std::time::{Duration, Instant};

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
    let mut players = Vec::new();
    for direction in [[1.0, 0.0], [0.0, 1.0]] {
        let client = ClientBuilder::direct(Dots, server.local_addr()).connect()?;
        players.push((client, Input { direction }));
    }

    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(2) {
        for (client, input) in &mut players {
            client.set_input(input.clone());
            client.update();
            while let Some(event) = client.poll_event() {
                if let Event::ConnectFailed(error) = event {
                    return Err(error.into());
                }
            }
        }
        // A real game draws `client.entities()` here, and waits for the next frame.
        std::thread::sleep(Duration::from_millis(16));
    }

    for (client, _) in &players {
        println!("{}", client.stats());
        for dot in client.entities() {
            let whose = if dot.controlled { "mine" } else { "theirs" };
            println!("  {whose}: {:.2?}", dot.state.position);
        }
    }
    Ok(())
}
