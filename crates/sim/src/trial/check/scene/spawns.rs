//! Whether each shot is drawn once, from where it started to where it ended.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use tickwire_game::{NetId, SpawnKey, Tick};
use tickwire_predict::{DrawnId, SceneEvent};

use super::film::{Dossier, Frame, Knowledge, distance, slack};
use crate::FaultReport;
use crate::trial::outcome::{Verdict, require};

/// Predictions that are remembered. Beyond it the oldest are forgotten.
const MAX_REMEMBERED: usize = 256;

/// One session's predicted spawns.
#[derive(Default)]
pub(super) struct Spawns {
    /// Those that have had neither of their two endings.
    open: FxHashSet<SpawnKey>,
    predictions: BTreeMap<SpawnKey, Prediction>,
    /// The copies that have been confirmed since the last frames were checked.
    confirmed: Vec<(NetId, SpawnKey)>,
    expired: Vec<SpawnKey>,
    predicted: Tick,
}

#[derive(Default)]
struct Prediction {
    parent: Option<NetId>,
    /// The ticks for which it has waited.
    age: u64,
    expired: bool,
    /// A copy that its input made, and that came as something new.
    stray: Option<NetId>,
    /// The same, once it has been drawn. One whose end came with it, and late, never is.
    double: Option<NetId>,
}

/// The spans that a session's settings give, in ticks.
#[derive(Clone, Copy)]
pub(super) struct Spans {
    pub(super) timeout: u64,
    pub(super) catch_up: f64,
}

impl Spawns {
    pub(super) fn handle_event<E>(&mut self, event: &SceneEvent<E>) -> Verdict {
        match *event {
            SceneEvent::SpawnPredicted(key) => {
                require!(self.open.insert(key), Spawns, "{key:?} was predicted twice");
                self.predictions.insert(key, Prediction::default());
            }
            SceneEvent::SpawnConfirmed { key, id } => {
                require!(
                    self.open.remove(&key),
                    Spawns,
                    "{key:?} was not waiting for {id}"
                );
                self.confirmed.push((id, key));
            }
            SceneEvent::SpawnExpired(key) => {
                require!(
                    self.open.remove(&key),
                    Spawns,
                    "{key:?} expired and was not waiting"
                );
                self.expired.push(key);
            }
            _ => {}
        }
        Ok(())
    }

    /// Call it when the session has ended.
    pub(super) fn handle_end(&self) -> Verdict {
        let open = self.open.iter().min();
        require!(
            open.is_none(),
            Spawns,
            "{open:?} was neither confirmed nor expired"
        );
        Ok(())
    }

    /// Checks a frame, after the events of its beat.
    pub(super) fn check<E>(
        &mut self,
        (before, frame): (&Frame<E>, &Frame<E>),
        known: &Knowledge<E>,
        spans: Spans,
        report: &mut FaultReport,
    ) -> Verdict {
        self.check_copies(frame, report)?;
        let mut keys = FxHashSet::default();
        for (key, figure) in frame.figures.iter().filter_map(|one| Some((one.key?, one))) {
            require!(
                keys.insert(key),
                Spawns,
                "two entities are drawn as {key:?}"
            );
            if let (DrawnId::Predicted(_), Some(it)) = (figure.id, self.predictions.get_mut(&key)) {
                it.parent = figure.parent;
            }
        }
        let ticks = frame
            .predicted
            .since(std::mem::replace(&mut self.predicted, frame.predicted));
        for one in &before.figures {
            if let DrawnId::Predicted(key) = one.id
                && let Some(prediction) = self.predictions.get_mut(&key)
            {
                prediction.age += ticks.max(0) as u64;
            }
        }
        if ticks < 0 {
            // Its keys will be used again, for other inputs.
            self.predictions.retain(|key, _| self.open.contains(key));
        }
        check_muzzles((before, frame), known, spans, report)?;
        check_ends(frame, known, report)
    }

