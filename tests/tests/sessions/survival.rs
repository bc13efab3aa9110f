//! Sessions on networks and machines that misbehave.

use std::cell::RefCell;
use std::rc::Rc;

use tickwire::client::Reason;
use tickwire::client::{CommandError, DisconnectCause, State};
use tickwire::prelude::*;
use tickwire::rpg::{Command, Input, Rpg};
use tickwire::server::{Admission, ServerConfig};
use tickwire::sim::{ClientId, Direction, Fate, ServerId, Simulation};

use crate::ferry::{Answer, FERRY, Harbour, Notice, Order};
use crate::support::*;

fn ann_walking(lane: bool) -> (Simulation<Rpg>, ServerId, ClientId) {
    let mut sim = Simulation::new(5);
    let server = sim.add_server(rpg_server("map_01")).unwrap();
    let ann = sim
        .add_client(rpg_client(&sim, "ann", lane), link(0.02))
        .unwrap();
    await_world(&mut sim, ann, 3 * SECOND);
    sim.client_mut(ann).set_input(Input::walk([1.0, 0.0]));
    sim.run_for(2 * SECOND);
    sim.client_mut(ann).set_input(Input::default());
    sim.run_for(SECOND);
    (sim, server, ann)
}

fn own_x(sim: &Simulation<Rpg>, client: ClientId) -> f32 {
    let own = sim.client(client).entities().find(|one| one.controlled);
    own.unwrap().state.position()[0]
}

#[test]
fn a_game_loop_stalled_for_fifteen_seconds_keeps_its_session() {
    for lane in [true, false] {
        let (mut sim, _, ann) = ann_walking(lane);
        let bob = sim
            .add_client(rpg_client(&sim, "bob", lane), link(0.0))
            .unwrap();
        sim.set_script(bob, |_, client| client.set_input(Input::walk([0.0, 0.2])));
        sim.stall_client(ann, 15 * SECOND);
        sim.run_for(16 * SECOND);
        let stats = sim.client(ann).stats();
        assert_eq!((stats.state, stats.joins), (State::InWorld, 1));
        let seen = sim
            .client(ann)
            .entities()
            .find(|one| !one.controlled)
            .unwrap();
        assert!(seen.state.position()[1] > 14.0, "{seen:?}");
    }
}

#[test]
fn a_new_address_keeps_the_session_and_every_reliable_message_arrives_once() {
    let mut sim = Simulation::new(3);
    let server = sim
        .add_server(ServerBuilder::new(FERRY, Harbour::default()))
        .unwrap();
    let ann = sim
        .add_client(ClientBuilder::direct(FERRY, server.address()), link(0.05))
        .unwrap();
    await_world(&mut sim, ann, 3 * SECOND);
    for n in 0..30 {
        sim.client_mut(ann).command(&Order::Count(n)).unwrap();
        sim.run_for(SECOND / 20);
        if n % 7 == 3 {
            sim.change_address(ann);
        }
        sim.run_for(SECOND / 4);
    }
    sim.run_for(3 * SECOND);

    let (mut pushes, mut replies) = (Vec::new(), Vec::new());
    for event in events(&mut sim, ann) {
        match event {
            Event::Push(Notice::Count(n)) => pushes.push(n),
            Event::CommandDone(_, Ok(Answer::Counted(n))) => replies.push(n),
            _ => {}
        }
    }
    assert!(pushes.iter().copied().eq(0..30), "{pushes:?} {replies:?}");
    assert_eq!(pushes, replies, "{pushes:?} {replies:?}");
    let stats = sim.server(server).stats();
    assert_eq!((stats.joins, stats.transport.migrations), (1, 4));
}

#[test]
fn a_packet_replayed_from_a_third_address_moves_nothing() {
    let (mut sim, server, ann) = ann_walking(true);
    let copies = Rc::new(RefCell::new(Vec::new()));
    let recorder = Rc::clone(&copies);
    sim.set_filter(move |datagram| {
        if datagram.direction == Direction::Up {
            recorder.borrow_mut().push(datagram.bytes.clone());
        }
        Fate::Pass
    });
    // The newest copies arrive before their originals do.
    for _ in 0..20 {
        sim.run_for(SECOND / 10);
        for copy in copies.take() {
            sim.inject(server, ([127, 9, 9, 9], 9).into(), &copy);
        }
    }
    let core = sim.server(server);
    let address = core
        .player_stats(core.player_of("ann").unwrap())
        .unwrap()
        .address;
    assert_eq!(
        (address, core.stats().transport.migrations),
        (sim.client_address(ann).into(), 0)
    );
    assert!(core.stats().transport.drops.total() > 20);
}

