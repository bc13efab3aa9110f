use std::collections::BTreeSet;
use std::time::Duration;

use super::arena::{Role, body, realm};
use super::pair::Pair;
use crate::WorldConfig;
use crate::lane::{LaneConfig, PacketError};

fn reuse_after(milliseconds: u64) -> WorldConfig {
    WorldConfig {
        id_reuse_delay: Duration::from_millis(milliseconds),
        ..WorldConfig::default()
    }
}

fn hasty_pair() -> Pair {
    Pair::with(Role::Watcher, reuse_after(0), LaneConfig::default())
}

#[test]
fn indexes_are_reused_first_in_first_out_after_the_delay() {
    let mut realm = realm(reuse_after(50));
    let ids = [0.0; 3].map(|x| realm.world_mut().spawn(body(x)));
    for nth in [2, 0, 1] {
        realm.world_mut().despawn(ids[nth]);
    }
    realm.tick();
    realm.tick();
    assert_eq!(realm.world_mut().spawn(body(0.0)).index(), 3);
    assert_eq!(realm.stats().ids_waiting, 3);

    realm.tick();
    let reused = [0.0; 3].map(|x| realm.world_mut().spawn(body(x)).to_string());
    assert_eq!(reused, ["2v1", "0v1", "1v1"]);
    assert_eq!(realm.stats().ids_waiting, 0);
}

#[test]
fn without_reuse_indexes_only_rise_and_storage_does_not() {
    let mut realm = realm(WorldConfig {
        reuse_ids: false,
        ..reuse_after(0)
    });
    for index in 0..500 {
        let id = realm.world_mut().spawn(body(0.0));
        assert_eq!(id.index(), index);
        assert_eq!(realm.world().entities.find(id).unwrap().0, 0);
        realm.world_mut().despawn(id);
        realm.tick();
    }
    assert_eq!(realm.stats().ids_waiting, 0);
}

#[test]
fn endless_spawn_waves_keep_indexes_under_128() {
    let mut pair = Pair::with(Role::Watcher, reuse_after(50), LaneConfig::default());
    for _ in 0..100 {
        let wave = [0.0; 64].map(|x| pair.world().spawn(body(x)));
        pair.run(3);
        for id in wave {
            pair.world().despawn(id);
        }
    }
    assert_eq!(pair.appeared.iter().collect::<BTreeSet<_>>().len(), 6400);
    assert_eq!(pair.appeared.iter().map(|id| id.index()).max(), Some(127));
}

#[test]
fn an_index_under_128_costs_one_byte() {
    let bits = |index| {
        let mut out = tickwire_delta::BitWriter::new();
        crate::lane::format::write_index(index, &mut out);
        out.bit_len()
    };
    assert_eq!([bits(0), bits(127), bits(128)], [8, 8, 10]);
}

#[test]
fn spawns_arrive_in_the_order_they_were_made_whatever_their_ids_and_priorities() {
    let mut pair = hasty_pair();
    let old: Vec<_> = (0..400).map(|_| pair.world().spawn(body(0.0))).collect();
    for nth in 0..400 {
        pair.world().despawn(old[nth * 7 % 400]);
    }
    let made: Vec<_> = (0..400)
        .map(|nth| pair.world().spawn(body(nth as f32)))
        .collect();
    pair.world().set_priority(made[399], 50.0).unwrap();
    pair.step();
    assert!(!made.is_sorted());
    assert!(pair.encoder.stats().packets > 1);
    assert_eq!(pair.appeared, made);
}

#[test]
fn a_late_state_never_reaches_the_next_holder() {
    let mut pair = hasty_pair();
    let old = pair.world().spawn(body(1.0));
    pair.run(3);
    pair.world().body(old).health = 7;
    let late = pair.snapshot().remove(0);
    pair.world().despawn(old);
    let new = pair.world().spawn(body(2.0));
    pair.step();

    assert_eq!((new.index(), &pair.vanished[..]), (old.index(), &[old][..]));
    assert!(pair.deliver(&late).unwrap().entities.is_empty());
    assert!(pair.is_converged());
}

#[test]
fn a_late_removal_never_reaches_the_next_holder() {
    let mut pair = hasty_pair();
    let old = pair.world().spawn(body(1.0));
    pair.run(3);
    pair.world().despawn(old);
    let late = pair.snapshot().remove(0);
    let new = pair.world().spawn(body(2.0));
    pair.step();
    pair.deliver(&late).unwrap();
    assert!(pair.sees(new));
    assert!(!pair.sees(old));
}

#[test]
fn a_late_spawn_does_not_outlive_its_removal() {
    for (overtaken_by, outcome) in [(10, Ok(())), (100, Err(PacketError::Late))] {
        let mut pair = hasty_pair();
        let id = pair.world().spawn(body(1.0));
        let late = pair.snapshot().remove(0);
        pair.world().despawn(id);
        pair.run(overtaken_by);
        assert_eq!(pair.deliver(&late).map(drop), outcome);
        assert!(pair.appeared.is_empty());
    }
}

#[test]
fn a_reference_never_reaches_the_next_holder() {
    let mut pair = hasty_pair();
    let [hunter, prey] = [0.0, 1.0].map(|x| pair.world().spawn(body(x)));
    pair.world().body(hunter).target = Some(prey);
    pair.world().despawn(prey);
    let newcomer = pair.world().spawn(body(2.0));
    pair.step();

    let target = pair.shown[&hunter].state.body().target.unwrap();
    assert_eq!(target.index(), newcomer.index());
    assert!(pair.sees(newcomer));
    assert!(!pair.sees(target));
    assert_eq!(pair.world().entity(target), None);
}

#[test]
fn an_entity_spawned_and_despawned_in_one_tick_is_never_replicated() {
    let mut pair = hasty_pair();
    pair.run(3);
    let quiet = pair.step();
    let id = pair.world().spawn(body(1.0));
    pair.world().despawn(id);
    assert_eq!(pair.step(), quiet);
    assert!(pair.appeared.is_empty());
    assert!(pair.vanished.is_empty());
}

#[test]
fn a_reference_to_an_unknown_entity_finds_nothing_and_later_the_right_one() {
    let lane = LaneConfig {
        budget: 0,
        ..LaneConfig::default()
    };
    let mut pair = Pair::with(Role::Watcher, WorldConfig::default(), lane);
    let [hunter, prey] = [0.0, 9.0].map(|x| pair.world().spawn(body(x)));
    pair.world().body(hunter).target = Some(prey);
    pair.step();
    let target = pair.shown[&hunter].state.body().target.unwrap();
    assert!(!pair.sees(target));
    pair.step();
    assert_eq!(pair.shown[&target].state, body(9.0));
}
