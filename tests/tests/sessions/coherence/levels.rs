//! What the rules did in one tick is seen in one frame.

use tickwire::prelude::*;

use super::stage::{Frame, Show, piece};

/// Goes through levels 1 to `levels`, each of `count` pieces that bear its number.
fn play(show: &mut Show, levels: u32, (count, size): (usize, usize), millis: u64) -> Vec<Frame> {
    let mut pieces = Vec::new();
    for level in 1..=levels {
        let world = show.world();
        for id in pieces.drain(..) {
            world.despawn(id);
        }
        pieces.extend((0..count).map(|_| world.spawn(piece(level, size))));
        *world.global_mut() = level;
        show.emit(level, &[]);
        show.run(millis);
    }
    show.run(5000);
    show.film()
}

/// Each frame with the level that the events so far have announced.
fn announced(film: &[Frame]) -> impl Iterator<Item = (u32, &Frame)> {
    film.iter().scan(0, |level, frame| {
        *level = frame.cues.last().map_or(*level, |cue| cue.0);
        Some((*level, frame))
    })
}

#[track_caller]
fn assert_whole_levels(film: &[Frame], count: usize, has_global: bool) {
    let is_torn = |(level, frame): &(u32, &Frame)| {
        let marks = frame.drawn.iter().map(|one| one.0);
        let whole = std::iter::repeat_n(*level, if *level == 0 { 0 } else { count });
        !marks.eq(whole) || (has_global && frame.global != *level)
    };
    let torn: Vec<_> = announced(film).filter(is_torn).collect();
    assert!(torn.is_empty(), "{} frames, as {:?}", torn.len(), torn[0]);
    assert_eq!(film.last().unwrap().drawn.len(), count);
}

#[test]
fn a_change_of_level_is_seen_in_one_frame() {
    for name in Conditions::PRESETS {
        for classic in [false, true] {
            let mut show = Show::new(Conditions::preset(name).unwrap(), classic);
            let film = play(&mut show, 30, (10, 0), 507);
            assert_whole_levels(&film, 10, !classic);
        }
    }
}

#[test]
fn so_is_one_that_takes_several_packets_or_snapshots_or_the_reliable_stream() {
    for level in [(30, 100), (100, 200), (4, 1500)] {
        let mut show = Show::new(Conditions::wifi(), false);
        let film = play(&mut show, 12, level, 1007);
        assert_whole_levels(&film, level.0, true);
    }
}

#[test]
fn so_is_one_that_a_stalled_game_slept_through() {
    let mut show = Show::new(Conditions::mobile(), false);
    show.sim
        .stall_client(show.viewer, std::time::Duration::from_secs(25));
    let film = play(&mut show, 60, (10, 0), 507);
    assert_whole_levels(&film, 10, true);
}

#[test]
fn a_level_too_large_to_wait_for_streams_in_under_its_own_global_state() {
    let mut show = Show::new(Conditions::wifi(), false);
    let film = play(&mut show, 3, (200, 1200), 4007);
    for (level, frame) in announced(&film) {
        assert_eq!(frame.global, level);
        assert!(frame.drawn.iter().all(|one| one.0 == level), "{frame:?}");
    }
    let partial = |frame: &&Frame| (1..200).contains(&frame.drawn.len());
    assert!(film.iter().filter(partial).count() > 100);
    assert_eq!(film.last().unwrap().drawn.len(), 200);
}
