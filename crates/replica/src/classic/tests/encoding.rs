use tickwire_game::{SpawnKey, StampedInput, TickTime};
use tickwire_wire::internal::mask;
use tickwire_wire::proto::StatValue;

use super::*;
use crate::Audience;

fn listed(message: &SnapshotMessage) -> Vec<(&str, u32)> {
    message
        .entities
        .iter()
        .map(|entry| (&*entry.id, entry.handle))
        .collect()
}

#[test]
fn a_delta_has_only_the_fields_that_changed() {
    let mut pair = Pair::new();
    let mob = pair.spawn("mob", 1.0);
    pair.edit(mob).stats = [(1, 10), (2, 20), (3, 30)].into();
    assert_eq!(listed(&pair.snapshot()), [("me", 1), ("mob", 2)]);
    assert_eq!(pair.snapshot().entities, []);

    (pair.edit(mob).at[0], pair.edit(mob).stats) = (0.0, [(1, 10), (2, 0)].into());
    let expected = EntitySnapshot {
        changed_fields: mask::X | mask::STATS,
        stats: vec![StatValue {
            stat_id: 2,
            value: 0,
        }],
        stats_removed: vec![3],
        ..entry("", 2, 0.0)
    };
    assert_eq!(pair.snapshot().entities, [expected]);
}

#[test]
fn a_returning_entity_gets_a_new_handle_until_a_keyframe_renumbers() {
    let mut pair = Pair::new();
    let mob = pair.spawn("mob", 50.0);
    pair.snapshot();
    pair.edit(mob).at[0] = 55.01;
    assert_eq!(pair.snapshot().removed, ["mob"]);
    pair.edit(mob).at[0] = 50.0;
    assert_eq!(listed(&pair.snapshot()), [("mob", 3)]);
    pair.encoder.request_keyframe();
    assert_eq!(listed(&pair.snapshot()), [("me", 1), ("mob", 2)]);
}

#[test]
fn keyframes_come_after_thirty_deltas_with_a_first_cycle_that_depends_on_the_user() {
    let keyframes = |user_id| {
        let mut pair = Pair::new();
        pair.encoder = ClassicEncoder::new(
            Arc::new(Yard),
            3,
            Encoding::Protobuf,
            ClassicConfig::default(),
            user_id,
        );
        (0..64).filter(|_| pair.snapshot().full).collect::<Vec<_>>()
    };
    let cycles = ["a", "b", "c", "d"].map(keyframes);
    assert!(
        cycles
            .iter()
            .all(|at| at[0] == 0 && at[1] <= 31 && at[2] == at[1] + 31),
        "{cycles:?}"
    );
    assert!(cycles.iter().any(|at| at[1] != cycles[0][1]));

    let config = ClassicConfig {
        keyframe_interval: 0,
        ..ClassicConfig::default()
    };
    let mut pair = Pair::with(3, Encoding::Protobuf, config);
    assert!((0..3).all(|_| pair.snapshot().full));
}

#[test]
fn a_reference_ahead_of_its_entity_is_corrected_by_the_next_delta() {
    let mut pair = Pair::new();
    let (first, second) = (pair.spawn("first", 1.0), pair.spawn("second", 2.0));
    pair.edit(first).owner = Some(second);
    pair.edit(first).statuses = [(5, Some(second))].into();
    assert_eq!(pair.snapshot().entities[1].owner, 0);
    let correction = pair.snapshot().entities.remove(0);
    assert_eq!((correction.owner, correction.statuses[0].source), (3, 3));
    assert_eq!(
        pair.client.thing("first").owner,
        Some(pair.client.id("second"))
    );
}

#[test]
fn a_successor_of_the_same_name_is_not_removed_with_its_predecessor() {
    let mut pair = Pair::new();
    let old = pair.spawn("mob", 1.0);
    pair.snapshot();
    pair.world().despawn(old);
    pair.spawn("mob", 2.0);
    assert_eq!(pair.snapshot().removed, [""; 0]);
    assert_eq!(pair.client.thing("mob").at[0], 2.0);
}

