//! Parties and join codes, through a gateway.

use std::sync::Arc;
use std::task::Poll;

use tickwire::prelude::*;
use tickwire::server::{GatewayConfig, Membership, Parties};

use super::game::*;
use crate::support::*;

#[derive(Debug)]
struct Anyone;

impl Parties for Anyone {
    fn membership(&self, _: &str, _: &str) -> Poll<Membership> {
        Poll::Ready(Membership::Member)
    }
}

#[test]
fn a_party_never_inherits_the_world_of_another() {
    let mut site = Site::new(1);
    let mut gateway = GatewayConfig::default();
    gateway.parties = Some(Arc::new(Anyone));
    site.sim.restart_gateway(gateway).unwrap();
    site.host(site.diary.server().configure(|config| config.capacity = 2));
    let ann = site.enter("ann", WorldKey::party("crypt", "a"));
    site.sim.client_mut(ann).disconnect();
    site.sim.run_for(3 * SECOND);
    let bob = site.enter("bob", WorldKey::party("crypt", "b"));
    assert_eq!(site.seen_by(bob), [2]);
}

#[test]
fn matches_fill_the_room_that_servers_have_left_and_none_is_split() {
    let mut site = Site::new(1);
    let servers = [2, 6].map(|capacity| {
        site.host(
            site.diary
                .server()
                .configure(|config| config.capacity = capacity),
        )
    });
    let codes = ["a", "b", "c", "d"];
    let first = codes.map(|code| site.add(site.client(&format!("{code}1"), arena(code))));
    site.sim.run_for(3 * SECOND);
    // Half of the slots are free, and all of them are promised.
    assert_eq!(
        site.refusal("eve", arena("e")),
        "all servers busy, retry shortly"
    );
    let second = codes.map(|code| site.add(site.client(&format!("{code}2"), arena(code))));
    site.sim.run_for(2 * SECOND);

    for (first, second) in first.into_iter().zip(second) {
        assert_eq!(site.seen_by(first).len(), 2);
        assert_eq!(site.seen_by(first), site.seen_by(second));
    }
    assert_eq!(servers.map(|id| site.sim.server(id).stats().worlds), [1, 3]);
}
