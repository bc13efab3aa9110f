//! Blobs: their progress, their limits and their endings, as both games see them.

use tickwire::client::{BlobError, BlobId};
use tickwire::prelude::*;

use super::depot::*;
use crate::support::{SECOND, await_world, rpg_client, rpg_server};

/// What was said of one blob, besides its progress.
fn story(events: &[BlobEvent], id: Option<BlobId>) -> Vec<String> {
    let told = events.iter().filter(|it| id.is_none_or(|id| it.id() == id));
    let words = told.filter_map(|event| match event {
        BlobEvent::Started { name, len, .. } => Some(format!("{name} of {len}")),
        BlobEvent::Received { bytes: got, .. } if *got == bytes(got.len()) => {
            Some(format!("got {}", got.len()))
        }
        BlobEvent::Sent { .. } => Some("sent".to_owned()),
        BlobEvent::Failed { error, .. } => Some(format!("{error:?}")),
        _ => None,
    });
    words.collect()
}

fn server_heard(rig: &Rig) -> Vec<BlobEvent> {
    std::mem::take(&mut rig.keeper.heard.lock().unwrap())
}

#[test]
fn blobs_arrive_in_order_both_ways_with_progress_at_both_ends() {
    let mut rig = Rig::new(Conditions::mobile());
    for len in [500_000, 0, 1] {
        rig.send_blob(0, len);
    }
    let up = rig.client().send_blob("replay", bytes(300_000)).unwrap();
    rig.run(SECOND * 10);
    let (on_server, on_client) = (server_heard(&rig), &rig.users[0].heard.blobs);
    let incoming = |all: &[BlobEvent]| -> Vec<_> {
        all.iter()
            .filter(|it| it.id().is_incoming())
            .cloned()
            .collect()
    };
    let got = story(&incoming(on_client), None);
    assert_eq!(got[got.len() - 3..], ["got 500000", "got 0", "got 1"]);
    assert_eq!(story(on_client, Some(up)), ["sent"]);
    assert_eq!(
        story(&incoming(&on_server), None),
        ["replay of 300000", "got 300000"]
    );
    for events in [&on_server, on_client] {
        for size in [500_000, 300_000] {
            let done = events.iter().filter_map(|event| match event {
                BlobEvent::Progress { done, len, .. } if *len == size => Some(*done),
                _ => None,
            });
            let done: Vec<_> = done.collect();
            assert!(
                (5..=100).contains(&done.len()) && done.is_sorted(),
                "{done:?}"
            );
        }
    }
}

#[test]
fn a_blob_holds_up_no_push_or_event() {
    let mut rig = Rig::new(bottleneck(60_000, 2000));
    rig.send_blob(0, 1_000_000);
    rig.run(SECOND * 3);
    let player = rig.player();
    rig.world().push(player, Parcel(bytes(100))).unwrap();
    rig.run_until(SECOND / 8, |rig| rig.heard().parcels.len() == 1);
    rig.world().emit(Parcel(bytes(100)), Audience::All).unwrap();
    rig.run_until(SECOND / 3, |rig| rig.heard().parcels.len() == 2);
}

#[test]
fn state_messages_and_bulk_all_get_a_share_of_a_link_that_each_could_fill() {
    let mut rig = Rig::new(bottleneck(60_000, 250));
    for noise in 0..2000 {
        rig.world().spawn(Thing {
            x: 1.0,
            is_restless: true,
            noise,
        });
    }
    rig.send_blob(0, 500_000);
    let player = rig.player();
    (0..200).for_each(|_| rig.world().push(player, Parcel(bytes(5000))).unwrap());
    let before = rig.client().stats().entity_updates;
    rig.run(SECOND * 10);
    assert!(rig.client().stats().entity_updates - before > 40_000);
    assert!(
        rig.heard().parcels.len() > 10,
        "{}",
        rig.heard().parcels.len()
    );
    assert!(
        rig.heard().progress() > 15_000,
        "{}",
        rig.heard().progress()
    );
}

#[test]
fn either_end_cancels_and_the_bytes_stop() {
    for by_client in [false, true] {
        let mut rig = Rig::new(bottleneck(250_000, 100));
        let (id, player) = (rig.send_blob(0, 5_000_000), rig.player());
        rig.send_blob(0, 10);
        rig.run(SECOND);
        let (theirs, before) = (rig.heard().blobs[0].id(), rig.stats().link.sent.bytes);
        let mut cancel = || match by_client {
            true => rig.client().cancel_blob(theirs),
            false => rig.world().cancel_blob(player, id),
        };
        assert_eq!([cancel(), cancel()], [true, false]);
        rig.run(SECOND * 2);
        assert!(rig.stats().link.sent.bytes - before < 40_000);
        let mut ends = ["CancelledByPeer", "Cancelled"];
        ends.rotate_left(usize::from(by_client));
        assert_eq!(
            story(&rig.heard().blobs, None),
            ["map of 5000000", "map of 10", ends[0], "got 10"]
        );
        assert_eq!(story(&server_heard(&rig), None), [ends[1], "sent"]);
    }
}

