//! What the registry knows of one game server.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use web_time::Instant;

use crate::AssignRequest;
use crate::registry::{
    Eviction, Hosting, SUSPECT_AFTER, ServerInfo, TRIAL_INTERVAL, warn_of_suspect,
};

#[derive(Debug)]
pub(super) struct Server {
    pub(super) info: ServerInfo,
    pub(super) refreshed: Instant,
    /// When it started, or last came back from silence.
    pub(super) back: Instant,
    /// The party that last took an instance open to any.
    tenant: Option<String>,
    /// Each connected user's token id.
    pub(super) live: BTreeMap<String, String>,
    pub(super) held: BTreeSet<String>,
    pub(super) reserved: BTreeMap<String, Reservation>,
    /// The fencing number of each user whom it may load and save.
    pub(super) claims: BTreeMap<String, u64>,
    /// The users whom it has been told to give up.
    recalled: BTreeSet<String>,
    /// The users who have failed to get in since it last admitted one.
    failed: BTreeSet<String>,
    /// When it gets its next newcomer, if it is suspect.
    trial: Option<Instant>,
}

#[derive(Debug)]
pub(super) struct Reservation {
    pub(super) token_id: String,
    made: Instant,
    hold: Duration,
}

impl Server {
    pub(super) fn new(info: ServerInfo, now: Instant) -> Self {
        Self {
            info,
            refreshed: now,
            back: now,
            tenant: None,
            live: BTreeMap::new(),
            held: BTreeSet::new(),
            reserved: BTreeMap::new(),
            claims: BTreeMap::new(),
            recalled: BTreeSet::new(),
            failed: BTreeSet::new(),
            trial: None,
        }
    }

    pub(super) fn refresh(&mut self, info: &ServerInfo, now: Instant) {
        if !self.is_running(now) {
            self.back = now;
        }
        self.info.clone_from(info);
        self.refreshed = now;
        (self.reserved).retain(|_, slot| now.duration_since(slot.made) <= slot.hold);
    }

    pub(super) fn is_running(&self, now: Instant) -> bool {
        now.duration_since(self.refreshed) < ServerInfo::LIFETIME
    }

    pub(super) fn offers(&self, map_id: &str, as_instance: bool, now: Instant) -> bool {
        self.is_running(now)
            && (self.info.hosting != Hosting::Shared) == as_instance
            && self.info.maps.iter().any(|map| map == map_id)
    }

    pub(super) fn party(&self) -> Option<&str> {
        if let Hosting::Party(party) = &self.info.hosting {
            return Some(party);
        }
        self.tenant.as_deref().filter(|_| self.is_in_use())
    }

    fn is_in_use(&self) -> bool {
        self.occupancy() + self.held.len() > 0
    }

    pub(super) fn is_free(&self) -> bool {
        self.info.hosting == Hosting::AnyParty && self.info.capacity > 0 && !self.is_in_use()
    }

    /// What servers are compared by. The reported load lags joins, and presence misses a server
    /// that does not report it.
    pub(super) fn occupancy(&self) -> usize {
        self.info.load.max(self.live.len()) + self.coming()
    }

    fn coming(&self) -> usize {
        let users = self.reserved.keys();
        users.filter(|user| !self.live.contains_key(*user)).count()
    }

    /// A held slot is its user's alone, even before the reported load has it.
    pub(super) fn has_room_for(&self, user_id: &str) -> bool {
        let slots = self.info.load.max(self.live.len() + self.held.len());
        self.has_entity_of(user_id) || slots + self.coming() < self.info.capacity
    }

    pub(super) fn reserve(&mut self, request: &AssignRequest<'_>, now: Instant) {
        self.tenant = request.party_id.map(str::to_owned);
        let slot = Reservation {
            token_id: request.token_id.to_owned(),
            made: now,
            hold: request.hold,
        };
        self.reserved.insert(request.user_id.to_owned(), slot);
        self.trial = self.trial.map(|_| now + TRIAL_INTERVAL);
    }

    pub(super) fn has_entity_of(&self, user_id: &str) -> bool {
        self.live.contains_key(user_id) || self.held.contains(user_id)
    }

    pub(super) fn remove_entity(&mut self, user_id: &str) {
        self.live.remove(user_id);
        self.held.remove(user_id);
        self.recalled.remove(user_id);
    }

    /// Whether it has the user's entity or has yet to save it.
    pub(super) fn holds(&self, user_id: &str) -> bool {
        self.claims.contains_key(user_id) || self.has_entity_of(user_id)
    }

    pub(super) fn drop_claim(&mut self, user_id: &str) {
        self.claims.remove(user_id);
        self.recalled.remove(user_id);
    }

    /// The order to give the user up, unless it has been sent. A server that makes no claims can
    /// only be told to end a connection.
    pub(super) fn recall(&mut self, user_id: &str) -> Option<Eviction> {
        if !self.recalled.insert(user_id.to_owned()) {
            return None;
        }
        let slot = (self.claims.get(user_id)).map(|&fence| Eviction::of_slot(user_id, fence));
        slot.or_else(|| Some(Eviction::new(user_id, self.live.get(user_id)?)))
    }

    /// The user was sent here, and has asked again without getting in.
    pub(super) fn note_failure(&mut self, user_id: &str, now: Instant) {
        if self.trial.is_none() {
            self.failed.insert(user_id.to_owned());
            if self.failed.len() == SUSPECT_AFTER {
                self.trial = Some(now + TRIAL_INTERVAL);
                warn_of_suspect(&self.info.id);
            }
        }
    }

    pub(super) fn clear_failures(&mut self) {
        self.failed.clear();
        self.trial = None;
    }

    pub(super) fn is_passed_over(&self, now: Instant) -> bool {
        self.trial.is_some_and(|trial| now < trial)
    }
}
