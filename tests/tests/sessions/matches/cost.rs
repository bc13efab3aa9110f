//! What matches leave behind, counted at the allocator.

use tickwire::prelude::*;
use tickwire::server::GatewayConfig;
use tickwire::sim::{ClientId, ServerId};
use tickwire::transport::Rate;

use super::game::*;
use crate::support::*;

/// Matches at once, of two players each.
const AT_ONCE: usize = 5;

/// Plays the matches with these numbers. Half are ended by their rules, and half are deserted.
fn play(site: &mut Site, server: ServerId, clients: &[ClientId], matches: std::ops::Range<usize>) {
    for first in matches.step_by(AT_ONCE) {
        let key = |client: usize| arena(&format!("{:05}", first + client / 2));
        for (nth, client) in clients.iter().enumerate() {
            site.sim.client_mut(*client).connect(key(nth));
        }
        for (nth, client) in clients.iter().enumerate() {
            site.await_in(*client, &key(nth));
            events(&mut site.sim, *client);
        }
        for nth in (0..clients.len()).step_by(4) {
            site.world(server, key(nth)).end("over");
        }
        site.sim.run_for(SECOND / 10);
    }
    for client in clients {
        site.sim.client_mut(*client).disconnect();
    }
    // Spent tokens, and kicks that may not have been heard, are kept for this long.
    site.sim.run_for(130 * SECOND);
    for client in clients {
        events(&mut site.sim, *client);
    }
    while site.sim.server_mut(server).poll_event().is_some() {}
    site.sim.reset_measurements();
    site.diary.take();
}

/// How many more bytes the server, the gateway, the registry and the clients hold after each of
/// several batches of matches than before it.
fn growth<const N: usize>(batches: [usize; N]) -> [i64; N] {
    let mut site = Site::new(1);
    site.link = Conditions::default();
    // Each client logs in far more often than a player would.
    let mut gateway = GatewayConfig::default();
    gateway.connection_rate = Rate::per_second(1000);
    site.sim.restart_gateway(gateway).unwrap();
    let server = site.host(site.diary.server().configure(|config| {
        config.transport.accept_rate = Rate::per_second(1000);
    }));
    let users = 0..2 * AT_ONCE;
    let clients: Vec<_> = users
        .map(|user| site.enter(&user.to_string(), "lobby"))
        .collect();
    let mut played = 0;
    let growth = batches.map(|matches| {
        played += matches;
        let batch = || play(&mut site, server, &clients, played - matches..played);
        allocation_counter::measure(batch).bytes_current
    });
    let stats = site.sim.server(server).stats();
    assert_eq!((stats.worlds, stats.worlds_started), (0, 1 + played as u64));
    println!("{growth:?} more bytes after {batches:?} matches");
    growth
}

/// Queues and tables keep the size of their busiest moment, and so grow in some batches. A leak
/// shows in every one.
#[test]
fn matches_leave_nothing_behind() {
    let [_warm_up, later @ ..] = growth([20; 4]);
    assert!(later.iter().any(|bytes| *bytes <= 0), "{later:?}");
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn ten_thousand_matches_leave_under_a_byte_each() {
    let [_warm_up, later] = growth([2000, 10_000]);
    assert!(later < 10_000);
}
