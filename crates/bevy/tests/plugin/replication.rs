//! Components on their way to clients, and how they are drawn there.

use bevy::ecs::entity_disabling::Disabled;
use bevy::prelude::*;
use tickwire_bevy::prelude::*;

use crate::stage::*;

#[test]
fn components_and_entities_come_and_go() {
    let mut stage = Stage::new(serve(), |_| {});
    let orc = stage.spawn(Health(5));
    let secret = stage.on_server().spawn(Health(1)).id();
    let client = stage.join();
    assert_eq!(stage.seen(client, orc), Some(Health(5)));
    assert_eq!(stage.all::<With<Health>>(client).len(), 1);

    stage.edit(orc).insert(Jumps(2)).remove::<Health>();
    stage.settle();
    assert_eq!(stage.seen(client, orc), Some(Jumps(2)));
    assert_eq!(stage.seen::<Health>(client, orc), None);

    let copy = stage.copy(client, orc).unwrap();
    stage.edit(orc).remove::<Replicated>();
    stage.edit(secret).insert(Replicated);
    stage.settle();
    assert!(stage.world(client).get_entity(copy).is_err());
    assert!(!stage.edit(orc).contains::<NetworkId>());
    assert_eq!(stage.seen(client, secret), Some(Health(1)));

    stage.edit(secret).insert(Disabled);
    stage.settle();
    assert_eq!(stage.all::<With<Health>>(client), []);
}

#[test]
fn a_transform_has_its_precision_and_is_whole_when_the_marker_comes() {
    let mut stage = Stage::new(serve(), |app| {
        let note = |new: On<Add, Replicated>,
                    all: Query<&Transform, With<Health>>,
                    mut log: ResMut<Log<Transform>>| {
            log.extend(all.get(new.entity).ok());
        };
        app.init_resource::<Log<Transform>>().add_observer(note);
    });
    let client = stage.join();
    let rotation = Quat::from_rotation_y(1.0);
    let real = Transform::from_xyz(1.234, -5.678, 9.0).with_rotation(rotation);
    stage.spawn((real, Health(1)));
    stage.settle();
    let [seen] = stage.take::<Transform>(client)[..] else {
        panic!("the observer did not find it whole");
    };
    assert!(
        seen.translation
            .abs_diff_eq(Vec3::new(1.23, -5.68, 9.0), 1e-5)
    );
    assert!(seen.rotation.angle_between(rotation) < 0.002 && seen.scale == Vec3::ONE);
}

#[test]
fn a_wire_form_and_a_client_keep_what_is_not_sent() {
    #[derive(Component, Clone, Debug, Default, PartialEq)]
    struct Lamp {
        power: u8,
        flicker: u8,
    }
    #[derive(Clone, Debug, Delta)]
    struct Power(u8);
    impl WireForm<Lamp> for Power {
        fn from_component(lamp: &Lamp) -> Self {
            Self(lamp.power)
        }
        fn to_component(&self) -> Lamp {
            Lamp {
                power: self.0,
                flicker: 0,
            }
        }
        fn apply_to(&self, lamp: &mut Lamp) {
            lamp.power = self.0;
        }
    }
    let mut stage = Stage::new(serve(), |app| _ = app.replicate_as::<Lamp, Power>());
    let client = stage.join();
    let avatar = stage.avatar(client);
    stage.edit(avatar).insert(Lamp::default());
    stage.settle();
    let copy = stage.copy(client, avatar).unwrap();
    stage.world(client).get_mut::<Lamp>(copy).unwrap().flicker = 9;
    let before = stage.stats(client);
    stage.edit(avatar).insert(Lamp {
        power: 4,
        flicker: 1,
    });
    stage.settle();
    assert_eq!(
        stage.seen(client, avatar),
        Some(Lamp {
            power: 4,
            flicker: 9
        })
    );
    assert_eq!(stage.stats(client).since(&before).rollbacks, 1);
}

