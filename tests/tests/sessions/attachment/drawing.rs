//! Where children are drawn, frame by frame.

use tickwire::prelude::*;

use super::harbour::{DART_SPEED, Orders, Thing, WALK, distance};
use super::stage::{FRAME, Frame, MILLISECOND, Setup, Stage, Viewer, links};
use crate::support::SECOND;

const HAND: [f32; 2] = [0.4, -0.3];
const SEAT: [f32; 2] = [3.0, 2.0];
const FERRY_SPEED: f32 = 4.0;

pub(super) fn stage(seed: u64, link: Conditions) -> Stage {
    let setup = Setup::default();
    Setup {
        seed,
        link,
        ..setup
    }
    .start()
}

/// The furthest that any frame drew `child` from `place` on `parent`.
pub(super) fn strays(viewer: &Viewer, child: NetId, (parent, place): (NetId, [f32; 2])) -> f32 {
    let frames = viewer.frames();
    assert!(frames.len() > 100);
    let strays = frames.iter().map(|frame| {
        let [child, parent] = [child, parent].map(|id| &frame.get(id).unwrap().state);
        distance(child.at, parent.locate(place))
    });
    strays.fold(0.0, f32::max)
}

/// The highest speed at which an entity was drawn from one frame to the next.
pub(super) fn top_speed(viewer: &Viewer, is_it: impl Fn(&Drawn<Thing>) -> bool) -> f32 {
    let frames = viewer.frames();
    let drawn = frames
        .iter()
        .map(|it| it.drawn.values().find(|it| is_it(it)));
    let path: Vec<_> = (drawn.skip_while(Option::is_none))
        .map(|it| it.expect("it is drawn in every frame").state.at)
        .collect();
    assert!(path.len() > 100);
    let steps = path.windows(2).map(|pair| distance(pair[0], pair[1]));
    steps.fold(0.0, f32::max) / FRAME
}

pub(super) fn named(id: NetId) -> impl Fn(&Drawn<Thing>) -> bool {
    move |drawn| drawn.id == DrawnId::Server(id)
}

/// The parents that an entity was drawn on, in turn.
pub(super) fn parents(viewer: &Viewer, id: NetId) -> Vec<Option<NetId>> {
    let frames = viewer.frames();
    let mut parents: Vec<_> = (frames.iter().filter_map(|it| Some(it.get(id)?.parent))).collect();
    parents.dedup();
    parents
}

fn zigzag(stage: &mut Stage) {
    for walk in [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.7, -0.7]].repeat(3) {
        stage.walk(walk);
        stage.sim.run_for(400 * MILLISECOND);
    }
}

#[test]
fn a_carried_item_stays_in_the_hand() {
    for link in links() {
        let mut stage = stage(1, link);
        let (body, item) = (stage.player.body, stage.world().spawn(Thing::at(1.0, 0.0)));
        stage.walk([1.0, 0.0]);
        stage.skip(SECOND);
        stage.world().set_parent(item, Some(body)).unwrap();
        stage.world().entity_mut(item).unwrap().at = HAND;
        stage.skip(3 * SECOND);
        zigzag(&mut stage);
        let strays = stage.viewers().map(|it| strays(it, item, (body, HAND)));
        println!("item, {:.0}% loss: {strays:?} m", link.loss * 100.0);
        assert!(strays.iter().all(|it| *it < 0.01), "{strays:?}");
    }
}

#[test]
fn a_rider_and_what_it_carries_stay_in_place_on_a_turning_ferry() {
    for link in links() {
        let mut stage = stage(2, link);
        let ferry = (stage.world()).spawn(Thing::default().sailing(FERRY_SPEED, 0.5));
        let body = stage.player.body;
        *stage.world().entity_mut(body).unwrap() = Thing::at(SEAT[0], SEAT[1]).on(ferry);
        let item = stage.world().spawn(Thing::at(HAND[0], HAND[1]).on(body));
        stage.skip(3 * SECOND);
        stage.sim.run_for(5 * SECOND);
        let rider = stage.viewers().map(|it| strays(it, body, (ferry, SEAT)));
        let item = stage.viewers().map(|it| strays(it, item, (body, HAND)));
        println!(
            "rider, {:.0}% loss: {rider:?} m, its item {item:?} m",
            link.loss * 100.0
        );
        assert!(rider.iter().chain(&item).all(|it| *it < 0.01));
    }
}

