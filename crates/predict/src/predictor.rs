//! Client-side prediction with server reconciliation.
//!
//! The client steps its predicted set without waiting for the server. When the server's
//! state of some tick arrives and differs from what was predicted for it, the client takes that
//! state and replays the inputs since. See Yahn Bernier, "Latency Compensating Methods in
//! Client/Server In-game Protocol Design and Optimization", GDC 2001.
//!
//! What must stay true: a tick is predicted with exactly the input that the server will run, and
//! its spawns are reported on its first run only, never on a replay.

use std::collections::VecDeque;
use std::mem;

use tickwire_game::internal::InputAck;
use tickwire_game::{Game, Request, SpawnKey, StampedInput, Step, Tick, TickTime};

use crate::clock::Clocks;
use crate::event_queue::SceneEvents;
use crate::hold::{HOLD, LONGEST_FRAME};
use crate::input_log::InputLog;
use crate::latch::Latch;
use crate::moment::Moment;
use crate::outbox::Outbox;
use crate::presses::PressRun;
use crate::remote::RemoteWorld;
use crate::set::{Predicted, PredictedSet, Run};
use crate::spawns::Spawns;
use crate::state::{distance, flips_a_bool, has_actions, same};
use crate::stepper::Stepper;
use crate::timing::{InputChange, Timing};
use crate::{InputReport, SceneStats};

/// A change of input is sharp if it alters a step by more than this share of the step's length.
const SHARP_CHANGE: f32 = 0.25;

/// Runs the client's ticks: chooses each one's input, and turns a frame into requests.
pub(crate) struct Predictor<G: Game> {
    pub(crate) latch: Latch<G>,
    pub(crate) outbox: Outbox<G::Input>,
    pub(crate) spawns: Spawns<G>,
    pub(crate) set: PredictedSet<G>,
    pub(crate) timing: Box<dyn Timing>,
    log: InputLog<G>,
    /// The newest tick that has an input. With an input delay, the set is behind it.
    stamped: Option<Tick>,
    /// The ticks between the two.
    delayed: VecDeque<Turn<G::Input>>,
    /// What is left of this frame.
    tasks: VecDeque<Task<G::Input>>,
    /// The one whose request has not been answered.
    lent: Option<Task<G::Input>>,
    /// How many inputs of this frame have to leave together.
    batch: usize,
    step: Step<G>,
}

enum Task<I> {
    /// Compare the set with the server's, and take it to this tick if the clock has jumped.
    Reconcile {
        jump: Option<Tick>,
    },
    Reset,
    Restore,
    Step(Turn<I>),
    Conclude,
}

/// One run of one tick.
struct Turn<I> {
    input: StampedInput<I>,
    run: Run,
    /// Set if the input waits to see whether its step spawns. It says whether to send it otherwise.
    unsent: Option<bool>,
}

/// What the predictor works with during one frame.
pub(crate) struct Frame<'a, G: Game> {
    pub(crate) moment: Moment<'a>,
    pub(crate) stepper: Stepper<'a, G>,
    pub(crate) clocks: &'a mut Clocks,
    pub(crate) events: &'a mut SceneEvents<G>,
    pub(crate) stats: &'a mut SceneStats,
}

impl<I> Turn<I> {
    fn new(input: StampedInput<I>, run: Run) -> Self {
        let unsent = None;
        Self { input, run, unsent }
    }
}

impl<G: Game> Predictor<G> {
    pub(crate) fn new(timing: Box<dyn Timing>) -> Self {
        Self {
            latch: Latch::default(),
            outbox: Outbox::default(),
            spawns: Spawns::default(),
            set: PredictedSet::default(),
            timing,
            log: InputLog::default(),
            stamped: None,
            delayed: VecDeque::new(),
            tasks: VecDeque::new(),
            lent: None,
            batch: 1,
            step: Step::default(),
        }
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
        if let Some(now) = self.stamped {
            self.log.handle_report(report, snapshot, now);
        }
    }

    pub(crate) fn drop_presses(&mut self, run: PressRun, stats: &mut SceneStats) {
        (self.log).drop_presses(run, |press| self.latch.note_dropped(press, stats));
    }

