//! Seeded runs that mix every kind of change with every kind of fault.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tickwire_game::{NetId, Tick};
use tickwire_transport::Conditions;

use super::arena::{Event, Input, Role, Thing, body_at};
use super::link::{Random, faulty, lossy, slow};
use super::pair::Pair;
use crate::lane::LaneConfig;
use crate::{Audience, Visibility, WorldConfig};

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    let more = std::env::var("PROPTEST_CASES").ok();
    ProptestConfig {
        cases: more.and_then(|cases| cases.parse().ok()).unwrap_or(cases),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 64,
        ..ProptestConfig::default()
    }
}

fn faults() -> impl Strategy<Value = Conditions> {
    let jitter = prop_oneof![0..3u32, 0..12u32, 0..90u32];
    let delay = prop_oneof![4 => 0..4u32, 1 => 0..25u32];
    (0.0..0.6, 0.0..0.3, delay, jitter)
        .prop_map(|(loss, twice, delay, jitter)| faulty(loss, twice, delay, jitter))
}

/// A start at 0, or just short of a power of two.
fn start() -> impl Strategy<Value = u64> {
    let powers = prop::sample::select(vec![11, 16, 22, 31, 32, 48]);
    prop_oneof![
        Just(0),
        (powers, 1..60u64).prop_map(|(power, short)| (1 << power) - short)
    ]
}

/// Changes the world in a few random ways.
pub(super) fn stir(pair: &mut Pair, random: &mut Random) {
    let player = pair.player;
    let stick = [random.within(1.0), random.within(1.0)];
    let shots = u8::from(random.chance(0.1));
    pair.input(
        player,
        Input {
            stick,
            shots,
            note: Vec::new(),
        },
    );

    let world = pair.world();
    let ids: Vec<NetId> = world.entities().map(|(id, _)| id).collect();
    for id in ids {
        // Some entities are busy, and the others rest for long stretches.
        let busy = if id.index() % 3 == 0 { 0.02 } else { 0.9 };
        match random.below(200) {
            0..4 => drop(world.despawn(id)),
            4 => drop(world.teleport(id)),
            5 => _ = world.give_control(player, id),
            6..12 => _ = world.release_control(id),
            12 => _ = world.set_owner(id, Some(player)),
            13 => _ = world.set_visibility(id, Visibility::Never),
            14..30 => _ = world.set_visibility(id, Visibility::Distance),
            30 => _ = world.set_priority(id, random.within(4.0).abs() + 0.2),
            _ if random.chance(busy) => change(world.entity_mut(id).unwrap(), random),
            _ => {}
        }
    }
    while world.entity_count() < 30 && random.chance(0.7) {
        world.spawn(match random.below(12) {
            0 => Thing::Sign(sized_at_random(random)),
            _ => body_at([random.within(12.0), random.within(12.0), 0.0]),
        });
    }
    match random.below(30) {
        0 => world.global_mut().banner = sized_at_random(random),
        1..6 => world.global_mut().score ^= 1,
        _ => {}
    }
}

fn sized_at_random(random: &mut Random) -> Vec<u8> {
    let len = random.below(300) as usize;
    random.bytes(len)
}

