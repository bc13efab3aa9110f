use tickwire_game::InputTiming::{OnArrival, Stamped};
use tickwire_predict::{DrawnId, SceneEvent};

use crate::game::{BULLET_SPEED, Input, STEP, circle, distance, start_stop};
use crate::pair::{BOTH, ME, Pair, Setup};

fn idle(_: f64) -> Input {
    Input::default()
}

fn jump() -> Input {
    Input {
        jump: true,
        ..Input::default()
    }
}

fn fire() -> Input {
    Input {
        fire: true,
        ..Input::default()
    }
}

#[test]
fn stamped_inputs_are_predicted_exactly_and_nothing_is_replayed() {
    for setup in [Setup::near(Stamped), Setup::far(Stamped)] {
        let stats = Pair::warm(setup, circle).play(20.0, circle);
        assert!(stats.reconciles > 290);
        assert_eq!((stats.corrections, stats.replayed_ticks), (0, 0));
        assert_eq!(stats.prediction_error_sum, 0.0);
    }
}

#[test]
fn inputs_that_act_on_arrival_are_off_by_at_most_a_step() {
    let stats = Pair::warm(Setup::near(OnArrival), start_stop).play(30.0, start_stop);
    assert!(stats.max_correction <= STEP * 1.001, "{stats:?}");
}

#[test]
fn a_key_press_is_drawn_within_two_ticks() {
    for timing in BOTH {
        let mut pair = Pair::warm(Setup::far(timing), idle);
        for press in 0..10 {
            pair.play(2.0 + f64::from(press) * 0.003, idle);
            let (before, pressed) = (pair.scene().entity(ME).unwrap(), pair.now());
            while distance(&before, &pair.scene().entity(ME).unwrap()) < 1e-3 {
                pair.frame(Input::toward(1.0, 0.0));
            }
            assert!(pair.now() - pressed <= 2.0 / 60.0, "{timing:?}");
        }
    }
}

#[test]
fn an_action_between_ticks_happens_once_at_any_frame_rate() {
    for (timing, frame) in BOTH.into_iter().flat_map(|t| [(t, 0.001), (t, 0.1)]) {
        let mut pair = Pair::warm(
            Setup {
                frame,
                ..Setup::far(timing)
            },
            idle,
        );
        pair.frame(jump());
        pair.thing().position[1] += 0.5; // Forces a replay across the jump.
        let stats = pair.play(2.0, idle);
        let effects = pair
            .events
            .iter()
            .filter(|e| matches!(e, SceneEvent::Effect(_)));
        assert_eq!(effects.count(), 1);
        assert!(stats.replayed_ticks > 0);
        assert_eq!(pair.thing().jumps, 1);
        assert_eq!(pair.scene().predicted(ME).unwrap().jumps, 1);
    }
}

#[test]
fn quick_taps_of_a_held_key_stay_apart() {
    for timing in BOTH {
        let mut pair = Pair::warm(Setup::near(timing), idle);
        for _ in 0..50 {
            let crouch = true;
            pair.frame(Input {
                crouch,
                ..Input::default()
            });
            pair.play(0.065, idle);
        }
        pair.play(1.0, idle);
        assert_eq!(pair.thing().crouches, 50, "{timing:?}");
    }
}

#[test]
fn a_stun_is_rolled_back_in_one_correction_and_named() {
    let mut pair = Pair::warm(Setup::far(Stamped), circle);
    pair.thing().stunned = true;
    let stunned_at = pair.tick();
    let stats = pair.play(2.0, circle);
    assert_eq!((stats.corrections, stats.snaps), (1, 0));
    let divergence = stats.last_divergence.unwrap();
    assert!((1..=4).contains(&divergence.tick.since(stunned_at)));
    assert!(divergence.field.contains("position"), "{divergence:?}");
    assert_eq!(pair.scene().entity(ME).unwrap(), *pair.thing());
}