    /// Makes the inputs of the ticks that the predicted clock has passed, and plans the frame.
    /// `view` is the render time of the previous frame, which is what the player was looking at.
    pub(crate) fn advance(
        &mut self,
        jumped: bool,
        view: Option<TickTime>,
        frame: &mut Frame<'_, G>,
    ) {
        let (due, moment) = (frame.clocks.predicted().tick(), frame.moment);
        let shown = moment.times.predicted.tick();
        // In a pause, no more inputs come to fill a batch.
        let is_paused = moment.times.speed == 0.0;
        self.batch = if is_paused {
            1
        } else {
            self.timing.batch(moment)
        };
        let mut tick = match self.stamped {
            Some(tick) if !jumped && due <= tick + moment.limit(HOLD) => tick,
            Some(tick) if !jumped && due <= tick + moment.limit(LONGEST_FRAME) => {
                // The next frame may be as long, so nothing is left waiting for it.
                self.batch = 1;
                self.hold_until(tick, due - self.latch.waiting().max(1), moment)
            }
            _ => self.skip_to(due - 1, shown - 1, frame),
        };
        while tick < due {
            tick = tick.next();
            let (input, send) = self.choose_input((tick, view), tick == due, frame);
            let mut turn = Turn::new(input, Run::First);
            if !G::EXTERNAL_SIMULATION && !self.timing.honours_stamps() {
                turn.unsent = Some(send);
            } else if send {
                self.send(turn.input.clone(), frame);
            }
            self.delayed.push_back(turn);
        }
        self.stamped = Some(tick);
        let count = self
            .delayed
            .partition_point(|turn| turn.input.tick <= shown);
        self.tasks
            .extend(self.delayed.drain(..count).map(Task::Step));
        self.tasks.push_back(Task::Reconcile { jump: None });
    }

    /// Lets the frame's inputs leave, if they fill a batch.
    pub(crate) fn release_inputs(&mut self) {
        self.outbox.release(self.batch);
    }

    /// Works through the frame, up to the next thing that the simulation has to do.
    pub(crate) fn poll_request(&mut self, frame: &mut Frame<'_, G>) -> Option<Request<G>> {
        if let Some(unanswered) = self.lent.take() {
            self.set.is_running = false;
            if let Task::Step(turn) = unanswered {
                self.end_step(turn, Step::default(), frame);
            }
        }
        while let Some(task) = self.tasks.pop_front() {
            let request = match task {
                Task::Reconcile { jump } => {
                    self.reconcile(jump, frame);
                    continue;
                }
                Task::Conclude => {
                    self.set.conclude(&mut self.spawns, frame);
                    continue;
                }
                Task::Reset => return Some(Request::Reset),
                Task::Restore => Request::Restore(mem::take(&mut self.set.restore)),
                Task::Step(turn) => {
                    let mut step = mem::take(&mut self.step);
                    step.begin(turn.input.tick, frame.stepper.rate, turn.run != Run::First);
                    self.set.begin_step(&mut step, &turn.input.input);
                    // A simulation that has missed a request gets none before its reset.
                    if step.members.is_empty() || !self.set.is_running {
                        self.end_step(turn, step, frame);
                        continue;
                    }
                    self.lent = Some(Task::Step(turn));
                    return Some(Request::Step(step));
                }
            };
            self.lent = Some(Task::Restore);
            return Some(request);
        }
        None
    }

    /// Takes back the last request. Any other is ignored.
    pub(crate) fn answer(&mut self, request: Request<G>, frame: &mut Frame<'_, G>) {
        match (self.lent.take(), request) {
            (Some(Task::Restore), Request::Restore(restore)) => self.set.restore = restore,
            (Some(Task::Step(turn)), Request::Step(step)) if step.tick == turn.input.tick => {
                self.end_step(turn, step, frame);
            }
            (lent, _) => self.lent = lent,
        }
    }

    /// Gives the ticks of a long frame the input that the server has used: the one held before it.
    fn hold_until(&mut self, mut tick: Tick, last: Tick, moment: Moment<'_>) -> Tick {
        while tick < last {
            tick = tick.next();
            let input = StampedInput::new(tick, self.log.held_at(tick, moment));
            self.delayed.push_back(Turn::new(input, Run::First));
        }
        tick
    }

