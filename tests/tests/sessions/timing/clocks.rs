//! A client keeps time with its server, whatever the pace of either.

use std::time::Duration;

use tickwire::prelude::*;
use tickwire::sim::{Frames, Simulation};

use super::track::{MS, Race, Runner, SPEED, Track, clean};
use crate::support::SECOND;

/// A race whose ticks the test runs, as an engine that owns the loop does.
fn hosted(classic: bool, link: Conditions) -> Race {
    let mut race = Race::unjoined(classic, link, |config| config.auto_tick = false);
    host(&mut race, 60, 5 * SECOND);
    race.run();
    host(&mut race, 60, SECOND);
    race
}

/// Ticks at `hz` for `span`. Gives how far the runner was drawn going backward.
fn host(race: &mut Race, hz: u32, span: Duration) -> f32 {
    let (end, mut back) = (race.sim.now() + span, 0.0);
    let drawn = |race: &Race| {
        let mut entities = race.sim.client(race.client).entities();
        entities.next().map_or(0.0, |entity| entity.state.x)
    };
    while race.sim.now() < end {
        let (now, before) = (race.sim.instant(), drawn(race));
        race.sim.server_mut(race.server).tick(now);
        race.sim.run_for(SECOND / hz);
        back += (before - drawn(race)).max(0.0);
    }
    back
}

/// The server's runner's metres a second over the next `seconds`.
fn pace(race: &mut Race, seconds: u32) -> f32 {
    let start = race.on_server().x;
    race.sim.run_for(seconds * SECOND);
    (race.on_server().x - start) / seconds as f32
}

#[test]
fn a_throttled_window_runs_at_full_speed() {
    for classic in [false, true] {
        for fps in [3, 2, 1] {
            let mut race = Race::new(classic, clean());
            let frames = Frames::per_second(fps);
            race.sim.set_frames(race.client, frames).unwrap();
            race.run();
            race.sim.run_for(3 * SECOND);
            let before = race.corrections();
            let pace = pace(&mut race, 10);
            assert!((pace - SPEED).abs() < 0.02, "{pace} at {fps}, {classic}");
            assert_eq!(race.corrections(), before, "at {fps}, {classic}");
        }
    }
}

#[test]
fn a_game_that_hangs_lets_go_of_its_keys() {
    for classic in [false, true] {
        let mut race = Race::new(classic, clean());
        race.run();
        race.sim.run_for(SECOND);
        race.sim.stall_client(race.client, 4 * SECOND);
        race.sim.run_for(2 * SECOND);
        assert_eq!(pace(&mut race, 1), 0.0);
    }
}

#[test]
fn a_client_settles_in_three_seconds_after_the_server_recovers() {
    for link in [clean(), Conditions::from_round_trip(100 * MS, 15 * MS, 0.0)] {
        let mut race = Race::new(false, link);
        race.run();
        for (speed, seconds) in [(0.8, 20), (1.0, 15)] {
            race.sim.set_server_clock(race.server, speed).unwrap();
            race.sim.run_for(3 * SECOND);
            let before = race.late_inputs();
            race.sim.run_for(seconds * SECOND);
            let late = race.late_inputs() - before;
            assert!(late <= 2, "{late} late at {speed}");
            let stats = race.sim.client(race.client).stats().scene;
            assert!((stats.measured_tick_rate - 60.0 * speed).abs() < 0.2);
        }
    }
}

#[test]
fn a_slow_server_is_seen_in_smooth_slow_motion() {
    for classic in [false, true] {
        for hz in [30, 25] {
            let mut race = hosted(classic, clean());
            let back = host(&mut race, hz, 10 * SECOND);
            assert!(back < 0.01, "{back} m back at {hz} Hz, classic {classic}");
            let ahead = race.drawn().x - race.on_server().x;
            assert!((0.0..0.5).contains(&ahead), "{ahead} m at {hz}, {classic}");
            assert!(host(&mut race, 60, 5 * SECOND) < 0.01);
        }
    }
}

#[test]
fn guests_stop_when_their_host_stops_ticking() {
    let mut race = hosted(false, clean());
    let start = race.drawn().x;
    race.sim.run_for(5 * SECOND);
    let walked = race.drawn().x - start;
    assert!(walked < 1.5, "{walked} m");
    assert!(host(&mut race, 60, 5 * SECOND) < 0.01);
    assert!(race.drawn().x > start + 4.9 * SPEED);
}

#[test]
fn a_second_of_round_trip_is_played_at_any_tick_rate() {
    for hz in [20, 128, 240] {
        let link = Conditions::from_round_trip(SECOND, 2 * MS, 0.0);
        let mut race = Race::with(false, link, |config| {
            config.tick_rate = TickRate::new(hz).unwrap();
        });
        race.run();
        race.sim.run_for(2 * SECOND);
        let before = race.late_inputs();
        let pace = pace(&mut race, 5);
        assert!((pace - SPEED).abs() < 0.02, "{pace} at {hz} Hz");
        assert_eq!(race.late_inputs(), before, "at {hz} Hz");
    }
}

