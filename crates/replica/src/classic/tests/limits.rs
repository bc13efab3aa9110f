use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tickwire_wire::internal::mask;
use tickwire_wire::proto::StatValue;

use super::*;

fn exceeded(client: &mut Client, message: &SnapshotMessage) -> Option<&'static str> {
    match client.read(&body_of(message)) {
        Err(ClassicError::OverLimit { what, .. }) => Some(what),
        other => other.map(|_| None).unwrap(),
    }
}

fn strangers(numbers: std::ops::Range<u32>) -> impl Iterator<Item = EntitySnapshot> {
    numbers.map(|number| entry(&number.to_string(), number + 1, 0.0))
}

#[test]
fn entities_are_limited_in_one_snapshot_and_over_many() {
    let mut client = Client::new();
    assert_eq!(
        exceeded(&mut client, &keyframe(1, strangers(0..16_384))),
        None
    );
    assert_eq!(
        exceeded(&mut client, &delta(2, strangers(16_384..16_385))),
        Some("entities")
    );

    let empty_entries = body_of(&keyframe(1, vec![EntitySnapshot::default(); 500_000]));
    let counted =
        allocation_counter::measure(|| assert!(Client::new().read(&empty_entries).is_err()));
    assert!(counted.bytes_max < 16 << 20, "{counted:?}");
}

#[test]
fn ids_and_lists_are_limited() {
    let mut client = Client::new();
    assert_eq!(
        exceeded(&mut client, &delta(1, [entry(&"a".repeat(512), 1, 0.0)])),
        None
    );
    assert!(exceeded(&mut client, &delta(2, [entry(&"a".repeat(513), 2, 0.0)])).is_some());
    let more_stats = |tick, ids: std::ops::Range<u32>| {
        let stats = ids.map(|stat_id| StatValue { stat_id, value: 1 }).collect();
        delta(
            tick,
            [EntitySnapshot {
                changed_fields: mask::STATS,
                stats,
                ..entry("", 1, 0.0)
            }],
        )
    };
    assert_eq!(exceeded(&mut client, &more_stats(3, 0..256)), None);
    assert_eq!(
        exceeded(&mut client, &more_stats(4, 256..257)),
        Some("stats on one entity")
    );
}

#[test]
fn handles_that_pile_up_without_a_keyframe_bring_a_resync() {
    let mut client = Client::new();
    let outcomes = [0, 1, 2].map(|round| {
        let entries = (0..16_384).map(|nth| entry("a", round * 16_384 + nth + 1, 0.0));
        client.receive(&delta(u64::from(round) + 1, entries))
    });
    assert_eq!(
        outcomes,
        [Decoded::Fresh, Decoded::Fresh, Decoded::Unresolved]
    );
    assert!(client.decoder.poll_resync());
}

#[test]
fn endless_churn_reuses_indexes_but_never_an_id_that_is_referred_to() {
    let mut client = Client::new();
    let anchor = EntitySnapshot {
        owner_id: "absent".into(),
        ..entry("anchor", 0, 0.0)
    };
    let mut ever = std::collections::BTreeSet::new();
    for round in 0..100 {
        client.receive(&keyframe(
            u64::from(round) + 1,
            strangers(round * 100..round * 100 + 100).chain([anchor.clone()]),
        ));
        ever.extend(client.things.keys().copied());
    }
    assert_eq!(ever.len(), 10_001);
    assert!(ever.iter().all(|id| id.index() < 2500));
    assert_eq!(client.decoder.name(*ever.first().unwrap()), None);
    assert_eq!(
        client.decoder.name(client.thing("anchor").owner.unwrap()),
        Some("absent")
    );
}

#[test]
fn a_frame_of_another_type_is_an_error() {
    assert!(matches!(
        Client::new().read(&[0x08, 0x0a]),
        Err(ClassicError::Malformed(_))
    ));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_snapshots_never_panic(damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..20)) {
        let mut client = Client::new();
        for (tick, (place, byte)) in (1..).zip(damage) {
            let entries = [EntitySnapshot { owner: 2, stats_removed: vec![1], ..entry("a", 1, 1.0) }, entry("me", 2, 2.0)];
            let mut body = body_of(&SnapshotMessage { removed: vec!["b".into()], full: byte < 50, ..delta(tick, entries) });
            *place.get_mut(&mut body) = byte;
            if client.read(&body) == Ok(Decoded::Fresh) {
                prop_assert!(client.things.len() <= client.decoder.stats().entities);
            }
        }
    }
}
