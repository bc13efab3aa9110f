//! A panic costs one call or one world, and never a save.

use std::sync::mpsc::{Sender, channel};

use tickwire::client::{CommandError, DisconnectCause, Reason};
use tickwire::prelude::*;
use tickwire::server::ServerEvent;
use tickwire::sim::Simulation;

use super::mine::{CAVE_IN, IS_JAMMED, Mine, POWDER, SLAG, add_server, gold, join, slot};
use crate::support::*;

#[test]
fn a_panic_in_a_command_costs_that_command() {
    let mut sim = Simulation::new(1);
    sim.catch_panics();
    let server = add_server(&mut sim, "pit");
    let ann = join(&mut sim, "ann", "pit", false);
    for command in [CAVE_IN, 5] {
        sim.client_mut(ann).command(&command).unwrap();
    }
    sim.run_for(2 * SECOND);
    let results = events(&mut sim, ann).into_iter().filter_map(|it| match it {
        Event::CommandDone(_, result) => Some(result),
        _ => None,
    });
    let refused = CommandError::Refused(Reason::InternalError);
    assert_eq!(results.collect::<Vec<_>>(), [Err(refused), Ok(5)]);
    let mut reports = std::iter::from_fn(|| sim.server_mut(server).poll_event());
    assert!(reports.any(|it| matches!(it, ServerEvent::Panicked(it) if it.hook == "command")));
}

#[test]
fn after_a_panic_in_a_step_everyone_is_saved_and_told() {
    everyone_is_saved_and_told(|world| _ = world.spawn(POWDER));
}

#[test]
fn so_they_are_after_a_panic_outside_any_hook() {
    everyone_is_saved_and_told(|_| IS_JAMMED.set(true));
}

fn everyone_is_saved_and_told(sabotage: fn(&mut World<Mine>)) {
    let mut sim = Simulation::new(1);
    sim.catch_panics();
    let server = add_server(&mut sim, "pit");
    let clients = [("ann", false), ("bob", true)].map(|(user, classic)| {
        let client = join(&mut sim, user, "pit", classic);
        let (world, player) = slot(&mut sim, server, user);
        *gold(world, player) = 7;
        (user, client)
    });
    // The clients run the game's code too.
    clients
        .iter()
        .for_each(|it| sim.stall_client(it.1, SECOND / 20));
    sabotage(sim.server_mut(server).world_mut());
    assert!(sim.run_until(3 * SECOND, |sim| sim.server(server).is_drained()));
    sim.run_for(SECOND / 10);
    for (user, client) in clients {
        assert_eq!(sim.stored::<u32>(user, ""), Some(&7));
        let told = DisconnectCause::ServerDisconnect(Reason::ServerShutdown);
        assert_eq!(endings(&events(&mut sim, client)), [told]);
    }
}

#[test]
fn a_panic_in_the_adapter_costs_one_session_and_not_its_slot() {
    let mut sim = Simulation::new(1);
    sim.catch_panics();
    let server = add_server(&mut sim, "pit");
    let (ann, bob) = (
        join(&mut sim, "ann", "pit", true),
        join(&mut sim, "bob", "pit", false),
    );
    let (_, player) = slot(&mut sim, server, "ann");
    for nth in 1..=3 {
        let world = sim.server_mut(server).world_mut();
        match nth {
            1 => world.push(player, SLAG).unwrap(),
            2 => world.emit(SLAG, Audience::All).unwrap(),
            _ => *gold(world, player) = SLAG,
        }
        assert!(sim.run_until(SECOND, |sim| sim.server(server).stats().world.panics == nth));
        *gold(sim.server_mut(server).world_mut(), player) = 7;
        // A Cuvara client notices by the silence.
        sim.run_for(10 * SECOND);
        assert_eq!(endings(&events(&mut sim, ann)).len(), 1);
        assert_eq!(sim.client(ann).entities().count(), 2);
        assert_eq!(sim.server(server).player_of("ann"), Some(player));
    }
    assert_eq!(endings(&events(&mut sim, bob)), []);
    let mut reports = std::iter::from_fn(|| sim.server_mut(server).poll_event());
    assert!(reports.any(|it| matches!(it, ServerEvent::Panicked(it) if it.hook == "adapter")));
}

/// Says what each leaver had.
struct Foreman(Sender<u32>);

impl Rules<Mine> for Foreman {
    fn join(&mut self, world: &mut World<Mine>, player: PlayerId, (): &()) -> Result<(), Refusal> {
        world.spawn_for(player, 7);
        world.spawn(POWDER);
        Ok(())
    }

    fn leave(&mut self, world: &mut World<Mine>, player: PlayerId) {
        self.0.send(*gold(world, player)).unwrap();
    }
}

#[test]
fn an_engine_whose_tick_panics_finds_the_server_stopped_and_its_player_saved() {
    let (saves, saved) = channel();
    let server = ServerBuilder::new(Mine, Foreman(saves))
        .configure(|config| config.auto_tick = false)
        .bind("127.0.0.1:0")
        .unwrap();
    let mut client = ClientBuilder::direct(Mine, server.local_addr())
        .connect()
        .unwrap();
    let limit = std::time::Instant::now() + 60 * SECOND;
    while server.is_running() {
        assert!(std::time::Instant::now() < limit, "{}", client.stats());
        client.update();
        server.tick();
        // The engine's frame.
        std::thread::sleep(SECOND / 60);
    }
    assert_eq!(saved.recv_timeout(60 * SECOND), Ok(7));
}