#[test]
fn a_required_component_that_the_server_removed_is_gone_for_a_late_joiner_too() {
    #[derive(Component, Clone, Debug, Delta)]
    #[require(Health)]
    struct Orc;
    let mut stage = Stage::new(serve(), |app| _ = app.replicate::<Orc>());
    let orcs =
        [Prediction::default(), Prediction::Always].map(|it| stage.spawn((Orc, Predict(it))));
    let early = stage.join();
    assert_eq!(stage.all::<With<Health>>(early).len(), 2);
    for orc in orcs {
        stage.edit(orc).remove::<Health>();
    }
    for client in [early, stage.join()] {
        assert_eq!(stage.all::<(With<Orc>, Without<Health>)>(client).len(), 2);
    }
}

#[test]
fn a_registered_component_that_a_client_inserts_is_removed_unless_it_is_for_drawing() {
    let mut stage = Stage::new(serve(), |_| {});
    let orc = stage.spawn(());
    let client = stage.join();
    let (avatar, before) = (stage.avatar(client), stage.stats(client));
    let layer = ChildOf(stage.world(client).spawn_empty().id());
    for entity in [orc, avatar] {
        let copy = stage.copy(client, entity).unwrap();
        let own = (Health(3), Transform::default(), layer.clone());
        stage.world(client).entity_mut(copy).insert(own);
    }
    stage.settle();
    assert_eq!(stage.all::<With<Health>>(client), []);
    assert_eq!(
        stage.all::<(With<Transform>, With<ChildOf>)>(client).len(),
        2
    );
    assert_eq!(stage.stats(client).since(&before).rollbacks, 0);
}

#[test]
fn a_servers_value_beyond_its_bounds_arrives_as_it_is() {
    #[derive(Component, Clone, Debug, Delta, PartialEq)]
    struct Sign(#[delta(range = 0..=100)] u8, #[delta(max_len = 4)] String);
    let mut stage = Stage::new(serve(), |app| _ = app.replicate::<Sign>());
    let sign = Sign(200, "too long".to_owned());
    let post = stage.spawn(sign.clone());
    let client = stage.join();
    assert_eq!(stage.seen(client, post), Some(sign));
}

#[test]
fn changed_fires_once_for_a_change_in_each_schedule_while_the_entity_moves() {
    fn note<const FIXED: bool>(
        changed: Query<&Health, Changed<Health>>,
        mut log: ResMut<Log<(bool, u32)>>,
    ) {
        log.extend(changed.iter().map(|health| (FIXED, health.0)));
    }
    let mut stage = Stage::new(serve(), |app| {
        app.init_resource::<Log<(bool, u32)>>()
            .add_systems(FixedUpdate, note::<true>)
            .add_systems(Update, note::<false>);
    });
    let [walker, watcher] = [(); 2].map(|()| stage.join());
    let avatar = stage.avatar(walker);
    stage.edit(avatar).insert(Health(1));
    stage.pad(walker).run = 1.0;
    stage.settle();
    for client in [walker, watcher] {
        stage.take::<(bool, u32)>(client);
    }
    stage.edit(avatar).insert(Health(2));
    for _ in 0..3 {
        stage.settle();
        stage.shove(avatar);
    }
    for client in [walker, watcher] {
        assert_eq!(stage.take::<(bool, u32)>(client), [(true, 2), (false, 2)]);
    }
}

#[test]
fn nothing_is_changed_on_any_end_once_all_is_at_rest() {
    fn note(changed: Query<Entity, Changed<Transform>>, mut log: ResMut<Log<Entity>>) {
        log.extend(changed);
    }
    let mut stage = Stage::new(serve().playing(), |app| {
        app.init_resource::<Log<Entity>>()
            .add_systems(FixedUpdate, note)
            .add_systems(Update, note)
            .add_systems(Last, note);
    });
    let apps = [stage.server, stage.join()];
    apps.iter().for_each(|app| stage.pad(*app).run = 1.0);
    stage.settle();
    apps.iter().for_each(|app| stage.pad(*app).run = 0.0);
    stage.net.run_for(3 * SECOND);
    assert!(
        apps.iter()
            .all(|app| stage.take::<Entity>(*app).len() > 100)
    );
    stage.settle();
    assert!(apps.iter().all(|app| stage.take::<Entity>(*app).is_empty()));
}

#[test]
fn every_end_draws_steady_motion_in_every_frame() {
    fn note(all: Query<(&NetworkId, &GlobalTransform)>, mut log: ResMut<Log<(NetworkId, f32)>>) {
        log.extend(all.iter().map(|(id, at)| (*id, at.translation().x)));
    }
    let mut stage = Stage::new(serve().playing(), |app| {
        app.add_plugins(TransformPlugin)
            .init_resource::<Log<(NetworkId, f32)>>()
            .add_systems(Last, note);
    });
    let apps = [stage.server, stage.join()];
    apps.iter().for_each(|app| stage.pad(*app).run = 1.0);
    stage.net.run_for(2 * SECOND);
    apps.iter()
        .for_each(|app| drop(stage.take::<(NetworkId, f32)>(*app)));
    stage.net.run_for(SECOND);
    for app in apps {
        let mut log = stage.take::<(NetworkId, f32)>(app);
        log.sort_by_key(|(id, _)| *id);
        assert!(log.len() > 270);
        for pair in log.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            let pace = (pair[1].1 - pair[0].1) / (SPEED * 0.0071);
            assert!((0.8..1.2).contains(&pace), "{app:?}: {pace}");
        }
    }
    // The last frame of a walk is drawn too.
    apps.iter().for_each(|app| stage.pad(*app).run = 0.0);
    stage.settle();
    let avatar = stage.avatar(stage.server);
    let real = stage.edit(avatar).get::<Transform>().unwrap().translation;
    assert_eq!(
        stage
            .edit(avatar)
            .get::<GlobalTransform>()
            .unwrap()
            .translation(),
        real
    );
}

