//! Whether an entity moves on smoothly when it changes hands, or changes its enum variant.

use tickwire_game::{NetId, Tick};

use super::film::{Figure, Frame, Knowledge, Point, distance, slack};
use crate::FaultReport;
use crate::trial::outcome::{Verdict, require};

/// One session's motion.
#[derive(Default)]
pub(super) struct Motion {
    /// Some entity has been drawn between two of its positions, so the game's positions interpolate.
    glides: bool,
    /// The entities that may still be closing a gap of their own, and since when.
    let_go: Vec<(NetId, Tick)>,
}

/// No blend lasts this many ticks.
const LONGEST_BLEND: u64 = 4096;

impl Motion {
    pub(super) fn check<E>(
        &mut self,
        (before, frame): (&Frame<E>, &Frame<E>),
        known: &Knowledge<E>,
        report: &mut FaultReport,
    ) -> Verdict {
        self.let_go
            .retain(|(_, since)| *since + LONGEST_BLEND > frame.render.tick());
        for figure in &frame.figures {
            let Some((id, dossier)) = figure.id.net_id().and_then(|id| Some((id, known.of(id)?)))
            else {
                continue;
            };
            if let Some(earlier) = before
                .figure(id)
                .filter(|it| it.controlled != figure.controlled)
            {
                // A shot may still be on its way to render time, even if its start was not sent.
                let is_plain = dossier.birth.is_none()
                    && earlier.key.is_none()
                    && self.let_go.iter().all(|(other, _)| *other != id);
                let is_checkable = !dossier.jumps_after(before.render)
                    && !dossier.has_returned
                    && !dossier.was_member
                    && !dossier.is_gone;
                if is_checkable && (is_plain || earlier.controlled) {
                    check_handover((before, earlier), (frame, figure), report)?;
                }
            }
            // In a pause, a state of the same tick replaces the one that was controlled.
            let was_controlled = dossier.states.iter().any(|state| state.controlled)
                || before.figure(id).is_some_and(|it| it.controlled);
            if was_controlled && !figure.controlled {
                self.let_go.retain(|(other, _)| *other != id);
                self.let_go.push((id, frame.render.tick()));
            }
            if let Some((at, _)) = figure.interpolated
                && let Some((from, to)) = dossier.around(frame.render)
                && let Some((start, end)) = from.at.zip(to.at)
                && (from.teleports == to.teleports && !from.resting && !dossier.has_returned)
                && !dossier.was_member
                && dossier.states.iter().all(|state| !state.controlled)
            {
                let share =
                    (frame.render.since(from.tick) / to.tick.since(from.tick) as f64) as f32;
                let expected: Point =
                    [0, 1, 2].map(|axis| start[axis] + (end[axis] - start[axis]) * share);
                let is_there = distance(at, expected) <= slack(&[start, end]);
                self.glides |= is_there && distance(at, start) > 100.0 * slack(&[start, end]);
                if from.kind != to.kind && self.glides {
                    require!(
                        is_there,
                        Motion,
                        "{id} changed its variant at {at:?}, and not at {expected:?}"
                    );
                    report.handovers += 1;
                }
            }
        }
        Ok(())
    }
}

/// In the frame in which an entity changes timelines, it keeps its distance from the one that it was
/// on. Render time is what both frames can be measured against.
fn check_handover<E>(
    (before, earlier): (&Frame<E>, &Figure),
    (frame, figure): (&Frame<E>, &Figure),
    report: &mut FaultReport,
) -> Verdict {
    let Some((_, remote)) = figure.interpolated else {
        return Ok(());
    };
    let (id, gap) = (figure.id, distance(figure.at, remote));
    if figure.controlled {
        let is_kept = gap <= slack(&[remote]);
        require!(is_kept, Motion, "{id:?} jumped by {gap} when it was taken");
    } else if let Some((_, old_remote)) = earlier.interpolated {
        // To close the gap faster than time passes would be to go backward.
        let lead = -before.render.since(before.predicted);
        let left = 1.0 - frame.render.since(before.render) / lead.max(1.0);
        let old_gap = distance(earlier.at, old_remote);
        let slack = slack(&[remote, earlier.at]);
        // In a pause, only the rounding of the state that it is measured against may have changed.
        let is_kept =
            gap + slack >= old_gap * left as f32 || distance(figure.at, earlier.at) <= slack;
        require!(
            is_kept,
            Motion,
            "{id:?} went from {old_gap} to {gap} ahead when it was let go"
        );
    }
    report.handovers += 1;
    Ok(())
}
