use std::collections::BTreeSet;

use allocation_counter::measure;
use proptest::prelude::*;

use super::arena::{Arena, Role, Thing, body, body_at, realm, shooting};
use super::faults::seeded;
use super::link::Random;
use super::pair::Pair;
use crate::interest::{DistanceRule, Interest, InterestIndex};
use crate::internal::Realm;
use crate::lane::LaneConfig;
use crate::{InterestShape, PlayerId, Room, Team, Viewpoint, Visibility, WorldConfig};

pub(super) fn within_ten(role: Role) -> Pair {
    let config = WorldConfig {
        interest_radius: 10.0,
        ..WorldConfig::default()
    };
    Pair::with(role, config, LaneConfig::default())
}

#[test]
fn an_entity_enters_at_the_radius_and_leaves_only_beyond_the_margin() {
    let mut pair = within_ten(Role::Fighter);
    let id = pair.world().spawn(body(0.0));
    for (x, seen) in [
        (10.5, false),
        (10.0, true),
        (10.9, true),
        (11.1, false),
        (10.1, false),
    ] {
        pair.world().body(id).position[0] = x;
        pair.step();
        assert_eq!(pair.sees(id), seen, "at {x}");
    }
}

#[test]
fn a_slots_next_occupant_does_not_inherit_the_margin() {
    let mut pair = within_ten(Role::Fighter);
    let old = pair.world().spawn(body(5.0));
    pair.step();
    pair.world().despawn(old);
    let new = pair.world().spawn(body(10.5));
    pair.step();
    assert!(!pair.sees(new));
}

#[test]
fn overrides_replace_the_distance_test() {
    let mut pair = within_ten(Role::Fighter);
    let player = pair.player;
    pair.world().set_team(player, Some(Team(1))).unwrap();
    let cases = [
        (Visibility::Always, 500.0, None, true),
        (Visibility::Never, 1.0, Some(player), false),
        (Visibility::Team(Team(1)), 500.0, None, true),
        (Visibility::Team(Team(2)), 1.0, None, false),
        (Visibility::Owner, 500.0, Some(player), true),
        (Visibility::Owner, 1.0, None, false),
        (Visibility::Distance, 500.0, Some(player), false),
    ];
    for (visibility, x, owner, seen) in cases {
        let id = pair.world().spawn(body(x));
        pair.world().set_visibility(id, visibility).unwrap();
        pair.world().set_owner(id, owner).unwrap();
        pair.step();
        assert_eq!(pair.sees(id), seen, "{visibility:?} at {x}");
    }
}

#[test]
fn a_player_always_sees_what_it_controls() {
    let mut pair = within_ten(Role::Fighter);
    let player = pair.player;
    let [far, hidden] = [500.0, 0.0].map(|x| pair.world().spawn_for(player, body(x)));
    pair.world()
        .set_visibility(hidden, Visibility::Never)
        .unwrap();
    pair.step();
    assert!(pair.sees(far));
    assert!(pair.sees(hidden));
}

#[test]
fn no_position_is_seen_from_everywhere_and_an_invalid_one_from_nowhere() {
    let mut pair = within_ten(Role::Fighter);
    let sign = pair.world().spawn(Thing::Sign(vec![1]));
    let lost = [f32::NAN, f32::INFINITY].map(|x| pair.world().spawn(body(x)));
    pair.step();
    assert!(pair.sees(sign));
    assert!(!lost.iter().any(|id| pair.sees(*id)));
}

#[test]
fn a_spectator_sees_from_the_viewpoint_that_it_is_given() {
    let mut pair = within_ten(Role::Watcher);
    let [west, east] = [-100.0, 100.0].map(|x| pair.world().spawn(body(x)));
    let player = pair.player;
    for (viewpoint, seen) in [
        (Viewpoint::Controlled, [false, false]),
        (Viewpoint::Entity(west), [true, false]),
        (Viewpoint::Point([95.0, 0.0, 0.0]), [false, true]),
        (Viewpoint::Everywhere, [true, true]),
    ] {
        pair.world().set_viewpoint(player, viewpoint).unwrap();
        pair.step();
        assert_eq!([pair.sees(west), pair.sees(east)], seen, "{viewpoint:?}");
    }
}

#[test]
fn dying_does_not_reveal_the_map() {
    let mut pair = within_ten(Role::Fighter);
    let [near, far] = [5.0, 100.0].map(|x| pair.world().spawn(body(x)));
    pair.step();
    let avatar = pair.avatar();
    pair.world().despawn(avatar);
    pair.run(2);
    assert!(pair.sees(near));
    assert!(!pair.sees(far));
}

/// Players that stand in a row, half a metre apart.
fn row_of(count: usize, interest_radius: f32) -> (Realm<Arena>, Vec<PlayerId>) {
    let mut realm = realm(WorldConfig {
        interest_radius,
        ..WorldConfig::default()
    });
    let join = |nth| {
        let player = realm.join("user", "", &Role::Watcher).unwrap();
        realm.world_mut().spawn_for(player, body(nth as f32 / 2.0));
        player
    };
    let players = (0..count).map(join).collect();
    realm.capture();
    (realm, players)
}

