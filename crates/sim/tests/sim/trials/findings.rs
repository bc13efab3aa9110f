//! What fault runs have found, each as a plain test.

use std::sync::Arc;

use tickwire_client::{ClientBuilder, DevAuth, Event, State};
use tickwire_replica::Audience;
use tickwire_sim::{ClientId, Direction, Fate, ServerId, Simulation};

use super::setup::YardTrial;
use super::yard::Yard;
use crate::{link, seconds};

/// A server, and a client that is about to log in.
fn joining(lane: bool) -> (Simulation<Yard>, ServerId, ClientId) {
    let mut sim = Simulation::new(1);
    let server = YardTrial::default().plain_server().classic(Arc::new(Yard));
    let server = sim.add_server(server).unwrap();
    let client = ClientBuilder::gateway(Yard, sim.gateway_address(), DevAuth::new("ann"))
        .classic(Arc::new(Yard))
        .configure(|config| config.lane = lane);
    let client = sim.add_client(client, link(200)).unwrap();
    (sim, server, client)
}

fn events(sim: &mut Simulation<Yard>, client: ClientId) -> Vec<Event<Yard>> {
    std::iter::from_fn(|| sim.client_mut(client).poll_event()).collect()
}

#[test]
fn a_stock_client_gets_the_events_from_before_it_has_sealed() {
    let (mut sim, server, client) = joining(false);
    assert!(sim.run_until(seconds(5.0), |sim| sim.server(server).stats().players == 1));
    sim.server_mut(server).world_mut().emit(7, Audience::All);
    sim.run_for(seconds(1.0));
    let events = events(&mut sim, client);
    let heard: Vec<_> = events.iter().filter_map(Event::game_event).collect();
    assert_eq!(heard, [&7]);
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
