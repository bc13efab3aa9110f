//! Measuring one client against the truth.
//!
//! Each frame's newest prediction is queued until the server has run that tick, and is then compared
//! with the server's state. What is drawn of other entities is compared with where they were at
//! render time. A meter only reads, so measuring never changes a run.

use std::collections::VecDeque;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tickwire_client::Client;
use tickwire_delta::{Delta, View};
use tickwire_game::internal::attachment::in_world;
use tickwire_game::{Game, NetId, Tick};
use tickwire_predict::{InputStats, Scene, SceneStats};
use tickwire_replica::World;

use super::ids::ServerIds;
use super::totals::{Capacity, Sample, Totals};
use super::truth::{Position, Truth, distance};
use super::{Measurements, Misprediction};

/// The time that one point of a plot covers.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(100);
/// Points kept: the last ten minutes.
const MAX_SAMPLES: usize = 6000;
/// Predictions that may wait for the server to reach their tick.
const MAX_PENDING: usize = 4096;

/// Measures one client.
pub(crate) struct Meter<G: Game> {
    totals: Totals,
    samples: VecDeque<Sample>,
    /// The point being gathered.
    sample: Sample,
    pending: VecDeque<Prediction<G::Entity>>,
    /// The rest is as of the previous frame.
    frame_time: Duration,
    tick: Option<Tick>,
    scene: SceneStats,
    drawn: FxHashMap<NetId, Seen>,
    spare: FxHashMap<NetId, Seen>,
    traffic: Traffic,
    ids: ServerIds,
}

/// A client that is in the world, and its server.
pub(crate) struct BothEnds<'a, G: Game> {
    pub(crate) client: &'a Client<G>,
    pub(crate) scene: &'a Scene<G>,
    pub(crate) world: &'a World<G>,
    pub(crate) truth: &'a Truth,
}

/// Running totals of a client's link and of its input queue on the server.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traffic {
    pub(crate) up_bytes: u64,
    pub(crate) down_bytes: u64,
    pub(crate) inputs: InputStats,
    pub(crate) capacity: [Capacity; 2],
}

struct Prediction<E> {
    id: NetId,
    tick: Tick,
    made_at: Duration,
    state: E,
}

#[derive(Clone, Copy)]
struct Seen {
    position: Position,
    moving: bool,
}

impl<G: Game> Meter<G> {
    pub(crate) fn new(now: Duration) -> Self {
        let mut meter = Self {
            totals: Totals::default(),
            samples: VecDeque::new(),
            sample: Sample::default(),
            pending: VecDeque::new(),
            frame_time: now,
            tick: None,
            scene: SceneStats::default(),
            drawn: FxHashMap::default(),
            spare: FxHashMap::default(),
            traffic: Traffic::default(),
            ids: ServerIds::default(),
        };
        meter.reset(now, Traffic::default());
        meter
    }

    pub(crate) fn reset(&mut self, now: Duration, traffic: Traffic) {
        self.totals = Totals {
            since: now,
            ..Totals::default()
        };
        self.samples.clear();
        self.sample.time = now;
        self.traffic = traffic;
    }

    /// Looks at what the client has just predicted and drawn.
    pub(crate) fn handle_frame(&mut self, now: Duration, ends: Option<BothEnds<'_, G>>) {
        let length = now - std::mem::replace(&mut self.frame_time, now);
        // Fewer frames than before means a new connection, with a new scene.
        let Some(ends) = ends.filter(|ends| ends.scene.stats().frames >= self.scene.frames) else {
            self.scene = SceneStats::default();
            self.ids = ServerIds::default();
            self.drawn.clear();
            self.pending.clear();
            return;
        };
        self.count_corrections(ends.scene.stats());
        self.note_predictions(now, &ends);
        self.judge_drawing(length, &ends);
        if let Some(render) = ends.scene.render_time() {
            self.sample.render_delay = ends.truth.age_of(render, now);
            self.totals.render_delay.add(self.sample.render_delay);
        }
    }

    /// Holds the predictions up to the tick that has just run against the truth.
    pub(crate) fn handle_tick(&mut self, now: Duration, world: &World<G>, truth: &Truth) {
        while self
            .pending
            .front()
            .is_some_and(|next| next.tick <= world.tick())
            && let Some(Prediction {
                id,
                tick,
                made_at,
                state,
            }) = self.pending.pop_front()
        {
            let totals = &mut self.totals;
            if tick == world.tick() {
                self.sample.input_delay = (now - made_at).as_secs_f64();
                totals.input_delay.add(self.sample.input_delay);
                if totals.counted.first_misprediction.is_none() {
                    let difference = world
                        .entity(id)
                        .and_then(|real| state.first_difference(real, View::Exact));
                    totals.counted.first_misprediction =
                        difference.map(|difference| Misprediction {
                            id,
                            tick,
                            field: difference.path().to_owned(),
                            detail: difference.to_string(),
                        });
                }
            }
            let position_on = |tick| truth.trail(id)?.on(tick);
            // A rider's error is that of its place on its parent.
            let parent = |id| world.entity(id).filter(|_| tick == world.tick());
            let predicted = in_world::<G>(&state, parent).and_then(|it| G::position(&it));
            if let Some((predicted, real)) = predicted.zip(position_on(tick)) {
                let error = distance(predicted, real);
                totals.prediction_error.add(error);
                self.sample.prediction_error = self.sample.prediction_error.max(error);
                let step = distance(position_on(tick - 1).unwrap_or(real), real);
                totals.true_speed = totals.true_speed.max(step * truth.hz());
            }
        }
    }

