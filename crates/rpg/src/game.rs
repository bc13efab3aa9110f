//! What both ends simulate: walking, jumping, cooldowns and the flight of projectiles.
//!
//! Nothing here reads another entity, so a client's prediction is exact until the rules step in.

use std::sync::OnceLock;
use std::time::Duration;

use tickwire_game::{Game, NetId, StepContext, Tick, TickRate};
use tickwire_replica::{InterestShape, WorldConfig};

use crate::actor::Timers;
use crate::content::{Content, Delivery};
use crate::hash::DataHash;
use crate::physics::{Body, Flight, FlightOutcome, Motor, Verdict, move_planar};
use crate::{Action, Actor, Cast, Command, Entity, Event, Input, Map, Projectile, Push, Reply};

/// The built-in game, as its server and its clients share it. The default has a flat, empty map.
#[derive(Clone, Debug, Default)]
pub struct Rpg {
    map: Map,
    content: Content,
    motor: Motor,
    /// Every join asks for it, and a map can hold a million heights.
    hash: OnceLock<u64>,
}

/// Projectiles fly this far above the caster's feet and above the aim point.
const CAST_HEIGHT: f32 = 1.0;
/// How long an attack shows, so that snapshots at 10 Hz or more all catch it.
const SWING: Duration = Duration::from_millis(100);

impl Rpg {
    /// How far a player sees along the ground.
    pub const VIEW_RADIUS: f32 = 50.0;

    /// The game on `map`, with the built-in content.
    pub fn new(map: Map) -> Self {
        Self {
            map,
            ..Self::default()
        }
    }

    /// This game with other abilities and statuses.
    #[must_use]
    pub fn with_content(mut self, content: Content) -> Self {
        (self.content, self.hash) = (content, OnceLock::new());
        self
    }

    /// The settings that give a server protocol 3's area of interest.
    pub fn world_config() -> WorldConfig {
        let mut config = WorldConfig::default();
        config.interest_radius = Self::VIEW_RADIUS;
        config.interest_shape = InterestShape::PlanarXy;
        config
    }

    /// The map.
    pub fn map(&self) -> &Map {
        &self.map
    }

    /// The abilities and statuses.
    pub fn content(&self) -> &Content {
        &self.content
    }

    pub(crate) fn motor(&self) -> &Motor {
        &self.motor
    }

    /// One tick of an actor, whether a player's or the server's. Returns what it fired.
    pub(crate) fn advance(
        &self,
        id: Option<NetId>,
        actor: &mut Actor,
        input: &Input,
        tick: Tick,
        rate: TickRate,
    ) -> Option<Projectile> {
        let timers = &mut actor.private.timers;
        for timer in [&mut timers.cast, &mut timers.attack, &mut timers.swing] {
            *timer = timer.saturating_sub(1);
        }

        let moving = self.walk(actor, input, rate.dt()).is_moving();
        if moving {
            // libm gives the same bits on every platform.
            actor.facing = libm::atan2f(input.direction[1], input.direction[0]);
        }
        let fired = input
            .cast
            .get()
            // Protocol 2 has no projectiles.
            .filter(|_| !actor.private.hearsay.planar)
            .and_then(|&cast| self.fire(id, actor, cast, rate));
        let action = if moving { Action::Moving } else { Action::Idle };
        if actor.action != action && !actor.is_dead() && actor.private.timers.swing == 0 {
            actor.start(action);
        }
        if !actor.statuses.is_empty() {
            actor.expire_statuses(tick, &self.content);
        }
        fired
    }

