use prost::Message;

use super::*;

fn with_budget(budget: usize) -> Pair {
    Pair::with(
        3,
        Encoding::Protobuf,
        ClassicConfig {
            budget,
            keyframe_interval: 1000,
            ..ClassicConfig::default()
        },
    )
}

#[test]
fn a_crowd_takes_turns_within_the_budget_and_the_own_entity_never_waits() {
    let mut pair = with_budget(200);
    pair.encoder.request_keyframe();
    let mut everyone: Vec<_> = (0..60)
        .map(|nth| pair.spawn(&format!("mob{nth}"), 1.0 + nth as f32 / 2.0))
        .collect();
    everyone.push(pair.me());
    for round in 1..=40 {
        everyone.iter().for_each(|&id| pair.edit(id).hp = round);
        assert!((180..=200).contains(&pair.snapshot().encoded_len()));
        assert_eq!(pair.client.thing("me").hp, round);
    }
    assert_eq!(pair.client.things.len(), 61);
    assert!(pair.client.things.values().all(|thing| thing.hp >= 37));
}

#[test]
fn priority_comes_before_distance_and_handles_go_only_to_what_is_written() {
    let mut pair = with_budget(50);
    let [_, boss, _] =
        [("far", 30.0), ("boss", 40.0), ("near", 1.0)].map(|(name, x)| pair.spawn(name, x));
    pair.world().set_priority(boss, 2.0).unwrap();
    let mut sent = || -> Vec<_> {
        pair.snapshot()
            .entities
            .into_iter()
            .map(|entry| (entry.id, entry.handle))
            .collect()
    };
    assert_eq!(
        sent(),
        [("me".into(), 1), ("boss".into(), 2), ("near".into(), 3)]
    );
    assert_eq!(sent(), [("far".into(), 4)]);
}

#[test]
fn an_entity_over_the_budget_goes_alone_and_removals_wait_for_room() {
    let mut pair = with_budget(30);
    let (me, mobs) = (
        pair.me(),
        ["mob-one", "mob-two", "mob-three", "mob-four"].map(|name| pair.spawn(name, 1.0)),
    );
    (0..5).for_each(|_| drop(pair.snapshot()));
    mobs.iter().for_each(|&id| drop(pair.world().despawn(id)));
    pair.edit(me).stats = (1..20).map(|id| (id, 1)).collect();
    let counts = [(); 3]
        .map(|()| pair.snapshot())
        .map(|message| (message.entities.len(), message.removed.len()));
    assert_eq!(counts, [(1, 0), (0, 2), (0, 2)]);
    assert_eq!(pair.client.names(), ["me"]);
}

#[test]
fn the_removal_of_the_own_entity_never_waits() {
    let mut pair = with_budget(30);
    let (me, mob) = (pair.me(), pair.spawn("mob", 1.0));
    (0..3).for_each(|_| drop(pair.snapshot()));
    pair.world().despawn(me);
    pair.edit(mob).stats = (1..20).map(|id| (id, 1)).collect();
    assert_eq!(pair.snapshot().removed, ["me"]);
}

#[test]
fn a_world_larger_than_a_frame_arrives_over_several() {
    for encoding in [Encoding::Protobuf, Encoding::Json] {
        let mut pair = Pair::with(
            3,
            encoding,
            ClassicConfig {
                budget: 0,
                ..ClassicConfig::default()
            },
        );
        for nth in 0..2200 {
            pair.spawn(&format!("{nth:0>500}"), 1.0);
        }
        let snapshots = (1..20)
            .find(|_| !pair.snapshot().entities.is_empty() && pair.client.things.len() == 2201);
        assert!(snapshots.is_some_and(|count| count > 1), "{encoding:?}");
    }
}
