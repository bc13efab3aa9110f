use std::time::Duration;

use tickwire::client::{Mode, Reason, Security};
use tickwire::prelude::*;
use tickwire::rpg::{Command, Rpg};
use tickwire::seal::DatagramKey;
use tickwire::sim::{Conditions, Direction, Fate, Simulation};

use crate::support::*;

/// Joins while one datagram meets `fate`, and gives how many went its way before the first snapshot.
fn join_with(lane: bool, keyed: bool, direction: Direction, number: u64, fate: Fate) -> u64 {
    let case = format!("lane {lane}, keyed {keyed}, {direction:?} {number} {fate:?}");
    let key = keyed.then(|| DatagramKey::parse("a key").unwrap());
    let mut sim = Simulation::<Rpg>::new(number);
    let server =
        rpg_server("map_01").configure(|config| config.transport.datagram_key = key.clone());
    let server = sim.add_server(server).unwrap();
    let client =
        rpg_client(&sim, "ann", lane).configure(|config| config.transport.datagram_key = key);
    let steady = Conditions::from_round_trip(SECOND / 10, Duration::ZERO, 0.0);
    let client = sim.add_client(client, steady).unwrap();
    sim.set_filter(
        move |datagram| match (datagram.direction, datagram.number) {
            chosen if chosen == (direction, number) => fate,
            _ => Fate::Pass,
        },
    );
    await_world(&mut sim, client, 2 * SECOND);
    let traffic = sim.client(client).stats().link;

    // The session has to work, and to outlive a datagram that turns up late.
    sim.client_mut(client)
        .command(&Command::Say("hello".into()))
        .unwrap();
    sim.run_for(3 * SECOND / 2);
    let events = events(&mut sim, client);
    assert!(
        events
            .iter()
            .any(|one| matches!(one, Event::CommandDone(_, Ok(_)))),
        "{case}"
    );
    assert!(
        !events
            .iter()
            .any(|one| matches!(one, Event::Retrying(_) | Event::Disconnected(_))),
        "{case}"
    );
    let info = sim.client(client).join_info().unwrap();
    assert_eq!(
        (info.mode == Mode::Lane, info.security),
        (lane, Security::Checked),
        "{case}"
    );
    assert_eq!(sim.server(server).stats().joins, 1, "{case}");
    match direction {
        Direction::Up => traffic.sent.datagrams,
        Direction::Down => traffic.received.datagrams,
    }
}

fn disturb_each_datagram(lane: bool, keyed: bool) {
    for direction in [Direction::Up, Direction::Down] {
        let datagrams = join_with(lane, keyed, direction, 0, Fate::Pass);
        assert!(datagrams >= 3);
        for number in 0..datagrams {
            for fate in [
                Fate::Drop,
                Fate::Duplicate,
                Fate::Delay(SECOND / 7),
                Fate::Delay(SECOND),
            ] {
                join_with(lane, keyed, direction, number, fate);
            }
        }
    }
}

#[test]
fn the_lane_join_completes_with_each_datagram_in_turn_lost_doubled_or_late() {
    disturb_each_datagram(true, false);
}

#[test]
fn so_does_the_lane_join_under_a_datagram_key() {
    disturb_each_datagram(true, true);
}

#[test]
fn a_classic_join_survives_the_disturbance_of_any_one_datagram() {
    disturb_each_datagram(false, false);
}

#[test]
fn a_server_with_the_lane_off_is_played_in_classic_mode() {
    let mut sim = Simulation::new(1);
    sim.add_server(
        rpg_server("map_01")
            .configure(|config| config.protocol = tickwire::server::Protocol::ClassicSealed),
    )
    .unwrap();
    let ann = sim
        .add_client(rpg_client(&sim, "ann", true), link(0.0))
        .unwrap();
    await_world(&mut sim, ann, 2 * SECOND);
    let info = sim.client(ann).join_info().unwrap();
    assert_eq!(
        (info.mode, info.lane_declined.clone()),
        (Mode::Classic, Some(Reason::LaneNotOffered))
    );
}

#[test]
fn an_unsealed_client_is_told_to_seal_and_comes_back_sealed() {
    let mut sim = Simulation::new(1);
    sim.add_server(rpg_server("map_01")).unwrap();
    let ann = rpg_client(&sim, "ann", true)
        .configure(|config| config.protocol = tickwire::client::Protocol::ClassicUnsealed);
    let ann = sim.add_client(ann, link(0.0)).unwrap();
    await_world(&mut sim, ann, 8 * SECOND);
    let info = sim.client(ann).join_info().unwrap();
    assert_eq!(info.mode, Mode::Classic);
    assert_eq!(info.security, tickwire::client::Security::Checked);
}

#[test]
fn a_full_server_says_so_within_a_round_trip_or_one_resend() {
    use crate::ferry::{FERRY, Harbour};
    for (lose_the_reply, limit) in [(false, 130), (true, 400)] {
        let mut sim = Simulation::new(1);
        let server =
            ServerBuilder::new(FERRY, Harbour::default()).configure(|config| config.capacity = 1);
        let server = sim.add_server(server).unwrap();
        let add = |sim: &mut Simulation<_>| {
            sim.add_client(ClientBuilder::direct(FERRY, server.address()), link(0.0))
                .unwrap()
        };
        let first = add(&mut sim);
        await_world(&mut sim, first, 2 * SECOND);
        let late = add(&mut sim);
        sim.set_filter(move |datagram| {
            let reply = (datagram.client, datagram.direction, datagram.number)
                == (late, Direction::Down, 0);
            if reply && lose_the_reply {
                Fate::Drop
            } else {
                Fate::Pass
            }
        });
        sim.run_for(Duration::from_millis(limit));
        assert_eq!(
            first_refusal(&mut sim, late),
            Some(Reason::ServerFull),
            "{limit}"
        );
    }
}
