//! A careless game, which changes entities at random on both ends and in every replay.

use bevy::prelude::*;
use tickwire_bevy::prelude::*;
use tickwire_bevy::sim::AppId;

use crate::stage::*;

#[derive(Resource)]
struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: usize) -> usize {
        self.0 = (self.0.wrapping_mul(6_364_136_223_846_793_005)).wrapping_add(1);
        (self.0 >> 33) as usize % sides
    }
}

/// It spares the avatars, since a client that has none predicts nothing.
fn meddle(
    (mut dice, state): (If<ResMut<Dice>>, Res<State<ServerState>>),
    all: Query<Entity, (With<NetworkId>, Without<Jumps>)>,
    mut commands: Commands,
) {
    let all = Vec::from_iter(all);
    let [one, other] = [(); 2].map(|()| all[dice.roll(all.len())]);
    let mut entity = commands.entity(one);
    match dice.roll(30) {
        0 => entity.despawn(),
        1..=3 | 18..=21 => _ = entity.commands().spawn((Replicated, Health(0))),
        4 | 5 => _ = entity.insert(Health(dice.roll(9) as u32)),
        6 => _ = entity.remove::<Health>(),
        7 | 8 => _ = entity.insert(Target(other)),
        9 => _ = entity.remove::<Target>(),
        // A client may keep a parent of its own.
        10 if other < one && *state == ServerState::Running => _ = entity.insert(ChildOf(other)),
        11 => _ = entity.remove::<ChildOf>(),
        12 => _ = entity.insert(VisibleTo::new(Viewers::Never)),
        13 | 14 => _ = entity.remove::<VisibleTo>(),
        15 | 16 => _ = entity.insert(Predict(Prediction::Always)),
        17 => _ = entity.remove::<Predict>(),
        _ => {}
    }
}

/// All that a client has but for the avatars, in terms that are the same on each.
fn view(stage: &mut Stage, client: AppId) -> Vec<String> {
    let world = stage.world(client);
    let mut all = world.query_filtered::<EntityRef, (With<Replicated>, Without<Jumps>)>();
    let id = |entity| world.get::<NetworkId>(entity);
    let mut lines = Vec::from_iter(all.iter(world).map(|it| {
        let target = it.get::<Target>().map(|it| id(it.0));
        let parent = it.get::<ChildOf>().map(|it| id(it.0));
        format!("{:?}", (id(it.id()), it.get::<Health>(), target, parent))
    }));
    lines.sort();
    lines
}

#[test]
fn a_client_that_lived_through_it_ends_up_with_what_a_newcomer_gets() {
    let mut stage = Stage::new(serve(), |app| {
        _ = app
            .add_systems(FixedUpdate, meddle)
            .add_systems(Update, meddle)
    });
    for nth in 0..12 {
        stage.spawn((Health(nth), Predict(Prediction::Always)));
    }
    let apps = [stage.server, stage.join()];
    for (app, seed) in apps.into_iter().zip(1..) {
        stage.world(app).insert_resource(Dice(seed));
    }
    stage.net.run_for(2 * SECOND);
    for app in apps {
        stage.world(app).remove_resource::<Dice>();
    }
    let newcomer = stage.join();
    let expected = view(&mut stage, newcomer);
    let counts = (expected.len(), stage.stats(apps[1]).rollbacks);
    assert!(counts.0 > 10 && counts.1 > 10, "{counts:?}");
    assert_eq!(view(&mut stage, apps[1]), expected);
}
