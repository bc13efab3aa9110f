//! `World::as_seen_by` against the frames that the shooter drew.

use std::sync::{Arc, Mutex};

use tickwire::prelude::*;

use super::range::{Piece, Range};
use super::stage::{MILLISECOND, Setup, Stage};
use crate::support::SECOND;

/// Runs `script` on each tick for 4 s. For each input, returns how far the target that the script
/// names was, as the server rewound it, from where the shooter drew it. One that only one of them
/// has is infinitely far.
fn misses(
    stage: &mut Stage,
    mut script: impl FnMut(u64, &mut World<Range>) -> Vec<NetId> + Send + 'static,
) -> Vec<f32> {
    let (player, mut ticks) = (stage.shooter.player, 0);
    let rewound = Arc::new(Mutex::new(Vec::new()));
    let log = rewound.clone();
    stage.each_tick(move |world| {
        ticks += 1;
        let targets = script(ticks, world).into_iter();
        let seen = targets.filter_map(|id| Some(world.as_seen_by(player, id)?.at()));
        let view = world.player(player).unwrap().view_time();
        log.lock().unwrap().push((view, seen.collect::<Vec<_>>()));
    });
    stage.sim.run_for(4 * SECOND);

    let (frames, rewound) = (stage.shooter.frames(), rewound.lock().unwrap());
    let misses = rewound.iter().skip(60).filter_map(|(view, seen)| {
        let is_viewed = |render: tickwire::game::TickTime| {
            view.is_some_and(|view| view.tick() == render.tick() && view.since(render).abs() < 0.04)
        };
        let frame = frames.iter().find(|it| it.render.is_some_and(is_viewed))?;
        let drawn = frame.drawn.iter().map(|one| one.state.at());
        let drawn: Vec<_> = drawn.filter(|at| (5.0..50.0).contains(&at[1])).collect();
        Some(match (&drawn[..], &seen[..]) {
            ([], []) => 0.0,
            ([drawn], [seen]) => (drawn[0] - seen[0]).hypot(drawn[1] - seen[1]),
            _ => f32::INFINITY,
        })
    });
    let misses: Vec<_> = misses.collect();
    assert!(misses.len() > 30, "{} inputs", misses.len());
    misses
}

fn worst(misses: &[f32]) -> f32 {
    misses.iter().copied().fold(0.0, f32::max)
}

/// Teleports the target by 90 m on every thirteenth tick.
fn respawn(target: NetId) -> impl FnMut(u64, &mut World<Range>) -> Vec<NetId> {
    move |tick, world| {
        if tick % 13 == 0 {
            let x = (tick % 2 * 90) as f32;
            *world.teleport(target).unwrap() = Piece::body([x, 10.0], [3.0, 0.0]);
        }
        vec![target]
    }
}

/// Turns the target round on every seventh tick, so that no two snapshots are on a line with it.
fn dodge(target: NetId) -> impl FnMut(u64, &mut World<Range>) -> Vec<NetId> {
    move |tick, world| {
        if let (0, Some(Piece::Body(body))) = (tick % 7, world.entity_mut(target)) {
            body.velocity[0] *= -1.0;
        }
        vec![target]
    }
}

#[test]
fn a_target_that_respawns_is_rewound_to_where_it_was_drawn() {
    for classic in [false, true] {
        let mut stage = Setup::new(0, classic).start();
        let target = stage.world().spawn(Piece::body([0.0, 10.0], [0.0; 2]));
        let misses = misses(&mut stage, respawn(target));
        assert!(worst(&misses) < 0.02, "{classic}: {misses:?}");
    }
}

#[test]
fn a_target_that_respawns_is_rewound_to_where_it_was_drawn_at_any_speed() {
    for speed in [0.5, 4.0] {
        let mut stage = Setup::new(0, false).start();
        stage.world().set_speed(speed).unwrap();
        let target = stage.world().spawn(Piece::body([0.0, 10.0], [0.0; 2]));
        stage.sim.run_for(2 * SECOND);
        let misses = misses(&mut stage, respawn(target));
        assert!(worst(&misses) < 0.02, "{speed}: {misses:?}");
    }
}

#[test]
fn a_target_that_dodges_between_snapshots_is_rewound_to_where_it_was_drawn() {
    for classic in [false, true] {
        let mut stage = Setup::new(0, classic).start();
        let target = stage.world().spawn(Piece::body([0.0, 10.0], [9.0, 0.0]));
        let misses = misses(&mut stage, dodge(target));
        assert!(worst(&misses) < 0.02, "{classic}: {misses:?}");
    }
}

#[test]
fn a_target_that_comes_and_goes_is_there_for_as_long_as_it_was_drawn() {
    for classic in [false, true] {
        let mut stage = Setup::new(0, classic).start();
        let mut targets = Vec::new();
        let misses = misses(&mut stage, move |tick, world| {
            match tick % 27 {
                1 => targets.push(world.spawn(Piece::body([0.0, 10.0], [9.0, 0.0]))),
                19 => drop(world.despawn(*targets.last().unwrap())),
                _ => {}
            }
            targets.clone()
        });
        assert!(worst(&misses) < 0.02, "{classic}: {misses:?}");
    }
}

#[test]
fn snapshots_that_the_shooter_did_not_get_are_not_rewound_to() {
    for budgeted in [false, true] {
        let mut setup = Setup::new(0, false);
        if budgeted {
            setup.server = |config| {
                config.world.interest_radius = f32::INFINITY;
                config.lane_snapshots.budget = 16;
            };
        }
        let mut stage = setup.start();
        // Long enough that the next state is always there, so that nothing drawn is a guess.
        let client = stage.sim.client_mut(stage.shooter.client);
        client.configure_scene(|config| config.min_interpolation_delay = 450 * MILLISECOND);
        if budgeted {
            for nth in 0..6 {
                let velocity = [nth as f32 + 1.37, 0.0];
                stage.world().spawn(Piece::body([0.0, -10.0], velocity));
            }
        } else {
            let lossy = Conditions::from_round_trip(SECOND / 10, MILLISECOND, 0.2);
            let (client, down) = (stage.shooter.client, tickwire::sim::Direction::Down);
            stage.sim.set_one_way(client, down, lossy).unwrap();
        }
        let target = stage.world().spawn(Piece::body([0.0, 10.0], [9.0, 0.0]));
        stage.sim.run_for(5 * SECOND);
        let misses = misses(&mut stage, dodge(target));
        assert!(worst(&misses) < 0.02, "{budgeted}: {misses:?}");
    }
}
