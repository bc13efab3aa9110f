//! Other players in a set, and the input delay that spares guesses about them.

use std::time::Duration;

use tickwire::predict::{InputDelay, InputLatch};
use tickwire::prelude::*;
use tickwire::replica::{Team, Visibility};

use super::engine::Used;
use super::rink::{Disc, Rink, Rule, Skater, Stage, Stick, TICK, clean};
use crate::support::SECOND;

/// The inputs of `other` that `skater` steps with in the next second.
fn inputs_of(stage: &mut Stage<true>, skater: &Skater, other: &Skater) -> Vec<Used> {
    stage.sim.run_for(SECOND);
    skater.engine.borrow_mut().inputs.clear();
    stage.sim.run_for(SECOND);
    let all = std::mem::take(&mut skater.engine.borrow_mut().inputs);
    all.into_iter()
        .filter(|used| used.id == other.body)
        .collect()
}

#[test]
fn an_input_reaches_those_who_see_its_entity_less_the_fields_that_are_kept_back() {
    let mut stage = Stage::<true>::new(|_| {});
    let [runner, ally, rival, blind] = [(); 4].map(|()| stage.join(clean()));
    for (skater, team) in [(&runner, 1), (&ally, 1), (&rival, 2), (&blind, 1)] {
        stage
            .world()
            .set_team(skater.player, Some(Team(team)))
            .unwrap();
    }
    stage
        .world()
        .set_visibility_for(blind.player, runner.body, Visibility::Never)
        .unwrap();
    // In disguise, which must not give its calls away.
    (stage.world().set_entity_team(runner.body, Some(Team(2)))).unwrap();
    stage.hold(
        &runner,
        Stick {
            secret: 7,
            call: 9,
            ..Stick::along(1.0)
        },
    );
    for (skater, fields) in [(&runner, (7, 9)), (&ally, (0, 9)), (&rival, (0, 0))] {
        let inputs = inputs_of(&mut stage, skater, &runner);
        assert!(inputs.len() >= 59);
        for Used { stick, .. } in inputs {
            assert_eq!((stick.run[0], (stick.secret, stick.call)), (1.0, fields));
        }
    }
    assert!(inputs_of(&mut stage, &blind, &runner).is_empty());
}

#[test]
fn inputs_that_wait_at_the_server_are_passed_on_and_later_ones_decay() {
    let mut stage = Stage::<true>::new(|_| {});
    let [skater, runner] = [(); 2].map(|()| stage.join(clean()));
    stage.hold(
        &runner,
        Stick {
            run: [0.0, 1.0],
            ..Stick::default()
        },
    );
    let inputs = inputs_of(&mut stage, &skater, &runner);
    // Every tick that is stepped is after a snapshot, so a known input had not been used yet.
    assert!(inputs.iter().any(|used| used.age == 0));
    assert!(inputs.iter().any(|used| used.age > 4));
    for Used { stick, age, .. } in inputs {
        assert!((stick.run[1] - (1.0 - age as f32 / 60.0)).abs() < 1e-5);
    }
}

#[test]
fn a_player_who_keeps_its_course_is_drawn_ahead_with_no_rollback() {
    let mut stage = Stage::<false>::new(|_| {});
    let [skater, runner] = [(); 2].map(|()| stage.join(clean()));
    stage.hold(&runner, Stick::along(1.0));
    stage.sim.run_for(SECOND);
    let before = stage.stats(&skater);
    stage.sim.run_for(3 * SECOND);
    assert_eq!(stage.stats(&skater).since(&before).rollbacks, 0);
    let on_server = stage.world().entity(runner.body).unwrap().at[0];
    assert!(stage.drawn(&skater, runner.body).at[0] > on_server);
}

#[test]
fn a_field_of_a_member_is_corrected_only_for_those_who_are_sent_it() {
    let mut stage = Stage::<false>::new(|_| {});
    let [skater, runner] = [(); 2].map(|()| stage.join(clean()));
    stage
        .world()
        .set_team(runner.player, Some(Team(1)))
        .unwrap();
    stage.hold(&runner, Stick::along(1.0));
    for (team, strides, is_sent) in [(2, 1000, false), (1, 2000, true), (2, 3000, false)] {
        stage
            .world()
            .set_team(skater.player, Some(Team(team)))
            .unwrap();
        stage.sim.run_for(SECOND / 2);
        let before = stage.stats(&skater);
        stage.world().entity_mut(runner.body).unwrap().strides = strides;
        stage.sim.run_for(SECOND / 2);
        let rollbacks = stage.stats(&skater).since(&before).rollbacks;
        let thousands = stage.drawn(&skater, runner.body).strides / 1000;
        assert_eq!(
            (rollbacks, thousands),
            if is_sent { (1, 2) } else { (0, 0) }
        );
    }
}

#[test]
fn the_inputs_of_a_player_whose_kick_waits_are_not_passed_on() {
    let mut stage = Stage::<true>::new(|_| {});
    let [skater, runner] = [(); 2].map(|()| stage.join(clean()));
    stage.hold(&runner, Stick::along(1.0));
    stage.sim.client_mut(runner.client).command(&()).unwrap();
    stage.sim.run_for(SECOND / 2);
    stage.world().kick(runner.player, "out").unwrap();
    let inputs = inputs_of(&mut stage, &skater, &runner);
    assert!(inputs.len() >= 59 && inputs.iter().all(|used| used.stick.run == [0.0; 2]));
}