#[test]
fn a_passenger_stays_in_its_seat_in_a_vehicle_that_another_player_drives() {
    for link in links() {
        let mut stage = stage(3, link);
        let (vehicle, passenger) = (stage.player.body, stage.bystander.body);
        *stage.world().entity_mut(passenger).unwrap() = Thing::at(SEAT[0], SEAT[1]).on(vehicle);
        stage.skip(3 * SECOND);
        zigzag(&mut stage);
        let strays = stage
            .viewers()
            .map(|it| strays(it, passenger, (vehicle, SEAT)));
        println!("passenger, {:.0}% loss: {strays:?} m", link.loss * 100.0);
        assert!(strays.iter().all(|it| *it < 0.01), "{strays:?}");
    }
}

#[test]
fn a_classic_client_draws_a_child_in_world_terms_at_render_time() {
    let (classic, setup) = (true, Setup::default());
    let mut stage = Setup { classic, ..setup }.start();
    let body = stage.player.body;
    stage.world().spawn(Thing::at(HAND[0], HAND[1]).on(body));
    stage.walk([1.0, 0.0]);
    stage.skip(2 * SECOND);
    stage.sim.run_for(SECOND);
    let [player, bystander] = stage.viewers().map(|viewer| {
        // A classic client has ids of its own. The item is the one thing off the x axis.
        let frames = viewer.frames();
        let things = || frames.last().unwrap().drawn.values().map(|it| &it.state);
        let item = things().find(|it| it.at[1] != 0.0).unwrap();
        let holder = things()
            .find(|it| it.at[1] == 0.0 && it.at[0] > 1.0)
            .unwrap();
        distance(item.at, holder.locate(HAND))
    });
    println!("item in classic mode: {player} m for the player, {bystander} m for a bystander");
    assert!(player > 0.5 && bystander < 0.01);
}

#[test]
fn walking_on_a_ferry_is_predicted_without_corrections() {
    let mut stage = Setup::default().start();
    let ferry = (stage.world()).spawn(Thing::default().sailing(FERRY_SPEED, 0.5));
    let body = stage.player.body;
    stage.world().set_parent(body, Some(ferry)).unwrap();
    stage.skip(SECOND);
    stage.sim.reset_measurements();
    zigzag(&mut stage);
    let measured = stage.sim.measurements(stage.player.client);
    assert!(measured.reconciles > 50 && measured.predictions > 50);
    assert_eq!(
        (measured.corrections, measured.max_prediction_error),
        (0, 0.0)
    );
}

#[test]
fn picking_up_and_dropping_do_not_jump() {
    for (seed, link) in (0..8).zip(links()[..2].iter().cycle()) {
        let mut stage = stage(seed, *link);
        let (body, item) = (stage.player.body, stage.world().spawn(Thing::at(5.0, 0.0)));
        stage.walk([1.0, 0.0]);
        stage.skip(SECOND);
        for parent in [Some(body), None] {
            stage.world().set_parent(item, parent).unwrap();
            stage.sim.run_for(1500 * MILLISECOND);
        }
        let place = stage.world().entity(item).unwrap().at;
        for viewer in stage.viewers() {
            assert_eq!(parents(viewer, item), [None, Some(body), None]);
            // Without the easing, the player would see it cover a metre in one frame.
            let speed = top_speed(viewer, named(item));
            println!(
                "seed {seed}: an item moved at {:.2} of its holder's speed",
                speed / WALK
            );
            assert!(speed < 2.0 * WALK, "seed {seed}: {speed}");
            let last = viewer.frames().last().unwrap().get(item).unwrap().state.at;
            assert!(distance(last, place) < 0.01);
        }
    }
}

