//! Pushes, events and state on links that they could overwhelm.

use std::time::Duration;

use tickwire::prelude::*;
use tickwire::replica::SendError;

use super::depot::*;
use crate::support::SECOND;

#[test]
fn pushes_that_outlast_the_heartbeat_all_arrive_and_state_goes_on() {
    for (count, len) in [(15, 100_000), (2, 750_000)] {
        let mut rig = Rig::new(bottleneck(25_000, 250));
        let (player, before) = (rig.player(), rig.client().stats().snapshots);
        for _ in 0..count {
            rig.world().push(player, Parcel(bytes(len))).unwrap();
        }
        let took = rig.run_until(SECOND * 100, |rig| rig.heard().parcels.len() == count);
        assert!(took > SECOND * 60);
        assert!(rig.client().stats().snapshots - before > took.as_secs() * 14);
        rig.run(SECOND * 12);
        assert_eq!(rig.heard().endings, 0);
    }
}

#[test]
fn large_events_are_delivered_or_refused_at_the_call() {
    for ticks_apart in [0, 1] {
        let mut rig = Rig::new(Conditions::lan());
        rig.join(Conditions::wifi());
        let mut accepted = 0;
        for _ in 0..8 {
            match rig.world().emit(Parcel(bytes(450_000)), Audience::All) {
                Ok(()) => accepted += 1,
                Err(error) => assert_eq!(error, SendError::Full),
            }
            rig.run(SECOND / 50 * ticks_apart);
        }
        assert!((4..8).contains(&accepted), "{accepted}");
        let have =
            |count| move |rig: &mut Rig| rig.users.iter().all(|it| it.heard.parcels.len() == count);
        rig.run_until(SECOND * 10, have(accepted));
        (rig.world().emit(Parcel(bytes(450_000)), Audience::All)).unwrap();
        rig.run_until(SECOND * 5, have(accepted + 1));
        assert!(rig.users.iter().all(|it| it.heard.endings == 0));
    }
}

#[test]
fn a_slow_player_refuses_its_own_pushes_and_no_broadcast() {
    let mut rig = Rig::new(bottleneck(20_000, 250));
    rig.join(Conditions::lan());
    rig.join(Conditions::lan());
    let (slow, parcel) = (rig.player(), || Parcel(bytes(900_000)));
    let mut push = || {
        rig.run(SECOND / 10);
        rig.world().push(slow, parcel())
    };
    assert_eq!(
        [push(), push(), push()],
        [Ok(()), Ok(()), Err(SendError::Full)]
    );
    rig.world().broadcast(parcel()).unwrap();
    rig.run_until(SECOND * 3, |rig| rig.users[2].heard.parcels.len() == 1);
    assert_eq!(rig.heard().endings, 0);
}

#[test]
fn a_broadcast_is_not_copied_for_each_player_in_its_tick() {
    let mut rig = Rig::new(Conditions::lan());
    (0..19).for_each(|_| rig.join(Conditions::lan()));
    rig.world().broadcast(Parcel(bytes(200_000))).unwrap();
    let now = rig.sim.instant();
    let counted = allocation_counter::measure(|| rig.sim.server_mut(rig.server).tick(now));
    assert!(counted.bytes_current < 200_000, "{counted:?}");
    rig.run_until(SECOND * 2, |rig| {
        rig.users.iter().all(|it| it.heard.parcels == [200_000])
    });
}

#[test]
fn a_broadcast_delays_no_tick_of_a_server_that_sends_slowly() {
    let mut rig = Rig::new(Conditions::lan());
    (0..19).for_each(|_| rig.join(Conditions::lan()));
    // All of it takes this server most of a second to send.
    rig.sim.slow_server(rig.server, Duration::from_micros(400));
    rig.world().broadcast(Parcel(bytes(100_000))).unwrap();
    let (start, first) = (rig.sim.now(), rig.world().tick().0);
    rig.run_until(SECOND * 4, |rig| {
        let due = (rig.sim.now() - start).as_millis() as u64 * 60 / 1000;
        assert!(rig.world().tick().0 - first + 2 >= due);
        rig.users.iter().all(|it| it.heard.parcels.len() == 1)
    });
}

