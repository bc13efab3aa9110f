//! A small game that uses everything that replication can do, in both modes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};

use tickwire_delta::{Delta, Press, View};
use tickwire_game::{Game, NetId, Prediction, StepContext};
use tickwire_replica::classic::{
    ClassicAdapter, EntityNames, EntityRecord, EventRecord, GameEventType, InputRecord,
    PayloadError,
};
use tickwire_replica::{PlayerId, Refusal, Rules, World};

use super::cloak::Cloak;

/// How far the yard reaches from its middle.
pub(crate) const REACH: f32 = 12.0;

/// A thing with this paint, or one of the next two, is predicted by others.
pub(crate) const SHARED: i32 = 1 << 20;

pub(crate) struct Yard;

/// Its variant is the way that it faces, so it changes in mid-move.
#[derive(Clone, Debug, Delta)]
pub(crate) enum Thing {
    East(Body),
    West(Body),
}

#[derive(Clone, Debug, Default, Delta)]
pub(crate) struct Body {
    #[delta(step = 0.01, velocity = velocity)]
    pub(crate) position: [f32; 2],
    #[delta(step = 0.1)]
    pub(crate) velocity: [f32; 2],
    /// The ticks for which it goes on by itself.
    pub(crate) fuel: u8,
    pub(crate) paint: i32,
    pub(crate) parent: Option<NetId>,
    /// What it gets on or off whenever it fires.
    pub(crate) berth: Option<NetId>,
    #[delta(owner_only)]
    pub(crate) secret: i32,
    #[delta(team_only)]
    pub(crate) orders: u32,
    #[delta(skip)]
    pub(crate) cloak: Cloak,
    /// Makes some states too large for a packet. It has no classic form.
    #[delta(bytes)]
    pub(crate) cargo: Vec<u8>,
}

#[derive(Clone, Debug, Default, Delta)]
pub(crate) struct Steering {
    #[delta(step = 0.01, range = -1.0..=1.0)]
    pub(crate) direction: [f32; 2],
    pub(crate) fire: bool,
    #[delta(owner_only)]
    pub(crate) wave: Press<u32>,
}

/// A command, a reply or a push, whose padding lets it span segments.
#[derive(Clone, Debug, Delta)]
pub(crate) struct Letter {
    pub(crate) number: u32,
    #[delta(bytes)]
    pub(crate) padding: Vec<u8>,
}

impl Thing {
    fn advance(&mut self, dt: f32) {
        let mut body = std::mem::take(&mut **self);
        for (place, speed) in body.position.iter_mut().zip(body.velocity) {
            // A parent may have left it outside.
            *place = (*place + speed * dt).clamp(place.min(-REACH), place.max(REACH));
        }
        *self = body.into();
    }
}

impl From<Body> for Thing {
    fn from(body: Body) -> Self {
        match body.velocity[0] < 0.0 {
            true => Self::West(body),
            false => Self::East(body),
        }
    }
}

impl Deref for Thing {
    type Target = Body;

    fn deref(&self) -> &Body {
        let (Self::East(body) | Self::West(body)) = self;
        body
    }
}

impl DerefMut for Thing {
    fn deref_mut(&mut self) -> &mut Body {
        let (Self::East(body) | Self::West(body)) = self;
        body
    }
}

impl Game for Yard {
    type Input = Steering;
    type Entity = Thing;
    type Global = u32;
    type Event = (u32, Option<NetId>);
    type Command = Letter;
    type Reply = Letter;
    type Push = Letter;
    type JoinData = ();

    fn step(&self, thing: &mut Thing, input: &Steering, context: &mut StepContext<'_, Self>) {
        thing.velocity = input.direction.map(|axis| axis * 6.0);
        thing.advance(context.dt());
        if input.fire {
            thing.secret += 1;
            let berth = thing.berth.filter(|_| thing.parent.is_none());
            context.set_parent(thing, berth).ok();
            context.spawn(Thing::from(Body {
                position: thing.position,
                parent: thing.parent,
                velocity: [9.0, 2.0],
                secret: thing.secret,
                orders: thing.orders,
                ..Body::default()
            }));
        }
    }

    fn step_spawned(&self, shot: &mut Thing, context: &mut StepContext<'_, Self>) {
        if shot.paint >= SHARED {
            return;
        }
        shot.advance(context.dt());
        shot.paint += 1;
        if shot.paint >= 12 {
            context.despawn();
        }
    }

    fn position(thing: &Thing) -> Option<[f32; 3]> {
        Some([thing.position[0], thing.position[1], 0.0])
    }

    fn parent(thing: &Thing) -> Option<NetId> {
        thing.parent
    }

    fn reparent(thing: &mut Thing, from: Option<&Thing>, to: Option<(NetId, &Thing)>) {
        let origin = |parent: Option<&Thing>| parent.map_or([0.0; 2], |it| it.position);
        let (old, new) = (origin(from), origin(to.map(|it| it.1)));
        thing.position = [0, 1].map(|axis| thing.position[axis] + old[axis] - new[axis]);
        thing.parent = to.map(|it| it.0);
    }

