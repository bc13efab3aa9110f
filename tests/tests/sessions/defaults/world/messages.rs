//! What the world accepts is delivered, or someone is told.

use tickwire::prelude::*;
use tickwire::replica::SendError;
use tickwire::server::{EndCause, ServerEvent};
use tickwire::sim::Conditions;

use super::game::*;
use crate::support::*;

#[test]
fn a_burst_of_events_arrives_whole_in_both_modes() {
    for mode in MODES {
        let mut game = Match::new(mode);
        let burst: Vec<_> = (0..20_000).map(News::Number).collect();
        for news in &burst {
            game.world().emit(news.clone(), Audience::All).unwrap();
        }
        let heard: Vec<_> = (0..5).flat_map(|_| game.heard()).collect();
        assert_eq!(heard.len(), burst.len(), "{mode:?}");
        assert!(heard == burst, "{mode:?}");
    }
}

#[test]
fn a_classic_client_that_falls_too_far_behind_on_events_is_disconnected() {
    let slow = Conditions::from_round_trip(SECOND / 3, SECOND / 100, 0.0);
    let mut game = Match::with(Mode::Classic, slow, |_| {});
    for _ in 0..6 {
        for number in 0..40_000 {
            let news = News::Number(number);
            game.world().emit(news, Audience::All).unwrap();
        }
        game.sim.run_for(SECOND / 15);
    }
    let server = game.sim.server_mut(game.server);
    let cause = std::iter::from_fn(|| server.poll_event()).find_map(|event| match event {
        ServerEvent::Ended { cause, .. } => Some(cause),
        _ => None,
    });
    assert!(
        matches!(cause, Some(EndCause::Undeliverable(_))),
        "{cause:?}"
    );
}

#[test]
fn large_messages_fill_their_queue_by_bytes() {
    type Send = fn(&mut World<Marks>, News) -> Result<(), SendError>;
    let emit: Send = |world, news| world.emit(news, Audience::All);
    for (send, fitting) in [(emit, 16), (World::broadcast, 67)] {
        let mut sim = tickwire::sim::Simulation::new(1);
        // With the usual buffer, what the links can hold is the lower limit.
        let server = ServerBuilder::new(Marks, Marks);
        let server = server.configure(|it| it.transport.link.send_buffer = 1 << 30);
        let server = sim.add_server(server).unwrap();
        let large = News::Text("x".repeat(999_000));
        let world = sim.server_mut(server).world_mut();
        let refusal = (0..70).find_map(|nth| Some((nth, send(world, large.clone()).err()?)));
        assert_eq!(refusal, Some((fitting, SendError::Full)));
        sim.run_for(SECOND / 5);
        assert_eq!(send(sim.server_mut(server).world_mut(), large), Ok(()));
    }
}

#[test]
fn an_event_for_a_player_whose_slot_is_held_is_refused() {
    let mut game = Match::new(Mode::Lane);
    let player = game.player;
    game.sim.set_blackout(game.client, true);
    game.sim.run_for(7 * SECOND);
    assert!(!game.world().player(player).unwrap().is_connected());
    let sent = game.world().emit(News::Number(1), Audience::Player(player));
    assert_eq!(sent, Err(SendError::NoRecipient));
}

#[test]
fn a_refused_join_is_not_announced_and_destroys_nothing() {
    let mut game = Match::new(Mode::Lane);
    let existing = game.world().spawn(mark(1, [0.0; 3]));
    let latecomer = ClientBuilder::direct(Marks, game.server.address());
    game.sim.add_client(latecomer, Conditions::lan()).unwrap();
    assert_eq!(game.heard(), []);
    let stats = game.sim.server(game.server).stats();
    assert_ne!(stats.world.messages_withdrawn, 0);
    assert_eq!(game.drawn(), [1]);
    assert_eq!(game.world().owner(existing), None);
}

#[test]
fn an_unreliable_command_reaches_rules_that_only_have_commands() {
    let mut game = Match::with(Mode::Lane, link(0.0), |_| {});
    let client = game.sim.client_mut(game.client);
    client.command_unreliable(&7).unwrap();
    assert_eq!(game.heard(), [News::Number(7)]);
}

#[test]
fn unreliable_commands_are_no_way_around_the_command_rate() {
    let mut game = Match::with(Mode::Lane, link(0.0), |_| {});
    let client = game.sim.client_mut(game.client);
    for number in 0..50 {
        client.command_unreliable(&number).unwrap();
    }
    assert_eq!(game.heard(), (0..10).map(News::Number).collect::<Vec<_>>());
}

#[test]
fn what_has_no_classic_form_is_counted() {
    let mut game = Match::new(Mode::Classic);
    let text = News::Text("only on the lane".into());
    game.world().emit(text.clone(), Audience::All).unwrap();
    game.world().broadcast(text).unwrap();
    assert_eq!(game.heard(), []);
    let stats = game.sim.server(game.server).stats();
    assert_eq!(stats.world.classic_events_omitted, 1);
    assert_eq!(stats.pushes_dropped, 1);
}

#[test]
fn effects_that_find_the_queue_full_are_counted() {
    let mut game = Match::with(Mode::Lane, link(0.0), |config| config.world.max_events = 1);
    let player = game.player;
    game.world().spawn_for(player, mark(1, [0.0; 3]));
    game.sim.client_mut(game.client).set_input(true);
    game.sim.run_for(SECOND);
    let stats = game.sim.server(game.server).stats().world;
    assert_ne!(stats.effects_dropped, 0);
    assert_eq!(stats.events_refused, 0);
}

#[test]
fn a_classic_event_waits_for_an_entity_that_waits_for_the_budget() {
    let mut game = Match::new(Mode::Classic);
    let world = game.world();
    for number in 0..1000 {
        let id = world.spawn(mark(number, [1.0; 3]));
        world
            .emit(News::About(Some(id)), Audience::Seeing(id))
            .unwrap();
    }
    let heard = (0..3).flat_map(|_| game.heard());
    let named = heard.filter(|news| matches!(news, News::About(Some(_))));
    assert_eq!(named.count(), 1000);
}
