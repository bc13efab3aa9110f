use std::f32::consts::PI;
use std::time::Duration;

use tickwire_game::InputTiming::Stamped;
use tickwire_game::{NetId, Removal, Tick};
use tickwire_predict::Scene;

use crate::feed::{A, Feed, x_of};
use crate::game::{Thing, Yard, circle};
use crate::pair::{Pair, Setup};

fn walking(snapshots: usize) -> Feed {
    let mut feed = Feed::new();
    for _ in 0..snapshots {
        feed.walk();
        feed.wait(1);
    }
    feed
}

fn assert_on_the_walk(scene: &Scene<Yard>) {
    let truth = scene.render_time().unwrap().since(Tick(0)) as f32 / 10.0;
    assert!((x_of(scene, A).unwrap() - truth).abs() < 1e-4);
}

#[test]
fn an_entity_is_drawn_where_it_was_at_render_time_across_a_lost_snapshot() {
    let mut feed = walking(5);
    feed.lose(assert_on_the_walk);
    for _ in 0..5 {
        feed.walk();
        feed.deliver(assert_on_the_walk);
    }
    assert!(feed.scene.stats().extrapolated_frames > 0);
    assert_eq!(feed.scene.stats().frozen_frames, 0);
}

#[test]
fn a_turn_takes_the_short_way_round() {
    let mut feed = Feed::new();
    for facing in [3.0, -3.0, -3.0] {
        feed.list(
            A,
            Thing {
                facing,
                ..Thing::default()
            },
        );
        feed.deliver(|scene| {
            let facing = scene.entity(A).map_or(PI, |thing| thing.facing);
            assert!(facing.cos() < -0.98, "{facing}");
        });
    }
}

#[test]
fn extrapolation_is_capped_and_render_time_never_reverses() {
    let mut feed = walking(5);
    let last = feed.scene.latest(A).unwrap().position[0];
    let mut render = feed.scene.render_time();
    let mut look = |scene: &Scene<Yard>| {
        assert!(scene.render_time() >= std::mem::replace(&mut render, scene.render_time()));
    };
    (0..30).for_each(|_| feed.lose(&mut look));
    assert!((x_of(&feed.scene, A).unwrap() - last - 0.6).abs() < 1e-4);
    assert!(feed.scene.stats().frozen_frames > 100);
    for _ in 0..30 {
        feed.walk();
        feed.deliver(&mut look);
    }
    assert_on_the_walk(&feed.scene);
}

#[test]
fn an_entity_settles_where_it_stopped_whether_or_not_that_is_said() {
    for said in [true, false] {
        let mut feed = walking(5);
        feed.walk().resting = said;
        let (stop, mut furthest) = (feed.tick.0 as f32 / 10.0, 0.0f32);
        (0..10)
            .for_each(|_| feed.deliver(|scene| furthest = furthest.max(x_of(scene, A).unwrap())));
        assert_eq!(x_of(&feed.scene, A), Some(stop));
        assert_eq!(furthest == stop, said);
    }
}

#[test]
fn a_resting_entity_sets_off_at_its_true_pace() {
    let mut feed = Feed::new();
    feed.list(A, Thing::at(0.0)).resting = true;
    feed.wait(20);
    let mut x = 0.0;
    for step in 1..5 {
        feed.list(A, Thing::at(step as f32 * 0.4));
        feed.deliver(|scene| {
            let before = std::mem::replace(&mut x, x_of(scene, A).unwrap());
            assert!((0.0..0.101).contains(&(x - before)));
        });
    }
    assert!(x > 1.4);
}

#[test]
fn a_wrong_guess_is_taken_back_gradually() {
    let mut feed = walking(5);
    let stop = feed.scene.latest(A).unwrap().clone();
    feed.lose(|_| ());
    let mut x = x_of(&feed.scene, A).unwrap();
    feed.list(A, stop.clone()).resting = true;
    for _ in 0..20 {
        feed.deliver(|scene| {
            let before = std::mem::replace(&mut x, x_of(scene, A).unwrap());
            assert!((x - before).abs() < 0.06);
        });
    }
    assert_eq!(x, stop.position[0]);
}

#[test]
fn nothing_slides_across_a_teleport_whose_packet_was_lost() {
    let mut feed = walking(5);
    feed.lose(|_| ());
    for _ in 0..4 {
        feed.list(A, Thing::at(500.0)).teleports = 1;
        feed.deliver(|scene| assert!(x_of(scene, A).is_some_and(|x| x < 7.0 || x == 500.0)));
    }
    assert_eq!(x_of(&feed.scene, A), Some(500.0));
}

#[test]
fn nothing_slides_to_the_next_holder_of_an_index() {
    let (mut feed, heir) = (walking(5), NetId::new(A.index(), 1));
    feed.update.removed.push(Removal::new(A, feed.tick));
    for _ in 0..4 {
        feed.list(heir, Thing::at(500.0));
        feed.deliver(|scene| {
            assert!(x_of(scene, A).is_none_or(|x| x < 7.0));
            assert!(x_of(scene, heir).is_none_or(|x| x == 500.0));
            assert_eq!(scene.entities().count(), 1);
        });
    }
}

#[test]
fn deferral_waits_for_a_second_state_but_not_for_long() {
    let snapshots_until_drawn = |defer: Option<u64>, second_state: bool| {
        let mut feed = Feed::new();
        feed.scene.config_mut().defer_until_bracketed = defer.map(Duration::from_millis);
        (1..).find(|&snapshot| {
            if snapshot == 1 || (second_state && snapshot == 3) {
                feed.walk();
            }
            feed.wait(1);
            feed.scene.entity(A).is_some()
        })
    };
    assert_eq!(snapshots_until_drawn(None, false), Some(2));
    assert_eq!(snapshots_until_drawn(Some(150), true), Some(3));
    assert_eq!(snapshots_until_drawn(Some(150), false), Some(4));
}

#[test]
fn with_interpolation_off_the_newest_state_is_drawn() {
    let mut feed = walking(5);
    feed.scene.config_mut().interpolation = false;
    assert_eq!(feed.scene.entity(A).as_ref(), feed.scene.latest(A));
    assert_eq!(feed.scene.render_time(), Some((feed.tick - 4).into()));
}

#[test]
fn the_delay_grows_with_jitter_and_with_loss() {
    let [calm, jittery, lossy] = [(0.0, 0.0), (0.02, 0.0), (0.02, 0.15)].map(|(jitter, loss)| {
        let setup = Setup {
            jitter,
            loss,
            ..Setup::far(Stamped)
        };
        Pair::new(setup)
            .play(15.0, circle)
            .interpolation_delay
            .as_millis()
    });
    assert!(calm < 75, "{calm}");
    assert!(jittery > calm + 25, "{jittery} after {calm}");
    assert!(lossy > jittery + 40, "{lossy} after {jittery}");
}
