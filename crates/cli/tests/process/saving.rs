//! A player of a server that has a save file.

use std::path::Path;
use std::process::Command;

use tickwire::prelude::*;
use tickwire::rpg::{self, Actor, Rpg};

use crate::support::*;

pub(crate) fn saving_in(file: &Path) -> Command {
    let mut command = serve("127.0.0.1:0", "127.0.0.1:0", "--mobs 0 --save-file");
    command.arg(file);
    command
}

/// Joins, and gives the character as it was loaded.
pub(crate) fn join(served: &Served) -> (Client<Rpg>, Actor) {
    let mut client = builder(served, "ann").connect().unwrap();
    outcome(&mut client).unwrap();
    let actor = wait_for(|| {
        client.update();
        let scene = client.scene()?;
        scene
            .predicted(scene.controlled().next()?)?
            .actor()
            .cloned()
    });
    (client, actor)
}

pub(crate) fn warp(client: &mut Client<Rpg>, place: [f32; 2]) {
    client.command(&rpg::Command::Warp(place)).unwrap();
    await_event(client, |event| match event {
        Event::CommandDone(_, result) => Some(result.unwrap()),
        _ => None,
    });
}
