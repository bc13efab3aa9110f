//! The built-in game in the simulator: one client plays, and a second watches it.

use std::sync::Arc;
use std::time::Duration;

use clap::ValueEnum;
use tickwire::client::{Client, ClientBuilder, ClientConfig, Protocol, State};
use tickwire::rpg::{Actor, Input, Map, Rpg, RpgAdapter, RpgConfig, RpgRules, Wander};
use tickwire::server::ServerBuilder;
use tickwire::sim::{ClientId, Conditions, Frames, Measurements, Simulation};

/// How far a player walks in one tick.
pub(super) const STEP: f64 = Actor::DEFAULT_SPEED as f64 / 60.0;
pub(super) const WARM_UP: Duration = Duration::from_secs(3);
/// A real server's loop runs a little slow, which keeps ticks from locking to frames.
const SERVER_CLOCK: f64 = 59.6 / 60.0;
const CIRCLE_RADIUS: f64 = 6.0;
const JOIN_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Scenario {
    /// Runs round a circle of radius 6
    Circle,
    /// Runs for a second, then stands for a second
    StartStop,
    /// Wanders and jumps among walls, steps and slopes
    Obstacles,
}

#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub(super) scenario: Scenario,
    pub(super) client: ClientConfig,
    pub(super) link: Conditions,
    pub(super) clients: u8,
    pub(super) fps: u32,
    pub(super) seed: u64,
}

pub(super) struct Run {
    pub(super) sim: Simulation<Rpg>,
    pub(super) player: ClientId,
    watcher: ClientId,
}

impl Scenario {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Circle => "circle",
            Self::StartStop => "start-stop",
            Self::Obstacles => "obstacles",
        }
    }

    fn map(self) -> Map {
        match self {
            Self::Obstacles => Map::obstacles(),
            Self::Circle | Self::StartStop => Map::default(),
        }
    }

    fn script(self, seed: u64, start: Duration) -> impl FnMut(Duration, &mut Client<Rpg>) {
        // A radius wider than the yard keeps the walk running into its walls.
        let mut wander = Wander::new(seed, [0.0; 2], 14.0);
        let mut previous = start;
        move |now, client| {
            let frame = now - std::mem::replace(&mut previous, now);
            let time = (now - start).as_secs_f64();
            let input = match self {
                Self::Circle => {
                    let angle = time * f64::from(Actor::DEFAULT_SPEED) / CIRCLE_RADIUS;
                    Input::walk([libm::cos(angle) as f32, libm::sin(angle) as f32])
                }
                Self::StartStop => Input::walk([if time % 2.0 < 1.0 { 1.0 } else { 0.0 }, 0.0]),
                Self::Obstacles => {
                    let own = client.controlled().next().and_then(|id| client.entity(id));
                    wander.input(
                        own.map_or([0.0; 3], |own| own.position()),
                        frame.as_secs_f32(),
                    )
                }
            };
            client.set_input(input);
            while client.poll_event().is_some() {}
        }
    }
}

impl Plan {
    pub(super) fn new(scenario: Scenario, lane: bool) -> Self {
        let mut client = ClientConfig::default();
        if !lane {
            client.protocol = Protocol::ClassicSealed;
        }
        Self {
            scenario,
            client,
            link: Conditions::from_round_trip(
                Duration::from_millis(20),
                Duration::from_millis(4),
                0.0,
            ),
            clients: 2,
            fps: 144,
            seed: 1,
        }
    }

    pub(super) fn mode(&self) -> &'static str {
        if self.client.protocol == Protocol::Lane {
            "lane"
        } else {
            "classic"
        }
    }

    /// Runs until every client has joined, and sets the players off.
    pub(super) fn start(&self) -> anyhow::Result<Run> {
        let game = Arc::new(Rpg::new(self.scenario.map()));
        let adapter = Arc::new(RpgAdapter::new(game.clone()));
        let mut rules = RpgConfig::default();
        rules.mobs = 0;
        let server = ServerBuilder::new(game.clone(), RpgRules::new(rules))
            .classic(adapter.clone())
            .configure(|config| {
                config.world = Rpg::world_config();
                // The watcher stands still, and must see the whole run.
                config.world.interest_radius = 1000.0;
            });

        let mut sim = Simulation::new(self.seed);
        let server = sim.add_server(server)?;
        sim.set_server_clock(server, SERVER_CLOCK)?;
        let mut add_client = || {
            let builder = ClientBuilder::direct(game.clone(), server.address());
            let builder = builder.config(self.client.clone()).classic(adapter.clone());
            let client = sim.add_client(builder, self.link)?;
            sim.set_frames(client, Frames::per_second(self.fps))
                .map(|()| client)
        };
        let (player, watcher) = (add_client()?, add_client()?);
        for _ in 2..self.clients {
            add_client()?;
        }
        let joined = sim.run_until(JOIN_LIMIT, |sim| {
            sim.clients()
                .all(|client| sim.client(client).state() == State::InWorld)
        });
        anyhow::ensure!(joined, "the clients could not join over this link");
        for (client, number) in sim.clients().filter(|&client| client != watcher).zip(0..) {
            let seed = self.seed.wrapping_add(number);
            sim.set_script(client, self.scenario.script(seed, sim.now()));
        }
        Ok(Run {
            sim,
            player,
            watcher,
        })
    }
}

impl Run {
    pub(super) fn warm_up(&mut self) {
        self.sim.run_for(WARM_UP);
        self.sim.reset_measurements();
    }

    /// The player's figures, with the watcher's for how the player looks to others.
    pub(super) fn measurements(&self) -> Measurements {
        let (mut own, seen) = (
            self.sim.measurements(self.player),
            self.sim.measurements(self.watcher),
        );
        own.moving_frames = seen.moving_frames;
        own.frozen_frames = seen.frozen_frames;
        own.p99_interpolation_error = seen.p99_interpolation_error;
        own.mean_render_delay = seen.mean_render_delay;
        own
    }
}
