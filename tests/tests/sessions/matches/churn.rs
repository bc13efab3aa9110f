//! Moves, endings and outages at random, over two servers and bad links.

use std::collections::BTreeMap;

use tickwire::client::State;
use tickwire::prelude::*;
use tickwire::seal::Entropy;

use super::game::*;
use crate::support::*;

const USERS: [&str; 5] = ["ann", "bob", "cat", "dan", "eve"];

fn run(seed: u64) {
    let (mut site, mut dice) = (Site::new(seed), Entropy::from_seed(seed));
    let mut roll = move |sides: usize| dice.next_u32() as usize % sides;
    site.link = link(0.1);
    (site.link.duplication, site.link.reordering) = (0.05, 0.05);
    site.sim.catch_panics();
    let servers = [(); 2].map(|()| site.host(site.diary.server()));
    let clients = USERS.map(|user| site.add(site.client(user, "lobby")));
    for client in clients {
        let mut world = None;
        site.sim.set_script(client, move |_, client| {
            // What a session sees and hears is all from one world.
            while let Some(event) = client.poll_event() {
                match (&event, event.game_event()) {
                    (Event::Joined(_), _) => world = None,
                    (_, Some(from)) => assert_eq!(world.get_or_insert(*from), from),
                    _ => {}
                }
            }
            for pawn in client.entities() {
                assert_eq!(*world.get_or_insert(pawn.state.world), pawn.state.world);
            }
            if matches!(client.state(), State::Disconnected | State::Ended) {
                client.connect("lobby");
            }
        });
    }

    for _ in 0..80 {
        let (nth, key) = (
            roll(USERS.len()),
            ["lobby".into(), arena("a"), arena("b")][roll(3)].clone(),
        );
        let (user, client) = (USERS[nth], clients[nth]);
        let home = |id| Some((id, site.sim.server(id).world_of(user)?.clone()));
        match (roll(10), servers.into_iter().find_map(home)) {
            (0..=2, Some((server, _))) => site.send(server, user, key),
            (3, Some((server, world))) => {
                let core = site.sim.server_mut(server);
                core.find_world_mut(&world)
                    .into_iter()
                    .for_each(|it| it.end("over"));
            }
            (4, _) => site.sim.client_mut(client).transfer(key),
            (5, _) => site.sim.break_socket(client),
            (6, _) => site.sim.set_blackout(client, roll(2) == 0),
            (7, _) if roll(3) == 0 => _ = site.sim.client_mut(client).command(&Order::PanicInTick),
            _ => _ = site.sim.client_mut(client).command(&Order::Shout),
        }
        site.sim.run_for(SECOND / 10 * roll(8) as u32);
    }
    for client in clients {
        site.sim.set_blackout(client, false);
    }
    let all_play = site.sim.run_until(60 * SECOND, |sim| {
        clients
            .iter()
            .all(|client| sim.client(*client).state() == State::InWorld)
    });
    assert!(all_play, "seed {seed}");
    for server in servers {
        site.sim.server_mut(server).shut_down();
    }
    site.sim.run_for(2 * SECOND);

    // Each start is followed by a stop, and each join by its save before the user's next.
    let (mut running, mut playing, mut joins) = (0, BTreeMap::new(), 0);
    for line in site.diary.take() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["start", _] => running += 1,
            ["stop", _] => running -= 1,
            [user, "joins", world] => {
                joins += 1;
                assert_eq!(
                    playing.insert(user.to_owned(), world.to_owned()),
                    None,
                    "seed {seed}"
                );
            }
            [user, "saved", "in", world] => assert_eq!(playing.remove(user).unwrap(), world),
            _ => panic!("{line}"),
        }
    }
    assert_eq!((running, playing.len()), (0, 0), "seed {seed}");
    assert!(joins > 12, "seed {seed}: {joins}");
    assert_eq!(site.sim.spinner(), None);
}

/// `TICKWIRE_MATCH_SEEDS` says how many to try.
#[test]
fn nothing_crosses_between_worlds_and_no_join_overtakes_a_save() {
    let seeds = std::env::var("TICKWIRE_MATCH_SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    (0..seeds).for_each(run);
}
