use std::time::Duration;

use tickwire::prelude::*;

use crate::dots::{Dots, Input, OneDotEach};

#[test]
fn a_recording_answers_a_complaint() -> Result<(), Box<dyn std::error::Error>> {
    use tickwire::replay::{Playback, Recorder, Recording};
    use tickwire::sim::{Simulation, player_report};

    let folder = tempfile::tempdir()?;
    let file = folder.path().join("match.twr");
    let recorder = Recorder::to_file(&file)?;
    let server = ServerBuilder::new(Dots, OneDotEach).record(recorder.clone());

    let mut sim = Simulation::new(7);
    let server = sim.add_server(server)?;
    let ann = ClientBuilder::direct_as(Dots, server.address(), "ann");
    let ann = sim.add_client(ann, Conditions::awful())?;
    let direction = [1.0, 0.0];
    sim.client_mut(ann).set_input(Input { direction });
    sim.run_for(Duration::from_secs(10));
    assert!(recorder.flush());

    let mut recording = Recording::open(&file)?;
    let page = player_report::<Dots>(&mut recording, "ann", None)?;
    std::fs::write(std::env::current_exe()?.with_file_name("ann.html"), page)?;

    let verdict = recording.verify(Dots, OneDotEach)?;
    assert!(verdict.is_identical() && verdict.ticks > 500, "{verdict}");

    let mut playback = Playback::new(recording, Dots)?;
    playback.seek(Tick(300))?;
    let (player, _) = playback.players().find(|it| it.1 == "ann").unwrap();
    playback.follow(Some(player))?;
    playback.update(Duration::from_millis(16))?; // Once a frame.
    let dot = playback.scene().entities().next().unwrap();
    assert!(dot.controlled && dot.state.position[0] > 5.0);
    Ok(())
}
