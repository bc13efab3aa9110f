//! Time always moves on, whatever a condition does.

use tickwire_client::{ClientBuilder, Event};
use tickwire_sim::{ClientId, ServerId, Simulation};

use crate::{Railway, link, seconds, server, two_playing};

#[test]
fn a_condition_can_wait_for_a_clients_event() {
    let mut sim = Simulation::new(1);
    let server = sim.add_server(server()).unwrap();
    let builder = ClientBuilder::direct(Railway::default(), server.address());
    let client = sim.add_client(builder, link(50)).unwrap();
    let mut asked = 0;
    assert!(sim.run_until(seconds(5.0), |sim| {
        asked += 1;
        assert!(asked < 10_000, "time stands still at {:?}", sim.now());
        matches!(sim.client_mut(client).poll_event(), Some(Event::Joined(_)))
    }));
}

#[test]
fn a_condition_that_wakes_a_machine_is_asked_once_an_instant() {
    type Call = fn(&mut Simulation<Railway>, ServerId, ClientId);
    let calls: [Call; 6] = [
        |sim, _, client| sim.client_mut(client).set_input(1.0),
        |sim, server, _| _ = sim.server_mut(server),
        |sim, _, client| sim.set_client_clock(client, 1.0).unwrap(),
        |sim, server, _| sim.set_server_clock(server, 1.0).unwrap(),
        |sim, server, client| sim.inject(server, sim.client_address(client), b"junk"),
        |sim, id, _| sim.restart_server(id, server()).unwrap(),
    ];
    for call in calls {
        let (mut sim, server, [client, _]) = two_playing(1, link(0));
        let (end, mut last) = (sim.now() + seconds(0.2), None);
        assert!(!sim.run_until(seconds(0.2), |sim| {
            assert!(last.replace(sim.now()) < Some(sim.now()));
            call(sim, server, client);
            false
        }));
        assert_eq!(sim.now(), end);
    }
}

#[test]
fn a_condition_that_runs_past_the_limit_does_not_turn_time_back() {
    let (mut sim, ..) = two_playing(1, link(50));
    let start = sim.now();
    assert!(!sim.run_until(seconds(0.1), |sim| {
        sim.run_for(seconds(1.0));
        false
    }));
    assert_eq!(sim.now(), start + seconds(1.0));
}

#[test]
fn a_server_reads_the_inputs_that_waited_for_it_before_it_runs_their_ticks() {
    let (mut sim, server, [client, _]) = two_playing(1, link(50));
    sim.stall_server(server, seconds(0.1));
    sim.run_for(seconds(0.11));
    assert_eq!(sim.measurements(client).late_inputs, 0);
}
