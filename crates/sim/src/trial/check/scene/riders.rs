//! Whether a child is drawn on its parent.

use super::film::{Frame, Knowledge, distance, slack};
use crate::FaultReport;
use crate::trial::outcome::{Verdict, require};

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
