//! The smallest game, with no window.

#[path = "../dots/game.rs"]
mod game;

use std::time::Duration;

use bevy::prelude::*;
use tickwire_bevy::prelude::*;
use tickwire_bevy::sim::Network;

use self::game::Walk;

const SECONDS: u64 = 30;

struct Figures {
    corrections: u64,
    /// The mean wait of an input at the server, in ticks.
    input_wait: f64,
    bytes_up: u64,
}

/// Plays a lone walker, at 100 ms with 2% loss. `way` is its input at each time.
fn walk(seed: u64, way: fn(f32) -> Vec2) -> Figures {
    let wander = move |time: Res<Time>, mut input: ResMut<FrameInput<Walk>>| {
        input.set(Walk(way(time.elapsed_secs())));
    };
    let mut net = Network::<Walk>::new(seed);
    let [server, client] = [(); 2].map(|()| {
        let mut app = App::new();
        app.add_plugins((MinimalPlugins, game::plugin))
            .add_systems(ReadInput, wander);
        net.add(app)
    });
    let address = net.serve(server, Serve::on("127.0.0.1:0"));
    let link = Conditions::from_round_trip(Duration::from_millis(100), Duration::ZERO, 0.02);
    net.connect(client, Connect::to(address).conditions(link));
    let server = net.server_id(server).unwrap();
    let [(settled, early), (last, inputs)] = [3, SECONDS].map(|seconds| {
        net.run_for(Duration::from_secs(seconds));
        let inputs = net.simulation().server(server).stats().inputs;
        let connection = net[client].world().resource::<Connection>();
        (connection.stats.clone().unwrap(), inputs)
    });
    let (stats, inputs) = (last.scene.since(&settled.scene), inputs.since(&early));
    assert!(stats.reconciles > 14 * SECONDS);
    assert_eq!(stats.rollbacks, stats.corrections);

    let world = net[client].world_mut();
    let mut mine = world.query_filtered::<&Transform, With<Controlled>>();
    assert_ne!(mine.single(world).unwrap().translation, Vec3::ZERO);
    Figures {
        corrections: stats.corrections,
        input_wait: inputs.wait_ticks_sum / inputs.used as f64,
        bytes_up: last.link.sent.bytes - settled.link.sent.bytes,
    }
}

/// Other arrow keys three times a second.
fn keys(time: f32) -> Vec2 {
    Vec2::from_angle((time * 3.0).floor() * 2.0).round()
}

/// A stick that is somewhere else on every tick, so that each late input shows.
fn stick(time: f32) -> Vec2 {
    Vec2::from_angle(time)
}

#[test]
fn a_lone_walker_is_not_corrected_at_100_ms_with_2_percent_loss() {
    assert_eq!(walk(1, keys).corrections, 0);
}

#[test]
#[ignore = "it prints the figures"]
fn figures_of_a_lone_walker() {
    for (name, way) in [("keys", keys as fn(_) -> _), ("stick", stick)] {
        let runs = Vec::from_iter((1..=20).map(|seed| walk(seed, way)));
        let counts = Vec::from_iter(runs.iter().map(|it| it.corrections));
        let mean = |of: fn(&Figures) -> f64| runs.iter().map(of).sum::<f64>() / runs.len() as f64;
        let wait = mean(|it| it.input_wait);
        let up = mean(|it| it.bytes_up as f64) / SECONDS as f64;
        println!("{name}: {counts:?} corrections in {SECONDS} s");
        println!("{name}: inputs wait {wait:.2} ticks at the server, and {up:.0} B/s go up");
    }
}

#[test]
fn it_takes_at_most_80_lines_and_the_guide_shows_them_all() {
    let files = [
        include_str!("../dots/game.rs"),
        include_str!("../dots/main.rs"),
    ];
    assert!(files.concat().lines().count() <= 80);
    let guide = include_str!("../../README.md");
    assert!(files.iter().all(|file| guide.contains(file)));
}