    fn walk(&self, actor: &mut Actor, input: &Input, dt: f32) -> Verdict {
        let input = if actor.can_move(&self.content) {
            input
        } else {
            &Input::default()
        };
        let start = actor.position;
        if actor.private.hearsay.planar {
            let (mut place, bounds) = ([start[0], start[1]], self.map.bounds());
            let verdict = move_planar(&mut place, input.direction, actor.speed, dt, bounds, false);
            actor.position[..2].copy_from_slice(&place);
            return verdict;
        }
        let mut body = Body {
            position: start,
            vertical_speed: actor.private.velocity[2],
            grounded: !actor.private.airborne,
        };
        let verdict = self.motor.step(
            &self.map,
            &mut body,
            input.direction,
            input.jump.is_pressed(),
            actor.speed,
            dt,
        );

        let along = |axis: usize| (body.position[axis] - start[axis]) / dt;
        actor.position = body.position;
        actor.private.airborne = !body.grounded;
        actor.private.velocity = if body.grounded {
            [0.0; 3]
        } else {
            [along(0), along(1), body.vertical_speed]
        };
        verdict
    }

    /// Casts a projectile. Other abilities depend on other entities, and are the server's to judge.
    fn fire(
        &self,
        id: Option<NetId>,
        actor: &mut Actor,
        cast: Cast,
        rate: TickRate,
    ) -> Option<Projectile> {
        let ability = self.content.abilities.get(&cast.ability)?;
        let Delivery::Projectile {
            speed,
            radius,
            range,
        } = ability.delivery
        else {
            return None;
        };
        let raised = |[x, y, z]: [f32; 3]| [x, y, z + CAST_HEIGHT];
        let flight = Flight::launch(
            raised(actor.position),
            raised(cast.aim),
            speed,
            radius,
            range,
        )?;
        self.begin(actor, |timers| &mut timers.cast, ability.cooldown, rate)
            .then(|| Projectile::new(flight, id, Some(cast.ability)))
    }

    /// Starts the swing of a cast or an attack, and its `timer`. `false` if the actor cannot now.
    pub(crate) fn begin(
        &self,
        actor: &mut Actor,
        timer: fn(&mut Timers) -> &mut u32,
        cooldown: Duration,
        rate: TickRate,
    ) -> bool {
        let ready = actor.can_act(&self.content) && *timer(&mut actor.private.timers) == 0;
        if ready {
            *timer(&mut actor.private.timers) = ticks(cooldown, rate);
            actor.private.timers.swing = ticks(SWING, rate);
            actor.start(Action::Attacking);
        }
        ready
    }
}

impl Game for Rpg {
    type Input = Input;
    type Entity = Entity;
    type Global = ();
    type Event = Event;
    type Command = Command;
    type Reply = Reply;
    type Push = Push;
    type JoinData = ();

    fn data_hash(&self) -> u64 {
        *self.hash.get_or_init(|| {
            let mut hash = DataHash::default();
            self.map.hash(&mut hash);
            self.content.hash(&mut hash);
            hash.finish()
        })
    }

    fn step(&self, entity: &mut Entity, input: &Input, context: &mut StepContext<'_, Self>) {
        if let Entity::Actor(actor) = entity
            && let Some(fired) = self.advance(
                context.id(),
                actor,
                input,
                context.tick(),
                context.tick_rate(),
            )
        {
            context.spawn(Entity::Projectile(fired));
        }
    }

    fn position(entity: &Entity) -> Option<[f32; 3]> {
        Some(entity.position())
    }

    #[inline]
    fn pack_past(present: &Entity, past: &Entity, words: &mut Vec<u32>) -> bool {
        crate::past::pack(present, past, words)
    }

    fn unpack_past(entity: &mut Entity, words: &[u32]) {
        crate::past::unpack(entity, words);
    }

    /// A projectile that stops stays for that tick, so that the rules can test its last stretch.
    fn step_spawned(&self, entity: &mut Entity, context: &mut StepContext<'_, Self>) {
        let Entity::Projectile(projectile) = entity else {
            return;
        };
        if projectile.range == 0.0 {
            return context.despawn();
        }
        let mut flight = projectile.flight();
        let flying = flight.step(&self.map, context.dt()) == FlightOutcome::Flying;
        projectile.previous = std::mem::replace(&mut projectile.position, flight.position);
        projectile.range = if flying { flight.range } else { 0.0 };
    }
}

fn ticks(span: Duration, rate: TickRate) -> u32 {
    u32::try_from(rate.ticks_covering(span)).unwrap_or(u32::MAX)
}
