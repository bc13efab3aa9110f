//! Events come with the scene that they belong to, and corrections are smoothed in any units.

use std::cell::RefCell;
use std::rc::Rc;

use tickwire::client::DisconnectCause;
use tickwire::prelude::*;

use super::field::{Match, news, walk};
use crate::support::SECOND;

/// Polls every frame, and notes for each event whether its entity could be looked up and had
/// appeared without having been removed.
fn watch(game: &mut Match) -> Rc<RefCell<Vec<bool>>> {
    let verdicts = Rc::new(RefCell::new(Vec::new()));
    let noted = Rc::clone(&verdicts);
    let mut present: Vec<_> = game.client().controlled().collect();
    game.sim.set_script(game.client, move |_, client| {
        while let Some(event) = client.poll_event() {
            match event {
                Event::Scene(SceneEvent::Appeared(id)) => present.push(id),
                Event::Scene(SceneEvent::Removed(id)) => present.retain(|one| *one != id),
                Event::Scene(SceneEvent::Event(timed)) => {
                    let id = timed.event.about;
                    let drawn = present.contains(&id) && client.entity(id).is_some();
                    noted.borrow_mut().push(drawn);
                }
                _ => {}
            }
        }
    });
    verdicts
}

/// A pause that moves through every phase of the ticks and snapshots.
fn pause(game: &mut Match) {
    game.sim.run_for(SECOND * 307 / 1000);
}

#[test]
fn an_event_comes_while_its_entity_is_drawn() {
    for mut game in Match::in_both_modes() {
        let verdicts = watch(&mut game);
        for _ in 0..10 {
            let id = game.world().spawn(5.0);
            game.world().emit(news(id), Audience::All).unwrap();
            pause(&mut game);
            game.world().emit(news(id), Audience::All).unwrap();
            game.world().despawn(id);
            pause(&mut game);
        }
        assert_eq!(*verdicts.borrow(), [true; 20]);
    }
}

#[test]
fn an_event_about_the_players_own_end_comes_before_its_removal() {
    for mut game in Match::in_both_modes() {
        let verdicts = watch(&mut game);
        let avatar = game.avatar;
        game.world().emit(news(avatar), Audience::All).unwrap();
        game.world().despawn(avatar);
        pause(&mut game);
        assert_eq!(*verdicts.borrow(), [true]);
        assert_eq!(game.client().entities().count(), 0);
    }
}

#[test]
fn a_game_can_ask_for_events_as_they_arrive() {
    let mut game = Match::new();
    game.client()
        .configure_scene(|scene| scene.events_at_render_time = false);
    let verdicts = watch(&mut game);
    let id = game.world().spawn(5.0);
    game.world().emit(news(id), Audience::All).unwrap();
    pause(&mut game);
    assert_eq!(*verdicts.borrow(), [false]);
}

#[test]
fn events_that_wait_for_their_scene_outlive_the_session() {
    for mut game in Match::in_both_modes() {
        let id = game.world().spawn(5.0);
        game.world().emit(news(id), Audience::All).unwrap();
        let client = game.client;
        let received = game.sim.run_until(SECOND, |sim| {
            let scene = sim.client(client).scene().unwrap();
            scene.latest_world().entities().count() == 2
        });
        assert!(received);
        assert!(game.events().is_empty());
        game.client().disconnect();
        let events = game.events();
        let news = events.iter().position(|one| one.game_event().is_some());
        let end = |one: &_| matches!(one, Event::Disconnected(DisconnectCause::Left));
        assert!(news.unwrap() < events.iter().position(end).unwrap());
    }
}

/// How many corrections snap when a player who walks at 5 `unit`s a second is moved by `push` units.
fn snaps(unit: f32, push: f32, snap_distance: Option<f32>) -> u64 {
    let mut game = Match::new();
    if let Some(distance) = snap_distance {
        (game.client()).configure_scene(|scene| scene.snap_distance = distance);
    }
    game.client().set_input(walk(5.0 * unit));
    let avatar = game.avatar;
    for _ in 0..3 {
        game.sim.run_for(SECOND);
        *game.world().entity_mut(avatar).unwrap() += push * unit;
    }
    game.sim.run_for(SECOND);
    let stats = game.client().stats().scene;
    assert_eq!(stats.corrections, 3);
    stats.snaps
}

#[test]
fn a_nudge_is_smoothed_and_a_leap_is_not_whatever_the_units() {
    for unit in [1.0, 64.0, 0.001] {
        assert_eq!(snaps(unit, 0.5, None), 0, "in units of {unit}");
        assert_eq!(snaps(unit, 20.0, None), 3, "in units of {unit}");
    }
}

#[test]
fn a_game_can_set_the_distance_that_snaps() {
    assert_eq!(snaps(1.0, 0.5, Some(0.25)), 3);
    assert_eq!(snaps(1.0, 20.0, Some(30.0)), 0);
}
