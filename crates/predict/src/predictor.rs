use tickwire_game::{
    Game, InputAck, InputTiming, NetId, SpawnKey, StampedInput, Tick, TickTime, TimedEvent,
};

use crate::body::{Body, Overlay, Replay};
use crate::clock::Clocks;
use crate::event_queue::SceneEvents;
use crate::input_log::{HOLD, InputLog};
use crate::latch::Latch;
use crate::moment::Moment;
use crate::outbox::{Cadence, InputChange, Outbox};
use crate::spawns::Spawns;
use crate::state::{distance, has_actions, same};
use crate::stepper::Stepper;
use crate::{SceneEvent, SceneStats};

/// A change of input is sharp if it alters a step by more than this share of the step's length.
const SHARP_CHANGE: f32 = 0.25;

/// Runs the client's ticks: chooses each one's input, steps what it controls, and reconciles.
pub(crate) struct Predictor<G: Game> {
    pub(crate) latch: Latch<G>,
    pub(crate) outbox: Outbox<G::Input>,
    pub(crate) spawns: Spawns<G>,
    pub(crate) overlay: Option<Overlay<G>>,
    /// The global state changed, so steps since the newest snapshot may have gone otherwise.
    pub(crate) world_changed: bool,
    timing: InputTiming,
    /// In order of id.
    bodies: Vec<Body<G>>,
    log: InputLog<G>,
    cadence: Cadence,
    tick: Option<Tick>,
    /// Added to stamps for a server that refuses them unless they rise, even if the clock goes back.
    stamp_bias: u64,
}

/// What the predictor works with during one frame.
pub(crate) struct Frame<'a, G: Game> {
    pub(crate) moment: Moment<'a>,
    /// The render time of the previous frame, which is what the player was looking at.
    pub(crate) view: Option<TickTime>,
    pub(crate) stepper: Stepper<'a, G>,
    pub(crate) clocks: &'a mut Clocks,
    pub(crate) events: &'a mut SceneEvents<G>,
    pub(crate) stats: &'a mut SceneStats,
}

impl<G: Game> Predictor<G> {
    pub(crate) fn new(timing: InputTiming) -> Self {
        Self {
            latch: Latch::new(),
            outbox: Outbox::new(),
            spawns: Spawns::new(),
            overlay: None,
            world_changed: false,
            timing,
            bodies: Vec::new(),
            log: InputLog::new(timing),
            cadence: Cadence::default(),
            tick: None,
            stamp_bias: 0,
        }
    }

    pub(crate) fn tick(&self) -> Option<Tick> {
        self.tick
    }

    pub(crate) fn bodies(&self) -> &[Body<G>] {
        &self.bodies
    }

    pub(crate) fn body(&self, id: NetId) -> Option<&Body<G>> {
        self.bodies.get(self.find(id).ok()?)
    }

    /// Notes that the server has sent a state of an entity that this client controls.
    pub(crate) fn control(&mut self, id: NetId, was_drawn: bool) {
        match self.find(id) {
            Ok(place) => self.bodies[place].has_news = true,
            Err(place) => self.bodies.insert(place, Body::new(id, was_drawn)),
        }
    }

    pub(crate) fn release(&mut self, id: NetId) -> Option<Body<G>> {
        Some(self.bodies.remove(self.find(id).ok()?))
    }

    /// Takes in an acknowledgement, and returns it with the client's own tick as its stamp.
    pub(crate) fn acknowledge(&mut self, ack: InputAck) -> InputAck {
        let ack = InputAck::new(ack.stamp - self.stamp_bias, ack.applied);
        self.log.acknowledge(ack);
        ack
    }

    /// Runs the ticks that the predicted clock has passed, then reconciles.
    pub(crate) fn advance(&mut self, clock_jumped: bool, frame: &mut Frame<'_, G>) {
        let due = frame.moment.times.predicted.tick();
        let longest_run = frame.stepper.rate.ticks_covering(HOLD);
        let mut tick = match self.tick {
            Some(tick) if !clock_jumped && due <= tick + longest_run => tick,
            _ => self.skip_to(due - 1, frame),
        };
        while tick < due {
            tick = tick.next();
            self.run_tick(tick, tick == due, frame);
        }
        self.tick = Some(tick);
        let world_changed = std::mem::take(&mut self.world_changed);
        self.reconcile(tick, world_changed, |body| body.has_news, frame);
        self.outbox.release(match self.timing {
            InputTiming::OnArrival => 1,
            _ => frame
                .moment
                .ticks(frame.moment.config.input_interval)
                .round() as usize,
        });
    }

