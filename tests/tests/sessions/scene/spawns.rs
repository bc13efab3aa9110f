//! The life of a predicted spawn, for the shooter and for a bystander.

use tickwire::prelude::*;
use tickwire::sim::{Direction, Simulation};

use super::range::{Piece, RELOAD, Range, SHOT_SPEED};
use super::stage::{MILLISECOND, Setup, Stage, furthest, paces};
use crate::support::SECOND;

/// Each mode, at each phase of the snapshots.
fn both_modes() -> impl Iterator<Item = (u64, bool)> {
    (0..4).flat_map(|seed| [(seed, false), (seed, true)])
}

fn end_shots_at(stage: &mut Stage, x: f32) {
    stage.each_tick(move |world| {
        let hits =
            |(id, piece): (NetId, &Piece)| (piece.is_shot() && piece.at()[0] >= x).then_some(id);
        for id in world.entities().filter_map(hits).collect::<Vec<_>>() {
            world.despawn(id);
        }
    });
}

fn expired(stage: &Stage) -> usize {
    let is_expiry = |event: &SceneEvent<()>| matches!(event, SceneEvent::SpawnExpired(_));
    stage.shooter.events().into_iter().filter(is_expiry).count()
}

#[test]
fn a_held_trigger_draws_each_shot_once_across_an_outage() {
    for (seed, classic) in both_modes() {
        let mut stage = Setup::new(seed, classic).start();
        stage.set_trigger(true);
        stage.outage(100 * MILLISECOND);
        stage.sim.run_for(1330 * MILLISECOND);
        // Half a reload after a shot, so that no last one is in doubt.
        let client = stage.shooter.client;
        let is_midway = |sim: &mut Simulation<Range>| {
            let scene = sim.client(client).scene().unwrap();
            let gun = scene.predicted(scene.controlled().next().unwrap());
            matches!(gun, Some(Piece::Body(gun)) if gun.reload == 5)
        };
        assert!(stage.sim.run_until(SECOND, is_midway));
        stage.set_trigger(false);
        stage.sim.run_for(3 * SECOND);
        let shots = stage.shooter.shots();
        assert_eq!(shots.len(), stage.fired(), "{seed} {classic}");
        assert_eq!(expired(&stage), 0, "{seed} {classic}");
        for shot in shots {
            let (slowest, fastest) = paces(&shot, SHOT_SPEED);
            assert!(slowest >= -0.05 && fastest < 1.3, "{slowest} {fastest}");
        }
    }
}

/// Holds the trigger for three shots at a time. Returns the shots fired, drawn and expired.
fn bursts(seed: u64, count: usize) -> [usize; 3] {
    let mut setup = Setup::new(seed, false);
    (setup.link, setup.wall) = (Conditions::mobile(), 15.2);
    let mut stage = setup.start();
    for _ in 0..count {
        stage.set_trigger(true);
        stage.sim.run_for(420 * MILLISECOND);
        stage.set_trigger(false);
        stage.sim.run_for(330 * MILLISECOND);
    }
    stage.sim.run_for(2 * SECOND);
    [stage.fired(), stage.shooter.shots().len(), expired(&stage)]
}

#[test]
fn bursts_on_a_mobile_link_draw_as_many_shots_as_were_fired() {
    assert_eq!(bursts(1, 20), [60, 60, 0]);
}

#[test]
#[ignore = "prints figures for docs/performance.md"]
fn figures_of_shots() {
    println!("fired, drawn and expired on mobile: {:?}", bursts(1, 500));
    let down = |trigger| {
        let mut stage = Setup::new(0, false).start();
        stage.set_trigger(trigger);
        stage.sim.reset_measurements();
        stage.sim.run_for(20 * SECOND);
        [&stage.shooter, &stage.bystander]
            .map(|it| stage.sim.measurements(it.client).down_bytes_per_second)
    };
    let (firing, idle) = (down(true), down(false));
    let per_shot = [0, 1].map(|nth| (firing[nth] - idle[nth]) * f64::from(RELOAD) / 60.0);
    println!("bytes for a shot, to the shooter and to a bystander: {per_shot:.1?}");
}