    /// Call it after the frames of a beat.
    pub(super) fn conclude(&mut self, spans: Spans) -> Verdict {
        for key in self
            .expired
            .drain(..)
            .filter(|key| !self.open.contains(key))
        {
            (self.predictions.entry(key)).and_modify(|it| it.expired = true);
        }
        for (_, key) in self
            .confirmed
            .drain(..)
            .filter(|(_, key)| !self.open.contains(key))
        {
            self.predictions.remove(&key);
        }
        // One that has waited long enough is given up, whatever may still come.
        for (key, it) in self
            .predictions
            .iter()
            .filter(|(_, it)| it.expired && it.age < spans.timeout / 2)
        {
            require!(
                it.double.is_none(),
                Spawns,
                "{key:?} expired, and was drawn again as {:?}",
                it.double
            );
        }
        while self.predictions.len() > MAX_REMEMBERED {
            self.predictions.pop_first();
        }
        Ok(())
    }

    fn check_copies<E>(&mut self, frame: &Frame<E>, report: &mut FaultReport) -> Verdict {
        for birth in &frame.news.births {
            let (id, Some((key, parent))) = (birth.id, birth.origin) else {
                continue;
            };
            let confirmed = self.confirmed.iter().find(|(copy, _)| *copy == id);
            if let Some(it) = confirmed.and_then(|(_, key)| self.predictions.get(key)) {
                let is_its_own = it.parent.is_none_or(|own| own.index() == parent);
                require!(
                    is_its_own,
                    Spawns,
                    "a shot of {:?} became {id}, from index {parent}",
                    it.parent
                );
                report.spawns += 1;
            }
            if confirmed.is_none() {
                for (predicted, it) in &mut self.predictions {
                    let is_its_own = it.parent.is_some_and(|own| own.index() == parent);
                    it.stray = (is_its_own && predicted.shares_step_with(key))
                        .then_some(id)
                        .or(it.stray);
                }
            }
        }
        for it in self.predictions.values_mut() {
            it.double = (it.double).or(it.stray.filter(|id| frame.figure(*id).is_some()));
        }
        Ok(())
    }
}

/// Another player's shot is first drawn at the muzzle, unless its news is too late for that.
fn check_muzzles<E>(
    (before, frame): (&Frame<E>, &Frame<E>),
    known: &Knowledge<E>,
    spans: Spans,
    report: &mut FaultReport,
) -> Verdict {
    for figure in frame
        .figures
        .iter()
        .filter(|one| one.key.is_none() && !one.controlled)
    {
        if let Some(dossier) = figure.id.net_id().and_then(|id| known.of(id))
            && let Some(birth) = dossier.birth.filter(|birth| birth.origin.is_none())
            && let Some(muzzle) = birth.at
            && (0.0..spans.catch_up).contains(&frame.render.since(birth.tick - 1))
            && before.figure(birth.id).is_none()
            && !dossier.has_returned
            && !dossier.has_ridden
            && !dossier.was_member
            && dossier.states.iter().all(|state| !state.controlled)
        {
            let (id, at) = (birth.id, figure.at);
            let is_there = distance(at, muzzle) <= slack(&[at, muzzle]);
            require!(
                is_there,
                Spawns,
                "{id} appeared at {at:?}, and not at {muzzle:?}"
            );
            report.spawns += 1;
        }
    }
    Ok(())
}

/// In the frame that removes it, an entity is in the last state that the server gave it.
fn check_ends<E>(frame: &Frame<E>, known: &Knowledge<E>, report: &mut FaultReport) -> Verdict {
    for (id, at) in &frame.removed {
        // A member of the set stands where it was predicted.
        if let Some(last) = known
            .of(*id)
            .filter(|it| !it.has_returned && !it.was_member && !was_controlled_to_its_end(it))
            .and_then(|it| it.states.back())
            && let Some(end) = last.at.filter(|_| last.tick <= frame.render.tick())
        {
            let is_there = distance(*at, end) <= slack(&[*at, end]);
            require!(is_there, Spawns, "{id} ended at {at:?}, and not at {end:?}");
            report.spawns += u64::from(last.is_last);
        }
    }
    Ok(())
}

/// If control is lost with the state that ends an entity, it is still a member when it ends.
fn was_controlled_to_its_end<E>(dossier: &Dossier<E>) -> bool {
    let mut states = dossier.states.iter().rev();
    let last = states.next();
    let before = states.next().filter(|_| last.is_some_and(|it| it.is_last));
    last.into_iter().chain(before).any(|it| it.controlled)
}
