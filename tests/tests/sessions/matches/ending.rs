//! How a world ends, and what that leaves alone.

use tickwire::client::{ConnectError, DisconnectCause, Reason, State};
use tickwire::prelude::*;
use tickwire::sim::ClientId;

use super::game::*;
use crate::support::*;

fn final_refusal(site: &mut Site, client: ClientId) -> Option<Reason> {
    events(&mut site.sim, client)
        .into_iter()
        .find_map(|event| match event {
            Event::ReconnectFailed {
                last_error: Some(ConnectError::Refused { error, .. }),
                permanent: true,
                ..
            } => Some(error),
            _ => None,
        })
}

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
    assert_eq!(final_refusal(&mut site, ann), Some(Reason::WorldEnded));
    assert_eq!(endings(&events(&mut site.sim, bob)), []);
    // A map's world is made again.
    assert_eq!([site.seen_by(bob), site.seen_by(lea)], [[2], [4]]);
    assert_eq!(site.sim.server(server).stats().world.panics, 3);
}

#[test]
fn matches_outlive_the_world_that_their_server_started_with() {
    let mut site = Site::new(1);
    let arenas = WorldFactory::for_codes("arena", 2, site.diary.halls());
    let server = site.host(ServerBuilder::new(Halls(1), site.diary.hall("own")).worlds(arenas));
    let (ann, _) = (site.enter("ann", arena("a")), site.enter("lea", "map_01"));
    site.sim.server_mut(server).world_mut().end("closed");
    site.sim.run_for(2 * SECOND);
    let tick = site.sim.server(server).stats().tick;
    assert!(site.diary.take().contains(&"stop own".to_owned()));
    assert_eq!(
        site.refusal("eve", "map_01"),
        "server is starting, retry shortly"
    );
    assert_eq!(site.sim.client(ann).state(), State::InWorld);
    assert_eq!(site.sim.server(server).stats().tick, tick + 60);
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
    assert_eq!(final_refusal(&mut site, ann), Some(Reason::WorldEnded));
    assert_eq!(site.seen_by(bob), [3]);
}