    fn prediction(&self, thing: &Thing) -> Prediction {
        match thing.paint.saturating_sub(SHARED) {
            0 => Prediction::Always,
            1 => Prediction::Near(6.0),
            2 => Prediction::Touching(4.0),
            _ => Prediction::Never,
        }
    }

    fn take_actions(from: &mut Steering, into: &mut Steering) {
        into.fire |= std::mem::take(&mut from.fire);
    }
}

/// Asserts that commands run once and in order, and unreliable messages at most once.
#[derive(Default)]
pub(crate) struct Groundskeeper {
    last_command: BTreeMap<String, u32>,
    messages: BTreeMap<String, BTreeSet<u32>>,
}

impl Rules<Yard> for Groundskeeper {
    fn join(&mut self, world: &mut World<Yard>, player: PlayerId, (): &()) -> Result<(), Refusal> {
        world.spawn_for(player, Body::default().into());
        Ok(())
    }

    fn tick(&mut self, world: &mut World<Yard>) {
        let dt = world.tick_rate().dt();
        let drifting = world.entities().filter(|(_, thing)| thing.fuel > 0);
        for id in drifting.map(|(id, _)| id).collect::<Vec<_>>() {
            let thing = world.entity_mut(id).unwrap();
            thing.fuel -= 1;
            thing.advance(dt);
        }
    }

    fn command(
        &mut self,
        world: &mut World<Yard>,
        player: PlayerId,
        letter: Letter,
    ) -> Result<Letter, Refusal> {
        let (user, number) = (world.player(player).unwrap().user_id(), letter.number);
        let last = self.last_command.insert(user.to_owned(), number);
        assert!(last < Some(number), "command {number} ran after {last:?}");
        match number % 7 {
            0 => Err(Refusal::new("unlucky")),
            _ => Ok(letter),
        }
    }

    fn unreliable_command(&mut self, world: &mut World<Yard>, player: PlayerId, letter: Letter) {
        let user = world.player(player).unwrap().user_id();
        let seen = self.messages.entry(user.to_owned()).or_default();
        assert!(seen.insert(letter.number), "a message arrived twice");
        if seen.len() > 64 {
            seen.pop_first();
        }
    }
}

impl ClassicAdapter<Yard> for Yard {
    fn write_entity(&self, thing: &Thing, _: View, record: &mut EntityRecord) -> bool {
        record.position[..2].copy_from_slice(&thing.position);
        record.velocity[..2].copy_from_slice(&thing.velocity);
        record.hp = thing.paint;
        // It copies private fields whatever the view, as a careless adapter would.
        record.max_hp = thing.secret;
        record.position[2] = thing.orders as f32;
        true
    }

    fn read_entity(&self, record: &EntityRecord) -> Option<Thing> {
        Some(Thing::from(Body {
            position: [record.position[0], record.position[1]],
            velocity: [record.velocity[0], record.velocity[1]],
            paint: record.hp,
            secret: record.max_hp,
            orders: record.position[2] as u32,
            ..Body::default()
        }))
    }

    fn omits_global_and_join_data(&self) -> bool {
        true
    }

    fn write_input(&self, input: &Steering) -> InputRecord {
        let mut record = InputRecord::default();
        (record.direction, record.jump) = (input.direction, input.fire);
        record.ability = input.wave.get().map_or(0, |number| number + 1);
        record
    }

    fn read_input(&self, record: &InputRecord, _: &Steering) -> Steering {
        Steering {
            direction: record.direction,
            fire: record.jump,
            wave: record.ability.checked_sub(1).into(),
        }
    }

    fn write_event(&self, &(number, subject): &(u32, Option<NetId>)) -> Option<EventRecord> {
        let mut record = EventRecord::default();
        (record.kind, record.ability) = (GameEventType::Damage, number);
        record.target = subject;
        Some(record)
    }

    fn read_event(&self, record: &EventRecord) -> Option<(u32, Option<NetId>)> {
        Some((record.ability, record.target))
    }

    fn write_command(&self, letter: &Letter, _: &dyn EntityNames) -> Option<(u32, Vec<u8>)> {
        Some((1, tickwire_delta::encode(letter).unwrap()))
    }

    fn read_command(&self, _: u32, bytes: &[u8], _: &mut dyn EntityNames) -> Read {
        Ok(tickwire_delta::decode(bytes).unwrap())
    }

    fn write_reply(&self, letter: &Letter, _: &dyn EntityNames) -> Vec<u8> {
        tickwire_delta::encode(letter).unwrap()
    }

    fn read_reply(&self, opcode: u32, bytes: &[u8], names: &mut dyn EntityNames) -> Read {
        self.read_command(opcode, bytes, names)
    }

    fn write_push(&self, letter: &Letter, _: &dyn EntityNames) -> Option<(u32, Vec<u8>)> {
        Some((100, tickwire_delta::encode(letter).unwrap()))
    }

    fn read_push(&self, opcode: u32, bytes: &[u8], names: &mut dyn EntityNames) -> Read {
        self.read_command(opcode, bytes, names)
    }
}

type Read = Result<Letter, PayloadError>;
