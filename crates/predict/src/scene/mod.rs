//! The scene, which ties together the clocks, the predictor and the interpolated world.
//!
//! What arrives is only recorded. The scene and the events that describe it change together, in
//! [`Scene::advance`], except that the client's own entities appear without waiting for a frame.

mod draw;
mod handover;
mod playback;
mod receive;
mod requests;
mod riders;

pub use receive::Unpolled;

use std::sync::Arc;
use std::time::Duration;

use derive_where::derive_where;
use tickwire_game::{Game, InputTiming, NetId, StampedInput, StepOutput, Tick, TickRate, TickTime};
use web_time::Instant;

use self::handover::Waiting;
use self::requests::OpenFrame;
use self::riders::Riders;
use crate::blend::Blends;
use crate::clock::Clocks;
use crate::delay::Delay;
use crate::event_queue::SceneEvents;
use crate::moment::{Moment, Times};
use crate::pace::GameTime;
use crate::predictor::Predictor;
use crate::remote::RemoteWorld;
use crate::timeline::Timeline;
use crate::{DroppedPress, SceneConfig, SceneEvent, SceneStats};

/// A client's view of a game: its own entities and the rest of its set predicted, and all others interpolated.
///
/// Each frame, hand it what arrived and the player's input, call [`Self::advance`], send what
/// [`Self::poll_input`] gives, and draw [`Self::entities`]. It reads no clock and owns no socket.
/// One scene serves one connection: make a new one after reconnecting.
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct Scene<G: Game> {
    game: Arc<G>,
    config: SceneConfig,
    advertised_rate: Option<TickRate>,
    round_trip: Duration,
    /// The instant that local times count from.
    epoch: Option<Instant>,
    game_time: GameTime,
    /// Started by the first snapshot.
    clocks: Option<Clocks>,
    times: Times,
    newest_snapshot: Option<Tick>,
    /// The snapshot before that one.
    previous_snapshot: Tick,
    remote: RemoteWorld<G>,
    timeline: Timeline<G>,
    predictor: Predictor<G>,
    delay: Delay,
    open_frame: Option<OpenFrame>,
    blends: Blends<G>,
    riders: Riders<G::Entity>,
    waiting: Vec<(NetId, Waiting<G::Entity>)>,
    /// Empty between updates.
    newcomers: Vec<NetId>,
    output: StepOutput<G>,
    pub(crate) events: SceneEvents<G>,
    stats: SceneStats,
}

impl<G: Game> Scene<G> {
    /// An empty scene. If the server did not advertise its `rate`, it is estimated.
    pub fn new(
        game: Arc<G>,
        timing: InputTiming,
        rate: Option<TickRate>,
        config: SceneConfig,
    ) -> Self {
        Self {
            game,
            config,
            advertised_rate: rate,
            round_trip: Duration::ZERO,
            epoch: None,
            game_time: GameTime::new(),
            clocks: None,
            times: Times {
                rate: rate.unwrap_or_default(),
                ..Times::default()
            },
            newest_snapshot: None,
            previous_snapshot: Tick(0),
            remote: RemoteWorld::default(),
            timeline: Timeline::default(),
            predictor: Predictor::new(crate::timing::choose(timing)),
            delay: Delay::default(),
            open_frame: None,
            blends: Blends::default(),
            riders: Riders::default(),
            waiting: Vec::new(),
            newcomers: Vec::new(),
            output: StepOutput::default(),
            events: SceneEvents::<G>::default(),
            stats: SceneStats::default(),
        }
    }

    /// Has `overlay` copy a received state (its second argument) into the prediction for the same
    /// tick (its first), for a protocol that leaves some predicted fields out. Without one, the
    /// received state replaces the prediction whole.
    pub fn set_overlay(
        &mut self,
        overlay: impl Fn(&mut G::Entity, &G::Entity) + Send + Sync + 'static,
    ) {
        self.predictor.set.overlay = Some(Box::new(overlay));
    }

    /// Gives the round-trip time, which sets the predicted clock until the server has said when
    /// inputs really arrive.
    pub fn set_round_trip(&mut self, round_trip: Duration) {
        self.round_trip = round_trip;
    }

