//! `FixedUpdate` ahead of the server, and again after a rollback.

use std::collections::BTreeMap;
use std::time::Duration;

use bevy::ecs::entity_disabling::Disabled;
use bevy::ecs::resource::IsResource;
use bevy::prelude::*;
use tickwire_bevy::prelude::*;

use crate::stage::*;

#[test]
fn an_input_shows_within_two_ticks_and_a_wrong_prediction_is_put_right() {
    let mut stage = Stage::new(serve(), |_| {});
    let client = stage.join();
    let (avatar, own) = (
        stage.avatar(client),
        stage.all::<With<Predicted>>(client)[0],
    );
    stage.pad(client).run = 1.0;
    let has_moved = |net: &mut tickwire_bevy::sim::Network<Pad>| {
        net[client]
            .world()
            .get::<Transform>(own)
            .unwrap()
            .translation
            .x
            > 0.0
    };
    assert!(stage.net.run_until(SECOND / 32, has_moved));

    let before = stage.stats(client);
    stage.shove(avatar);
    stage.settle();
    stage.pad(client).run = 0.0;
    stage.net.run_for(3 * SECOND);
    let stats = stage.stats(client).since(&before);
    assert_eq!((stats.corrections, stats.rollbacks), (1, 1));
    let real = *stage.edit(avatar).get::<Transform>().unwrap();
    assert_eq!(stage.seen(client, avatar), Some(real));
}

#[test]
fn a_tick_has_the_same_time_on_both_ends_and_in_a_replay() {
    type Seen = (u64, Duration, Duration);
    fn note(tick: Res<CurrentTick>, time: Res<Time>, mut log: ResMut<Log<Seen>>) {
        log.push((tick.tick.0, time.elapsed(), time.delta()));
    }
    let mut stage = Stage::new(serve(), |app| {
        app.init_resource::<Log<Seen>>()
            .add_systems(FixedUpdate, note);
    });
    // The client follows the server's rate, and gets its own back afterwards.
    let mut client = app(|app| {
        _ = app
            .init_resource::<Log<Seen>>()
            .add_systems(FixedUpdate, note)
    });
    client.insert_resource(Time::<Fixed>::from_hz(20.0));
    let client = stage.join_as(client, stage.connect());
    let avatar = stage.avatar(client);
    stage.take::<Seen>(client);
    stage.shove(avatar);
    stage.settle();
    let predicted = stage.take::<Seen>(client);
    stage.settle();
    let real = stage.take::<Seen>(stage.server);
    assert!(predicted.windows(2).any(|pair| pair[1].0 < pair[0].0));
    assert!(predicted.iter().all(|seen| real.contains(seen)));

    Disconnect.apply(stage.world(client));
    stage.settle();
    assert_eq!(
        stage.world(client).resource::<Time<Fixed>>().timestep(),
        SECOND / 20
    );
}

#[test]
fn a_rollback_undoes_what_is_registered_for_it() {
    #[derive(Component, Clone)]
    struct Age(u64);
    #[derive(Component, Clone)]
    struct Odd;
    #[derive(Component, Clone)]
    struct Footprint(u64);
    #[derive(Resource, Clone, Default)]
    struct Count(u64);
    #[derive(Resource, Default)]
    struct Runs(u64);
    fn live(
        (own, mut age, is_odd): (
            Single<Entity, With<Predicted>>,
            Single<&mut Age>,
            Query<(), With<Odd>>,
        ),
        (mut count, mut runs): (ResMut<Count>, ResMut<Runs>),
        mut commands: Commands,
    ) {
        assert_eq!(is_odd.count() as u64, age.0 % 2);
        (age.0, count.0, runs.0) = (age.0 + 1, count.0 + 1, runs.0 + 1);
        match age.0 % 2 {
            1 => commands.entity(*own).insert(Odd),
            _ => commands.entity(*own).remove::<Odd>(),
        };
        commands.spawn(Footprint(age.0));
    }
    let mut stage = Stage::new(serve(), |app| {
        app.rollback::<Age>()
            .rollback::<Odd>()
            .rollback::<Footprint>()
            .rollback::<Count>()
            .init_resource::<Count>()
            .init_resource::<Runs>()
            .add_systems(FixedUpdate, live);
    });
    let client = stage.join();
    let (avatar, own) = (
        stage.avatar(client),
        stage.all::<With<Predicted>>(client)[0],
    );
    let now = |stage: &mut Stage| stage.world(client).resource::<CurrentTick>().tick.0;
    let start = now(&mut stage);
    stage.world(client).entity_mut(own).insert(Age(0));
    for _ in 0..5 {
        stage.settle();
        stage.shove(avatar);
    }
    let ticks = now(&mut stage) - start;
    let world = stage.world(client);
    assert!(world.resource::<Runs>().0 > ticks + 20);
    assert_eq!(
        [
            world.get::<Age>(own).unwrap().0,
            world.resource::<Count>().0
        ],
        [ticks; 2]
    );
    let mut prints = Vec::from_iter(world.query::<&Footprint>().iter(world).map(|it| it.0));
    prints.sort_unstable();
    assert_eq!(prints, Vec::from_iter(1..=ticks));
}

