use tickwire_game::Removal;
use tickwire_wire::internal::mask;
use tickwire_wire::proto::{GameEvent, StatValue};

use super::*;

/// Each reported entity's name, tick, whether it rests, and whether it is controlled.
fn reported(client: &Client) -> Vec<(&str, u64, bool, bool)> {
    let entities = client.update.entities.iter();
    entities
        .map(|one| {
            (
                client.decoder.name(one.id).unwrap(),
                one.tick.0,
                one.resting,
                one.controlled,
            )
        })
        .collect()
}

fn event(kind: i32, target: u32) -> GameEvent {
    GameEvent {
        r#type: kind,
        target,
        ..Default::default()
    }
}

#[test]
fn rest_is_said_once_and_the_own_entity_is_always_listed() {
    let mut client = Client::new();
    let both = [entry("mob", 1, 1.0), entry("me", 2, 0.0)];
    client.receive(&keyframe(1, both.clone()));
    assert_eq!(
        reported(&client),
        [("mob", 1, false, false), ("me", 1, false, true)]
    );
    client.receive(&delta(5, []));
    assert_eq!(
        reported(&client),
        [("mob", 1, true, false), ("me", 5, true, true)]
    );
    client.receive(&keyframe(9, both));
    assert_eq!(reported(&client), [("me", 9, true, true)]);
}

#[test]
fn a_snapshot_of_only_events_puts_others_to_rest_and_says_nothing_of_the_own_entity() {
    let mut client = Client::new();
    client.receive(&keyframe(1, [entry("mob", 1, 1.0), entry("me", 2, 0.0)]));
    let mut quiet = delta(5, []);
    quiet.events.push(event(1, 1));
    client.receive(&quiet);
    assert_eq!(reported(&client), [("mob", 1, true, false)]);
}

#[test]
fn a_keyframe_removes_what_it_leaves_out_and_a_returner_has_its_old_id() {
    let mut client = Client::new();
    client.receive(&keyframe(1, [entry("a", 1, 0.0), entry("b", 2, 0.0)]));
    let a = client.id("a");
    client.receive(&keyframe(2, [entry("b", 1, 0.0)]));
    assert_eq!(client.update.removed, [Removal::new(a, Tick(2))]);
    client.receive(&delta(3, [entry("a", 2, 0.0)]));
    assert_eq!(client.id("a"), a);
}

#[test]
fn an_unknown_handle_drops_the_snapshot_and_asks_for_one_resync_per_keyframe() {
    let mut client = Client::new();
    client.receive(&keyframe(1, [entry("a", 1, 0.0)]));
    let unresolvable = [
        delta(2, [entry("b", 2, 0.0), entry("", 2, 1.0)]),
        delta(3, [entry("", 2, 1.0)]),
        delta(4, [entry("", 0, 1.0)]),
        keyframe(5, [entry("", 1, 1.0)]),
    ];
    let outcomes = unresolvable
        .each_ref()
        .map(|message| (client.receive(message), client.decoder.poll_resync()));
    assert_eq!(
        outcomes,
        [true, false, false, false].map(|resync| (Decoded::Unresolved, resync))
    );
    assert_eq!(
        (client.decoder.stats().tick, client.names()),
        (Tick(1), vec!["a"])
    );

    assert_eq!(
        client.receive(&delta(6, [entry("", 1, 3.0)])),
        Decoded::Fresh
    );
    client.receive(&keyframe(7, []));
    client.receive(&delta(8, [entry("", 1, 4.0)]));
    assert!(client.decoder.poll_resync());
}

#[test]
fn a_rebinding_takes_effect_after_its_snapshot_and_a_removal_keeps_the_handle() {
    let mut client = Client::new();
    client.receive(&keyframe(1, [entry("a", 1, 0.0)]));
    client.receive(&delta(2, [entry("b", 1, 2.0), entry("", 1, 1.0)]));
    assert_eq!(
        (client.thing("a").at[0], client.thing("b").at[0]),
        (1.0, 2.0)
    );
    client.receive(&SnapshotMessage {
        removed: vec!["b".into()],
        ..delta(3, [])
    });
    client.receive(&delta(4, [entry("", 1, 5.0)]));
    assert_eq!(client.thing("b").at[0], 5.0);
}

#[test]
fn unbound_references_are_counted_and_unknown_events_ignored() {
    let mut client = Client::new();
    let orphan = EntitySnapshot {
        owner: 9,
        ..entry("a", 1, 0.0)
    };
    let events = vec![event(0, 1), event(1, 9), event(77, 1)];
    client.receive(&SnapshotMessage {
        events,
        ..keyframe(1, [orphan])
    });
    assert_eq!(
        client
            .update
            .events
            .iter()
            .map(|one| one.event.target)
            .collect::<Vec<_>>(),
        [None]
    );
    assert_eq!(
        (
            client.decoder.stats().unbound_references,
            client.decoder.poll_resync()
        ),
        (2, false)
    );
}

