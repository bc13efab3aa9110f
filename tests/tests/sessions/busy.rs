//! A server with much to read, much to send, or a flood of joins.

use std::time::Duration;

use tickwire::client::State;
use tickwire::prelude::*;
use tickwire::sim::{ClientId, Conditions, ServerId, Simulation};

use crate::support::{SECOND, events, link};

const MS: Duration = Duration::from_millis(1);

pub(crate) struct Hall;

impl Game for Hall {
    type Input = ();
    type Entity = ();
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = String;
    type JoinData = ();

    fn step(&self, _: &mut (), _: &(), _: &mut StepContext<'_, Self>) {}

    fn position(_: &()) -> Option<[f32; 3]> {
        None
    }
}

impl Rules<Hall> for Hall {
    fn join(&mut self, _: &mut World<Hall>, _: PlayerId, _: &()) -> Result<(), Refusal> {
        Ok(())
    }
}

fn enter(sim: &mut Simulation<Hall>, server: ServerId, link: Conditions) -> ClientId {
    let client = ClientBuilder::direct(Hall, server.address());
    sim.add_client(client, link).unwrap()
}

fn hall(players: usize, link: Conditions) -> (Simulation<Hall>, ServerId, Vec<ClientId>) {
    let mut sim = Simulation::new(5);
    let server = sim.add_server(ServerBuilder::new(Hall, Hall)).unwrap();
    let clients = (0..players).map(|_| enter(&mut sim, server, link));
    let clients = clients.collect();
    sim.run_for(SECOND);
    (sim, server, clients)
}

/// How many of 50 datagrams, too few to make a server busy, are read within a millisecond.
fn wakings(sim: &mut Simulation<Hall>, server: ServerId) -> usize {
    let read = |sim: &Simulation<Hall>| sim.server(server).stats().transport.drops.total();
    let wakes = |_: &usize| {
        let before = read(sim);
        sim.inject(server, ([192, 0, 2, 9], 9).into(), &[]);
        sim.run_for(MS);
        let is_read = read(sim) > before;
        sim.run_for(MS * 20);
        is_read
    };
    (0..50).filter(wakes).count()
}

#[test]
fn a_busy_server_reads_once_a_tick_and_times_its_players_as_an_idle_one_does() {
    let [idle, busy] = [4, 24].map(|players| {
        let (mut sim, server, clients) = hall(players, link(0.0));
        sim.run_for(SECOND * 2);
        let stats = |sim: &Simulation<Hall>| -> Vec<_> {
            let server = sim.server(server);
            let players = server.world().players();
            (players.map(|(id, _)| server.player_stats(id).unwrap())).collect()
        };
        let before = stats(&sim);
        sim.run_for(SECOND * 2);
        let (mut rtts, mut wait, mut late) = ([Duration::ZERO; 2], 0.0, 0);
        for ((now, then), client) in stats(&sim).iter().zip(&before).zip(&clients) {
            let inputs = now.input.since(&then.input);
            wait += inputs.wait_ticks_sum / inputs.used as f64 / players as f64;
            late += inputs.late;
            rtts[0] += now.link.rtt.unwrap() / players as u32;
            rtts[1] += sim.client(*client).stats().link.rtt.unwrap() / players as u32;
        }
        for rtt in rtts {
            assert!(rtt.abs_diff(100 * MS) < 4 * MS, "{rtts:?} for {players}");
        }
        (wakings(&mut sim, server), wait, late / players as u64)
    });
    assert_eq!(idle.0, 50);
    assert!(busy.0 <= 8, "{busy:?}");
    assert!((busy.1 - idle.1).abs() < 0.25, "{busy:?} {idle:?}");
    assert!(busy.2 <= idle.2, "{busy:?} {idle:?}");
}

#[test]
fn a_broadcast_that_takes_many_ticks_to_send_delays_none() {
    let (mut sim, server, clients) = hall(12, Conditions::lan());
    sim.slow_server(server, MS / 2);
    for _ in 0..100 {
        let world = sim.server_mut(server).world_mut();
        world.broadcast("x".repeat(1000)).unwrap();
    }
    let first = sim.server(server).world().tick().0;
    for nth in 1..=20 {
        sim.run_for(SECOND / 10);
        let ticks = sim.server(server).world().tick().0 - first;
        assert!(ticks + 2 >= 6 * nth, "{ticks} ticks in {nth}00 ms");
    }
    for client in clients {
        let events = events(&mut sim, client);
        let pushes = events.iter().filter(|it| matches!(it, Event::Push(_)));
        assert_eq!(pushes.count(), 100);
    }
    assert_eq!(sim.server(server).stats().ticks_skipped, 0);
}

/// The first datagram of a KCP conversation.
fn initial(conv: u32, payload: &[u8]) -> Vec<u8> {
    let words = [conv, 0x0080_0051, 0, 0, 0, payload.len() as u32];
    [words.map(u32::to_le_bytes).as_flattened(), payload].concat()
}

#[test]
fn half_finished_joins_from_one_address_keep_nobody_waiting() {
    // Half a frame leaves a link to be replaced, and a bad length ends it, which frees its place.
    for (ports, payload) in [(1, [0, 0, 0, 9]), (1, [0; 4]), (5000, [0; 4])] {
        let (mut sim, server, _) = hall(0, link(0.0));
        let mut clients = Vec::new();
        for nth in 0..3000 {
            let from = ([192, 0, 2, 9], 1000 + nth % ports).into();
            sim.inject(server, from, &initial(nth.into(), &payload));
            sim.run_for(SECOND / 3000);
            if (900..1200).contains(&nth) && nth % 30 == 0 {
                clients.push(enter(&mut sim, server, link(0.0)));
            }
        }
        for client in clients {
            let stats = sim.client(client).stats();
            assert_eq!((stats.state, stats.link.resends), (State::InWorld, 0));
        }
    }
}
