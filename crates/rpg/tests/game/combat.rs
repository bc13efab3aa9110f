use EventKind::*;
use tickwire_rpg::content::{StatId, StatusId};
use tickwire_rpg::map::Block;
use tickwire_rpg::{Action, Kind};

use super::*;

fn duel(distance: f32) -> (Arena, Hero, Hero) {
    let mut arena = Arena::new();
    let (ann, bob) = (arena.join_at("ann", 0.0), arena.join_at("bob", distance));
    (arena, ann, bob)
}

fn mobs(arena: &Arena) -> Vec<NetId> {
    let is_mob = |entity: &Entity| entity.actor().is_some_and(|actor| actor.kind == Kind::Mob);
    arena
        .world()
        .entities()
        .filter(|(_, entity)| is_mob(entity))
        .map(|(id, _)| id)
        .collect()
}

#[test]
fn attacks_land_twice_a_second_within_reach() {
    for (distance, blows) in [(2.5, 2), (2.6, 0)] {
        let (mut arena, ann, bob) = duel(distance);
        for _ in 0..60 {
            arena.input(ann, attack(bob.id));
            arena.run(1);
        }
        let events = arena.events(bob);
        assert_eq!(kinds(&events), vec![Damage; blows]);
        assert_eq!(
            arena.actor(bob.id).hp,
            100 - events.iter().map(|event| event.amount).sum::<i32>()
        );
    }
}

#[test]
fn an_attack_shows_for_longer_than_a_snapshot_interval() {
    let (mut arena, ann, bob) = duel(1.0);
    arena.input(
        ann,
        Input {
            direction: [0.0, 1.0],
            ..attack(bob.id)
        },
    );
    arena.run(5);
    assert_eq!(arena.actor(ann.id).action, Action::Attacking);
    arena.run(2);
    assert_eq!(arena.actor(ann.id).action, Action::Moving);
}

#[test]
fn oneself_an_absent_player_and_a_protected_player_cannot_be_hurt() {
    let (mut arena, ann, bob) = duel(1.0);
    arena.realm.set_connected(bob.player, false);
    for input in [attack(ann.id), attack(bob.id), attack(NetId::new(99, 0))] {
        arena.input(ann, input);
        arena.run(1);
    }
    assert_eq!(arena.events(ann), []);

    let mut arena = Arena::with(
        Map::default(),
        RpgRules::new(config(|config| config.player_combat = false)),
    );
    let (ann, bob) = (arena.join("ann"), arena.join("bob"));
    arena.input(ann, attack(bob.id));
    arena.run(1);
    assert_eq!(arena.events(ann), []);
}

#[test]
fn a_bolt_hurts_and_slows_the_first_in_its_way() {
    let (mut arena, ann, far) = duel(6.2);
    let near = arena.join_at("cy", 6.1);
    arena.input(ann, bolt([9.0, 0.0, 0.0]));
    arena.run(30);
    assert_eq!(
        kinds(&arena.events(ann)),
        [Cast, ProjectileHit, Damage, StatusApplied]
    );
    assert_eq!(
        (arena.actor(near.id).hp, arena.actor(near.id).speed),
        (80, 2.5)
    );
    assert_eq!(
        (arena.actor(far.id).hp, arena.world().entity_count()),
        (100, 3)
    );
    arena.run(120);
    assert_eq!(kinds(&arena.events(ann)), [StatusRemoved]);
    assert_eq!(arena.actor(near.id).speed, 5.0);
}

#[test]
fn a_bolt_hits_on_its_last_stretch_but_not_beyond_it_or_through_a_wall() {
    let wall = Map::default()
        .with_blocks([Block::new([3.0, -1.0, 0.0], [3.1, 1.0, 3.0])])
        .unwrap();
    for (map, distance, hp) in [
        (Map::default(), 30.6, 80),
        (Map::default(), 30.7, 100),
        (wall, 5.0, 100),
    ] {
        let mut arena = Arena::with(map, RpgRules::new(config(|_| {})));
        let (ann, bob) = (arena.join_at("ann", 0.0), arena.join_at("bob", distance));
        arena.input(ann, bolt([1.0, 0.0, 0.0]));
        arena.run(92);
        assert_eq!(
            (arena.actor(bob.id).hp, arena.world().entity_count()),
            (hp, 2)
        );
    }
}

#[test]
fn a_refused_cast_costs_no_cooldown() {
    let (mut arena, ann, bob) = duel(13.0);
    let refused = [
        bolt([0.0; 3]),
        cast(AbilityId::SNARE, Some(bob.id), [0.0; 3]),
        cast(AbilityId::QUAKE, None, [13.0, 0.0, 0.0]),
        cast(AbilityId(99), None, [1.0; 3]),
    ];
    for input in refused {
        arena.input(ann, input);
        arena.run(1);
    }
    assert_eq!(
        (arena.events(ann), arena.actor(ann.id).cooldown()),
        (vec![], 0)
    );
    for _ in 0..31 {
        arena.input(ann, bolt([0.0, 5.0, 0.0]));
        arena.run(1);
    }
    assert_eq!(kinds(&arena.events(ann)), [Cast, Cast]);
}

