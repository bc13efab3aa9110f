use std::collections::BTreeMap;
use std::sync::Mutex;

use tickwire_replica::Reason;
use tickwire_replica::{Outgoing, Refusal};
use tickwire_rpg::content::StatId;
use tickwire_rpg::internal::{Body, Motor};
use tickwire_rpg::map::Block;
use tickwire_rpg::{Action, Command, Progress, Push, Reply, Store, Wander};

use super::*;

#[derive(Clone, Default)]
struct Shelf(Arc<Mutex<BTreeMap<String, Progress>>>);

impl Store for Shelf {
    fn load(&mut self, user_id: &str, character_id: &str) -> Result<Option<Progress>, Refusal> {
        match character_id {
            "" => Ok(self.0.lock().unwrap().get(user_id).copied()),
            _ => Err("not_yours".into()),
        }
    }

    fn save(&mut self, user_id: &str, _: &str, progress: Progress) {
        self.0.lock().unwrap().insert(user_id.into(), progress);
    }
}

#[test]
fn a_player_moves_exactly_as_the_motor_does() {
    let mut arena = Arena::with(Map::obstacles(), RpgRules::new(config(|_| {})));
    let (hero, map) = (arena.join("ann"), Map::obstacles());
    let (mut wander, mut body) = (Wander::new(3, [0.0; 2], 14.0), Body::standing_at([0.0; 3]));
    for tick in 0..2000 {
        let input = Input {
            jump: (tick % 97 == 0).into(),
            ..wander.input(body.position, 1.0 / 60.0)
        };
        Motor::default().step(
            &map,
            &mut body,
            input.direction,
            input.jump.is_pressed(),
            5.0,
            1.0 / 60.0,
        );
        arena.input(hero, input);
        arena.run(1);
        let actor = arena.actor(hero.id);
        assert_eq!(
            (actor.position, actor.air_velocity().is_none()),
            (body.position, body.grounded)
        );
    }
}

#[test]
fn a_jump_happens_once_and_the_direction_is_held() {
    let mut arena = Arena::new();
    let hero = arena.join("ann");
    arena.input(
        hero,
        Input {
            jump: true.into(),
            ..Input::walk([0.0, 1.0])
        },
    );
    arena.run(60);
    let [_, y, z] = arena.actor(hero.id).position;
    assert!((y - 5.0).abs() < 1e-3, "{y} {z}");
    assert_eq!(z, 0.0);
}

#[test]
fn the_action_number_moves_with_the_action_and_the_facing_stays_after_a_stop() {
    let mut arena = Arena::new();
    let hero = arena.join("ann");
    let seen = [[0.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, 0.0]].map(|direction| {
        arena.input(hero, Input::walk(direction));
        arena.run(3);
        (arena.actor(hero.id).action, arena.actor(hero.id).action_seq)
    });
    assert_eq!(
        seen,
        [
            (Action::Idle, 1),
            (Action::Moving, 2),
            (Action::Moving, 2),
            (Action::Idle, 3)
        ]
    );
    assert_eq!(arena.actor(hero.id).facing, std::f32::consts::PI);
}

#[test]
fn players_are_spread_over_free_ground() {
    let map = Map::obstacles();
    let mut arena = Arena::with(
        map.clone(),
        RpgRules::new(config(|config| config.spawn_spread = 15.0)),
    );
    let heroes: Vec<_> = (0..100).map(|nth| arena.join(&nth.to_string())).collect();
    let places: Vec<_> = heroes
        .iter()
        .map(|hero| arena.actor(hero.id).position)
        .collect();
    assert!(places.iter().any(|at| at[0] > 8.0));
    assert!(places.iter().any(|at| at[0] < -8.0));
    for at in places {
        assert!(map.bounds().contains(at[0], at[1]));
        assert!(Motor::default().fits(&map, at));
        assert!(Motor::default().is_grounded(&map, at, 0.0));
    }
}