    pub(crate) fn is_sample_due(&self, now: Duration) -> bool {
        now >= self.sample.time + SAMPLE_INTERVAL
    }

    /// Closes a point of the plots.
    pub(crate) fn take_sample(&mut self, now: Duration, traffic: Traffic) {
        let before = std::mem::replace(&mut self.traffic, traffic);
        let (up, down) = (
            traffic.up_bytes - before.up_bytes,
            traffic.down_bytes - before.down_bytes,
        );
        let inputs = if traffic.inputs.used < before.inputs.used {
            traffic.inputs
        } else {
            traffic.inputs.since(&before.inputs)
        };
        self.totals.up_bytes += up;
        self.totals.down_bytes += down;
        self.totals.counted.late_inputs += inputs.late;
        self.totals
            .input_wait
            .add_many(inputs.used, inputs.wait_ticks_sum);

        let seconds = (now - self.sample.time).as_secs_f64();
        if self.samples.len() == MAX_SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(Sample {
            time: now,
            up_bytes_per_second: up as f64 / seconds,
            down_bytes_per_second: down as f64 / seconds,
            capacity: traffic.capacity,
            ..self.sample
        });
        self.sample = Sample {
            time: now,
            input_delay: self.sample.input_delay,
            ..Sample::default()
        };
    }

    pub(crate) fn samples(&self) -> &VecDeque<Sample> {
        &self.samples
    }

    pub(crate) fn measurements(&self, now: Duration) -> Measurements {
        self.totals.measurements(now, self.sample.time)
    }

    fn count_corrections(&mut self, stats: &SceneStats) {
        if stats.reconciles != self.scene.reconciles {
            let new = stats.since(&self.scene);
            self.totals
                .correction
                .add_many(new.reconciles, new.correction_sum);
            self.totals.counted.corrections += new.corrections;
            self.totals.counted.snaps += new.snaps;
            self.sample.correction = self.sample.correction.max(new.correction_sum);
            self.scene.clone_from(stats);
        }
    }

    fn note_predictions(&mut self, now: Duration, ends: &BothEnds<'_, G>) {
        let &BothEnds {
            client,
            scene,
            world,
            ..
        } = ends;
        let previous = std::mem::replace(&mut self.tick, scene.tick());
        let Some(tick) = self.tick.filter(|_| previous != self.tick) else {
            return;
        };
        if self.tick < previous {
            self.pending.retain(|prediction| prediction.tick < tick);
        }
        for id in scene.controlled() {
            if let Some(state) = scene
                .predicted(id)
                .filter(|_| self.pending.len() < MAX_PENDING)
                && let Some(id) = self.ids.find(id, client, world)
            {
                self.pending.push_back(Prediction {
                    id,
                    tick,
                    made_at: now,
                    state: state.clone(),
                });
            }
        }
    }

    fn judge_drawing(&mut self, frame: Duration, ends: &BothEnds<'_, G>) {
        let &BothEnds {
            client,
            scene,
            world,
            truth,
        } = ends;
        std::mem::swap(&mut self.drawn, &mut self.spare);
        self.drawn.clear();
        let followed = scene.controlled().next();
        for entity in scene.entities() {
            let (Some(id), Some(position)) = (entity.id.net_id(), G::position(&entity.state))
            else {
                continue;
            };
            let before = self.spare.get(&id);
            let trail = self
                .ids
                .find(id, client, world)
                .and_then(|id| truth.trail(id));
            let real = trail
                .zip(scene.render_time())
                .and_then(|(trail, time)| trail.moving_at(time));
            let moving = real.is_some();
            self.drawn.insert(id, Seen { position, moving });
            let Some(before) = before else {
                continue;
            };
            if entity.controlled {
                let speed = distance(before.position, position) / frame.as_secs_f64();
                self.totals.drawn_speed = self.totals.drawn_speed.max(speed);
                self.sample.drawn_speed = self.sample.drawn_speed.max(speed);
                if followed == Some(id) {
                    self.sample.positions =
                        Some(position).zip(trail.and_then(|trail| trail.on(truth.tick())));
                }
            } else if let Some(real) =
                real.filter(|_| before.moving && scene.predicted(id).is_none())
            {
                let error = distance(position, real);
                self.totals.counted.moving_frames += 1;
                self.totals.counted.frozen_frames += u64::from(position == before.position);
                self.totals.interpolation_error.add(error);
                self.sample.interpolation_error = self.sample.interpolation_error.max(error);
            }
        }
    }
}