    /// Sets what the player is doing, until the next call. Each press acts on exactly one tick,
    /// and a `bool` that changes and changes back between two ticks is still seen by one.
    pub fn set_input(&mut self, input: G::Input) {
        let view = self.render_time();
        self.predictor.latch.set(input, view, &mut self.stats);
    }

    /// Moves on to the frame at `now`: runs the ticks that are due, reconciles with what has
    /// arrived, and moves render time. Other entities are interpolated only when asked for, so a
    /// client that draws nothing pays nothing for them.
    pub fn advance(&mut self, now: Instant) {
        self.abandon_requests();
        let view = self.render_time();
        let before = self.times.render;
        let local = self.local_time(now);
        let speed = self.game_time.speed();
        self.predictor.latch.expire(local, speed, &mut self.stats);
        let now = self.game_time.at(local).max(self.times.now);
        let Some(clocks) = &mut self.clocks else {
            return;
        };
        let round_trip = self.round_trip.as_secs_f64();
        let timing = &*self.predictor.timing;
        let jumped = clocks.advance(
            now,
            (speed, round_trip),
            timing,
            &self.config,
            &mut self.stats,
        );
        // The set stays ahead of the snapshots, so that each can be compared when it comes.
        let most = if timing.honours_stamps() {
            self.stats.lead_ticks - 1.0
        } else {
            0.0
        };
        let delay = (self.config.input_delay).ticks(self.round_trip, clocks.tick_rate(), speed);
        let predicted = self
            .delay
            .follow(clocks.predicted(), jumped, delay.min(most));
        self.stats.input_delay_ticks = self.delay.ticks;
        self.times = Times {
            now,
            predicted,
            render: clocks.render(),
            rate: clocks.tick_rate(),
            speed,
        };
        let moment = Moment {
            times: self.times,
            config: &self.config,
        };
        self.timeline
            .release(Some(moment), &mut self.remote, &mut self.events);
        self.predict(|predictor, frame| predictor.advance(jumped, view, frame));
        self.open_frame = Some(OpenFrame { before });
        if !G::EXTERNAL_SIMULATION {
            self.serve_requests();
        }
        self.predictor.release_inputs();
    }

    /// Moves the scene on from render time `before`, once the set has been stepped.
    fn finish_frame(&mut self, before: Option<TickTime>) {
        let moment = Moment {
            times: self.times,
            config: &self.config,
        };
        let passed = self.times.render.zip(before);
        let ticks = passed.map_or(0.0, |(render, before)| render.since(before));
        let scene = (&mut self.remote, &mut self.events);
        (self.predictor).advance_spawns(ticks, self.newest_snapshot, scene, moment);
        self.advance_blends(ticks);
        self.advance_riders(before, ticks);
    }

    /// The next input to send. Drain these after [`Self::advance`] and send them at once: the
    /// scene does the batching, and steers its clock by when they arrive.
    ///
    /// Under [`InputTiming::Stamped`] there is one for each tick, except across a jump of the
    /// clock, which may go either way. Under [`InputTiming::OnArrival`] stamps always rise.
    pub fn poll_input(&mut self) -> Option<StampedInput<G::Input>> {
        self.predictor.outbox.pop()
    }

    /// The next thing that happened.
    pub fn poll_event(&mut self) -> Option<SceneEvent<G::Event>> {
        self.events.pop()
    }

    /// The next press that is never going to act: it reached the server over 1.5 s late, or found no
    /// tick here. Under [`InputTiming::OnArrival`] the server does not tell of any.
    pub fn poll_dropped_press(&mut self) -> Option<DroppedPress<G::Input>> {
        self.predictor.latch.dropped.pop_front()
    }

    /// The speed of the server's world, as it has stated it: 1 is normal, and 0 a pause.
    pub fn speed(&self) -> f32 {
        self.game_time.speed() as f32
    }

    /// Running totals and the state of the clocks.
    pub fn stats(&self) -> &SceneStats {
        &self.stats
    }

    /// The settings, to change them in play.
    pub fn config_mut(&mut self) -> &mut SceneConfig {
        &mut self.config
    }

    fn local_time(&mut self, instant: Instant) -> f64 {
        let epoch = *self.epoch.get_or_insert(instant);
        match instant.checked_duration_since(epoch) {
            Some(after) => after.as_secs_f64(),
            None => -epoch.duration_since(instant).as_secs_f64(),
        }
    }
}