#[test]
fn a_disconnected_player_stands_still_as_on_the_server() {
    let mut stage = Stage::<false>::new(|_| {});
    let [skater, runner] = [(); 2].map(|()| stage.join(clean()));
    stage.hold(&runner, Stick::along(1.0));
    stage.sim.run_for(SECOND);
    stage.sim.crash_client(runner.client);
    let (server, player) = (stage.server, runner.player);
    let is_held = |world: &World<_>| !world.player(player).unwrap().is_connected();
    assert!(
        stage
            .sim
            .run_until(60 * SECOND, |sim| is_held(sim.server(server).world()))
    );
    // With this velocity, a step that took it for a ball would move it.
    stage.world().entity_mut(runner.body).unwrap().velocity = [3.0, 0.0];
    stage.sim.run_for(SECOND);
    let on_server = stage.world().entity(runner.body).unwrap().at[0];
    assert!(stage.predicts(&skater, runner.body));
    assert!((stage.drawn(&skater, runner.body).at[0] - on_server).abs() < 0.002);
}

/// The ticks until a key shows, and the largest error about a player who keeps turning round.
fn trade(delay: InputDelay, link: Conditions) -> (f32, f32) {
    let mut stage = Stage::<false>::new(|_| {});
    let [skater, runner] = [link, clean()].map(|link| stage.join(link));
    stage
        .sim
        .client_mut(skater.client)
        .configure_scene(|config| config.input_delay = delay);
    stage.sim.run_for(3 * SECOND);
    stage.hold(&skater, Stick::along(1.0));
    let response = stage.ticks_until(&skater, |stage| {
        stage.drawn(&skater, skater.body).at[0] > 0.0
    });
    let (mut error, mut last) = (0f32, 0.0);
    for frame in 0..1440 {
        stage.hold(
            &runner,
            Stick::along(if frame / 61 % 2 == 0 { 1.0 } else { -1.0 }),
        );
        stage.frame(&skater);
        let scene = stage.sim.client(skater.client).scene().unwrap();
        let x = scene.predicted(runner.body).unwrap().at[0];
        error = error.max((x - std::mem::replace(&mut last, x)).abs());
    }
    assert_eq!(stage.stats(&skater).max_correction, 0.0);
    (response, error)
}

#[test]
fn an_input_delay_trades_response_for_smaller_corrections() {
    let (response, error) = trade(InputDelay::None, clean());
    let (later, smaller) = trade(InputDelay::Fixed(5 * TICK), clean());
    assert!(
        response <= 2.0 && (4.0..=6.0).contains(&(later - response)),
        "{response} {later}"
    );
    assert!(smaller < 0.7 * error, "{smaller} {error}");
}

#[test]
fn an_input_delay_follows_the_round_trip_up_to_its_limit_and_the_lead() {
    let link = |ms| Conditions::from_round_trip(Duration::from_millis(ms), Duration::ZERO, 0.0);
    let half = InputDelay::RoundTrip {
        share: 0.5,
        max: 6 * TICK,
    };
    for (delay, ms, ticks) in [
        (half, 100, 3.0..5.5),
        (half, 400, 6.0..8.0),
        (InputDelay::Fixed(SECOND), 50, 3.0..9.0),
    ] {
        let (response, _) = trade(delay, link(ms));
        assert!(
            ticks.contains(&response),
            "{delay:?} at {ms} ms: {response}"
        );
    }
}

#[test]
fn a_local_player_is_predicted_with_its_inputs_and_each_of_its_presses_acts_once() {
    let mut stage = Stage::<true>::new(|_| {});
    let skater = stage.join(clean());
    let host = stage.world().add_local_player("host");
    let mut disc = Disc::new([0.0, 5.0], Rule::Always);
    disc.is_player = true;
    let body = stage.world().spawn_for(host, disc);
    stage.sim.run_for(SECOND);

    let mut latch = InputLatch::<Rink<true>>::default();
    for _ in 0..2 {
        let shout = true.into();
        latch.set(Stick {
            shout,
            ..Stick::along(1.0)
        });
    }
    for _ in 0..120 {
        stage.world().set_local_input(host, latch.take()).unwrap();
        stage.sim.run_for(TICK);
    }
    let used = skater.engine.borrow_mut().inputs.pop_back().unwrap();
    assert_eq!((used.id, used.stick.run), (body, [1.0, 0.0]));
    let events = skater.events.take();
    let shouts = events
        .iter()
        .filter(|it| matches!(it, SceneEvent::Effect(_)));
    assert_eq!(shouts.count(), 2);

    assert!(
        stage
            .world()
            .set_local_input(skater.player, latch.take())
            .is_err()
    );
    stage.world().remove_local_player(host).unwrap();
    stage.sim.run_for(SECOND);
    assert_eq!(stage.sim.client(skater.client).entities().count(), 1);
}
