use tickwire_game::{NetId, Removal, Tick, TimedEvent};
use tickwire_predict::SceneEvent::{Appeared, ControlGained, ControlLost, Event, Lost, Removed};

use crate::feed::{A, B, Feed};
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
    assert!(feed.scene.entity(B).is_some() && feed.scene.latest(B).is_none());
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
    feed.scene.config_mut().events_at_render_time = true;
    feed.update.events.push(TimedEvent::new(Tick(u64::MAX), 7));
    feed.wait(10);
    assert_eq!(feed.events(), []);
    feed.wait(7);
    assert_eq!(feed.events().len(), 1);
}

#[test]
fn events_beyond_the_cap_are_reported_lost() {
    let mut feed = Feed::new();
    feed.scene.config_mut().max_events = 2;
    let event = |number| TimedEvent::new(Tick(1), number);
    feed.update.events.extend((0..5).map(event));
    feed.wait(1);
    assert_eq!(feed.events(), [Lost(3), Event(event(3)), Event(event(4))]);
}

#[test]
fn entities_beyond_the_cap_are_counted() {
    let mut feed = Feed::new();
    feed.scene.config_mut().max_entities = 2;
    for index in 0..3 {
        feed.list(NetId::new(index, 0), Thing::default());
    }
    feed.wait(2);
    assert_eq!(
        (
            feed.scene.entities().count(),
            feed.scene.stats().entities_refused
        ),
        (2, 1)
    );
}

#[test]
fn finishing_releases_waiting_events_and_removes_everything() {
    let mut feed = Feed::new();
    feed.scene.config_mut().events_at_render_time = true;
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
