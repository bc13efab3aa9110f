//! Recording a match, running it again, and watching it.

mod disk;
mod files;
mod report;
mod verifying;
mod watching;

use tickwire::replay::{Recorder, RecorderConfig, Verdict};
use tickwire::sim::{ClientId, Conditions, ServerId, Simulation};
use tickwire_tests::gallery::{Gallery, Keeper, Shelf, add_shooter, open};

use crate::support::{SECOND, link};

/// A server that records to memory.
struct Stage {
    sim: Simulation<Gallery>,
    server: ServerId,
    recorder: Recorder,
    shelf: Shelf,
}

impl Stage {
    fn new(rules: Keeper) -> Self {
        Self::with(rules, RecorderConfig::default())
    }

    fn with(rules: Keeper, config: RecorderConfig) -> Self {
        let shelf = Shelf::default();
        Self::recording_by(rules, shelf.recorder(config), shelf)
    }

    fn recording_by(rules: Keeper, recorder: Recorder, shelf: Shelf) -> Self {
        let mut sim = Simulation::new(1);
        sim.catch_panics();
        let server = sim.add_server(rules.server(&recorder)).unwrap();
        Self {
            sim,
            server,
            recorder,
            shelf,
        }
    }

    fn join(&mut self, user: &str, link: Conditions) -> ClientId {
        add_shooter(&mut self.sim, self.server, user, link)
    }

    /// Has one player play on a lossy link.
    fn play(mut self, seconds: u32) -> Self {
        self.join("ann", link(0.1));
        self.sim.run_for(seconds * SECOND);
        self
    }

    /// What has reached the disk.
    fn files(&self) -> Vec<Vec<u8>> {
        assert!(self.recorder.flush());
        self.shelf.files()
    }

    /// Shuts the server down, and gives its only file.
    fn finish(&mut self) -> Vec<u8> {
        self.sim.server_mut(self.server).shut_down();
        self.sim.run_for(SECOND);
        let [file] = self.files().try_into().unwrap();
        file
    }
}

fn verify(file: &[u8], rules: Keeper) -> Verdict {
    open(file).verify(Gallery(0), rules).unwrap()
}
