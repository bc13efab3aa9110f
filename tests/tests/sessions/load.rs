//! Many players, and links that cannot carry all there is to see.

use tickwire::prelude::*;
use tickwire::rpg::{Rpg, RpgAdapter, RpgConfig, RpgRules};
use tickwire::server::ServerConfig;
use tickwire::sim::{ClientId, Conditions, ServerId, Simulation};

use crate::support::{SECOND, await_world, classic_if, events, link};

/// Dust that never settles, and an event on every tick.
struct Storm {
    grains: u32,
}

impl Game for Storm {
    type Input = ();
    type Entity = u32;
    type Global = ();
    type Event = u64;
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, _: &mut u32, _: &(), _: &mut StepContext<'_, Self>) {}

    fn position(_: &u32) -> Option<[f32; 3]> {
        None
    }
}

impl Rules<Storm> for Storm {
    fn start(&mut self, world: &mut World<Storm>) {
        for grain in 0..self.grains {
            world.spawn(grain);
        }
    }

    fn join(&mut self, _: &mut World<Storm>, _: PlayerId, _: &()) -> Result<(), Refusal> {
        Ok(())
    }

    fn tick(&mut self, world: &mut World<Storm>) {
        for (_, grain) in world.entities_mut() {
            *grain = grain.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        }
        _ = world.emit(world.tick().0, Audience::All);
    }
}

fn storm(grains: u32, change: impl FnOnce(&mut ServerConfig)) -> (Simulation<Storm>, ServerId) {
    seeded_storm(3, grains, change)
}

fn seeded_storm(
    seed: u64,
    grains: u32,
    change: impl FnOnce(&mut ServerConfig),
) -> (Simulation<Storm>, ServerId) {
    let mut sim = Simulation::new(seed);
    let server = ServerBuilder::new(Storm { grains }, Storm { grains }).configure(change);
    let server = sim.add_server(server).unwrap();
    (sim, server)
}

fn watch(sim: &mut Simulation<Storm>, server: ServerId, link: Conditions) -> ClientId {
    let client = ClientBuilder::direct(Storm { grains: 0 }, server.address());
    sim.add_client(client, link).unwrap()
}

fn narrow(bytes_per_second: u64, queue: u32) -> Conditions {
    let mut link = link(0.0);
    (link.bandwidth, link.max_queue_delay) = (Some(bytes_per_second), SECOND * queue / 1000);
    link
}

fn budget(sim: &Simulation<Storm>, server: ServerId) -> usize {
    let server = sim.server(server);
    let (player, _) = server.world().players().next().unwrap();
    server.player_stats(player).unwrap().budget.unwrap()
}

/// Over `seconds`: the most ticks by which the client's news was old, and the snapshots it got.
fn follow<G: Game>(
    sim: &mut Simulation<G>,
    server: ServerId,
    client: ClientId,
    seconds: u32,
) -> (u64, u64) {
    let (before, mut oldest) = (sim.client(client).stats().snapshots, 0);
    for _ in 0..seconds * 10 {
        sim.run_for(SECOND / 10);
        let heard = sim.client(client).stats().server_tick.unwrap();
        oldest = oldest.max(sim.server(server).world().tick().0 - heard.0);
    }
    (oldest, sim.client(client).stats().snapshots - before)
}

#[test]
fn a_narrow_link_gets_smaller_snapshots_and_no_queue_until_it_widens() {
    let (mut sim, server) = storm(300, |_| {});
    let client = watch(&mut sim, server, narrow(10_000, 5000));
    sim.run_for(SECOND * 6);
    let (oldest, snapshots) = follow(&mut sim, server, client, 6);
    assert!(oldest < 24, "{oldest} ticks old, {snapshots} snapshots");
    assert!(snapshots > 85, "{oldest} ticks old, {snapshots} snapshots");
    assert!(
        (250..700).contains(&budget(&sim, server)),
        "{}",
        budget(&sim, server)
    );

    sim.set_conditions(client, link(0.0)).unwrap();
    sim.run_for(SECOND * 8);
    assert!(budget(&sim, server) > 1500);
}