    /// Goes to `tick` without making inputs for the ticks between, which would all be late.
    fn skip_to(&mut self, tick: Tick, frame: &mut Frame<'_, G>) -> Tick {
        if let Some(old) = self.tick {
            frame.stats.clock_jumps += 1;
            if tick < old {
                self.log.clear();
                if self.timing == InputTiming::OnArrival {
                    self.stamp_bias = self.stamp_bias.saturating_add(old.0 - tick.0);
                }
            }
        }
        self.reconcile(tick, true, |_| true, frame);
        tick
    }

    fn reconcile(
        &mut self,
        until: Tick,
        always: bool,
        wanted: fn(&Body<G>) -> bool,
        frame: &mut Frame<'_, G>,
    ) {
        let replay = Replay {
            until,
            always,
            inputs: &self.log,
            overlay: self.overlay.as_ref(),
            moment: frame.moment,
        };
        for body in self.bodies.iter_mut().filter(|body| wanted(body)) {
            // A state from ahead of the predicted clock waits until it has been predicted.
            if let Some(track) = frame.stepper.world.get(body.id)
                && (always || track.newest().tick <= until || body.predicted().is_none())
            {
                body.reconcile(track, &replay, &mut frame.stepper, frame.stats);
            }
        }
    }

    fn run_tick(&mut self, tick: Tick, last_of_frame: bool, frame: &mut Frame<'_, G>) {
        let (mut input, send) = self.choose_input(tick, last_of_frame, frame);
        let spawned = self.step_bodies(&input, frame);
        self.spawns.step(tick, &mut frame.stepper);
        if spawned && self.timing == InputTiming::OnArrival {
            input.spawn_key = SpawnKey::for_step(tick, 0);
        }
        if send || spawned {
            self.log
                .push(input.clone(), frame.moment.config.max_replay_ticks.into());
            frame.clocks.handle_sent(frame.moment.times.now, tick);
            input.tick = tick + self.stamp_bias;
            self.outbox.push(input, frame.stats);
        }
    }

    /// The input that the server will use on `tick`, and whether it has to be told.
    fn choose_input(
        &mut self,
        tick: Tick,
        last_of_frame: bool,
        frame: &mut Frame<'_, G>,
    ) -> (StampedInput<G::Input>, bool) {
        if self.timing == InputTiming::OnArrival {
            let held = self.log.held_at(tick, frame.stepper.rate);
            let interval = frame.moment.config.classic_input_interval.as_secs_f64();
            // What leaves now cannot arrive in time for the earlier ticks of a long frame.
            let send = last_of_frame && {
                let change = self.change_from(&held, tick, &mut frame.stepper);
                self.cadence
                    .should_send(change, frame.moment.times.now, interval)
            };
            if !send {
                let mut input = StampedInput::new(tick, held);
                input.view_time = frame.view;
                return (input, false);
            }
        }
        (self.latch.take(tick, frame.view, frame.stats), true)
    }

    fn change_from(
        &self,
        held: &G::Input,
        tick: Tick,
        stepper: &mut Stepper<'_, G>,
    ) -> InputChange {
        let wanted = self.latch.peek();
        if same(&wanted, held) {
            return InputChange::None;
        }
        let mut feels_it = |body: &Body<G>| {
            body.predicted().is_some_and(|start| {
                let old = stepper.step(body.id, start, held, tick, true);
                let new = stepper.step(body.id, start, &wanted, tick, true);
                let length = distance::<G>(start, &old).max(distance::<G>(start, &new));
                distance::<G>(&old, &new) > SHARP_CHANGE * length
            })
        };
        if has_actions::<G>(&wanted) || self.bodies.iter().any(&mut feels_it) {
            InputChange::Sharp
        } else {
            InputChange::Gradual
        }
    }

    /// Steps every controlled entity. Returns whether any of them spawned something.
    fn step_bodies(&mut self, input: &StampedInput<G::Input>, frame: &mut Frame<'_, G>) -> bool {
        let Moment { times, config } = frame.moment;
        let mut spawned = 0;
        for body in &mut self.bodies {
            let Some(before) = body.predicted() else {
                continue;
            };
            let after = frame
                .stepper
                .step(body.id, before, &input.input, input.tick, false);
            body.push(after, config.max_replay_ticks);
            for effect in frame.stepper.output.effects.drain(..) {
                frame
                    .events
                    .notify(SceneEvent::Effect(TimedEvent::new(input.tick, effect)));
            }
            for state in frame.stepper.output.spawned.drain(..) {
                if let Some(key) =
                    SpawnKey::for_step(input.tick, spawned).filter(|_| config.prediction)
                {
                    self.spawns.add(key, state, times.now);
                    frame.events.notify(SceneEvent::SpawnPredicted(key));
                }
                spawned += 1;
            }
        }
        spawned > 0
    }

    fn find(&self, id: NetId) -> Result<usize, usize> {
        self.bodies.binary_search_by_key(&id, |body| body.id)
    }
}
