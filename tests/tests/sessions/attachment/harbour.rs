//! A harbour: sailors who walk, carry things and throw darts, and ferries that move and turn.

use tickwire::delta::View;
use tickwire::game::Prediction;
use tickwire::prelude::*;
use tickwire::replica::classic::{ClassicAdapter, EntityRecord, InputRecord};

/// In metres a second.
pub(super) const WALK: f32 = 5.0;
pub(super) const DART_SPEED: f32 = 10.0;

pub(super) struct Harbour;

#[derive(Clone, Debug, Default, PartialEq, Delta)]
pub(super) struct Thing {
    #[delta(step = 0.001)]
    pub(super) at: [f32; 2],
    #[delta(angle, step = 0.0001)]
    pub(super) facing: f32,
    pub(super) parent: Option<NetId>,
    /// What a dart sticks to, and after how many more ticks.
    pub(super) target: Option<(NetId, u8)>,
    /// How the rules move it: metres a second ahead, and radians a second.
    #[delta(skip)]
    pub(super) course: (f32, f32),
    /// It is in the set of a player within this many metres.
    pub(super) shared_within: Option<u8>,
    /// How its own step moves it, in the terms of `course`.
    pub(super) motor: (f32, f32),
    /// What picks it up, by coming within a metre.
    pub(super) finder: Option<NetId>,
}

#[derive(Clone, Debug, Default, Delta)]
pub(super) struct Orders {
    #[delta(step = 0.01, range = -1.0..=1.0)]
    pub(super) walk: [f32; 2],
    /// Get on this, or off.
    pub(super) board: Press<Option<NetId>>,
    pub(super) throw_at: Press<NetId>,
}

impl Thing {
    pub(super) fn at(x: f32, y: f32) -> Self {
        let at = [x, y];
        Self {
            at,
            ..Self::default()
        }
    }

    pub(super) fn on(self, parent: NetId) -> Self {
        let parent = Some(parent);
        Self { parent, ..self }
    }

    pub(super) fn sailing(self, speed: f32, turn: f32) -> Self {
        let course = (speed, turn);
        Self { course, ..self }
    }

    pub(super) fn shared(self, within: u8) -> Self {
        let shared_within = Some(within);
        Self {
            shared_within,
            ..self
        }
    }

    pub(super) fn driven(self, speed: f32, turn: f32) -> Self {
        let motor = (speed, turn);
        Self { motor, ..self }
    }

    pub(super) fn advance(&mut self, ahead: f32) {
        let (sin, cos) = self.facing.sin_cos();
        self.at = [self.at[0] + cos * ahead, self.at[1] + sin * ahead];
    }

    /// Where a point that is relative to it is in the world.
    pub(super) fn locate(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        let (sin, cos) = self.facing.sin_cos();
        [
            self.at[0] + x * cos - y * sin,
            self.at[1] + x * sin + y * cos,
        ]
    }
}

pub(super) fn distance(a: [f32; 2], b: [f32; 2]) -> f32 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

impl Game for Harbour {
    type Input = Orders;
    type Entity = Thing;
    type Global = ();
    type Event = u8;
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, sailor: &mut Thing, orders: &Orders, context: &mut StepContext<'_, Self>) {
        sailor.at = [0, 1].map(|axis| sailor.at[axis] + orders.walk[axis] * WALK * context.dt());
        if let Some(&parent) = orders.board.get() {
            context.set_parent(sailor, parent).ok();
        }
        if let Some((&target, dart)) = orders.throw_at.get().zip(context.in_world(sailor)) {
            let target = Some((target, 3));
            context.spawn(Thing { target, ..dart });
        }
    }

    fn step_spawned(&self, dart: &mut Thing, context: &mut StepContext<'_, Self>) {
        match dart.target.take() {
            Some((target, 0)) => _ = context.set_parent(dart, Some(target)),
            Some((target, ticks)) => {
                dart.advance(DART_SPEED * context.dt());
                dart.target = Some((target, ticks - 1));
            }
            None => {}
        }
        dart.advance(dart.motor.0 * context.dt());
        dart.facing += dart.motor.1 * context.dt();
        let finder = dart.finder.and_then(|id| context.other(id));
        if finder.is_some_and(|finder| distance(finder.at, dart.at) < 1.0) {
            let finder = dart.finder.take();
            context.set_parent(dart, finder).ok();
        }
    }

    fn prediction(&self, thing: &Thing) -> Prediction {
        (thing.shared_within).map_or(Prediction::Never, |it| Prediction::Near(it.into()))
    }

    fn position(thing: &Thing) -> Option<[f32; 3]> {
        Some([thing.at[0], thing.at[1], 0.0])
    }

    fn parent(thing: &Thing) -> Option<NetId> {
        thing.parent
    }

    fn reparent(thing: &mut Thing, from: Option<&Thing>, to: Option<(NetId, &Thing)>) {
        if let Some(old) = from {
            (thing.at, thing.facing) = (old.locate(thing.at), thing.facing + old.facing);
        }
        if let Some((_, new)) = to {
            let (x, y) = (thing.at[0] - new.at[0], thing.at[1] - new.at[1]);
            let (sin, cos) = new.facing.sin_cos();
            thing.at = [x * cos + y * sin, y * cos - x * sin];
            thing.facing -= new.facing;
        }
        thing.parent = to.map(|(id, _)| id);
    }
}

impl ClassicAdapter<Harbour> for Harbour {
    fn write_entity(&self, thing: &Thing, _: View, record: &mut EntityRecord) -> bool {
        assert_eq!(thing.parent, None, "an adapter gets world terms");
        record.position = [thing.at[0], thing.at[1], thing.facing];
        true
    }

    fn read_entity(&self, record: &EntityRecord) -> Option<Thing> {
        let [x, y, facing] = record.position;
        Some(Thing {
            facing,
            ..Thing::at(x, y)
        })
    }

    fn write_input(&self, orders: &Orders) -> InputRecord {
        let mut record = InputRecord::default();
        record.direction = orders.walk;
        record
    }

    fn read_input(&self, record: &InputRecord, _: &Orders) -> Orders {
        Orders {
            walk: record.direction,
            ..Orders::default()
        }
    }
}
