//! Players who push and kick a ball among crates, on Avian. Every body is predicted.

use avian2d::collider_tree::update_moved_collider_aabbs;
use avian2d::physics_transform::PhysicsTransformConfig;
use avian2d::prelude::*;
use bevy::prelude::*;
use tickwire_bevy::prelude::*;

/// Half of the pitch's size, in metres.
pub(crate) const PITCH: Vec2 = Vec2::new(11.0, 6.0);
pub(crate) const PLAYER_RADIUS: f32 = 0.5;
pub(crate) const BALL_RADIUS: f32 = 0.4;
pub(crate) const CRATE_SIDE: f32 = 1.0;

const RUN_SPEED: f32 = 6.0;
const ACCELERATION: f32 = 30.0;
const KICK_REACH: f32 = 1.0;
const KICK_SPEED: f32 = 12.0;

#[derive(Clone, Debug, Default, Delta)]
pub(crate) struct Controls {
    #[delta(range = -1.0..=1.0, step = 0.02)]
    pub(crate) run: Vec2,
    pub(crate) kick: InputPress,
}

impl PlayerInput for Controls {}

/// What an entity is. Both ends make its body from this, so no collider is sent.
#[derive(Component, Clone, Copy, Debug, Delta, PartialEq, Eq)]
pub(crate) enum Piece {
    Player,
    Ball,
    Crate,
}

/// Brings Avian's spatial queries up to date with a rollback.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RefreshQueries;

pub(crate) fn plugin(app: &mut App) {
    // `Position` is the state, and `Transform` only draws it.
    let transforms = PhysicsTransformConfig {
        propagate_before_physics: false,
        transform_to_position: false,
        position_to_transform: false,
        transform_to_collider_scale: false,
    };
    let refresh = update_moved_collider_aabbs::<Collider>.in_set(RefreshQueries);
    app.insert_resource(transforms)
        .insert_resource(Gravity::ZERO)
        .add_plugins(PhysicsPlugins::default())
        .add_plugins(TickwirePlugin::<Controls>::default())
        .replicate::<Piece>()
        .replicate_position_as::<Position, Place>(|place| place.0.extend(0.0).into())
        .replicate_as::<Rotation, Facing>()
        .replicate_as::<LinearVelocity, Motion>()
        .replicate_as::<AngularVelocity, Spin>()
        // Avian scales a collider by its transform, and by zero if it has none.
        .register_required_components::<Collider, Transform>()
        .add_observer(add_body)
        .add_observer(spawn_player)
        .add_systems(Startup, build_walls)
        .add_systems(OnEnter(ServerState::Running), spawn_pieces)
        .add_systems(FixedFirst, refresh)
        .add_systems(FixedUpdate, (run, kick).chain());
}

/// The middle and the size of each wall.
pub(crate) fn walls() -> [(Vec2, Vec2); 4] {
    let (out, size) = (PITCH + 0.5, PITCH * 2.0 + 2.0);
    let (end, side) = (Vec2::new(1.0, size.y), Vec2::new(size.x, 1.0));
    let wall = |way: Vec2, size| (way * out, size);
    [
        wall(Vec2::X, end),
        wall(-Vec2::X, end),
        wall(Vec2::Y, side),
        wall(-Vec2::Y, side),
    ]
}

fn build_walls(mut commands: Commands) {
    for (middle, size) in walls() {
        let collider = Collider::rectangle(size.x, size.y);
        commands.spawn((
            RigidBody::Static,
            collider,
            Position(middle),
            Rotation::IDENTITY,
        ));
    }
}

fn piece(piece: Piece, at: Vec2) -> impl Bundle {
    let state = (Position(at), Rotation::IDENTITY);
    (Replicated, Predict(Prediction::Always), piece, state)
}

fn spawn_pieces(mut commands: Commands) {
    commands.spawn(piece(Piece::Ball, Vec2::ZERO));
    for y in [-3.5, -2.4, 2.4, 3.5] {
        commands.spawn(piece(Piece::Crate, Vec2::new(4.0, y)));
    }
}

