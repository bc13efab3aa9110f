//! Which world a player gets, and when it gets none.

use tickwire::client::{Destination, Reason};
use tickwire::prelude::*;
use tickwire::server::SetupError;
use tickwire::sim::SimError;

use super::game::*;
use crate::support::*;

#[test]
fn each_key_has_one_world_which_shares_no_entity_or_event() {
    let (mut site, server) = Site::with_server();
    let [ann, amy] = ["ann", "amy"].map(|user| site.enter(user, arena("a")));
    let (bob, lea) = (site.enter("bob", arena("b")), site.enter("lea", "lobby"));
    site.sim.client_mut(ann).command(&Order::Shout).unwrap();
    site.sim.run_for(SECOND);

    let seen = [ann, amy, bob, lea].map(|client| site.seen_by(client));
    assert_eq!(seen, [vec![1, 1], vec![1, 1], vec![2], vec![3]]);
    let heard = [ann, amy, bob, lea].map(|client| {
        let events = events(&mut site.sim, client);
        events.iter().filter_map(Event::game_event).count()
    });
    assert_eq!(heard, [1, 1, 0, 0]);
    let stats = site.sim.server(server).stats();
    assert_eq!(
        (stats.worlds, stats.players, stats.world.entities),
        (3, 4, 4)
    );
}

#[test]
fn a_client_finds_its_own_id_in_the_state_and_no_two_worlds_give_the_same() {
    let (mut site, server) = Site::with_server();
    let mut ids = Vec::new();
    for (user, code) in [("ann", "a"), ("bob", "b"), ("amy", "a")] {
        let client = site.enter(user, arena(code));
        let client = site.sim.client(client);
        let own = client.entities().find(|pawn| pawn.controlled).unwrap();
        assert_eq!(client.player(), Some(own.state.player));
        assert!(
            site.sim
                .server(server)
                .player_stats(own.state.player)
                .is_some()
        );
        ids.push(own.state.player.get());
    }
    assert_eq!(ids, [1, 2, 3]);
}

#[test]
fn a_refusal_leaves_no_world_behind() {
    let (mut site, server) = Site::with_server();
    assert_eq!(site.refusal("ann", arena("wrong")), "no_such_match");
    assert_eq!(site.refusal("banned", arena("a")), "banned");
    // The crypt is for parties, and a code must not get past the check on their members.
    assert_eq!(
        site.refusal("eve", WorldKey::code("crypt", "a")),
        "map is not available"
    );
    assert_eq!(site.diary.take(), ["start code:a", "stop code:a"]);
    assert_eq!(site.sim.server(server).stats().worlds, 0);
}

#[test]
fn a_full_world_refuses_a_stranger_and_takes_back_its_own() {
    let (mut site, _) = Site::with_server();
    let [ann, _] = ["ann", "amy"].map(|user| site.enter(user, arena("a")));
    site.sim.crash_client(ann);
    site.sim.run_for(7 * SECOND);
    assert_eq!(site.refusal("eve", arena("a")), "world_full");
    site.diary.take();
    site.enter("ann", arena("a"));
    assert_eq!(site.diary.take(), [""; 0]);
}

#[test]
fn a_newcomer_waits_until_the_player_whose_room_it_takes_is_out_of_the_world() {
    let (mut site, server) = Site::with_server();
    let [ann, _] = ["ann", "amy"].map(|user| site.enter(user, arena("a")));
    site.sim.client_mut(ann).command(&Order::Ponder(1)).unwrap();
    site.sim.client_mut(ann).disconnect();
    site.enter("eve", arena("a"));
    assert_eq!(site.world(server, arena("a")).players().len(), 2);
}

#[test]
fn a_player_who_finds_a_maps_world_full_gets_into_that_of_another_server() {
    let mut site = Site::new(1);
    for _ in 0..2 {
        let towns = WorldFactory::for_map("town", site.diary.halls()).capacity(1);
        site.host(site.diary.server().worlds(towns));
    }
    // The server whose town is empty has the most players.
    for user in ["ann", "amy"] {
        site.enter(user, arena("a"));
    }
    for user in ["bob", "eve"] {
        site.enter(user, "town");
    }
}

