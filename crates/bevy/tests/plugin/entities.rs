//! References to entities, and the hierarchy.

use bevy::prelude::*;
use tickwire_bevy::prelude::*;

use crate::stage::*;

fn near_sighted() -> Serve {
    serve().configure(|config| config.world.interest_radius = 10.0)
}

#[test]
fn a_reference_follows_its_target_into_and_out_of_view() {
    let mut stage = Stage::new(near_sighted(), |_| {});
    let prey = stage.spawn(Transform::from_xyz(50.0, 0.0, 0.0));
    let hunter = stage.spawn(Target(prey));
    let client = stage.join();
    // A predicted entity has one too, which must not look mispredicted meanwhile.
    let avatar = stage.avatar(client);
    stage.edit(avatar).insert(Target(prey));
    stage.settle();
    let before = stage.stats(client);
    for x in [50.0, 1.0, 50.0, 2.0] {
        stage.edit(prey).insert(Transform::from_xyz(x, 0.0, 0.0));
        stage.settle();
        for holder in [hunter, avatar] {
            let Target(target) = stage.seen(client, holder).unwrap();
            let found = stage
                .world(client)
                .get_entity(target)
                .ok()
                .map(|it| it.id());
            assert_eq!(found, stage.copy(client, prey));
            assert_eq!(found.is_some(), x < 10.0);
        }
    }
    assert_eq!(stage.stats(client).since(&before).rollbacks, 0);
}

#[test]
fn a_reference_to_what_is_replicated_later_is_a_placeholder_until_then() {
    let mut stage = Stage::new(serve(), |_| {});
    let late = stage.on_server().spawn_empty().id();
    let holder = stage.spawn((Target(late), ChildOf(late)));
    let client = stage.join();
    assert_eq!(
        stage.seen(client, holder),
        Some(Target(Entity::PLACEHOLDER))
    );
    assert_eq!(stage.seen::<ChildOf>(client, holder), None);
    stage.edit(late).insert(Replicated);
    stage.settle();
    let copy = stage.copy(client, late).unwrap();
    assert_eq!(stage.seen(client, holder), Some(Target(copy)));
    assert_eq!(stage.seen(client, holder), Some(ChildOf(copy)));
}

#[test]
fn an_entity_in_an_input_is_the_servers_own_there() {
    let mut stage = Stage::new(serve(), |_| {});
    let orc = stage.spawn(Health(1));
    let client = stage.join();
    let (avatar, copy) = (stage.avatar(client), stage.copy(client, orc));
    assert_ne!(copy, Some(orc));
    stage.pad(client).aim = copy;
    stage.settle();
    assert_eq!(
        stage.edit(avatar).get::<TickInput<Pad>>().unwrap().aim,
        Some(orc)
    );
}

#[test]
fn a_child_is_in_view_with_its_parent_and_outlives_it_if_detached() {
    let mut stage = Stage::new(near_sighted(), |_| {});
    let cart = stage.spawn(Transform::from_xyz(50.0, 0.0, 0.0));
    let seat = Transform::from_xyz(0.0, 1.0, 0.0);
    let [rider, load] = [(); 2].map(|()| stage.spawn((seat, ChildOf(cart))));
    let client = stage.join();
    assert_eq!(stage.copy(client, rider), None);

    stage.edit(cart).insert(Transform::from_xyz(3.0, 0.0, 0.0));
    stage.settle();
    let copies = [cart, rider, load].map(|it| stage.copy(client, it).unwrap());
    assert_eq!(stage.seen(client, rider), Some(ChildOf(copies[0])));
    assert_eq!(stage.seen(client, rider), Some(seat));

    stage.edit(rider).remove::<ChildOf>();
    stage.edit(cart).despawn();
    stage.settle();
    let is_alive = copies.map(|it| stage.world(client).get_entity(it).is_ok());
    assert_eq!(is_alive, [false, true, false]);
    assert_eq!(stage.seen::<ChildOf>(client, rider), None);
}

#[test]
fn a_deep_hierarchy_is_hidden_with_its_root() {
    let mut stage = Stage::new(serve(), |_| {});
    let client = stage.join();
    let [hidden, root] = [(); 2].map(|()| stage.spawn(VisibleTo::new(Viewers::Never)));
    let mut chain = vec![root];
    for nth in 0..12 {
        chain.push(stage.spawn((Health(1), ChildOf(chain[nth]))));
    }
    stage.settle();
    assert_eq!(stage.all::<With<Health>>(client), []);

    stage.edit(root).remove::<VisibleTo>();
    stage.settle();
    for pair in chain.windows(2) {
        let parent = stage.copy(client, pair[0]).unwrap();
        assert_eq!(stage.seen(client, pair[1]), Some(ChildOf(parent)));
    }

    stage.edit(root).insert(ChildOf(hidden));
    stage.settle();
    assert_eq!(stage.all::<With<Health>>(client), []);

    stage.edit(chain[9]).remove::<ChildOf>();
    stage.settle();
    assert_eq!(stage.all::<With<Health>>(client).len(), 4);
}

