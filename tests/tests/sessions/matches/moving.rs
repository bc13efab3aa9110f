//! Going from one world to another.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use tickwire::client::{DisconnectCause, Reason};
use tickwire::prelude::*;
use tickwire::rpg::{Rpg, RpgConfig, RpgRules};
use tickwire::server::GatewayConfig;
use tickwire::sim::{Fate, Simulation};

use super::game::*;
use crate::support::*;

#[test]
fn a_player_goes_to_a_match_and_back_on_one_login_and_is_saved_before_each_join() {
    for (seed, loss, apart) in [
        (1, 0.0, false),
        (2, 0.1, false),
        (3, 0.0, true),
        (4, 0.1, true),
    ] {
        let mut site = Site::new(seed);
        site.link = link(loss);
        let lobby = WorldFactory::for_map("lobby", site.diary.halls());
        let arenas = WorldFactory::for_codes("arena", 2, site.diary.halls());
        let server = || ServerBuilder::on_demand(Halls(1));
        let [lobby, arenas] = match apart {
            true => [lobby, arenas].map(|factory| site.host(server().worlds(factory))),
            false => [site.host(server().worlds(lobby).worlds(arenas)); 2],
        };
        let ann = site.enter("ann", "lobby");
        site.send(lobby, "ann", arena("a"));
        site.await_in(ann, &arena("a"));
        site.send(arenas, "ann", "lobby");
        site.await_in(ann, &"lobby".into());
        site.sim.client_mut(ann).transfer(arena("b"));
        site.await_in(ann, &arena("b"));

        let mut diary = site.diary.take();
        diary.retain(|line| line.starts_with("ann"));
        let expected = "ann joins lobby, ann saved in lobby, ann joins code:a, ann saved in code:a, \
                        ann joins lobby, ann saved in lobby, ann joins code:b";
        assert_eq!(diary.join(", "), expected);
        assert_eq!(site.sim.gateway().unwrap().stats().logins, 1);
        assert_eq!(
            endings(&events(&mut site.sim, ann)),
            vec![DisconnectCause::Transferred; 3]
        );
    }
}

#[test]
fn datagrams_of_the_old_world_mean_nothing_in_the_new_one() {
    let (mut site, server) = Site::with_server();
    let (ann, _) = (site.enter("ann", "lobby"), site.enter("bob", "lobby"));
    let captured = Rc::new(RefCell::new(Vec::new()));
    let (kept, own) = (Rc::clone(&captured), site.sim.client_address(ann));
    site.sim.set_filter(move |datagram| {
        if datagram.client == ann && datagram.direction == tickwire::sim::Direction::Up {
            kept.borrow_mut().push(datagram.bytes.to_vec());
        }
        Fate::Pass
    });
    site.sim.client_mut(ann).set_input(true);
    site.sim.run_for(SECOND);
    site.sim.client_mut(ann).set_input(false);
    let stale = captured.take();
    assert!(stale.len() > 20);

    // Some snapshots of the lobby are still on their way when the arena's begin.
    let mut late = link(0.0);
    (late.reordering, late.reorder_delay) = (0.3, 2 * SECOND);
    site.sim
        .set_one_way(ann, tickwire::sim::Direction::Down, late)
        .unwrap();
    site.sim.run_for(SECOND);
    site.send(server, "ann", arena("a"));
    site.sim.set_conditions(ann, link(0.0)).unwrap();
    site.await_in(ann, &arena("a"));
    for datagram in &stale {
        site.sim.inject(server, own, datagram);
        site.sim
            .inject(server, site.sim.client_address(ann), datagram);
    }
    let strayed = site.sim.run_until(3 * SECOND, |sim| {
        let pawns: Vec<_> = sim
            .client(ann)
            .entities()
            .map(|pawn| (pawn.state.world, pawn.state.steps))
            .collect();
        pawns != [(2, 0)]
    });
    assert!(!strayed);
}

