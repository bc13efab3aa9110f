//! Resources that the server sends.

use bevy::prelude::*;
use tickwire_bevy::prelude::*;
use tickwire_bevy::sim::AppId;

use crate::stage::*;

#[derive(Resource, Clone, Debug, Default, Delta, PartialEq)]
struct Score(u32);

#[derive(Resource, Clone, Debug, Delta, PartialEq)]
struct Leader(#[delta(via = Mapped)] Entity);

fn game(app: &mut App) {
    app.init_resource::<Score>()
        .replicate_resource::<Score>()
        .replicate_resource::<Leader>();
}

fn read(stage: &mut Stage, client: AppId) -> (u32, Option<Entity>) {
    stage.settle();
    let world = stage.world(client);
    let leader = world.get_resource::<Leader>().map(|it| it.0);
    (world.resource::<Score>().0, leader)
}

#[test]
fn a_resource_reaches_every_room_and_gives_way_to_the_clients_own_when_it_is_gone() {
    let mut stage = Stage::new(serve().playing(), game);
    stage.on_server().insert_resource(Score(1));
    let client = stage.join();
    let avatar = stage.avatar(client);
    stage.edit(avatar).insert(InRoom(Room(2)));
    assert_eq!(read(&mut stage, client), (1, None));
    assert_eq!(stage.all::<With<NetworkId>>(client).len(), 1);
    assert_eq!(stage.all::<With<NetworkId>>(stage.server).len(), 2);

    let own = stage.copy(client, avatar);
    for score in 2..4 {
        stage.on_server().insert_resource(Score(score));
        stage.on_server().insert_resource(Leader(avatar));
        assert_eq!(read(&mut stage, client), (score, own));
        stage.world(client).insert_resource(Score(99));
        stage.on_server().remove_resource::<Leader>();
        assert_eq!(read(&mut stage, client), (score, None));
    }

    // It is back before its removal has been drawn.
    stage.on_server().remove_resource::<Score>();
    stage.net.run_for(SECOND / 32);
    stage.on_server().insert_resource(Score(7));
    stage.on_server().insert_resource(Leader(avatar));
    assert_eq!(read(&mut stage, client), (7, own));

    StopServer.apply(stage.on_server());
    assert_eq!(read(&mut stage, client), (0, None));
    assert_eq!(stage.on_server().resource::<Score>(), &Score(7));
}

#[test]
fn a_resource_has_changed_once_in_each_schedule() {
    fn note<const FIXED: bool>(score: Res<Score>, mut log: ResMut<Log<(bool, u32)>>) {
        log.extend(score.is_changed().then_some((FIXED, score.0)));
    }
    let mut stage = Stage::new(serve(), |app| {
        app.add_plugins(game)
            .init_resource::<Log<(bool, u32)>>()
            .add_systems(FixedUpdate, note::<true>)
            .add_systems(Update, note::<false>);
    });
    let client = stage.join();
    stage.take::<(bool, u32)>(client);
    stage.on_server().resource_mut::<Score>().0 = 5;
    stage.settle();
    assert_eq!(stage.take::<(bool, u32)>(client), [(true, 5), (false, 5)]);
}
