//! A turn's bound holds over all worlds, not for each.

use std::time::Duration;

use tickwire::prelude::*;
use tickwire::sim::Simulation;
use tickwire_sim::spend;

use super::game::*;
use crate::support::*;

const MATCHES: u32 = 12;
const CALL: Duration = Duration::from_millis(80);

struct Slow;

impl Rules<Halls> for Slow {
    fn join(&mut self, _: &mut World<Halls>, _: PlayerId, _: &()) -> Result<(), Refusal> {
        Ok(())
    }

    fn command(&mut self, _: &mut World<Halls>, _: PlayerId, _: Order) -> Result<(), Refusal> {
        spend(CALL);
        Ok(())
    }

    fn leave(&mut self, _: &mut World<Halls>, _: PlayerId) {
        spend(CALL);
    }

    fn stop(&mut self, _: &mut World<Halls>) {
        spend(CALL);
    }
}

#[test]
fn slow_calls_in_many_worlds_at_once_do_not_stop_the_ticks_of_another() {
    let mut site = Site::new(1);
    let matches = WorldFactory::for_codes("arena", 1, |_| Ok(Slow));
    let server = site.host(ServerBuilder::new(Halls(1), site.diary.hall("own")).worlds(matches));
    let keys = || (0..MATCHES).map(|nth| arena(&nth.to_string()));
    let users = keys().map(|key| site.client(key.join_code().unwrap(), key.clone()));
    let clients: Vec<_> = (users.collect::<Vec<_>>().into_iter())
        .map(|it| site.add(it))
        .collect();
    site.enter("watcher", "map_01");
    site.sim.run_for(SECOND);
    let longest_stall = |sim: &mut Simulation<Halls>| {
        let (mut tick, mut at, mut longest) = (Tick(0), sim.now(), Duration::ZERO);
        _ = sim.run_until(3 * SECOND, |sim| {
            longest = longest.max(sim.now() - at);
            if tick != sim.server(server).world().tick() {
                (tick, at) = (sim.server(server).world().tick(), sim.now());
            }
            false
        });
        longest
    };

    for client in &clients {
        site.sim.client_mut(*client).command(&Order::Shout).unwrap();
    }
    assert!(longest_stall(&mut site.sim) < 4 * CALL);
    assert_eq!(
        site.sim.server(server).stats().commands_run,
        u64::from(MATCHES)
    );

    for client in &clients {
        site.sim.client_mut(*client).disconnect();
    }
    assert!(longest_stall(&mut site.sim) < 4 * CALL);
    assert_eq!(site.sim.server(server).stats().slots, 1);

    for key in keys() {
        site.world(server, key).end("over");
    }
    assert!(longest_stall(&mut site.sim) < 4 * CALL);
    assert_eq!(site.sim.server(server).stats().worlds, 1);
}
