use tickwire_client::ClientBuilder;
use tickwire_sim::{Conditions, Direction, Simulation};

use crate::{Railway, link, seconds, server, two_playing};

#[test]
fn a_seed_gives_one_run_and_another_seed_another() {
    let [first, again, other] = [1, 1, 2].map(|seed| {
        let (mut sim, ..) = two_playing(seed, Conditions::awful());
        sim.run_for(seconds(3.0));
        (sim.digest(), sim.html_report("run"))
    });
    assert!(first == again);
    assert_ne!(first.0, other.0);
}

#[test]
fn a_clean_link_measures_as_clean() {
    let (mut sim, _, [client, _]) = two_playing(1, link(100));
    sim.run_for(seconds(5.0));
    let measured = sim.measurements(client);
    assert!((74..=76).contains(&measured.reconciles), "{measured}");
    assert!(measured.predictions >= 299, "{measured}");
    assert_eq!(
        (measured.corrections, measured.mean_prediction_error),
        (0, 0.0)
    );
    assert_eq!(
        (&measured.first_misprediction, measured.frozen_frames),
        (&None, 0)
    );
    assert!(measured.moving_frames > 700, "{measured}");
    assert!((0.99..1.02).contains(&measured.render_ratio), "{measured}");
    assert!(
        (115..130).contains(&measured.mean_render_delay.as_millis()),
        "{measured}"
    );
    assert!(
        (65..95).contains(&measured.mean_input_delay.as_millis()),
        "{measured}"
    );
}

#[test]
fn bytes_agree_with_the_servers_own_count() {
    let (mut sim, server, clients) = two_playing(1, link(20));
    let before = sim.server(server).stats().transport;
    sim.run_for(seconds(5.0));
    let sent = sim.server(server).stats().transport.sent.bytes - before.sent.bytes;
    let measured: f64 = clients
        .map(|client| sim.measurements(client).down_bytes_per_second)
        .iter()
        .sum();
    assert!((measured * 5.0 / sent as f64 - 1.0).abs() < 0.03);
}

#[test]
fn a_step_that_differs_between_the_ends_is_named() {
    let mut sim = Simulation::new(1);
    let server = sim.add_server(server()).unwrap();
    let windy = ClientBuilder::direct(Railway { wind: 0.01 }, server.address());
    let client = sim.add_client(windy, link(50)).unwrap();
    sim.run_for(seconds(2.0));
    sim.reset_measurements();
    let next_tick = sim.server(server).world().tick().next();
    sim.run_for(seconds(1.0));
    let measured = sim.measurements(client);
    let first = measured.first_misprediction.unwrap();
    assert_eq!((first.tick, first.field.as_str()), (next_tick, "drift"));
    assert!(measured.mean_prediction_error > 0.01);
    assert_eq!(measured.corrections, measured.reconciles);
}

#[test]
fn a_silent_server_shows_as_frozen_frames() {
    let (mut sim, _, [client, _]) = two_playing(1, link(50));
    let mut silent = link(50);
    silent.blackout = true;
    sim.set_one_way(client, Direction::Down, silent).unwrap();
    sim.run_for(seconds(1.0));
    assert!((0.7..0.95).contains(&sim.measurements(client).frozen_share()));
}

#[test]
fn a_shove_shows_as_a_jump_on_screen() {
    let (mut sim, server, [client, _]) = two_playing(1, link(50));
    let cart = sim.client(client).controlled().next().unwrap();
    sim.server_mut(server)
        .world_mut()
        .entity_mut(cart)
        .unwrap()
        .drift = 3.0;
    sim.run_for(seconds(1.0));
    let measured = sim.measurements(client);
    assert_eq!((measured.snaps, measured.max_correction), (1, 3.0));
    assert!(measured.render_ratio > 2.0, "{measured}");
}

#[test]
fn the_report_is_one_file_in_which_text_stays_text() {
    let (mut sim, ..) = two_playing(1, link(50));
    let empty = sim.html_report("");
    sim.run_for(seconds(1.0));
    let page = sim.html_report("<script>");
    assert_eq!(page.matches("<svg").count(), 16);
    for unwanted in ["<script", "http", "NaN", "inf"] {
        assert!(!page.contains(unwanted), "{unwanted}");
        assert!(!empty.contains(unwanted), "{unwanted}");
    }
}
