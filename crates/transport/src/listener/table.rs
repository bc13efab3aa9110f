//! A listener's links, with the indexes and queues that spare it from scanning them.
//!
//! Whatever may give a link work goes through `touch`, which queues it, and `settle` then brings the
//! caps, the events and the timer in line with it. Timers are a heap with lazy deletion. An id holds
//! a serial number beside its index, so a stale one in a queue finds nothing.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, HashMap, VecDeque};

use rustc_hash::FxHashMap;
use slab::Slab;
use tickwire_seal::Entropy;
use web_time::Instant;

use super::admission::Admission;
use super::path::Path;
use super::{LinkId, ListenerEvent};
use crate::{
    Address, ConnectionId, Link, ListenerConfig, Route, Standing, Transport, TransportStats,
};

#[derive(Debug)]
pub(super) struct Table {
    entries: Slab<Entry>,
    next_serial: u64,
    /// Peers choose these keys, so the hasher is the keyed one. Neither map is ever iterated.
    by_origin: HashMap<Address, LinkId>,
    by_connection: FxHashMap<ConnectionId, LinkId>,
    /// Links that may have something to send, or a timer to set.
    dirty: VecDeque<LinkId>,
    /// A timer counts only while it equals its entry's `armed`. A deadline that moves later keeps
    /// its timer, which is cheaper than moving it for every datagram.
    timers: BinaryHeap<Reverse<(Instant, LinkId)>>,
    /// At most one of each kind for each link.
    events: VecDeque<ListenerEvent>,
    /// News for the transports that have connections. An owner that never polls loses the oldest.
    pub(super) standings: VecDeque<(Address, Standing)>,
    max_standings: usize,
    pub(super) by_transport: [TransportStats; Transport::ALL.len()],
    pub(super) admission: Admission,
    pub(super) amplification_limited: u64,
    pub(super) resends: u64,
}

#[derive(Debug)]
pub(super) struct Entry {
    serial: u64,
    pub(super) link: Box<Link>,
    pub(super) connection_id: ConnectionId,
    pub(super) path: Path,
    /// The address that opened the link.
    origin: Address,
    armed: Option<Instant>,
    is_dirty: bool,
    is_announced_readable: bool,
    counts_as_pending: bool,
    counts_as_open: bool,
    counts_as_limited: bool,
    /// How many of the link's resends are in the table's total.
    resends_counted: u64,
}

impl Table {
    pub(super) fn new(config: &ListenerConfig) -> Self {
        Self {
            entries: Slab::new(),
            next_serial: 0,
            by_origin: HashMap::new(),
            by_connection: FxHashMap::default(),
            dirty: VecDeque::new(),
            timers: BinaryHeap::new(),
            events: VecDeque::new(),
            standings: VecDeque::new(),
            max_standings: config.max_links.saturating_mul(4),
            by_transport: Default::default(),
            admission: Admission::new(config),
            amplification_limited: 0,
            resends: 0,
        }
    }

