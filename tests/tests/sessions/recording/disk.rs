//! Disks that are slow or full, servers that die, and the rolling mode.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use tickwire::prelude::*;
use tickwire::replay::{Obstacle, Playback, Recorder, RecorderConfig};
use tickwire::sim::Simulation;
use tickwire_tests::gallery::*;

use super::{Stage, verify};
use crate::support::{SECOND, link};

/// A disk that takes nothing while its gate is locked, and only `room` bytes in all.
struct Disk<W> {
    file: W,
    gate: Arc<Mutex<()>>,
    room: usize,
}

impl<W: Write> Write for Disk<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        drop(self.gate.lock());
        let len = bytes.len().min(self.room);
        self.room -= len;
        match len {
            0 => Err(io::ErrorKind::StorageFull.into()),
            _ => self.file.write(&bytes[..len]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn on_disk(gate: &Arc<Mutex<()>>, room: usize, max_queued_bytes: usize) -> Stage {
    let (shelf, mut config) = (Shelf::default(), RecorderConfig::default());
    config.max_queued_bytes = max_queued_bytes;
    let (files, gate) = (shelf.clone(), Arc::clone(gate));
    let recorder = Recorder::new(config, move |_| {
        let (file, gate) = (files.add(), Arc::clone(&gate));
        Ok(Disk { file, gate, room })
    });
    Stage::recording_by(Keeper::default(), recorder.unwrap(), shelf)
}

fn rolling(seconds: u32) -> RecorderConfig {
    let mut config = RecorderConfig::default();
    config.rolling = Some(seconds * SECOND);
    config
}

impl Stage {
    fn tick(&self) -> Tick {
        self.sim.server(self.server).world().tick()
    }

    /// Virtual time passes faster than any disk, so this waits for it.
    fn run_at_the_disks_pace(&mut self, seconds: u32) {
        for _ in 0..2 * seconds {
            assert!(self.recorder.flush());
            self.sim.run_for(SECOND / 2);
        }
    }
}

#[test]
fn a_killed_server_has_written_all_but_its_last_second() {
    let mut stage = Stage::new(Keeper::default()).play(2);
    for _ in 0..20 {
        stage.sim.run_for(SECOND / 13);
        let verdict = verify(&stage.files()[0], Keeper::default());
        assert!(verdict.is_identical() && verdict.truncated, "{verdict}");
        assert!(verdict.ticks + 40 >= stage.tick().0, "{verdict}");
    }
}

#[test]
fn a_disk_that_stalls_costs_a_marked_gap_and_no_tick() {
    let gate = Arc::default();
    let mut stage = on_disk(&gate, usize::MAX, 4096);
    stage.join("ann", link(0.0));
    stage.run_at_the_disks_pace(2);
    let stall = gate.lock().unwrap();
    stage.sim.run_for(20 * SECOND);
    let stats = stage.sim.server(stage.server).stats();
    assert!(stats.tick >= Tick(22 * 60 - 1) && stats.ticks_skipped == 0);
    assert!(
        stats.recorder.gaps == 1 && stats.recorder.queued_bytes <= 4096,
        "{:?}",
        stats.recorder
    );
    drop(stall);
    stage.run_at_the_disks_pace(2);

    let file = stage.finish();
    let (recording, verdict) = (open(&file), verify(&file, Keeper::default()));
    assert_eq!((recording.gaps(), recording.is_truncated()), (1, false));
    assert_eq!(verdict.obstacle, Some(Obstacle::Gap));
    assert!((120..20 * 60).contains(&verdict.ticks), "{verdict}");

    let mut playback = Playback::new(recording, Gallery(0)).unwrap();
    playback.follow(Some(PlayerId::new(1))).unwrap();
    playback.seek(Tick(verdict.ticks - 1)).unwrap();
    playback.update(SECOND / 10).unwrap();
    assert!(playback.time().tick() >= stats.tick);
    playback.update(SECOND).unwrap();
    assert_eq!(playback.scene().entities().count(), 2);
    playback.seek(Tick(verdict.ticks + 5)).unwrap();
    assert!((stats.tick..stats.tick + 3).contains(&playback.time().tick()));
}

#[test]
fn a_full_disk_ends_the_recording_and_not_the_game() {
    let mut stage = on_disk(&Arc::default(), 2000, 1 << 20);
    stage.join("ann", link(0.0));
    stage.run_at_the_disks_pace(10);
    let stats = stage.sim.server(stage.server).stats();
    assert_eq!((stats.players, stats.recorder.failures), (1, 1));
    assert!(stats.tick >= Tick(599));
    let verdict = verify(&stage.finish(), Keeper::default());
    assert!(
        verdict.is_identical() && verdict.truncated && verdict.ticks > 60,
        "{verdict}"
    );
}

#[test]
fn a_rolling_recorder_writes_its_last_seconds_when_it_is_told_to() {
    let mut stage = Stage::with(Keeper::default(), rolling(5)).play(3);
    let mut save = |seconds| {
        stage.sim.run_for(seconds * SECOND);
        let (asked, before) = (stage.tick(), stage.files().len());
        stage.recorder.save();
        stage.sim.run_for(SECOND / 5);
        assert_eq!(stage.files().len(), before + 1);
        (asked, stage.files().remove(before))
    };
    let (asked, early) = save(0);
    let verdict = verify(&early, Keeper::default());
    assert!(
        verdict.is_identical() && !verdict.truncated && verdict.ticks >= asked.0,
        "{verdict}"
    );

    let (asked, late) = save(20);
    let (first, last) = open(&late).ticks().into_inner();
    assert!(
        last >= asked && (5 * 60..9 * 60).contains(&(last.0 - first.0)),
        "{first} to {last}"
    );
    assert_eq!(
        verify(&late, Keeper::default()).obstacle,
        Some(Obstacle::NoStart)
    );
    let playback = Playback::new(open(&late), Gallery(0)).unwrap();
    assert_eq!(
        (
            playback.scene().entities().count(),
            playback.players().count()
        ),
        (3, 1)
    );
}

#[test]
fn a_rolling_recorder_keeps_within_its_memory() {
    let mut config = rolling(600);
    config.max_rolling_bytes = 4096;
    let mut stage = Stage::with(Keeper::default(), config).play(30);
    stage.recorder.save();
    let file = stage.finish();
    assert!(file.len() < 4096 + 200 && *open(&file).ticks().end() >= Tick(1799));
}

#[test]
fn a_rolling_recorder_writes_when_the_rules_panic_but_not_at_each_of_many() {
    let rules = Keeper::with(|world| assert!(world.tick() < Tick(8 * 60), "too late"));
    let mut stage = Stage::with(rules, rolling(60));
    let ann = stage.join("ann", link(0.0));
    stage.sim.run_for(2 * SECOND);
    assert!(stage.files().is_empty());
    for _ in 0..5 {
        stage.sim.client_mut(ann).command(&Order::Crash).unwrap();
        stage.sim.run_for(SECOND);
        assert_eq!(stage.files().len(), 1);
    }
    stage.sim.run_for(3 * SECOND);
    let panics = stage
        .files()
        .into_iter()
        .map(|file| verify(&file, rules).panics.len());
    assert_eq!(panics.collect::<Vec<_>>(), [1, 6]);
}

#[test]
fn a_panic_that_is_not_caught_is_saved_on_its_way_up() {
    let rules = Keeper::with(|world| assert!(world.tick() < Tick(20), "too late"));
    let (shelf, mut sim) = (Shelf::default(), Simulation::new(1));
    let recorder = shelf.recorder(rolling(60));
    sim.add_server(rules.server(&recorder)).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| sim.run_for(SECOND))).is_err());
    assert!(recorder.flush());
    let verdict = verify(&shelf.files()[0], rules);
    assert_eq!((verdict.ticks, verdict.panics.len()), (19, 1));
}

#[test]
fn closing_a_real_server_completes_its_file() {
    let shelf = Shelf::default();
    let recorder = shelf.recorder(RecorderConfig::default());
    let server = Keeper::default()
        .server(&recorder)
        .configure(|config| config.auto_tick = false);
    let server = server.bind("127.0.0.1:0").unwrap();
    (0..10).for_each(|_| server.tick());
    server.close().unwrap();
    let verdict = verify(&shelf.files()[0], Keeper::default());
    assert_eq!(verdict.to_string(), "identical for 10 ticks");
}

#[test]
fn a_setting_out_of_range_is_named() {
    let error = Recorder::new(rolling(0), |_| Ok(io::sink())).unwrap_err();
    assert!(error.to_string().contains("rolling"), "{error}");
}