#[test]
fn a_short_correction_glides_and_a_long_one_snaps() {
    for (shove, snaps) in [(0.5, 0), (5.0, 1)] {
        let mut pair = Pair::warm(Setup::near(Stamped), circle);
        pair.play(1.0, idle);
        pair.thing().position[0] += shove;
        let goal = pair.thing().position[0];
        let stats = pair.play(1.5, idle);
        assert_eq!(stats.snaps, snaps);
        assert!((stats.max_correction - shove).abs() < 1e-4);
        assert_eq!(pair.render_ratio > 2.0, snaps == 1);
        assert_eq!(pair.scene().entity(ME).unwrap().position[0], goal);
    }
}

#[test]
fn an_overlay_keeps_the_fields_that_a_server_leaves_out() {
    let mut pair = Pair::new(Setup::near(OnArrival));
    pair.play(1.0, idle);
    pair.frame(jump());
    pair.play(1.0, idle);
    pair.thing().position[0] = 1.0;
    pair.play(1.0, idle);
    let predicted = pair.scene().predicted(ME).unwrap();
    assert_eq!((predicted.position[0], predicted.jumps), (1.0, 1));
}

#[test]
fn with_prediction_off_the_player_is_drawn_behind_the_server() {
    let run = |_| Input::toward(1.0, 0.0);
    let mut pair = Pair::warm(Setup::far(Stamped), run);
    let server = pair.thing().position[0];
    assert!(pair.scene().entity(ME).unwrap().position[0] > server);
    pair.client()
        .configure_scene(|config| config.prediction = false);
    assert!(pair.scene().entity(ME).unwrap().position[0] < server);
}

#[test]
fn a_shot_is_drawn_at_once_and_handed_over_without_a_jump() {
    for timing in BOTH {
        let mut pair = Pair::warm(Setup::far(timing), idle);
        pair.frame(fire());
        pair.play(0.017, idle);
        let bullet = |pair: &Pair| {
            let bullets: Vec<_> = pair.scene().entities().filter(|e| !e.controlled).collect();
            assert_eq!(bullets.len(), 1);
            (bullets[0].id, bullets[0].state.position[0])
        };
        let (first_id, mut x) = bullet(&pair);
        for _ in 0..200 {
            pair.frame(Input::default());
            let moved = bullet(&pair).1 - std::mem::replace(&mut x, bullet(&pair).1);
            let pace = moved / (BULLET_SPEED * pair.setup.frame as f32);
            assert!((0.3..1.2).contains(&pace), "{timing:?}: {pace}");
        }
        let (DrawnId::Predicted(key), DrawnId::Server(id)) = (first_id, bullet(&pair).0) else {
            panic!("not handed over");
        };
        assert!(
            pair.scene()
                .entities()
                .any(|one| one.spawn_key == Some(key))
        );
        assert!(
            pair.events
                .contains(&SceneEvent::SpawnConfirmed { key, id })
        );
    }
}

#[test]
fn a_shot_that_the_server_refuses_expires() {
    let mut pair = Pair::warm(Setup::far(Stamped), idle);
    pair.thing().stunned = true;
    pair.frame(fire());
    pair.play(0.05, idle);
    assert_eq!(pair.scene().entities().count(), 2);
    pair.play(0.25, idle);
    assert_eq!(pair.scene().entities().count(), 1);
    assert!(matches!(
        pair.events.last(),
        Some(SceneEvent::SpawnExpired(_))
    ));
}

#[test]
fn a_frame_replays_no_more_than_the_cap() {
    let mut pair = Pair::new(Setup {
        latency: 0.3,
        ..Setup::near(Stamped)
    });
    pair.client()
        .configure_scene(|config| config.max_prediction = std::time::Duration::from_millis(160));
    let frames = (0..1000).map(|_| pair.play(0.001, circle).replayed_ticks);
    assert!((1..=10).contains(&frames.max().unwrap()));
}