#[test]
fn a_link_that_drops_instead_of_queueing_gets_smaller_snapshots_too() {
    let (mut sim, server) = storm(300, |_| {});
    let client = watch(&mut sim, server, narrow(10_000, 30));
    sim.run_for(SECOND * 6);
    let (_, snapshots) = follow(&mut sim, server, client, 6);
    assert!(snapshots > 72, "{snapshots} {}", budget(&sim, server));
    assert!(
        budget(&sim, server) < 1500,
        "{snapshots} {}",
        budget(&sim, server)
    );
}

#[test]
fn neither_random_loss_nor_a_longer_route_costs_a_client_its_budget() {
    let longer = Conditions::from_round_trip(SECOND * 3 / 10, SECOND / 100, 0.0);
    for later in [link(0.3), longer] {
        let mut budgets = [0, 1, 2, 3, 4, 5, 6].map(|seed| {
            let (mut sim, server) = seeded_storm(seed, 100, |_| {});
            let client = watch(&mut sim, server, link(0.0));
            sim.run_for(SECOND * 2);
            sim.set_conditions(client, later).unwrap();
            sim.run_for(SECOND * 10);
            budget(&sim, server)
        });
        // Such loss causes a trial cut now and then, and any one run may end during one.
        budgets.sort_unstable();
        assert!(budgets[3] > 500, "{budgets:?} on {later:?}");
    }
}

#[test]
fn a_classic_client_on_a_narrow_link_gets_fewer_snapshots_and_no_queue() {
    let (game, mut rules) = (std::sync::Arc::new(Rpg::default()), RpgConfig::default());
    rules.mobs = 100;
    let adapter = std::sync::Arc::new(RpgAdapter::new(game.clone()));
    let mut sim = Simulation::new(3);
    let server = ServerBuilder::new(game.clone(), RpgRules::new(rules)).classic(adapter.clone());
    let server = sim.add_server(server).unwrap();
    let client = ClientBuilder::direct(game, server.address()).classic(adapter);
    let client = client.configure(classic_if(true));
    let client = sim.add_client(client, link(0.0)).unwrap();
    await_world(&mut sim, client, SECOND * 3);
    sim.set_conditions(client, narrow(12_000, 5000)).unwrap();
    // The window starts wide, and the queue from before it has shrunk takes a while to empty.
    sim.run_for(SECOND * 8);
    let (oldest, snapshots) = follow(&mut sim, server, client, 8);
    assert!(oldest < 90, "{oldest} ticks old, {snapshots} snapshots");
    assert!(
        (8..100).contains(&snapshots),
        "{oldest} ticks old, {snapshots} snapshots"
    );
}

#[test]
fn a_worlds_clients_get_snapshots_of_the_same_ticks_and_every_event_once() {
    let (mut sim, server) = storm(2, |_| {});
    let clients: Vec<_> = (0..6)
        .map(|_| watch(&mut sim, server, link(0.05)))
        .collect();
    sim.run_for(SECOND * 4);
    let mut phases = std::collections::BTreeSet::new();
    for client in clients {
        phases.insert(sim.client(client).stats().server_tick.unwrap().0 % 4);
        let heard = events(&mut sim, client)
            .into_iter()
            .filter_map(|event| match event {
                Event::Scene(SceneEvent::Event(timed)) => Some(timed.event),
                _ => None,
            });
        let heard: Vec<_> = heard.collect();
        assert!(heard.len() > 100);
        assert!(heard.windows(2).all(|pair| pair[1] == pair[0] + 1));
    }
    assert_eq!(phases.len(), 1);
}

#[test]
fn several_threads_send_the_same_bytes_as_one() {
    let traffic = |threads| {
        let (mut sim, server) = storm(3, |config| {
            config.snapshot_threads = threads;
        });
        for _ in 0..70 {
            watch(&mut sim, server, Conditions::lan());
        }
        sim.run_for(SECOND);
        assert!(sim.server(server).stats().snapshots_sent > 700);
        sim.digest()
    };
    assert_eq!(traffic(3), traffic(1));
}
