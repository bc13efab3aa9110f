//! Lag compensation, from a client's screen to the server's verdict.

use std::sync::Arc;
use std::time::Duration;

use tickwire::client::ClientBuilder;
use tickwire::rpg::content::AbilityId;
use tickwire::rpg::{Cast, Input, Rpg, RpgAdapter, RpgConfig, RpgRules};
use tickwire::server::ServerBuilder;
use tickwire::sim::{Conditions, Simulation};

use crate::support::{SECOND, classic_if};

/// A runner passes at arm's length, and a shooter 150 ms from the server fires at where it is drawn.
fn hits(lane: bool, max_rewind: Option<Duration>, seed: u64) -> bool {
    let game = Arc::new(Rpg::default());
    let adapter = Arc::new(RpgAdapter::new(game.clone()));
    let mut rules = RpgConfig::default();
    rules.mobs = 0;
    // Protocol 3's own cap, 200 ms, is less than this round trip and the render delay together.
    if !lane {
        rules.rewind_limit = Duration::from_millis(500);
    }
    let server = ServerBuilder::new(game.clone(), RpgRules::new(rules))
        .classic(adapter.clone())
        .configure(|config| config.max_rewind = max_rewind.unwrap_or(config.max_rewind));
    let mut sim = Simulation::new(seed);
    let server = sim.add_server(server).unwrap();
    let [shooter, runner] = [150, 0].map(|round_trip| {
        let builder = ClientBuilder::direct(game.clone(), server.address())
            .classic(adapter.clone())
            .configure(classic_if(!lane));
        let link = Conditions::from_round_trip(
            Duration::from_millis(round_trip),
            Duration::from_millis(5),
            0.0,
        );
        sim.add_client(builder, link).unwrap()
    });
    sim.run_for(4 * SECOND);

    let user = &sim.client(runner).join_info().unwrap().user_id;
    let player = sim.server(server).player_of(user).unwrap();
    let target = sim
        .server(server)
        .world()
        .player(player)
        .unwrap()
        .controlled()[0];
    let start = sim.server_mut(server).world_mut().teleport(target).unwrap();
    start.actor_mut().unwrap().position = [0.9, -10.0, 0.0];
    sim.client_mut(runner).set_input(Input::walk([0.0, 1.0]));
    sim.run_for(SECOND);

    let seen = |sim: &Simulation<Rpg>| {
        let other = sim
            .client(shooter)
            .entities()
            .find(|entity| !entity.controlled);
        other.unwrap().state.position()
    };
    assert!(sim.run_until(3 * SECOND, |sim| seen(sim)[1] >= 0.0));
    let cast = Some(Cast {
        ability: AbilityId::FROST_BOLT,
        target: None,
        aim: seen(&sim),
    });
    sim.client_mut(shooter).set_input(Input {
        cast: cast.into(),
        ..Input::default()
    });
    sim.run_for(SECOND);

    let world = sim.server(server).world();
    let target = world
        .entity(target)
        .and_then(|entity| entity.actor())
        .unwrap();
    target.hp < target.max_hp
}

#[test]
fn a_shot_at_what_a_distant_client_sees_hits_and_misses_without_rewind() {
    for (lane, seed) in [(true, 1), (true, 2), (false, 1), (false, 2)] {
        assert!(hits(lane, None, seed), "lane {lane}, seed {seed}");
        assert!(
            !hits(lane, Some(Duration::ZERO), seed),
            "lane {lane}, seed {seed}"
        );
    }
}
