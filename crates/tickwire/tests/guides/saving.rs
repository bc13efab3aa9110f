use std::time::Duration;

use tickwire::prelude::*;
use tickwire::sim::{SimError, Simulation, Store, StoreConditions};

#[derive(Clone, Debug, Delta)]
struct Miner {
    gold: u32,
}

struct Mine;

impl Game for Mine {
    type Input = Press;
    type Entity = Miner;
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, miner: &mut Miner, dig: &Press, _: &mut StepContext<'_, Self>) {
        miner.gold += u32::from(dig.is_pressed());
    }

    fn position(_: &Miner) -> Option<[f32; 3]> {
        None
    }
}

struct Bank;

impl Rules<Mine> for Bank {
    fn join(&mut self, world: &mut World<Mine>, player: PlayerId, _: &()) -> Result<(), Refusal> {
        let load = |key| Store.load::<u32>(key);
        world.load(player, load, move |_: &mut Self, world, loaded| {
            // A failed load refuses the join. Only `None` is a new player.
            let gold = loaded?.unwrap_or(0);
            world.spawn_for(player, Miner { gold });
            Ok(())
        })
    }

    fn leave(&mut self, world: &mut World<Mine>, player: PlayerId) {
        let miner = world.player(player).and_then(|it| it.controlled().first());
        if let Some(&Miner { gold }) = miner.and_then(|id| world.entity(*id)) {
            world.save(player, move |key| Store.save(key, gold));
        }
    }
}

#[test]
fn a_quick_return_waits_for_the_slow_save() -> Result<(), SimError> {
    let mut sim = Simulation::new(7);
    sim.set_store_conditions(StoreConditions::with_delay(Duration::from_secs(1)))?;
    let server = sim.add_server(ServerBuilder::new(Mine, Bank))?;
    let ann = ClientBuilder::direct_as(Mine, server.address(), "ann");
    let ann = sim.add_client(ann, Conditions::mobile())?;

    for _ in 0..3 {
        sim.run_for(Duration::from_secs(5));
        sim.client_mut(ann).set_input(true.into());
        sim.run_for(Duration::from_secs(1));
        sim.client_mut(ann).disconnect();
        sim.run_for(Duration::from_millis(300));
        sim.client_mut(ann).reconnect();
    }
    sim.run_for(Duration::from_secs(5));
    assert_eq!(sim.stored::<u32>("ann", ""), Some(&3));
    Ok(())
}
