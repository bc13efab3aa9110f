//! A user's gold, on its way from one server to the next through a slow store.

use std::time::Duration;

use tickwire::client::{CommandError, Reason};
use tickwire::prelude::*;
use tickwire::seal::Secrets;
use tickwire::server::{Admission, ServerEvent};
use tickwire::sim::{ClientId, ServerId, Simulation, StoreConditions};

use super::mine::{Mine, add_server, client, gold, join, slot};
use crate::support::*;

fn two_servers() -> (Simulation<Mine>, [ServerId; 2]) {
    let mut sim = Simulation::new(1);
    let slow = StoreConditions::with_delay(SECOND / 2);
    sim.set_store_conditions(slow).unwrap();
    let servers = ["pit", "shaft"].map(|map| add_server(&mut sim, map));
    (sim, servers)
}

/// Gives ann this much gold, and says what she had.
fn replace_gold(sim: &mut Simulation<Mine>, server: ServerId, sum: u32) -> u32 {
    let (world, player) = slot(sim, server, "ann");
    std::mem::replace(gold(world, player), sum)
}

#[test]
fn a_held_slot_is_saved_before_another_server_loads_and_never_afterwards() {
    let (mut sim, [pit, shaft]) = two_servers();
    let first = join(&mut sim, "ann", "pit", false);
    replace_gold(&mut sim, pit, 1);
    sim.crash_client(first);
    sim.run_for(9 * SECOND);
    let second = join(&mut sim, "ann", "shaft", false);
    assert_eq!(replace_gold(&mut sim, shaft, 2), 1);
    sim.client_mut(second).disconnect();
    sim.run_for(30 * SECOND);
    assert_eq!(sim.stored::<u32>("ann", ""), Some(&2));
    assert_eq!(sim.server(pit).stats().world.saves_lost, 0);
}

#[test]
fn players_who_are_being_loaded_take_one_slot_each() {
    let mut sim = Simulation::new(1);
    (sim.set_store_conditions(StoreConditions::with_delay(4 * SECOND))).unwrap();
    let server = ServerBuilder::new(Mine, Mine).configure(|config| {
        config.admission = Admission::Tokens(Secrets::development_join());
        (config.map_id, config.capacity) = ("pit".to_owned(), 4);
    });
    sim.add_server(server).unwrap();
    let users = ["ann", "bob", "cat", "dan"].map(|user| {
        let added = sim.add_client(client(&sim, user, "pit", false), link(0.0));
        sim.run_for(SECOND);
        added.unwrap()
    });
    for user in users {
        await_world(&mut sim, user, 5 * SECOND);
        assert_eq!(first_refusal(&mut sim, user), None);
    }
}

#[test]
fn what_a_player_bought_as_it_left_is_there_on_the_next_server() {
    let (mut sim, [_, shaft]) = two_servers();
    let ann = join(&mut sim, "ann", "pit", false);
    sim.client_mut(ann).command(&5).unwrap();
    sim.client_mut(ann).connect("shaft");
    await_world(&mut sim, ann, 5 * SECOND);
    assert_eq!(replace_gold(&mut sim, shaft, 0), 5);
}

#[test]
fn a_server_that_was_cut_off_is_not_waited_for_and_its_late_save_is_refused_aloud() {
    let (mut sim, [pit, shaft]) = two_servers();
    join(&mut sim, "ann", "pit", false);
    replace_gold(&mut sim, pit, 1);
    sim.cut_off_server(pit, 12 * SECOND);
    let second = join(&mut sim, "ann", "shaft", false);
    assert_eq!(replace_gold(&mut sim, shaft, 2), 0);
    sim.client_mut(second).disconnect();
    sim.run_for(10 * SECOND);
    assert_eq!(sim.stored::<u32>("ann", ""), Some(&2));
    let mut reports = std::iter::from_fn(|| sim.server_mut(pit).poll_event());
    assert!(reports.any(|report| matches!(
        report,
        ServerEvent::SaveLost {
            error: TaskError::Superseded(_),
            ..
        }
    )));
}