/// Starts and stops every 130 ms for `span`, so that any input on a wrong tick is corrected.
fn dither(race: &mut Race, span: Duration) {
    for _ in 0..span.as_millis() / 130 {
        race.toggle();
        race.sim.run_for(130 * MS);
    }
}

#[test]
fn a_pause_stops_both_ends_and_costs_no_correction() {
    let mut race = Race::new(false, Conditions::from_round_trip(100 * MS, 2 * MS, 0.0));
    for by_command in [false, true] {
        dither(&mut race, SECOND);
        race.run();
        match by_command {
            true => _ = race.sim.client_mut(race.client).command(&Some(0)).unwrap(),
            false => race.world().pause(),
        }
        race.sim.run_for(300 * MS);
        let (tick, drawn) = (race.world().tick(), race.drawn().x);
        race.sim.run_for(20 * SECOND);
        assert_eq!((race.world().tick(), race.drawn().x), (tick, drawn));
        assert_eq!(race.sim.client(race.client).speed(), 0.0);
        match by_command {
            true => {
                _ = race
                    .sim
                    .client_mut(race.client)
                    .command(&Some(100))
                    .unwrap()
            }
            false => race.world().resume(),
        }
        dither(&mut race, 3 * SECOND);
        assert!(race.world().tick() > tick + 150);
        assert_eq!(race.corrections(), 0);
    }
}

#[test]
fn clients_follow_a_change_of_speed() {
    for classic in [false, true] {
        let mut race = Race::new(classic, clean());
        race.run();
        for speed in [0.5, 0.25, 1.0, 2.0, 4.0, 1.0] {
            race.world().set_speed(speed).unwrap();
            race.sim.run_for(4 * SECOND);
            let before = race.corrections();
            let pace = pace(&mut race, 4) / SPEED;
            assert!((pace - speed).abs() < 0.02, "{pace} for {speed}, {classic}");
            let ahead = (race.drawn().x - race.on_server().x) / SPEED / speed;
            assert!(
                (-0.05..0.2).contains(&ahead),
                "{ahead} s at {speed}, {classic}"
            );
            if !classic {
                assert_eq!(race.sim.client(race.client).speed(), speed);
                dither(&mut race, 2 * SECOND);
                race.run();
                assert_eq!(race.corrections(), before, "at {speed}");
            }
        }
    }
}

#[test]
fn a_speed_out_of_range_is_refused() {
    let mut race = Race::unjoined(false, clean(), |_| {});
    for speed in [0.0, -1.0, 0.01, 4.1, f32::NAN, f32::INFINITY] {
        assert!(race.world().set_speed(speed).is_err());
    }
    assert_eq!(race.world().speed(), 1.0);
}

#[test]
fn a_player_that_joins_a_paused_world_sees_all_of_it() {
    // Paused from the start or later, and with the first snapshots lost or not.
    let cases = [(0, 0), (500, 0), (500, 300)];
    for (classic, (age, outage)) in [false, true]
        .into_iter()
        .flat_map(|m| cases.map(|c| (m, c)))
    {
        // On the lane, the world takes several snapshots.
        let mut race = Race::unjoined(classic, clean(), |config| {
            config.lane_snapshots.budget = 100;
        });
        let others = 60;
        for nth in 0..others {
            let x = nth as f32 / 1000.0;
            race.world().spawn(Runner {
                x,
                ..Runner::default()
            });
        }
        race.sim.set_blackout(race.client, true);
        race.sim.run_for(age * MS);
        race.world().pause();
        race.sim.set_blackout(race.client, false);
        let server = race.server;
        let has_joined =
            |sim: &mut Simulation<Track>| sim.server(server).player_of("ann").is_some();
        assert!(race.sim.run_until(5 * SECOND, has_joined));
        race.sim.set_blackout(race.client, outage > 0);
        race.sim.run_for(outage * MS);
        race.sim.set_blackout(race.client, false);
        race.sim.run_for(3 * SECOND);
        let drawn = race.sim.client(race.client).entities().count();
        assert_eq!(drawn, others + 1, "{age} {outage} {classic}");
        let line = race.sim.client(race.client).stats().to_string();
        assert!(line.contains(&format!(" entities={drawn}.0 ")), "{line}");

        race.world().resume();
        race.run();
        race.sim.run_for(2 * SECOND);
        assert!(
            (pace(&mut race, 1) - SPEED).abs() < 0.1,
            "{age} {outage} {classic}"
        );
    }
}