#[test]
fn an_item_that_is_picked_up_on_the_run_soon_reaches_the_hand() {
    for link in links() {
        let mut stage = stage(0, link);
        let (body, item) = (stage.player.body, stage.world().spawn(Thing::at(15.0, 0.0)));
        stage.walk([1.0, 0.0]);
        stage.skip(3 * SECOND);
        stage.world().set_parent(item, Some(body)).unwrap();
        stage.world().entity_mut(item).unwrap().at = HAND;
        stage.sim.run_for(4 * SECOND);
        let seconds = stage.viewers().map(|viewer| {
            let is_on_its_way = |frame: &&Frame| {
                let [item, holder] = [item, body].map(|id| frame.get(id).unwrap());
                item.parent.is_some() && distance(item.state.at, holder.state.locate(HAND)) > 0.01
            };
            assert_eq!(parents(viewer, item), [None, Some(body)]);
            viewer.frames().iter().filter(is_on_its_way).count() as f32 * FRAME
        });
        println!("to the hand, {:.0}% loss: {seconds:?} s", link.loss * 100.0);
        let limit = if link.loss < 0.1 { 0.6 } else { 2.0 };
        assert!(seconds.iter().all(|it| *it < limit), "{seconds:?}");
    }
}

#[test]
fn stepping_on_and_off_a_ferry_is_predicted_and_does_not_jump() {
    for (seed, link) in (0..8).zip(links()[..2].iter().cycle()) {
        let mut stage = stage(seed, *link);
        let ferry = (stage.world()).spawn(Thing::at(0.0, 1.0).sailing(FERRY_SPEED, 0.0));
        let (body, walk) = (stage.player.body, [1.0, 0.0]);
        stage.walk(walk);
        stage.skip(SECOND);
        for parent in [Some(ferry), None] {
            let (board, orders) = (Some(parent).into(), Orders::default());
            stage.order(Orders {
                walk,
                board,
                ..orders
            });
            stage.sim.run_for(50 * MILLISECOND);
            assert_eq!(parents(&stage.player, body).last(), Some(&parent));
            stage.sim.run_for(1500 * MILLISECOND);
        }
        for viewer in stage.viewers() {
            assert_eq!(parents(viewer, body), [None, Some(ferry), None]);
            let speed = top_speed(viewer, named(body));
            println!(
                "seed {seed}: a rider moved at {:.2} of its top speed",
                speed / (WALK + FERRY_SPEED)
            );
            assert!(speed < 2.0 * (WALK + FERRY_SPEED), "seed {seed}: {speed}");
        }
    }
}

#[test]
fn a_walker_keeps_its_pace_as_it_steps_onto_something_that_stands_still() {
    for seed in 0..4 {
        let mut stage = stage(seed, links()[0]);
        let pier = stage.world().spawn(Thing::at(20.0, 3.0));
        let (body, walk) = (stage.player.body, [1.0, 0.0]);
        stage.walk(walk);
        stage.skip(SECOND);
        let (board, orders) = (Some(Some(pier)).into(), Orders::default());
        stage.order(Orders {
            walk,
            board,
            ..orders
        });
        stage.sim.run_for(SECOND);
        for viewer in stage.viewers() {
            assert_eq!(parents(viewer, body), [None, Some(pier)]);
            for pair in viewer.frames().windows(2) {
                let [from, to] = [0, 1].map(|nth| pair[nth].get(body).unwrap().state.at[0]);
                let pace = (to - from) / (WALK * FRAME);
                assert!((0.8..1.2).contains(&pace), "seed {seed}: {pace}");
            }
        }
    }
}

#[test]
fn changing_parents_on_a_bad_link_does_not_jump() {
    for seed in 0..4 {
        let mut stage = stage(seed, links()[2]);
        let ferries = [0.0, 2.0].map(|y| Thing::at(0.0, y).sailing(FERRY_SPEED, 0.0));
        let [one, other] = ferries.map(|ferry| stage.world().spawn(ferry));
        let item = stage.world().spawn(Thing::default().on(one));
        stage.skip(3 * SECOND);
        for parent in [Some(other), None, Some(one), Some(other), None].repeat(2) {
            stage.world().set_parent(item, parent).unwrap();
            stage.sim.run_for(700 * MILLISECOND);
        }
        for viewer in stage.viewers() {
            let ferries = [one, other].map(|id| top_speed(viewer, named(id)));
            let (speed, ferry) = (top_speed(viewer, named(item)), ferries[0].max(ferries[1]));
            println!("seed {seed}: the item moved at {speed} m/s, the ferries at {ferry}");
            assert!(
                speed < ferry + FERRY_SPEED,
                "seed {seed}: {speed} vs {ferry}"
            );
        }
    }
}

