//! Attachment among the members of predicted sets.

use tickwire::prelude::*;
use tickwire::sim::Frames;

use super::drawing::{named, parents, stage, strays, top_speed};
use super::harbour::{Orders, Thing, WALK};
use super::stage::{Stage, links};
use crate::support::SECOND;

const SEAT: [f32; 2] = [3.0, 2.0];
const FERRY_SPEED: f32 = 4.0;
const FAR: u8 = 200;

fn ferry(x: f32) -> Thing {
    Thing::at(x, 0.0).driven(FERRY_SPEED, 0.0)
}

/// A stage on which the bystander predicts the player.
fn watched(seed: u64, link: Conditions) -> (Stage, NetId) {
    let mut stage = stage(seed, link);
    let body = stage.player.body;
    stage.world().entity_mut(body).unwrap().shared_within = Some(FAR);
    (stage, body)
}

#[track_caller]
fn assert_slower(stage: &Stage, id: NetId, limit: f32) {
    let speeds = stage.viewers().map(|viewer| top_speed(viewer, named(id)));
    assert!(speeds.iter().all(|it| *it < limit), "{speeds:?}");
}

#[test]
fn cargo_stays_in_place_while_it_and_its_ferry_enter_and_leave_the_set() {
    let mut stage = stage(1, links()[1]);
    let ferry = stage.world().spawn(ferry(-14.0).shared(6));
    let cargo = Thing::at(SEAT[0], SEAT[1]).on(ferry).shared(4);
    let cargo = stage.world().spawn(cargo);
    stage.skip(SECOND);
    for expected in [[true; 2], [false; 2]] {
        stage.sim.run_for(5 * SECOND / 2);
        let scene = stage.sim.client(stage.player.client).scene().unwrap();
        assert_eq!(
            [ferry, cargo].map(|id| scene.predicted(id).is_some()),
            expected
        );
    }
    assert!(strays(&stage.player, cargo, (ferry, SEAT)) < 0.01);
    assert_slower(&stage, cargo, 1.6 * FERRY_SPEED);
}

#[test]
fn a_player_whose_boarding_a_replay_finds_does_not_jump() {
    for (seed, link) in [(0, links()[0]), (3, links()[1]), (2, links()[2])] {
        let (mut stage, body) = watched(seed, link);
        let ferry = stage.world().spawn(ferry(-4.0).shared(FAR));
        stage.skip(SECOND);
        stage.order(Orders {
            board: Some(Some(ferry)).into(),
            ..Orders::default()
        });
        stage.sim.run_for(3 * SECOND / 2);
        assert_eq!(parents(&stage.bystander, body), [None, Some(ferry)]);
        assert_slower(&stage, body, 2.0 * FERRY_SPEED);
    }
}

#[test]
fn a_ball_that_a_replay_has_picked_up_is_as_smooth_as_its_carrier() {
    for link in links() {
        let (mut stage, body) = watched(3, link);
        let ball = stage.world().spawn(Thing {
            finder: Some(body),
            ..Thing::at(1.4, 0.0).shared(FAR)
        });
        stage.skip(SECOND);
        stage.walk([1.0, 0.0]);
        stage.sim.run_for(3 * SECOND / 2);
        assert_eq!(parents(&stage.bystander, ball), [None, Some(body)]);
        assert_slower(&stage, ball, 1.2 * top_speed(&stage.bystander, named(body)));
    }
}

#[test]
fn a_member_that_boards_in_a_frame_of_several_ticks_does_not_jump() {
    let mut stage = stage(1, links()[0]);
    let frame = SECOND / 20;
    for client in stage.viewers().map(|viewer| viewer.client) {
        stage
            .sim
            .set_frames(client, Frames::repeating([frame]))
            .unwrap();
    }
    // It sails across the darts' path, and is drawn behind where their steps find it.
    let ferry = Thing {
        facing: std::f32::consts::FRAC_PI_2,
        ..Thing::default().sailing(FERRY_SPEED, 0.0)
    };
    let ferry = stage.world().spawn(ferry);
    // One for each tick of a frame.
    let darts = [120, 121, 122].map(|ticks| {
        stage.world().spawn(Thing {
            target: Some((ferry, ticks)),
            ..Thing::default().shared(FAR)
        })
    });
    stage.skip(3 * SECOND / 2);
    stage.sim.run_for(SECOND);
    for dart in darts {
        let frames = stage.player.frames();
        let mut drawn = frames.iter().filter_map(|frame| frame.get(dart));
        let first = drawn.find(|it| it.parent.is_some()).unwrap();
        assert!(first.state.at[1].abs() < 0.01, "{first:?}");
    }
}

#[test]
fn what_a_predicted_parent_leaves_behind_does_not_jump() {
    for link in links() {
        let mut stage = stage(1, link);
        stage.walk([FERRY_SPEED / WALK, 0.0]);
        let parents = [
            stage.player.body,
            stage.world().spawn(ferry(-4.0).shared(FAR)),
        ];
        let cargo = parents.map(|id| stage.world().spawn(Thing::at(SEAT[0], SEAT[1]).on(id)));
        stage.skip(3 * SECOND / 2);
        stage.sim.run_for(SECOND / 5);
        for parent in parents {
            stage.world().despawn(parent);
        }
        stage.sim.run_for(3 * SECOND / 2);
        for id in cargo {
            assert_slower(&stage, id, 1.6 * FERRY_SPEED);
        }
    }
}
