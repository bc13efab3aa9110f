//! Run it as `dots host`, and then as `dots`. The arrow keys walk.

mod game;

use bevy::color::palettes::css::{GOLD, SKY_BLUE};
use bevy::prelude::*;
use tickwire_bevy::prelude::*;

fn main() -> AppExit {
    App::new()
        .add_plugins((DefaultPlugins, game::plugin))
        .add_systems(Startup, start)
        .add_systems(ReadInput, read_keys)
        .add_systems(Update, dress)
        .run()
}

fn start(mut commands: Commands) {
    commands.spawn(Camera2d);
    match std::env::args().nth(1).as_deref() {
        Some("host") => commands.queue(Serve::on("127.0.0.1:5000").playing()),
        _ => commands.queue(Connect::to("127.0.0.1:5000").conditions(Conditions::mobile())),
    }
}

fn read_keys(keys: Res<ButtonInput<KeyCode>>, mut input: ResMut<FrameInput<game::Walk>>) {
    let axis = |less, more| f32::from(keys.pressed(more)) - f32::from(keys.pressed(less));
    let x = axis(KeyCode::ArrowLeft, KeyCode::ArrowRight);
    let y = axis(KeyCode::ArrowDown, KeyCode::ArrowUp);
    input.set(game::Walk(Vec2::new(x, y)));
}

/// What is not registered, such as a sprite, is each app's own.
fn dress(new: Query<(Entity, Has<Controlled>), Added<NetworkId>>, mut commands: Commands) {
    for (dot, is_mine) in new {
        let color = if is_mine { GOLD } else { SKY_BLUE };
        let sprite = Sprite::from_color(color, Vec2::splat(40.0));
        commands.entity(dot).insert(sprite);
    }
}
