//! `World::as_seen_by` and `World::at` for children.

use std::sync::{Arc, Mutex};

use tickwire::game::TickTime;
use tickwire::prelude::*;
use tickwire::sim::Direction;

use super::harbour::{Thing, distance};
use super::stage::{MILLISECOND, Setup};
use crate::support::SECOND;

#[test]
fn a_target_that_hops_between_ferries_is_rewound_to_where_it_was_drawn() {
    for (classic, loss) in [(false, 0.0), (false, 0.2), (true, 0.0)] {
        let setup = Setup::default();
        let mut stage = Setup { classic, ..setup }.start();
        let (client, player) = (stage.player.client, stage.player.id);
        // Long enough that the next state is always there, so that nothing drawn is a guess.
        (stage.sim.client_mut(client))
            .configure_scene(|it| it.min_interpolation_delay = 450 * MILLISECOND);
        let link = Conditions::from_round_trip(SECOND / 10, MILLISECOND, loss);
        stage
            .sim
            .set_one_way(client, Direction::Down, link)
            .unwrap();
        let ferries = [3.0, -2.0].map(|speed| Thing::at(0.0, -20.0).sailing(speed, 0.01));
        let [one, other] = ferries.map(|ferry| stage.world().spawn(ferry));
        let target = stage.world().spawn(Thing::at(0.0, 40.0).on(one));
        stage.skip(5 * SECOND);

        let rewound = Arc::new(Mutex::new(Vec::new()));
        let (log, mut ticks) = (rewound.clone(), 0);
        stage.each_tick(move |world| {
            ticks += 1;
            let parent = [Some(one), None, Some(other), Some(one)][ticks / 23 % 4];
            world.set_parent(target, parent).unwrap();
            let seen = world.as_seen_by(player, target).unwrap();
            assert_eq!(seen.parent, None);
            let view = world.player(player).unwrap().view_time();
            log.lock().unwrap().extend(view.map(|view| (view, seen.at)));
        });
        stage.sim.run_for(5 * SECOND);

        let (frames, rewound) = (stage.player.frames(), rewound.lock().unwrap());
        let misses = rewound.iter().filter_map(|(view, seen)| {
            let is_it =
                |time: TickTime| view.tick() == time.tick() && view.since(time).abs() < 0.04;
            let frame = frames.iter().find(|it| it.render.is_some_and(is_it))?;
            let drawn = frame.drawn.values().find(|it| it.state.at[1] > 10.0)?;
            Some(distance(drawn.state.at, *seen))
        });
        let misses: Vec<_> = misses.collect();
        let worst = misses.iter().copied().fold(0.0, f32::max);
        println!(
            "classic {classic}, loss {loss}: {worst} m in {} rewinds",
            misses.len()
        );
        assert!(
            misses.len() > 30 && worst < 0.01,
            "{classic}, {loss}: {misses:?}"
        );
    }
}

#[test]
fn a_shooter_that_rides_is_found_on_the_ferry_as_it_drew_that() {
    let mut stage = Setup::default().start();
    let (player, body) = (stage.player.id, stage.player.body);
    let ferry = stage.world().spawn(Thing::default().sailing(4.0, 0.0));
    *stage.world().entity_mut(body).unwrap() = Thing::at(1.0, 2.0).on(ferry);
    stage.skip(2 * SECOND);
    let world = stage.world();
    let [shooter, deck] = [body, ferry].map(|id| world.as_seen_by(player, id).unwrap());
    assert_eq!(shooter.at, deck.locate([1.0, 2.0]));
    assert!(world.in_world(body).unwrap().at[0] > shooter.at[0] + 0.5);

    let then = (world.tick() - 6).into();
    let [rider, deck] = [body, ferry].map(|id| world.at(id, then).unwrap());
    assert_eq!(rider.at, deck.locate([1.0, 2.0]));
}
