//! Players among several servers, some of which are broken, frozen or dead.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use tickwire::client::{Destination, DevAuth, State};
use tickwire::prelude::*;
use tickwire::replica::{Fence, SaveKey};
use tickwire::rpg::Rpg;
use tickwire::seal::Secrets;
use tickwire::server::Admission;
use tickwire::sim::{ClientId, ServerId, Simulation};

use crate::support::*;

/// Servers of one map, which are equally empty, so that the first is everyone's first choice.
fn servers(sim: &mut Simulation<Rpg>, first_secret: Secrets) -> [ServerId; 3] {
    let mut secret = Some(first_secret);
    ["a", "b", "c"].map(|id| {
        let secrets = secret.take().unwrap_or_else(Secrets::development_join);
        let server = rpg_server("map_01").configure(|config| {
            (config.server_id, config.admission) = (id.to_owned(), Admission::Tokens(secrets));
        });
        sim.add_server(server).unwrap()
    })
}

fn all_play<G: Game>(sim: &mut Simulation<G>) -> bool {
    (sim.clients()).all(|client| sim.client(client).state() == State::InWorld)
}

#[test]
fn a_server_with_the_wrong_join_secret_locks_nobody_out() {
    let mut sim = Simulation::new(1);
    let [wrong, ..] = servers(&mut sim, Secrets::parse("another secret").unwrap());
    for user in 0..12 {
        let client = rpg_client(&sim, &user.to_string(), user % 2 == 0);
        sim.add_client(client, link(0.02)).unwrap();
        assert!(sim.run_until(5 * SECOND, all_play), "user {user}");
    }
    let refused: u64 = sim.server(wrong).stats().refusals.values().sum();
    assert!((3..=4).contains(&refused), "{refused}");
}

#[test]
fn a_server_that_wakes_to_abandoned_joins_evicts_nobody() {
    for lane in [false, true] {
        let mut sim = Simulation::new(1);
        let [frozen, ..] = servers(&mut sim, Secrets::development_join());
        sim.stall_server(frozen, 15 * SECOND);
        let clients = [0, 1, 2, 3, 4, 5].map(|user| {
            let client = rpg_client(&sim, &user.to_string(), lane);
            sim.add_client(client, link(0.0)).unwrap()
        });
        assert!(sim.run_until(14 * SECOND, all_play));
        sim.run_for(10 * SECOND);
        for client in clients {
            assert_eq!(endings(&events(&mut sim, client)), []);
        }
        let stats = sim.server(frozen).stats();
        assert!(stats.transport.accepted > 0, "somebody tried it");
        assert_eq!(stats.joins, 0);
    }
}

#[test]
fn a_server_that_wakes_to_its_own_players_reconnections_evicts_nobody() {
    for lane in [false, true] {
        let mut sim = Simulation::new(1);
        let [frozen, ..] = servers(&mut sim, Secrets::development_join());
        let client = rpg_client(&sim, "ann", lane);
        let client = sim.add_client(client, link(0.0)).unwrap();
        sim.run_for(4 * SECOND);
        sim.set_blackout(client, true);
        sim.run_for(4 * SECOND);
        sim.set_blackout(client, false);
        sim.stall_server(frozen, 20 * SECOND);
        sim.run_for(19 * SECOND);
        assert!(all_play(&mut sim));
        events(&mut sim, client);
        sim.run_for(5 * SECOND);
        assert_eq!(endings(&events(&mut sim, client)), []);
        assert_eq!(sim.server(frozen).stats().slots, 0);
    }
}

struct Empty;

impl Game for Empty {
    type Input = ();
    type Entity = ();
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, (): &mut (), (): &(), _: &mut StepContext<'_, Self>) {}

    fn position((): &()) -> Option<[f32; 3]> {
        None
    }
}

/// Every load and save in the fleet, in order, with its slot's number.
type Log = Arc<Mutex<Vec<(String, u64)>>>;

