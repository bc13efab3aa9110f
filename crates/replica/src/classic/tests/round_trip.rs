use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Changes the world in one of seven ways. Few names are used, so that they are often inherited.
fn apply(pair: &mut Pair, places: &mut [Option<NetId>; 8], (what, place, value): (u8, usize, u8)) {
    let (other, key) = (places[usize::from(value) % 8], u32::from(value % 3) + 1);
    let Some(id) = places[place] else {
        places[place] = Some(pair.spawn(&format!("thing{place}"), 1.0));
        return;
    };
    match what {
        0 => places[place] = pair.world().despawn(id).and(None),
        1 => pair.edit(id).at = [f32::from(value % 7) * 12.0, 0.0, f32::from(value % 8)],
        2 => pair.edit(id).owner = other,
        3 => drop(pair.edit(id).stats.insert(key, value.into())),
        4 => drop(pair.edit(id).statuses.insert(key, other)),
        5 => drop((
            pair.edit(id).stats.remove(&key),
            pair.edit(id).statuses.remove(&key),
        )),
        _ => pair.edit(id).hp = value.into(),
    }
}

/// The server's visible things as the client should have them, by the client's ids.
fn expected(pair: &Pair, encoding: Encoding) -> BTreeMap<NetId, Thing> {
    let world = pair.realm.world();
    let on_client = |id: Option<NetId>| {
        let visible = world.entity(id?)?.at[0] <= 50.0;
        visible.then(|| {
            pair.client
                .id(id.and_then(|id| world.classic_name(id)).unwrap_or("me"))
        })
    };
    let translated = world.entities().filter_map(|(id, thing)| {
        let mut thing = Thing {
            owner: on_client(thing.owner),
            ..thing.clone()
        };
        for source in thing.statuses.values_mut() {
            *source = on_client(*source).filter(|_| encoding == Encoding::Protobuf);
        }
        Some((on_client(Some(id))?, thing))
    });
    translated.collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_client_converges_on_the_server_after_any_changes(
        encoding in prop::sample::select(&[Encoding::Protobuf, Encoding::Json]),
        budget in prop::sample::select(&[0, 1, 60]),
        rounds in prop::collection::vec(prop::collection::vec((0..7_u8, 0..8_usize, any::<u8>()), 0..12), 1..20),
    ) {
        let config = ClassicConfig { budget, keyframe_interval: u32::MAX, ..ClassicConfig::default() };
        let (mut pair, mut places) = (Pair::with(3, encoding, config), [None; 8]);
        for changes in rounds {
            if changes.len() == 11 {
                pair.encoder.request_keyframe();
            }
            changes.into_iter().for_each(|change| apply(&mut pair, &mut places, change));
            pair.snapshot();
        }
        let quiet = |message: SnapshotMessage| message.entities.is_empty() && message.removed.is_empty();
        prop_assert!((0..40).any(|_| quiet(pair.snapshot())));
        prop_assert_eq!(&pair.client.things, &expected(&pair, encoding));
        prop_assert_eq!(pair.client.decoder.stats().unbound_references, 0);
    }
}