fn spawn_player(player: On<Add, Player>, players: Query<&Player>, mut commands: Commands) {
    let row = [0.0, 2.0, -2.0, 4.0, -4.0][(players.count() - 1) % 5];
    let body = piece(Piece::Player, Vec2::new(-5.0, row));
    commands.spawn((body, ControlledBy(player.entity)));
}

fn add_body(added: On<Add, Replicated>, pieces: Query<&Piece>, mut commands: Commands) {
    let Ok(piece) = pieces.get(added.entity) else {
        return;
    };
    let (collider, density, bounce, damping) = match piece {
        Piece::Player => (Collider::circle(PLAYER_RADIUS), 10.0, 0.0, 0.0),
        Piece::Ball => (Collider::circle(BALL_RADIUS), 1.0, 0.8, 0.6),
        Piece::Crate => (Collider::rectangle(CRATE_SIDE, CRATE_SIDE), 3.0, 0.1, 3.0),
    };
    commands.entity(added.entity).insert((
        (RigidBody::Dynamic, collider, ColliderDensity(density)),
        (
            Restitution::new(bounce),
            LinearDamping(damping),
            AngularDamping(2.0),
        ),
        // Sleep is state that no snapshot carries.
        SleepingDisabled,
    ));
}

fn run(players: Query<(&mut LinearVelocity, &TickInput<Controls>)>, time: Res<Time>) {
    for (mut velocity, controls) in players {
        let wanted = controls.run.clamp_length_max(1.0) * RUN_SPEED;
        velocity.0 = velocity.move_towards(wanted, ACCELERATION * time.delta_secs());
    }
}

fn kick(
    players: Query<(&NetworkId, &Position, &TickInput<Controls>)>,
    mut pieces: Query<(&Piece, &Position, &mut LinearVelocity)>,
    space: SpatialQuery,
) {
    // Of two kicks on one tick the last counts, so every peer has to take them in one order.
    let players = players.iter().sort::<&NetworkId>();
    for (_, from, _) in players.filter(|(.., controls)| controls.kick.is_pressed()) {
        let reach = Collider::circle(KICK_REACH);
        for entity in space.shape_intersections(&reach, from.0, 0.0, &default()) {
            if let Ok((Piece::Ball, at, mut velocity)) = pieces.get_mut(entity) {
                velocity.0 = (at.0 - from.0).normalize_or_zero() * KICK_SPEED;
            }
        }
    }
}

#[derive(Clone, Debug, Delta)]
struct Place(#[delta(step = 0.001)] Vec2);

impl WireForm<Position> for Place {
    fn from_component(position: &Position) -> Self {
        Self(position.0)
    }

    fn to_component(&self) -> Position {
        Position(self.0)
    }
}

/// A cosine and a sine, since an angle would not convert back to the same bits.
#[derive(Clone, Debug, Delta)]
struct Facing(#[delta(step = 0.0005)] Vec2);

impl WireForm<Rotation> for Facing {
    fn from_component(rotation: &Rotation) -> Self {
        Self(Vec2::new(rotation.cos, rotation.sin))
    }

    fn to_component(&self) -> Rotation {
        let (cos, sin) = self.0.into();
        Rotation { cos, sin }
    }
}

#[derive(Clone, Debug, Delta)]
struct Motion(#[delta(step = 0.005)] Vec2);

impl WireForm<LinearVelocity> for Motion {
    fn from_component(velocity: &LinearVelocity) -> Self {
        Self(velocity.0)
    }

    fn to_component(&self) -> LinearVelocity {
        LinearVelocity(self.0)
    }
}

#[derive(Clone, Debug, Delta)]
struct Spin(#[delta(step = 0.005)] f32);

impl WireForm<AngularVelocity> for Spin {
    fn from_component(velocity: &AngularVelocity) -> Self {
        Self(velocity.0)
    }

    fn to_component(&self) -> AngularVelocity {
        AngularVelocity(self.0)
    }
}
