//! An event comes while the entity that it names is drawn.

use tickwire::prelude::*;

use super::stage::{Show, cue, piece};

fn after_outages(classic: bool) {
    let mut show = Show::new(Conditions::mobile(), classic);
    for number in 0..60 {
        show.cut_off(true);
        show.run(100);
        // Some take a packet each, and some go over the reliable stream.
        let size = [0, 700, 1300][number as usize % 3];
        let ids = [1, 2, 3].map(|mark| show.world().spawn(piece(mark, size)));
        show.emit(number, &ids[2..]);
        show.run(200 + 13 * u64::from(number));
        show.cut_off(false);
        show.run(1500);
        for id in ids {
            show.world().despawn(id);
        }
    }
    show.run(3000);
    show.assert_all_on_cue(60);
}

#[test]
fn an_event_does_not_overtake_its_entity_after_an_outage() {
    after_outages(false);
    after_outages(true);
}

fn as_it_despawns(link: Conditions, classic: bool) {
    let mut show = Show::new(link, classic);
    let ids: Vec<_> = (0..100).map(|_| show.world().spawn(piece(1, 0))).collect();
    show.run(3000);
    for (number, id) in (0..).zip(ids) {
        show.world().despawn(id);
        let event = cue(number, &[id]);
        show.world().emit(event, Audience::Seeing(id)).unwrap();
        show.run(207);
    }
    show.run(5000);
    show.assert_all_on_cue(100);
}

#[test]
fn an_event_does_not_trail_the_removal_of_its_entity() {
    as_it_despawns(Conditions::mobile(), false);
    as_it_despawns(Conditions::awful(), false);
}

#[test]
fn nor_does_a_classic_keyframe_take_its_entity_away() {
    as_it_despawns(Conditions::mobile(), true);
    as_it_despawns(Conditions::awful(), true);
}

fn amid_a_batch(classic: bool) {
    let mut show = Show::new(Conditions::wifi(), classic);
    let ids: Vec<_> = (1..=200)
        .map(|mark| show.world().spawn(piece(mark, 1000)))
        .collect();
    for number in 0..4 {
        show.emit(number, &[ids[199 - 20 * number as usize]]);
        show.run(100);
    }
    // The batch takes two seconds, and the events do not wait for the rest of it.
    show.run(500);
    show.assert_all_on_cue(4);
}

#[test]
fn an_event_fetches_an_entity_that_waits_for_the_budget() {
    amid_a_batch(false);
}

#[test]
fn a_classic_event_fetches_an_entity_that_waits_for_the_budget() {
    amid_a_batch(true);
}

#[test]
fn an_event_waits_for_every_entity_that_it_names_however_many() {
    let mut show = Show::new(Conditions::mobile(), false);
    let ids: Vec<_> = (1..=100)
        .map(|mark| show.world().spawn(piece(mark, 900 + 4 * mark as usize)))
        .collect();
    show.emit(0, &ids);
    show.run(20_000);
    show.assert_all_on_cue(1);
}
