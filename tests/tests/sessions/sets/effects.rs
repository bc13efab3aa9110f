//! Each effect is told once, and one that was mispredicted is taken back.

use tickwire::prelude::*;

use super::rink::{Disc, Rule, Skater, Sound, Stage, Stick, TICK, clean};
use crate::support::SECOND;

/// How many sounds a player has had as effects, as cancellations and as the server's events.
fn heard(skater: &Skater) -> [usize; 3] {
    let events = skater.events.take();
    let count = |kind: fn(&SceneEvent<Sound>) -> bool| events.iter().filter(|it| kind(it)).count();
    [
        count(|event| matches!(event, SceneEvent::Effect(_))),
        count(|event| matches!(event, SceneEvent::EffectCancelled(_))),
        count(|event| matches!(event, SceneEvent::Event(_))),
    ]
}

fn shout() -> Stick {
    Stick {
        shout: true.into(),
        ..Stick::default()
    }
}

fn told_once<const EXTERNAL: bool>() {
    let mut stage = Stage::<EXTERNAL>::new(|_| {});
    let skater = stage.join(clean());
    for _ in 0..10 {
        stage.hold(&skater, shout());
        for _ in 0..20 {
            // Each shove makes a rollback, which changes the number in the shout.
            stage.world().entity_mut(skater.body).unwrap().at[0] += 0.01;
            stage.sim.run_for(TICK);
        }
    }
    stage.sim.run_for(SECOND);
    assert!(stage.stats(&skater).rollbacks > 40);
    assert_eq!(heard(&skater), [10, 0, 0]);
}

#[test]
fn a_replay_that_changes_an_effect_does_not_repeat_it() {
    told_once::<false>();
    told_once::<true>();
}

#[test]
fn an_effect_that_a_rollback_takes_away_is_cancelled() {
    let mut stage = Stage::<false>::new(|_| {});
    let skater = stage.join(clean());
    stage.world().entity_mut(skater.body).unwrap().is_mute = true;
    stage.sim.run_for(2 * TICK);
    stage.hold(&skater, shout());
    stage.sim.run_for(SECOND);
    let events = skater.events.take();
    let [
        SceneEvent::Effect(made),
        SceneEvent::EffectCancelled(cancelled),
    ] = &events[..]
    else {
        panic!("{events:?}");
    };
    assert_eq!(made, cancelled);
}

#[test]
fn a_replay_that_changes_an_effects_kind_cancels_it_and_tells_the_new_one() {
    for (moved_to, expected) in [(-50.0, [1, 0, 0]), (-150.0, [2, 1, 0])] {
        let mut stage = Stage::<false>::new(|_| {});
        let skater = stage.join(clean());
        stage.world().entity_mut(skater.body).unwrap().at[0] = moved_to;
        stage.sim.run_for(2 * TICK);
        stage.hold(&skater, shout());
        stage.sim.run_for(SECOND);
        assert_eq!(heard(&skater), expected);
    }
}

#[test]
fn a_members_effect_is_predicted_in_place_of_the_servers_event() {
    let mut stage = Stage::<false>::new(|_| {});
    stage.world().spawn(Disc::new([6.0, 0.0], Rule::Near));
    let [kicker, far_off] = [(); 2].map(|()| stage.join(clean()));
    heard(&kicker);
    stage.hold(&kicker, Stick::along(1.0));
    stage.sim.run_for(3 * SECOND);
    assert_eq!([heard(&kicker), heard(&far_off)], [[1, 0, 0], [0, 0, 1]]);
}

#[test]
fn a_members_effect_that_the_server_does_not_make_is_cancelled() {
    let mut stage = Stage::<false>::new(|_| {});
    let ball = stage.world().spawn(Disc::new([6.0, 0.0], Rule::Always));
    let skater = stage.join(clean());
    stage.hold(&skater, Stick::along(1.0));
    stage.ticks_until(&skater, |_| !skater.events.borrow().is_empty());
    stage.world().teleport(ball).unwrap().at[1] = 5.0;
    stage.sim.run_for(SECOND);
    assert_eq!(heard(&skater), [1, 1, 0]);
}

#[test]
fn another_players_effect_is_heard_once_whether_or_not_its_input_came_in_time() {
    let mut stage = Stage::<false>::new(|_| {});
    let [skater, other] = [(); 2].map(|()| stage.join(clean()));
    for _ in 0..24 {
        stage.hold(&other, shout());
        stage.sim.run_for(31 * TICK);
    }
    assert_eq!(heard(&skater), [24, 0, 0]);
}
