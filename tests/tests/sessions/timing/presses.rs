//! A press acts once and in order, or the client is told that it did not.

use tickwire::prelude::*;
use tickwire::sim::{Direction, Fate};

use super::track::{MS, Race, SPEED, clean};
use crate::support::{SECOND, events};

#[track_caller]
fn assert_all_acted(race: &mut Race, case: &str) {
    race.sim.run_for(4 * SECOND);
    let all: Vec<_> = (0..race.pressed).collect();
    assert_eq!(race.on_server().acted, all, "{case}");
    assert_eq!(race.drawn().presses, all.len() as i32, "{case}");
}

/// The presses that the client has been told are dropped, and whether each was predicted.
fn dropped(race: &mut Race) -> Vec<(u32, bool)> {
    let events = events(&mut race.sim, race.client).into_iter();
    let presses = events.filter_map(|event| match event {
        Event::PressDropped(press) => Some((*press.input.press.get()?, press.tick.is_some())),
        _ => None,
    });
    presses.collect()
}

#[test]
fn presses_that_are_too_late_are_dropped_and_told() {
    let mut race = Race::new(false, clean());
    let end = race.sim.now() + 3 * SECOND;
    race.sim
        .set_filter(move |datagram| match datagram.direction {
            Direction::Up if datagram.time < end => Fate::Drop,
            _ => Fate::Pass,
        });
    race.press(5, 600 * MS);
    race.sim.run_for(SECOND);
    assert_eq!(dropped(&mut race), [(0, true), (1, true), (2, true)]);
    assert_eq!(race.on_server().acted, [3, 4]);
    assert_eq!(race.drawn().presses, 2);
}

#[test]
fn more_presses_than_a_packet_holds_each_act_or_are_told() {
    let mut race = Race::new(false, clean());
    race.sim.set_blackout(race.client, true);
    race.press(70, 17 * MS);
    race.sim.set_blackout(race.client, false);
    race.sim.run_for(4 * SECOND);
    let mut all: Vec<_> = dropped(&mut race).iter().map(|press| press.0).collect();
    assert!((1..10).contains(&all.len()), "{all:?}");
    all.extend(&race.on_server().acted);
    assert_eq!(all, Vec::from_iter(0..70));
}

#[test]
fn a_press_in_a_long_pause_is_dropped_and_told() {
    let mut race = Race::new(false, clean());
    race.world().pause();
    race.sim.run_for(SECOND);
    race.press(1, 2 * SECOND);
    race.world().resume();
    race.press(1, SECOND);
    assert_eq!(dropped(&mut race), [(0, false)]);
    assert_eq!(race.on_server().acted, [1]);
}

#[test]
fn a_press_waits_for_its_tick_in_the_slowest_motion() {
    let mut race = Race::with(false, clean(), |config| {
        config.tick_rate = TickRate::new(10).unwrap();
    });
    race.world().set_speed(0.05).unwrap();
    race.press(6, 2700 * MS);
    race.world().set_speed(1.0).unwrap();
    assert_all_acted(&mut race, "a tick in 2 s");
}

#[test]
fn presses_that_a_session_never_sent_are_told() {
    for classic in [false, true] {
        let mut race = Race::new(classic, clean());
        // The client stops ticking after 2 s, and gives the session up some seconds later.
        race.sim.set_blackout(race.client, true);
        race.sim.run_for(3 * SECOND);
        race.press(20, 300 * MS);
        let all: Vec<_> = (0..20).map(|nth| (nth, false)).collect();
        assert_eq!(dropped(&mut race), all, "classic {classic}");
    }
}

#[test]
fn presses_act_or_are_told_through_pauses_changes_of_speed_and_stalls() {
    for classic in [false, true] {
        let mut race = Race::new(classic, Conditions::mobile());
        // The periods share no factor, so each fault meets the others.
        for nth in 0..30 {
            match nth % 7 {
                1 => race.world().pause(),
                3 => race.world().resume(),
                5 => race.sim.stall_server(race.server, 700 * MS),
                _ => {}
            }
            let speed = [1.0, 4.0, 0.1, 2.0, 0.5][nth % 5];
            race.world().set_speed(speed).unwrap();
            race.sim.set_blackout(race.client, nth % 3 == 2);
            race.press(4, 130 * MS);
        }
        race.sim.set_blackout(race.client, false);
        race.world().resume();
        race.sim.run_for(6 * SECOND);
        let mut all = race.on_server().acted.clone();
        assert!(all.is_sorted() && all.len() > 60, "{all:?}");
        all.extend(dropped(&mut race).iter().map(|press| press.0));
        all.sort_unstable();
        assert_eq!(all, Vec::from_iter(0..120), "classic {classic}");
    }
}

