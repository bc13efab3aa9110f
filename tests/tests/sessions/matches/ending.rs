//! How a world ends, and what that leaves alone.

use std::sync::Arc;

use tickwire::client::{DisconnectCause, Reason, State};
use tickwire::prelude::*;

use super::game::*;
use crate::support::*;

#[test]
fn the_rules_end_a_world_after_saving_its_players_and_its_key_starts_a_new_one() {
    let (mut site, server) = Site::with_server();
    let [ann, amy] = ["ann", "amy"].map(|user| site.enter(user, arena("a")));
    site.diary.take();
    site.send(server, "amy", "lobby");
    site.world(server, arena("a")).end("over");
    site.await_in(amy, &"lobby".into());
    site.sim.run_for(SECOND);

    let kicked = DisconnectCause::Kicked(Reason::Custom("over".into()));
    assert_eq!(endings(&events(&mut site.sim, ann)), [kicked]);
    let mut diary = site.diary.take();
    diary.retain(|line| line.ends_with("code:a"));
    assert_eq!(
        diary,
        ["amy saved in code:a", "ann saved in code:a", "stop code:a"]
    );
    let eve = site.enter("eve", arena("a"));
    assert_eq!(site.seen_by(eve), [3]);
}

#[test]
fn a_player_who_awaits_a_reply_from_an_ended_world_is_not_in_the_next_one_of_that_key() {
    let (mut site, server) = Site::with_server();
    let ann = site.enter("ann", arena("a"));
    site.sim.client_mut(ann).command(&Order::Ponder(4)).unwrap();
    site.sim.run_for(SECOND / 2);
    site.world(server, arena("a")).end("over");
    site.enter("eve", arena("a"));
    let core = site.sim.server(server);
    assert_eq!(core.stats().players, 2);
    let worlds = ["ann", "eve"].map(|user| core.world_of(user));
    assert_eq!(worlds, [None, Some(&arena("a"))]);
}

#[test]
fn an_empty_world_stands_still_and_ends_unless_somebody_comes_back() {
    let (mut site, server) = Site::with_server();
    let ann = site.enter("ann", arena("a"));
    site.sim.client_mut(ann).disconnect();
    site.sim.run_for(2 * SECOND);
    let tick = site.world(server, arena("a")).tick();
    site.sim.run_for(25 * SECOND);
    assert_eq!(site.world(server, arena("a")).tick(), tick);

    site.sim.client_mut(ann).reconnect();
    site.await_in(ann, &arena("a"));
    site.sim.run_for(5 * SECOND);
    assert_eq!(site.seen_by(ann), [1]);
    assert_eq!(site.sim.server(server).stats().ticks_skipped, 0);
    site.sim.client_mut(ann).disconnect();
    site.sim.run_for(29 * SECOND);
    assert_eq!(site.sim.server(server).stats().worlds, 1);
    site.sim.run_for(3 * SECOND);
    assert_eq!(site.sim.server(server).stats().worlds, 0);
    assert_eq!(site.diary.take().last().unwrap(), "stop code:a");
}

#[test]
fn a_panic_ends_one_world_and_its_players_are_saved_and_told() {
    let mut site = Site::new(1);
    site.sim.catch_panics();
    let server = site.host(site.diary.server());
    let (ann, bob) = (site.enter("ann", arena("a")), site.enter("bob", arena("b")));
    let lea = site.enter("lea", "lobby");
    assert_eq!(site.refusal("eve", arena("fatal")), "internal error");
    for client in [ann, lea] {
        site.sim
            .client_mut(client)
            .command(&Order::PanicInTick)
            .unwrap();
    }
    site.sim.run_for(5 * SECOND);

    assert!(
        site.diary
            .take()
            .contains(&"ann saved in code:a".to_owned())
    );
    assert_eq!(site.final_refusal(ann), Some(Reason::WorldEnded));
    assert_eq!(endings(&events(&mut site.sim, bob)), []);
    // A map's world is made again.
    assert_eq!([site.seen_by(bob), site.seen_by(lea)], [[2], [4]]);
    assert_eq!(site.sim.server(server).stats().world.panics, 3);
}