#[test]
fn the_user_id_follows_a_change_of_controlled_entity() {
    let mut pair = Pair::new();
    let (walker, car, player) = (pair.me(), pair.spawn("car", 7.0), pair.player);
    pair.snapshot();
    pair.world().release_control(walker).unwrap();
    pair.world().give_control(player, car).unwrap();
    assert_eq!(pair.snapshot().removed, ["car"]);
    assert_eq!(pair.client.names(), ["me", &format!("#{walker}")]);
    assert_eq!(pair.client.thing("me").at[0], 7.0);
}

#[test]
fn older_clients_get_nothing_that_version_3_added() {
    for (version, groups) in [(2, mask::HP), (0, 0)] {
        let mut pair = Pair::with(version, Encoding::Protobuf, ClassicConfig::default());
        pair.ack = Some(InputAck::new(Tick(9), Some(Tick(1))));
        let (me, bolt) = (pair.me(), pair.spawn("bolt", 1.0));
        pair.edit(bolt).flying = true;
        pair.world()
            .emit(
                Happening {
                    kind: 9,
                    ..damage(me, 0)
                },
                Audience::All,
            )
            .unwrap();
        pair.world().emit(damage(me, 3), Audience::All).unwrap();
        let first = pair.snapshot();
        assert_eq!(
            (listed(&first), first.ack_tick, first.ack_applied_tick),
            (vec![("me", 1)], 9, 0)
        );
        assert_eq!(
            first
                .events
                .iter()
                .map(|event| (event.amount, event.effect_id))
                .collect::<Vec<_>>(),
            [(3, 0)]
        );

        (pair.edit(me).at[2], pair.edit(me).stats) = (1.0, [(1, 1)].into());
        pair.world().despawn(bolt);
        let second = pair.snapshot();
        assert!(second.entities.is_empty());
        assert!(second.removed.is_empty());
        pair.edit(me).hp = 5;
        let entry = pair.snapshot().entities.remove(0);
        assert_eq!(
            (entry.changed_fields, entry.z, entry.stats),
            (groups, 0.0, vec![])
        );

        assert_eq!(
            pair.encoder.read_command(1, b"me"),
            Err(PayloadError::UnknownOpcode)
        );
        assert_eq!(pair.encoder.write_push(&Some(me)), None);
    }
}

#[test]
fn json_has_complete_entries_and_names_in_place_of_handles() {
    let mut pair = Pair::new();
    let (me, bolt) = (pair.me(), pair.spawn("bolt", 1.0));
    pair.edit(bolt).owner = Some(me);
    pair.snapshot();
    pair.encoder.set_encoding(Encoding::Json);
    assert!(pair.snapshot().full);

    pair.edit(bolt).hp = 4;
    pair.world().emit(damage(bolt, 1), Audience::All).unwrap();
    let message = pair.snapshot();
    let mut expected = EntitySnapshot {
        hp: 4,
        owner_id: "me".into(),
        ..entry("bolt", 0, 1.0)
    };
    expected.set_kind("mob");
    assert_eq!(message.entities, [expected]);
    assert_eq!(
        (message.events[0].target, &*message.events[0].target_id),
        (0, "bolt")
    );
}

#[test]
fn only_the_shooter_gets_its_spawn_key_back() {
    let mut pair = Pair::new();
    let other = pair.realm.join("other", "", &()).unwrap();
    pair.snapshot();
    let mut input = StampedInput::new(Tick(5), Some(pair.client.id("other")));
    (input.spawn_key, input.view_time) = (SpawnKey::new(77), Some(TickTime::new(Tick(1), 0.5)));
    let arrived = pair
        .encoder
        .read_input(&pair.client.decoder.write_input(&input), &None);
    input.input = Some(pair.realm.world().player(other).unwrap().controlled()[0]);
    assert_eq!(arrived, input);

    pair.realm.set_input(pair.player, arrived.clone());
    pair.realm.set_input(other, arrived);
    pair.snapshot();
    let shots = pair
        .client
        .update
        .entities
        .iter()
        .filter(|entity| entity.state.flying);
    assert_eq!(
        shots.map(|shot| shot.spawn_key).collect::<Vec<_>>(),
        [SpawnKey::new(77), None]
    );
}

