//! What a client has accepted is delivered, or its session ends with a reason.

use std::collections::BTreeSet;

use tickwire::client::{DisconnectCause, State};
use tickwire::prelude::*;

use super::field::{Field, Input, Match, News, noise};
use crate::support::{SECOND, endings};

/// Sends `each` pushes of `len` bytes at a time, numbered from 0, until `total` or the player's end.
fn push(game: &mut Match, total: u32, each: u32, len: usize) {
    for number in 0..total {
        let player = game.player;
        game.world().push(player, (number, noise(number, len))).ok();
        if (number + 1) % each == 0 {
            game.sim.run_for(SECOND / 10);
        }
    }
    game.sim.run_for(2 * SECOND);
}

fn pushes(events: &[Event<Field>]) -> Vec<u32> {
    let numbers = events.iter().filter_map(|event| match event {
        Event::Push((number, _)) => Some(*number),
        _ => None,
    });
    numbers.collect()
}

#[test]
fn unpolled_pushes_are_all_kept_until_the_session_ends_for_it() {
    let mut game = Match::new();
    push(&mut game, 70_000, 2000, 0);
    let events = game.events();
    let received = pushes(&events);
    assert_eq!(received.first(), Some(&0));
    assert!(received.len() >= 65_536, "{}", received.len());
    assert!(received.iter().copied().eq(0..received.len() as u32));
    assert_eq!(endings(&events), [DisconnectCause::Overrun]);
}

#[test]
fn large_pushes_to_a_stalled_game_are_capped_by_their_bytes() {
    let mut game = Match::new();
    game.sim.stall_client(game.client, 22 * SECOND);
    push(&mut game, 1800, 10, 10_000);
    game.sim.run_for(3 * SECOND);
    let events = game.events();
    assert_eq!(endings(&events), [DisconnectCause::Overrun]);
    let megabytes = pushes(&events).len() / 100;
    assert!((16..=17).contains(&megabytes), "{megabytes}");
}

#[test]
fn large_events_count_towards_the_same_cap() {
    let mut game = Match::with(|client| client.configure(small_caps));
    for number in 0..20 {
        let (about, ballast) = (game.avatar, noise(number, 10_000));
        let news = News { about, ballast };
        game.world().emit(news, Audience::All).unwrap();
        game.sim.run_for(SECOND / 5);
    }
    let events = game.events();
    let received = events.iter().filter_map(Event::game_event).count();
    assert!((10..20).contains(&received), "{received}");
    assert_eq!(endings(&events), [DisconnectCause::Overrun]);
}

fn small_caps(config: &mut tickwire::client::ClientConfig) {
    config.max_events = 100;
    config.max_event_bytes = 100_000;
}

#[test]
fn a_burst_over_the_cap_is_held_back_for_a_game_that_polls() {
    let mut game = Match::with(|client| client.configure(small_caps));
    let player = game.player;
    for number in 0..1000 {
        game.world().push(player, (number, Vec::new())).unwrap();
    }
    let mut events = Vec::new();
    for _ in 0..100 {
        game.sim.run_for(SECOND / 50);
        events.extend(game.events());
    }
    assert_eq!(endings(&events), []);
    assert!(pushes(&events).into_iter().eq(0..1000));
}

#[test]
fn polling_makes_room_at_once() {
    let mut game = Match::with(|client| client.configure(small_caps));
    for _ in 0..3 {
        push(&mut game, 90, 90, 0);
        assert_eq!(pushes(&game.events()).len(), 90);
        game.sim.stall_client(game.client, SECOND);
    }
    assert_eq!(game.client().state(), State::InWorld);
}

#[test]
fn unreliable_pushes_are_dropped_and_counted_rather_than_end_the_session() {
    let mut game = Match::with(|client| client.configure(small_caps));
    game.sim.stall_client(game.client, 3 * SECOND);
    for number in 0..200 {
        let player = game.player;
        let sent = game.world().push_unreliable(player, (number, Vec::new()));
        sent.unwrap();
        game.sim.run_for(SECOND / 100);
    }
    game.sim.run_for(2 * SECOND);
    let stats = game.client().stats();
    assert_eq!(stats.state, State::InWorld);
    assert_eq!(
        pushes(&game.events()).len() as u64 + stats.events_dropped,
        200
    );
}

#[test]
fn a_game_that_does_not_poll_plays_on_and_can_still_learn_what_is_drawn() {
    let mut game = Match::with(|client| client.configure(small_caps));
    let mut told = BTreeSet::from([game.avatar]);
    game.world().spawn(1.0);
    for _ in 0..20 {
        let wave: Vec<_> = (0..30).map(|_| game.world().spawn(2.0)).collect();
        game.sim.run_for(SECOND / 5);
        for id in &wave[1..] {
            game.world().despawn(*id);
        }
    }
    game.sim.run_for(SECOND);
    let events = game.events();
    assert!(events.len() <= 200, "{} were kept", events.len());
    for event in events {
        match event {
            Event::Scene(SceneEvent::Appeared(id)) => assert!(told.insert(id)),
            Event::Scene(SceneEvent::Removed(id)) => assert!(told.remove(&id)),
            other => panic!("{other:?}"),
        }
    }
    let drawn = game.client().entities().filter_map(|one| one.id.net_id());
    assert_eq!(told, drawn.collect());
    assert_eq!(told.len(), 22);
}

#[test]
fn an_input_too_large_to_send_ends_the_session_with_its_size() {
    let mut game = Match::new();
    let (speed, ballast) = (1.0, noise(0, 1200));
    game.client().set_input(Input { speed, ballast });
    game.sim.run_for(SECOND);
    let events = game.events();
    let cause = endings(&events).pop();
    assert!(
        matches!(
            cause,
            Some(DisconnectCause::InputTooLarge {
                len: 1200..,
                max: 1100
            })
        ),
        "{cause:?}"
    );
}

#[test]
fn inputs_that_do_not_fit_one_packet_together_all_arrive() {
    let mut game = Match::new();
    let mut frame = 0;
    game.sim.set_script(game.client, move |_, client| {
        frame += 1;
        let (speed, ballast) = (1.0, noise(frame, 700));
        client.set_input(Input { speed, ballast });
    });
    game.sim.run_for(SECOND);
    let repeated = |game: &Match| {
        let stats = game.sim.server(game.server).player_stats(game.player);
        stats.unwrap().input.repeated
    };
    let before = repeated(&game);
    game.sim.run_for(2 * SECOND);
    assert_eq!(repeated(&game), before);
}