#[test]
fn a_server_with_no_gateway_keeps_room_for_a_partys_last_member() {
    let mut site = Site::new(1);
    let server = site.diary.server().configure(|config| config.capacity = 3);
    let server = site.sim.add_server(server).unwrap();
    let arrivals = [
        (WorldKey::party("crypt", "p"), None),
        (arena("a"), Some(Reason::ServerFull)),
        ("lobby".into(), None),
        ("lobby".into(), Some(Reason::ServerFull)),
        (WorldKey::party("crypt", "p"), None),
    ];
    for (key, expected) in arrivals {
        let client = site.add(ClientBuilder::direct(Halls(1), server.address()).destination(key));
        site.sim.run_for(SECOND);
        assert_eq!(first_refusal(&mut site.sim, client), expected);
    }
    assert_eq!(site.sim.server(server).stats().players, 3);
}

#[test]
fn at_the_cap_on_worlds_an_empty_one_makes_way_and_a_used_one_does_not() {
    let mut site = Site::new(1);
    let server = site
        .diary
        .server()
        .configure(|config| config.max_worlds = 2);
    let server = site.sim.add_server(server).unwrap();
    let [ann, _, eve] = ["a", "b", "c"].map(|code| {
        let client =
            site.add(ClientBuilder::direct(Halls(1), server.address()).destination(arena(code)));
        site.sim.run_for(SECOND);
        client
    });
    assert_eq!(first_refusal(&mut site.sim, eve), Some(Reason::ServerFull));
    site.sim.client_mut(ann).disconnect();
    site.sim.run_for(2 * SECOND);
    site.sim.client_mut(eve).reconnect();
    site.await_in(eve, &arena("c"));
    let keys: Vec<_> = site
        .sim
        .server(server)
        .worlds()
        .map(|(key, _)| key.clone())
        .collect();
    assert_eq!(keys, [arena("b"), arena("c")]);
}

#[test]
fn a_map_with_data_of_its_own_is_predicted_with_it_and_refuses_a_client_without() {
    let mut site = Site::new(1);
    let ice = WorldFactory::for_map("ice", site.diary.halls()).game(Halls(3));
    let server = site.host(site.diary.server().worlds(ice));
    let ann = site.add(site.client("ann", "lobby").game_for("ice", Halls(3)));
    site.await_in(ann, &"lobby".into());
    let bob = site.enter("bob", "lobby");
    site.send(server, "ann", "ice");
    site.send(server, "bob", "ice");
    site.sim.client_mut(ann).set_input(true);
    site.sim.run_for(4 * SECOND);
    site.sim.reset_measurements();
    site.sim.run_for(2 * SECOND);
    let measured = site.sim.measurements(ann);
    assert!(
        measured.reconciles > 20 && measured.max_correction == 0.0,
        "{measured}"
    );

    assert_eq!(site.final_refusal(bob), Some(Reason::DataMismatch));
    let client = site.sim.client_mut(bob);
    assert_eq!(client.destination(), Destination::map("ice"));
    client.set_game_for("ice", Halls(3));
    client.reconnect();
    site.await_in(bob, &"ice".into());
}

#[test]
fn a_client_that_names_no_map_gets_the_first_that_is_open_to_everyone() {
    let mut site = Site::new(1);
    let server = site.sim.add_server(site.diary.server()).unwrap();
    let direct = || ClientBuilder::direct_as(Halls(1), server.address(), "ann");
    let ann = site.add(direct());
    site.sim.run_for(SECOND);
    let joined = site.sim.client(ann).join_info().unwrap();
    assert_eq!(joined.destination.map_id, "lobby");
    let lost = site.add(direct().destination("nowhere"));
    site.sim.run_for(SECOND);
    assert_eq!(
        first_refusal(&mut site.sim, lost),
        Some(Reason::MapNotAvailable)
    );
    assert_eq!(site.diary.take(), ["start lobby", "ann joins lobby"]);
}

#[test]
fn worlds_that_could_never_be_played_are_refused_at_the_start() {
    let mut site = Site::new(1);
    let diary = Diary::default();
    let of_size = |size| WorldFactory::for_codes("pit", size, diary.halls());
    for server in [
        ServerBuilder::on_demand(Halls(1)),
        diary.server().worlds(of_size(0)),
        diary.server().worlds(of_size(101)),
        diary.server().worlds(of_size(4).capacity(3)),
        diary.server().worlds(of_size(2)).worlds(of_size(3)),
        ServerBuilder::new(Halls(1), diary.hall("own"))
            .worlds(WorldFactory::for_map("map_01", diary.halls())),
    ] {
        let outcome = site.sim.add_server(server);
        assert!(
            matches!(outcome, Err(SimError::Server(SetupError::Config(_)))),
            "{outcome:?}"
        );
    }
}
