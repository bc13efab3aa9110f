//! A listener's links, with the indexes and queues that spare it from scanning them.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::net::SocketAddr;
use std::time::Instant;

use rustc_hash::FxHashMap;
use slab::Slab;
use tickwire_seal::Entropy;

use super::admission::Admission;
use super::path::Path;
use super::{LinkId, ListenerEvent};
use crate::{ConnectionId, Link, ListenerConfig};

#[derive(Debug)]
pub(super) struct Table {
    slots: Slab<Slot>,
    next_serial: u64,
    /// Peers choose these keys, so the hasher is the keyed one. Neither map is ever iterated.
    by_origin: HashMap<SocketAddr, LinkId>,
    by_connection: FxHashMap<ConnectionId, LinkId>,
    /// Links that may have something to send, or a timer to set.
    dirty: VecDeque<LinkId>,
    /// An entry counts only while it equals its slot's `armed`. A deadline that moves later keeps
    /// its entry, which is cheaper than moving it for every datagram.
    timers: BinaryHeap<Reverse<(Instant, LinkId)>>,
    /// At most one of each kind for each link.
    events: VecDeque<ListenerEvent>,
    pub(super) admission: Admission,
    pub(super) amplification_limited: u64,
    pub(super) resends: u64,
}

#[derive(Debug)]
pub(super) struct Slot {
    serial: u64,
    pub(super) link: Box<Link>,
    pub(super) connection_id: ConnectionId,
    pub(super) path: Path,
    /// The address that opened the link.
    origin: SocketAddr,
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
            slots: Slab::new(),
            next_serial: 0,
            by_origin: HashMap::new(),
            by_connection: FxHashMap::default(),
            dirty: VecDeque::new(),
            timers: BinaryHeap::new(),
            events: VecDeque::new(),
            admission: Admission::new(config),
            amplification_limited: 0,
            resends: 0,
        }
    }

    /// Links held, including those that have ended and wait for their event to be polled.
    pub(super) fn held(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn accepted(&self) -> u64 {
        self.next_serial
    }

    pub(super) fn get(&self, id: LinkId) -> Option<&Slot> {
        self.slots
            .get(id.index)
            .filter(|slot| slot.serial == id.serial)
    }

    pub(super) fn get_mut(&mut self, id: LinkId) -> Option<&mut Slot> {
        self.slots
            .get_mut(id.index)
            .filter(|slot| slot.serial == id.serial)
    }

    pub(super) fn by_origin(&self, address: SocketAddr) -> Option<(LinkId, &Link)> {
        let id = *self.by_origin.get(&address)?;
        Some((id, &self.get(id)?.link))
    }

    pub(super) fn by_connection(&self, id: ConnectionId) -> Option<LinkId> {
        self.by_connection.get(&id).copied()
    }

    /// Adds a link, which takes over bare datagrams from `origin`.
    pub(super) fn insert(
        &mut self,
        link: Link,
        origin: SocketAddr,
        entropy: &mut Entropy,
    ) -> LinkId {
        let connection_id = loop {
            let id = ConnectionId(entropy.next_u32());
            if id.0 != 0 && !self.by_connection.contains_key(&id) {
                break id;
            }
        };
        let serial = self.next_serial;
        self.next_serial += 1;
        let index = self.slots.insert(Slot {
            serial,
            link: Box::new(link),
            connection_id,
            path: Path::new(origin),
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
        self.admission.links.add(origin.ip());
        self.admission.pending.add(origin.ip());
        self.events.push_back(ListenerEvent::Accepted(id));
        id
    }

    /// Forgets a link. What the queues still hold of it is skipped when it comes up.
    pub(super) fn remove(&mut self, id: LinkId) -> bool {
        self.release(id);
        self.get(id).is_some() && self.slots.try_remove(id.index).is_some()
    }

    /// Gives up a link's addresses and its place under the caps.
    fn release(&mut self, id: LinkId) {
        let Some(slot) = self.get_mut(id).filter(|slot| slot.counts_as_open) else {
            return;
        };
        slot.counts_as_open = false;
        let was_pending = std::mem::take(&mut slot.counts_as_pending);
        let (origin, connection_id) = (slot.origin, slot.connection_id);
        if was_pending {
            self.admission.pending.remove(origin.ip());
        }
        self.admission.links.remove(origin.ip());
        self.by_connection.remove(&connection_id);
        if self.by_origin.get(&origin) == Some(&id) {
            self.by_origin.remove(&origin);
        }
    }

    /// The slot, marked to be visited by the next round of transmits.
    pub(super) fn touch(&mut self, id: LinkId) -> Option<&mut Slot> {
        if !std::mem::replace(&mut self.get_mut(id)?.is_dirty, true) {
            self.dirty.push_back(id);
        }
        self.slots.get_mut(id.index)
    }

    pub(super) fn pop_dirty(&mut self) -> Option<(LinkId, &mut Slot)> {
        loop {
            let id = self.dirty.pop_front()?;
            if self.get(id).is_some() {
                let slot = &mut self.slots[id.index];
                slot.is_dirty = false;
                return Some((id, slot));
            }
        }
    }

    pub(super) fn announce_readable(&mut self, id: LinkId) {
        if let Some(slot) = self.get_mut(id)
            && slot.link.is_readable()
            && !std::mem::replace(&mut slot.is_announced_readable, true)
        {
            self.events.push_back(ListenerEvent::Readable(id));
        }
    }

    /// Catches up with a link's state: its ending, its authentication and its next deadline.
    pub(super) fn settle(&mut self, id: LinkId) {
        let slot = self.slots.get_mut(id.index);
        let Some(slot) = slot.filter(|slot| slot.serial == id.serial && slot.counts_as_open) else {
            return;
        };
        let resends = slot.link.resends();
        self.resends += resends - std::mem::replace(&mut slot.resends_counted, resends);
        if let Some(cause) = slot.link.cause() {
            self.release(id);
            self.events.push_back(ListenerEvent::Closed(id, cause));
            return;
        }
        let promoted = !slot.link.is_pending() && std::mem::take(&mut slot.counts_as_pending);
        let limited =
            slot.link.has_withheld() && !std::mem::replace(&mut slot.counts_as_limited, true);
        let sooner = |at: &Instant| slot.armed.is_none_or(|armed| *at < armed);
        if let Some(at) = slot.link.deadline().filter(sooner) {
            slot.armed = Some(at);
            self.timers.push(Reverse((at, id)));
        }
        if promoted {
            self.admission.pending.remove(slot.origin.ip());
        }
        self.amplification_limited += u64::from(limited);
    }

    /// A link whose timer has run out by `now`. The timer stays unset until it is settled.
    pub(super) fn pop_expired(&mut self, now: Instant) -> Option<LinkId> {
        loop {
            let Reverse((at, id)) = *self.timers.peek().filter(|entry| entry.0.0 <= now)?;
            self.timers.pop();
            if let Some(slot) = self.get_mut(id).filter(|slot| slot.armed == Some(at)) {
                slot.armed = None;
                return Some(id);
            }
        }
    }

    pub(super) fn next_timer(&self) -> Option<Instant> {
        self.timers.peek().map(|Reverse((at, _))| *at)
    }

    /// Whether an event or a transmit waits to be polled.
    pub(super) fn has_work(&self) -> bool {
        let needs_visit = |slot: &Slot| {
            let ended = slot.link.cause().is_some();
            slot.counts_as_open && (ended || slot.armed.is_none() || slot.link.has_work())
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
            if let Some(slot) = self.get_mut(event.link()) {
                if matches!(event, ListenerEvent::Readable(_)) {
                    slot.is_announced_readable = false;
                }
                return Some(event);
            }
        }
    }
}
