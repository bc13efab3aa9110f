//! What was accepted before an ending arrives before it.

use tickwire::client::{DisconnectCause, Reason};
use tickwire::prelude::*;
use tickwire::replica::Visibility;
use tickwire::sim::{ClientId, Simulation};

use super::mine::{Mine, add_server, join, slot};
use crate::support::*;

/// The game events and the pushes before a client's first ending, and its cause.
fn last_words(sim: &mut Simulation<Mine>, id: ClientId) -> (Vec<u32>, Vec<u32>, DisconnectCause) {
    sim.run_for(3 * SECOND);
    let (mut heard, mut pushed) = (Vec::new(), Vec::new());
    for event in events(sim, id) {
        heard.extend(event.game_event());
        match event {
            Event::Push(number) => pushed.push(number),
            Event::Disconnected(cause) => return (heard, pushed, cause),
            _ => {}
        }
    }
    panic!("the session did not end");
}

fn kicked() -> DisconnectCause {
    DisconnectCause::Kicked(Reason::Custom("out".into()))
}

#[test]
fn events_and_pushes_arrive_before_a_kick_or_a_shutdown() {
    let shutdown = DisconnectCause::ServerDisconnect(Reason::ServerShutdown);
    for (seed, classic, loss) in [
        (1, false, 0.0),
        (2, true, 0.0),
        (3, false, 0.1),
        (4, true, 0.1),
    ] {
        for ending in [kicked(), shutdown.clone()] {
            let mut sim = Simulation::new(seed);
            let server = add_server(&mut sim, "pit");
            let ann = join(&mut sim, "ann", "pit", classic);
            sim.set_conditions(ann, link(loss)).unwrap();
            let (world, player) = slot(&mut sim, server, "ann");
            for number in 0..12 {
                world.emit(number, Audience::All).unwrap();
                world.push(player, number).unwrap();
            }
            match ending == shutdown {
                true => sim.server_mut(server).shut_down(),
                false => world.kick(player, "out").unwrap(),
            }
            let all = Vec::from_iter(0..12);
            assert_eq!(last_words(&mut sim, ann), (all.clone(), all, ending));
        }
    }
}

#[test]
fn they_arrive_before_a_transfer_or_a_second_login_and_only_once() {
    for case in 0..16 {
        let (classic, transfer, phase) = (case & 1 > 0, case & 2 > 0, case / 4);
        let mut sim = Simulation::new(1);
        let [server, _] = ["pit", "shaft"].map(|map| add_server(&mut sim, map));
        let ann = join(&mut sim, "ann", "pit", classic);
        sim.run_for(SECOND / 60 * phase);
        let second = (!transfer).then(|| {
            let client = super::mine::client(&sim, "ann", "pit", classic);
            sim.add_client(client, link(0.0)).unwrap()
        });
        if transfer {
            sim.client_mut(ann).transfer("shaft");
        }
        // Up to the last instant of the session, so that some fall between two snapshots.
        let mut sent = Vec::new();
        assert!(sim.run_until(2 * SECOND, |sim| {
            if sim.server(server).stats().endings.values().sum::<u64>() > 0 {
                return true;
            }
            let (world, player) = slot(sim, server, "ann");
            let number = sent.len() as u32;
            world.emit(number, Audience::Player(player)).unwrap();
            world.push(player, number).unwrap();
            sent.push(number);
            false
        }));
        let (heard, pushed, _) = last_words(&mut sim, ann);
        assert!(sent.len() > 4);
        assert_eq!((&heard, &pushed), (&sent, &sent));
        let again = second.map_or(Vec::new(), |second| events(&mut sim, second));
        assert!(again.iter().all(|event| event.game_event().is_none()));
    }
}

#[test]
fn the_last_events_follow_what_the_player_sees_by_then() {
    for classic in [false, true] {
        let mut sim = Simulation::new(1);
        let server = add_server(&mut sim, "pit");
        let hidden = sim.server_mut(server).world_mut().spawn(0);
        let ann = join(&mut sim, "ann", "pit", classic);
        let (world, player) = slot(&mut sim, server, "ann");
        let new = world.spawn(0);
        world.set_visibility(hidden, Visibility::Never).unwrap();
        world.emit(1, Audience::Seeing(hidden)).unwrap();
        world.emit(2, Audience::Seeing(new)).unwrap();
        world.kick(player, "out").unwrap();
        assert_eq!(last_words(&mut sim, ann), (vec![2], vec![], kicked()));
    }
}

#[test]
fn more_events_than_one_snapshot_holds_arrive_before_a_kick() {
    for classic in [false, true] {
        let mut sim = Simulation::new(1);
        let server = add_server(&mut sim, "pit");
        let ann = join(&mut sim, "ann", "pit", classic);
        let (world, player) = slot(&mut sim, server, "ann");
        let all = Vec::from_iter(0..10_000);
        for number in &all {
            world.emit(*number, Audience::All).unwrap();
        }
        world.kick(player, "out").unwrap();
        assert!(last_words(&mut sim, ann) == (all, vec![], kicked()));
    }
}

#[test]
fn a_player_who_is_kicked_before_its_first_snapshot_gets_its_events() {
    for classic in [false, true] {
        let mut sim = Simulation::new(1);
        let server = add_server(&mut sim, "pit");
        let client = super::mine::client(&sim, "ann", "pit", classic);
        let ann = sim.add_client(client, link(0.0)).unwrap();
        assert!(sim.run_until(2 * SECOND, |sim| sim.server(server).stats().joins == 1));
        let (world, player) = slot(&mut sim, server, "ann");
        world.emit(7, Audience::All).unwrap();
        world.push(player, 8).unwrap();
        world.kick(player, "out").unwrap();
        assert_eq!(last_words(&mut sim, ann), (vec![7], vec![8], kicked()));
    }
}

#[test]
fn a_player_is_not_connected_when_the_rules_hear_that_it_leaves() {
    /// Leaves an entity behind that says whether the player was.
    struct Porter;

    impl Rules<Mine> for Porter {
        fn join(&mut self, world: &mut World<Mine>, id: PlayerId, (): &()) -> Result<(), Refusal> {
            world.spawn_for(id, 7);
            Ok(())
        }

        fn leave(&mut self, world: &mut World<Mine>, id: PlayerId) {
            world.spawn(u32::from(world.player(id).unwrap().is_connected()));
        }
    }

    for says_goodbye in [true, false] {
        let mut sim = Simulation::new(1);
        let server = sim.add_server(ServerBuilder::new(Mine, Porter)).unwrap();
        let ann = ClientBuilder::direct_as(Mine, server.address(), "ann");
        let ann = sim.add_client(ann, link(0.0)).unwrap();
        await_world(&mut sim, ann, SECOND);
        let (world, player) = slot(&mut sim, server, "ann");
        match says_goodbye {
            true => sim.client_mut(ann).disconnect(),
            false => world.kick(player, "out").unwrap(),
        }
        sim.run_for(SECOND);
        let left = sim.server(server).world().entities();
        assert_eq!(Vec::from_iter(left.map(|(_, it)| *it)), [0]);
    }
}
