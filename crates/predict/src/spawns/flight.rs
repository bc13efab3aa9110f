//! How a predicted spawn is drawn: alone at first, and then handing over to the server's copy.
//!
//! A spawn starts at the predicted time, and its copy is drawn at render time, well behind it. The
//! hand-over closes that gap by flying at about half speed, so that nothing moves backward. Both go
//! on moving meanwhile, and what is drawn is between them, so it never passes a wall that stops both.

use tickwire_game::internal::motion;
use tickwire_game::{Game, NetId, Tick};

use super::Arrival;
use crate::moment::Moment;
use crate::state::{distance, share_along};
use crate::stepper::Stepper;
use crate::track::{SNAP_AFTER, Track};

/// Ages are in ticks of flight.
pub(super) struct Flight<G: Game> {
    muzzle: G::Entity,
    previous: G::Entity,
    current: G::Entity,
    /// The ticks since it was made.
    ticks: u32,
    /// The age at which its own step ended it. It waits there.
    ended: Option<u32>,
    /// The age at which it was last drawn.
    drawn: f64,
    handover: Option<Handover<G::Entity>>,
}

struct Handover<E> {
    id: NetId,
    /// The tick at whose end the copy had the age 0.
    start: Tick,
    /// How much of what is drawn is the copy.
    share: f64,
    /// Where it waits for its removal, once it is as far as the copy ever got.
    stopped: Option<E>,
}

impl<G: Game> Flight<G> {
    pub(super) fn new(muzzle: G::Entity) -> Self {
        Self {
            previous: muzzle.clone(),
            current: muzzle.clone(),
            muzzle,
            ticks: 0,
            ended: None,
            drawn: 0.0,
            handover: None,
        }
    }

    pub(super) fn copy(&self) -> Option<NetId> {
        self.handover.as_ref().map(|handover| handover.id)
    }

    pub(super) fn step(&mut self, tick: Tick, stepper: &mut Stepper<'_, G>) {
        self.previous.clone_from(&self.current);
        self.ticks = self.ticks.saturating_add(1);
        if self.ended.is_none() {
            stepper.step_spawned(self.copy(), &mut self.current, tick);
            self.ended = stepper.output.despawn.then_some(self.ticks);
        }
    }

    /// Starts the hand-over. A copy that is too far off the line to slide to is shown at once.
    pub(super) fn meet(&mut self, copy: &Arrival<G::Entity>, moment: Moment<'_>) {
        // If the server does not say when it made the copy, how far that has come tells.
        let flown = || self.progress(&copy.state) * self.flown();
        let start = copy.born.map_or_else(
            || copy.tick - (flown().round() as u64).max(1),
            |born| born - 1,
        );
        self.handover = Some(Handover {
            id: copy.id,
            start,
            share: f64::from(self.miss(&copy.state) > self.reach(moment)),
            stopped: None,
        });
    }

    /// Has a copy that came without its start begin where the prediction did.
    pub(super) fn lend_muzzle(&self, copy: &mut Track<G>) {
        if let Some(handover) = self.handover.as_ref().filter(|it| it.share < 1.0) {
            copy.begin_at(handover.start, self.muzzle.clone());
        }
    }

    /// Lets a frame pass without a copy, and says whether it may go on waiting.
    pub(super) fn wait(&mut self, moment: Moment<'_>) -> bool {
        self.drawn = self.age(moment);
        u64::from(self.ticks) <= moment.limit(moment.config.spawn_timeout)
    }

    /// Moves the hand-over on by `ticks`, and says whether it goes on.
    pub(super) fn hand_over(&mut self, ticks: f64, copy: &Track<G>, moment: Moment<'_>) -> bool {
        let (own_age, render) = (self.age(moment), moment.times.render);
        let Some(handover) = &mut self.handover else {
            return false;
        };
        if handover.stopped.is_some() {
            return copy.leaving.is_some();
        }
        let copy_age = render
            .unwrap_or(moment.times.predicted)
            .since(handover.start);
        // One that has stopped lets the copy come to it.
        if self.ended.is_none() || copy_age >= own_age {
            handover.share += ticks / (2.0 * (own_age - copy_age).max(1.0));
        }
        if handover.share >= 1.0 || copy.teleports_drawn(moment) != 0 {
            return false;
        }
        let age = own_age + (copy_age.max(0.0) - own_age) * handover.share;
        let last_age = copy.newest().tick.since(handover.start) as f64;
        let had_passed = std::mem::replace(&mut self.drawn, age) >= last_age;
        if copy.leaving.is_some() && (had_passed || age >= last_age) {
            let stopped = match had_passed {
                true => self.draw(copy, moment),
                false => copy.newest().state.clone(),
            };
            self.handover
                .iter_mut()
                .for_each(|it| it.stopped = Some(stopped.clone()));
        }
        true
    }

    pub(super) fn predicted(&self, moment: Moment<'_>) -> G::Entity {
        let share = moment.times.predicted.fraction();
        motion::interpolate::<G>(&self.previous, &self.current, share)
    }

    pub(super) fn draw(&self, copy: &Track<G>, moment: Moment<'_>) -> G::Entity {
        let handover = self.handover.as_ref();
        if let Some(stopped) = handover.and_then(|it| it.stopped.as_ref()) {
            return stopped.clone();
        }
        let (truth, share) = (copy.draw(moment), handover.map_or(0.0, |it| it.share));
        let mut state = truth.clone();
        motion::nudge::<G>(
            &mut state,
            &truth,
            &self.predicted(moment),
            1.0 - share as f32,
        );
        state
    }

    /// How far a state is from the line that it has flown so far.
    pub(super) fn miss(&self, state: &G::Entity) -> f32 {
        let share = self.progress(state);
        distance::<G>(
            &motion::interpolate::<G>(&self.muzzle, &self.current, share),
            state,
        )
    }

    /// The longest [`miss`](Self::miss) that is smoothed, by the rule for any other entity.
    pub(super) fn reach(&self, moment: Moment<'_>) -> f32 {
        let speed = distance::<G>(&self.muzzle, &self.current) / self.flown();
        let known = [
            moment.config.snap_distance,
            speed * moment.ticks(SNAP_AFTER) as f32,
        ];
        (known.into_iter().find(|limit| *limit > 0.0)).unwrap_or(f32::INFINITY)
    }

    /// How far along that line a state is, from 0 to 1.
    fn progress(&self, state: &G::Entity) -> f32 {
        let share = || {
            let (start, end) = (G::position(&self.muzzle)?, G::position(&self.current)?);
            share_along([start, end], [start, G::position(state)?])
        };
        share().unwrap_or(0.0).clamp(0.0, 1.0)
    }

    fn flown(&self) -> f32 {
        self.ended.unwrap_or(self.ticks) as f32
    }

    fn age(&self, moment: Moment<'_>) -> f64 {
        let age = f64::from(self.ticks) - 1.0 + f64::from(moment.times.predicted.fraction());
        self.ended.map_or(age, |ended| age.min(ended.into()))
    }
}
