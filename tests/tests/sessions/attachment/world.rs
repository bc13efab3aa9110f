//! What a world lets be attached, and what it does about the rest.

use std::f32::consts::FRAC_PI_2;

use tickwire::game::AttachError;
use tickwire::prelude::*;
use tickwire::rpg::{Rpg, RpgConfig, RpgRules};
use tickwire::sim::Simulation;

use super::harbour::{Harbour, Orders, Thing, distance};
use super::stage::Setup;
use crate::support::SECOND;

/// Entities a metre apart, each on the one before.
fn chain<const N: usize>(world: &mut World<Harbour>) -> [NetId; N] {
    let mut parent = None;
    [(); N].map(|()| {
        let thing = Thing::at(1.0, 0.0);
        *parent.insert(world.spawn(Thing { parent, ..thing }))
    })
}

#[test]
fn attaching_and_detaching_keep_the_place_in_the_world() {
    let mut stage = Setup::default().start();
    let world = stage.world();
    let ferry = world.spawn(Thing::at(10.0, 0.0));
    world.entity_mut(ferry).unwrap().facing = FRAC_PI_2;
    let cargo = world.spawn(Thing::at(10.0, 2.0));
    world.set_parent(cargo, Some(ferry)).unwrap();
    assert!(distance(world.entity(cargo).unwrap().at, [2.0, 0.0]) < 1e-5);
    assert!(distance(world.in_world(cargo).unwrap().at, [10.0, 2.0]) < 1e-5);
    assert_eq!(world.children(ferry).collect::<Vec<_>>(), [cargo]);
    world.set_parent(cargo, None).unwrap();
    assert!(distance(world.entity(cargo).unwrap().at, [10.0, 2.0]) < 1e-5);
    assert_eq!(world.children(ferry).count(), 0);
}

#[test]
fn cycles_long_chains_and_missing_parents_are_refused() {
    let mut stage = Setup::default().start();
    let world = stage.world();
    let (long, [top, bottom]) = (chain::<9>(world), chain(world));
    let gone = world.spawn(Thing::default());
    world.despawn(gone);
    for (child, parent, error) in [
        (top, top, AttachError::Cycle),
        (top, bottom, AttachError::Cycle),
        (long[0], long[8], AttachError::Cycle),
        (bottom, long[8], AttachError::TooDeep),
        (top, long[7], AttachError::TooDeep),
        (top, gone, AttachError::NotFound(gone)),
        (gone, top, AttachError::NotFound(gone)),
    ] {
        let before = world.entity(child).cloned();
        assert_eq!(world.set_parent(child, Some(parent)), Err(error));
        assert_eq!(world.entity(child).cloned(), before);
    }
    world.set_parent(top, Some(long[6])).unwrap();
}

#[test]
fn a_step_cannot_make_a_cycle() {
    let mut stage = Setup::default().start();
    let body = stage.player.body;
    let item = stage.world().spawn(Thing::at(1.0, 0.0).on(body));
    stage.skip(SECOND);
    let (board, orders) = (Some(Some(item)).into(), Orders::default());
    stage.order(Orders { board, ..orders });
    stage.sim.run_for(SECOND);
    assert_eq!(stage.world().entity(body), Some(&Thing::default()));
    let frames = stage.player.frames();
    assert!(
        frames
            .iter()
            .all(|it| it.get(body).unwrap().parent.is_none())
    );
}

#[test]
fn a_parent_that_is_written_and_cannot_be_is_gone_before_any_client_hears_of_it() {
    let mut stage = Setup::default().start();
    let world = stage.world();
    let (long, [top, bottom]) = (chain::<10>(world), chain(world));
    world.entity_mut(top).unwrap().parent = Some(bottom);
    let stray = world.spawn(Thing::at(4.0, 0.0).on(NetId::new(999, 0)));
    stage.sim.run_for(SECOND);
    let world = stage.world();
    assert_eq!(world.entity(stray), Some(&Thing::at(4.0, 0.0)));
    let is_attached = |id: &&NetId| world.entity(**id).unwrap().parent.is_some();
    assert_eq!([top, bottom].iter().filter(is_attached).count(), 1);
    assert_eq!(long.iter().filter(is_attached).count(), 8);
    assert_eq!(world.in_world(long[9]), Some(Thing::at(10.0, 0.0)));
    assert_eq!(stage.bystander.frames().last().unwrap().drawn.len(), 15);
}

#[test]
fn a_despawn_detaches_the_children_where_they_stand() {
    let mut stage = Setup::default().start();
    let world = stage.world();
    let [_, parent, child, grandchild] = chain(world);
    let late = world.spawn(Thing::at(0.0, 5.0));
    world.entity_mut(late).unwrap().parent = Some(parent);
    assert_eq!(world.despawn(parent), Some(Thing::at(2.0, 0.0)));
    assert_eq!(world.entity(child), Some(&Thing::at(3.0, 0.0)));
    assert_eq!(
        world.entity(grandchild),
        Some(&Thing::at(1.0, 0.0).on(child))
    );
    stage.skip(SECOND / 10);
    assert_eq!(stage.world().entity(late), Some(&Thing::at(2.0, 5.0)));
}

#[test]
fn a_game_that_has_no_parents_is_told_so() {
    let mut sim = Simulation::new(0);
    let server = sim
        .add_server(ServerBuilder::new(
            Rpg::default(),
            RpgRules::new(RpgConfig::default()),
        ))
        .unwrap();
    sim.run_for(SECOND);
    let world = sim.server_mut(server).world_mut();
    let ids: Vec<_> = world.entities().map(|(id, _)| id).collect();
    assert_eq!(
        world.set_parent(ids[0], Some(ids[1])),
        Err(AttachError::Unsupported)
    );
}
