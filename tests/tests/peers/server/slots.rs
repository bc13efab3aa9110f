//! Holding, taking over and giving up a slot in the world.

use std::time::Duration;

use tickwire_fleet::{GatewaySession, Registry};
use tickwire_server::*;
use tickwire_sim::{ClientId, Direction};
use tickwire_wire::Encoding::Protobuf;
use tickwire_wire::proto::*;

use super::bench::*;

/// A bench on which Ann has walked to 16.
fn ann_away_from_the_start(change: impl FnOnce(&mut ServerConfig)) -> (Bench, ClientId) {
    let mut bench = Bench::new(change);
    let ann = log_in_and_join(&mut bench, "first");
    bench.say(ann, walk(500, 1.0));
    bench.run(SECOND);
    (bench, ann)
}

/// Does what a gateway does for a login, and joins.
fn log_in_and_join(bench: &mut Bench, session: &str) -> ClientId {
    bench
        .sim
        .registry()
        .open_session(&GatewaySession::new("gw", "ann", session))
        .unwrap();
    bench.join("ann")
}

#[test]
fn a_dropped_players_slot_is_held_and_then_released() {
    for (party, hold) in [(None, 30), (Some("p".to_owned()), 60)] {
        let (mut bench, ann) = ann_away_from_the_start(|config| config.party_id = party);
        bench.sim.crash_client(ann);
        bench.run(Duration::from_secs(4 + hold));
        let stats = bench.stats();
        assert_eq!((stats.players, stats.world.held_players), (0, 1));
        bench.run(2 * SECOND);
        assert!(bench.positions().is_empty());
    }
}

#[test]
fn a_rejoin_takes_over_the_slot_with_fresh_acks_and_needs_no_second_slot() {
    for noticed in [true, false] {
        let (mut bench, old) = ann_away_from_the_start(|config| config.capacity = 1);
        bench.sim.crash_client(old);
        bench.run(if noticed { 6 * SECOND } else { Duration::ZERO });
        let new = bench.join("ann");
        let first = bench.snapshots(new)[0].clone();
        assert_eq!(
            (first.full, first.ack_tick, first.entities[0].x),
            (true, 0, 16.0)
        );
        bench.say(new, walk(1, 0.0));
        assert_eq!(bench.snapshots(new).last().unwrap().ack_tick, 1);
        bench.run(40 * SECOND);
        assert_eq!(bench.positions(), [16.0]);
    }
}

#[test]
fn another_character_replaces_the_held_one() {
    let (mut bench, old) = ann_away_from_the_start(|_| {});
    bench.sim.crash_client(old);
    let mut claims = bench.claims("ann");
    claims.character_id = Some("mage".into());
    assert_eq!(
        bench.open(Protobuf, request(&claims)).1.character_id,
        "mage"
    );
    assert_eq!(bench.positions(), [0.0]);
}

#[test]
fn a_second_login_kicks_a_live_client_and_removes_its_entity() {
    let (mut bench, old) = ann_away_from_the_start(|_| {});
    bench
        .sim
        .registry()
        .open_session(&GatewaySession::new("gw", "ann", "second"))
        .unwrap();
    bench.run(MOMENT);
    assert_eq!(
        bench.told(old)[1..],
        ["kick duplicate_login", "disconnect duplicate_login"]
    );
    assert!(bench.positions().is_empty());
}

#[test]
fn a_second_login_after_a_crash_takes_over_the_entity_at_once() {
    let (mut bench, old) = ann_away_from_the_start(|_| {});
    bench.sim.crash_client(old);
    bench
        .sim
        .registry()
        .open_session(&GatewaySession::new("gw", "ann", "second"))
        .unwrap();
    bench.run(SECOND);
    let new = bench.join("ann");
    assert_eq!(bench.snapshots(new)[0].entities[0].x, 16.0);
}

#[test]
fn a_goodbye_frees_the_slot_unless_the_server_is_set_to_hold_it() {
    for hold in [false, true] {
        let (mut bench, ann) = ann_away_from_the_start(|config| config.hold_after_goodbye = hold);
        bench.say(ann, DisconnectMessage::default());
        assert_eq!(
            (bench.endings(), bench.positions().len()),
            (vec![EndCause::Goodbye], hold.into())
        );
    }
}

#[test]
fn a_kick_by_the_rules_survives_the_loss_of_its_first_datagrams() {
    let (mut bench, ann) = ann_away_from_the_start(|_| {});
    let player = bench.server().player_of("ann").unwrap();
    bench.server().world_mut().kick(player, "cheating").unwrap();
    bench.cut(ann, Direction::Down, true);
    bench.run(SECOND / 2);
    bench.cut(ann, Direction::Down, false);
    bench.run(2 * SECOND);
    assert_eq!(
        bench.told(ann)[1..],
        ["kick cheating", "disconnect cheating"]
    );
    assert!(bench.positions().is_empty());
}

#[test]
fn a_shutdown_tells_everyone_without_a_kick_and_drains_within_a_bound() {
    let mut bench = Bench::new(|_| {});
    let [ann, bob] = ["ann", "bob"].map(|user| bench.join(user));
    bench.sim.crash_client(bob);
    bench.server().shut_down();
    assert!(
        !bench
            .sim
            .registry()
            .hosts_map("map_01", bench.sim.instant())
    );
    assert!(!bench.server().is_drained());
    bench.run(4 * SECOND);
    assert_eq!(bench.told(ann)[1..], ["disconnect server_shutdown"]);
    assert!(bench.server().is_drained());
    assert_eq!(bench.server().world().players().len(), 0);
}
