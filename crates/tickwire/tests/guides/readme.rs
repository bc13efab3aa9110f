//! The README's frame loop.

use std::error::Error;
use std::time::{Duration, Instant};

use tickwire::prelude::*;

use crate::dots::{Dots, Input, OneDotEach};

fn play(
    mut next_frame: impl FnMut() -> Option<[f32; 2]>,
    mut draw: impl FnMut([f32; 2]),
) -> Result<(), Box<dyn Error>> {
    let server = ServerBuilder::new(Dots, OneDotEach).bind("127.0.0.1:0")?;
    let mut client = ClientBuilder::direct(Dots, server.local_addr()).connect()?;
    while let Some(direction) = next_frame() {
        client.set_input(Input { direction });
        client.update();
        while let Some(event) = client.poll_event() {
            println!("{event:?}"); // Joins, disconnections, and your game's own events.
        }
        for dot in client.entities() {
            draw(dot.state.position); // Yours is predicted, the others are interpolated.
        }
    }
    Ok(())
}

#[test]
fn the_dot_is_drawn_walking() -> Result<(), Box<dyn Error>> {
    let (x, started) = (std::cell::Cell::new(0.0), Instant::now());
    let next_frame = || {
        assert!(started.elapsed().as_secs() < 60, "the dot has not moved");
        std::thread::sleep(Duration::from_millis(16));
        (x.get() < 0.5).then_some([1.0, 0.0])
    };
    play(next_frame, |position| x.set(position[0]))
}
