//! Raw peers against real ones.

use tickwire_client::{ClientBuilder, DevAuth, Mode};
use tickwire_seal::{Claims, Secrets};
use tickwire_sim::Simulation;

use crate::{Railway, all_in_world, link, seconds, server};

#[test]
fn a_raw_client_joins_a_real_server_and_is_sent_state_on_the_lane() {
    let mut sim = Simulation::new(1);
    let server = sim.add_server(server()).unwrap();
    let cheat = sim
        .add_raw_client(server, Default::default(), link(50))
        .unwrap();
    let claims = Claims::join("eve", "any", "token-1", sim.wall_clock());
    let token = Secrets::development_join().sign(&claims);
    sim.raw_client(cheat).join(token, Vec::new());
    sim.run_for(seconds(1.0));
    assert!(sim.server(server).player_of("eve").is_some());
    assert!(sim.raw_client(cheat).inbox.unreliable.len() >= 10);
}

#[test]
fn a_real_client_joins_a_raw_server_on_the_lane_and_is_idle_once_it_has_left() {
    let mut sim = Simulation::new(1);
    let server = sim.add_raw_server(Default::default()).unwrap();
    let client = ClientBuilder::gateway(Railway::default(), server.address(), DevAuth::new("ann"));
    let client = sim.add_client(client, link(50)).unwrap();
    assert!(sim.run_until(seconds(1.0), all_in_world));
    assert_eq!(sim.client(client).join_info().unwrap().mode, Mode::Lane);
    assert!(!sim.is_idle(client));
    sim.client_mut(client).disconnect();
    assert!(sim.run_until(seconds(1.0), |sim| sim.is_idle(client)));
}
