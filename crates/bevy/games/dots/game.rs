use bevy::prelude::*;
use tickwire_bevy::prelude::*;

#[derive(Clone, Debug, Default, Delta)]
pub(crate) struct Walk(#[delta(range = -1.0..=1.0, step = 0.01)] pub(crate) Vec2);

impl PlayerInput for Walk {}

/// What the server and its clients all run.
pub(crate) fn plugin(app: &mut App) {
    app.add_plugins(TickwirePlugin::<Walk>::default())
        .replicate_transform(Precision::Tenth)
        .add_observer(spawn_dot)
        .add_systems(FixedUpdate, walk);
}

/// Only a server has players.
fn spawn_dot(player: On<Add, Player>, mut commands: Commands) {
    let control = ControlledBy(player.entity);
    commands.spawn((Replicated, control, Transform::default()));
}

fn walk(dots: Query<(&mut Transform, &TickInput<Walk>)>, time: Res<Time>) {
    for (mut dot, walk) in dots {
        dot.translation += walk.0.extend(0.0) * 300.0 * time.delta_secs();
    }
}
