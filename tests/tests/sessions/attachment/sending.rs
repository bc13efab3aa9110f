//! Who is sent a child, when, and at what cost.

use std::collections::BTreeSet;

use tickwire::prelude::*;
use tickwire::replica::{Room, Visibility};
use tickwire::server::ServerConfig;

use super::harbour::Thing;
use super::stage::{Setup, Stage, Viewer, links};
use crate::support::SECOND;

fn with_server(server: fn(&mut ServerConfig)) -> Stage {
    let setup = Setup::default();
    Setup { server, ..setup }.start()
}

fn short_sighted() -> Stage {
    with_server(|config| config.world.interest_radius = 10.0)
}

fn heard(viewer: &Viewer) -> Vec<u8> {
    let numbers = viewer.events().into_iter().filter_map(|event| match event {
        SceneEvent::Event(timed) => Some(timed.event),
        _ => None,
    });
    numbers.collect()
}

#[test]
fn children_that_ride_still_cost_no_bytes() {
    let [empty, laden] = [0, 50].map(|cargo| {
        let mut stage = Setup::default().start();
        let ferry = stage.world().spawn(Thing::default().sailing(4.0, 0.5));
        for nth in 0..cargo {
            stage.world().spawn(Thing::at(nth as f32, 1.0).on(ferry));
        }
        stage.skip(2 * SECOND);
        stage.sim.reset_measurements();
        stage.sim.run_for(5 * SECOND);
        let client = stage.bystander.client;
        assert_eq!(stage.sim.client(client).entities().count(), 3 + cargo);
        stage.sim.measurements(client).down_bytes_per_second
    });
    println!("{empty} bytes a second without cargo, {laden} with 50 pieces");
    assert!(laden <= empty, "{laden} vs {empty}");
}

#[test]
fn interest_measures_from_and_to_world_positions() {
    let mut stage = short_sighted();
    let ship = stage.world().spawn(Thing::at(100.0, 0.0));
    (stage
        .world()
        .set_visibility(ship, Visibility::Within(500.0)))
    .unwrap();
    let [bow, stern] = [-98.0, 2.0].map(|x| stage.world().spawn(Thing::at(x, 0.0).on(ship)));
    let buoy = stage.world().spawn(Thing::at(200.0, 5.0));
    stage.skip(SECOND);
    assert_eq!(
        [bow, stern].map(|id| stage.have(id)),
        [[true; 2], [false; 2]]
    );

    // Only the ship is written to.
    stage.world().entity_mut(ship).unwrap().at[0] = 0.0;
    stage.skip(SECOND);
    assert_eq!(
        [bow, stern].map(|id| stage.have(id)),
        [[false; 2], [true; 2]]
    );

    let body = stage.player.body;
    stage.world().set_parent(body, Some(ship)).unwrap();
    stage.world().entity_mut(ship).unwrap().at[0] = 200.0;
    stage.skip(SECOND);
    assert_eq!(stage.have(buoy), [true, false]);
}

#[test]
fn a_hidden_parent_hides_its_children_and_their_events() {
    let mut stage = short_sighted();
    let rogue = stage.world().spawn(Thing::at(3.0, 0.0));
    let sword = stage.world().spawn(Thing::default().on(rogue));
    let gem = stage.world().spawn(Thing::default().on(sword));
    stage
        .world()
        .set_visibility(gem, Visibility::Always)
        .unwrap();
    stage.skip(SECOND);
    assert_eq!(stage.have(gem), [true; 2]);

    let (player, world) = (stage.player.id, stage.world());
    world.set_visibility(rogue, Visibility::Never).unwrap();
    (world.set_visibility_for(player, rogue, Visibility::Always)).unwrap();
    world.emit(1, Audience::Seeing(gem)).unwrap();
    stage.sim.run_for(SECOND);
    for id in [rogue, sword, gem] {
        assert_eq!(stage.have(id), [true, false]);
    }
    let world = stage.world();
    world.despawn(gem);
    world.emit(2, Audience::Seeing(gem)).unwrap();
    world.set_parent(sword, None).unwrap();
    stage.sim.run_for(SECOND);
    assert_eq!(
        [rogue, sword].map(|id| stage.have(id)),
        [[true, false], [true; 2]]
    );
    assert_eq!(stage.viewers().map(heard), [vec![1, 2], vec![]]);
}

