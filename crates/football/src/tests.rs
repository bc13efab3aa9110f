//! The game on the simulator. The matches are short, so that an unoptimized build can play them.

use std::time::Duration;

use tickwire::client::{ConnectError, Reason};
use tickwire::prelude::*;
use tickwire::replay::{Recorder, Recording};
use tickwire::sim::{ClientId, ServerId, Simulation};

use crate::bot::Bot;
use crate::game::{Body, Football, Kind, PITCH, Phase, Ready, own_body};
use crate::measure::{Setup, percentile};
use crate::physics::Physics;
use crate::rules::{self, CRATES, GOALS_TO_WIN, Referee};

const SECOND: Duration = Duration::from_secs(1);
const GAME: Football = Football { shares: true };

/// A pitch without crates, and players who do only what the test has them do.
fn pitch(players: usize) -> (Simulation<Football>, ServerId, Vec<ClientId>) {
    let mut sim = Simulation::new(1);
    let server = sim.add_server(rules::server(GAME, 0)).unwrap();
    let join = |_| {
        let client = ClientBuilder::direct(GAME, server.address());
        let (client, mut physics) = (
            sim.add_client(client, Conditions::lan()).unwrap(),
            Physics::default(),
        );
        sim.set_late_script(client, move |_, client| physics.serve(client));
        client
    };
    let clients = (0..players).map(join).collect();
    sim.run_for(SECOND);
    (sim, server, clients)
}

fn find(world: &World<Football>, kind: Kind) -> NetId {
    world.entities().find(|(_, it)| it.kind == kind).unwrap().0
}

#[test]
fn a_match_starts_when_all_are_ready_and_ends_at_the_winning_goal() {
    let (mut sim, server, clients) = pitch(2);
    let shown = |sim: &Simulation<Football>| {
        let game = sim.client(clients[0]).global().unwrap();
        (game.phase, game.score)
    };
    for (client, phase) in clients.iter().zip([Phase::Lobby, Phase::Playing]) {
        sim.client_mut(*client).command(&Ready(true)).unwrap();
        sim.run_for(SECOND / 2);
        assert_eq!(shown(&sim).0, phase);
    }
    for goals in 1..=GOALS_TO_WIN {
        let world = sim.server_mut(server).world_mut();
        let shot = Body {
            velocity: [10.0, 0.0],
            ..Body::new(Kind::Ball, [PITCH[0] - 1.0, 2.0])
        };
        let ball = find(world, Kind::Ball);
        *world.teleport(ball).unwrap() = shot;
        sim.run_for(2 * SECOND);
        let phase = if goals < GOALS_TO_WIN {
            Phase::Playing
        } else {
            Phase::Lobby
        };
        assert_eq!(shown(&sim), (phase, [goals, 0]));
    }
}

#[test]
fn the_teams_are_even_and_a_ninth_player_is_refused() {
    let (mut sim, server, clients) = pitch(9);
    let sides = sim
        .server(server)
        .world()
        .entities()
        .filter_map(|(_, it)| it.side());
    let forwards: Vec<_> = sides.map(|side| side.forward()).collect();
    assert_eq!((forwards.len(), forwards.iter().sum::<f32>()), (8, 0.0));
    let is_refusal = |event: &Event<Football>| {
        matches!(event, Event::ConnectFailed(ConnectError::Refused { error, .. })
            if *error == Reason::Custom("match_full".into()))
    };
    let events = clients
        .iter()
        .flat_map(|it| std::iter::from_fn(|| sim.client_mut(*it).poll_event()).collect::<Vec<_>>());
    assert_eq!(events.filter(is_refusal).count(), 1);
}

#[test]
fn the_platform_carries_a_player_who_is_drawn_still_on_it() {
    let (mut sim, server, clients) = pitch(1);
    let own = sim.client(clients[0]).controlled().next().unwrap();
    let world = sim.server_mut(server).world_mut();
    let platform = find(world, Kind::Platform);
    world.teleport(own).unwrap().position = world
        .entity(platform)
        .unwrap()
        .position
        .map(|axis| axis + 1.0);
    let mut places = Vec::new();
    for _ in 0..2 {
        sim.run_for(2 * SECOND);
        let client = sim.client(clients[0]);
        let y = own_body(client).unwrap().position[1];
        places.push((y, y - client.entity(platform).unwrap().position[1]));
    }
    assert!(
        places[1].0 - places[0].0 > 3.0 && (places[1].1 - places[0].1).abs() < 0.01,
        "{places:?}"
    );
}

#[test]
fn a_player_alone_is_not_corrected_visibly() {
    let outcome = Setup::standard(20 * SECOND, 1).alone().play().unwrap();
    assert!(outcome.goals > 0 && !outcome.touch_ticks.is_empty());
    assert!(percentile(&outcome.corrections, 0.99).unwrap() < 0.01);
}

#[test]
fn a_shared_ball_reacts_at_once_and_spares_most_corrections() {
    let setup = Setup {
        players: 2,
        ..Setup::standard(30 * SECOND, 1)
    };
    let [shared, control] = [setup, setup.control()].map(|setup| setup.play().unwrap());
    assert!(percentile(&shared.touch_ticks, 0.5).unwrap() <= 2.0);
    assert!(percentile(&control.touch_ticks, 0.5).unwrap() > 6.0);
    assert!(shared.large_corrections() * 4 < control.large_corrections());
    assert!(shared.down_bytes_per_client_s < 4000.0);
}

#[test]
fn a_recorded_match_runs_the_same_again_on_the_physics_engine() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut sim) = (folder.path().join("match.twr"), Simulation::new(1));
    let server = rules::server(GAME, CRATES).record(Recorder::to_file(&path).unwrap());
    let server = sim.add_server(server).unwrap();
    for _ in 0..2 {
        let client = ClientBuilder::direct(GAME, server.address());
        let client = sim.add_client(client, Conditions::wifi()).unwrap();
        let (mut bot, mut physics) = (Bot::default(), Physics::default());
        sim.set_script(client, move |time, client| bot.play(time, client));
        sim.set_late_script(client, move |_, client| physics.serve(client));
    }
    let has_goal =
        |sim: &mut Simulation<Football>| sim.server(server).world().global().score != [0, 0];
    assert!(sim.run_until(60 * SECOND, has_goal));
    sim.run_for(2 * SECOND);
    let played = sim.server(server).world().tick().0;
    drop(sim);

    let mut recording = Recording::open(&path).unwrap();
    let verdict = recording.verify(GAME, Referee::new(CRATES)).unwrap();
    assert!(
        verdict.is_identical() && verdict.ticks == played,
        "{verdict}"
    );
    println!("{verdict}");
}
