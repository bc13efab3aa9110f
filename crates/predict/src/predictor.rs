//! Client-side prediction with server reconciliation.
//!
//! The client runs `Game::step` on its own inputs without waiting for the server. When the server's
//! state of some tick arrives and differs from what was predicted for it, the client takes that
//! state and replays the inputs since. See Yahn Bernier, "Latency Compensating Methods in
//! Client/Server In-game Protocol Design and Optimization", GDC 2001.
//!
//! What must stay true: a tick is predicted with exactly the input that the server will run, and
//! its effects and spawns are reported on its first run only, never on a replay.

use tickwire_game::internal::InputAck;
use tickwire_game::{Game, NetId, StampedInput, Tick, TickTime, TimedEvent};

use crate::clock::Clocks;
use crate::event_queue::SceneEvents;
use crate::hold::{HOLD, LONGEST_FRAME};
use crate::input_log::InputLog;
use crate::latch::Latch;
use crate::moment::Moment;
use crate::outbox::Outbox;
use crate::predicted::{Overlay, Predicted, Replay};
use crate::presses::PressRun;
use crate::remote::RemoteWorld;
use crate::spawns::{Firing, Spawns};
use crate::state::{distance, flips_a_bool, has_actions, same};
use crate::stepper::Stepper;
use crate::timing::{InputChange, Timing};
use crate::{InputReport, SceneEvent, SceneStats};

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
    pub(crate) timing: Box<dyn Timing>,
    /// In order of id.
    entities: Vec<Predicted<G>>,
    log: InputLog<G>,
    tick: Option<Tick>,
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
    pub(crate) fn new(timing: Box<dyn Timing>) -> Self {
        Self {
            latch: Latch::default(),
            outbox: Outbox::default(),
            spawns: Spawns::default(),
            overlay: None,
            world_changed: false,
            timing,
            entities: Vec::new(),
            log: InputLog::default(),
            tick: None,
        }
    }

    pub(crate) fn tick(&self) -> Option<Tick> {
        self.tick
    }

    pub(crate) fn entities(&self) -> &[Predicted<G>] {
        &self.entities
    }

    pub(crate) fn entity(&self, id: NetId) -> Option<&Predicted<G>> {
        self.entities.get(self.find(id).ok()?)
    }

    /// Notes that the server has sent a state of an entity that this client controls.
    pub(crate) fn control(&mut self, id: NetId) {
        match self.find(id) {
            Ok(index) => self.entities[index].unreconciled = true,
            Err(index) => self.entities.insert(index, Predicted::new(id)),
        }
    }

    pub(crate) fn release(&mut self, id: NetId) {
        self.entities.retain(|entity| entity.id != id);
    }

    /// Lets a frame of `ticks` pass for the predicted spawns. `snapshot` is the newest.
    pub(crate) fn advance_spawns(
        &mut self,
        ticks: f64,
        snapshot: Option<Tick>,
        scene: (&mut RemoteWorld<G>, &mut SceneEvents<G>),
        moment: Moment<'_>,
    ) {
        let answered = |stamp| snapshot.filter(|snapshot| self.log.is_settled(stamp, *snapshot));
        self.spawns.advance(ticks, answered, scene, moment);
    }

    /// Takes in an acknowledgement, and returns it with the client's own tick as its stamp.
    pub(crate) fn acknowledge(&mut self, ack: InputAck) -> InputAck {
        let ack = InputAck::new(ack.stamp - self.timing.stamp_bias(), ack.applied);
        self.log.acknowledge(ack);
        ack
    }

    pub(crate) fn handle_report(&mut self, report: InputReport, snapshot: Tick) {
        if let Some(now) = self.tick {
            self.log.handle_report(report, snapshot, now);
        }
    }

    pub(crate) fn drop_presses(&mut self, run: PressRun, stats: &mut SceneStats) {
        (self.log).drop_presses(run, |press| self.latch.note_dropped(press, stats));
    }

    /// Runs the ticks that the predicted clock has passed, then reconciles.
    pub(crate) fn advance(&mut self, clock_jumped: bool, frame: &mut Frame<'_, G>) {
        let due = frame.moment.times.predicted.tick();
        let longest_run = frame.moment.limit(HOLD);
        let mut batch = self.timing.batch(frame.moment);
        let mut tick = match self.tick {
            Some(tick) if !clock_jumped && due <= tick + longest_run => tick,
            Some(tick) if !clock_jumped && due <= tick + frame.moment.limit(LONGEST_FRAME) => {
                // The next frame may be as long, so nothing is left waiting for it.
                batch = 1;
                self.hold_until(tick, due - self.latch.waiting().max(1), frame)
            }
            _ => self.skip_to(due - 1, frame),
        };
        while tick < due {
            tick = tick.next();
            self.run_tick(tick, tick == due, frame);
        }
        self.tick = Some(tick);
        let world_changed = std::mem::take(&mut self.world_changed);
        self.reconcile(tick, world_changed, |entity| entity.unreconciled, frame);
        // In a pause, no more inputs come to fill a batch.
        let is_paused = frame.moment.times.speed == 0.0;
        self.outbox.release(if is_paused { 1 } else { batch });
    }

    /// Runs the ticks of a long frame as the server has: with the input that was held before it.
    fn hold_until(&mut self, mut tick: Tick, last: Tick, frame: &mut Frame<'_, G>) -> Tick {
        while tick < last {
            tick = tick.next();
            let input = StampedInput::new(tick, self.log.held_at(tick, frame.moment));
            self.step_entities(&input, frame);
            self.spawns.step(tick, &mut frame.stepper);
        }
        tick
    }

    /// Goes to `tick` without making inputs for the ticks between, which would all be late.
    fn skip_to(&mut self, tick: Tick, frame: &mut Frame<'_, G>) -> Tick {
        if let Some(old) = self.tick {
            frame.stats.clock_jumps += 1;
            tracing::debug!(from = old.0, to = tick.0, "the predicted clock jumped");
            if tick < old {
                match self.timing.handle_jump_back(old.0 - tick.0) {
                    true => self.log.jump_back(tick),
                    false => self.log = InputLog::default(),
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
        wanted: fn(&Predicted<G>) -> bool,
        frame: &mut Frame<'_, G>,
    ) {
        let replay = Replay {
            until,
            always,
            inputs: &self.log,
            timing: &*self.timing,
            overlay: self.overlay.as_ref(),
            moment: frame.moment,
        };
        for entity in self.entities.iter_mut().filter(|entity| wanted(entity)) {
            // A state from ahead of the predicted clock waits until it has been predicted.
            if let Some(track) = frame.stepper.world.get(entity.id)
                && (always || track.newest().tick <= until || entity.predicted().is_none())
            {
                entity.reconcile(track, &replay, &mut frame.stepper, frame.stats);
                if let Some(base) = entity.replayed_from.take() {
                    (self.spawns).reconsider(entity.id, base, &mut entity.firings, frame.moment);
                }
            }
        }
    }

    fn run_tick(&mut self, tick: Tick, last_of_frame: bool, frame: &mut Frame<'_, G>) {
        let (mut input, send) = self.choose_input(tick, last_of_frame, frame);
        let spawned = self.step_entities(&input, frame);
        self.spawns.step(tick, &mut frame.stepper);
        if spawned {
            input.spawn_key = self.timing.spawn_key(tick);
        }
        if send || spawned {
            self.log.push(&mut input, frame.moment);
            frame
                .clocks
                .handle_sent(frame.moment.times.now, tick, &*self.timing);
            input.tick = tick + self.timing.stamp_bias();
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
        let held = || self.log.held_at(tick, frame.moment);
        let mut change = || {
            let wanted = self.latch.peek();
            change_of(&held(), &wanted, &self.entities, tick, &mut frame.stepper)
        };
        if (self.timing).should_send(last_of_frame, &mut change, frame.moment) {
            return (self.latch.take(tick, frame.view, frame.stats), true);
        }
        let mut input = StampedInput::new(tick, held());
        input.view_time = frame.view;
        (input, false)
    }

    /// Steps every controlled entity. Returns whether any of them spawned something.
    fn step_entities(&mut self, input: &StampedInput<G::Input>, frame: &mut Frame<'_, G>) -> bool {
        let config = frame.moment.config;
        let mut spawned = 0;
        for entity in &mut self.entities {
            let Some(before) = entity.predicted() else {
                continue;
            };
            let after = frame
                .stepper
                .step(entity.id, before, &input.input, input.tick, false);
            entity.push(after, frame.moment.max_replay());
            for effect in frame.stepper.output.effects.drain(..) {
                frame
                    .events
                    .notify(SceneEvent::Effect(TimedEvent::new(input.tick, effect)));
            }
            for state in frame.stepper.output.spawned.drain(..) {
                let firing = Firing::new(entity.id, input, &state);
                if config.prediction
                    && let Some(key) = self.spawns.add(firing, spawned, state, frame.stepper.world)
                {
                    frame.events.notify(SceneEvent::SpawnPredicted(key));
                }
                spawned += 1;
            }
        }
        spawned > 0
    }

    fn find(&self, id: NetId) -> Result<usize, usize> {
        self.entities.binary_search_by_key(&id, |entity| entity.id)
    }
}

/// Only the game knows what an input means, so a change is judged by stepping with both.
fn change_of<G: Game>(
    held: &G::Input,
    wanted: &G::Input,
    entities: &[Predicted<G>],
    tick: Tick,
    stepper: &mut Stepper<'_, G>,
) -> InputChange {
    if same(wanted, held) {
        return InputChange::None;
    }
    let feels_it = |entity: &Predicted<G>| {
        entity.predicted().is_some_and(|start| {
            let old = stepper.step(entity.id, start, held, tick, true);
            let new = stepper.step(entity.id, start, wanted, tick, true);
            let length = distance::<G>(start, &old).max(distance::<G>(start, &new));
            distance::<G>(&old, &new) > SHARP_CHANGE * length
        })
    };
    if has_actions::<G>(wanted) || flips_a_bool(held, wanted) || entities.iter().any(feels_it) {
        InputChange::Sharp
    } else {
        InputChange::Gradual
    }
}