#[test]
fn only_a_bolts_first_stretch_is_judged_by_what_its_caster_saw_and_in_classic_mode_up_to_200_ms_ago()
 {
    // The target stood in the line of fire until 10 ticks ago, or until 14.
    for (classic, distance, left_ago, view_ago, hit) in [
        (true, 0.9, 10, Some(11), true),
        (true, 0.9, 10, None, false),
        (true, 0.9, 14, Some(15), false),
        (false, 0.9, 14, Some(15), true),
        (true, 3.0, 10, Some(11), false),
    ] {
        let (mut arena, ann, bob) = duel(distance);
        arena.realm.set_classic(ann.player, classic);
        arena.run(20);
        arena.edit(bob.id).position[1] = 2.0;
        arena.run(left_ago);
        let view = view_ago.map(|ago| (arena.world().tick().next() - ago).into());
        arena.input_seeing(ann, bolt([9.0, 0.0, 0.0]), view);
        arena.run(30);
        assert_eq!(
            arena.actor(bob.id).hp < 100,
            hit,
            "{distance} {left_ago} {view_ago:?}"
        );
    }
}

#[test]
fn a_root_stops_movement_and_a_stun_stops_attacks_too() {
    for (ability, status, ticks, can_strike) in [
        (AbilityId::SNARE, StatusId::ROOT, 120, true),
        (AbilityId::QUAKE, StatusId::STUN, 60, false),
    ] {
        let (mut arena, ann, bob) = duel(2.0);
        arena.input(ann, cast(ability, Some(bob.id), [4.0, 0.0, 0.0]));
        arena.run(1);
        assert_eq!(arena.actor(bob.id).statuses()[0].id, status);
        arena.input(
            bob,
            Input {
                direction: [1.0, 0.0],
                jump: true.into(),
                ..attack(ann.id)
            },
        );
        arena.run(ticks);
        assert_eq!(
            (arena.actor(bob.id).position, arena.actor(ann.id).hp < 100),
            ([2.0, 0.0, 0.0], can_strike)
        );
        arena.run(1);
        assert!(arena.actor(bob.id).position[0] > 2.0);
    }
}

#[test]
fn healing_stops_at_full_health_and_a_renewed_status_ends_once() {
    let (mut arena, ann, _) = duel(9.0);
    arena.edit(ann.id).hp = 90;
    for _ in 0..2 {
        arena.input(ann, cast(AbilityId::SECOND_WIND, None, [0.0; 3]));
        arena.run(120);
    }
    assert_eq!(
        (arena.actor(ann.id).hp, arena.actor(ann.id).speed),
        (100, 7.0)
    );
    arena.run(200);
    let events: Vec<_> = arena
        .events(ann)
        .iter()
        .map(|event| (event.kind, event.amount))
        .collect();
    assert_eq!(
        events,
        [
            (Cast, 0),
            (Heal, 10),
            (StatusApplied, 1),
            (Cast, 0),
            (StatusApplied, 2),
            (StatusRemoved, 0)
        ]
    );
}

#[test]
fn a_dead_player_lies_still_and_comes_back_at_the_spawn_point() {
    let (mut arena, ann, bob) = duel(2.0);
    arena.edit(bob.id).hp = 1;
    arena.input(ann, attack(bob.id));
    arena.run(1);
    arena.input(
        bob,
        Input {
            direction: [1.0, 0.0],
            ..attack(ann.id)
        },
    );
    arena.run(299);
    assert_eq!(kinds(&arena.events(bob)), [Damage, Death]);
    assert_eq!(
        (arena.actor(bob.id).action, arena.actor(bob.id).position[0]),
        (Action::Dead, 2.0)
    );
    arena.run(1);
    assert_eq!(
        (arena.actor(bob.id).hp, arena.actor(bob.id).position),
        (100, [0.0; 3])
    );
}

#[test]
fn a_mob_fights_back_rewards_its_killer_alone_and_is_replaced() {
    let mut arena = Arena::with(
        Map::default(),
        RpgRules::new(config(|config| config.mobs = 1)),
    );
    let (ann, bob) = (arena.join("ann"), arena.join("bob"));
    arena.edit(ann.id).set_stat(StatId::EXPERIENCE, 50);
    arena.run(60);
    let mob = mobs(&arena)[0];
    arena.edit(ann.id).position = arena.actor(mob).position;
    for _ in 0..200 {
        arena.input(ann, attack(mob));
        arena.run(1);
    }
    assert!(arena.actor(mob).is_dead());
    assert!(arena.actor(ann.id).hp < 100);
    assert!(kinds(&arena.events(ann)).ends_with(&[Death, Experience, LevelUp]));
    let mut watcher = arena.watch(bob, Encoding::Protobuf);
    watcher.receive(&arena);
    assert_eq!(watcher.update.events.last().unwrap().event.kind, Death);

    arena.run(300);
    assert!(
        matches!(mobs(&arena)[..], [successor] if successor != mob && !arena.actor(successor).is_dead())
    );
}

#[test]
fn mobs_wander_the_same_way_for_the_same_seed() {
    let [first, again, other] = [1, 1, 2].map(|seed| {
        let rules = RpgRules::new(config(|config| (config.mobs, config.seed) = (5, seed)));
        let mut arena = Arena::with(Map::obstacles(), rules);
        [1, 200].map(|ticks| {
            arena.run(ticks);
            mobs(&arena)
                .iter()
                .map(|&id| arena.actor(id).position)
                .collect::<Vec<_>>()
        })
    });
    assert_eq!(first, again);
    assert_ne!(first, other);
    assert_eq!(first[0].len(), 5);
    assert!(
        first[0]
            .iter()
            .zip(&first[1])
            .all(|(start, end)| start != end)
    );
}