#[test]
fn a_store_brings_a_character_back_as_it_left() {
    let shelf = Shelf::default();
    let mut arena = Arena::with(
        Map::default(),
        RpgRules::new(config(|_| {})).with_store(shelf.clone()),
    );
    let before = arena.join_at("ann", 17.0);
    arena.edit(before.id).hp = 40;
    arena.edit(before.id).set_stat(StatId::EXPERIENCE, 250);
    arena.realm.leave(before.player);
    let after = arena.join("ann");
    let actor = arena.actor(after.id);
    assert_eq!(
        (actor.position[0], actor.hp, actor.stat(StatId::LEVEL)),
        (17.0, 40, Some(3))
    );
    assert_eq!(
        arena.realm.join("bob", "anns", &()),
        Err("not_yours".into())
    );

    let mut nonsense = Progress::default();
    (nonsense.experience, nonsense.hp, nonsense.position) =
        (i32::MAX, Some(-5), Some([f32::NAN; 3]));
    shelf.clone().save("cy", "", nonsense);
    let cy = arena.join("cy");
    assert_eq!(
        (arena.actor(cy.id).position, arena.actor(cy.id).hp),
        ([0.0; 3], 1)
    );
}

#[test]
fn speech_reaches_those_nearby() {
    let mut arena = Arena::new();
    let [ann, bob, _] =
        [("ann", 0.0), ("bob", 50.0), ("cy", 51.0)].map(|(name, x)| arena.join_at(name, x));
    let mut say = |text: String| arena.realm.command(ann.player, Command::Say(text));
    assert_eq!(say(" ".into()), Err(Reason::InvalidPayload.into()));
    assert_eq!(say("a".repeat(257)), Err(Reason::InvalidPayload.into()));
    assert_eq!(say("a".repeat(256)), Ok(Reply::Heard(2)));
    let said = Push::Said {
        speaker: Some(ann.id),
        text: "a".repeat(256),
    };
    let pushes: Vec<_> = std::iter::from_fn(|| arena.realm.poll_outgoing()).collect();
    assert_eq!(
        pushes,
        [ann, bob].map(|hero| Outgoing::Push(hero.player, said.clone()))
    );
}

#[test]
fn a_warp_needs_the_servers_leave_and_a_free_place() {
    let mut arena = Arena::new();
    let hero = arena.join("ann");
    let warp = |arena: &mut Arena, to| arena.realm.command(hero.player, Command::Warp(to));
    assert_eq!(
        warp(&mut arena, [9.0, 9.0]),
        Err(Reason::UnknownCommand.into())
    );

    let pillar = Block::new([5.0, 5.0, 0.0], [6.0, 6.0, 3.0]);
    let map = Map::default().with_blocks([pillar]).unwrap();
    let mut arena = Arena::with(
        map,
        RpgRules::new(config(|config| config.allow_warp = true)),
    );
    arena.join("ann");
    assert_eq!(
        warp(&mut arena, [f32::NAN, 0.0]),
        Err(Reason::InvalidPayload.into())
    );
    assert_eq!(warp(&mut arena, [5.5, 5.5]), Err("blocked".into()));
    assert_eq!(warp(&mut arena, [9.0, -1e9]), Ok(Reply::Warped));
    assert_eq!(arena.actor(hero.id).position, [9.0, -500.0, 0.0]);
}

#[test]
fn a_second_of_history_is_exact_and_takes_a_few_kilobytes_a_walker() {
    let mut arena = Arena::new();
    let heroes: Vec<_> = (0..40).map(|nth| arena.join(&nth.to_string())).collect();
    let walks = (0..40).map(|seed| tickwire_rpg::Wander::new(seed, [0.0; 2], 20.0));
    let mut walks: Vec<_> = walks.collect();
    let mut step = |arena: &mut Arena| {
        for (hero, walk) in heroes.iter().zip(&mut walks) {
            let input = walk.input(arena.actor(hero.id).position, 1.0 / 60.0);
            arena.input(*hero, input);
        }
        arena.run(1);
    };
    let used = allocation_counter::measure(|| (0..90).for_each(|_| step(&mut arena)));
    assert!(used.bytes_current < 40 * 3500, "{}", used.bytes_current);

    // The debug form has the fields that are never sent, too.
    let mut diary = Vec::new();
    for tick in 0..60 {
        step(&mut arena);
        if tick % 20 == 0 {
            arena.edit(heroes[1].id).hp -= 1;
            arena.input(heroes[0], bolt([0.0, 9.0, 0.0]));
            arena.run(1);
        }
        let world = arena.world();
        let noted = |(id, entity)| (world.tick(), id, format!("{:?}", Some(entity)));
        diary.extend(world.entities().map(noted));
    }
    diary.retain(|(tick, ..)| *tick + 60 >= arena.world().tick());
    assert!(diary.iter().any(|(.., it)| it.contains("Projectile")));
    for (tick, id, state) in diary {
        assert_eq!(format!("{:?}", arena.world().at(id, tick.into())), state);
    }
}
