//! Files that are cut, damaged, huge or old.

use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tickwire::prelude::*;
use tickwire::replay::{Playback, Recording, ReplayError};
use tickwire_replay::internal::mend_checksums;
use tickwire_tests::gallery::*;

use super::{Stage, verify};
use crate::support::SECOND;

const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/golden/recording-v1.twr");

fn try_open(file: &[u8]) -> Result<Recording, ReplayError> {
    Recording::from_reader(Cursor::new(file.to_vec()))
}

/// A file that goes on with zeros up to `len`, and counts the bytes that are read of it.
struct Padded {
    file: Vec<u8>,
    len: u64,
    position: u64,
    read: Arc<AtomicUsize>,
}

impl Padded {
    fn open(file: Vec<u8>, len: u64) -> (Result<Recording, ReplayError>, Arc<AtomicUsize>) {
        let read = Arc::<AtomicUsize>::default();
        let padded = Self {
            file,
            len,
            position: 0,
            read: Arc::clone(&read),
        };
        (Recording::from_reader(padded), read)
    }
}

impl Read for Padded {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let rest = self.file.get(self.position as usize..).unwrap_or_default();
        let len = (rest.chain(io::repeat(0)).take(self.len - self.position)).read(bytes)?;
        self.position += len as u64;
        self.read.fetch_add(len, Ordering::Relaxed);
        Ok(len)
    }
}

impl Seek for Padded {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(offset) => offset,
            SeekFrom::End(offset) => self.len.saturating_add_signed(offset),
            SeekFrom::Current(offset) => self.position.saturating_add_signed(offset),
        };
        Ok(self.position)
    }
}

#[test]
fn every_prefix_plays_as_far_as_it_goes() {
    let file = Stage::new(Keeper::default()).play(3).finish();
    let mut longest = None;
    for len in 0..file.len() {
        let mut recording = match try_open(&file[..len]) {
            Err(ReplayError::Empty) if longest.is_none() => continue,
            opened => opened.unwrap(),
        };
        let last = *recording.ticks().end();
        assert!(recording.is_truncated() && Some(last) >= longest);
        if longest.replace(last) != Some(last) {
            let verdict = recording.verify(Gallery(0), Keeper::default()).unwrap();
            assert!(
                verdict.is_identical() && verdict.ticks == last.0,
                "{verdict}"
            );
        }
    }
    assert_eq!(longest, Some(*open(&file).ticks().end()));
}

#[test]
fn every_changed_byte_is_refused_and_the_file_plays_up_to_it() {
    let file = Stage::new(Keeper::default()).play(2).finish();
    for at in 12..file.len() {
        let mut damaged = file.clone();
        damaged[at] ^= 1 << (at % 8);
        let verdict =
            try_open(&damaged).and_then(|mut it| it.verify(Gallery(0), Keeper::default()));
        let Err(ReplayError::Damaged { offset, cause, .. }) = verdict else {
            panic!("byte {at}: {verdict:?}");
        };
        assert!(offset <= at as u64 && cause.contains("checksum"), "{cause}");
        let before = try_open(&damaged[..offset as usize]);
        assert!(matches!(before, Ok(_) | Err(ReplayError::Empty)));
    }
}

#[test]
fn what_is_not_a_recording_of_this_release_is_refused_with_the_cause() {
    let file = Stage::new(Keeper::default()).play(1).finish();
    let changed = |at: usize, bytes: &[u8]| {
        let mut file = file.clone();
        file[at..at + bytes.len()].copy_from_slice(bytes);
        mend_checksums(&mut file);
        file
    };
    for (file, cause) in [
        (b"GIF89a".to_vec(), "not a tickwire recording"),
        (Vec::new(), "ends before its first frame"),
        (
            changed(8, &[2]),
            "it has version 2, and this release reads up to 1",
        ),
        (changed(12 + 17, &[0xff; 4]), "over the limit of 64 MiB"),
        (changed(12 + 17, &[0, 0, 0, 1]), "lengths disagree"),
        (changed(12, &[9]), "unknown kind"),
        ([&file[..], &file[..]].concat(), "data follows its end"),
    ] {
        let error = try_open(&file).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let folder = Recording::open(env!("CARGO_MANIFEST_DIR"));
    assert!(matches!(folder, Err(ReplayError::NotARecording)));
}

#[test]
fn a_terabyte_of_zeros_is_refused_without_being_read() {
    let start = Stage::new(Keeper::default()).play(1).files().remove(0);
    for file in [Vec::new(), start] {
        let (opened, read) = Padded::open(file, 1 << 40);
        assert!(opened.is_err() && read.load(Ordering::Relaxed) < 1 << 16);
    }
}

#[test]
fn a_seek_reads_only_a_little_of_the_file() {
    let mut stage = Stage::new(Keeper::default());
    stage.sim.run_for(400 * SECOND);
    let file = stage.finish();
    let len = file.len();
    let (recording, read) = Padded::open(file, len as u64);
    let mut playback = Playback::new(recording.unwrap(), Gallery(0)).unwrap();
    for tick in [23_001, 13, 12_000] {
        read.store(0, Ordering::Relaxed);
        playback.seek(Tick(tick)).unwrap();
        assert!(read.load(Ordering::Relaxed) < len / 4);
        let x = ((tick % 26) as f32 - 13.0).abs();
        assert_eq!(
            (playback.time(), playback.scene().entity(DUCK).unwrap().x),
            (Tick(tick).into(), x)
        );
    }
}

#[test]
fn the_golden_file_of_version_1_opens_verifies_and_plays() {
    let mut recording = Recording::open(GOLDEN).unwrap();
    assert_eq!(
        (recording.notes(), recording.tick_rate().hz()),
        ("build 17", 60)
    );
    let players = recording.players::<Gallery>().unwrap();
    let mut users: Vec<_> = players.iter().map(|it| &it.user_id).collect();
    users.sort();
    assert_eq!(users, ["ann", "robert"]);
    let verdict = verify(&std::fs::read(GOLDEN).unwrap(), Keeper::default());
    assert_eq!(verdict.to_string(), "identical for 419 ticks");
    let page = tickwire::sim::player_report::<Gallery>(&mut recording, "ann", None).unwrap();
    assert!(
        page.contains("Say(&#34;hello&#34;)") && page.contains("The rules asked how it saw this")
    );

    let mut playback = Playback::new(recording, Gallery(0)).unwrap();
    playback.seek(Tick(200)).unwrap();
    assert_eq!(playback.scene().entities().count(), 4);
    playback.follow(Some(players[0].id)).unwrap();
    assert_eq!(playback.scene().entities().count(), 3);
}

/// A golden file is never written again. This makes the one of a new version, to be renamed.
#[test]
#[ignore = "it writes a file"]
fn write_a_golden_file() {
    std::fs::write(GOLDEN.replace("v1", "new"), eventful_match()).unwrap();
}
