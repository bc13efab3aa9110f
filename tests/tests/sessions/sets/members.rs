//! Who is in a set, and how it is drawn.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tickwire::delta::View;
use tickwire::prelude::*;

use super::rink::{Disc, Keeper, REACH, Rink, Rule, SPEED, Stage, Stick, clean};
use crate::support::{SECOND, link};

/// The ticks from a touch on screen to the ball's moving there.
fn reaction<const EXTERNAL: bool>(rule: Rule) -> f32 {
    let mut stage = Stage::<EXTERNAL>::new(|_| {});
    let ball = stage.world().spawn(Disc::new([6.0, 0.0], rule));
    let skater = stage.join(clean());
    stage.hold(&skater, Stick::along(1.0));
    stage.ticks_until(&skater, |stage| {
        stage.drawn(&skater, skater.body).at[0] >= 6.0 - REACH
    });
    let ticks = stage.ticks_until(&skater, |stage| stage.drawn(&skater, ball).at[0] > 6.01);
    assert_eq!(stage.stats(&skater).max_correction, 0.0);
    ticks
}

#[test]
fn a_predicted_ball_reacts_at_once_and_another_after_a_round_trip() {
    for rule in [Rule::Always, Rule::Near, Rule::Touching] {
        assert!(reaction::<false>(rule) <= 1.0, "{rule:?}");
        assert!(reaction::<true>(rule) <= 1.0, "{rule:?}");
    }
    assert!(reaction::<true>(Rule::Never) > 8.0);
}

#[test]
fn what_is_right_at_the_declared_precision_is_not_rolled_back() {
    let mut stage = Stage::<false>::new(|_| {});
    for nth in 0..8 {
        let mut disc = Disc::new([0.123_456 * nth as f32, 5.0], Rule::Always);
        disc.velocity = [0.13 * nth as f32, 0.07];
        stage.world().spawn(disc);
    }
    let skater = stage.join(clean());
    stage.hold(&skater, Stick::along(-0.7));
    let before = stage.stats(&skater);
    stage.sim.run_for(10 * SECOND);
    let stats = stage.stats(&skater).since(&before);
    assert!(stats.reconciles > 140);
    assert_eq!((stats.set_size, stats.rollbacks), (9, 0));
}

#[test]
fn an_entity_enters_and_leaves_by_nearness_without_a_jump() {
    let mut stage = Stage::<false>::new(|_| {});
    let skater = stage.join(clean());
    // A player's disc, so that it moves whether or not it is predicted.
    let passer = stage.join(clean());
    *stage.world().teleport(passer.body).unwrap() = Disc::new([-12.0, 2.0], Rule::Near);
    stage.hold(&passer, Stick::along(1.0));
    stage.sim.run_for(SECOND);
    let (mut spells, mut x) = (vec![false], stage.drawn(&skater, passer.body).at[0]);
    while x < 14.0 {
        let before = stage.sim.now();
        stage.frame(&skater);
        let moved = stage.drawn(&skater, passer.body).at[0] - x;
        let pace = moved / (SPEED * (stage.sim.now() - before).as_secs_f32());
        assert!(
            spells.len() == 1 || (0.3..1.7).contains(&pace),
            "{pace} at {x}"
        );
        x += moved;
        spells.push(stage.predicts(&skater, passer.body));
    }
    spells.dedup();
    assert_eq!(spells, [false, true, false]);
}

#[test]
fn touch_passes_along_a_row_up_to_the_cap() {
    for (cap, members) in [(64, 4), (2, 2), (0, 0)] {
        let mut stage = Stage::<false>::new(|config| config.world.max_predicted = cap);
        let row = [9.0, 6.0, 4.5, 3.0, 1.5]
            .map(|x| stage.world().spawn(Disc::new([x, 0.0], Rule::Touching)));
        let skater = stage.join(clean());
        let expected: Vec<_> = (0..5).map(|nth| nth >= 5 - members).collect();
        assert_eq!(row.map(|id| stage.predicts(&skater, id)), expected[..]);
    }
}