#[test]
fn hiding_any_generation_hides_those_below_and_what_is_too_deep_is_never_sent() {
    let mut stage = Stage::new(serve(), |_| {});
    let client = stage.join();
    let mut chain = vec![stage.spawn(Health(0))];
    for nth in 0..70 {
        chain.push(stage.spawn((Health(1), ChildOf(chain[nth]))));
    }
    let count = |stage: &mut Stage| {
        stage.settle();
        stage.all::<With<Health>>(client).len()
    };
    assert_eq!(count(&mut stage), 65);
    for nth in [64, 40, 9] {
        stage
            .edit(chain[nth])
            .insert(VisibleTo::new(Viewers::Never));
        assert_eq!(count(&mut stage), nth);
    }
    stage.edit(chain[65]).remove::<ChildOf>();
    assert_eq!(count(&mut stage), 9 + 6);
    // A cycle has no root.
    stage.edit(chain[65]).insert(ChildOf(chain[70]));
    assert_eq!(count(&mut stage), 9);
}

#[test]
fn a_child_of_what_is_not_replicated_is_drawn_and_seen_where_it_is() {
    let mut stage = Stage::new(near_sighted(), |app| _ = app.add_plugins(TransformPlugin));
    let client = stage.join();
    let turned = |x| Transform::from_xyz(x, 0.0, 0.0).with_rotation(Quat::from_rotation_z(1.0));
    let level = stage.on_server().spawn(turned(50.0)).id();
    let cart = stage.spawn((turned(1.0), ChildOf(level)));
    let pivot = stage.on_server().spawn((turned(2.0), ChildOf(cart))).id();
    let gun = stage.spawn((turned(1.0), ChildOf(pivot)));
    stage.settle();
    assert_eq!(stage.copy(client, cart), None);

    let changes: [&dyn Fn(&mut Stage); 4] = [
        &|stage| _ = stage.edit(level).insert(turned(3.0)),
        &|stage| _ = stage.edit(pivot).insert(turned(-2.0)),
        &|stage| _ = stage.edit(pivot).insert(Replicated),
        &|stage| _ = stage.edit(pivot).remove::<Replicated>(),
    ];
    for change in changes {
        change(&mut stage);
        stage.settle();
        for entity in [cart, gun] {
            let [real, drawn] = [stage.server, client].map(|app| {
                stage
                    .seen::<GlobalTransform>(app, entity)
                    .unwrap()
                    .translation()
            });
            assert!(real.distance(drawn) < 0.03, "{drawn} is not {real}");
        }
    }
}

#[test]
fn a_child_is_hidden_with_its_root_across_entities_that_are_not_replicated() {
    let mut stage = Stage::new(serve(), |_| {});
    let client = stage.join();
    let [hidden, shown] =
        [Viewers::Never, Viewers::Always].map(|it| stage.spawn(VisibleTo::new(it)));
    let pivot = stage.on_server().spawn(ChildOf(hidden)).id();
    stage.spawn((Health(1), ChildOf(pivot)));
    for (root, count) in [(hidden, 0), (shown, 1), (hidden, 0)] {
        stage.edit(pivot).insert(ChildOf(root));
        stage.settle();
        assert_eq!(stage.all::<With<Health>>(client).len(), count);
    }
}

#[test]
fn a_change_of_parent_does_not_blend_two_frames_of_reference() {
    let mut stage = Stage::new(serve(), |app| _ = app.add_plugins(TransformPlugin));
    let at = Transform::from_xyz(8.0, 0.0, 0.0);
    let [hand, item] = [(); 2].map(|()| stage.spawn(at));
    let client = stage.join();
    stage
        .edit(item)
        .insert((ChildOf(hand), Transform::default()));
    let copy = stage.copy(client, item).unwrap();
    _ = stage.net.run_until(SECOND, |net| {
        let drawn = net[client].world().get::<GlobalTransform>(copy).unwrap();
        assert_eq!(drawn.translation(), at.translation);
        false
    });
    assert!(stage.seen::<ChildOf>(client, item).is_some());
}

#[test]
fn a_relationship_of_the_games_own_waits_for_its_target_and_is_not_despawned_with_it() {
    #[derive(Component, Clone, Debug, Delta, PartialEq)]
    #[relationship(relationship_target = Minions)]
    struct Serves(#[delta(via = Mapped)] Entity);
    #[derive(Component)]
    #[relationship_target(relationship = Serves, linked_spawn)]
    struct Minions(Vec<Entity>);

    let mut stage = Stage::new(serve(), |app| _ = app.replicate::<Serves>());
    let boss = stage.spawn(());
    let minion = stage.spawn(Serves(boss));
    let client = stage.join();
    let copy = stage.copy(client, minion);
    for viewers in [Viewers::Always, Viewers::Never, Viewers::Always] {
        stage.edit(boss).insert(VisibleTo::new(viewers));
        stage.settle();
        let boss = stage.copy(client, boss);
        assert_eq!(boss.is_some(), viewers == Viewers::Always);
        assert_eq!(stage.seen(client, minion), boss.map(Serves));
        assert_eq!(stage.copy(client, minion), copy);
    }
}
