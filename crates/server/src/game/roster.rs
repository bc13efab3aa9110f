//! Which user has which place in the world.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use tickwire_replica::PlayerId;
use tickwire_transport::LinkId;

use super::ServerConfig;
use crate::{Directory, Eviction, Presence, ServerInfo};

/// Every change here is also told to the registry, so that the two cannot disagree.
#[derive(Debug)]
pub(super) struct Roster {
    seats: BTreeMap<String, Seat>,
    connected: usize,
    registry: Option<Arc<dyn Directory>>,
    entry: ServerInfo,
    capacity: usize,
    withdrawn: bool,
    next_refresh: Instant,
}

#[derive(Debug)]
pub(super) struct Seat {
    pub(super) player: PlayerId,
    /// As the rules were given it, encoded.
    pub(super) join_data: Vec<u8>,
    pub(super) standing: Standing,
}

#[derive(Debug)]
pub(super) enum Standing {
    Connected {
        link: LinkId,
        token_id: String,
    },
    Held {
        until: Instant,
        /// The link that was kicked for a second login. If it turns out to be alive, the place is
        /// released; if it had crashed, the place waits for that login.
        evicted: Option<LinkId>,
    },
}

impl Seat {
    fn link(&self) -> Option<LinkId> {
        match self.standing {
            Standing::Connected { link, .. } => Some(link),
            Standing::Held { .. } => None,
        }
    }
}

impl Roster {
    pub(super) fn new(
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
            seats: BTreeMap::new(),
            connected: 0,
            registry,
            entry,
            capacity: config.capacity,
            withdrawn: false,
            next_refresh: now,
        };
        roster.refresh(now);
        roster
    }

    pub(super) fn connected(&self) -> usize {
        self.connected
    }

    pub(super) fn seat(&self, user_id: &str) -> Option<&Seat> {
        self.seats.get(user_id)
    }

    pub(super) fn link_of(&self, user_id: &str) -> Option<LinkId> {
        self.seat(user_id)?.link()
    }

    pub(super) fn links(&self) -> Vec<LinkId> {
        self.seats.values().filter_map(Seat::link).collect()
    }

    /// A held slot counts as taken, so that its player can always come back to it.
    pub(super) fn has_room_for(&self, user_id: &str) -> bool {
        self.seats.len() < self.capacity || self.seats.contains_key(user_id)
    }

    pub(super) fn set_standing(&mut self, user_id: &str, standing: Standing) {
        if let Some(seat) = self.seats.get(user_id) {
            let (player, join_data) = (seat.player, seat.join_data.clone());
            self.set(
                user_id,
                Some(Seat {
                    player,
                    join_data,
                    standing,
                }),
            );
        }
    }

    /// Gives a user a seat, changes it, or with `None` takes it away.
    pub(super) fn set(&mut self, user_id: &str, seat: Option<Seat>) {
        let presence = match seat.as_ref().map(|seat| &seat.standing) {
            Some(Standing::Connected { token_id, .. }) => Presence::Live { token_id },
            Some(Standing::Held { .. }) => Presence::Held,
            None => Presence::Gone,
        };
        if let Some(registry) = self.registry() {
            registry.set_presence(&self.entry.id, user_id, presence);
        }
        self.connected -= usize::from(self.link_of(user_id).is_some());
        match seat {
            Some(seat) => self.seats.insert(user_id.to_owned(), seat),
            None => self.seats.remove(user_id),
        };
        self.connected += usize::from(self.link_of(user_id).is_some());
    }

    /// The users whose held places meet a condition on their deadline and evicted link.
    pub(super) fn held_where(
        &self,
        condition: impl Fn(Instant, Option<LinkId>) -> bool,
    ) -> Vec<String> {
        let meets = |seat: &Seat| matches!(seat.standing, Standing::Held { until, evicted } if condition(until, evicted));
        let held = self.seats.iter().filter(|(_, seat)| meets(seat));
        held.map(|(user_id, _)| user_id.clone()).collect()
    }

    pub(super) fn refresh(&mut self, now: Instant) {
        if now < self.next_refresh {
            return;
        }
        self.next_refresh = now + ServerInfo::REFRESH_INTERVAL;
        self.entry.load = self.seats.len();
        if let Some(registry) = self.registry() {
            registry.register(&self.entry, now);
        }
    }

    /// Tokens that are already out stay good, so only the registry hears of a lower capacity.
    pub(super) fn set_assignable(&mut self, assignable: bool, now: Instant) {
        self.entry.capacity = if assignable { self.capacity } else { 0 };
        self.next_refresh = now;
        self.refresh(now);
    }

    /// Without a registry there is no telling, and the client's own backend has to know.
    pub(super) fn may_exist(&self, map_id: &str, now: Instant) -> bool {
        let registry = self.registry.as_ref();
        registry.is_none_or(|registry| registry.hosts_map(map_id, now))
    }

    pub(super) fn poll_eviction(&self) -> Option<Eviction> {
        self.registry()?.poll_eviction(&self.entry.id)
    }

    /// The registry is kept, since dropping the last handle to one may wait for its writes.
    pub(super) fn withdraw(&mut self) {
        if let Some(registry) = self.registry() {
            registry.deregister(&self.entry.id);
        }
        self.withdrawn = true;
    }

    fn registry(&self) -> Option<&dyn Directory> {
        self.registry.as_deref().filter(|_| !self.withdrawn)
    }
}