#[test]
fn a_spectator_predicts_nothing() {
    let mut stage = Stage::<true>::new(|_| {});
    let ball = stage.world().spawn(Disc::new([6.0, 0.0], Rule::Always));
    let skater = stage.join(clean());
    assert!(stage.predicts(&skater, ball));
    stage.world().despawn(skater.body);
    stage.sim.run_for(SECOND);
    assert!(!stage.predicts(&skater, ball));
    assert_eq!(
        (stage.stats(&skater).set_size, skater.engine.borrow().resets),
        (0, 2)
    );
}

#[test]
fn a_set_is_restored_from_one_tick_when_the_budget_splits_its_snapshots() {
    let truth = Arc::new(Mutex::new(BTreeMap::new()));
    let record = truth.clone();
    let server = ServerBuilder::new(Rink::<true>, Keeper::default())
        .configure(|config| {
            (
                config.lane_snapshots.max_packet,
                config.lane_snapshots.budget,
            ) = (128, 100)
        })
        .inspect(move |world| {
            let states = world
                .entities()
                .map(|(id, it)| ((world.tick(), id), it.clone()));
            record.lock().unwrap().extend(states);
        });
    let mut stage = Stage::of(server);
    let rules = [Rule::Never, Rule::Always].repeat(30).into_iter();
    let discs: Vec<_> = rules
        .map(|rule| stage.world().spawn(Disc::new([0.0, 50.0], rule)))
        .collect();
    let skater = stage.join(clean());
    skater.engine.borrow_mut().restores.clear();
    for turn in 0..200 {
        for (nth, id) in discs.iter().enumerate() {
            let phase = (turn * 7 + nth * nth) as f32;
            stage.world().entity_mut(*id).unwrap().velocity =
                [phase.sin() * 9.0, phase.cos() * 9.0];
        }
        stage.sim.run_for(SECOND / 20);
    }
    let (engine, truth) = (skater.engine.borrow(), truth.lock().unwrap());
    assert!(engine.restores.len() > 140, "{}", engine.restores.len());
    for restore in &engine.restores {
        assert_eq!(restore.members.len(), 31);
        for (id, state, _) in &restore.members {
            let difference = truth[&(restore.tick, *id)].first_difference(state, View::Public);
            assert!(
                difference.is_none(),
                "{id} on {}: {difference:?}",
                restore.tick
            );
        }
    }
    // The others did have to wait.
    let stats = stage.sim.client(skater.client).stats();
    assert!(stats.entity_updates < 45 * stats.snapshots, "{stats:?}");
}

#[test]
fn a_correction_of_a_member_is_smoothed_in_rotation_too() {
    let mut stage = Stage::<false>::new(|_| {});
    let disc = Disc {
        angle: 3.0,
        ..Disc::new([6.0, 0.0], Rule::Always)
    };
    let id = stage.world().spawn(disc);
    let skater = stage.join(link(0.0));
    let disc = stage.world().entity_mut(id).unwrap();
    (disc.at[1], disc.angle) = (0.5, -3.0);
    let mut last = stage.drawn(&skater, id);
    for _ in 0..200 {
        stage.frame(&skater);
        let drawn = stage.drawn(&skater, id);
        assert!((drawn.at[1] - last.at[1]).abs() < 0.05);
        // The short way round is through half a turn.
        assert!(drawn.angle.abs() > 2.99 && (drawn.angle.sin() - last.angle.sin()).abs() < 0.03);
        last = drawn;
    }
    assert!((last.at[1] - 0.5).abs() < 0.001 && (last.angle.sin() - (-3f32).sin()).abs() < 0.001);
}

#[test]
fn a_member_is_not_rewound_for_the_player_who_predicts_it() {
    let mut stage = Stage::<true>::new(|_| {});
    let [member, other] = [Rule::Always, Rule::Never].map(|rule| {
        let velocity = [SPEED, 0.0];
        stage.world().spawn(Disc {
            velocity,
            ..Disc::new([0.0, 5.0], rule)
        })
    });
    let skater = stage.join(clean());
    let world = stage.world();
    let behind =
        |id| world.entity(id).unwrap().at[0] - world.as_seen_by(skater.player, id).unwrap().at[0];
    assert_eq!(behind(member), 0.0);
    assert!(behind(other) > 0.5);
}
