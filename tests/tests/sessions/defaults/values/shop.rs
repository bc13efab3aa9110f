//! A game with a bounded field in each of its types, and rules that note all that they see.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tickwire::delta::View;
use tickwire::prelude::*;
use tickwire::replica::classic::{
    ClassicAdapter, EntityNames, EntityRecord, InputRecord, PayloadError,
};
use tickwire::sim::{ClientId, ServerId, Simulation};

use crate::support::{SECOND, await_world, classic_if};

#[derive(Clone, Debug, Default, Delta, PartialEq)]
pub(super) struct Stick {
    #[delta(range = -1.0..=1.0, step = 0.01)]
    pub(super) push: f32,
    pub(super) lean: f32,
    /// Its default is outside its range.
    #[delta(range = 1..=9)]
    pub(super) gear: u8,
    pub(super) brake: bool,
    /// Makes the step report this price as an effect.
    pub(super) shout: Option<u8>,
}

impl Stick {
    pub(super) fn new(push: f32, lean: f32) -> Self {
        Self {
            push,
            lean,
            gear: 1,
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, Default, Delta, PartialEq)]
pub(super) struct Shopper {
    #[delta(step = 0.01)]
    pub(super) x: f32,
    #[delta(range = 0..=100)]
    pub(super) health: u8,
    #[delta(max_len = 2)]
    pub(super) bag: Vec<u8>,
    #[delta(owner_only)]
    pub(super) purse: u32,
}

#[derive(Clone, Debug, Default, Delta, PartialEq)]
pub(super) struct Price(#[delta(range = 0..=100)] pub(super) u8);

#[derive(Clone, Debug, Delta, PartialEq)]
pub(super) enum Order {
    Pay(#[delta(range = 0..=100)] u8),
    Weigh(f32),
    List(Vec<u8>),
    /// Asks for a reply of this price.
    Quote(u8),
}

#[derive(Clone, Debug, Default, Delta, PartialEq)]
pub(super) struct Card {
    #[delta(range = 0..=9)]
    pub(super) level: u8,
    pub(super) height: f32,
}

pub(super) struct Shop;

impl Game for Shop {
    type Input = Stick;
    type Entity = Shopper;
    type Global = Price;
    type Event = Price;
    type Command = Order;
    type Reply = Price;
    type Push = Price;
    type JoinData = Card;

    fn step(&self, shopper: &mut Shopper, stick: &Stick, context: &mut StepContext<'_, Self>) {
        assert_ne!(stick.gear, 0, "an input out of range reached a step");
        shopper.x += (stick.push + stick.lean) * context.dt();
        if let Some(price) = stick.shout {
            context.effect(Price(price));
        }
    }

    fn position(shopper: &Shopper) -> Option<[f32; 3]> {
        Some([shopper.x, 0.0, 0.0])
    }
}

/// What has reached the rules.
#[derive(Debug, Default)]
pub(super) struct Seen {
    pub(super) cards: Vec<Card>,
    pub(super) orders: Vec<Order>,
    pub(super) sticks: Vec<Stick>,
}

#[derive(Clone, Default)]
pub(super) struct Till(pub(super) Arc<Mutex<Seen>>);

impl Rules<Shop> for Till {
    fn join(
        &mut self,
        world: &mut World<Shop>,
        player: PlayerId,
        card: &Card,
    ) -> Result<(), Refusal> {
        self.0.lock().unwrap().cards.push(card.clone());
        world.spawn_for(player, Shopper::default());
        Ok(())
    }

    fn tick(&mut self, world: &mut World<Shop>) {
        let sticks = world.players().map(|(_, player)| player.input().clone());
        self.0.lock().unwrap().sticks.extend(sticks);
    }

    fn command(
        &mut self,
        _: &mut World<Shop>,
        _: PlayerId,
        order: Order,
    ) -> Result<Price, Refusal> {
        self.0.lock().unwrap().orders.push(order.clone());
        Ok(match order {
            Order::Quote(price) => Price(price),
            _ => Price(0),
        })
    }

    fn unreliable_command(&mut self, _: &mut World<Shop>, _: PlayerId, order: Order) {
        self.0.lock().unwrap().orders.push(order);
    }
}

/// Stands for a protocol 3 client that checks nothing. Where the real client sends a push of -1 or
/// `Quote(n)`, it sends what the test has put here.
#[derive(Default)]
pub(super) struct Forger {
    pub(super) direction: [f32; 2],
    pub(super) orders: BTreeMap<u8, Order>,
}

impl ClassicAdapter<Shop> for Forger {
    fn omits_global_and_join_data(&self) -> bool {
        true
    }

    fn write_entity(&self, shopper: &Shopper, _: View, record: &mut EntityRecord) -> bool {
        record.position[0] = shopper.x;
        true
    }

    fn read_entity(&self, record: &EntityRecord) -> Option<Shopper> {
        Some(Shopper {
            x: record.position[0],
            ..Shopper::default()
        })
    }

    fn write_input(&self, stick: &Stick) -> InputRecord {
        let mut record = InputRecord::default();
        record.jump = stick.brake;
        if stick.push == -1.0 {
            record.direction = self.direction;
        }
        record
    }

    fn read_input(&self, record: &InputRecord, _: &Stick) -> Stick {
        let [push, lean] = record.direction;
        Stick {
            brake: record.jump,
            ..Stick::new(push, lean)
        }
    }

    fn write_command(&self, order: &Order, _: &dyn EntityNames) -> Option<(u32, Vec<u8>)> {
        match order {
            Order::Quote(number) => Some((1, vec![*number])),
            _ => Some((2, Vec::new())),
        }
    }

    fn read_command(
        &self,
        _: u32,
        payload: &[u8],
        _: &mut dyn EntityNames,
    ) -> Result<Order, PayloadError> {
        let forged = payload.first().and_then(|number| self.orders.get(number));
        Ok(forged.cloned().unwrap_or(Order::Pay(0)))
    }
}

/// A shop with two customers in it.
pub(super) struct Visit {
    pub(super) sim: Simulation<Shop>,
    pub(super) server: ServerId,
    pub(super) ann: ClientId,
    pub(super) bob: ClientId,
    pub(super) till: Till,
}

impl Visit {
    /// With an adapter, both customers are in classic mode.
    pub(super) fn new(adapter: Option<Forger>) -> Self {
        let (mut sim, till) = (Simulation::new(3), Till::default());
        let adapter = adapter.map(Arc::new);
        let mut server = ServerBuilder::new(Shop, till.clone());
        if let Some(adapter) = &adapter {
            server = server.classic(adapter.clone());
        }
        let server = sim.add_server(server).unwrap();
        let [ann, bob] = [(); 2].map(|()| {
            let mut client = ClientBuilder::direct(Shop, server.address());
            if let Some(adapter) = &adapter {
                client = client.classic(adapter.clone());
                client = client.configure(classic_if(true));
            }
            let client = sim.add_client(client, Conditions::wifi()).unwrap();
            await_world(&mut sim, client, 5 * SECOND);
            client
        });
        sim.run_for(2 * SECOND);
        Self {
            sim,
            server,
            ann,
            bob,
            till,
        }
    }

    pub(super) fn world(&mut self) -> &mut World<Shop> {
        self.sim.server_mut(self.server).world_mut()
    }
}