fn change(thing: &mut Thing, random: &mut Random) {
    match thing {
        Thing::Body(body) => match random.below(8) {
            0 => body.health ^= 1,
            1 => body.gold += 1,
            axis => body.position[axis as usize % 2] += random.within(1.5),
        },
        Thing::Sign(text) if random.chance(0.1) => *text = sized_at_random(random),
        _ => {}
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    /// The pair checks each state as it arrives.
    #[test]
    fn no_state_is_ever_wrong_and_the_client_converges_once_faults_stop(
        seed: u64,
        (down, up) in (faults(), faults()),
        (first_tick, first_packet) in (start(), start()),
        max_packet in prop_oneof![128..200usize, Just(1150)],
        budget in prop_oneof![0..300usize, Just(8192)],
        reuse_delay in prop::option::weighted(0.8, prop_oneof![Just(0), 0..200u64]),
        ticks_per_snapshot in 1..5u64,
    ) {
        let config = WorldConfig {
            start_tick: Tick(first_tick),
            reuse_ids: reuse_delay.is_some(),
            id_reuse_delay: Duration::from_millis(reuse_delay.unwrap_or(0)),
            interest_radius: 10.0,
            ..WorldConfig::default()
        };
        let lane = LaneConfig { max_packet, budget, packets_before: first_packet };
        let mut pair = Pair::with(Role::Fighter, config, lane);
        pair.ticks_per_snapshot = ticks_per_snapshot;
        pair.reseed(seed);
        let random = &mut Random::new(!seed);

        let mut emitted = Vec::new();
        for number in 0..160 {
            if number % 40 == 0 {
                pair.set_link(down);
                match random.below(6) {
                    0 => pair.set_packet_links(lossy(1.0, 0), up),
                    1 => pair.set_packet_links(down, lossy(1.0, 0)),
                    _ => pair.set_packet_links(down, up),
                }
            }
            stir(&mut pair, random);
            pair.world().emit(Event::Numbered(number), Audience::All).unwrap();
            // After a snapshot, an event has the next tick.
            emitted.push((pair.world().tick() + u64::from(number > 0), Event::Numbered(number)));
            pair.step();
        }

        pair.set_link(slow(0));
        pair.input(pair.player, Input::default());
        pair.run(250);
        prop_assert!(pair.is_converged());
        prop_assert!(pair.shown.values().all(|entity| entity.resting));
        pair.events.retain(|(_, event)| *event != Event::Bang);
        prop_assert_eq!(pair.events, emitted);
    }
}

#[test]
fn every_delivered_packet_is_usable_under_loss_and_mild_reordering() {
    let mut pair = Pair::new(Role::Fighter);
    pair.set_link(faulty(0.1, 0.1, 1, 3));
    let random = &mut Random::new(5);
    for _ in 0..600 {
        stir(&mut pair, random);
        pair.step();
    }
    let stats = pair.decoder.stats();
    assert_eq!((stats.late, stats.malformed), (0, 0));
    assert!(stats.packets > 500);
    assert!(stats.duplicates > 20);
    assert!(pair.encoder.stats().packets > stats.packets + 20);
}

#[test]
fn a_blackout_longer_than_any_history_heals_by_itself() {
    for (down, up) in [(1.0, 1.0), (1.0, 0.0), (0.0, 1.0)] {
        let mut pair = Pair::new(Role::Fighter);
        let mover = pair.world().spawn(body_at([0.0; 3]));
        let random = &mut Random::new(9);
        for snapshot in 0..2200 {
            if snapshot == 20 {
                pair.set_packet_links(lossy(down, 0), lossy(up, 0));
            }
            if snapshot % 100 < 4 {
                stir(&mut pair, random);
            }
            if let Some(thing) = pair.world().entity_mut(mover) {
                change(thing, random);
            }
            pair.step();
        }
        pair.set_link(slow(0));
        pair.input(pair.player, Input::default());
        pair.run(15);
        assert!(pair.is_converged());
        assert_eq!(pair.decoder.stats().late, 0);
    }
}

#[test]
fn a_state_that_the_client_may_have_dropped_never_becomes_a_baseline() {
    for delay in 52..66 {
        let mut pair = Pair::new(Role::Fighter);
        pair.set_packet_links(slow(0), slow(delay));
        pair.run(200);
        assert_eq!(pair.decoder.stats().late, 0, "delay {delay}");
        assert_eq!(
            pair.encoder.stats().whole_states < 200,
            delay <= 56,
            "{delay}"
        );
    }
}

#[test]
fn an_entity_that_is_idle_across_a_wrap_wakes_as_a_delta() {
    for wrap in [1 << 16, 1 << 31, 1 << 32] {
        let config = WorldConfig {
            start_tick: Tick(wrap - 200),
            ..WorldConfig::default()
        };
        let lane = LaneConfig {
            packets_before: wrap - 200,
            ..LaneConfig::default()
        };
        let mut pair = Pair::with(Role::Watcher, config, lane);
        let id = pair.world().spawn(body_at([5.0; 3]));
        pair.run(400);
        pair.world().body(id).health = 1;
        pair.step();
        assert_eq!(pair.shown[&id].tick, Tick(wrap + 201));
        assert_eq!(pair.encoder.stats().whole_states, 1);
    }
}

#[test]
fn a_packet_overtaken_by_a_whole_replay_window_is_refused() {
    let mut pair = Pair::new(Role::Fighter);
    pair.run(5);
    let late = pair.snapshot().remove(0);
    pair.run(64);
    for _ in 64..1900 {
        assert_eq!(
            pair.deliver(&late).unwrap_err(),
            crate::lane::PacketError::Late
        );
        pair.step();
    }
}
