use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tickwire_client::{ClientBuilder, DevAuth, State};
use tickwire_fleet::GatewayConfig;
use tickwire_sim::{Direction, Fate, Frames, SimError};

use crate::{Railway, all_in_world, link, seconds, server, two_playing};

#[test]
fn a_filter_decides_each_datagrams_fate() {
    for (fate, late) in [
        (Fate::Duplicate, false),
        (Fate::Delay(seconds(0.1)), true),
        (Fate::Delay(std::time::Duration::MAX), false),
    ] {
        let (mut sim, _, [client, other]) = two_playing(1, link(50));
        sim.set_filter(move |datagram| match datagram.direction {
            Direction::Up if datagram.client == client => fate,
            _ => Fate::Pass,
        });
        sim.run_for(seconds(1.0));
        assert_eq!(sim.measurements(client).late_inputs > 0, late);
        assert_eq!(sim.measurements(other).late_inputs, 0);
    }
}

#[test]
fn a_dropped_datagram_can_be_injected_later() {
    let (mut sim, server, [client, _]) = two_playing(1, link(0));
    let kept = Rc::new(RefCell::new(Vec::new()));
    let keeper = Rc::clone(&kept);
    sim.set_filter(move |datagram| {
        if (datagram.client, datagram.direction) == (client, Direction::Up) {
            keeper.borrow_mut().clone_from(datagram.bytes);
        }
        Fate::Drop
    });
    sim.run_for(seconds(0.5));
    assert_eq!(sim.measurements(client).late_inputs, 0);
    sim.inject(server, sim.client_address(client), &kept.borrow());
    sim.run_for(seconds(0.2));
    assert!(sim.measurements(client).late_inputs > 0);
}

#[test]
fn a_long_blackout_ends_the_session_and_the_client_comes_back() {
    let (mut sim, _, [client, _]) = two_playing(1, link(50));
    sim.set_blackout(client, true);
    sim.run_for(seconds(6.0));
    assert_ne!(sim.client(client).state(), State::InWorld);
    sim.set_blackout(client, false);
    assert!(sim.run_until(seconds(15.0), all_in_world));
    let before = sim.measurements(client).reconciles;
    sim.run_for(seconds(2.0));
    assert!((25..=31).contains(&(sim.measurements(client).reconciles - before)));
}

#[test]
fn the_server_follows_a_change_of_address() {
    let (mut sim, server, [client, _]) = two_playing(1, link(50));
    let old = sim.client_address(client);
    sim.change_address(client);
    sim.run_for(seconds(1.0));
    let user = &sim.client(client).join_info().unwrap().user_id;
    let player = sim.server(server).player_of(user).unwrap();
    let known = sim.server(server).player_stats(player).unwrap().address;
    assert_eq!(known, sim.client_address(client));
    assert_ne!(known.ip(), Some(old.ip()));
}

#[test]
fn clients_rejoin_a_restarted_server() {
    let (mut sim, id, _) = two_playing(1, link(50));
    sim.crash_server(id);
    let stopped_at = sim.server(id).world().tick();
    sim.run_for(seconds(2.0));
    assert_eq!(sim.server(id).world().tick(), stopped_at);
    sim.restart_server(id, server()).unwrap();
    assert!(sim.run_until(seconds(15.0), |sim| sim.server(id).stats().players == 2));
}

#[test]
fn a_crashed_client_falls_silent() {
    let (mut sim, server, [client, _]) = two_playing(1, link(50));
    sim.crash_client(client);
    sim.run_for(seconds(4.0));
    assert_eq!(sim.server(server).stats().players, 2);
    sim.run_for(seconds(2.0));
    assert_eq!(sim.server(server).stats().players, 1);
}

#[test]
fn a_stopped_gateway_admits_nobody_until_it_restarts() {
    let (mut sim, ..) = two_playing(1, link(50));
    sim.stop_gateway();
    let builder = ClientBuilder::gateway(
        Railway::default(),
        sim.gateway_address(),
        DevAuth::new("third"),
    );
    let late = sim.add_client(builder, link(50)).unwrap();
    assert!(!sim.run_until(seconds(3.0), all_in_world));
    let mut hasty = GatewayConfig::default();
    hasty.heartbeat.timeout = std::time::Duration::ZERO;
    assert!(matches!(
        sim.restart_gateway(hasty),
        Err(tickwire_sim::SimError::Config(_))
    ));
    sim.restart_gateway(GatewayConfig::default()).unwrap();
    sim.client_mut(late).connect("map_01");
    assert!(sim.run_until(seconds(3.0), all_in_world));
}

#[test]
fn skewed_clocks_show_in_the_measured_tick_rate() {
    let (mut sim, server, [fast, exact]) = two_playing(1, link(50));
    sim.set_server_clock(server, 0.99).unwrap();
    sim.set_client_clock(fast, 1.1).unwrap();
    sim.run_for(seconds(20.0));
    let rate = |client| {
        sim.client(client)
            .scene()
            .unwrap()
            .stats()
            .measured_tick_rate
    };
    assert!((rate(exact) - 59.4).abs() < 0.01);
    assert!((rate(fast) - 54.0).abs() < 0.01);
}

#[test]
fn frames_follow_their_pattern_and_stop_in_a_stall() {
    let (mut sim, _, [client, _]) = two_playing(1, link(50));
    let frames = Rc::new(Cell::new(0));
    let counter = Rc::clone(&frames);
    sim.set_script(client, move |_, _| counter.set(counter.get() + 1));
    sim.set_frames(client, Frames::repeating([seconds(0.01), seconds(0.09)]))
        .unwrap();
    sim.stall_client(client, seconds(1.0));
    sim.run_for(seconds(1.995));
    assert_eq!(frames.get(), 20);
}

#[test]
fn a_stalled_server_skips_ticks() {
    let (mut sim, server, _) = two_playing(1, link(50));
    sim.stall_server(server, seconds(1.0));
    sim.run_for(seconds(2.0));
    assert_eq!(sim.server(server).stats().ticks_skipped, 59);
}

#[test]
fn settings_out_of_range_are_refused() {
    let (mut sim, _, [client, _]) = two_playing(1, link(0));
    let mut impossible = link(0);
    impossible.loss = 2.0;
    assert!(matches!(
        sim.set_conditions(client, impossible),
        Err(SimError::Config(_))
    ));
    let setting = |outcome| match outcome {
        Err(SimError::Config(error)) => error.setting().to_owned(),
        other => panic!("{other:?}"),
    };
    for frames in [Frames::per_second(0), Frames::repeating([])] {
        assert_eq!(setting(sim.set_frames(client, frames)), "frames");
    }
    assert_eq!(setting(sim.set_client_clock(client, f64::NAN)), "rate");
}
