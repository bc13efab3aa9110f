//! Comparing the set with the server's states of one tick, and going back to those if it was wrong.
//!
//! A player's own states are exact, and alone they are compared to the bit, since a difference in
//! any field grows with later steps. The others' are rounded, so a set that has any is compared at
//! the declared precision, in the fields that were sent. A right prediction is not replayed.

use tickwire_delta::{Delta, View};
use tickwire_game::internal::motion::Sample;
use tickwire_game::{Change, Game, Tick};

use super::member::{Predicted, Undone};
use super::{Boarding, Overlay, PredictedSet};
use crate::predictor::Frame;
use crate::spawns::Spawns;
use crate::state::distance;
use crate::{Divergence, SceneStats};

/// What the simulation has to do about the server's news.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rollback {
    pub(crate) reset: bool,
    /// The tick of the set's `restore`, after which the steps are to be run again.
    pub(crate) base: Option<Tick>,
}

impl<G: Game> PredictedSet<G> {
    /// Compares the set with what has arrived. `now` is its tick, or the one that the clock has
    /// `jumped` to.
    pub(crate) fn reconcile(
        &mut self,
        now: Tick,
        jumped: bool,
        frame: &mut Frame<'_, G>,
    ) -> Rollback {
        let oldest = now - frame.moment.max_replay();
        let Some(tick) = self.whole_tick(oldest, now) else {
            (self.tick, self.is_outdated) = (Some(now), false);
            self.removed.clear();
            frame.stats.set_size = 0;
            let reset = std::mem::take(&mut self.is_running);
            return Rollback { reset, base: None };
        };
        let is_exact = (self.members.iter()).all(|it| it.controlled || !it.has_started());
        for member in &mut self.members {
            member.news = member.take_heard(tick).map(|mut sample| {
                let change =
                    member.judge(&mut sample, self.overlay.as_ref(), is_exact, frame.stats);
                (sample, change)
            });
        }
        let is_right = !std::mem::take(&mut self.is_outdated)
            && (self.is_running && !jumped)
            && !self.members.iter().any(Predicted::is_wrong);
        if is_right && self.members.iter().all(|member| member.news.is_none()) {
            return Rollback::default();
        }

        // A state too old to replay from stands in for a newer one, which bounds the work.
        self.base = tick.clamp(oldest, now);
        let is_wrong = |id| self.members.iter().any(|it| it.id == id && it.is_wrong());
        (self.effects).settle(self.base, is_wrong, frame.events, frame.moment);
        if is_right {
            for member in &mut self.members {
                member.news = None;
                member.forget_before(self.base);
            }
            return Rollback::default();
        }
        // With none of its members left, the simulation has been given no steps to go back to.
        let is_new = !self.members.iter().any(Predicted::has_started);
        let was_running = std::mem::replace(&mut self.is_running, true);
        let reset = !was_running || is_new || jumped || self.base != tick;
        self.go_back(tick, reset, frame);
        let base = Some(self.base);
        Rollback { reset, base }
    }

    /// Measures the rollback whose last step has been run, and starts hiding it.
    pub(crate) fn conclude(&mut self, spawns: &mut Spawns<G>, frame: &mut Frame<'_, G>) {
        let (moment, stats) = (frame.moment, &mut *frame.stats);
        let snap_distance = |member: &Predicted<G>| {
            let track = frame.stepper.world.get(member.id);
            track.map_or(f32::INFINITY, |track| track.snap_distance(moment))
        };
        // A crate that has hardly moved can still be pushed as fast as a player goes.
        let own = self
            .members
            .iter()
            .filter(|it| it.controlled)
            .map(snap_distance);
        let least = own.filter(|it| it.is_finite()).fold(0.0, f32::max);
        for member in &mut self.members {
            if member.controlled {
                spawns.reconsider(member.id, self.base, &mut member.firings, moment);
            }
            let Some((undone, truth)) = member.undone.take().zip(member.between_ticks(moment))
            else {
                member.smoother.stop();
                continue;
            };
            let who = (member.id, member.teleports);
            (self.boarded).extend(Boarding::between::<G>(who, &undone.drawn, &truth));
            let limit = snap_distance(member).max(if member.controlled { 0.0 } else { least });
            let smoothed = member.smoother.start(undone.drawn, truth, limit, moment);
            if let Some((before, after)) = undone.newest.as_ref().zip(member.predicted()) {
                let correction = distance::<G>(before, after);
                stats.corrections += u64::from(correction > 0.0);
                stats.correction_sum += f64::from(correction);
                stats.max_correction = stats.max_correction.max(correction);
                stats.snaps += u64::from(!smoothed);
                if let Some(Divergence { id, tick, field }) = &stats.last_divergence
                    && *tick >= self.base
                {
                    let tick = tick.0;
                    tracing::debug!(?id, tick, field, correction, "corrected a prediction");
                }
            }
        }
    }