    /// Links held, including those that have ended and wait for their event to be polled.
    pub(super) fn held(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn accepted(&self) -> u64 {
        self.next_serial
    }

    pub(super) fn get(&self, id: LinkId) -> Option<&Entry> {
        self.entries
            .get(id.index)
            .filter(|entry| entry.serial == id.serial)
    }

    pub(super) fn get_mut(&mut self, id: LinkId) -> Option<&mut Entry> {
        self.entries
            .get_mut(id.index)
            .filter(|entry| entry.serial == id.serial)
    }

    pub(super) fn by_origin(&self, address: Address) -> Option<(LinkId, &Link)> {
        let id = *self.by_origin.get(&address)?;
        Some((id, &self.get(id)?.link))
    }

    pub(super) fn by_connection(&self, id: ConnectionId) -> Option<LinkId> {
        self.by_connection.get(&id).copied()
    }

    /// Adds a link, which takes over bare datagrams from `origin`.
    pub(super) fn insert(&mut self, link: Link, route: Route, entropy: &mut Entropy) -> LinkId {
        let origin = route.peer;
        let connection_id = loop {
            let id = ConnectionId(entropy.next_u32());
            if id.0 != 0 && !self.by_connection.contains_key(&id) {
                break id;
            }
        };
        let serial = self.next_serial;
        self.next_serial += 1;
        let index = self.entries.insert(Entry {
            serial,
            link: Box::new(link),
            connection_id,
            path: Path::new(route),
            origin,
            armed: None,
            is_dirty: false,
            is_announced_readable: false,
            counts_as_pending: true,
            counts_as_open: true,
            counts_as_limited: false,
            resends_counted: 0,
        });
        let id = LinkId { serial, index };
        self.by_origin.insert(origin, id);
        self.by_connection.insert(connection_id, id);
        self.admission.links.add(origin);
        self.admission.pending.add(origin);
        let share = self.share_of(origin);
        (share.links, share.accepted) = (share.links + 1, share.accepted + 1);
        self.events.push_back(ListenerEvent::Accepted(id));
        id
    }

    /// Forgets a link. What the queues still hold of it is skipped when it comes up.
    pub(super) fn remove(&mut self, id: LinkId) -> bool {
        self.release(id);
        self.get(id).is_some() && self.entries.try_remove(id.index).is_some()
    }

    /// Gives up a link's addresses and its share of the caps.
    fn release(&mut self, id: LinkId) {
        let Some(entry) = self.get_mut(id).filter(|entry| entry.counts_as_open) else {
            return;
        };
        entry.counts_as_open = false;
        let was_pending = std::mem::take(&mut entry.counts_as_pending);
        let (origin, connection_id) = (entry.origin, entry.connection_id);
        if was_pending {
            self.admission.pending.remove(origin);
        }
        self.admission.links.remove(origin);
        self.by_connection.remove(&connection_id);
        if self.by_origin.get(&origin) == Some(&id) {
            self.by_origin.remove(&origin);
        }
        self.share_of(origin).links -= 1;
        self.note_standing(origin, Standing::Ended);
    }

    pub(super) fn share_of(&mut self, peer: Address) -> &mut TransportStats {
        &mut self.by_transport[peer.transport() as usize]
    }

    fn note_standing(&mut self, peer: Address, standing: Standing) {
        if peer.is_connection() {
            if self.standings.len() >= self.max_standings {
                self.standings.pop_front();
            }
            self.standings.push_back((peer, standing));
        }
    }

    /// The entry, marked to be visited by the next round of transmits.
    pub(super) fn touch(&mut self, id: LinkId) -> Option<&mut Entry> {
        if !std::mem::replace(&mut self.get_mut(id)?.is_dirty, true) {
            self.dirty.push_back(id);
        }
        self.entries.get_mut(id.index)
    }

    pub(super) fn pop_dirty(&mut self) -> Option<(LinkId, &mut Entry)> {
        loop {
            let id = self.dirty.pop_front()?;
            if self.get(id).is_some() {
                let entry = &mut self.entries[id.index];
                entry.is_dirty = false;
                return Some((id, entry));
            }
        }
    }

    pub(super) fn announce_readable(&mut self, id: LinkId) {
        if let Some(entry) = self.get_mut(id)
            && entry.link.is_readable()
            && !std::mem::replace(&mut entry.is_announced_readable, true)
        {
            self.events.push_back(ListenerEvent::Readable(id));
        }
    }

    /// Catches up with a link's state: its ending, its authentication and its next deadline.
    pub(super) fn settle(&mut self, id: LinkId) {
        let entry = self.entries.get_mut(id.index);
        let Some(entry) = entry.filter(|entry| entry.serial == id.serial && entry.counts_as_open)
        else {
            return;
        };
        let resends = entry.link.resends();
        self.resends += resends - std::mem::replace(&mut entry.resends_counted, resends);
        if let Some(cause) = entry.link.cause() {
            self.release(id);
            self.events.push_back(ListenerEvent::Closed(id, cause));
            return;
        }
        let promoted = !entry.link.is_pending() && std::mem::take(&mut entry.counts_as_pending);
        let limited =
            entry.link.has_withheld() && !std::mem::replace(&mut entry.counts_as_limited, true);
        let sooner = |at: &Instant| entry.armed.is_none_or(|armed| *at < armed);
        if let Some(at) = entry.link.deadline().filter(sooner) {
            entry.armed = Some(at);
            self.timers.push(Reverse((at, id)));
        }
        if promoted {
            let origin = entry.origin;
            self.admission.note_authenticated(origin);
            self.note_standing(origin, Standing::Authenticated);
        }
        self.amplification_limited += u64::from(limited);
    }

    /// A link whose timer has run out by `now`. The timer stays unset until it is settled.
    pub(super) fn pop_expired(&mut self, now: Instant) -> Option<LinkId> {
        loop {
            let Reverse((at, id)) = *self.timers.peek().filter(|entry| entry.0.0 <= now)?;
            self.timers.pop();
            if let Some(entry) = self.get_mut(id).filter(|entry| entry.armed == Some(at)) {
                entry.armed = None;
                return Some(id);
            }
        }
    }

    /// Moves the timers that would run out by `until` for nothing on to their links' deadlines.
    pub(super) fn refresh_timers(&mut self, until: Instant) {
        while let Some(mut timer) = self.timers.peek_mut()
            && let Reverse((at, id)) = *timer
            && at <= until
        {
            let entry = self.entries.get_mut(id.index);
            let Some(entry) = entry.filter(|it| it.serial == id.serial && it.armed == Some(at))
            else {
                PeekMut::pop(timer);
                continue;
            };
            let Some(later) = entry.link.deadline().filter(|deadline| *deadline > at) else {
                return;
            };
            entry.armed = Some(later);
            *timer = Reverse((later, id));
        }
    }

    pub(super) fn next_timer(&self) -> Option<Instant> {
        self.timers.peek().map(|Reverse((at, _))| *at)
    }

    /// Whether an event or a transmit waits to be polled.
    pub(super) fn has_work(&self) -> bool {
        let needs_visit = |entry: &Entry| {
            let ended = entry.link.cause().is_some();
            entry.counts_as_open && (ended || entry.armed.is_none() || entry.link.has_work())
        };
        !self.events.is_empty()
            || self
                .dirty
                .iter()
                .filter_map(|id| self.get(*id))
                .any(needs_visit)
    }

    pub(super) fn pop_event(&mut self) -> Option<ListenerEvent> {
        loop {
            let event = self.events.pop_front()?;
            if let Some(entry) = self.get_mut(event.link()) {
                if matches!(event, ListenerEvent::Readable(_)) {
                    entry.is_announced_readable = false;
                }
                return Some(event);
            }
        }
    }
}
