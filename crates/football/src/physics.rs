//! The rapier world. A server and each client have one, and run their requests on it alike.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rapier2d::prelude::*;
use tickwire::game::{Change, Request, Restore, Step};
use tickwire::prelude::{Client, NetId, Tick};

use crate::game::{
    BALL_RADIUS, Body, CRATE, Football, GOAL, KICK_REACH, Kick, Kind, PITCH, PLATFORM,
    PLAYER_RADIUS,
};

/// In metres and seconds.
const RUN_SPEED: f32 = 6.0;
const KICK_SPEED: f32 = 14.0;
/// The share of the difference from its floor's velocity that a body loses in a second. A player's
/// floor seems to move where the player runs.
const PLAYER_GRIP: f32 = 5.0;
const BALL_GRIP: f32 = 0.8;
const CRATE_GRIP: f32 = 4.0;
/// How far the platform goes to each side, and the ticks of its round.
const PLATFORM_TRAVEL: f32 = 7.0;
const PLATFORM_PERIOD: u64 = 900;

pub(crate) struct Physics {
    world: PhysicsWorld,
    /// The platform has no body, since nothing collides with it.
    bodies: BTreeMap<NetId, RigidBodyHandle>,
    /// The time spent in rapier's step, for the benchmark.
    pub(crate) engine_time: Duration,
}

impl Default for Physics {
    fn default() -> Self {
        Self {
            world: empty_pitch(),
            bodies: BTreeMap::new(),
            engine_time: Duration::ZERO,
        }
    }
}

impl Physics {
    /// Runs the requests of a client's frame. Call it after each update.
    pub(crate) fn serve(&mut self, client: &mut Client<Football>) {
        while let Some(mut request) = client.poll_request() {
            self.run(&mut request);
            client.answer(request);
        }
    }

    pub(crate) fn run(&mut self, request: &mut Request<Football>) {
        match request {
            Request::Reset => (self.world, self.bodies) = (empty_pitch(), BTreeMap::new()),
            Request::Restore(restore) => self.restore(restore),
            Request::Step(step) => self.step(step),
        }
    }

    fn restore(&mut self, restore: &Restore<Football>) {
        for handle in restore
            .removed
            .iter()
            .filter_map(|id| self.bodies.remove(id))
        {
            self.world.remove_body(handle);
        }
        for member in &restore.members {
            if member.change == Change::Added
                && let Some((body, collider)) = parts(member.state.kind)
            {
                self.bodies
                    .insert(member.id, self.world.insert(body, collider).0);
            }
            // A client's world is ticks ahead of the restore, so even a body that was right moves.
            if let Some(handle) = self.bodies.get(&member.id) {
                write(&member.state, &mut self.world.bodies[*handle]);
            }
        }
    }

    fn step(&mut self, step: &mut Step<Football>) {
        let dt = step.rate.dt();
        let platform = platform_at(step.tick, dt);
        self.grip_floor(step, &platform, dt);
        self.kick(step);

        self.world.integration_parameters.dt = dt;
        let started = Instant::now();
        self.world.step();
        self.engine_time += started.elapsed();

        for member in &mut step.members {
            match self.bodies.get(&member.id) {
                Some(handle) => read(&self.world.bodies[*handle], &mut member.state),
                None => member.state = platform.clone(),
            }
        }
    }

    /// Drags each body toward the velocity of what it stands on, which is how players run too.
    fn grip_floor(&mut self, step: &Step<Football>, platform: &Body, dt: f32) {
        for member in &step.members {
            let Some(handle) = self.bodies.get(&member.id) else {
                continue;
            };
            let body = &mut self.world.bodies[*handle];
            let offset = (body.translation() - Vector::from(platform.position)).abs();
            let is_aboard = offset.cmplt(PLATFORM.into()).all();
            let mut wanted = if is_aboard {
                platform.velocity.into()
            } else {
                Vector::ZERO
            };
            if let Some(controls) = &member.input {
                wanted += Vector::from(controls.run).clamp_length_max(1.0) * RUN_SPEED;
            }
            let grip = match member.state.kind {
                Kind::Player { .. } => PLAYER_GRIP,
                Kind::Ball => BALL_GRIP,
                Kind::Crate | Kind::Platform => CRATE_GRIP,
            };
            body.set_linvel(body.linvel().lerp(wanted, grip * dt), true);
        }
    }

