//! What the registry knows of one game server.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use web_time::Instant;

use super::parties::{World, WorldName, Worlds};
use crate::AssignRequest;
use crate::registry::{Eviction, SUSPECT_AFTER, ServerInfo, TRIAL_INTERVAL, warn_of_suspect};

#[derive(Debug)]
pub(super) struct Server {
    pub(super) info: ServerInfo,
    pub(super) refreshed: Instant,
    /// When it started, or last came back from silence.
    pub(super) back: Instant,
    pub(super) worlds: Worlds,
    /// Each connected user's token id.
    pub(super) live: BTreeMap<String, String>,
    pub(super) held: BTreeSet<String>,
    reserved: BTreeMap<String, Reservation>,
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
    world: Option<WorldName>,
    made: Instant,
    hold: Duration,
}

impl Server {
    pub(super) fn new(info: ServerInfo, now: Instant) -> Self {
        let mut worlds = Worlds::default();
        worlds.list(&info, now);
        Self {
            info,
            refreshed: now,
            back: now,
            worlds,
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
        let expired =
            (self.reserved.iter()).filter(|(_, it)| now.duration_since(it.made) > it.hold);
        for user_id in expired.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.unreserve(&user_id);
        }
        self.worlds.list(info, now);
    }

    pub(super) fn is_running(&self, now: Instant) -> bool {
        now.duration_since(self.refreshed) < ServerInfo::LIFETIME
    }

    pub(super) fn offers(&self, map_id: &str) -> bool {
        self.info.maps.iter().any(|map| map == map_id)
    }

    /// A world that it has, or would start.
    pub(super) fn world(&self, name: &WorldName) -> Option<&World> {
        let world = self.worlds.0.get(name);
        world.filter(|it| it.players.is_some() || self.info.party_size(&name.0).is_some())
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

    /// The slots that nobody has or is promised. A held one is its user's alone, even before the
    /// reported load has it.
    pub(super) fn room(&self) -> usize {
        let slots = self.info.load.max(self.live.len() + self.held.len());
        let free = self.info.capacity.saturating_sub(slots + self.coming());
        free.saturating_sub(self.worlds.promised())
    }

    pub(super) fn has_room_for_a_party(&self, map_id: &str) -> bool {
        let size = self.info.party_size(map_id);
        size.is_some_and(|size| size.max(1) <= self.room())
            && self.worlds.in_use() < self.info.max_parties
    }

    pub(super) fn reserve(
        &mut self,
        request: &AssignRequest<'_>,
        world: Option<WorldName>,
        now: Instant,
    ) {
        if let Some(name) = &world {
            let world = self.worlds.0.entry(name.clone()).or_default();
            world.size = self.info.party_size(request.map_id).unwrap_or(0);
            world.coming += 1;
            (world.tied, world.is_latest) = (Some((now, request.hold)), true);
        }
        let slot = Reservation {
            token_id: request.token_id.to_owned(),
            world,
            made: now,
            hold: request.hold,
        };
        self.reserved.insert(request.user_id.to_owned(), slot);
        self.trial = self.trial.map(|_| now + TRIAL_INTERVAL);
    }

    pub(super) fn unreserve(&mut self, user_id: &str) -> Option<Reservation> {
        let slot = self.reserved.remove(user_id)?;
        if let Some(world) = (slot.world.as_ref()).and_then(|name| self.worlds.0.get_mut(name)) {
            world.coming -= 1;
        }
        Some(slot)
    }

    /// Whether it is loading a member of this party.
    pub(super) fn is_loading_for(&self, name: &WorldName) -> bool {
        self.reserved.iter().any(|(user_id, slot)| {
            slot.world.as_ref() == Some(name)
                && self.claims.contains_key(user_id)
                && !self.has_entity_of(user_id)
        })
    }

    /// Whether the user was sent here with a party that has since been sent elsewhere.
    pub(super) fn is_left_behind(&self, user_id: &str) -> bool {
        let name = (self.reserved.get(user_id)).and_then(|slot| slot.world.as_ref());
        (name.and_then(|name| self.worlds.0.get(name))).is_some_and(|world| !world.is_latest)
    }

    pub(super) fn has_entity_of(&self, user_id: &str) -> bool {
        self.live.contains_key(user_id) || self.held.contains(user_id)
    }

    /// Whether it has asked for a user who has no slot there, to tell it of a kick.
    pub(super) fn awaits(&self, user_id: &str) -> bool {
        self.held.contains(user_id) && !self.claims.contains_key(user_id)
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
    /// only be told to end a connection. One that has no claim may be waiting to tell of a kick.
    pub(super) fn recall(&mut self, user_id: &str) -> Option<Eviction> {
        if !self.recalled.insert(user_id.to_owned()) {
            return None;
        }
        Some(match (self.claims.get(user_id), self.live.get(user_id)) {
            (None, Some(token_id)) => Eviction::new(user_id, token_id),
            (fence, _) => Eviction::of_slot(user_id, fence.copied().unwrap_or(0)),
        })
    }

    /// The user was sent here, and has asked again without getting in.
    pub(super) fn note_failure(&mut self, user_id: &str, world: Option<&WorldName>, now: Instant) {
        if let Some(world) = world.and_then(|name| self.worlds.0.get_mut(name)) {
            world.failures += 1;
        }
        if self.trial.is_none() {
            self.failed.insert(user_id.to_owned());
            if self.failed.len() == SUSPECT_AFTER {
                self.trial = Some(now + TRIAL_INTERVAL);
                warn_of_suspect(&self.info.id);
            }
        }
    }

    /// The user has got in.
    pub(super) fn admit(&mut self, user_id: &str) {
        let name = self.unreserve(user_id).and_then(|slot| slot.world);
        if let Some(world) = name.and_then(|name| self.worlds.0.get_mut(&name)) {
            (world.joined, world.failures) = (world.joined + 1, 0);
        }
        self.failed.clear();
        self.trial = None;
    }

    pub(super) fn is_passed_over(&self, now: Instant) -> bool {
        self.trial.is_some_and(|trial| now < trial)
    }
}
