//! The README's example, with the parts that it leaves out filled in.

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

struct Dots;

impl Game for Dots {
    type Entity = Dot;
    type Input = Input;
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

struct OneDotEach;

impl Rules<Dots> for OneDotEach {
    fn join(&mut self, world: &mut World<Dots>, player: PlayerId, _: &()) -> Result<(), Refusal> {
        world.spawn_for(player, Dot::default());
        Ok(())
    }
}

/// The loop never ends by itself, so this ends it once the dot has walked.
fn draw(position: [f32; 2]) {
    if position[0] > 5.0 {
        println!("walked");
        std::process::exit(0);
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let direction = [1.0, 0.0];
    std::thread::spawn(|| {
        std::thread::park_timeout(std::time::Duration::from_secs(60));
        std::process::exit(1);
    });

    let server = ServerBuilder::new(Dots, OneDotEach).bind("127.0.0.1:0")?;
    let mut client = ClientBuilder::direct(Dots, server.local_addr()).connect()?;
    loop {
        client.set_input(Input { direction });
        client.update();
        for dot in client.entities() {
            draw(dot.state.position); // Yours is predicted, the others interpolated.
        }
    }
}
