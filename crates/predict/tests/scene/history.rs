use std::time::Duration;

use tickwire_game::{NetId, Tick, TickRate, TickTime};
use tickwire_predict::History;

use crate::feed::A;
use crate::game::Thing;

/// Twelve ticks of history, after recording ticks 1 to 100.
fn recorded(entity: impl Fn(u64) -> (NetId, f32)) -> History<Thing> {
    let mut history = History::new(TickRate::default(), Duration::from_millis(200));
    for tick in 1..=100 {
        let (id, x) = entity(tick);
        history.record(Tick(tick), [(id, &Thing::at(x))].into_iter());
    }
    history
}

fn x_at(history: &History<Thing>, id: NetId, time: f64) -> Option<f32> {
    let thing = history.at(id, TickTime::default().offset(time))?;
    Some(thing.position[0])
}

#[test]
fn rewinding_blends_between_ticks_and_stops_at_the_cap() {
    let history = recorded(|tick| (A, tick as f32));
    let places = [95.25, 88.0, 3.5, 100.5, 1e18].map(|time| x_at(&history, A, time).unwrap());
    assert_eq!(places, [95.25, 88.0, 88.0, 100.0, 100.0]);
}

#[test]
fn a_long_idle_entity_stays_put_until_it_moves() {
    let history = recorded(|tick| (A, if tick < 96 { 1.0 } else { 2.0 }));
    let places = [88.0, 95.0, 95.5, 99.0].map(|time| x_at(&history, A, time).unwrap());
    assert_eq!(places, [1.0, 1.0, 1.5, 2.0]);
}

#[test]
fn two_holders_of_an_index_are_never_blended() {
    let heir = NetId::new(A.index(), 1);
    let history = recorded(|tick| if tick <= 95 { (A, 1.0) } else { (heir, 500.0) });
    assert_eq!(
        [95.5, 96.0].map(|time| x_at(&history, A, time)),
        [Some(1.0), None]
    );
    assert_eq!(
        [95.5, 96.0].map(|time| x_at(&history, heir, time)),
        [None, Some(500.0)]
    );
}

#[test]
fn an_entity_that_comes_back_was_still_absent_meanwhile() {
    let other = NetId::new(9, 0);
    let history = recorded(|tick| (if tick == 96 { other } else { A }, 1.0));
    let seen = [95.0, 96.0, 97.0].map(|time| x_at(&history, A, time));
    assert_eq!(seen, [Some(1.0), None, Some(1.0)]);
}

#[test]
fn recording_allocates_nothing_once_warm() {
    let mut history = recorded(|tick| (A, tick as f32));
    let allocations = allocation_counter::measure(|| {
        for tick in 101..200 {
            history.record(Tick(tick), [(A, &Thing::at(tick as f32))].into_iter());
        }
    });
    assert_eq!(allocations.count_total, 0);
}
