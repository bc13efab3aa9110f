//! Kicks that meet a slot while its client is away.

use std::sync::Arc;

use tickwire::client::{
    AuthRequest, ConnectError, DevAuth, DisconnectCause, Reason, Slot, State, Ticket,
};
use tickwire::prelude::*;
use tickwire::seal::{Claims, Secrets};
use tickwire::server::{Admission, WorldFactory};
use tickwire::sim::{ClientId, ServerId, Simulation};

use super::club::*;
use crate::support::*;

/// Rules that hold no slot.
struct NoHolds;

impl Rules<Club> for NoHolds {
    fn join(&mut self, world: &mut World<Club>, id: PlayerId, wish: &Wish) -> Result<(), Refusal> {
        Club(0).join(world, id, wish)
    }

    fn disconnected(&mut self, world: &mut World<Club>, id: PlayerId) {
        world.kick(id, "no_holds").unwrap();
    }
}

fn without_holds() -> (Simulation<Club>, ServerId) {
    start(ServerBuilder::new(Club(0), NoHolds).classic(Arc::new(Club(0))))
}

/// Cuts a client off for 7 s, and kicks it `after` that many of them.
fn kick_unheard(sim: &mut Simulation<Club>, server: ServerId, client: ClientId, after: u32) {
    sim.set_blackout(client, true);
    sim.run_for(after * SECOND);
    let player = sim.server(server).player_of("ann").unwrap();
    let world = sim.server_mut(server).world_mut();
    world.kick(player, "cheating").unwrap();
    sim.run_for((7 - after) * SECOND);
    events(sim, client);
    sim.set_blackout(client, false);
}

#[test]
fn a_kick_from_disconnected_does_not_land_on_the_users_next_login() {
    for classic in [false, true] {
        let (mut sim, server) = without_holds();
        let ann = || client(server, "ann").configure(classic_if(classic));
        let (first, second) = (join(&mut sim, ann()), join(&mut sim, ann()));
        sim.run_for(2 * SECOND);
        assert_eq!(
            endings(&events(&mut sim, first)),
            [DisconnectCause::Kicked(Reason::DuplicateLogin)]
        );
        assert_eq!(endings(&events(&mut sim, second)), []);
        let world = sim.server(server).world();
        assert_eq!((world.players().len(), *world.global()), (1, 2));
    }
}

#[test]
fn rules_that_hold_no_slot_let_a_client_reconnect_to_a_new_one() {
    let (mut sim, server) = without_holds();
    let ann = join(&mut sim, client(server, "ann"));
    sim.set_blackout(ann, true);
    sim.run_for(7 * SECOND);
    assert_eq!(sim.server(server).world().players().len(), 0);
    sim.set_blackout(ann, false);
    assert_eq!(outcome(&mut sim, ann).unwrap().slot, Slot::New);
}

#[test]
fn a_client_that_missed_its_kick_hears_it_when_it_reconnects_and_may_then_log_in() {
    // The server notices the outage after 5 s.
    for after in [1, 6] {
        let (mut sim, server) = start(server());
        let ann = join(&mut sim, client(server, "ann"));
        kick_unheard(&mut sim, server, ann, after);
        match outcome(&mut sim, ann) {
            Err(ConnectError::Refused { error, .. }) => assert_eq!(error.as_str(), "cheating"),
            other => panic!("after {after} s: {other:?}"),
        }
        assert_eq!(*sim.server(server).world().global(), 1);
        join(&mut sim, client(server, "ann"));
    }
}

#[test]
fn a_new_login_is_not_told_of_a_kick_that_the_old_client_missed() {
    let (mut sim, server) = start(server());
    let ann = join(&mut sim, client(server, "ann"));
    kick_unheard(&mut sim, server, ann, 6);
    sim.restart_client(ann, client(server, "ann")).unwrap();
    assert_eq!(outcome(&mut sim, ann).unwrap().slot, Slot::New);
}

#[test]
fn a_classic_client_that_was_kicked_while_held_is_told_once() {
    let (mut sim, server) = start(server());
    let classic = || client(server, "ann").configure(classic_if(true));
    let ann = join(&mut sim, classic());
    kick_unheard(&mut sim, server, ann, 6);
    sim.run_for(20 * SECOND);
    let kicked = DisconnectCause::Kicked(Reason::Custom("cheating".into()));
    assert_eq!(endings(&events(&mut sim, ann)), [kicked]);
    assert_eq!(*sim.server(server).world().global(), 1);

    let again = join(&mut sim, classic());
    sim.run_for(SECOND);
    assert_eq!(sim.client(again).state(), State::InWorld);
}

#[test]
fn in_a_fleet_a_client_that_missed_its_kick_is_sent_back_to_hear_it() {
    let of_fleet = |capacity| {
        server().configure(|config| {
            config.admission = Admission::Tokens(Secrets::development_join());
            config.capacity = capacity;
        })
    };
    for (after, reconnects) in [(1, true), (6, true), (6, false)] {
        let (mut sim, full) = start(of_fleet(1));
        let gateway = sim.gateway_address();
        let login = |user| ClientBuilder::gateway(Club(0), gateway, DevAuth::new(user));
        let ann = join(&mut sim, login("ann"));
        // Bob comes past the gateway, and takes the slot that the kick frees.
        let id = sim.server(full).server_id().to_owned();
        let bob = ClientBuilder::backend(Club(0), move |request: AuthRequest| {
            let mut claims = Claims::join("bob", &id, request.nonce, request.now);
            claims.client_key = request.client_key;
            let token = Secrets::development_join().sign(&claims);
            async move { Ok(Ticket::new(full.address().into(), token)) }
        });
        let empty = sim.add_server(of_fleet(10)).unwrap();
        kick_unheard(&mut sim, full, ann, after);
        sim.set_blackout(ann, true);
        join(&mut sim, bob);
        if !reconnects {
            sim.restart_client(ann, login("ann")).unwrap();
        }
        sim.set_blackout(ann, false);
        match outcome(&mut sim, ann) {
            Err(ConnectError::Refused { error, .. }) if reconnects => {
                assert_eq!(error.as_str(), "cheating");
            }
            Ok(_) if !reconnects => assert!(sim.server(empty).player_of("ann").is_some()),
            other => panic!("after {after} s: {other:?}"),
        }
    }
}

#[test]
fn a_kick_that_a_classic_client_missed_stays_in_its_world() {
    let lobby = WorldFactory::for_map("lobby", |_| Ok(Club(0)));
    let (mut sim, server) = start(server().worlds(lobby));
    let classic = || client(server, "ann").configure(classic_if(true));
    let ann = join(&mut sim, classic());
    kick_unheard(&mut sim, server, ann, 6);
    sim.restart_client(ann, classic().destination("lobby"))
        .unwrap();
    sim.run_for(3 * SECOND);
    assert_eq!(endings(&events(&mut sim, ann)), []);
    assert_eq!(
        sim.server(server).world_of("ann").unwrap().map_id(),
        "lobby"
    );
}