struct Logging(&'static str, Log);

impl Logging {
    fn note(&self, what: &str, world: &World<Empty>, player: PlayerId) {
        let fence = world.player(player).unwrap().fence();
        (self.1.lock().unwrap()).push((format!("{} {what}", self.0), fence));
    }
}

impl Rules<Empty> for Logging {
    fn join(&mut self, world: &mut World<Empty>, id: PlayerId, (): &()) -> Result<(), Refusal> {
        self.note("loads", world, id);
        Ok(())
    }

    fn leave(&mut self, world: &mut World<Empty>, id: PlayerId) {
        self.note("saves", world, id);
    }
}

fn host(map: &'static str, log: &Log) -> ServerBuilder<Empty> {
    ServerBuilder::new(Empty, Logging(map, Arc::clone(log))).configure(|config| {
        config.admission = Admission::Tokens(Secrets::development_join());
        (config.server_id, config.map_id) = (map.to_owned(), map.to_owned());
    })
}

/// Logs in anew, and gets onto `map` within `seconds`.
#[track_caller]
fn enter(sim: &mut Simulation<Empty>, map: &str, seconds: u32) -> ClientId {
    let client = ClientBuilder::gateway(Empty, sim.gateway_address(), DevAuth::new("ann"));
    let client = client.destination(Destination::map(map));
    let client = sim.add_client(client, link(0.02)).unwrap();
    let plays = |sim: &mut Simulation<Empty>| sim.client(client).state() == State::InWorld;
    assert!(sim.run_until(seconds * SECOND, plays));
    client
}

/// One user has played on `a` for a while.
fn in_play() -> (Simulation<Empty>, ServerId, ClientId, Log) {
    let (mut sim, log) = (Simulation::new(1), Log::default());
    let [a, _] = ["a", "b"].map(|map| sim.add_server(host(map, &log)).unwrap());
    let client = enter(&mut sim, "a", 2);
    sim.run_for(5 * SECOND);
    (sim, a, client, log)
}

fn read(log: &Log) -> (Vec<String>, Vec<u64>) {
    log.lock().unwrap().iter().cloned().unzip()
}

#[test]
fn a_slot_elsewhere_is_saved_before_the_next_loads_whether_connected_or_held() {
    for crash in [false, true] {
        let (mut sim, _, first, log) = in_play();
        if crash {
            sim.crash_client(first);
            sim.run_for(9 * SECOND);
        }
        enter(&mut sim, "b", 2);
        sim.run_for(40 * SECOND);
        let (steps, fences) = read(&log);
        assert_eq!(steps, ["a loads", "a saves", "b loads"]);
        assert!(fences[1] < fences[2], "{fences:?}");
    }
}

#[test]
fn a_frozen_server_holds_a_join_up_for_five_seconds_and_its_late_save_has_a_lower_number() {
    let (mut sim, a, first, log) = in_play();
    sim.crash_client(first);
    sim.stall_server(a, 10 * SECOND);
    let frozen = sim.now();
    enter(&mut sim, "b", 6);
    assert!(sim.now() - frozen >= 4 * SECOND);
    sim.run_for(7 * SECOND);
    let (steps, fences) = read(&log);
    assert_eq!(steps, ["a loads", "b loads", "a saves"]);
    assert!(fences[2] < fences[1], "{fences:?}");
}

#[test]
fn numbers_rise_when_every_process_and_the_registry_start_again() {
    let (sim, _, _, log) = in_play();
    let mut sim = Simulation::starting_on(sim.wall_clock(), 2);
    sim.add_server(host("b", &log)).unwrap();
    enter(&mut sim, "b", 2);
    let (steps, fences) = read(&log);
    assert_eq!(steps, ["a loads", "b loads"]);
    assert!(fences[0] < fences[1], "{fences:?}");
}

#[test]
fn numbers_rise_across_a_restart_of_a_server_with_no_registry() {
    let log = Log::default();
    for _ in 0..2 {
        let server = ServerBuilder::new(Empty, Logging("a", Arc::clone(&log)));
        let server = server.bind("127.0.0.1:0").unwrap();
        let client = ClientBuilder::direct_as(Empty, server.local_addr(), "ann");
        let (mut client, give_up) = (client.connect().unwrap(), Instant::now() + 60 * SECOND);
        while client.state() != State::InWorld {
            assert!(Instant::now() < give_up, "{}", client.stats());
            std::thread::park_timeout(SECOND / 200);
            client.update();
        }
        server.close().unwrap();
    }
    let (steps, fences) = read(&log);
    assert_eq!(steps, ["a loads", "a saves", "a loads", "a saves"]);
    assert!(fences[1] < fences[2], "{fences:?}");
}

/// Its store was last written with this number.
struct Stored(Fence);

impl Rules<Empty> for Stored {
    fn join(&mut self, world: &mut World<Empty>, id: PlayerId, (): &()) -> Result<(), Refusal> {
        let stored = self.0;
        let load = move |key: SaveKey| async move {
            (key.fence > stored)
                .then_some(())
                .ok_or(TaskError::Superseded(stored))
        };
        world.load(id, load, |_: &mut Self, _, loaded| Ok(loaded?))
    }
}

#[test]
fn a_store_that_is_ahead_of_every_clock_costs_one_try() {
    let mut sim = Simulation::new(1);
    let slot = 1 << 60;
    let server = ServerBuilder::new(Empty, Stored(Fence { slot, save: 7 }));
    let server = server.configure(|config| config.map_id = "a".to_owned());
    let server = sim.add_server(server).unwrap();
    enter(&mut sim, "a", 5);
    assert_eq!(sim.server(server).stats().refusals.values().sum::<u64>(), 1);
}
