//! A game in which each player has some gold, which is kept in the simulator's store.

use std::sync::Arc;

use tickwire::client::DevAuth;
use tickwire::delta::View;
use tickwire::prelude::*;
use tickwire::replica::classic::{
    ClassicAdapter, EntityNames, EntityRecord, EventRecord, GameEventType, InputRecord,
    PayloadError,
};
use tickwire::seal::Secrets;
use tickwire::server::Admission;
use tickwire::sim::{ClientId, ServerId, Simulation, Store, sleep};

use crate::support::*;

pub(super) struct Mine;

/// The command that panics. Any other is that much gold, paid a second later.
pub(super) const CAVE_IN: u32 = 0;

/// An entity beside which every step panics.
pub(super) const POWDER: u32 = u32::MAX;

/// An entity, an event or a push at which the classic adapter panics.
pub(super) const SLAG: u32 = u32::MAX - 1;

thread_local! {
    /// Set, it makes the next `take_actions` of this thread panic.
    pub(super) static IS_JAMMED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

impl Game for Mine {
    type Input = ();
    type Entity = u32;
    type Global = ();
    type Event = u32;
    type Command = u32;
    type Reply = u32;
    type Push = u32;
    type JoinData = ();

    fn step(&self, _: &mut u32, (): &(), context: &mut StepContext<'_, Self>) {
        assert!(context.others().all(|(_, other)| *other != POWDER));
    }

    fn position(_: &u32) -> Option<[f32; 3]> {
        None
    }

    fn take_actions((): &mut (), (): &mut ()) {
        assert!(!IS_JAMMED.take());
    }
}

pub(super) fn gold(world: &mut World<Mine>, player: PlayerId) -> &mut u32 {
    let miner = world.player(player).unwrap().controlled()[0];
    world.entity_mut(miner).unwrap()
}

impl Rules<Mine> for Mine {
    fn join(&mut self, world: &mut World<Mine>, player: PlayerId, (): &()) -> Result<(), Refusal> {
        let load = |key| Store.load::<u32>(key);
        world.load(player, load, move |_: &mut Self, world, gold| {
            world.spawn_for(player, gold?.unwrap_or_default());
            Ok(())
        })
    }

    fn leave(&mut self, world: &mut World<Mine>, player: PlayerId) {
        let gold = *gold(world, player);
        world.save(player, move |key| Store.save(key, gold));
    }

    fn command(&mut self, world: &mut World<Mine>, id: PlayerId, sum: u32) -> Result<u32, Refusal> {
        assert_ne!(sum, CAVE_IN);
        let payment = async {
            sleep(SECOND).await;
            Ok(())
        };
        world.reply_later(payment, move |_: &mut Self, world, paid| {
            paid?;
            *gold(world, id) += sum;
            Ok(*gold(world, id))
        })
    }
}

type Read = Result<u32, PayloadError>;

impl ClassicAdapter<Mine> for Mine {
    fn write_entity(&self, gold: &u32, _: View, record: &mut EntityRecord) -> bool {
        assert_ne!(*gold, SLAG);
        record.hp = gold.cast_signed();
        true
    }

    fn read_entity(&self, record: &EntityRecord) -> Option<u32> {
        Some(record.hp.cast_unsigned())
    }

    fn write_input(&self, (): &()) -> InputRecord {
        InputRecord::default()
    }

    fn read_input(&self, _: &InputRecord, (): &()) {}

    fn write_event(&self, number: &u32) -> Option<EventRecord> {
        assert_ne!(*number, SLAG);
        let mut record = EventRecord::default();
        (record.kind, record.ability) = (GameEventType::Damage, *number);
        Some(record)
    }

    fn read_event(&self, record: &EventRecord) -> Option<u32> {
        Some(record.ability)
    }

    fn write_push(&self, number: &u32, _: &dyn EntityNames) -> Option<(u32, Vec<u8>)> {
        assert_ne!(*number, SLAG);
        Some((100, tickwire::delta::encode(number).unwrap()))
    }

    fn read_push(&self, _: u32, bytes: &[u8], _: &mut dyn EntityNames) -> Read {
        Ok(tickwire::delta::decode(bytes).unwrap())
    }
}

pub(super) fn add_server(sim: &mut Simulation<Mine>, map: &str) -> ServerId {
    let server = ServerBuilder::new(Mine, Mine)
        .classic(Arc::new(Mine))
        .configure(|config| {
            config.admission = Admission::Tokens(Secrets::development_join());
            config.map_id = map.to_owned();
        });
    sim.add_server(server).unwrap()
}

pub(super) fn client(
    sim: &Simulation<Mine>,
    user: &str,
    map: &str,
    classic: bool,
) -> ClientBuilder<Mine> {
    ClientBuilder::gateway(Mine, sim.gateway_address(), DevAuth::new(user))
        .classic(Arc::new(Mine))
        .destination(map)
        .configure(classic_if(classic))
}

pub(super) fn join(sim: &mut Simulation<Mine>, user: &str, map: &str, classic: bool) -> ClientId {
    let client = client(sim, user, map, classic);
    let client = sim.add_client(client, link(0.0)).unwrap();
    await_world(sim, client, 15 * SECOND);
    client
}

pub(super) fn slot<'s>(
    sim: &'s mut Simulation<Mine>,
    server: ServerId,
    user: &str,
) -> (&'s mut World<Mine>, PlayerId) {
    let player = sim.server(server).player_of(user).unwrap();
    (sim.server_mut(server).world_mut(), player)
}