    /// The newest tick that every member has heard of. So a snapshot that comes in several packets
    /// is waited for, and one that lacks a packet gives way to the next. Only a member that has been
    /// silent since before `oldest` is not waited for. `None` if there is nothing to predict.
    fn whole_tick(&self, oldest: Tick, now: Tick) -> Option<Tick> {
        let reached = |wanted: fn(&Predicted<G>) -> bool| {
            let members = self.members.iter().filter(move |it| wanted(it));
            members.map(move |it| it.reached(now))
        };
        let started = || reached(Predicted::has_started);
        let whole = started().filter(|tick| *tick >= oldest).min();
        let tick = whole
            .or_else(|| started().max())
            .map(|it| it.max(self.base));
        tick.or_else(|| reached(|it| it.controlled).min())
    }

    /// Puts every member at `base`, and fills `restore`. `tick` is that of the server's states.
    fn go_back(&mut self, tick: Tick, reset: bool, frame: &mut Frame<'_, G>) {
        let base = self.base;
        self.restore.begin(base, &frame.stepper.world.global);
        (self.restore.removed).extend(self.removed.drain(..).filter(|_| !reset));
        for member in &mut self.members {
            let news = member.news.take();
            let change = news.as_ref().map_or(Change::Same, |(_, change)| *change);
            let is_counted = member.controlled && news.is_some();
            let state = news
                .filter(|(sample, _)| sample.tick == tick || change != Change::Same)
                .map(|(sample, _)| sample.state);
            let Some(state) = state.or_else(|| member.state_near(base).cloned()) else {
                continue;
            };
            let drawn = member
                .draw(frame.moment)
                .filter(|_| change != Change::Teleported);
            member.undone = drawn.map(|drawn| Undone {
                drawn,
                newest: member.predicted().filter(|_| is_counted).cloned(),
            });
            member.restart(base, state.clone());
            (self.restore).add(member.id, state, if reset { Change::Added } else { change });
        }
        self.tick = Some(base);
        self.effects.undo(base);
        frame.stats.rollbacks += 1;
        frame.stats.set_size = self.restore.members.len();
    }
}

impl<G: Game> Predicted<G> {
    fn is_wrong(&self) -> bool {
        (self.news.as_ref()).is_some_and(|(_, change)| *change != Change::Same)
    }

    /// Compares a state from the server with the prediction for its tick.
    fn judge(
        &mut self,
        sample: &mut Sample<G::Entity>,
        overlay: Option<&Overlay<G>>,
        is_exact: bool,
        stats: &mut SceneStats,
    ) -> Change {
        let teleported =
            std::mem::replace(&mut self.teleports, sample.teleports) != sample.teleports;
        let Some(newest) = self.predicted() else {
            return Change::Added;
        };
        let expected = self.state_at(sample.tick);
        if let Some(overlay) = overlay.filter(|_| self.controlled) {
            let mut state = expected.unwrap_or(newest).clone();
            overlay(&mut state, &sample.state);
            sample.state = state;
        }
        // A teleport could not have been predicted, so says nothing about errors.
        if teleported {
            return Change::Teleported;
        }
        stats.reconciles += u64::from(self.controlled);
        let (Some(expected), state) = (expected, &sample.state) else {
            return Change::Differs;
        };
        let view = if is_exact { View::Exact } else { self.view };
        if expected.same_as(state, view) || (!is_exact && is_within_a_step(expected, state, view)) {
            return Change::Same;
        }
        if let Some(difference) = self
            .controlled
            .then(|| expected.first_difference(state, view))
            .flatten()
        {
            stats.prediction_error_sum += f64::from(distance::<G>(expected, state));
            stats.last_divergence = Some(Divergence {
                id: self.id,
                tick: sample.tick,
                field: difference.path().to_string(),
            });
        }
        Change::Differs
    }
}

/// A prediction starts from one rounded state and is compared with another, so even a perfect one
/// can be a whole step off. The point halfway between is then within the half that a view allows.
fn is_within_a_step<E: Delta>(expected: &E, received: &E, view: View) -> bool {
    E::interpolate(expected, received, 0.5).same_as(received, view)
}
