//! Kicks that a client may not have heard, kept for when it reconnects.
//!
//! A kick is no ban, so it must not land on a new login. A client that confirms its join says which
//! slot it has lost, which tells the two apart. One that does not is told once, on its next join
//! to that world, and only of a kick that it cannot have heard.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tickwire_game::Game;
use tickwire_replica::WorldKey;
use tickwire_transport::LinkId;
use web_time::Instant;

use super::{Application, Slot};
use crate::EndCause;

/// Beyond this, the kick that is nearest to its end is forgotten.
const MAX_KEPT: usize = 4096;
/// A kick is kept this much longer than a hold, which covers all of a client's attempts.
const GRACE: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(crate) struct UnheardKicks {
    kicks: BTreeMap<String, Kick>,
    /// The users of the kicks that links are trying to deliver.
    by_link: BTreeMap<LinkId, String>,
    by_hold_end: BTreeSet<(Instant, String)>,
    /// The users whose kicks have turned out to be missed since the last review.
    missed: BTreeSet<String>,
    /// The users whom gateways have been asked to send here.
    recalled: BTreeSet<String>,
}

#[derive(Debug)]
struct Kick {
    /// `None` if the client does not confirm.
    slot: Option<u64>,
    world: WorldKey,
    /// A kick, or a transfer by the rules.
    cause: EndCause,
    /// The link that is trying to deliver it. With none, it is known to have been missed.
    link: Option<LinkId>,
    hold_ends: Instant,
    /// Its user has been here since, to be told or to log in anew, or has gone to another server.
    has_returned: bool,
}

impl UnheardKicks {
    /// `hold_ends` is when the slot would have been given up if its link had broken now.
    pub(crate) fn keep(
        &mut self,
        slot: &Slot,
        world: &WorldKey,
        link: Option<LinkId>,
        cause: &EndCause,
        hold_ends: Instant,
    ) {
        let kick = Kick {
            slot: slot.confirms.then_some(slot.id),
            cause: cause.clone(),
            world: world.clone(),
            link,
            hold_ends,
            has_returned: false,
        };
        let user_id = &slot.user_id;
        self.remove(user_id);
        match link {
            Some(link) => _ = self.by_link.insert(link, user_id.clone()),
            None => _ = self.missed.insert(user_id.clone()),
        }
        self.by_hold_end.insert((hold_ends, user_id.clone()));
        self.kicks.insert(user_id.clone(), kick);
        if self.kicks.len() > MAX_KEPT {
            self.remove_oldest();
        }
    }

    fn remove(&mut self, user_id: &str) -> Option<Kick> {
        let (user_id, kick) = self.kicks.remove_entry(user_id)?;
        if let Some(link) = kick.link {
            self.by_link.remove(&link);
        }
        self.missed.remove(&user_id);
        self.by_hold_end.remove(&(kick.hold_ends, user_id));
        Some(kick)
    }

    fn remove_oldest(&mut self) {
        if let Some((_, user_id)) = self.by_hold_end.pop_first() {
            self.remove(&user_id);
        }
    }

    /// Notes that a link has ended without delivering its last frames.
    pub(crate) fn note_unheard(&mut self, link: LinkId) {
        if let Some(user_id) = self.by_link.remove(&link)
            && let Some(kick) = self.kicks.get_mut(&user_id)
        {
            kick.link = None;
            self.missed.insert(user_id);
        }
    }

    /// Stops asking for a user whom another server wants, since that one waits for this.
    pub(crate) fn note_moved(&mut self, user_id: &str) {
        if let Some(kick) = self.kicks.get_mut(user_id) {
            kick.has_returned = true;
        }
    }

    pub(crate) fn awaits(&self, user_id: &str) -> bool {
        self.kicks.contains_key(user_id)
    }

    /// The kick that ended the slot which `application` is coming back to.
    pub(crate) fn tell<G: Game>(&mut self, application: &Application<G>) -> Option<EndCause> {
        let user_id = application.user_id();
        let kick = self.kicks.get_mut(user_id)?;
        kick.has_returned = true;
        match kick.slot {
            // It stays, since the refusal may be lost too.
            Some(_) => (kick.slot == application.request.lost_slot).then(|| kick.cause.clone()),
            None if application.join.confirms || application.join.world != kick.world => None,
            None => self.remove(user_id).map(|kick| kick.cause),
        }
    }

    pub(crate) fn forget(&mut self, user_id: &str) {
        self.remove(user_id);
    }

    pub(crate) fn forget_unless_sent(&mut self, user_id: &str) {
        if !(self.kicks.get(user_id)).is_some_and(|kick| matches!(kick.cause, EndCause::Sent(_))) {
            self.forget(user_id);
        }
    }

    pub(crate) fn forget_expired(&mut self, now: Instant) {
        while (self.by_hold_end.first()).is_some_and(|(hold_ends, _)| *hold_ends + GRACE <= now) {
            self.remove_oldest();
        }
    }

    /// Gives each user who is to be sent here from now on, or no longer.
    pub(crate) fn review(&mut self, now: Instant) -> Vec<(String, bool)> {
        let is_awaited = |it: &Kick| it.link.is_none() && !it.has_returned && now < it.hold_ends;
        let mut changes = Vec::new();
        self.recalled.retain(|user_id| {
            let stays = self.kicks.get(user_id).is_some_and(is_awaited);
            changes.extend((!stays).then(|| (user_id.clone(), false)));
            stays
        });
        for user_id in std::mem::take(&mut self.missed) {
            if self.kicks.get(&user_id).is_some_and(is_awaited)
                && self.recalled.insert(user_id.clone())
            {
                changes.push((user_id, true));
            }
        }
        changes
    }
}