#[test]
fn a_player_who_is_sent_on_while_cut_off_follows_when_it_is_back() {
    // The server has not noticed the first outage yet, and holds the slot in the second.
    for outage in [1, 7] {
        let (mut site, server) = Site::with_server();
        let ann = site.enter("ann", "lobby");
        site.sim.set_blackout(ann, true);
        site.sim.run_for(outage * SECOND);
        site.send(server, "ann", arena("a"));
        site.sim.run_for(6 * SECOND);
        site.sim.set_blackout(ann, false);
        site.await_in(ann, &arena("a"));
    }
}

#[test]
fn what_was_sent_before_a_transfer_arrives_before_it() {
    let (mut site, server) = Site::with_server();
    let ann = site.enter("ann", "lobby");
    let player = site.sim.client(ann).player().unwrap();
    events(&mut site.sim, ann);
    site.world(server, "lobby").push(player, ()).unwrap();
    site.send(server, "ann", arena("a"));
    site.await_in(ann, &arena("a"));
    let order = events(&mut site.sim, ann)
        .into_iter()
        .filter_map(|event| match event {
            Event::Push(()) => Some("push"),
            Event::Disconnected(_) => Some("disconnected"),
            Event::Joined(_) => Some("joined"),
            _ => None,
        });
    assert_eq!(
        order.collect::<Vec<_>>(),
        ["push", "disconnected", "joined"]
    );
}

#[test]
fn a_classic_client_enters_by_a_code_and_is_kicked_where_another_is_sent() {
    let mut sim = Simulation::new(1);
    let config = Arc::new(RpgConfig::default());
    let arenas = WorldFactory::for_codes("arena", 2, move |_| Ok(RpgRules::new((*config).clone())));
    let server = sim.add_server(rpg_server("map_01").worlds(arenas)).unwrap();
    let classic = rpg_client(&sim, "ann", false).destination(arena("a"));
    let ann = sim.add_client(classic, link(0.02)).unwrap();
    await_world(&mut sim, ann, 3 * SECOND);
    assert_eq!(sim.server(server).world_of("ann"), Some(&arena("a")));
    assert_eq!(sim.client(ann).player(), None);

    let player = sim.server(server).player_of("ann").unwrap();
    let world = sim.server_mut(server).find_world_mut(&arena("a")).unwrap();
    world.transfer(player, "map_01").unwrap();
    sim.run_for(2 * SECOND);
    let kicked = DisconnectCause::Kicked(Reason::Transferred);
    assert_eq!(endings(&events(&mut sim, ann)), [kicked]);
}

#[test]
fn a_player_who_is_sent_on_while_the_gateway_is_down_arrives_when_it_is_back() {
    let (mut site, server) = Site::with_server();
    let ann = site.enter("ann", arena("a"));
    site.sim.stop_gateway();
    site.send(server, "ann", "lobby");
    site.sim.run_for(15 * SECOND);
    site.sim.restart_gateway(GatewayConfig::default()).unwrap();
    site.await_in(ann, &"lobby".into());
}

#[test]
fn the_players_of_a_full_server_all_get_from_their_match_to_its_lobby() {
    let mut site = Site::new(1);
    let server = site.host(site.diary.server().configure(|config| config.capacity = 2));
    let clients = ["ann", "bob"].map(|user| site.enter(user, arena("a")));
    for (from, to) in [(arena("a"), "lobby".into()), ("lobby".into(), arena("b"))] {
        site.sim.run_for(2 * SECOND);
        assert_eq!(site.sim.server(server).world_of("ann"), Some(&from));
        site.send(server, "ann", WorldKey::clone(&to));
        site.send(server, "bob", to.clone());
        for client in clients {
            site.await_in(client, &to);
        }
    }
}

#[test]
fn a_client_that_goes_by_itself_gets_its_late_replies_first() {
    let (mut site, _) = Site::with_server();
    let ann = site.enter("ann", "lobby");
    for to in [arena("a"), arena("b"), "lobby".into()] {
        site.sim.client_mut(ann).command(&Order::Ponder(1)).unwrap();
        site.sim.client_mut(ann).transfer(to.clone());
        site.await_in(ann, &to);
        let events = events(&mut site.sim, ann);
        let is_reply = |event: &Event<Halls>| matches!(event, Event::CommandDone(_, Ok(())));
        assert!(events.iter().any(is_reply), "{events:?}");
    }
}

