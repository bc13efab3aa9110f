//! Which user has which slot.

use std::collections::BTreeMap;
use std::sync::Arc;

use tickwire_replica::PlayerId;
use tickwire_transport::LinkId;
use web_time::Instant;

use crate::ServerConfig;
use crate::{Directory, Eviction, Presence, ServerInfo};

/// Every change here is also told to the registry, so that the two cannot disagree.
#[derive(Debug)]
pub(crate) struct Roster {
    slots: BTreeMap<String, Slot>,
    registry: Option<Arc<dyn Directory>>,
    entry: ServerInfo,
    capacity: usize,
    withdrawn: bool,
    next_refresh: Instant,
}

#[derive(Debug)]
pub(crate) struct Slot {
    pub(crate) player: PlayerId,
    /// As the rules were given it, encoded.
    pub(crate) join_data: Vec<u8>,
    pub(crate) state: SlotState,
}

#[derive(Debug)]
pub(crate) enum SlotState {
    Connected {
        link: LinkId,
        token_id: String,
    },
    Held {
        until: Instant,
        /// The link that was kicked for a second login. If it turns out to be alive, the slot is
        /// released; if it had crashed, the slot waits for that login.
        evicted: Option<LinkId>,
    },
}

impl Slot {
    fn link(&self) -> Option<LinkId> {
        match self.state {
            SlotState::Connected { link, .. } => Some(link),
            SlotState::Held { .. } => None,
        }
    }
}

impl Roster {
    pub(crate) fn new(
        config: &ServerConfig,
        address: String,
        identity_key: [u8; 32],
        registry: Option<Arc<dyn Directory>>,
        now: Instant,
    ) -> Self {
        let mut entry = ServerInfo::new(&config.server_id, address, config.capacity);
        entry.maps = vec![config.map_id.clone()];
        entry.hosting = config.hosting.clone();
        entry.identity_key = Some(identity_key);
        let mut roster = Self {
            slots: BTreeMap::new(),
            registry,
            entry,
            capacity: config.capacity,
            withdrawn: false,
            next_refresh: now,
        };
        roster.refresh(now);
        roster
    }

    pub(crate) fn slot(&self, user_id: &str) -> Option<&Slot> {
        self.slots.get(user_id)
    }

    pub(crate) fn link_of(&self, user_id: &str) -> Option<LinkId> {
        self.slot(user_id)?.link()
    }

    pub(crate) fn links(&self) -> Vec<LinkId> {
        self.slots.values().filter_map(Slot::link).collect()
    }

    /// A held slot counts as taken, so that its player can always come back to it.
    pub(crate) fn has_room_for(&self, user_id: &str) -> bool {
        self.slots.len() < self.capacity || self.slots.contains_key(user_id)
    }

    pub(crate) fn set_state(&mut self, user_id: &str, state: SlotState) {
        if let Some(slot) = self.slots.remove(user_id) {
            self.insert(user_id, Slot { state, ..slot });
        }
    }

    /// Gives a slot to a user who has none.
    pub(crate) fn insert(&mut self, user_id: &str, slot: Slot) {
        let presence = match &slot.state {
            SlotState::Connected { token_id, .. } => Presence::Live { token_id },
            SlotState::Held { .. } => Presence::Held,
        };
        self.publish(user_id, presence);

        self.slots.insert(user_id.to_owned(), slot);
    }

    pub(crate) fn remove(&mut self, user_id: &str) {
        self.slots.remove(user_id);
        self.publish(user_id, Presence::Gone);
    }

    fn publish(&self, user_id: &str, presence: Presence<'_>) {
        if let Some(registry) = self.registry() {
            registry.set_presence(&self.entry.id, user_id, presence);
        }
    }

    /// The users whose held slots meet a condition on their deadline and evicted link.
    pub(crate) fn held_where(
        &self,
        condition: impl Fn(Instant, Option<LinkId>) -> bool,
    ) -> Vec<String> {
        let meets = |slot: &Slot| matches!(slot.state, SlotState::Held { until, evicted } if condition(until, evicted));
        let held = self.slots.iter().filter(|(_, slot)| meets(slot));
        held.map(|(user_id, _)| user_id.clone()).collect()
    }

    pub(crate) fn refresh(&mut self, now: Instant) {
        if now < self.next_refresh {
            return;
        }
        self.next_refresh = now + ServerInfo::REFRESH_INTERVAL;
        self.entry.load = self.slots.len();
        if let Some(registry) = self.registry() {
            registry.register(&self.entry, now);
        }
    }

    /// Tokens that are already out stay good, so only the registry hears of a lower capacity.
    pub(crate) fn set_assignable(&mut self, assignable: bool, now: Instant) {
        self.entry.capacity = if assignable { self.capacity } else { 0 };
        self.next_refresh = now;
        self.refresh(now);
    }

    /// Without a registry there is no telling, and the client's own backend has to know.
    pub(crate) fn may_exist(&self, map_id: &str, now: Instant) -> bool {
        let registry = self.registry.as_ref();
        registry.is_none_or(|registry| registry.hosts_map(map_id, now))
    }

    pub(crate) fn poll_eviction(&self) -> Option<Eviction> {
        self.registry()?.poll_eviction(&self.entry.id)
    }

    /// The registry is kept, since dropping the last handle to one may wait for its writes.
    pub(crate) fn withdraw(&mut self) {
        if let Some(registry) = self.registry() {
            registry.deregister(&self.entry.id);
        }
        self.withdrawn = true;
    }

    fn registry(&self) -> Option<&dyn Directory> {
        self.registry.as_deref().filter(|_| !self.withdrawn)
    }
}
