use std::time::Duration;

use tickwire_game::{NetId, Removal, SpawnKey, Tick, TimedEvent, Update};
use tickwire_predict::SceneEvent::{Appeared, ControlGained, ControlLost, Event, Removed};

use crate::feed::{A, B, Feed, x_of};
use crate::game::{Input, Thing};

#[test]
fn entities_come_and_go_at_render_time_in_the_servers_order() {
    let mut feed = Feed::new();
    feed.list(B, Thing::default());
    feed.list(A, Thing::default());
    feed.wait(1);
    assert_eq!(feed.events(), []);
    feed.update.removed.push(Removal::new(B, feed.tick));
    feed.wait(1);
    assert_eq!(feed.events(), [Appeared(B), Appeared(A)]);
    assert!(feed.scene.entity(B).is_some());
    assert_eq!(feed.scene.latest(B), None);
    feed.wait(1);
    assert_eq!(feed.events(), [Removed(B)]);
}

#[test]
fn an_entity_that_comes_straight_back_into_view_never_blinks() {
    let mut feed = Feed::new();
    feed.walk();
    feed.wait(2);
    feed.update.removed.push(Removal::new(A, feed.tick));
    feed.wait(1);
    feed.walk();
    feed.wait(5);
    assert_eq!(feed.events(), [Appeared(A)]);
}

#[test]
fn control_passes_between_none_one_and_several() {
    let mut feed = Feed::new();
    feed.scene.set_input(Input::toward(1.0, 0.0));
    let mut control = |a, b| {
        feed.list(A, Thing::default()).controlled = a;
        feed.list(B, Thing::default()).controlled = b;
        feed.wait(1);
        let moved = |id: &NetId| feed.scene.predicted(*id).unwrap().position[0] > 0.0;
        (
            feed.scene.controlled().filter(moved).collect::<Vec<_>>(),
            feed.events(),
        )
    };
    assert_eq!(
        control(true, false),
        (vec![A], vec![Appeared(A), ControlGained(A)])
    );
    assert_eq!(
        control(true, true),
        (vec![A, B], vec![Appeared(B), ControlGained(B)])
    );
    assert_eq!(
        control(false, false),
        (vec![], vec![ControlLost(A), ControlLost(B)])
    );
}

#[test]
fn events_come_at_once_or_wait_for_render_time() {
    for wait in [false, true] {
        let mut feed = Feed::new();
        feed.scene.config_mut().events_at_render_time = wait;
        let event = TimedEvent::new(feed.tick, 7);
        feed.update.events.push(event.clone());
        feed.wait(1 + usize::from(wait));
        assert_eq!(feed.events(), [Event(event.clone())]);
        assert_eq!(feed.scene.render_time() >= Some(event.tick.into()), wait);
    }
}

#[test]
fn an_event_from_the_far_future_holds_nothing_up_for_long() {
    let mut feed = Feed::new();
    feed.update.events.push(TimedEvent::new(Tick(u64::MAX), 7));
    feed.wait(8);
    assert_eq!(feed.events(), []);
    feed.wait(3);
    assert_eq!(feed.events().len(), 1);
}

#[test]
fn an_event_waits_out_an_outage_for_the_entity_that_it_names() {
    let mut feed = Feed::new();
    let event = TimedEvent::new(feed.tick, 7);
    let mut reliable = Update::default();
    reliable.events.push(event.clone());
    let now = feed.instant(feed.tick);
    feed.scene.handle_update(now, &mut reliable).unwrap();
    (0..30).for_each(|_| feed.lose(|_| ()));
    assert_eq!(feed.events(), []);
    feed.walk();
    feed.wait(3);
    assert_eq!(feed.events(), [Appeared(A), Event(event)]);
}

#[test]
fn an_event_waits_for_an_entity_that_is_deferred() {
    let mut feed = Feed::new();
    feed.scene.config_mut().defer_until_bracketed = Some(Duration::from_millis(300));
    let event = TimedEvent::new(feed.tick, 7);
    feed.update.events.push(event.clone());
    feed.walk();
    feed.wait(3);
    assert_eq!(feed.events(), []);
    feed.wait(4);
    assert_eq!(feed.events(), [Appeared(A), Event(event)]);
}

#[test]
fn a_removed_own_entity_stands_still_until_render_time_gets_there() {
    let mut feed = Feed::new();
    feed.scene.set_input(Input::toward(1.0, 0.0));
    feed.walk().controlled = true;
    feed.wait(3);
    let last = x_of(&feed.scene, A);
    feed.update.removed.push(Removal::new(A, feed.tick));
    feed.deliver(|scene| assert_eq!(x_of(scene, A), last));
    feed.wait(1);
    assert_eq!(x_of(&feed.scene, A), None);
}

#[test]
fn a_scene_that_is_not_polled_refuses_updates_and_loses_no_event() {
    let mut feed = Feed::new();
    let event = |number| TimedEvent::new(Tick(1), number);
    feed.update.events.extend((0..70_000).map(event));
    feed.wait(1);
    feed.update.events.push(event(70_000));
    let now = feed.instant(feed.tick);
    assert!(feed.scene.handle_update(now, &mut feed.update).is_err());
    let mut events = feed.events();
    feed.wait(1);
    events.extend(feed.events());
    assert!(events.into_iter().eq((0..=70_000).map(event).map(Event)));
}

#[test]
fn finishing_releases_waiting_events_and_removes_everything() {
    let mut feed = Feed::new();
    feed.walk().controlled = true;
    let event = TimedEvent::new(feed.tick, 7);
    feed.update.events.push(event.clone());
    feed.wait(1);
    feed.events();
    feed.scene.finish();
    assert_eq!(feed.events(), [Event(event), ControlLost(A), Removed(A)]);
}

#[test]
fn a_warm_scene_allocates_nothing() {
    let mut feed = Feed::new();
    let mut play = |snapshots| {
        for _ in 0..snapshots {
            feed.walk();
            feed.list(B, Thing::default()).controlled = true;
            feed.deliver(|scene| assert!(scene.entities().count() > 0));
        }
    };
    play(400);
    assert_eq!(allocation_counter::measure(|| play(100)).count_total, 0);
}

#[test]
fn every_entity_that_was_received_is_drawn_however_many() {
    let mut feed = Feed::new();
    for index in 0..70_000 {
        feed.list(NetId::new(index, 0), Thing::default()).resting = true;
    }
    feed.wait(2);
    assert_eq!(feed.scene.entities().count(), 70_000);
    assert_eq!(feed.events().len(), 70_000);
}

#[test]
fn a_copy_that_comes_when_no_prediction_waits_does_not_share_a_key() {
    for controlled in [false, true] {
        let (mut feed, key) = (Feed::new(), SpawnKey::new(17));
        feed.list(A, Thing::default()).spawn_key = key;
        feed.wait(3);
        let copy = feed.list(B, Thing::default());
        (copy.spawn_key, copy.controlled) = (key, controlled);
        feed.wait(3);
        let keys: Vec<_> = feed.scene.entities().map(|it| it.spawn_key).collect();
        assert_eq!(keys, [key, None]);
    }
}