#[test]
fn a_server_that_has_lost_its_own_world_lets_its_matches_finish_and_stops() {
    let mut site = Site::new(1);
    let arenas = WorldFactory::for_codes("arena", 2, site.diary.halls());
    let server = site.host(ServerBuilder::new(Halls(1), site.diary.hall("own")).worlds(arenas));
    let (ann, _) = (site.enter("ann", arena("a")), site.enter("lea", "map_01"));
    site.sim.server_mut(server).world_mut().end("closed");
    site.sim.run_for(2 * SECOND);
    let tick = site.sim.server(server).stats().tick;
    assert!(site.diary.take().contains(&"stop own".to_owned()));
    assert_eq!(
        site.refusal("eve", arena("b")),
        "server is starting, retry shortly"
    );
    assert_eq!(site.sim.server(server).stats().tick, tick + 60);
    site.enter("amy", arena("a"));
    assert_eq!(site.sim.client(ann).state(), State::InWorld);

    site.world(server, arena("a")).end("over");
    assert!(
        site.sim
            .run_until(5 * SECOND, |sim| sim.server(server).is_drained())
    );
}

#[test]
fn a_task_that_repeats_for_ever_does_not_keep_an_ended_world() {
    fn poll(world: &mut World<Halls>, held: Arc<()>) {
        let pause = async {
            tickwire::sim::sleep(SECOND).await;
            Ok(())
        };
        world.spawn_task(pause, move |_: &mut Hall, world, _| {
            poll(world, Arc::clone(&held))
        });
    }
    let (mut site, server) = Site::with_server();
    site.enter("ann", arena("a"));
    let held = Arc::new(());
    poll(site.world(server, arena("a")), Arc::clone(&held));
    site.world(server, arena("a")).end("over");
    site.sim.run_for(9 * SECOND);
    assert_eq!(Arc::strong_count(&held), 2);
    site.sim.run_for(3 * SECOND);
    assert_eq!(Arc::strong_count(&held), 1);
}

#[test]
fn a_server_of_one_world_shuts_down_when_that_ends() {
    let mut site = Site::new(1);
    let server = site.host(ServerBuilder::new(Halls(1), site.diary.hall("own")));
    let ann = site.enter("ann", "map_01");
    site.sim.server_mut(server).world_mut().end("over");
    assert!(
        site.sim
            .run_until(5 * SECOND, |sim| sim.server(server).is_drained())
    );
    assert_eq!(site.diary.take()[2..], ["ann saved in own", "stop own"]);
    let kicked = DisconnectCause::Kicked(Reason::Custom("over".into()));
    site.sim.run_for(SECOND);
    assert_eq!(endings(&events(&mut site.sim, ann)), [kicked]);
}

#[test]
fn a_shutdown_waits_for_every_world_and_a_match_is_restarted_only_if_its_factory_says_so() {
    let mut site = Site::new(1);
    let server = |diary: &Diary| {
        let dungeons = WorldFactory::for_codes("dungeon", 2, diary.halls()).restart_on_reconnect();
        diary.server().worlds(dungeons)
    };
    let old = site.host(server(&site.diary));
    let dungeon = WorldKey::code("dungeon", "d");
    let (ann, bob) = (
        site.enter("ann", arena("a")),
        site.enter("bob", dungeon.clone()),
    );
    site.host(server(&site.diary));
    site.diary.take();
    site.sim.server_mut(old).shut_down();
    assert!(site.sim.run_until(5 * SECOND, |sim| {
        sim.server(old).shutdown_result().is_some()
    }));
    let mut diary = site.diary.take();
    diary.retain(|line| line.contains("saved") || line.contains("stop"));
    diary.sort();
    assert_eq!(
        diary,
        [
            "ann saved in code:a",
            "bob saved in code:d",
            "stop code:a",
            "stop code:d"
        ]
    );

    site.sim.run_for(5 * SECOND);
    assert_eq!(site.final_refusal(ann), Some(Reason::WorldEnded));
    assert_eq!(site.seen_by(bob), [3]);
}