#[test]
fn presses_act_at_any_tick_rate() {
    for classic in [false, true] {
        for hz in [1, 7, 333] {
            let mut race = Race::with(classic, clean(), |config| {
                config.tick_rate = TickRate::new(hz).unwrap();
            });
            race.press(3, SECOND);
            assert_all_acted(&mut race, &format!("{hz} Hz, classic {classic}"));
        }
    }
}

#[test]
fn holding_inputs_back_gains_no_speed_and_no_rate_of_fire() {
    for classic in [false, true] {
        let mut race = Race::new(classic, clean());
        race.run();
        let end = race.sim.now() + SECOND;
        race.sim
            .set_filter(move |datagram| match datagram.direction {
                Direction::Up => Fate::Delay(end.saturating_sub(datagram.time)),
                Direction::Down => Fate::Pass,
            });
        race.press(20, 45 * MS);
        for _ in 0..200 {
            let (tick, before) = (race.world().tick(), race.on_server().clone());
            race.sim.run_for(10 * MS);
            let ticks = race.world().tick().since(tick);
            let after = race.on_server();
            assert!(i64::from(after.presses - before.presses) <= ticks);
            assert!(after.x - before.x <= ticks as f32 * SPEED / 60.0 + 1e-4);
        }
        assert_all_acted(&mut race, &format!("classic {classic}"));
    }
}

#[test]
fn a_press_that_is_on_its_way_stays_in_the_prediction() {
    let mut race = Race::new(false, clean());
    let end = race.sim.now() + 800 * MS;
    race.sim
        .set_filter(move |datagram| match datagram.direction {
            Direction::Up if datagram.time < end => Fate::Drop,
            _ => Fate::Pass,
        });
    race.press(3, 100 * MS);
    for _ in 0..150 {
        assert_eq!(race.drawn().presses, 3);
        race.sim.run_for(10 * MS);
    }
}

#[test]
fn presses_during_and_after_a_server_hitch_all_act() {
    for classic in [false, true] {
        for hitch in [600, 1000, 3000] {
            let mut race = Race::new(classic, clean());
            race.sim.stall_server(race.server, hitch * MS);
            race.press(4, hitch * MS / 4);
            race.press(20, 100 * MS);
            assert_all_acted(&mut race, &format!("{hitch} ms, classic {classic}"));
        }
    }
}

#[test]
fn a_press_during_an_outage_acts_after_it() {
    for classic in [false, true] {
        for outage in [300, 500, 800, 1200] {
            let mut race = Race::new(classic, clean());
            race.sim.set_blackout(race.client, true);
            race.press(1, outage * MS);
            race.sim.set_blackout(race.client, false);
            assert_all_acted(&mut race, &format!("{outage} ms, classic {classic}"));
        }
    }
}

#[test]
fn presses_that_arrive_together_act_in_turn() {
    for classic in [false, true] {
        let mut race = Race::new(classic, clean());
        let end = race.sim.now() + 500 * MS;
        race.sim
            .set_filter(move |datagram| match datagram.direction {
                Direction::Up => Fate::Delay(end.saturating_sub(datagram.time)),
                Direction::Down => Fate::Pass,
            });
        race.press(3, 120 * MS);
        assert_all_acted(&mut race, &format!("classic {classic}"));
    }
}

#[test]
fn a_thousand_presses_on_a_bad_link_act_a_thousand_times() {
    for classic in [false, true] {
        for link in [Conditions::wifi(), Conditions::mobile()] {
            let mut race = Race::new(classic, link);
            race.press(1000, 125 * MS);
            assert_all_acted(&mut race, &format!("classic {classic}"));
        }
    }
}

#[test]
fn commands_within_the_rate_are_not_refused_after_an_outage() {
    for classic in [false, true] {
        let mut race = Race::new(classic, clean());
        for nth in 0..136 {
            race.sim.set_blackout(race.client, (20..38).contains(&nth));
            race.sim.client_mut(race.client).command(&None).unwrap();
            race.sim.run_for(220 * MS);
        }
        race.sim.run_for(5 * SECOND);
        let events = events(&mut race.sim, race.client);
        let ran = |event: &&Event<_>| matches!(event, Event::CommandDone(_, Ok(())));
        assert_eq!(events.iter().filter(ran).count(), 136, "classic {classic}");
    }
}