    /// Goes to `tick` without making inputs for the ticks between, which would all be late. The set
    /// goes to `shown`.
    fn skip_to(&mut self, tick: Tick, shown: Tick, frame: &mut Frame<'_, G>) -> Tick {
        if let Some(old) = self.stamped {
            frame.stats.clock_jumps += 1;
            tracing::debug!(from = old.0, to = tick.0, "the predicted clock jumped");
            if tick < old {
                match self.timing.handle_jump_back(old.0 - tick.0) {
                    true => self.log.jump_back(tick),
                    false => self.log = InputLog::default(),
                }
            }
        }
        self.tasks.push_back(Task::Reconcile { jump: Some(shown) });
        let inputs = self.log.after(shown, &*self.timing, frame.moment);
        let inputs = inputs.take(tick.since(shown) as usize);
        self.delayed.clear();
        self.delayed
            .extend(inputs.map(|input| Turn::new(input, Run::First)));
        tick
    }

    /// Puts a rollback, if one is needed, before the rest of the frame.
    fn reconcile(&mut self, jump: Option<Tick>, frame: &mut Frame<'_, G>) {
        let Some(now) = jump.or(self.set.tick()) else {
            return;
        };
        let rollback = self.set.reconcile(now, jump.is_some(), frame);
        let later = self.tasks.len();
        self.tasks.extend(rollback.reset.then_some(Task::Reset));
        if let Some(base) = rollback.base {
            let run = if jump.is_some() {
                Run::Skip
            } else {
                Run::Replay
            };
            let count = now.since(base) as usize;
            let inputs = self
                .log
                .after(base, &*self.timing, frame.moment)
                .take(count);
            self.tasks.push_back(Task::Restore);
            self.tasks
                .extend(inputs.map(|input| Task::Step(Turn::new(input, run))));
            self.tasks.push_back(Task::Conclude);
            frame.stats.replayed_ticks += count as u64;
        }
        self.tasks.rotate_left(later);
    }

    fn end_step(&mut self, turn: Turn<G::Input>, mut step: Step<G>, frame: &mut Frame<'_, G>) {
        let Turn {
            mut input,
            run,
            unsent,
        } = turn;
        let spawned = self
            .set
            .end_step((&mut step, &input, run), &mut self.spawns, frame);
        self.step = step;
        if run == Run::First {
            self.spawns.step(input.tick, &mut frame.stepper);
        }
        if unsent.is_some_and(|send| send || spawned) {
            input.spawn_key = SpawnKey::for_step(input.tick, 0).filter(|_| spawned);
            self.send(input, frame);
        }
    }

    fn send(&mut self, mut input: StampedInput<G::Input>, frame: &mut Frame<'_, G>) {
        if frame.moment.config.cover_lost_inputs {
            let held = self.log.held_at(input.tick, frame.moment);
            (self.outbox).note_change(!same(&held, &input.input), self.batch);
        }
        self.log.push(&mut input, frame.moment);
        (frame.clocks).handle_sent(frame.moment.times.now, input.tick, &*self.timing);
        input.tick = input.tick + self.timing.stamp_bias();
        self.outbox.push(input, frame.stats);
    }

    /// The input that the server will use on `tick`, and whether it has to be told.
    fn choose_input(
        &mut self,
        (tick, view): (Tick, Option<TickTime>),
        last_of_frame: bool,
        frame: &mut Frame<'_, G>,
    ) -> (StampedInput<G::Input>, bool) {
        let held = || self.log.held_at(tick, frame.moment);
        let mut change = || {
            let wanted = self.latch.peek();
            change_of(
                &held(),
                &wanted,
                self.set.members(),
                tick,
                &mut frame.stepper,
            )
        };
        if (self.timing).should_send(last_of_frame, &mut change, frame.moment) {
            return (self.latch.take(tick, view, frame.stats), true);
        }
        let mut input = StampedInput::new(tick, held());
        input.view_time = view;
        (input, false)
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
    let mut feels_it = |entity: &Predicted<G>| {
        entity.predicted().is_some_and(|start| {
            let old = stepper.try_out(entity.id, start, held, tick);
            let new = stepper.try_out(entity.id, start, wanted, tick);
            let length = distance::<G>(start, &old).max(distance::<G>(start, &new));
            distance::<G>(&old, &new) > SHARP_CHANGE * length
        })
    };
    // An external simulation cannot be asked, so there any change may be felt.
    let mut is_felt = || G::EXTERNAL_SIMULATION || entities.iter().any(&mut feels_it);
    if has_actions::<G>(wanted) || flips_a_bool(held, wanted) || is_felt() {
        InputChange::Sharp
    } else {
        InputChange::Gradual
    }
}