#[test]
fn a_simulation_sees_no_drawn_value_and_cannot_move_an_interpolated_entity() {
    fn meddle(remote: Query<&mut Transform, With<Interpolated>>, mut log: ResMut<Log<f32>>) {
        for mut transform in remote {
            log.push(transform.translation.x);
            transform.translation.z = 50.0;
        }
    }
    let mut stage = Stage::new(serve().playing(), |app| {
        app.init_resource::<Log<f32>>()
            .add_systems(FixedUpdate, meddle);
    });
    let (host, client) = (stage.server, stage.join());
    stage.pad(host).run = 1.0;
    stage.net.run_for(2 * SECOND);
    let seen = stage.take::<f32>(client);
    assert!(seen.last().unwrap() > &8.0);
    assert!(
        seen.iter()
            .all(|x| (x * 100.0 - (x * 100.0).round()).abs() < 1e-3)
    );
    let avatar = stage.avatar(host);
    assert_eq!(
        stage
            .seen::<Transform>(client, avatar)
            .unwrap()
            .translation
            .z,
        0.0
    );

    // A host's own walk is a whole number of steps, whatever it drew in between.
    stage.pad(host).run = 0.0;
    stage.settle();
    let steps = stage.edit(avatar).get::<Transform>().unwrap().translation.x / (SPEED / 64.0);
    assert_eq!(steps, steps.round());
}

#[test]
fn a_teleport_is_drawn_as_a_jump() {
    let mut stage = Stage::new(serve(), |_| {});
    let (client, orc) = (stage.join(), stage.spawn(Transform::default()));
    stage.settle();
    stage
        .edit(orc)
        .insert((Transform::from_xyz(3.0, 0.0, 0.0), Teleport));
    let copy = stage.copy(client, orc).unwrap();
    assert!(stage.net.run_until(SECOND, |net| {
        let x = net[client]
            .world()
            .get::<Transform>(copy)
            .unwrap()
            .translation
            .x;
        assert!(x == 0.0 || x == 3.0, "{x}");
        x == 3.0
    }));
    assert!(!stage.edit(orc).contains::<Teleport>());
}
