//! What a rollback costs tickwire, beside what it costs the physics engine.
//!
//! It times the frames of a real match that replay 12 ticks of 50 bodies. tickwire's part is every
//! poll and answer: comparing, restoring, recording and smoothing. The engine's is rapier's steps
//! alone. The update before them, which takes in the snapshot and sends input whether or not there
//! is a rollback, is timed apart.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tickwire::game::Request;
use tickwire::prelude::*;

use super::{Setup, percentile};
use crate::bot::Bot;
use crate::game::Football;
use crate::physics::Physics;

const BODIES: usize = 50;
const TICKS: usize = 12;
const LENGTH: Duration = Duration::from_secs(15);

/// The medians of a frame, in microseconds.
pub(super) struct Cost {
    pub(super) count: usize,
    pub(super) update: Option<f64>,
    pub(super) tickwire: Option<f64>,
    pub(super) physics: Option<f64>,
}

pub(super) fn measure(setup: Setup) -> Result<Cost> {
    let setup = Setup {
        // The ball and the platform are the other two.
        crates: BODIES - setup.players - 2,
        link: Conditions::from_round_trip(Duration::from_millis(150), Duration::ZERO, 0.0),
        input_delay: Duration::ZERO,
        ..setup
    };
    let began = Rc::new(Cell::new(Instant::now()));
    let times = Rc::<RefCell<[Vec<f64>; 3]>>::default();
    let (mut sim, _, clients) = setup.start(|| {
        let (mut physics, began, times) = (Physics::default(), began.clone(), times.clone());
        move |_, client: &mut Client<Football>| {
            let (mut in_game, mut replayed) = (Duration::ZERO, 0);
            physics.engine_time = Duration::ZERO;
            let updated = Instant::now();
            while let Some(mut request) = client.poll_request() {
                let started = Instant::now();
                physics.run(&mut request);
                if let Request::Step(step) = &request {
                    replayed += usize::from(step.is_replay && step.members.len() == BODIES);
                }
                in_game += started.elapsed();
                client.answer(request);
            }
            let spans = [
                updated - began.get(),
                updated.elapsed() - in_game,
                physics.engine_time,
            ];
            if replayed == TICKS {
                for (times, span) in times.borrow_mut().iter_mut().zip(spans) {
                    times.push(span.as_secs_f64() * 1e6);
                }
            }
        }
    })?;
    for (nth, client) in (0..).zip(clients) {
        // A rollback's length follows the round trip, and one of these gives the length wanted.
        let round_trip = Duration::from_millis(120 + 10 * nth);
        sim.set_conditions(
            client,
            Conditions::from_round_trip(round_trip, Duration::ZERO, 0.0),
        )?;
        let (mut bot, began) = (Bot::default(), began.clone());
        sim.set_script(client, move |time, client| {
            bot.play(time, client);
            began.set(Instant::now());
        });
    }
    times.take();
    sim.run_for(LENGTH);
    let [update, tickwire, physics] = times.take();
    Ok(Cost {
        count: physics.len(),
        update: percentile(&update, 0.5),
        tickwire: percentile(&tickwire, 0.5),
        physics: percentile(&physics, 0.5),
    })
}
