//! Whether a child is drawn on its parent.

use std::collections::BTreeSet;

use tickwire_game::{Game, NetId};
use tickwire_predict::{Scene, SceneEvent};

use super::film::{Frame, Knowledge, distance, slack};
use crate::FaultReport;
use crate::trial::outcome::{Verdict, require};

/// The entities that one session's game has been told are drawn.
#[derive(Default)]
pub(super) struct Cast(BTreeSet<NetId>);

impl Cast {
    pub(super) fn handle_event<E>(&mut self, event: &SceneEvent<E>) {
        match event {
            SceneEvent::Appeared(id) => _ = self.0.insert(*id),
            SceneEvent::Removed(id) => _ = self.0.remove(id),
            _ => {}
        }
    }

    /// A child that has appeared before its parent has no place to be drawn in.
    pub(super) fn check<G: Game>(&self, scene: &Scene<G>) -> Verdict {
        let is_child = |id: &&NetId| scene.latest(**id).and_then(G::parent).is_some();
        let lost = (self.0.iter().filter(is_child)).find(|id| scene.entity(**id).is_none());
        require!(
            lost.is_none(),
            Attachment,
            "{lost:?} appeared before its parent"
        );
        Ok(())
    }
}

pub(super) fn check<E>(
    frame: &Frame<E>,
    known: &Knowledge<E>,
    report: &mut FaultReport,
) -> Verdict {
    for figure in &frame.figures {
        let (id, at, ride) = (figure.id, figure.at, figure.ride.as_ref());
        let on = ride.map(|ride| ride.on);
        let is_whole = ride.is_none_or(|ride| ride.is_whole);
        require!(is_whole, Attachment, "{id:?} is drawn without {on:?}");

        // One that has only ever had one place has no correction or change of parent to fade out.
        let dossier = id.net_id().and_then(|id| known.of(id));
        let is_still = figure.key.is_none()
            && dossier.is_some_and(|it| it.birth.is_none() && !it.has_returned && !it.has_stirred);
        let parent = dossier.and_then(|it| it.states.back()?.on);
        if is_still && parent.is_some() {
            require!(on == parent, Attachment, "{id:?} appeared off {parent:?}");
            if let Some(place) = ride.and_then(|ride| ride.place) {
                let is_there = distance(at, place) <= slack(&[at, place]);
                require!(
                    is_there,
                    Attachment,
                    "{id:?} rides at {at:?}, not {place:?}"
                );
                report.rides += 1;
            }
        }
    }
    Ok(())
}
