//! Kicks that meet commands under way.

use tickwire::client::{CommandError, DisconnectCause, Reason};
use tickwire::prelude::*;
use tickwire::sim::{ClientId, ServerId};

use super::game::*;
use crate::support::*;

fn kick(site: &mut Site, server: ServerId) {
    let player = site.sim.server(server).player_of("ann").unwrap();
    site.world(server, "lobby").kick(player, "out").unwrap();
}

/// The results that came before the kick, in a client that has not been polled.
#[track_caller]
fn results_before_kick(site: &mut Site, client: ClientId) -> Vec<Result<(), CommandError>> {
    let mut results = Vec::new();
    for event in events(&mut site.sim, client) {
        match event {
            Event::CommandDone(_, result) => results.push(result),
            Event::Disconnected(cause) => {
                assert_eq!(cause, DisconnectCause::Kicked(Reason::Custom("out".into())));
                return results;
            }
            _ => {}
        }
    }
    panic!("the session did not end");
}

#[test]
fn a_kick_follows_a_late_reply_even_if_its_client_has_asked_for_a_transfer() {
    for transfers in [false, true] {
        let (mut site, server) = Site::with_server();
        let ann = site.enter("ann", "lobby");
        site.sim.client_mut(ann).command(&Order::Ponder(2)).unwrap();
        if transfers {
            site.sim.client_mut(ann).transfer(arena("a"));
        }
        site.sim.run_for(SECOND);
        kick(&mut site, server);
        site.sim.run_for(2 * SECOND);
        assert_eq!(results_before_kick(&mut site, ann), [Ok(())]);
    }
}

#[test]
fn a_kick_waits_no_longer_than_a_task_may_take_however_often_the_rules_put_a_reply_off() {
    let (mut site, server) = Site::with_server();
    let ann = site.enter("ann", "lobby");
    site.sim.client_mut(ann).command(&Order::Dither).unwrap();
    site.sim.run_for(SECOND / 2);
    kick(&mut site, server);
    site.sim.run_for(SECOND * 9 / 2);
    assert_eq!(site.sim.server(server).stats().players, 1);
    site.sim.run_for(SECOND);
    let lost = Err(CommandError::ConnectionClosed);
    assert!(
        results_before_kick(&mut site, ann)
            .iter()
            .all(|it| *it == lost)
    );
    assert_eq!(site.world(server, "lobby").players().len(), 0);
}

#[test]
fn a_player_whose_kick_waits_can_do_nothing_more() {
    let (mut site, server) = Site::with_server();
    let ann = site.enter("ann", "lobby");
    site.sim.client_mut(ann).set_input(true);
    site.sim.client_mut(ann).command(&Order::Ponder(3)).unwrap();
    site.sim.run_for(SECOND);
    // They arrive together, so the second is waiting when the first kicks.
    for order in [Order::Quit, Order::Shout] {
        site.sim.client_mut(ann).command(&order).unwrap();
    }
    site.sim.run_for(SECOND / 5);
    let steps = |site: &mut Site| {
        site.world(server, "lobby")
            .entities()
            .next()
            .unwrap()
            .1
            .steps
    };
    let before = steps(&mut site);
    site.sim.client_mut(ann).command(&Order::Shout).unwrap();
    site.sim.run_for(SECOND);
    assert!(before > 30 && steps(&mut site) == before);

    site.sim.run_for(2 * SECOND);
    let refused = Err(CommandError::Refused(Reason::Unavailable));
    let results = results_before_kick(&mut site, ann);
    assert_eq!(results[..3], [Ok(()), refused, Ok(())]);
    assert_eq!(site.sim.server(server).stats().commands_run, 2);
}

#[test]
fn a_download_that_ends_while_a_kick_waits_is_known_to_have_arrived() {
    let (mut site, server) = Site::with_server();
    let ann = site.enter("ann", "lobby");
    site.sim.client_mut(ann).command(&Order::Ponder(3)).unwrap();
    site.sim.run_for(SECOND / 2);
    let player = site.sim.server(server).player_of("ann").unwrap();
    let world = site.world(server, "lobby");
    world.send_blob(player, "map", vec![7; 20_000]).unwrap();
    kick(&mut site, server);
    site.sim.run_for(SECOND);
    // It counts as sent once the game has taken it.
    events(&mut site.sim, ann);
    site.sim.run_for(3 * SECOND);
    let mut diary = site.diary.take();
    diary.retain(|line| line.starts_with("blob"));
    assert_eq!(diary, ["blob sent"]);
}

#[test]
fn the_end_of_a_world_does_not_cancel_a_transfer_that_waits() {
    let (mut site, server) = Site::with_server();
    let ann = site.enter("ann", "lobby");
    site.sim.client_mut(ann).command(&Order::Ponder(2)).unwrap();
    site.sim.client_mut(ann).transfer(arena("a"));
    site.sim.run_for(SECOND);
    site.world(server, "lobby").end("over");
    site.await_in(ann, &arena("a"));
}