#[test]
fn a_reference_to_an_entity_not_yet_known_finds_it_later() {
    let mut client = Client::new();
    client.receive(&keyframe(
        1,
        [EntitySnapshot {
            owner_id: "caster".into(),
            ..entry("bolt", 0, 0.0)
        }],
    ));
    let owner = client.thing("bolt").owner.unwrap();
    assert!(!client.things.contains_key(&owner));
    client.receive(&delta(2, [entry("caster", 0, 3.0)]));
    assert_eq!(client.things[&owner].at[0], 3.0);
}

#[test]
fn a_stale_snapshot_is_reported_only_through_the_next_fresh_one() {
    let mut client = Client::new();
    client.receive(&keyframe(5, [entry("a", 1, 0.0)]));
    let stale = SnapshotMessage {
        events: vec![event(1, 1)],
        ..delta(5, [entry("", 1, 2.0)])
    };
    assert_eq!(client.receive(&stale), Decoded::Stale);
    assert!(client.update.snapshot.is_none());
    assert!(client.update.entities.is_empty());
    client.receive(&delta(6, []));
    assert_eq!(client.thing("a").at[0], 2.0);
    assert!(client.update.events.is_empty());
}

#[test]
fn the_applied_tick_stays_with_the_newest_acknowledged_input() {
    let mut client = Client::new();
    let sent = [(0, 7), (10, 100), (10, 0), (10, 101), (9, 50), (11, 0)];
    let kept = (1..).zip(sent).map(|(tick, (ack_tick, ack_applied_tick))| {
        client.receive(&SnapshotMessage {
            ack_tick,
            ack_applied_tick,
            ..delta(tick, [])
        });
        client
            .update
            .input_ack
            .map(|ack| (ack.stamp.0, ack.applied.map_or(0, |tick| tick.0)))
    });
    let expected = [
        None,
        Some((10, 100)),
        Some((10, 100)),
        Some((10, 101)),
        Some((10, 101)),
        Some((11, 0)),
    ];
    assert_eq!(kept.collect::<Vec<_>>(), expected);
}

#[test]
fn the_game_gets_the_last_stated_facing_and_a_count_of_teleports() {
    let mut client = Client::new();
    client.receive(&keyframe(
        1,
        [EntitySnapshot {
            facing_brad: 16385,
            ..entry("a", 1, 0.0)
        }],
    ));
    for (tick, x, facing_brad, teleports) in [(2, 1.0, 0, 0), (3, 30.0, 65537, 1)] {
        client.receive(&delta(
            tick,
            [EntitySnapshot {
                facing_brad,
                ..entry("", 1, x)
            }],
        ));
        assert_eq!(
            (
                client.thing("a").facing,
                client.update.entities[0].teleports
            ),
            (16385, teleports)
        );
    }
}

#[test]
fn an_entity_that_the_adapter_declines_is_absent_meanwhile() {
    let mut client = Client::new();
    let counts = [(1, -1), (2, 1), (3, -1), (4, 1)].map(|(tick, hp)| {
        client.receive(&delta(
            tick,
            [EntitySnapshot {
                hp,
                ..entry("a", 0, 0.0)
            }],
        ));
        client.things.len()
    });
    assert_eq!(counts, [0, 1, 0, 1]);
}

#[test]
fn a_steady_delta_of_fifty_entities_allocates_nothing() {
    let mut client = Client::new();
    client.receive(&keyframe(
        1,
        (1..=50).map(|handle| entry(&format!("mob{handle}"), handle, 0.0)),
    ));
    let moved = |tick: u64| {
        let entries = (1..=50).map(|handle| EntitySnapshot {
            changed_fields: mask::X | mask::STATS,
            stats: vec![StatValue {
                stat_id: 0,
                value: tick as i32,
            }],
            ..entry("", handle, tick as f32)
        });
        body_of(&SnapshotMessage {
            events: vec![event(1, 7)],
            ..delta(tick, entries)
        })
    };
    client.read(&moved(2)).unwrap();
    client.read(&moved(3)).unwrap();
    for body in (4..20).map(moved) {
        let counted = allocation_counter::measure(|| {
            client.decoder.decode(&body, &mut client.update).unwrap();
        });
        assert_eq!((counted.count_total, client.update.entities.len()), (0, 50));
    }
}
