//! What fault runs have found, each as a plain test.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use tickwire_client::{ClientBuilder, DevAuth, Event, State};
use tickwire_game::NetId;
use tickwire_predict::SceneEvent;
use tickwire_replica::Audience;
use tickwire_sim::{ClientId, Direction, Fate, ServerId, Simulation};

use super::setup::YardTrial;
use super::yard::{Letter, REACH, Steering, Yard};
use crate::{link, seconds};

/// A server, and a client that is about to log in.
fn joining(lane: bool) -> (Simulation<Yard>, ServerId, ClientId) {
    let mut sim = Simulation::new(1);
    let server = YardTrial::default().plain_server().classic(Arc::new(Yard));
    let server = sim.add_server(server).unwrap();
    let client = ClientBuilder::gateway(Yard, sim.gateway_address(), DevAuth::new("ann"))
        .classic(Arc::new(Yard))
        .configure(|config| {
            if !lane {
                config.protocol = tickwire_client::Protocol::ClassicSealed;
            }
        });
    let client = sim.add_client(client, link(200)).unwrap();
    (sim, server, client)
}

fn events(sim: &mut Simulation<Yard>, client: ClientId) -> Vec<Event<Yard>> {
    std::iter::from_fn(|| sim.client_mut(client).poll_event()).collect()
}

#[test]
fn a_classic_client_gets_the_events_from_before_it_has_sealed() {
    let (mut sim, server, client) = joining(false);
    assert!(sim.run_until(seconds(5.0), |sim| sim.server(server).stats().players == 1));
    sim.server_mut(server)
        .world_mut()
        .emit((7, None), Audience::All)
        .unwrap();
    sim.run_for(seconds(1.0));
    let events = events(&mut sim, client);
    let heard: Vec<_> = events.iter().filter_map(Event::game_event).collect();
    assert_eq!(heard, [&(7, None)]);
}

#[test]
fn a_join_in_a_pause_does_not_date_its_events_back_for_the_others() {
    let (mut sim, server, client) = joining(true);
    sim.run_for(seconds(3.0));
    // Just after a snapshot, so that the client has had the paused tick.
    let sent = sim.server(server).stats().snapshots_sent;
    assert!(sim.run_until(
        seconds(1.0),
        |sim| sim.server(server).stats().snapshots_sent > sent
    ));
    let world = sim.server_mut(server).world_mut();
    world.pause();
    world.emit((7, None), Audience::All).unwrap();
    let paused = world.tick();
    let newcomer = ClientBuilder::gateway(Yard, sim.gateway_address(), DevAuth::new("bob"));
    sim.add_client(newcomer, link(20)).unwrap();
    sim.run_for(seconds(2.0));
    assert_eq!(sim.server(server).stats().players, 2);
    sim.server_mut(server).world_mut().resume();
    sim.run_for(seconds(1.0));
    let date = |event| match event {
        Event::Scene(SceneEvent::Event(timed)) => Some(timed.tick),
        _ => None,
    };
    let dates: Vec<_> = events(&mut sim, client)
        .into_iter()
        .filter_map(date)
        .collect();
    assert_eq!(dates, [paused.next()]);
}

fn lose(sim: &mut Simulation<Yard>, direction: Option<Direction>) {
    sim.set_filter(
        move |datagram| match Some(datagram.direction) == direction {
            true => Fate::Drop,
            false => Fate::Pass,
        },
    );
}

/// A client that has just fired, and hears nothing. Also gives the gun and the shot.
fn unheard_shot() -> (Simulation<Yard>, ServerId, ClientId, [NetId; 2]) {
    let mut sim = Simulation::new(1);
    let server = YardTrial::default().plain_server().configure(|config| {
        (config.snapshot_rate, config.world.interest_radius) = (60, 10.0);
    });
    let server = sim.add_server(server).unwrap();
    let client = ClientBuilder::direct_as(Yard, server.address(), "ann");
    let client = sim.add_client(client, link(40)).unwrap();
    sim.run_for(seconds(3.0));
    lose(&mut sim, Some(Direction::Down));
    sim.client_mut(client).set_input(Steering {
        fire: true,
        ..Steering::default()
    });
    let has_fired = |sim: &mut Simulation<Yard>| sim.server(server).world().entity_count() == 2;
    assert!(sim.run_until(seconds(1.0), has_fired));
    sim.run_for(seconds(0.02));
    let ids = [0, 1].map(|nth| sim.server(server).world().entities().nth(nth).unwrap().0);
    (sim, server, client, ids)
}

