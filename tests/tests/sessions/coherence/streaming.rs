//! The game goes on while a batch of entities streams in.

use std::time::Duration;

use tickwire::prelude::*;

use super::stage::{Frame, Piece, Show, piece};
use crate::support::link;

const WALKER: u32 = 9999;
const SPEED: f32 = 5.0;

fn walker(speed: f32) -> Piece {
    Piece {
        speed,
        ..piece(WALKER, 0)
    }
}

fn spawn_batch(show: &mut Show, (count, size): (u32, usize)) -> Vec<NetId> {
    let spawn = |mark| show.world().spawn(piece(mark, size));
    (1..=count).map(spawn).collect()
}

/// Checks that the walker is drawn in every frame, and neither stands nor jumps.
#[track_caller]
fn assert_walks(film: &[Frame]) {
    let place = |frame: &Frame| {
        let found = frame.drawn.iter().find(|one| one.0 == WALKER);
        found.expect("the walker is drawn").1
    };
    let steps = film.windows(2).map(|pair| {
        let span = (pair[1].time - pair[0].time).as_secs_f32();
        (place(&pair[1]) - place(&pair[0])) / (SPEED * span)
    });
    let paces: Vec<_> = steps.collect();
    let frozen = paces.iter().filter(|pace| **pace < 0.1).count();
    let fastest = paces.iter().copied().fold(0.0, f32::max);
    assert!(
        frozen == 0 && fastest < 2.0,
        "{frozen} frames frozen, and one at {fastest} times its speed"
    );
}

fn walk_through_batch(link: Conditions, classic: bool, batch: (u32, usize), millis: u64) -> usize {
    let mut show = Show::new(link, classic);
    show.world().spawn(walker(SPEED));
    show.run(1000);
    show.film();
    spawn_batch(&mut show, batch);
    show.run(millis);
    let film = show.film();
    assert_walks(&film);
    film.iter()
        .map(|frame| frame.drawn.len() - 1)
        .max()
        .unwrap()
}

#[test]
fn a_walker_keeps_walking_while_props_stream_in() {
    for batch in [(200, 1200), (200, 1000), (3000, 20)] {
        let arrived = walk_through_batch(link(0.0), false, batch, 3500);
        assert_eq!(arrived, batch.0 as usize);
    }
}

#[test]
fn a_walker_keeps_walking_in_classic_mode_too() {
    let arrived = walk_through_batch(link(0.0), true, (100, 1200), 6000);
    assert_eq!(arrived, 100);
}

#[test]
fn a_walker_keeps_walking_while_props_stream_in_over_a_bad_link() {
    let arrived = walk_through_batch(Conditions::wifi(), false, (200, 1200), 5000);
    assert_eq!(arrived, 200);
}

#[test]
fn a_walker_keeps_walking_while_every_prop_changes_at_once() {
    let mut show = Show::new(link(0.0), false);
    show.world().spawn(walker(SPEED));
    let props = spawn_batch(&mut show, (200, 0));
    show.run(1000);
    show.film();
    for (mark, id) in (201..).zip(props) {
        *show.world().entity_mut(id).unwrap() = piece(mark, 1000);
    }
    show.run(3500);
    let film = show.film();
    assert_walks(&film);
    assert!(film.last().unwrap().drawn.iter().all(|one| one.0 > 200));
}

#[test]
fn what_sets_off_or_is_spawned_or_emitted_meanwhile_does_not_queue_behind_the_batch() {
    for is_new in [false, true] {
        let mut show = Show::new(link(0.0), false);
        let standing = (!is_new).then(|| show.world().spawn(walker(0.0)));
        show.run(1000);
        spawn_batch(&mut show, (200, 1200));
        show.run(300);
        match standing {
            Some(id) => show.world().entity_mut(id).unwrap().speed = SPEED,
            None => _ = show.world().spawn(walker(SPEED)),
        }
        show.emit(0, &[]);
        show.sim.run_for(Duration::from_millis(400));
        assert_eq!(show.cues().len(), 1);
        show.run(1000);
        let film = show.film();
        assert_walks(&film);
        assert!(film[0].drawn.len() < 150);
    }
}