    fn kick(&mut self, step: &mut Step<Football>) {
        let ball = step.members.iter().find(|it| it.state.kind == Kind::Ball);
        let Some(ball) = ball.map(|ball| &mut self.world.bodies[self.bodies[&ball.id]]) else {
            return;
        };
        for nth in 0..step.members.len() {
            let player = &step.members[nth];
            let away = ball.translation() - Vector::from(player.state.position);
            let kicks = player
                .input
                .as_ref()
                .is_some_and(|it| it.kick.get().is_some());
            if kicks && away.length() <= KICK_REACH {
                ball.set_linvel(away.normalize_or_zero() * KICK_SPEED, true);
                step.effect(player.id, Kick(ball.translation().into()));
            }
        }
    }
}

/// The platform crosses the pitch and back. Its place follows from the tick, so it is never wrong.
pub(crate) fn platform_at(tick: Tick, dt: f32) -> Body {
    let phase = (tick.0 % PLATFORM_PERIOD) as f32 / PLATFORM_PERIOD as f32;
    let speed = 4.0 * PLATFORM_TRAVEL / (PLATFORM_PERIOD as f32 * dt);
    let y = PLATFORM_TRAVEL * (1.0 - 4.0 * (phase - 0.5).abs());
    Body {
        velocity: [0.0, if phase < 0.5 { speed } else { -speed }],
        ..Body::new(Kind::Platform, [0.0, y])
    }
}

fn empty_pitch() -> PhysicsWorld {
    let mut world = PhysicsWorld::new();
    world.gravity = Vector::ZERO;
    // A contact that is reused from earlier ticks is state that a restore cannot put back.
    world.integration_parameters.contact_recycling = false;
    let ([length, width], [mouth, depth]) = (PITCH, GOAL);
    // The centre and the half extents of each wall in one quarter of the pitch.
    let walls = [
        ([length / 2.0, width + 2.0], [length / 2.0 + 4.0, 2.0]),
        (
            [length + 2.0, (width + mouth) / 2.0],
            [2.0, (width - mouth) / 2.0],
        ),
        ([length + depth + 2.0, mouth / 2.0], [2.0, mouth]),
    ];
    for (centre, [x, y]) in walls {
        for mirror in [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]] {
            let wall = ColliderBuilder::cuboid(x, y);
            world.insert_collider(
                wall.translation(Vector::from(centre) * Vector::from(mirror)),
                None,
            );
        }
    }
    world
}

fn parts(kind: Kind) -> Option<(RigidBodyBuilder, ColliderBuilder)> {
    // Sleep is state that a snapshot does not carry, and a world this small does without it.
    let body = RigidBodyBuilder::dynamic().can_sleep(false);
    match kind {
        Kind::Player { .. } => {
            let collider = ColliderBuilder::ball(PLAYER_RADIUS)
                .mass(70.0)
                .friction(0.0);
            Some((body.lock_rotations(), collider))
        }
        Kind::Ball => {
            let collider = ColliderBuilder::ball(BALL_RADIUS)
                .mass(2.0)
                .restitution(1.0);
            Some((body.angular_damping(1.0), collider))
        }
        Kind::Crate => {
            let collider = ColliderBuilder::cuboid(CRATE, CRATE).mass(40.0);
            Some((body.angular_damping(CRATE_GRIP), collider))
        }
        Kind::Platform => None,
    }
}

fn write(state: &Body, body: &mut RigidBody) {
    body.set_position(Pose::new(state.position.into(), state.angle), true);
    body.set_linvel(state.velocity.into(), true);
    body.set_angvel(state.spin, true);
}

fn read(body: &RigidBody, state: &mut Body) {
    (state.position, state.angle) = (body.translation().into(), body.rotation().angle());
    (state.velocity, state.spin) = (body.linvel().into(), body.angvel());
}
