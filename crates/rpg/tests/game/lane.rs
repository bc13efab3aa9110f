use std::collections::VecDeque;

use tickwire_delta::{Delta, Quantized, View};
use tickwire_replica::internal::{LaneDecoder, LaneEncoder};
use tickwire_replica::lane::LaneConfig;
use tickwire_rpg::Wander;

use super::*;

const PLAYERS: usize = 100;
const WARM_UP: usize = 15;
const SNAPSHOTS: usize = 150;

/// Wandering players in view of each other, seen by one of them over a link on which a snapshot is
/// acknowledged in time for the second one after it.
#[test]
fn a_walking_player_costs_under_three_bytes_a_snapshot() {
    let mut arena = Arena::with(
        Map::default(),
        RpgRules::new(config(|config| config.spawn_spread = 20.0)),
    );
    let mut bots: Vec<_> = (0..PLAYERS as u64)
        .map(|seed| {
            (
                arena.join(&format!("bot-{seed}")),
                Wander::new(seed, [0.0; 2], 24.0),
            )
        })
        .collect();
    let mut classic = arena.watch(bots[0].0, Encoding::Protobuf);
    let (mut encoder, mut decoder) = (
        LaneEncoder::new(LaneConfig::default()),
        LaneDecoder::<Rpg>::new(),
    );
    let (mut update, mut acks) = (Update::default(), VecDeque::from([Vec::new()]));
    let (mut lane_bytes, mut classic_bytes, mut states) = (0, 0, 0);

    for snapshot in 0..WARM_UP + SNAPSHOTS {
        if snapshot == WARM_UP {
            (lane_bytes, classic_bytes, states) = (0, 0, 0);
        }
        for _ in 0..4 {
            for (hero, wander) in &mut bots {
                let input = wander.input(arena.actor(hero.id).position, 1.0 / 60.0);
                arena.input(*hero, input.rounded());
            }
            arena.run(1);
        }
        arena.realm.capture();
        classic_bytes += classic.receive(&arena);
        encoder
            .encode(arena.realm.captured(), classic.player)
            .unwrap();
        while let Some(packet) = encoder.poll_packet() {
            lane_bytes += packet.len();
            decoder.handle_packet(packet, &mut update).unwrap();
            for entity in &update.entities {
                let view = if entity.controlled {
                    View::Exact
                } else {
                    View::Public
                };
                assert!(
                    entity
                        .state
                        .first_difference(arena.world().entity(entity.id).unwrap(), view)
                        .is_none()
                );
                states += 1;
            }
        }
        let mut ack = Vec::new();
        decoder.write_ack(&mut ack);
        acks.push_back(ack);
        if let Some(ack) = acks.pop_front().filter(|ack| !ack.is_empty()) {
            encoder.handle_ack(&ack).unwrap();
        }
    }

    assert_eq!(states, PLAYERS * SNAPSHOTS);
    let [lane, classic] = [lane_bytes, classic_bytes].map(|bytes| bytes as f64 / states as f64);
    println!("bytes per player per snapshot: lane {lane:.2}, classic {classic:.2}");
    assert!(lane < 3.0, "lane {lane:.2}, classic {classic:.2}");
    assert!(classic < 25.0, "lane {lane:.2}, classic {classic:.2}");
}

#[test]
fn quantizing_an_actor_with_stats_and_a_status_allocates_nothing_once_warm() {
    let mut arena = Arena::new();
    let hero = arena.join("ann");
    arena.input(hero, cast(AbilityId::SECOND_WIND, None, [0.0; 3]));
    arena.run(1);
    assert_eq!(arena.actor(hero.id).statuses().len(), 1);
    let entity = arena.world().entity(hero.id).unwrap();
    let mut quantized = Quantized::new(entity, View::Exact);
    let counted = allocation_counter::measure(|| {
        quantized.set(entity, View::Exact);
        assert!(quantized.value().same_as(entity, View::Exact));
    });
    assert_eq!(counted.count_total, 0);
}
