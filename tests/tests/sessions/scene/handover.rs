//! An entity that changes hands, or changes its kind, while it moves.

use tickwire::prelude::*;

use super::range::Piece;
use super::stage::{MILLISECOND, Setup, paces};
use crate::support::SECOND;

const SPEED: f32 = 20.0;

#[test]
fn a_vehicle_that_changes_hands_never_jumps_or_reverses() {
    for (seed, round_trip, drive) in [(0, 100, 1500), (1, 100, 150), (2, 20, 1500), (3, 600, 3000)]
    {
        let mut setup = Setup::new(seed, false);
        setup.link = Conditions::from_round_trip(round_trip * MILLISECOND, MILLISECOND, 0.0);
        setup.server = |config| config.world.interest_radius = 1e6;
        let mut stage = setup.start();
        let vehicle = stage.world().spawn(Piece::body([0.0; 2], [SPEED, 0.0]));
        stage.sim.run_for(SECOND);
        let (driver, next) = (stage.shooter.player, stage.bystander.player);
        for player in [driver, next] {
            stage.world().give_control(player, vehicle).unwrap();
            stage.sim.run_for(drive * MILLISECOND);
        }
        stage.world().release_control(vehicle).unwrap();
        stage.sim.run_for(3 * SECOND);
        for viewer in [&stage.shooter, &stage.bystander] {
            let (slowest, fastest) = paces(&viewer.path(vehicle)[20..], SPEED);
            assert!(
                slowest > 0.3 && fastest < 1.7,
                "{seed}: {slowest} {fastest}"
            );
        }
        let [one, other] = [&stage.shooter, &stage.bystander].map(|it| it.path(vehicle).pop());
        assert!((one.unwrap()[0] - other.unwrap()[0]).abs() < 0.5);
    }
}

#[test]
fn a_vehicle_that_brakes_when_it_is_let_go_does_not_reverse() {
    let mut stage = Setup::new(0, false).start();
    let driver = stage.shooter.player;
    let vehicle = (stage.world()).spawn_for(driver, Piece::body([0.0; 2], [SPEED, 0.0]));
    stage.sim.run_for(SECOND);
    stage.world().release_control(vehicle).unwrap();
    stage.each_tick(move |world| {
        if let Some(Piece::Body(body)) = world.entity_mut(vehicle) {
            body.velocity[0] = (body.velocity[0] - 0.5).max(0.0);
        }
    });
    stage.sim.run_for(2 * SECOND);
    let path = stage.shooter.path(vehicle);
    let (slowest, fastest) = paces(&path[20..], SPEED);
    assert!(slowest > -0.01 && fastest < 1.2, "{slowest} {fastest}");
    let rest = stage.world().entity(vehicle).unwrap().at()[0];
    assert!((path.last().unwrap()[0] - rest).abs() < 0.01);
}

#[test]
fn a_teleport_around_a_change_of_hands_is_one_jump() {
    for (gains, delay) in [true, false]
        .into_iter()
        .flat_map(|it| [-70, 0, 70].map(|ms| (it, ms)))
    {
        let mut stage = Setup::new(0, false).start();
        let driver = stage.shooter.player;
        let vehicle = stage.world().spawn(Piece::body([0.0; 2], [SPEED, 0.0]));
        if !gains {
            stage.world().give_control(driver, vehicle).unwrap();
        }
        stage.sim.run_for(SECOND);
        for teleports in [delay < 0, delay >= 0] {
            let world = stage.world();
            match (teleports, gains) {
                (true, _) => {
                    *world.teleport(vehicle).unwrap() = Piece::body([0.0, 90.0], [SPEED, 0.0])
                }
                (false, true) => world.give_control(driver, vehicle).unwrap(),
                (false, false) => world.release_control(vehicle).unwrap(),
            }
            stage.sim.run_for(i32::unsigned_abs(delay) * MILLISECOND);
        }
        stage.sim.run_for(SECOND);
        let mut lines: Vec<_> = stage.shooter.path(vehicle).iter().map(|at| at[1]).collect();
        lines.dedup();
        assert_eq!(lines, [0.0, 90.0], "{gains} {delay}");
    }
}

#[test]
fn an_entity_that_changes_its_variant_keeps_moving() {
    for (seed, driven) in [(0, false), (1, false), (2, true)] {
        let mut stage = Setup::new(seed, false).start();
        let piece = stage.world().spawn(Piece::body([0.0; 2], [5.0, 0.0]));
        if driven {
            let driver = stage.shooter.player;
            stage.world().give_control(driver, piece).unwrap();
        }
        stage.sim.run_for(SECOND);
        let state = stage.world().entity_mut(piece).unwrap();
        *state = Piece::Glider {
            lift: 0.0,
            drift: [5.0, 1.0],
            at: state.at(),
        };
        stage.sim.run_for(SECOND);
        for viewer in [&stage.shooter, &stage.bystander] {
            let path = &viewer.path(piece)[20..];
            let (slowest, fastest) = paces(path, 5.0);
            assert!(
                slowest > 0.8 && fastest < 1.2,
                "{seed}: {slowest} {fastest}"
            );
            assert!(path.windows(2).all(|it| (it[1][1] - it[0][1]).abs() < 0.03));
        }
    }
}
