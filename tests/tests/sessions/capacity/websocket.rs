//! Play over a transport that drops nothing and keeps order.

use std::time::Duration;

use tickwire::client::Slot;
use tickwire::prelude::*;
use tickwire::sim::{Direction, Fate};
use tickwire::transport::Transport;

use super::depot::*;
use crate::support::{SECOND, link};

fn websocket(mut link: Conditions) -> Conditions {
    link.websocket = true;
    link
}

fn resends(rig: &mut Rig) -> u64 {
    rig.stats().link.resends + rig.client().stats().link.resends
}

fn add_crowd(rig: &mut Rig, count: u32) {
    for noise in 0..count {
        let (x, is_restless) = (0.0, true);
        rig.world().spawn(Thing {
            x,
            is_restless,
            noise,
        });
    }
}

fn stall(rig: &mut Rig, span: Duration) {
    let client = rig.users[0].client;
    rig.sim.set_blackout(client, true);
    rig.run(span);
    rig.sim.set_blackout(client, false);
}

#[test]
fn a_clean_websocket_plays_as_well_as_udp() {
    let mut rig = Rig::new(websocket(link(0.0)));
    rig.sim.reset_measurements();
    let skipped = |rig: &Rig| rig.sim.server(rig.server).stats().snapshots_skipped;
    rig.run(SECOND * 10);
    assert_eq!(rig.sim.measurements(rig.users[0].client).corrections, 0);
    assert_eq!(skipped(&rig), 0);
    assert_eq!(rig.stats().address.transport(), Transport::WebSocket);
    let transport = rig.client().join_info().unwrap().transport;
    assert_eq!(transport, Transport::WebSocket);
}

#[test]
fn nothing_reliable_is_sent_twice_through_losses_and_stalls() {
    let mut rig = Rig::new(websocket(link(0.02)));
    rig.has_commands = true;
    rig.send_blob(0, 300_000);
    for _ in 0..4 {
        let player = rig.player();
        rig.world().push(player, Parcel(bytes(20_000))).unwrap();
        rig.run(SECOND / 20);
        stall(&mut rig, SECOND * 2);
        rig.run(SECOND);
    }
    rig.run_until(SECOND * 30, |rig| {
        rig.heard().has_finished() && rig.heard().parcels.len() == 4
    });
    assert!(rig.heard().round_trips.len() > 20);
    assert_eq!((resends(&mut rig), rig.heard().endings), (0, 0));
}

#[test]
fn a_stall_queues_only_its_first_moments_of_state() {
    let mut rig = Rig::new(websocket(link(0.0)));
    add_crowd(&mut rig, 100);
    rig.run(SECOND);
    let sent = |rig: &mut Rig| {
        [
            rig.stats().link.sent.bytes,
            rig.client().stats().link.sent.bytes,
        ]
    };
    let mut during = |action: &dyn Fn(&mut Rig)| {
        let before = sent(&mut rig);
        action(&mut rig);
        let after = sent(&mut rig);
        [after[0] - before[0], after[1] - before[1]]
    };
    let usual = during(&|rig| rig.run(SECOND));
    let stalled = during(&|rig| stall(rig, SECOND * 4));
    println!("a second of play sends {usual:?} bytes, and a stall of four {stalled:?}");
    assert!(stalled[0] < usual[0] / 2 && stalled[1] < usual[1]);

    rig.run(SECOND / 2);
    let heard = rig.client().stats().server_tick.unwrap();
    assert!(rig.world().tick().0 - heard.0 < 10);
}

/// The mean age of the client's newest snapshot, in ticks, once the link has found its capacity.
fn mean_age(link: Conditions) -> u64 {
    let mut rig = Rig::new(link);
    add_crowd(&mut rig, 100);
    rig.run(SECOND * 6);
    let ages = [(); 60].map(|()| {
        rig.run(SECOND / 10);
        rig.world().tick().0 - rig.client().stats().server_tick.unwrap().0
    });
    ages.iter().sum::<u64>() / 60
}

#[test]
fn a_narrow_websocket_builds_no_more_of_a_queue_than_udp_does() {
    let link = bottleneck(6_000, 60_000);
    let (udp, websocket) = (mean_age(link), mean_age(websocket(link)));
    assert!(
        websocket <= udp + 3 && websocket < 20,
        "{websocket} against {udp}"
    );
}

#[test]
fn what_a_full_queue_drops_is_sent_again() {
    let mut rig = Rig::empty(|_| {});
    rig.sim.set_filter(|datagram| {
        let period = if datagram.direction == Direction::Up {
            5
        } else {
            7
        };
        match datagram.number % period == 1 {
            true => Fate::Drop,
            false => Fate::Pass,
        }
    });
    rig.join(websocket(link(0.0)));
    rig.has_commands = true;
    rig.send_blob(0, 100_000);
    rig.run_until(SECOND * 30, |rig| {
        rig.heard().has_finished() && rig.heard().round_trips.len() > 20
    });
    assert!(resends(&mut rig) > 0);
    assert_eq!(rig.heard().endings, 0);
}

#[test]
fn a_link_stays_on_its_connection_so_a_new_one_is_a_reconnection() {
    let mut rig = Rig::new(websocket(link(0.0)));
    rig.sim.change_address(rig.users[0].client);
    rig.run_until(SECOND * 10, |rig| {
        rig.heard().endings == 1 && rig.client().join_info().is_some()
    });
    assert_eq!(rig.client().join_info().unwrap().slot, Slot::Resumed);
    assert_eq!(rig.sim.server(rig.server).stats().transport.migrations, 0);
}