#[test]
fn a_save_outlasts_an_outage_of_the_store_and_the_next_load_waits_for_it() {
    let (mut sim, [pit, shaft]) = two_servers();
    let ann = join(&mut sim, "ann", "pit", false);
    replace_gold(&mut sim, pit, 1);
    let mut down = StoreConditions::default();
    down.failure = 1.0;
    sim.set_store_conditions(down).unwrap();
    sim.client_mut(ann).connect("shaft");
    sim.run_for(3 * SECOND);
    (sim.set_store_conditions(StoreConditions::default())).unwrap();
    await_world(&mut sim, ann, 5 * SECOND);
    assert_eq!(replace_gold(&mut sim, shaft, 0), 1);
    let stats = sim.server(pit).stats().world;
    assert!(
        stats.saves_retried > 3 && stats.saves_lost == 0,
        "{stats:?}"
    );
}

/// Takes a coin for each command, and gives it back when the shop does not answer.
struct Buyer;

impl Rules<Mine> for Buyer {
    fn join(&mut self, world: &mut World<Mine>, player: PlayerId, (): &()) -> Result<(), Refusal> {
        world.spawn_for(player, 7);
        if world.player(player).unwrap().user_id() != "banned" {
            return Ok(());
        }
        self.leave(world, player);
        Err("banned".into())
    }

    fn leave(&mut self, world: &mut World<Mine>, player: PlayerId) {
        Mine.leave(world, player);
    }

    fn command(&mut self, world: &mut World<Mine>, id: PlayerId, _: u32) -> Result<u32, Refusal> {
        *gold(world, id) -= 1;
        world.reply_later(std::future::pending(), move |_: &mut Self, world, item| {
            *gold(world, id) += 1;
            Ok(item?)
        })
    }
}

fn shop(user: &str, task_timeout: Duration) -> (Simulation<Mine>, ServerId, ClientId) {
    let mut sim = Simulation::new(1);
    let server = ServerBuilder::new(Mine, Buyer).configure(|config| {
        config.admission = Admission::Tokens(Secrets::development_join());
        config.world.task_timeout = task_timeout;
    });
    let server = sim.add_server(server).unwrap();
    let client = client(&sim, user, "map_01", false);
    let client = sim.add_client(client, link(0.0)).unwrap();
    sim.run_for(2 * SECOND);
    (sim, server, client)
}

#[test]
fn a_refund_is_in_the_last_save_of_a_player_who_was_leaving_when_a_shutdown_began() {
    for task_timeout in [5 * SECOND, 30 * SECOND] {
        for has_left in [false, true] {
            let (mut sim, server, ann) = shop("ann", task_timeout);
            sim.client_mut(ann).command(&1).unwrap();
            if has_left {
                sim.client_mut(ann).disconnect();
            }
            sim.run_for(SECOND);
            sim.server_mut(server).shut_down();
            sim.run_for(6 * SECOND);
            assert_eq!(sim.server(server).shutdown_result(), Some(Ok(())));
            assert_eq!(sim.stored::<u32>("ann", ""), Some(&7));
        }
    }
}

#[test]
fn the_save_of_a_player_who_is_refused_is_reported_and_cannot_land_after_the_next_load() {
    let (sim, server, _) = shop("banned", 5 * SECOND);
    assert_eq!(sim.stored::<u32>("banned", ""), None);
    assert_eq!(sim.server(server).stats().world.saves_lost, 1);
}

#[test]
fn a_late_reply_beyond_the_worlds_cap_on_tasks_is_refused_and_the_room_comes_back() {
    let mut sim = Simulation::new(1);
    let server = ServerBuilder::new(Mine, Mine).configure(|config| {
        config.admission = Admission::Tokens(Secrets::development_join());
        config.map_id = "pit".to_owned();
        config.world.max_tasks = 2;
    });
    sim.add_server(server).unwrap();
    let ann = join(&mut sim, "ann", "pit", false);
    for before in [0, 2] {
        for _ in 0..3 {
            sim.client_mut(ann).command(&1).unwrap();
        }
        sim.run_for(3 * SECOND);
        let results = events(&mut sim, ann).into_iter();
        let results = results.filter_map(|event| match event {
            Event::CommandDone(_, result) => Some(result),
            _ => None,
        });
        let full = Err(CommandError::Refused(Reason::Unavailable));
        let expected = [full, Ok(before + 1), Ok(before + 2)];
        assert_eq!(Vec::from_iter(results), expected);
    }
}
