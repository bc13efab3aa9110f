//! What whoever runs a server is told, and what it can count on.

use std::collections::BTreeSet;

use tickwire::client::{AuthRequest, DisconnectCause, Reason, Ticket};
use tickwire::prelude::*;
use tickwire::seal::{Claims, Secrets};
use tickwire::server::{Admission, Guard, ServerEvent};

use super::club::*;
use crate::support::*;

#[test]
fn two_servers_with_default_settings_have_different_ids() {
    let (mut sim, first) = start(server());
    let second = sim.add_server(server()).unwrap();
    assert_ne!(
        sim.server(first).server_id(),
        sim.server(second).server_id()
    );
}

#[test]
fn a_join_token_for_another_game_or_service_is_refused() {
    let secrets = Secrets::development_join();
    for (signer, guard) in [
        (secrets.clone().for_game("chess"), Guard::TokenWrongGame),
        (
            secrets.clone().for_audience("billing"),
            Guard::TokenWrongAudience,
        ),
    ] {
        let admission = Admission::Tokens(secrets.clone());
        let (mut sim, server) = start(server().configure(|it| it.admission = admission));
        let id = sim.server(server).server_id().to_owned();
        let tickets = move |request: AuthRequest| {
            let mut claims = Claims::join("ann", &id, request.nonce, request.now);
            claims.client_key = request.client_key;
            let token = signer.sign(&claims);
            async move { Ok(Ticket::new(server.address().into(), token)) }
        };
        let ann = ClientBuilder::backend(Club(0), tickets);
        assert_eq!(refusal(&mut sim, ann), Reason::InvalidJoinToken);
        assert_eq!(sim.server(server).stats().guards[&guard], 3);
    }
}

#[test]
fn events_that_are_polled_late_still_say_who_is_playing() {
    let (mut sim, server) = start(server());
    let [ann, _, cat] = ["ann", "bob", "cat"].map(|user| join(&mut sim, client(server, user)));
    sim.server_mut(server).poll_event().unwrap();
    sim.client_mut(ann).disconnect();
    sim.set_conditions(cat, Conditions::default()).unwrap();
    while sim.server(server).stats().joins < 2500 {
        sim.client_mut(cat).reconnect();
        sim.run_for(SECOND / 20);
    }
    sim.run_for(SECOND);

    let mut playing = BTreeSet::from(["ann".to_owned()]);
    while let Some(event) = sim.server_mut(server).poll_event() {
        match event {
            ServerEvent::Joined { user_id, .. } => assert!(playing.insert(user_id)),
            ServerEvent::Ended { user_id, .. } => assert!(playing.remove(&user_id)),
            other => panic!("{other:?}"),
        }
    }
    assert_eq!(Vec::from_iter(playing), ["bob", "cat"]);
    assert_ne!(sim.server(server).stats().events_dropped, 0);
}

#[test]
fn both_ends_are_told_why_when_more_is_pushed_than_a_link_can_hold() {
    // The world accepts a message of the largest size, however small the buffer is.
    let small = server().configure(|it| it.transport.link.send_buffer = 500_000);
    overflow(small, 3, 300_000);
    // Small pushes leave no room for even the reason.
    overflow(
        server().configure(|it| it.transport.link.send_buffer = 4096),
        500,
        0,
    );
}

fn overflow(server: ServerBuilder<Club>, pushes: usize, len: usize) {
    let (mut sim, server) = start(server);
    let ann = join(&mut sim, client(server, "ann"));
    let world = sim.server_mut(server).world_mut();
    for _ in 0..pushes {
        world.broadcast("x".repeat(len)).unwrap();
    }
    sim.set_conditions(ann, Conditions::default()).unwrap();
    sim.run_for(4 * SECOND);
    let stats = sim.server(server).stats();
    assert_eq!(stats.endings["undeliverable"], 1);
    assert_eq!(stats.joins, 2);
    let cause = endings(&events(&mut sim, ann)).pop();
    assert_eq!(
        cause,
        Some(DisconnectCause::ServerDisconnect(Reason::Undeliverable))
    );
}