fn spawn(rig: &mut Rig, count: u32, is_restless: bool) {
    for noise in 0..count {
        // In no order of distance.
        let x = (noise * 7919 % count) as f32;
        rig.world().spawn(Thing {
            x,
            is_restless,
            noise,
        });
    }
}

#[test]
fn a_delay_spike_in_a_quiet_scene_is_not_taken_for_the_capacity() {
    for (movers, spike) in [(0, 300), (0, 1500), (60, 300), (60, 1500)] {
        let calm = Conditions::from_round_trip(SECOND / 20, Duration::ZERO, 0.0);
        let mut rig = Rig::new(calm);
        spawn(&mut rig, movers, true);
        rig.run(SECOND);
        rig.set_link(Conditions::from_round_trip(
            SECOND * 4 / 10,
            Duration::ZERO,
            0.0,
        ));
        rig.run(SECOND * spike / 1000);
        rig.set_link(calm);
        rig.run(SECOND / 2);
        spawn(&mut rig, 300, true);
        rig.run(SECOND / 2);
        let before = rig.client().stats();
        rig.run(SECOND);
        let after = rig.client().stats();
        let each =
            (after.entity_updates - before.entity_updates) / (after.snapshots - before.snapshots);
        assert!(
            each >= u64::from(300 + movers),
            "{each} after {spike} ms with {movers}"
        );
    }
}

#[test]
fn a_large_world_arrives_nearest_first_and_the_game_can_tell_when_it_has() {
    let mut rig = Rig::empty(|_| {});
    spawn(&mut rig, 4000, false);
    rig.join(bottleneck(20_000, 250));
    let has_scene = |rig: &mut Rig| rig.client().entities().count() > 1;
    rig.run_until(SECOND * 2, has_scene);
    let took = rig.run_until(SECOND * 10, |rig| {
        let client = rig.client();
        let mut drawn: Vec<f32> = client.entities().map(|it| it.state.x).collect();
        drawn.sort_by(f32::total_cmp);
        // A lost packet leaves a gap for a moment, and the player walks.
        assert!(drawn[drawn.len() / 2] < drawn.len() as f32, "{drawn:?}");
        let is_streaming = client.scene().unwrap().is_streaming();
        assert!(is_streaming || drawn.len() == 4001, "{}", drawn.len());
        !is_streaming
    });
    assert!(took > SECOND);
}

#[test]
fn a_path_that_drops_large_datagrams_still_plays() {
    for (largest, from_the_start) in [(1000, true), (548, true), (548, false)] {
        let mut narrow = bottleneck(500_000, 100);
        narrow.max_datagram = Some(largest);
        let mut rig = Rig::new(if from_the_start {
            narrow
        } else {
            bottleneck(500_000, 100)
        });
        spawn(&mut rig, 300, true);
        rig.send_blob(0, 300_000);
        rig.client().send_blob("replay", bytes(100_000)).unwrap();
        rig.run(SECOND / 2);
        rig.set_link(narrow);
        let player = rig.player();
        rig.world().push(player, Parcel(bytes(50_000))).unwrap();
        rig.run(SECOND * 8);
        rig.world()
            .push_unreliable(player, Parcel(bytes(1140)))
            .unwrap();
        let before = rig.client().stats().entity_updates;
        rig.run(SECOND);

        assert!(rig.client().stats().entity_updates - before > 14 * 300);
        assert_eq!(rig.heard().parcels, [50_000, 1140]);
        let is_end =
            |it: &&BlobEvent| matches!(it, BlobEvent::Received { .. } | BlobEvent::Sent { .. });
        assert_eq!(rig.heard().blobs.iter().filter(is_end).count(), 2);
        let size = rig.stats().link.datagram_size;
        assert!((largest - 50..=largest).contains(&size), "{size}");

        rig.set_link(bottleneck(500_000, 100));
        rig.run_until(SECOND * 35, |rig| rig.stats().link.datagram_size == 1200);
    }
}
