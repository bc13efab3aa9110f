//! One controlled entity: its predicted states, and their reconciliation with the server's.
//!
//! States are compared to the bit, since a difference in any field grows with later steps. A right
//! prediction is not replayed, so a deterministic game on a good link replays nothing.

use std::collections::VecDeque;

use tickwire_delta::{Delta, View};
use tickwire_game::internal::motion;
use tickwire_game::{Game, NetId, Tick};

use crate::input_log::InputLog;
use crate::moment::Moment;
use crate::smoother::Smoother;
use crate::spawns::Firing;
use crate::state::distance;
use crate::stepper::Stepper;
use crate::timing::Timing;
use crate::track::Track;
use crate::{Divergence, SceneStats};

/// See [`Scene::set_overlay`](crate::Scene::set_overlay).
pub(crate) type Overlay<G> =
    Box<dyn Fn(&mut <G as Game>::Entity, &<G as Game>::Entity) + Send + Sync + 'static>;

/// One controlled entity, predicted.
pub(crate) struct Predicted<G: Game> {
    pub(crate) id: NetId,
    /// The server has sent a state that has not been reconciled.
    pub(crate) unreconciled: bool,
    /// The tick that the last reconcile replayed from, if it did, and what the replay spawned.
    pub(crate) replayed_from: Option<Tick>,
    pub(crate) firings: Vec<Firing<G::Entity>>,
    /// The states of consecutive ticks up to `tick`. Empty until the first reconcile.
    history: VecDeque<G::Entity>,
    tick: Tick,
    pub(crate) teleports: u8,
    smoother: Smoother<G>,
}

/// What a reconcile needs besides the entity.
pub(crate) struct Replay<'a, G: Game> {
    /// The tick to arrive at.
    pub(crate) until: Tick,
    /// Replay even if the server's state was predicted, because what follows it has changed.
    pub(crate) always: bool,
    pub(crate) inputs: &'a InputLog<G>,
    pub(crate) timing: &'a dyn Timing,
    pub(crate) overlay: Option<&'a Overlay<G>>,
    pub(crate) moment: Moment<'a>,
}

impl<G: Game> Predicted<G> {
    pub(crate) fn new(id: NetId) -> Self {
        Self {
            id,
            unreconciled: true,
            replayed_from: None,
            firings: Vec::new(),
            history: VecDeque::new(),
            tick: Tick(0),
            teleports: 0,
            smoother: Smoother::new(),
        }
    }

    pub(crate) fn predicted(&self) -> Option<&G::Entity> {
        self.history.back()
    }

    /// Records the state of the next tick.
    pub(crate) fn push(&mut self, state: G::Entity, max_replay: u64) {
        let excess = self
            .history
            .len()
            .saturating_sub((max_replay as usize).saturating_add(1));
        self.history.drain(..excess);
        self.history.push_back(state);
        self.tick = self.tick.next();
    }

    /// The state to draw: part of the way through the newest step, with corrections fading.
    pub(crate) fn draw(&self, moment: Moment<'_>) -> Option<G::Entity> {
        Some(self.smoother.apply(self.between_ticks(moment)?, moment))
    }