#[test]
fn a_player_sees_what_it_rides_on_and_hears_of_its_end() {
    let mut stage = short_sighted();
    let (body, ship) = (stage.player.body, stage.world().spawn(Thing::at(50.0, 0.0)));
    let deck = stage.world().spawn(Thing::default().on(ship));
    stage
        .world()
        .set_visibility(ship, Visibility::Never)
        .unwrap();
    stage.world().set_parent(body, Some(deck)).unwrap();
    stage.skip(SECOND);
    for id in [ship, deck, body] {
        assert_eq!(stage.have(id), [true, false]);
    }
    stage.world().despawn(ship);
    stage.world().emit(1, Audience::Seeing(ship)).unwrap();
    stage.world().set_parent(body, None).unwrap();
    stage.sim.run_for(SECOND);
    assert_eq!(
        [deck, body].map(|id| stage.have(id)),
        [[false; 2], [true; 2]]
    );
    assert_eq!(stage.viewers().map(heard), [vec![1], vec![]]);
}

#[test]
fn children_go_into_their_parents_room() {
    let mut stage = Setup::default().start();
    let body = stage.player.body;
    let sword = stage.world().spawn(Thing::default().on(body));
    stage.world().set_room(body, Room(1)).unwrap();
    let shield = stage.world().spawn(Thing::default().on(body));
    stage.skip(SECOND);
    stage.world().set_parent(sword, None).unwrap();
    stage.skip(SECOND);
    assert_eq!([sword, shield].map(|id| stage.have(id)), [[true, false]; 2]);
}

#[test]
fn a_child_never_appears_before_its_parent_or_outstays_it() {
    for (seed, link) in (0..).zip(links()) {
        let server = |config: &mut ServerConfig| {
            (
                config.lane_snapshots.budget,
                config.lane_snapshots.max_packet,
            ) = (200, 128);
        };
        let mut stage = Setup {
            seed,
            link,
            server,
            classic: false,
        }
        .start();
        stage.skip(SECOND);
        // The children are older, so the budget sends them first.
        let world = stage.world();
        let children: Vec<_> = (0..150).map(|_| world.spawn(Thing::at(1.0, 0.0))).collect();
        let pairs: Vec<_> = (children.into_iter())
            .map(|child| (child, world.spawn(Thing::at(7.0, 7.0))))
            .collect();
        for (child, parent) in &pairs {
            world.set_parent(*child, Some(*parent)).unwrap();
        }
        stage.sim.run_for(12 * SECOND);
        for (_, parent) in &pairs {
            (stage.world().set_visibility(*parent, Visibility::Never)).unwrap();
        }
        stage.sim.run_for(4 * SECOND);

        let mut appeared = BTreeSet::new();
        for event in stage.bystander.events() {
            if let SceneEvent::Appeared(id) = event {
                let parent = pairs.iter().find(|it| it.0 == id).map(|it| it.1);
                assert!(
                    parent.is_none_or(|it| appeared.contains(&it)),
                    "seed {seed}"
                );
                appeared.insert(id);
            }
        }
        assert_eq!(appeared.len(), 300, "seed {seed}");
        let frames = stage.bystander.frames();
        for (frame, (child, parent)) in frames
            .iter()
            .flat_map(|it| pairs.iter().map(move |pair| (it, pair)))
        {
            assert!(frame.get(*child).is_none() || frame.get(*parent).is_some());
        }
        assert_eq!(frames.last().unwrap().drawn.len(), 2);
    }
}

#[test]
fn a_new_body_on_a_new_ferry_is_not_kept_waiting_by_a_crowd() {
    let mut stage = with_server(|config| config.lane_snapshots.budget = 60);
    stage.skip(SECOND);
    let (player, world) = (stage.player.id, stage.world());
    for nth in 0..1000 {
        world.spawn(Thing::at(nth as f32, 9.0));
    }
    let ferry = world.spawn(Thing::at(30.0, 0.0));
    let body = world.spawn_for(player, Thing::default().on(ferry));
    stage.sim.run_for(SECOND);
    let events = stage.player.events();
    let expected = [
        SceneEvent::Appeared(ferry),
        SceneEvent::Appeared(body),
        SceneEvent::ControlGained(body),
    ];
    let found: Vec<_> = events
        .into_iter()
        .filter(|it| expected.contains(it))
        .collect();
    assert_eq!(found, expected);
    assert!(stage.sim.client(stage.player.client).entities().count() < 500);
}
