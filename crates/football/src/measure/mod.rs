//! Matches between bots on the simulator, and the figures that they give.

mod rollback;
mod touch;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tickwire::predict::{InputDelay, SceneStats};
use tickwire::prelude::*;
use tickwire::sim::{ClientId, ServerId, Simulation};

use self::touch::Touches;
use crate::bot::Bot;
use crate::game::{Football, Phase};
use crate::physics::Physics;
use crate::rules::{self, CRATES};

/// A correction of the player's own body that is longer than this, in metres, is large.
const LARGE: f64 = 0.1;
const WARM_UP: Duration = Duration::from_secs(3);
const ROUND_TRIP: Duration = Duration::from_millis(100);

/// One simulated match.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Setup {
    pub(crate) game: Football,
    pub(crate) players: usize,
    pub(crate) crates: usize,
    pub(crate) link: Conditions,
    pub(crate) input_delay: Duration,
    pub(crate) length: Duration,
    pub(crate) seed: u64,
}

/// What its players saw, all taken together.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    /// For each snapshot, how far it moved the player's own body. Zeros are included.
    pub(crate) corrections: Vec<f64>,
    pub(crate) touch_ticks: Vec<f64>,
    pub(crate) down_bytes_per_client_s: f64,
    pub(crate) goals: usize,
}

impl Setup {
    /// Three against three at 100 ms, with 10 ms of jitter and 2% loss.
    pub(crate) fn standard(length: Duration, seed: u64) -> Self {
        Self {
            game: Football { shares: true },
            players: 6,
            crates: CRATES,
            link: Conditions::from_round_trip(ROUND_TRIP, Duration::from_millis(10), 0.02),
            input_delay: Duration::ZERO,
            length,
            seed,
        }
    }

    /// The same with only the player's own body predicted.
    pub(crate) fn control(self) -> Self {
        Self {
            game: Football { shares: false },
            ..self
        }
    }

    /// One player, on a link of the same length that has no jitter and loses nothing.
    pub(crate) fn alone(self) -> Self {
        let link = Conditions::from_round_trip(ROUND_TRIP, Duration::ZERO, 0.0);
        Self {
            players: 1,
            link,
            ..self
        }
    }

    /// A server and its bots, whose clocks have settled. `serve` makes what runs each one's requests.
    pub(crate) fn start<F: FnMut(Duration, &mut Client<Football>) + 'static>(
        self,
        mut serve: impl FnMut() -> F,
    ) -> Result<(Simulation<Football>, ServerId, Vec<ClientId>)> {
        let mut sim = Simulation::new(self.seed);
        let server = sim.add_server(rules::server(self.game, self.crates))?;
        let mut clients = Vec::new();
        for _ in 0..self.players {
            let client = ClientBuilder::direct(self.game, server.address())
                .configure(|config| config.scene.input_delay = InputDelay::Fixed(self.input_delay));
            let (client, mut bot) = (sim.add_client(client, self.link)?, Bot::default());
            sim.set_script(client, move |time, client| bot.play(time, client));
            sim.set_late_script(client, serve());
            clients.push(client);
        }
        sim.run_for(WARM_UP);
        Ok((sim, server, clients))
    }

    pub(crate) fn play(self) -> Result<Outcome> {
        let outcome = Rc::<RefCell<Outcome>>::default();
        let (mut sim, server, clients) = self.start(|| {
            let (mut physics, outcome) = (Physics::default(), outcome.clone());
            let (mut touches, mut before) = (Touches::default(), SceneStats::default());
            move |time, client: &mut Client<Football>| {
                physics.serve(client);
                let outcome = &mut *outcome.borrow_mut();
                outcome.touch_ticks.extend(touches.watch(time, client));
                if let Some(stats) = client.scene().map(|scene| scene.stats())
                    && stats.reconciles != before.reconciles
                {
                    outcome
                        .corrections
                        .push(stats.correction_sum - before.correction_sum);
                    before.clone_from(stats);
                }
            }
        })?;
        outcome.take();
        sim.reset_measurements();
        let (end, mut goals, mut had_scored) = (sim.now() + self.length, 0, false);
        while sim.now() < end {
            sim.run_for(Duration::from_secs(1));
            let has_scored = matches!(sim.server(server).world().global().phase, Phase::Scored(_));
            goals += usize::from(has_scored && !had_scored);
            had_scored = has_scored;
        }
        let bytes = clients
            .iter()
            .map(|it| sim.measurements(*it).down_bytes_per_second);
        let down_bytes_per_client_s = bytes.sum::<f64>() / self.players as f64;
        Ok(Outcome {
            down_bytes_per_client_s,
            goals,
            ..outcome.take()
        })
    }
}

impl Outcome {
    pub(crate) fn large_corrections(&self) -> usize {
        self.corrections.iter().filter(|it| **it > LARGE).count()
    }
}

/// The least of `values` that `share` of them do not exceed.
pub(crate) fn percentile(values: &[f64], share: f64) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = (sorted.len() as f64 * share).ceil() as usize;
    sorted.get(rank.saturating_sub(1)).copied()
}

/// Plays the match, its control, one player alone and the benchmark.
pub(crate) fn report(setup: Setup) -> Result<Value> {
    let play = |what: &str, setup: Setup| {
        eprintln!("{what}: {} simulated seconds", setup.length.as_secs());
        setup.play()
    };
    let shared = play("the match", setup)?;
    let control = play("the control", setup.control())?;
    let alone = play("one player alone", setup.alone())?;
    eprintln!("the rollback benchmark");
    let cost = rollback::measure(setup)?;
    Ok(json!({
        "seconds": setup.length.as_secs(),
        "seed": setup.seed,
        "goals": shared.goals,
        "touches": shared.touch_ticks.len(),
        "touch_ticks": percentile(&shared.touch_ticks, 0.5),
        "large_corrections": shared.large_corrections(),
        "down_bytes_per_client_s": shared.down_bytes_per_client_s,
        "control_goals": control.goals,
        "control_touch_ticks": percentile(&control.touch_ticks, 0.5),
        "control_large_corrections": control.large_corrections(),
        "control_down_bytes_per_client_s": control.down_bytes_per_client_s,
        "alone_touches": alone.touch_ticks.len(),
        "alone_p99_correction_m": percentile(&alone.corrections, 0.99),
        "rollbacks_timed": cost.count,
        "rollback_update_us": cost.update,
        "rollback_tickwire_us": cost.tickwire,
        "rollback_physics_us": cost.physics,
        "rollback_share": cost.tickwire.zip(cost.physics).map(|(own, physics)| own / physics),
    }))
}