#[test]
fn a_view_takes_memory_by_its_size() {
    for (radius, seen, limit) in [(13.0, 53, 1500), (500.0, 200, 5000)] {
        let (realm, players) = row_of(200, radius);
        let mut interest = Box::<Interest>::default();
        assert_eq!(interest.look(&realm, players[100]), seen);
        let held = -measure(|| drop(interest)).bytes_current;
        assert!(held < limit, "{held} bytes for {seen}");
    }
}

#[test]
fn a_team_holds_one_copy_of_what_its_lookouts_see() {
    let (mut realm, players) = row_of(200, 1.0);
    for player in &players {
        let world = realm.world_mut();
        let unit = world.player(*player).unwrap().controlled()[0];
        world.set_team(*player, Some(Team(1))).unwrap();
        world.set_lookout(unit, Some(1.0)).unwrap();
    }
    realm.capture();
    let mut interest = Box::<Interest>::default();
    assert_eq!(interest.look(&realm, players[0]), 200);
    let held = -measure(|| drop(interest)).bytes_current;
    assert!(held < 800, "{held} bytes");
}

#[test]
fn the_memory_of_the_index_and_of_a_view_comes_back() {
    const CROWD: usize = 6000;
    let (mut realm, players) = row_of(1, 10.0);
    let config = WorldConfig {
        interest_radius: 10.0,
        ..WorldConfig::default()
    };
    let (mut index, mut interest) = (InterestIndex::new(&config), Interest::default());
    let world = realm.world_mut();
    let spawn = |nth: usize| {
        let id = world.spawn(body(nth as f32 * 7.0));
        match nth % 4 {
            0 => world.set_visibility(id, Visibility::Always),
            1 => (world.set_room(id, Room(nth as u32)))
                .and(world.set_visibility(id, Visibility::Room)),
            2 => (world.set_owner(id, Some(players[0]))).and(world.set_lookout(id, Some(10.0))),
            _ => Ok(()),
        }
        .map(|()| id)
    };
    let crowd: Vec<_> = (0..CROWD).map(spawn).map(Result::unwrap).collect();
    // The survivors include one of each kind in the highest slots.
    for gone in [&[][..], &crowd[..CROWD - 4], &[], &[]] {
        gone.iter().for_each(|id| drop(world.despawn(*id)));
        index.begin();
        (0..=CROWD as u32).for_each(|slot| index.set(slot, world.entities.sample(slot)));
        world.add_viewers(&mut index);
        index.finish();
        interest.update(&index, players[0], DistanceRule::Configured);
    }
    assert_eq!(interest.seen().len(), 4);
    let held = -measure(|| drop((index, interest))).bytes_current;
    assert!(held < 32_000, "{held} bytes");
}

#[test]
fn a_steps_spawn_is_in_the_room_and_on_the_team_of_its_maker() {
    let mut pair = within_ten(Role::Fighter);
    let (player, avatar) = (pair.player, pair.avatar());
    pair.world().set_room(avatar, Room(3)).unwrap();
    pair.world().set_team(player, Some(Team(1))).unwrap();
    pair.input(player, shooting(1));
    pair.step();
    let world = pair.world();
    let shot = world.spawned_by_steps()[0];
    assert_eq!(
        (world.room(shot), world.entity_team(shot)),
        (Some(Room(3)), Some(Team(1)))
    );
    world.set_team(player, None).unwrap();
    assert_eq!(world.entity_team(shot), None);
    assert!(pair.sees(shot));
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn the_grid_finds_what_a_plain_search_finds(
        seed: u64,
        radius in prop_oneof![Just(0.0f32), 0.0..30.0f32],
        origin in prop_oneof![Just(0.0f32), -1e7..1e7f32, Just(3e38)],
        (shape, axes) in prop::sample::select(vec![
            (InterestShape::Sphere, vec![0, 1, 2]),
            (InterestShape::PlanarXy, vec![0, 1]),
            (InterestShape::PlanarXz, vec![0, 2]),
        ]),
    ) {
        let config = WorldConfig { interest_radius: radius, interest_shape: shape, ..WorldConfig::default() };
        let mut pair = Pair::with(Role::Watcher, config, LaneConfig::default());
        let random = &mut Random::new(seed);
        let mut place = || [(); 3].map(|()| origin + random.within(30.0).round());
        let (eye, player) = (place(), pair.player);
        pair.world().set_viewpoint(player, Viewpoint::Point(eye)).unwrap();
        let mut expected = BTreeSet::new();
        for at in (0..150).map(|_| place()).chain([eye]) {
            let id = pair.world().spawn(body_at(at));
            let squared: f32 = axes.iter().map(|axis| (eye[*axis] - at[*axis]).powi(2)).sum();
            expected.extend((squared <= radius * radius).then_some(id));
        }
        pair.step();
        prop_assert_eq!(pair.shown.into_keys().collect::<BTreeSet<_>>(), expected);
    }
}