/// Fires while nothing that the shooter sends gets through, for this many milliseconds.
fn fire_unheard(stage: &mut Stage, outage: u32) {
    let (client, link) = (stage.shooter.client, Setup::new(0, false).link);
    let mut cut = link;
    cut.blackout = true;
    stage.sim.set_one_way(client, Direction::Up, cut).unwrap();
    stage.fire();
    stage.sim.run_for(outage * MILLISECOND);
    stage.sim.set_conditions(client, link).unwrap();
    stage.sim.run_for(3 * SECOND);
}

#[test]
fn a_press_that_acts_late_is_drawn_once() {
    for (seed, classic) in both_modes() {
        let mut stage = Setup::new(seed, classic).start();
        fire_unheard(&mut stage, [220, 220, 700, 1300][seed as usize]);
        let shots = stage.shooter.shots();
        assert_eq!((stage.fired(), shots.len()), (1, 1), "{seed} {classic}");
        assert_eq!(expired(&stage), 0, "{seed} {classic}");
        assert!(paces(&shots[0], SHOT_SPEED).0 >= -0.05);
    }
}

#[test]
fn a_late_shot_is_waited_for_as_long_in_fast_forward() {
    let mut stage = Setup::new(0, false).start();
    stage.world().set_speed(4.0).unwrap();
    stage.sim.run_for(SECOND);
    fire_unheard(&mut stage, 1100);
    assert_eq!((stage.fired(), expired(&stage)), (1, 0));
    assert!(paces(&stage.shooter.shots()[0], SHOT_SPEED).0 >= -0.05);
}

#[test]
fn the_shot_of_a_dropped_press_expires() {
    let mut stage = Setup::new(0, false).start();
    fire_unheard(&mut stage, 2000);
    let drawn = [&stage.shooter, &stage.bystander].map(|it| it.shots().len());
    assert_eq!((stage.fired(), expired(&stage), drawn), (0, 1, [1, 0]));
}

#[test]
fn a_shot_outlasts_a_pause() {
    let mut stage = Setup::new(0, false).start();
    stage.fire();
    stage.sim.run_for(10 * MILLISECOND);
    stage.world().pause();
    stage.sim.run_for(4 * SECOND);
    stage.world().resume();
    stage.sim.run_for(2 * SECOND);
    let shots = stage.shooter.shots();
    assert_eq!((stage.fired(), expired(&stage), shots.len()), (1, 0, 1));
    assert!(furthest(&shots[0]) > 39.0);
}

#[test]
fn a_shot_that_the_rules_end_is_gone_once_the_shooter_can_know() {
    for (seed, classic) in both_modes() {
        let mut stage = Setup::new(seed, classic).start();
        end_shots_at(&mut stage, 1.0);
        stage.fire();
        stage.sim.run_for(2 * SECOND);
        let shots = stage.shooter.shots();
        assert_eq!(shots.len(), 1, "{seed} {classic}");
        assert!(furthest(&shots[0]) < 9.0, "{}", furthest(&shots[0]));
        assert!(paces(&shots[0], SHOT_SPEED).0 >= 0.0);
        if !classic {
            let ended = stage.shooter.frames().into_iter().flat_map(|it| it.ended);
            let ended: Vec<_> = ended.map(|shot| shot.at()).collect();
            assert_eq!(ended, [[1.0, 0.0]], "{seed}");
        }
    }
}

#[test]
fn a_shot_that_is_handed_over_stops_where_the_rules_end_it() {
    for seed in 0..4 {
        let mut stage = Setup::new(seed, false).start();
        end_shots_at(&mut stage, 20.0);
        stage.fire();
        stage.sim.run_for(2 * SECOND);
        let end = furthest(&stage.shooter.shots()[0]);
        assert!((19.7..20.01).contains(&end), "{seed}: {end}");
    }
}