#[test]
fn the_receiver_sets_the_limit_and_a_server_takes_none_unless_told_to() {
    let mut rig = Rig::empty(|it| {
        it.transport.max_blob_len = tickwire::transport::ListenerConfig::default().max_blob_len
    });
    let client = ClientBuilder::direct(Depot, rig.server.address());
    rig.join_as(
        client.configure(|it| it.transport.max_blob_len = 1000),
        Conditions::lan(),
    );
    rig.send_blob(0, 1001);
    rig.send_blob(0, 1000);
    let up = rig.client().send_blob("replay", bytes(1)).unwrap();
    rig.run(SECOND);
    assert_eq!(
        story(&server_heard(&rig), None),
        ["TooLarge { len: 1001, max: 1000 }", "sent"]
    );
    assert_eq!(
        story(&rig.heard().blobs, Some(up)),
        ["TooLarge { len: 1, max: 0 }"]
    );
}

#[test]
fn the_rules_turn_down_a_blob_by_its_name() {
    let mut rig = Rig::new(bottleneck(250_000, 100));
    rig.client()
        .send_blob("unwanted", bytes(1_000_000))
        .unwrap();
    rig.run(SECOND);
    assert_eq!(story(&rig.heard().blobs, None), ["CancelledByPeer"]);
    assert!(rig.stats().link.received.bytes < 50_000);
}

#[test]
fn a_game_that_stalls_holds_the_sender_back_and_stays_connected() {
    let mut rig = Rig::empty(|_| {});
    let client = ClientBuilder::direct(Depot, rig.server.address());
    rig.join_as(
        client.configure(|it| it.transport.max_blob_len = 25_000),
        Conditions::lan(),
    );
    rig.sim.stall_client(rig.users[0].client, SECOND * 4);
    for _ in 0..64 {
        rig.send_blob(0, 10_000);
    }
    let player = rig.player();
    assert_eq!(rig.world().send_blob(player, "", [0]), Err(BlobError::Full));
    rig.run(SECOND * 3);
    assert!(rig.stats().link.sent.bytes < 35_000);
    rig.run(SECOND * 4);
    assert_eq!(story(&server_heard(&rig), None), ["sent"; 64]);
    assert_eq!(rig.heard().endings, 0);
    let long = "n".repeat(256);
    assert_eq!(
        rig.world().send_blob(player, &long, [0]),
        Err(BlobError::NameTooLong)
    );
    rig.send_blob(0, 1);
}

#[test]
fn a_blob_for_many_players_is_not_copied_for_each() {
    let mut rig = Rig::new(bottleneck(250_000, 100));
    (0..4).for_each(|_| rig.join(bottleneck(250_000, 100)));
    let map: std::sync::Arc<[u8]> = bytes(20_000_000).into();
    let counted = allocation_counter::measure(|| {
        for user in 0..5 {
            let player = rig.users[user].player;
            rig.world().send_blob(player, "map", map.clone()).unwrap();
        }
        rig.run(SECOND);
    });
    assert!(counted.bytes_max < 4_000_000, "{counted:?}");
}

#[test]
fn a_session_that_ends_fails_its_blobs_at_both_ends() {
    for ending in ["silence", "kick", "socket"] {
        let mut rig = Rig::new(bottleneck(100_000, 100));
        rig.send_blob(0, 2_000_000);
        rig.client().send_blob("replay", bytes(2_000_000)).unwrap();
        rig.run(SECOND);
        let (client, player) = (rig.users[0].client, rig.player());
        match ending {
            "silence" => rig.sim.set_blackout(client, true),
            "kick" => rig.world().kick(player, "out").unwrap(),
            _ => rig.sim.break_socket(client),
        }
        rig.run(SECOND * 7);
        assert_eq!(
            story(&rig.heard().blobs, None),
            ["map of 2000000", "NotConnected", "NotConnected"]
        );
        assert_eq!(
            story(&server_heard(&rig), None),
            ["replay of 2000000", "NotConnected", "NotConnected"]
        );
    }
}

#[test]
fn classic_mode_has_no_blobs() {
    let mut sim = tickwire::sim::Simulation::new(1);
    let server = sim
        .add_server(rpg_server(tickwire::seal::Claims::DEFAULT_MAP))
        .unwrap();
    let client = sim
        .add_client(rpg_client(&sim, "ann", false), Conditions::lan())
        .unwrap();
    assert_eq!(
        sim.client_mut(client).send_blob("", [0]),
        Err(BlobError::NotConnected)
    );
    await_world(&mut sim, client, SECOND * 3);
    assert_eq!(
        sim.client_mut(client).send_blob("", [0]),
        Err(BlobError::NeedsLane)
    );
    let player = sim.server(server).player_of("ann").unwrap();
    let world = sim.server_mut(server).world_mut();
    assert_eq!(world.send_blob(player, "", [0]), Err(BlobError::NeedsLane));
}
