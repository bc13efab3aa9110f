//! Baselines that are built from values, and the deltas that clients share through them.

use std::collections::VecDeque;

use tickwire_delta::Delta;
use tickwire_game::Update;

use super::arena::{Arena, Role, Thing, body_at, realm};
use super::link::{Random, faulty, lossy, slow};
use super::pair::Pair;
use crate::internal::{LaneDecoder, LaneEncoder};
use crate::lane::LaneConfig;
use crate::{Visibility, World, WorldConfig};

fn walk(world: &mut World<Arena>) {
    for (id, thing) in world.entities_mut() {
        if let Thing::Body(body) = thing {
            body.position[0] += 0.3;
            body.position[1] = (body.position[0] / 7.0 + id.index() as f32).sin();
        }
    }
}

/// The bytes of a snapshot of twenty walkers, on average.
fn bytes_while_walking(pair: &mut Pair, snapshots: usize) -> usize {
    while pair.world().entity_count() < 20 {
        pair.world().spawn(body_at([0.0; 3]));
    }
    let step = |_| {
        walk(pair.world());
        pair.step()
    };
    (0..snapshots).map(step).sum::<usize>() / snapshots
}

#[test]
fn clients_on_mixed_lossy_links_share_most_deltas_and_each_decodes_the_truth() {
    let (mut realm, mut random) = (realm(WorldConfig::default()), Random::new(1));
    let client = |nth: usize| {
        let player = realm.join("user", "", &Role::Watcher).unwrap();
        let acks = VecDeque::from(vec![Vec::new(); 1 + nth % 4]);
        (
            player,
            LaneEncoder::new(LaneConfig::default()),
            LaneDecoder::new(),
            acks,
        )
    };
    let mut clients: Vec<_> = (0..60).map(client).collect();
    for _ in 0..5 {
        realm.world_mut().spawn(body_at([0.0; 3]));
    }
    let (mut update, mut coded, mut sent) = (Update::<Arena>::default(), 0, 0);
    for _ in 0..60 {
        walk(realm.world_mut());
        realm.tick();
        realm.capture();
        for (player, encoder, decoder, acks) in &mut clients {
            encoder.handle_ack(&acks.pop_front().unwrap()).unwrap();
            encoder.encode(realm.captured(), *player).unwrap();
            let packet = encoder.poll_packet().unwrap();
            if !random.chance(0.02) {
                decoder.handle_packet(packet, &mut update).unwrap();
                for entity in &update.entities {
                    let truth = realm.world().entity(entity.id).unwrap();
                    assert_eq!(entity.state, truth.rounded());
                    sent += 1;
                }
            }
            acks.push_back(Vec::new());
            if !random.chance(0.02) {
                decoder.write_ack(acks.back_mut().unwrap());
            }
        }
        coded += realm.captured().scratch.values_coded();
    }
    assert!(sent > 17_000 && coded < sent / 5, "{coded} of {sent}");
}

#[test]
fn lost_acknowledgements_and_late_packets_cost_little_and_refuse_nothing() {
    let mut clean = Pair::new(Role::Watcher);
    clean.set_link(slow(2));
    let usual = bytes_while_walking(&mut clean, 300);
    for (down, up) in [
        (faulty(0.05, 0.0, 1, 3), slow(2)),
        (slow(2), lossy(0.7, 0)),
        (faulty(0.05, 0.1, 0, 3), faulty(0.6, 0.1, 0, 3)),
    ] {
        let mut pair = Pair::new(Role::Watcher);
        pair.set_packet_links(down, up);
        let bytes = bytes_while_walking(&mut pair, 300);
        assert!(bytes < usual * 3 / 2, "{bytes} against {usual}");
        let stats = pair.decoder.stats();
        assert_eq!((stats.late, stats.malformed), (0, 0));
    }
}

#[test]
fn states_from_before_an_entity_left_the_view_are_no_guides() {
    for (away, delay) in [(1, 0), (1, 2), (2, 1), (3, 3)] {
        let mut pair = Pair::new(Role::Watcher);
        pair.set_link(slow(delay));
        let id = pair.world().spawn(body_at([0.0; 3]));
        for (visibility, snapshots) in [(Visibility::Never, away), (Visibility::Always, 20)]
            .into_iter()
            .cycle()
            .take(6)
        {
            pair.world().set_visibility(id, visibility).unwrap();
            bytes_while_walking(&mut pair, snapshots);
        }
        assert!(pair.sees(id));
        assert_eq!(
            pair.decoder.stats().late + pair.decoder.stats().malformed,
            0
        );
    }
}

#[test]
fn a_tick_that_is_sent_again_and_again_does_not_crowd_out_the_guides() {
    let mut pair = Pair::new(Role::Fighter);
    for (ticks, snapshots) in [(1, 20), (0, 30), (1, 20)] {
        pair.ticks_per_snapshot = ticks;
        for _ in 0..snapshots {
            let packet = pair.snapshot().remove(0);
            (pair.decoder)
                .handle_packet(&packet, &mut Update::default())
                .unwrap();
            pair.exchange();
        }
    }
    assert_eq!(pair.encoder.stats().whole_states, 1);
}

#[test]
fn a_large_state_that_changes_during_a_slow_transfer_goes_reliably_only_once() {
    let mut pair = Pair::new(Role::Watcher);
    pair.set_link(slow(4));
    pair.stream = slow(200);
    pair.world().global_mut().banner = Random::new(1).bytes(5000);
    for _ in 0..300 {
        pair.world().global_mut().score += 1;
        pair.step();
    }
    assert!(pair.board.score > 290);
    assert_eq!(pair.encoder.stats().oversized_states, 1);
}

#[test]
fn entities_that_wait_long_for_the_budget_still_go_as_deltas() {
    let lane = LaneConfig {
        budget: 1,
        ..LaneConfig::default()
    };
    let mut pair = Pair::with(Role::Watcher, WorldConfig::default(), lane);
    for _ in 0..100 {
        pair.world().spawn(body_at([0.0; 3]));
    }
    bytes_while_walking(&mut pair, 400);
    let stats = pair.encoder.stats();
    assert!(stats.entity_updates > 350);
    assert!(stats.whole_states <= 100, "{stats:?}");
}
