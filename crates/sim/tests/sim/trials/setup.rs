//! The yard as a [`Trial`], with settings that differ from seed to seed.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use tickwire_client::{Client, ClientBuilder, Event};
use tickwire_game::{NetId, Tick, TickRate};
use tickwire_predict::{InputDelay, SceneEvent};
use tickwire_replica::classic::ClassicAdapter;
use tickwire_replica::{PlayerId, Rules, World};
use tickwire_seal::Secrets;
use tickwire_server::{Admission, ServerBuilder};
use tickwire_sim::{Dice, Oracle, Subject, Trial};

use super::bank::{Banker, Items};
use super::cloak::{self, MARGIN, SIGHT};
use super::yard::{Body, Groundskeeper, Letter, REACH, SHARED, Steering, Thing, Yard};

/// Where counters wrap if they are held in 16 or 32 bits, or compared as signed numbers.
pub(crate) const EDGES: [u64; 3] = [1 << 16, 1 << 31, 1 << 32];

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct YardTrial {
    /// Ticks, packet numbers, ids and command numbers start just under this, or else at zero.
    pub(crate) edge: Option<u64>,
    /// Churn also changes teams, rooms, viewpoints, lookouts and rules of visibility.
    pub(crate) hides: bool,
    /// Churn also puts things and players into predicted sets, and some inputs are delayed.
    pub(crate) shares: bool,
    /// Churn also attaches and detaches things.
    pub(crate) attaches: bool,
}

impl YardTrial {
    /// One seed in four starts at an edge, three in five hide things, three in seven attach them,
    /// and four in eleven have sets.
    pub(crate) fn for_seed(seed: u64) -> Self {
        let edge = EDGES.get((seed % 12) as usize).copied();
        let hides = seed % 5 < 3;
        let attaches = seed % 7 % 2 == 1;
        Self {
            edge,
            hides,
            attaches,
            shares: seed % 11 % 3 == 1,
        }
    }

    fn start(self, short_by: u64) -> u64 {
        self.edge.map_or(0, |edge| edge - short_by)
    }

    /// A server with the default settings, but for where it starts to count.
    pub(crate) fn plain_server(self) -> ServerBuilder<Yard> {
        self.counting_server(Groundskeeper::default())
    }

    fn counting_server(self, rules: impl Rules<Yard>) -> ServerBuilder<Yard> {
        ServerBuilder::new(Yard, rules).configure(|config| {
            // A multiple of each snapshot interval, so that snapshots keep their phase.
            config.world.start_tick = Tick(self.start(180) / 12 * 12);
            config.world.first_id = NetId::new(self.start(8) as u32, 0);
            config.lane_snapshots.packets_before = self.start(30);
            config.transport.link.packets_before = self.start(50);
        })
    }

    pub(crate) fn plain_client(self, client: ClientBuilder<Yard>) -> ClientBuilder<Yard> {
        client.configure(|config| {
            config.transport.link.packets_before = self.start(50);
        })
    }

    pub(crate) fn varied_server(self, rules: Banker, dice: &mut Dice) -> ServerBuilder<Yard> {
        self.counting_server(rules).configure(|config| {
            // The short ones let a run of seconds see saves given up.
            config.world.task_timeout = Duration::from_secs(dice.pick([2, 5]));
            config.world.save_timeout = Duration::from_secs(dice.pick([3, 30]));
            config.admission = Admission::Tokens(Secrets::development_join());
            let (ticks, snapshots) = dice.pick([(20, 10), (20, 20), (30, 15), (60, 15)]);
            (config.tick_rate, config.snapshot_rate) = (TickRate::new(ticks).unwrap(), snapshots);
            config.world.interest_radius = SIGHT;
            config.world.reuse_ids = dice.chance(0.9);
            config.world.id_reuse_delay = Duration::from_millis(dice.pick([0, 0, 100, 2000]));
            if dice.chance(0.5) {
                // The generation is what wraps, then, and the index stays small.
                config.world.first_id = NetId::new(0, self.start(2) as u32);
            }
            config.lane_snapshots.max_packet = dice.pick([128, 1150]);
            config.lane_snapshots.budget = dice.pick([60, 200, 8192]);
            config.classic_snapshots.budget = dice.pick([200, 8192]);
            config.classic_snapshots.keyframe_interval = dice.pick([30, 1000]);
        })
    }
}

impl Trial<Yard> for YardTrial {
    fn server(&self, dice: &mut Dice) -> ServerBuilder<Yard> {
        self.varied_server(Banker::default(), dice)
    }

    fn items(&self, saved: &dyn Any) -> Vec<u64> {
        saved.downcast_ref::<Items>().unwrap().clone()
    }

    fn client(&self, client: ClientBuilder<Yard>, dice: &mut Dice) -> ClientBuilder<Yard> {
        self.plain_client(client).configure(|config| {
            if self.shares && dice.chance(0.5) {
                config.scene.input_delay = InputDelay::Fixed(Duration::from_millis(60));
            }
            config.keep_gateway = dice.chance(0.8);
            config.scene.events_at_render_time = dice.chance(0.8);
            config.scene.defer_until_bracketed = dice.pick([None, Some(Duration::from_millis(99))]);
        })
    }

    fn adapter(&self) -> Option<Arc<dyn ClassicAdapter<Yard>>> {
        Some(Arc::new(Yard))
    }

