//! Kicks that a client may not have heard, kept for when it reconnects.
//!
//! A kick is no ban, so it must not land on a new login. A client that confirms its join says which
//! slot it has lost, which tells the two apart. One that does not is told once, on its next join,
//! and only of a kick that it cannot have heard.

use std::collections::BTreeMap;
use std::time::Duration;

use tickwire_game::Game;
use web_time::Instant;

use super::{Application, Slot};
use crate::EndCause;

/// Beyond this, the kick that is nearest to its end is forgotten.
const MAX_KEPT: usize = 4096;
/// A kick is kept this much longer than a hold, which covers all of a client's attempts.
const GRACE: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(crate) struct UnheardKicks(BTreeMap<String, Kick>);

#[derive(Debug)]
struct Kick {
    /// `None` if the client does not confirm.
    slot: Option<u64>,
    /// A kick, or a transfer by the rules.
    cause: EndCause,
    until: Instant,
}

impl UnheardKicks {
    /// `hold_ends` is when the slot would have been given up if its link had broken now.
    pub(crate) fn keep(&mut self, slot: &Slot, cause: &EndCause, hold_ends: Instant) {
        let kick = Kick {
            slot: slot.confirms.then_some(slot.id),
            cause: cause.clone(),
            until: hold_ends + GRACE,
        };
        self.0.insert(slot.user_id.clone(), kick);
        if self.0.len() > MAX_KEPT
            && let Some((user_id, _)) = self.0.iter().min_by_key(|(_, kick)| kick.until)
        {
            self.0.remove(&user_id.clone());
        }
    }

    pub(crate) fn awaits(&self, user_id: &str) -> bool {
        self.0.contains_key(user_id)
    }

    /// The kick that ended the slot which `application` is coming back to.
    pub(crate) fn tell<G: Game>(&mut self, application: &Application<G>) -> Option<EndCause> {
        let user_id = application.user_id();
        let kick = self.0.get(user_id)?;
        match kick.slot {
            // It stays, since the refusal may be lost too.
            Some(_) => (kick.slot == application.request.lost_slot).then(|| kick.cause.clone()),
            None if application.join.confirms => None,
            None => self.0.remove(user_id).map(|kick| kick.cause),
        }
    }

    pub(crate) fn forget(&mut self, user_id: &str) {
        self.0.remove(user_id);
    }

    pub(crate) fn forget_unless_sent(&mut self, user_id: &str) {
        if !(self.0.get(user_id)).is_some_and(|kick| matches!(kick.cause, EndCause::Sent(_))) {
            self.forget(user_id);
        }
    }

    pub(crate) fn forget_expired(&mut self, now: Instant) {
        self.0.retain(|_, kick| now < kick.until);
    }
}