#[test]
fn a_server_with_no_gateway_keeps_a_player_who_asks_for_its_own_map_or_one_that_it_lacks() {
    let rules = || RpgRules::new(RpgConfig::default());
    let lobby = WorldFactory::for_map("lobby", move |_| Ok(rules()));
    let of_many = ServerBuilder::on_demand(Rpg::default()).worlds(lobby);
    let of_one = ServerBuilder::new(Rpg::default(), rules())
        .configure(|config| config.map_id = "lobby".into());
    for server in [of_many, of_one] {
        // On real sockets, since a simulated server always has a registry.
        let server = server.bind("127.0.0.1:0").unwrap();
        let client = ClientBuilder::direct(Rpg::default(), server.local_addr());
        let mut client = client.destination("lobby").connect().unwrap();
        let (mut maps, mut refusals) = (vec!["lobby", "nowhere"], Vec::new());
        while refusals.len() < 2 {
            client.update();
            match client.poll_event() {
                Some(Event::Joined(_)) => {}
                Some(Event::TransferRefused(reason)) => refusals.push(reason),
                Some(it @ (Event::Disconnected(_) | Event::ConnectFailed(_))) => panic!("{it:?}"),
                _ => {
                    std::thread::yield_now();
                    continue;
                }
            }
            if let Some(map) = maps.pop() {
                client.transfer(map);
            }
        }
        assert_eq!(
            refusals,
            [Reason::MapNotAvailable, Reason::AlreadyOnThisMap]
        );
        let players = server.with_world_at(&"lobby".into(), |world| world.players().len());
        assert_eq!(players, Some(1));
    }
}

#[test]
fn in_a_fleet_a_player_whose_match_ends_while_it_is_cut_off_follows_the_others() {
    let (mut site, server) = Site::with_server();
    let ann = site.enter("ann", arena("a"));
    for _ in 0..4 {
        site.host(
            site.diary
                .server()
                .configure(|config| config.capacity = 200),
        );
    }
    // By then no token ties the code to its server.
    site.sim.run_for(40 * SECOND);
    site.sim.set_blackout(ann, true);
    site.sim.run_for(7 * SECOND);
    site.send(server, "ann", "lobby");
    site.world(server, arena("a")).end("over");
    site.sim.run_for(3 * SECOND);
    site.sim.set_blackout(ann, false);
    site.await_in(ann, &"lobby".into());
}

#[test]
fn a_kick_that_was_missed_keeps_nobody_from_another_server() {
    let mut site = Site::new(1);
    let lobby = WorldFactory::for_map("lobby", site.diary.halls());
    let arenas = WorldFactory::for_codes("arena", 2, site.diary.halls());
    let [_, arenas] =
        [lobby, arenas].map(|it| site.host(ServerBuilder::on_demand(Halls(1)).worlds(it)));
    let crashed = site.enter("ann", arena("a"));
    site.sim.crash_client(crashed);
    site.sim.run_for(7 * SECOND);
    site.world(arenas, arena("a")).end("over");
    site.sim.run_for(SECOND);
    let started = site.sim.now();
    site.enter("ann", "lobby");
    assert!(site.sim.now() - started < 2 * SECOND);
}

#[test]
fn a_player_whose_link_breaks_while_its_transfer_waits_for_a_reply_still_follows() {
    let mut site = Site::new(1);
    let patient = site
        .diary
        .server()
        .configure(|config| config.world.task_timeout = 20 * SECOND);
    let server = site.host(patient);
    let (ann, _) = (site.enter("ann", "lobby"), site.enter("bob", "lobby"));
    for _ in 0..4 {
        site.host(site.diary.server());
    }
    site.sim.client_mut(ann).command(&Order::Ponder(8)).unwrap();
    site.sim.run_for(SECOND);
    site.sim.set_blackout(ann, true);
    site.send(server, "ann", arena("a"));
    site.sim.run_for(12 * SECOND);
    site.sim.set_blackout(ann, false);
    site.await_in(ann, &arena("a"));
}
