//! Every server of a fault run is recorded, and has to run the same again.

use tempfile::TempDir;
use tickwire_replay::{Recorder, Recording};

use super::bank::Banker;
use super::yard::Yard;

pub(super) struct Archive {
    pub(super) recorder: Recorder,
    folder: TempDir,
}

impl Archive {
    pub(super) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let recorder = Recorder::to_file(folder.path().join("run.twr")).unwrap();
        Self { recorder, folder }
    }

    /// Gives how many ticks were compared, or the first difference.
    pub(super) fn verify(&self) -> Result<u64, String> {
        assert!(self.recorder.flush());
        let verify = |entry: std::io::Result<std::fs::DirEntry>| {
            let mut recording = Recording::open(entry.unwrap().path()).unwrap();
            let verdict = recording.verify(Yard, Banker::default()).unwrap();
            let is_sound = verdict.is_identical() && verdict.panics.is_empty();
            is_sound
                .then_some(verdict.ticks)
                .ok_or(format!("{verdict}; {:?}", verdict.panics))
        };
        std::fs::read_dir(&self.folder).unwrap().map(verify).sum()
    }
}