#[test]
fn references_in_payloads_cross_by_name() {
    let mut pair = Pair::new();
    pair.spawn("hidden", 99.0);
    let mob = pair.spawn("mob", 1.0);
    pair.snapshot();
    let (opcode, payload) = pair
        .client
        .decoder
        .write_command(&Some(pair.client.id("mob")))
        .unwrap();
    assert_eq!(pair.encoder.read_command(opcode, &payload), Ok(Some(mob)));
    assert_eq!(pair.encoder.read_command(1, b"hidden"), Ok(None));
    assert_eq!(
        pair.encoder.read_command(0, b"mob"),
        Err(PayloadError::UnknownOpcode)
    );
    let push = pair.encoder.write_push(&Some(mob)).unwrap();
    assert_eq!(
        pair.client.decoder.read_push(push.opcode, &push.payload),
        Ok(Some(pair.client.id("mob")))
    );
}

#[test]
fn an_event_names_an_entity_that_its_snapshot_removes() {
    for encoding in [Encoding::Protobuf, Encoding::Json] {
        let mut pair = Pair::with(3, encoding, ClassicConfig::default());
        let mob = pair.spawn("mob", 1.0);
        pair.snapshot();
        let known_as = pair.client.id("mob");
        pair.world()
            .emit(damage(mob, 9), Audience::Seeing(mob))
            .unwrap();
        pair.world().despawn(mob);
        pair.snapshot();
        assert_eq!(pair.client.update.events[0].event, damage(known_as, 9));
    }
}

#[test]
fn events_of_skipped_snapshots_arrive_later_in_order_and_beyond_the_cap_the_encoder_fails() {
    let config = ClassicConfig {
        max_staged_events: 1000,
        ..ClassicConfig::default()
    };
    let mut pair = Pair::with(3, Encoding::Protobuf, config);
    let me = pair.me();
    for count in [1000, 1001] {
        for amount in 0..count {
            let event = damage(me, amount);
            pair.world().emit(event, Audience::All).unwrap();
            pair.realm.capture();
            pair.encoder
                .skip(pair.realm.captured(), pair.player)
                .unwrap();
        }
        if count == 1000 {
            let events = pair.snapshot().events;
            assert!(events.iter().map(|event| event.amount).eq(0..count));
        }
    }
    assert_eq!(
        pair.encoder
            .encode(pair.realm.captured(), pair.player, None, &mut Vec::new()),
        Err(crate::internal::EncodeError::EventBacklog(1000))
    );
}

#[test]
fn events_with_long_names_are_spread_over_frames() {
    let mut pair = Pair::with(3, Encoding::Json, ClassicConfig::default());
    let mob = pair.spawn(&"\u{1}".repeat(512), 1.0);
    for amount in 0..500 {
        let event = damage(mob, amount);
        pair.world().emit(event, Audience::All).unwrap();
    }
    let events = (0..7).flat_map(|_| pair.snapshot().events);
    assert!(events.map(|event| event.amount).eq(0..500));
}

#[test]
fn a_keyframe_comes_before_the_client_runs_out_of_handles() {
    let config = ClassicConfig {
        keyframe_interval: u32::MAX,
        budget: 0,
        ..ClassicConfig::default()
    };
    let mut pair = Pair::with(3, Encoding::Protobuf, config);
    for _ in 0..9 {
        let crowd = [(); 4000].map(|()| pair.world().spawn(Thing::default()));
        assert_eq!(
            pair.snapshot()
                .entities
                .iter()
                .filter(|one| one.id != "me")
                .count(),
            4000
        );
        for id in crowd {
            pair.world().despawn(id);
        }
    }
}

#[test]
fn encoding_a_moving_crowd_allocates_nothing_once_warm() {
    let mut pair = Pair::new();
    let crowd: Vec<_> = (0..50)
        .map(|nth| pair.spawn(&format!("mob{nth}"), 1.0))
        .collect();
    let mut body = Vec::new();
    for round in 0..80 {
        crowd
            .iter()
            .for_each(|&id| pair.edit(id).stats = [(1, round)].into());
        pair.realm.tick();
        pair.realm.capture();
        body.clear();
        let counted = allocation_counter::measure(|| {
            pair.encoder
                .encode(pair.realm.captured(), pair.player, None, &mut body)
                .unwrap();
        });
        assert!(round < 40 || counted.count_total == 0, "round {round}");
    }
}
