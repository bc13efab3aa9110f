use std::collections::BTreeMap;

use tickwire_game::NetId;

use super::arena::{Role, Thing, body, body_at};
use super::interest::within_ten;
use super::link::{Random, lossy, slow};
use super::pair::Pair;
use crate::WorldConfig;
use crate::lane::LaneConfig;

/// Moves every body unpredictably, within a unit of where `x` puts it.
fn jiggle(pair: &mut Pair, random: &mut Random) {
    for (_, thing) in pair.world().entities_mut() {
        if let Thing::Body(body) = thing {
            body.position[1] = random.within(1.0);
        }
    }
}

/// How many of `snapshots` have news of each entity, while none of them exceeds the budget.
fn turns(pair: &mut Pair, budget: usize, snapshots: usize) -> BTreeMap<NetId, usize> {
    pair.encoder.set_budget(budget);
    let (mut turns, random) = (BTreeMap::new(), &mut Random::new(3));
    for _ in 0..snapshots {
        jiggle(pair, random);
        let bytes = pair.step();
        assert!((budget * 3 / 4..=budget).contains(&bytes), "{bytes} bytes");
        let now = pair.realm.world().tick();
        for entity in pair.shown.values().filter(|entity| entity.tick == now) {
            *turns.entry(entity.id).or_default() += 1;
        }
    }
    turns
}

#[test]
fn under_a_budget_nothing_starves_and_nothing_blinks_out() {
    let mut pair = Pair::new(Role::Fighter);
    let ids = [0.0; 100].map(|x| pair.world().spawn(body(x)));
    pair.world().set_priority(ids[0], 0.0).unwrap();
    pair.world().set_priority(ids[1], f32::INFINITY).unwrap();
    let turns = turns(&mut pair, 100, 400);
    assert_eq!((turns.len(), pair.vanished.len()), (101, 0));
    assert_eq!(turns[&pair.avatar()], 400);
    assert!(ids[2..].iter().all(|id| turns[id] > 40));
}

#[test]
fn priority_and_nearness_decide_the_shares() {
    let mut pair = within_ten(Role::Fighter);
    let [plain, important, distant] = [0.0, 0.0, 9.5].map(|x| pair.world().spawn(body(x)));
    pair.world().set_priority(important, 3.0).unwrap();
    for _ in 0..200 {
        pair.world().spawn(body(0.0));
    }
    let turns = turns(&mut pair, 80, 400);
    let share = |id| turns[&id] as f32 / turns[&plain] as f32;
    assert!(
        (2.4..3.6).contains(&share(important)),
        "{}",
        share(important)
    );
    assert!((0.25..0.5).contains(&share(distant)), "{}", share(distant));
}

#[test]
fn the_budget_can_change_in_play() {
    let mut pair = Pair::new(Role::Watcher);
    for _ in 0..1500 {
        pair.world().spawn(body(0.0));
    }
    for budget in [2500, 200, 1300] {
        turns(&mut pair, budget, 8);
    }
}

#[test]
fn a_budget_of_nothing_still_sends_the_own_entity_and_one_more() {
    let mut pair = Pair::new(Role::Fighter);
    pair.encoder.set_budget(0);
    for _ in 0..5 {
        pair.world().spawn(body(0.0));
    }
    pair.run(3);
    assert_eq!(pair.shown.len(), 4);
    assert!(pair.encoder.stats().deferred > 0);
}

#[test]
fn joining_a_world_of_5000_entities_at_5_percent_loss_converges() {
    let mut pair = Pair::new(Role::Fighter);
    pair.set_link(lossy(0.05, 1));
    let random = &mut Random::new(8);
    for _ in 0..5000 {
        pair.world()
            .spawn(body_at([random.within(500.0), random.within(500.0), 0.0]));
    }
    pair.run(25);
    assert!(pair.is_converged());
    assert_eq!(pair.shown.len(), 5001);
    pair.run(15);
    assert!(pair.step() < 10);
}

#[test]
fn a_large_budget_over_a_long_round_trip_still_settles() {
    let lane = LaneConfig {
        max_packet: 128,
        budget: usize::MAX,
        ..LaneConfig::default()
    };
    let mut pair = Pair::with(Role::Watcher, WorldConfig::default(), lane);
    pair.set_link(slow(10));
    for nth in 0..600 {
        pair.world().spawn(body(nth as f32));
    }
    pair.run(150);
    assert!(pair.is_converged());
    assert!(pair.step() < 10);
}

#[test]
fn large_states_that_wait_for_a_stalled_stream_hold_up_nothing_else() {
    let mut pair = Pair::new(Role::Watcher);
    pair.stream = slow(60);
    let random = &mut Random::new(2);
    for _ in 0..30 {
        pair.world().spawn(Thing::Sign(random.bytes(1500)));
    }
    let ids = [0.0; 20].map(|x| pair.world().spawn(body(x)));
    for _ in 0..30 {
        jiggle(&mut pair, random);
        pair.step();
    }
    assert!(ids.iter().all(|id| pair.shown[id].tick.0 == 30));
    assert_eq!(pair.encoder.stats().oversized_states, 16);
    pair.run(100);
    assert!(pair.is_converged());
}

#[test]
fn losing_any_one_packet_while_a_value_goes_there_and_back_leaves_nothing_stale() {
    for (lost_snapshot, lost_packet) in (0..5).flat_map(|nth| [(nth, 0), (nth, 1), (nth, 2)]) {
        let lane = LaneConfig {
            max_packet: 128,
            ..LaneConfig::default()
        };
        let mut pair = Pair::with(Role::Watcher, WorldConfig::default(), lane);
        let ids = [0.0; 100].map(|x| pair.world().spawn(body(x)));
        pair.run(4);
        pair.encoder.set_budget(330);
        // So the server never learns which clients saw the value in between.
        pair.set_packet_links(slow(0), lossy(1.0, 0));
        for snapshot in 0..5 {
            for id in ids {
                pair.world().body(id).health = if snapshot == 0 { 1 << 20 } else { 0 };
            }
            let packets = pair.snapshot();
            if snapshot == 0 {
                assert_eq!(packets.len(), 3);
                assert_ne!(pair.encoder.stats().deferred, 0);
            }
            for (nth, packet) in packets.iter().enumerate() {
                if (snapshot, nth) != (lost_snapshot, lost_packet) {
                    pair.deliver(packet).unwrap();
                }
            }
            pair.exchange();
        }
        pair.run(8);
        assert!(pair.is_converged());
    }
}