#[test]
fn a_denied_shot_goes_after_a_round_trip_and_takes_no_other_with_it() {
    for (seed, classic) in both_modes() {
        let mut stage = Setup::new(seed, classic).start();
        let (gun, mut ticks) = (stage.shooter.body, 0);
        stage.each_tick(move |world| {
            ticks += 1;
            if let Some(Piece::Body(gun)) = world.entity_mut(gun) {
                gun.jammed = (2..20).contains(&ticks);
            }
        });
        stage.fire();
        stage.sim.run_for(600 * MILLISECOND);
        stage.fire();
        stage.sim.run_for(3 * SECOND);
        let reach: Vec<_> = stage
            .shooter
            .shots()
            .iter()
            .map(|it| furthest(it))
            .collect();
        assert_eq!((stage.fired(), expired(&stage), reach.len()), (1, 1, 2));
        assert!(reach[0] < 9.0 && reach[1] > 38.0, "{reach:?}");
    }
}

#[test]
fn a_shot_that_was_not_predicted_is_drawn_once() {
    for (seed, classic) in both_modes() {
        let mut stage = Setup::new(seed, classic).start();
        let gun = stage.shooter.body;
        for jammed in [true, false] {
            stage.sim.run_for(SECOND);
            if let Some(Piece::Body(gun)) = stage.world().entity_mut(gun) {
                gun.jammed = jammed;
            }
        }
        stage.fire();
        stage.sim.run_for(3 * SECOND);
        assert_eq!((stage.fired(), stage.shooter.shots().len()), (1, 1));
    }
}

#[test]
fn each_gun_keeps_its_own_shots() {
    for seed in 0..4 {
        let mut stage = Setup::new(seed, false).start();
        let (player, first) = (stage.shooter.player, stage.shooter.body);
        let second = Piece::body([0.0, 40.0], [0.0; 2]);
        stage.world().spawn_for(player, second);
        stage.sim.run_for(SECOND);
        stage.fire();
        stage.sim.run_for(20 * MILLISECOND);
        stage.world().despawn(first);
        stage.sim.run_for(2 * SECOND);
        let shots = stage.shooter.shots();
        assert_eq!((stage.fired(), shots.len()), (1, 2));
        for shot in shots {
            assert!(shot.iter().all(|at| at[1] == shot[0][1]), "{seed}");
            assert_eq!(furthest(&shot) > 38.0, shot[0][1] == 40.0);
        }
    }
}

#[test]
fn a_bystander_sees_a_shot_leave_the_muzzle_and_end_at_the_wall() {
    for (seed, wall) in (0..4).flat_map(|seed| [0.7, 3.2, 20.2].map(|wall| (seed, wall))) {
        let mut setup = Setup::new(seed, false);
        setup.wall = wall;
        let mut stage = setup.start();
        stage.fire();
        stage.sim.run_for(2 * SECOND);
        let shots = stage.bystander.shots();
        assert_eq!(shots.len(), 1, "{seed} {wall}");
        assert_eq!(shots[0][0], [0.0; 2], "{seed} {wall}");
        let end = furthest(&shots[0]);
        assert!((wall - 0.25..wall + 0.01).contains(&end), "{seed}: {end}");
        assert!(paces(&shots[0], SHOT_SPEED).0 >= 0.0);
        let ended = stage.bystander.frames().into_iter().flat_map(|it| it.ended);
        let ended: Vec<_> = ended.map(|shot| shot.at()).collect();
        assert!(matches!(ended[..], [[x, _]] if (x - wall).abs() < 0.01));
    }
}

#[test]
fn in_classic_mode_a_shot_ends_short_of_the_wall_and_never_behind_it() {
    for seed in 0..4 {
        let mut stage = Setup::new(seed, true).start();
        stage.fire();
        stage.sim.run_for(2 * SECOND);
        let end = furthest(&stage.bystander.shots()[0]);
        assert!((38.0..40.21).contains(&end), "{seed}: {end}");
    }
}

#[test]
fn a_shot_that_the_rules_fly_ends_where_it_ended() {
    for seed in 0..4 {
        let mut stage = Setup::new(seed, false).start();
        let missile = (stage.world()).spawn(Piece::body([0.0; 2], [SHOT_SPEED, 0.0]));
        stage.each_tick(move |world| {
            if world.entity(missile).is_some_and(|it| it.at()[0] > 19.9) {
                world.despawn(missile);
            }
        });
        stage.sim.run_for(2 * SECOND);
        let end = furthest(&stage.bystander.path(missile));
        assert!((19.7..20.01).contains(&end), "{seed}: {end}");
    }
}