    fn input(&self, _: &Client<Yard>, dice: &mut Dice) -> Steering {
        Steering {
            direction: dice.pick([[0.0; 2], [1.0, 0.0], [-1.0, 0.3], [0.2, 1.0], [-0.1, -1.0]]),
            fire: dice.chance(0.1),
            ..Steering::default()
        }
    }

    fn press(&self, number: u32, input: &mut Steering) -> bool {
        input.wave = Some(number).into();
        true
    }

    fn press_in(&self, input: &Steering) -> Option<u32> {
        input.wave.get().copied()
    }

    fn churn(&self, world: &mut World<Yard>, dice: &mut Dice) {
        if self.hides && dice.chance(0.6) {
            let id = world
                .entities()
                .nth(dice.below(world.entity_count() + 1))
                .map(|(id, _)| id);
            let player = world.players().nth(dice.below(4)).map(|(id, _)| id);
            if let Some((id, player)) = id.zip(player) {
                cloak::stir(world, id, player, dice);
            }
        }
        if self.attaches && dice.chance(0.5) {
            attach_something(world, dice);
        }
        if self.shares && dice.chance(0.5) {
            let nth = dice.below(world.entity_count() + 1);
            if let Some((_, thing)) = world.entities_mut().nth(nth) {
                thing.paint = SHARED + dice.below(3) as i32;
            }
        }
        let pick = dice.below(world.entity_count() + 6);
        let Some(id) = world.entities().nth(pick).map(|(id, _)| id) else {
            world.spawn(Thing::from(Body {
                position: [0; 2].map(|_| dice.within(-REACH..REACH)),
                paint: dice.below(1000) as i32,
                cargo: padding(dice),
                ..Body::default()
            }));
            return;
        };
        let player = world.players().nth(dice.below(4)).map(|(id, _)| id);
        match (dice.below(12), player) {
            (0..5, _) => drop(world.despawn(id)),
            (5, _) => world.teleport(id).unwrap().position = [dice.within(-REACH..REACH), 0.0],
            (6, _) => world.entity_mut(id).unwrap().cargo = padding(dice),
            (7, _) => _ = world.set_owner(id, player),
            (8, Some(player)) => _ = world.give_control(player, id),
            (9, _) => *world.global_mut() += 1,
            _ => {
                let thing = world.entity_mut(id).unwrap();
                thing.velocity = [0; 2].map(|_| dice.within(-8.0..8.0));
                thing.fuel = dice.below(20) as u8;
                thing.secret += 1;
            }
        }
    }

    fn sees(&self, world: &World<Yard>, player: PlayerId, id: NetId) -> Option<bool> {
        let subject = Subject::of(world, id)?;
        let [surely, perhaps] = [0.999, MARGIN].map(|it| cloak::sees(world, player, &subject, it));
        match world.controller(id) == Some(player) {
            true => Some(true),
            false => surely.filter(|_| surely == perhaps),
        }
    }

    fn oracle(&self) -> Option<Oracle<Yard>> {
        Some(cloak::may_see)
    }

    fn command(&self, number: u32, dice: &mut Dice) -> Option<Letter> {
        self.push(number, dice)
    }

    fn push(&self, number: u32, dice: &mut Dice) -> Option<Letter> {
        let padding = padding(dice);
        Some(Letter { number, padding })
    }

    fn event(&self, number: u32, _: &mut Dice) -> Option<(u32, Option<NetId>)> {
        Some((number, None))
    }

    fn event_about(&self, number: u32, subject: Option<NetId>) -> Option<(u32, Option<NetId>)> {
        Some((number, subject))
    }

    fn prop(&self, bulky: bool, dice: &mut Dice) -> Option<Thing> {
        let length = if bulky { dice.pick([600, 1300]) } else { 0 };
        Some(Thing::from(Body {
            position: [0; 2].map(|_| dice.within(-REACH..REACH)),
            cargo: vec![dice.below(256) as u8; length],
            cloak: cloak::Cloak::of_prop(),
            ..Body::default()
        }))
    }

    fn global(&self, level: u32) -> Option<u32> {
        Some(level << 10)
    }

    fn number_in(&self, event: &Event<Yard>) -> Option<u32> {
        match event {
            Event::Push(letter) | Event::CommandDone(_, Ok(letter)) => Some(letter.number),
            Event::Scene(SceneEvent::Event(timed)) => Some(timed.event.0),
            _ => None,
        }
    }
}

/// Changes a parent in any of the ways that a game can, also to one that cannot be.
fn attach_something(world: &mut World<Yard>, dice: &mut Dice) {
    let [child, parent] = [(); 2].map(|()| {
        let nth = dice.below(world.entity_count() + 1);
        world.entities().nth(nth).map(|(id, _)| id)
    });
    let Some(child) = child.filter(|id| !world.entity(*id).unwrap().cloak.is_prop) else {
        return;
    };
    match dice.below(8) {
        0 => world.entity_mut(child).unwrap().parent = parent,
        1 | 2 => world.entity_mut(child).unwrap().berth = parent,
        3 => _ = world.set_parent(child, None),
        4 => {
            world.spawn(Thing::from(Body {
                position: [1.0, -0.5],
                parent: Some(child),
                ..Body::default()
            }));
        }
        _ => _ = world.set_parent(child, parent),
    }
}

fn padding(dice: &mut Dice) -> Vec<u8> {
    let length = match dice.below(50) {
        0 => 1500,
        1..4 => 150,
        _ => 0,
    };
    vec![dice.below(256) as u8; length]
}