    /// Compares the server's newest state with the prediction for its tick, and if they differ
    /// simulates the ticks since then again.
    pub(crate) fn reconcile(
        &mut self,
        track: &Track<G>,
        replay: &Replay<'_, G>,
        stepper: &mut Stepper<'_, G>,
        stats: &mut SceneStats,
    ) {
        let received = track.newest();
        let teleported =
            std::mem::replace(&mut self.teleports, received.teleports) != received.teleports;
        // A teleport or a first state could not have been predicted, so says nothing about errors.
        let counted =
            std::mem::take(&mut self.unreconciled) && !teleported && !self.history.is_empty();
        let expected = self.state_at(received.tick);
        let state = match (replay.overlay, expected.or(self.predicted())) {
            (Some(overlay), Some(expected)) => {
                let mut state = expected.clone();
                overlay(&mut state, &received.state);
                state
            }
            _ => received.state.clone(),
        };
        let right = expected.is_some_and(|expected| {
            let difference = expected.first_difference(&state, View::Exact);
            if let Some(difference) = difference.as_ref().filter(|_| counted) {
                stats.prediction_error_sum += f64::from(distance::<G>(expected, &state));
                stats.last_divergence = Some(Divergence {
                    id: self.id,
                    tick: received.tick,
                    field: difference.path().to_string(),
                });
            }
            difference.is_none()
        });
        stats.reconciles += u64::from(counted);
        if right && !replay.always {
            // The server's tick, and one before it to draw between.
            let needed = self.tick.since(received.tick) as usize + 2;
            self.history
                .drain(..self.history.len().saturating_sub(needed));
            return;
        }

        // What is on screen now, from which the correction is smoothed.
        let moment = replay.moment;
        let drawn = self.draw(moment).filter(|_| !teleported);
        let before = self.history.pop_back();
        self.replay_from(received.tick, state, replay, stepper, stats);
        if let (true, Some(before), Some(after)) = (counted, before, self.predicted()) {
            let correction = distance::<G>(&before, after);
            stats.corrections += u64::from(correction > 0.0);
            stats.correction_sum += f64::from(correction);
            stats.max_correction = stats.max_correction.max(correction);
            if let Some(Divergence { id, tick, field }) =
                stats.last_divergence.as_ref().filter(|_| !right)
            {
                tracing::debug!(
                    ?id,
                    tick = tick.0,
                    field,
                    correction,
                    "corrected a prediction"
                );
            }
        }
        match drawn.zip(self.between_ticks(moment)) {
            Some((drawn, truth)) => {
                let smoothed =
                    self.smoother
                        .start(drawn, truth, track.snap_distance(moment), moment);
                stats.snaps += u64::from(counted && !smoothed);
            }
            None => self.smoother.stop(),
        }
    }

    fn replay_from(
        &mut self,
        tick: Tick,
        mut state: G::Entity,
        replay: &Replay<'_, G>,
        stepper: &mut Stepper<'_, G>,
        stats: &mut SceneStats,
    ) {
        // A state too old to replay from stands in for a newer one, which bounds the work.
        let oldest = replay.until - replay.moment.max_replay();
        self.tick = tick.clamp(oldest, replay.until);
        self.history.clear();
        self.replayed_from = Some(self.tick);
        let count = replay.until.since(self.tick) as usize;
        for input in replay
            .inputs
            .after(self.tick, replay.timing, replay.moment)
            .take(count)
        {
            self.tick = self.tick.next();
            let next = stepper.step(self.id, &state, &input.input, self.tick, true);
            let spawned = stepper.output.spawned.iter();
            (self.firings).extend(spawned.map(|state| Firing::new(self.id, &input, state)));
            self.history.push_back(std::mem::replace(&mut state, next));
        }
        self.history.push_back(state);
        stats.replayed_ticks += count as u64;
    }

    fn state_at(&self, tick: Tick) -> Option<&G::Entity> {
        let age = usize::try_from(self.tick.since(tick)).ok()?;
        self.history.iter().nth_back(age)
    }

    fn between_ticks(&self, moment: Moment<'_>) -> Option<G::Entity> {
        let current = self.predicted()?;
        let previous = self.history.iter().nth_back(1).unwrap_or(current);
        let share = moment.times.predicted.fraction();
        // A step to another parent cannot be blended, so the one before it goes on in its place.
        match self.history.iter().nth_back(2) {
            Some(earlier) if G::parent(previous) != G::parent(current) => {
                Some(motion::interpolate::<G>(earlier, previous, 1.0 + share))
            }
            _ => Some(motion::interpolate::<G>(previous, current, share)),
        }
    }
}
