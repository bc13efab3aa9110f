//! Who sees what, and when.

use bevy::ecs::entity_disabling::Disabled;
use bevy::prelude::*;
use tickwire_bevy::prelude::*;

use crate::stage::*;

#[derive(Component, Clone, Debug, Delta, PartialEq)]
struct Purse {
    #[delta(owner_only)]
    gold: u32,
    #[delta(team_only)]
    plan: u32,
}

#[test]
fn private_fields_follow_the_owner_and_the_team() {
    let mut stage = Stage::new(serve(), |app| _ = app.replicate::<Purse>());
    let clients = [(); 3].map(|()| stage.join());
    let [ann, bob, _] = clients.map(|client| stage.player(client));
    for player in [ann, bob] {
        stage.edit(player).insert(OnTeam(Team(1)));
    }
    let chest = stage.spawn((Purse { gold: 5, plan: 6 }, OwnedBy(ann)));
    let read = |stage: &mut Stage| {
        stage.settle();
        clients.map(|client| {
            stage
                .seen(client, chest)
                .map(|it: Purse| (it.gold, it.plan))
                .unwrap()
        })
    };
    assert_eq!(read(&mut stage), [(5, 6), (0, 6), (0, 0)]);
    stage.edit(chest).remove::<OwnedBy>();
    assert_eq!(read(&mut stage), [(0, 0); 3]);
    stage.edit(chest).insert(OnTeam(Team(1)));
    assert_eq!(read(&mut stage), [(0, 6), (0, 6), (0, 0)]);
}

#[test]
fn each_component_of_visibility_acts_and_its_removal_undoes_that() {
    let near_sighted = serve().configure(|config| config.world.interest_radius = 10.0);
    let mut stage = Stage::new(near_sighted, |_| {});
    let client = stage.join();
    let player = stage.player(client);
    let near = stage.spawn(Transform::default());
    let far = stage.spawn(Transform::from_xyz(50.0, 0.0, 0.0));
    let tower = stage.spawn((Transform::from_xyz(45.0, 0.0, 0.0), OwnedBy(player)));
    fn check<C: Component>(
        stage: &mut Stage,
        client: tickwire_bevy::sim::AppId,
        (on, with): (Entity, C),
        watched: Entity,
    ) {
        stage.settle();
        let before = stage.copy(client, watched).is_some();
        stage.edit(on).insert(with);
        stage.settle();
        let name = std::any::type_name::<C>();
        assert_ne!(stage.copy(client, watched).is_some(), before, "{name}");
        stage.edit(on).remove::<C>();
        stage.settle();
        assert_eq!(stage.copy(client, watched).is_some(), before, "{name}");
    }
    let stage = &mut stage;
    check(
        stage,
        client,
        (far, VisibleTo::new(Viewers::Within(60.0))),
        far,
    );
    check(
        stage,
        client,
        (near, VisibleToPlayers(vec![(player, Viewers::Never)])),
        near,
    );
    check(stage, client, (near, InRoom(Room(2))), near);
    check(stage, client, (player, Rooms(vec![Room(2)])), near);
    check(stage, client, (tower, Lookout(8.0)), far);
    check(
        stage,
        client,
        (player, Viewpoints(vec![Viewpoint::Entity(tower)])),
        far,
    );
}

#[test]
fn a_hidden_entity_is_never_sent_on_whichever_tick_it_is_spawned() {
    let mut stage = Stage::new(serve(), |app| {
        let note = |new: On<Add, Health>, mut log: ResMut<Log<Entity>>| log.push(new.entity);
        app.init_resource::<Log<Entity>>().add_observer(note);
    });
    let client = stage.join();
    for _ in 0..8 {
        stage.spawn((Health(1), VisibleTo::new(Viewers::Never)));
        stage.net.run_for(SECOND / 64);
    }
    stage.spawn(Health(2));
    stage.settle();
    assert_eq!(stage.take::<Entity>(client).len(), 1);
}

#[test]
fn lag_compensation_finds_a_target_where_the_shooter_drew_it() {
    fn shoot(
        shooters: Query<(&ControlledBy, &TickInput<Pad>)>,
        (rewind, now): (LagCompensation, Query<&Transform>),
        mut log: ResMut<Log<[f32; 2]>>,
    ) {
        for (by, pad) in shooters.iter().filter(|it| it.1.jump.is_pressed()) {
            let target = pad.aim.unwrap();
            let then: Transform = rewind.seen_by(by.0, target).unwrap();
            log.push([then, *now.get(target).unwrap()].map(|it| it.translation.x));
        }
    }
    let mut stage = Stage::new(serve(), |app| {
        app.init_resource::<Log<[f32; 2]>>()
            .add_systems(FixedUpdate, shoot);
    });
    let [shooter, runner] = [(); 2].map(|()| stage.join());
    stage.pad(runner).run = 1.0;
    let target = stage.avatar(runner);
    for _ in 0..5 {
        stage.settle();
        let drawn = stage
            .seen::<Transform>(shooter, target)
            .unwrap()
            .translation
            .x;
        let aim = stage.copy(shooter, target);
        *stage.pad(shooter) = Pad {
            run: 0.0,
            jump: true.into(),
            aim,
        };
        stage.settle();
        let [[rewound, present]] = stage.take::<[f32; 2]>(stage.server)[..] else {
            panic!("not one shot");
        };
        assert!((rewound - drawn).abs() < 0.02, "{rewound} is not {drawn}");
        assert!(present - drawn > 0.5);
    }
}

#[test]
fn a_players_own_entity_can_be_its_avatar() {
    let mut stage = Stage::new(serve().playing(), |app| {
        app.add_observer(|player: On<Add, Player>, mut commands: Commands| {
            let body = (Replicated, Transform::default(), Jumps(0), Health(1));
            (commands.entity(player.entity)).insert((body, ControlledBy(player.entity)));
        });
    });
    for app in [stage.join(), stage.server] {
        let own = stage.all::<(With<Controlled>, With<Health>)>(app)[0];
        let player = stage.translate(own, app, stage.server).unwrap();
        stage.pad(app).jump = true.into();
        stage.settle();
        assert_eq!(stage.edit(player).get(), Some(&Jumps(1)));
        Disconnect.apply(stage.world(app));
        stage.settle();
    }
    assert_eq!(stage.all::<With<Replicated>>(stage.server), []);
}

#[test]
fn a_viewpoint_follows_an_entity_that_was_disabled_for_a_while() {
    let near_sighted = serve().configure(|config| config.world.interest_radius = 10.0);
    let mut stage = Stage::new(near_sighted, |_| {});
    let far = Transform::from_xyz(50.0, 0.0, 0.0);
    let [drone, orc] = [Transform::default(), far].map(|at| stage.spawn(at));
    let client = stage.join();
    let player = stage.player(client);
    stage
        .edit(player)
        .insert(Viewpoints(vec![Viewpoint::Entity(drone)]));
    stage.settle();
    stage.edit(drone).insert(Disabled);
    stage.settle();
    stage.edit(drone).insert(far).remove::<Disabled>();
    stage.settle();
    assert!(stage.copy(client, orc).is_some());
}