#[test]
fn insertions_and_removals_are_predicted_and_a_spawn_is_left_to_the_server() {
    fn toggle(walkers: Query<(Entity, &TickInput<Pad>, Has<Health>)>, mut commands: Commands) {
        for (entity, _, has_it) in walkers.iter().filter(|it| it.1.jump.is_pressed()) {
            match has_it {
                true => commands.entity(entity).remove::<Health>(),
                false => commands.entity(entity).insert(Health(7)),
            };
            commands.spawn((Replicated, Target(entity)));
        }
    }
    let mut stage = Stage::new(serve(), |app| _ = app.add_systems(FixedUpdate, toggle));
    let client = stage.join();
    let (avatar, before) = (stage.avatar(client), stage.stats(client));
    for expected in [Some(Health(7)), None, Some(Health(7))] {
        stage.pad(client).jump = true.into();
        for wait in [SECOND / 25, SECOND / 2] {
            stage.net.run_for(wait);
            assert_eq!(stage.seen(client, avatar), expected);
        }
    }
    assert_eq!(stage.stats(client).since(&before).rollbacks, 0);
    assert_eq!(stage.all::<With<Target>>(client).len(), 3);
}

#[test]
fn a_system_whose_order_matters_agrees_on_both_ends_if_it_sorts_by_network_id() {
    /// Each entity takes a number from the one before it, as contacts pass on a push.
    fn relay<const SORTS: bool>(mut chain: Query<(Entity, &NetworkId, &mut Health)>) {
        let mut links = Vec::from_iter(&mut chain);
        match SORTS {
            true => links.sort_by_key(|(_, id, _)| **id),
            false => links.sort_by_key(|(entity, ..)| entity.index_u32()),
        }
        links.into_iter().fold(1, |carried, (.., mut health)| {
            health.0 = (health.0 * 3 + carried) % 1000;
            health.0
        });
    }
    let games: [fn(&mut App); 2] = [
        |app| _ = app.add_systems(FixedUpdate, relay::<true>),
        |app| _ = app.add_systems(FixedUpdate, relay::<false>),
    ];
    let [sorted, unsorted] = games.map(|game| {
        let mut stage = Stage::new(serve(), game);
        let links = [(); 3].map(|()| stage.spawn((Health(1), Predict(Prediction::Always))));
        // The first reaches the client last, and so gets the highest index there.
        stage.edit(links[0]).insert(VisibleTo::new(Viewers::Never));
        let client = stage.join();
        stage.edit(links[0]).remove::<VisibleTo>();
        stage.settle();
        let before = stage.stats(client);
        stage.settle();
        stage.stats(client).since(&before).rollbacks
    });
    assert!(sorted == 0 && unsorted > 5, "{sorted} and {unsorted}");
}

#[test]
fn a_host_is_predicted_with_its_inputs_while_it_is_near() {
    let mut stage = Stage::new(serve().playing(), |_| {});
    let (host, client) = (stage.server, stage.join());
    let avatar = stage.avatar(host);
    stage.edit(avatar).insert(Predict(Prediction::Near(6.0)));
    stage.pad(host).run = 1.0;
    stage.settle();
    let copy = stage.copy(client, avatar).unwrap();
    let [real, drawn] = [host, client].map(|app| stage.seen::<Transform>(app, avatar).unwrap());
    assert!(drawn.translation.x > real.translation.x);
    assert_eq!(
        stage.world(client).get::<TickInput<Pad>>(copy).unwrap().run,
        1.0
    );
    stage.net.run_for(2 * SECOND);
    assert_eq!(
        stage.all::<(With<Interpolated>, Without<TickInput<Pad>>)>(client),
        [copy]
    );
    assert_eq!(stage.all::<With<Predicted>>(client).len(), 1);
}