#[test]
fn after_a_blackout_the_client_is_back_in_its_held_place() {
    for lane in [true, false] {
        let (mut sim, server, ann) = ann_walking(lane);
        let before = own_x(&sim, ann);
        sim.set_blackout(ann, true);
        sim.run_for(12 * SECOND);
        assert_eq!(sim.client(ann).entities().count(), 0);
        sim.set_blackout(ann, false);
        await_world(&mut sim, ann, 15 * SECOND);
        assert!(before > 9.0);
        assert!((own_x(&sim, ann) - before).abs() < 0.01);
        assert_eq!(sim.server(server).stats().world.players, 1);
    }
}

#[test]
fn a_client_that_crashes_and_logs_in_again_takes_over_its_entity_at_once() {
    for lane in [true, false] {
        let (mut sim, _, ann) = ann_walking(lane);
        let before = own_x(&sim, ann);
        sim.crash_client(ann);
        let again = sim
            .add_client(rpg_client(&sim, "ann", lane), link(0.0))
            .unwrap();
        await_world(&mut sim, again, SECOND);
        assert!((own_x(&sim, again) - before).abs() < 0.01);
    }
}

#[test]
fn a_direct_client_takes_its_place_again_under_its_own_user_id() {
    let (mut sim, mut entities) = (Simulation::new(5), Vec::new());
    let open = |config: &mut ServerConfig| config.admission = Admission::Open;
    let server = sim
        .add_server(rpg_server("map_01").configure(open))
        .unwrap();
    for user in ["ann", "ann", "bob"] {
        let client = ClientBuilder::direct_as(Rpg::default(), server.address(), user);
        let client = sim.add_client(client, link(0.0)).unwrap();
        await_world(&mut sim, client, SECOND);
        entities.extend(sim.client(client).controlled());
        sim.crash_client(client);
    }
    assert_eq!(entities[0], entities[1]);
    assert_ne!(entities[1], entities[2]);
}

#[test]
fn a_second_login_evicts_the_first_once_and_for_good() {
    for lane in [true, false] {
        let (mut sim, server, ann) = ann_walking(lane);
        let again = sim
            .add_client(rpg_client(&sim, "ann", lane), link(0.0))
            .unwrap();
        sim.run_for(20 * SECOND);
        let endings = endings(&events(&mut sim, ann));
        assert_eq!(endings, [DisconnectCause::Kicked(Reason::DuplicateLogin)]);
        assert_eq!(
            (sim.client(ann).state(), sim.client(again).state()),
            (State::Ended, State::InWorld)
        );
        assert_eq!(sim.server(server).stats().joins, 2);
    }
}

#[test]
fn a_server_that_crashes_and_restarts_gets_its_clients_back() {
    for lane in [true, false] {
        let (mut sim, server, ann) = ann_walking(lane);
        sim.crash_server(server);
        sim.client_mut(ann)
            .command(&Command::Say("anyone?".into()))
            .unwrap();
        sim.run_for(8 * SECOND);
        sim.restart_server(server, rpg_server("map_01")).unwrap();
        await_world(&mut sim, ann, 10 * SECOND);
        let lost = |one: &Event<_>| {
            matches!(
                one,
                Event::CommandDone(_, Err(CommandError::ConnectionClosed))
            )
        };
        assert!(events(&mut sim, ann).iter().any(lost));
    }
}

#[test]
fn a_goodbye_is_delivered_through_heavy_loss() {
    for lane in [true, false] {
        let (mut sim, server, ann) = ann_walking(lane);
        sim.set_conditions(ann, link(0.4)).unwrap();
        sim.client_mut(ann).disconnect();
        sim.run_for(3 * SECOND);
        assert_eq!(sim.server(server).stats().world.players, 0);
    }
}
