//! `ball host|server|join [ADDRESS]`. The arrow keys run, and space kicks.

mod game;

use std::time::Duration;

use avian2d::prelude::*;
use bevy::app::ScheduleRunnerPlugin;
use bevy::camera::ScalingMode;
use bevy::color::palettes::css::{DARK_SLATE_GRAY, GOLD, PERU, SKY_BLUE, WHITE};
use bevy::log::LogPlugin;
use bevy::prelude::*;
use tickwire_bevy::prelude::*;

use self::game::{BALL_RADIUS, CRATE_SIDE, Controls, PITCH, PLAYER_RADIUS, Piece};

fn main() -> AppExit {
    let mut args = std::env::args().skip(1);
    let role = args.next().unwrap_or_default();
    let address = args.next().unwrap_or_else(|| "127.0.0.1:5000".to_owned());
    let serve = Serve::on(&address).configure(|config| {
        config.admission = Admission::Open;
        // Guesses at other players' inputs are most of the error, and this shortens them.
        config.snapshot_rate = 32;
    });
    let mut app = App::new();
    match role.as_str() {
        "host" | "join" => app.add_plugins(window),
        "server" => {
            let pace = ScheduleRunnerPlugin::run_loop(Duration::from_millis(2));
            app.add_plugins((MinimalPlugins.set(pace), LogPlugin::default()))
        }
        _ => {
            eprintln!("Usage: ball host|server|join [ADDRESS]");
            return AppExit::from_code(2);
        }
    };
    app.add_plugins(game::plugin)
        .add_systems(Update, exit_on_failure);
    // A session needs the game's plugin, so it is asked for last.
    let mut commands = app.world_mut().commands();
    match role.as_str() {
        "host" => commands.queue(serve.playing()),
        "join" => commands.queue(Connect::to(address)),
        _ => commands.queue(serve),
    }
    app.run()
}

/// The plugin has logged why.
fn exit_on_failure(
    failed: MessageReader<ServerFailed>,
    disconnected: MessageReader<Disconnected>,
    mut exit: MessageWriter<AppExit>,
) {
    if !failed.is_empty() || !disconnected.is_empty() {
        exit.write(AppExit::error());
    }
}

fn window(app: &mut App) {
    let place = place.after(TickwireSystems::Draw);
    app.add_plugins(DefaultPlugins)
        .insert_resource(ClearColor(Color::srgb(0.13, 0.35, 0.2)))
        .add_systems(Startup, show_pitch)
        .add_systems(ReadInput, read_keys)
        .add_systems(Update, dress)
        .add_systems(PostUpdate, place.before(TransformSystems::Propagate));
}

fn read_keys(keys: Res<ButtonInput<KeyCode>>, mut input: ResMut<FrameInput<Controls>>) {
    let axis = |less, more| f32::from(keys.pressed(more)) - f32::from(keys.pressed(less));
    let x = axis(KeyCode::ArrowLeft, KeyCode::ArrowRight);
    let y = axis(KeyCode::ArrowDown, KeyCode::ArrowUp);
    let kick = keys.just_pressed(KeyCode::Space).into();
    input.set(Controls {
        run: Vec2::new(x, y),
        kick,
    });
}

fn show_pitch(mut commands: Commands) {
    let (min_width, min_height) = (PITCH * 2.0 + 1.0).into();
    let projection = OrthographicProjection {
        scaling_mode: ScalingMode::AutoMin {
            min_width,
            min_height,
        },
        ..OrthographicProjection::default_2d()
    };
    commands.spawn((Camera2d, Projection::Orthographic(projection)));
    for (middle, size) in game::walls() {
        let at = Transform::from_translation(middle.extend(0.0));
        commands.spawn((Sprite::from_color(DARK_SLATE_GRAY, size), at));
    }
}

fn dress(
    new: Query<(Entity, &Piece, Has<Controlled>), Added<NetworkId>>,
    (mut meshes, mut materials): (ResMut<Assets<Mesh>>, ResMut<Assets<ColorMaterial>>),
    mut commands: Commands,
) {
    for (entity, piece, is_mine) in new {
        let (mesh, color) = match piece {
            Piece::Player if is_mine => (meshes.add(Circle::new(PLAYER_RADIUS)), GOLD),
            Piece::Player => (meshes.add(Circle::new(PLAYER_RADIUS)), SKY_BLUE),
            Piece::Ball => (meshes.add(Circle::new(BALL_RADIUS)), WHITE),
            Piece::Crate => (meshes.add(Rectangle::from_length(CRATE_SIDE)), PERU),
        };
        let material = MeshMaterial2d(materials.add(Color::from(color)));
        commands.entity(entity).insert((Mesh2d(mesh), material));
    }
}

fn place(pieces: Query<(&mut Transform, &Position, &Rotation), With<Piece>>) {
    for (mut transform, position, rotation) in pieces {
        transform.translation = position.extend(0.0);
        transform.rotation = Quat::from_rotation_z(rotation.as_radians());
    }
}