#[test]
fn a_shot_that_leaves_the_view_before_its_news_arrives_is_still_confirmed() {
    let (mut sim, server, client, [gun, _]) = unheard_shot();
    let teleport = |sim: &mut Simulation<Yard>, position| {
        let world = sim.server_mut(server).world_mut();
        world.teleport(gun).unwrap().position = position;
        sim.run_for(seconds(0.02));
    };
    teleport(&mut sim, [-REACH; 2]);
    lose(&mut sim, None);
    sim.run_for(seconds(0.06));
    teleport(&mut sim, [0.0; 2]);
    sim.run_for(seconds(1.0));
    let is_confirmed =
        |event: &Event<Yard>| matches!(event, Event::Scene(SceneEvent::SpawnConfirmed { .. }));
    assert!(events(&mut sim, client).iter().any(is_confirmed));
}

#[test]
fn a_shot_that_ends_unheard_expires_only_once_no_late_packet_can_bring_it() {
    let (mut sim, server, client, [_, shot]) = unheard_shot();
    let world = sim.server_mut(server).world_mut();
    // No end is sent for one that has jumped.
    world.teleport(shot).unwrap();
    world.despawn(shot);
    sim.run_for(seconds(0.02));
    let is_expiry =
        |event: &Event<Yard>| matches!(event, Event::Scene(SceneEvent::SpawnExpired(_)));
    for (lost, expires) in [(Some(Direction::Up), false), (None, true)] {
        lose(&mut sim, lost);
        sim.run_for(seconds(0.5));
        assert_eq!(events(&mut sim, client).iter().any(is_expiry), expires);
    }
}

#[test]
fn a_join_reply_that_was_altered_does_not_set_the_terms() {
    let (mut sim, _, client) = joining(true);
    sim.set_filter(|datagram| {
        let name = datagram.bytes.windows(3).position(|text| text == b"ann");
        if let Some(at) = name.filter(|_| datagram.direction == Direction::Down) {
            datagram.bytes[at] = b'i';
        }
        Fate::Pass
    });
    assert!(sim.run_until(seconds(5.0), |sim| sim.client(client).state()
        == State::InWorld));
    assert_eq!(sim.client(client).join_info().unwrap().user_id, "ann");
}

#[test]
fn a_bare_segment_from_the_handshake_cannot_end_a_lane_session() {
    const PUSH: u8 = 81;
    for direction in [Direction::Up, Direction::Down] {
        let (mut sim, server, client) = joining(true);
        let mut is_first = true;
        // One hello gets the number of a later segment. It is sent again, so the join goes through.
        sim.set_filter(move |datagram| {
            let mut headers = datagram.bytes.chunks_exact_mut(24);
            let hello = headers.find(|head| head[4] == PUSH && head[12..16] == [1, 0, 0, 0]);
            if let Some(header) = hello.filter(|_| datagram.direction == direction && is_first) {
                (header[12], is_first) = (9, false);
            }
            Fate::Pass
        });
        assert!(sim.run_until(seconds(5.0), |sim| sim.client(client).state()
            == State::InWorld));
        for number in 1..20 {
            let padding = Vec::new();
            let letter = Letter { number, padding };
            sim.client_mut(client).command(&letter).unwrap();
            sim.run_for(seconds(0.3));
        }
        assert_eq!(sim.server(server).stats().commands_run, 19);
        assert_eq!(sim.client(client).stats().joins, 1);
    }
}

#[test]
fn the_late_datagrams_of_an_abandoned_join_do_not_put_out_the_next_session() {
    // A Cuvara client's token, and a lane client's confirmation.
    for (lane, first_held) in [(false, 0), (true, 0b1000_0000)] {
        let (mut sim, server, client) = joining(lane);
        let held = Rc::new(RefCell::new(Vec::new()));
        let holder = Rc::clone(&held);
        sim.set_filter(move |datagram| {
            if datagram.direction == Direction::Down || datagram.bytes[4] < first_held {
                return Fate::Pass;
            }
            holder.borrow_mut().push(datagram.bytes.clone());
            Fate::Drop
        });
        assert!(sim.run_until(seconds(5.0), |_| held.borrow().len() > 1));
        let old_address = sim.client_address(client);
        sim.client_mut(client).reconnect();
        assert!(sim.run_until(seconds(5.0), |sim| sim.client_address(client)
            != old_address));
        sim.set_filter(|_| Fate::Pass);
        assert!(sim.run_until(seconds(2.0), |sim| sim.client(client).state()
            == State::InWorld));

        for datagram in held.borrow().iter() {
            sim.inject(server, old_address, datagram);
        }
        sim.run_for(seconds(1.0));
        assert_eq!(sim.client(client).state(), State::InWorld);
        assert_eq!(sim.server(server).stats().joins, 1);
    }
}
