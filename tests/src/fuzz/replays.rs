//! Recordings, as a file and with their checksums made to fit.

use std::io::Cursor;
use std::time::Duration;

use tickwire_replay::internal::mend_checksums;
use tickwire_replay::{Playback, RecorderConfig, Recording, ReplayError};
use tickwire_sim::{Conditions, Simulation, player_report};

use crate::gallery::{Gallery, Keeper, Shelf, add_shooter, eventful_match};

pub(super) fn run(input: &[u8]) {
    let mut mended = input.to_vec();
    mend_checksums(&mut mended);
    if mended != input {
        check(open(input).map(drop));
    }
    if let Some(recording) = check(open(&mended)) {
        use_in_every_way(recording);
    }
}

fn open(file: &[u8]) -> Result<Recording, ReplayError> {
    Recording::from_reader(Cursor::new(file.to_vec()))
}

fn use_in_every_way(mut recording: Recording) {
    check(recording.verify(Gallery(0), Keeper::default()));
    let players = check(recording.players::<Gallery>());
    let first = players.as_ref().and_then(|players| players.first());
    if let Some(page) =
        first.and_then(|it| check(player_report::<Gallery>(&mut recording, &it.user_id, None)))
    {
        assert!(!page.contains("<script"));
    }
    let ticks = recording.ticks();
    let Some(mut playback) = check(Playback::new(recording, Gallery(0))) else {
        // Whatever can be read from start to end can be played.
        return assert!(players.is_none());
    };
    for player in [None, first.map(|it| it.id)] {
        let mut outcome = playback
            .seek(*ticks.start())
            .and_then(|()| playback.follow(player));
        for _ in 0..16 {
            outcome = outcome.and_then(|()| playback.update(Duration::from_millis(410)));
            playback.scene().entities().for_each(drop);
            assert!(ticks.contains(&playback.time().tick()));
        }
        assert!(check(outcome).is_some() || players.is_none());
    }
}

/// An error is one line.
fn check<T>(result: Result<T, ReplayError>) -> Option<T> {
    let text = result.as_ref().err().map(ToString::to_string);
    assert!(!text.unwrap_or_default().contains(char::is_control));
    result.ok()
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let (shelf, mut sim) = (Shelf::default(), Simulation::new(1));
    let recorder = shelf.recorder(RecorderConfig::default());
    let server = sim.add_server(Keeper::default().server(&recorder)).unwrap();
    add_shooter(&mut sim, server, "<script>", Conditions::lan());
    sim.run_for(Duration::from_secs(1));
    drop((sim, recorder));
    [shelf.files(), vec![eventful_match()]].concat()
}