#[test]
fn control_changes_hands_and_a_spectator_runs_each_tick_once() {
    fn note(tick: Res<CurrentTick>, mut log: ResMut<Log<u64>>) {
        log.push(tick.tick.0);
    }
    let mut stage = Stage::new(serve(), |app| {
        app.init_resource::<Log<u64>>()
            .add_systems(FixedUpdate, note);
    });
    let [giver, taker] = [(); 2].map(|()| stage.join());
    let (avatar, player) = (stage.avatar(giver), stage.player(taker));
    stage.edit(avatar).insert(ControlledBy(player));
    stage.settle();
    assert_eq!(
        [giver, taker].map(|app| stage.all::<With<Controlled>>(app).len()),
        [0, 2]
    );
    stage.take::<u64>(giver);
    stage.net.run_for(SECOND);
    let mut runs = BTreeMap::<u64, u32>::new();
    (stage.take::<u64>(giver).into_iter()).for_each(|tick| *runs.entry(tick).or_default() += 1);
    assert!((62..=66).contains(&runs.len()) && runs.values().all(|count| *count == 1));
}

#[test]
fn a_copy_that_the_client_despawns_comes_back() {
    let mut stage = Stage::new(serve(), |_| {});
    let (client, orc) = (stage.join(), stage.spawn(Health(1)));
    stage.settle();
    let avatar = stage.avatar(client);
    for entity in stage.all::<With<Replicated>>(client) {
        stage.world(client).despawn(entity);
    }
    stage.pad(client).jump = true.into();
    stage.settle();
    assert_eq!(stage.seen(client, orc), Some(Health(1)));
    assert_eq!(stage.seen(client, avatar), Some(Jumps(1)));
    assert_eq!(stage.avatar(client), avatar);
}

#[test]
fn a_clients_clone_of_a_copy_is_not_taken_for_the_servers() {
    let mut stage = Stage::new(serve(), |_| {});
    stage.spawn(Health(1));
    let client = stage.join();
    for copy in stage.all::<With<Replicated>>(client) {
        let mut copy = stage.world(client).entity_mut(copy);
        let stray = copy.clone_and_spawn();
        let corpse = copy.clone_and_spawn_with_opt_out(|it| _ = it.deny::<Replicated>());
        stage.settle();
        assert!(stage.world(client).get_entity(stray).is_err());
        assert!(stage.world(client).get_entity(corpse).is_ok());
    }
    assert_eq!(stage.all::<With<NetworkId>>(client).len(), 2);
    assert_eq!(stage.all::<With<Controlled>>(client).len(), 1);
    assert_eq!(stage.all::<With<Predicted>>(client).len(), 1);
    assert_eq!(stage.all::<With<Interpolated>>(client).len(), 1);
}

#[test]
fn a_rollback_takes_back_a_resource_that_its_ticks_first_inserted() {
    #[derive(Resource, Clone)]
    struct Combo(u32);
    fn count(pad: Single<&TickInput<Pad>>, combo: Option<Res<Combo>>, mut commands: Commands) {
        if pad.jump.is_pressed() {
            commands.insert_resource(Combo(combo.map_or(1, |it| it.0 + 1)));
        }
    }
    let mut stage = Stage::new(serve(), |app| {
        _ = app.rollback::<Combo>().add_systems(FixedUpdate, count)
    });
    let client = stage.join();
    let avatar = stage.avatar(client);
    let watch = |_: On<Despawn, IsResource>| panic!("Bevy forbids that");
    stage.net[client].add_observer(watch);
    stage.shove(avatar);
    stage.pad(client).jump = true.into();
    stage.net.run_for(SECOND / 20);
    stage.shove(avatar);
    stage.settle();
    assert_eq!(stage.world(client).resource::<Combo>().0, 1);
}

#[test]
fn a_rollback_undoes_enabling_and_disabling_and_keeps_the_entitys_components() {
    #[derive(Component, Clone)]
    struct Spark;
    fn toggle(
        pad: Single<&TickInput<Pad>>,
        pool: Query<(Entity, Has<Disabled>), With<Spark>>,
        mut commands: Commands,
    ) {
        for (spark, is_off) in pool.iter().filter(|_| pad.jump.is_pressed()) {
            match is_off {
                true => commands.entity(spark).remove::<Disabled>(),
                false => commands.entity(spark).insert(Disabled),
            };
        }
    }
    let mut stage = Stage::new(serve(), |app| {
        app.rollback::<Spark>()
            .rollback::<Disabled>()
            .add_systems(FixedUpdate, toggle);
    });
    let client = stage.join();
    let (avatar, world) = (stage.avatar(client), stage.world(client));
    let [off, on] = [world.spawn((Spark, Disabled)).id(), world.spawn(Spark).id()];
    stage.shove(avatar);
    stage.pad(client).jump = true.into();
    stage.settle();
    assert_eq!(stage.all::<With<Spark>>(client), [off]);
    assert_eq!(stage.all::<(With<Spark>, With<Disabled>)>(client), [on]);
}