#[test]
fn taking_the_helm_and_leaving_it_do_not_jump() {
    for seed in 0..4 {
        let mut stage = stage(seed, links()[1]);
        let (player, body) = (stage.player.id, stage.player.body);
        let boat = stage.world().spawn(Thing::at(5.0, 1.0));
        stage.walk([1.0, 0.0]);
        stage.skip(SECOND);
        for (parent, from, to) in [(Some(boat), body, boat), (None, boat, body)] {
            let world = stage.world();
            world.set_parent(body, parent).unwrap();
            world.release_control(from).unwrap();
            world.give_control(player, to).unwrap();
            stage.sim.run_for(2 * SECOND);
        }
        for viewer in stage.viewers() {
            assert_eq!(parents(viewer, body), [None, Some(boat), None]);
            let speed = top_speed(viewer, named(body));
            assert!(speed < 2.5 * WALK, "seed {seed}: {speed}");
        }
    }
}

#[test]
fn a_predicted_dart_sticks_to_a_ferry_without_a_jump() {
    for seed in 0..4 {
        let mut stage = stage(seed, links()[0]);
        let ferry = (stage.world()).spawn(Thing::at(-3.0, 0.5).sailing(FERRY_SPEED, 0.0));
        stage.skip(SECOND);
        let (throw_at, orders) = (Some(ferry).into(), Orders::default());
        stage.order(Orders { throw_at, ..orders });
        stage.sim.run_for(2 * SECOND);
        let speed = top_speed(&stage.player, |it| it.spawn_key.is_some());
        assert!(speed < 1.5 * DART_SPEED, "seed {seed}: {speed}");
        let dart = stage.world().children(ferry).next().unwrap();
        let place = stage.world().entity(dart).unwrap().at;
        stage.skip(MILLISECOND);
        stage.sim.run_for(SECOND);
        for viewer in stage.viewers() {
            assert!(strays(viewer, dart, (ferry, place)) < 0.01);
        }
    }
}

#[test]
fn the_riders_of_a_ferry_that_sinks_stay_where_it_left_them() {
    for (seed, link) in (0..).zip(links()) {
        let mut stage = stage(seed, link);
        let ferry = (stage.world()).spawn(Thing::default().sailing(FERRY_SPEED, 0.0));
        let (body, cargo) = (stage.player.body, stage.world().spawn(Thing::at(1.0, 1.0)));
        for id in [body, cargo] {
            stage.world().set_parent(id, Some(ferry)).unwrap();
        }
        stage.skip(3 * SECOND);
        stage.sim.run_for(SECOND);
        stage.world().despawn(ferry);
        stage.sim.run_for(3 * SECOND);
        for id in [body, cargo] {
            let place = stage.world().entity(id).unwrap().at;
            assert!(place[0] > 15.0);
            for viewer in stage.viewers() {
                let speed = top_speed(viewer, named(id));
                assert!(speed < 5.0 * FERRY_SPEED, "seed {seed}: {speed}");
                let last = viewer.frames().last().unwrap().get(id).cloned().unwrap();
                assert!(last.parent.is_none() && distance(last.state.at, place) < 0.01);
            }
        }
    }
}

#[test]
fn what_a_teleported_parent_lets_go_of_jumps_too() {
    let mut stage = Setup::default().start();
    let ferry = stage.world().spawn(Thing::default());
    let [kept, dropped] = [(); 2].map(|()| stage.world().spawn(Thing::at(1.0, 0.0).on(ferry)));
    stage.skip(SECOND);
    stage.world().teleport(ferry).unwrap().at = [90.0, 0.0];
    stage.world().set_parent(dropped, None).unwrap();
    stage.sim.run_for(SECOND);
    let frames = stage.bystander.frames();
    for id in [kept, dropped] {
        let mut path: Vec<_> = (frames
            .iter()
            .map(|it| it.get(id).unwrap().state.at[0].round()))
        .collect();
        path.dedup();
        assert_eq!(path, [1.0, 91.0]);
    }
}
