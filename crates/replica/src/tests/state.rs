use tickwire_game::{SpawnKey, Tick};

use super::arena::{Input, Role, Thing, body, shooting};
use super::link::{Random, slow};
use super::pair::Pair;

#[test]
fn idle_entities_cost_nothing() {
    let bytes_at_rest = |entities| {
        let mut pair = Pair::new(Role::Watcher);
        for nth in 0..entities {
            pair.world().spawn(body(nth as f32));
        }
        pair.run(8);
        pair.world().entities_mut().for_each(drop);
        pair.step()
    };
    assert_eq!([bytes_at_rest(0), bytes_at_rest(300)], [2, 2]);
}

#[test]
fn a_steady_snapshot_has_under_three_bytes_of_framing() {
    let mut pair = Pair::new(Role::Watcher);
    pair.set_link(slow(1));
    let ids = [0.0; 150].map(|x| pair.world().spawn(body(x)));
    for snapshot in 0..30 {
        for id in ids {
            pair.world().body(id).position[0] += 0.3;
        }
        let before = pair.encoder.stats().value_bits;
        let bits = pair.step() as u64 * 8;
        let framing = bits - (pair.encoder.stats().value_bits - before);
        assert!(snapshot < 15 || framing <= 13 + 7, "{framing} bits");
    }
}

#[test]
fn coming_to_rest_is_repeated_until_acknowledged() {
    let mut pair = Pair::new(Role::Watcher);
    let id = pair.world().spawn(body(0.0));
    pair.run(5);
    pair.world().body(id).position[0] = 1.0;
    pair.step();
    assert!(!pair.shown[&id].resting);
    for _ in 0..10 {
        pair.snapshot();
    }
    pair.step();
    assert!(pair.shown[&id].resting);
}

#[test]
fn a_despawn_is_repeated_until_acknowledged() {
    let mut pair = Pair::new(Role::Watcher);
    let id = pair.world().spawn(body(0.0));
    pair.run(5);
    pair.world().despawn(id);
    for _ in 0..10 {
        pair.snapshot();
    }
    pair.run(8);
    assert_eq!((pair.step(), pair.vanished), (2, vec![id]));
}

#[test]
fn a_teleport_is_marked_even_if_its_packet_is_lost() {
    let mut pair = Pair::new(Role::Watcher);
    let id = pair.world().spawn(body(0.0));
    pair.run(3);
    *pair.world().teleport(id).unwrap() = body(50.0);
    pair.snapshot();
    pair.step();
    assert_eq!(
        (pair.shown[&id].teleports, &pair.shown[&id].state),
        (1, &body(50.0))
    );
}

#[test]
fn a_controlled_entity_is_exact_and_in_every_snapshot() {
    let mut pair = Pair::new(Role::Fighter);
    let id = pair.avatar();
    pair.world().body(id).position[0] = 0.123_456_7;
    for tick in 1..20 {
        pair.step();
        let shown = &pair.shown[&id];
        assert_eq!((shown.tick, shown.controlled), (Tick(tick), true));
        assert_eq!(shown.state, body(0.123_456_7));
    }
}

#[test]
fn a_change_of_control_reaches_an_entity_at_rest() {
    let mut pair = Pair::new(Role::Fighter);
    let (player, old) = (pair.player, pair.avatar());
    let new = pair.world().spawn(body(0.001));
    pair.run(5);
    pair.world().release_control(old).unwrap();
    pair.world().give_control(player, new).unwrap();
    pair.snapshot();
    pair.step();
    assert!(!pair.shown[&old].controlled);
    assert!(pair.shown[&new].controlled);
    assert_eq!(pair.shown[&new].state, body(0.001));
}

#[test]
fn owner_only_fields_reach_only_the_owner_and_cost_others_nothing() {
    let mut pair = Pair::new(Role::Watcher);
    let player = pair.player;
    let id = pair.world().spawn(body(0.0));
    pair.run(6);
    pair.world().body(id).gold = 99;
    assert_eq!(pair.step(), 2);
    for (owner, gold) in [(Some(player), 99), (None, 0)] {
        pair.world().set_owner(id, owner).unwrap();
        pair.run(3);
        assert_eq!(pair.shown[&id].state.body().gold, gold);
    }
}

#[test]
fn only_the_shooter_learns_a_spawn_key() {
    let mut pair = Pair::new(Role::Fighter);
    let rival = pair.realm.join("rival", "", &Role::Fighter).unwrap();
    pair.input(pair.player, shooting(2));
    pair.input(rival, shooting(1));
    pair.snapshot();
    pair.run(2);
    let shots = pair
        .shown
        .values()
        .filter(|one| matches!(one.state, Thing::Shot { .. }));
    let keys: Vec<_> = shots.map(|shot| shot.spawn_key).collect();
    let key = |nth| SpawnKey::for_step(Tick(1), nth);
    assert_eq!(keys, [key(0), key(1), None]);
}

#[test]
fn the_global_state_is_reported_once_per_change() {
    let mut pair = Pair::new(Role::Watcher);
    pair.world().global_mut().score = 3;
    pair.snapshot();
    let [first, repeat] = [(); 2].map(|()| pair.snapshot().remove(0));
    assert_eq!(pair.deliver(&first).unwrap().global.unwrap().score, 3);
    assert_eq!(pair.deliver(&repeat).unwrap().global, None);
}

#[test]
fn an_overtaken_packet_reports_only_what_is_still_news() {
    let mut pair = Pair::new(Role::Fighter);
    pair.run(3);
    pair.input(
        pair.player,
        Input {
            stick: [1.0, 0.0],
            ..Input::default()
        },
    );
    pair.world().global_mut().score = 1;
    let late = pair.snapshot().remove(0);
    pair.world().global_mut().score = 2;
    pair.step();

    let update = pair.deliver(&late).unwrap();
    assert_eq!(
        (update.snapshot, update.entities.len(), update.global),
        (Some(Tick(4)), 0, None)
    );
    assert_eq!(pair.deliver(&late).unwrap().snapshot, None);
}

#[test]
fn a_state_larger_than_a_packet_goes_reliably_once_and_its_changes_do_not() {
    let mut pair = Pair::new(Role::Watcher);
    pair.set_link(slow(2));
    let text = Random::new(1).bytes(5000);
    let id = pair.world().spawn(Thing::Sign(text.clone()));
    pair.world().global_mut().banner = text;
    pair.run(12);
    pair.world().global_mut().score = 1;
    pair.run(12);
    assert!(pair.is_converged());
    assert!(pair.shown[&id].resting);
    assert_eq!(pair.encoder.stats().oversized_states, 2);
}

#[test]
fn a_stalled_large_state_does_not_outlive_its_removal() {
    let mut pair = Pair::new(Role::Watcher);
    pair.stream = slow(300);
    let id = pair.world().spawn(Thing::Sign(Random::new(1).bytes(5000)));
    pair.step();
    pair.world().despawn(id);
    pair.run(320);
    assert!(pair.decoder.stats().reliable_bytes > 5000);
    assert!(pair.appeared.is_empty());
    assert_eq!(pair.step(), 2);
}

#[test]
fn a_stalled_large_state_does_not_outlive_a_removal_whose_repeats_are_lost() {
    let (mut pair, mut random) = (Pair::new(Role::Watcher), Random::new(1));
    pair.stream = slow(100);
    let id = pair.world().spawn(Thing::Sign(random.bytes(5000)));
    pair.step();
    pair.world().despawn(id);
    pair.step();
    let fillers = [(); 2].map(|()| pair.world().spawn(Thing::Sign(Vec::new())));
    for _ in 0..120 {
        for filler in fillers {
            *pair.world().entity_mut(filler).unwrap() = Thing::Sign(random.bytes(800));
        }
        // Removals are in the first packet.
        let packets = pair.snapshot();
        pair.deliver(&packets[1]).unwrap();
        pair.exchange();
    }
    assert!(pair.decoder.stats().reliable_bytes > 5000);
    assert!(!pair.appeared.contains(&id));
}

#[test]
fn the_size_report_gives_bits_per_kind_and_field() {
    let mut pair = Pair::new(Role::Fighter);
    pair.encoder.size_report();
    pair.encoder.set_budget(20);
    for _ in 0..30 {
        pair.input(
            pair.player,
            Input {
                stick: [1.0, 0.5],
                ..shooting(1)
            },
        );
        pair.step();
    }
    let (stats, report) = (pair.encoder.stats(), pair.encoder.size_report());
    assert_eq!(
        (report.values(), report.bits()),
        (stats.entity_updates, stats.value_bits)
    );
    for path in ["Body", "Shot", "Shot.position"] {
        assert!(
            report
                .entries()
                .iter()
                .any(|entry| entry.path == path && entry.bits > 0),
            "{report}"
        );
    }
}
