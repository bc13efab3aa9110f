//! Keeps track of what a client lacks of a whole scene.
//!
//! A client shows appearances, removals, the global state and events together, at the snapshots for
//! which it has them all. So each snapshot says which packets and reliable messages carry those that
//! are unacknowledged, or that some have not been sent yet.
//!
//! A batch of new entities can take seconds, and must not hold up everything else for that long.
//! Those that would are left out of the scene, and *stream* in. An event's entities never are.

use super::entry::{Candidate, Entry};
use super::log::{Delivery, SentLog};
use super::ranking::Queue;
use super::tracks::Tracks;
use crate::interest::Seen;
use crate::lane::trailer::Needs;

/// For how many snapshots in a row the budget may hold a scene back.
const PATIENCE: usize = 8;

/// How many packets back a snapshot may count on. With its own, they fit a client's window.
const HORIZON: u64 = 32;

/// Whether a client's scene waits for an item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Role {
    /// A new entity, which is waited for unless that would take too long.
    #[default]
    New,
    /// A removal, the global state, or a new entity that an event names or that replaces another.
    Required,
    /// A new entity that is not waited for.
    Streaming,
    /// The client has the entity.
    Held,
}

impl Role {
    pub(super) fn is_awaited(self) -> bool {
        matches!(self, Self::New | Self::Required)
    }
}

/// The packet that carried an item last, if the client can still be expected to get it.
pub(super) fn carrier(sent: u64, log: &SentLog) -> Option<u64> {
    let counts = || match log.delivery(sent) {
        Delivery::Acked => true,
        Delivery::InFlight => log.next_number() - sent <= HORIZON,
        Delivery::Lost => false,
    };
    (sent != 0 && counts()).then_some(sent)
}

/// What a snapshot needs besides the entries that it has.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Outlook {
    /// The earlier packets, counted back from the snapshot's first. `None` if something is unsent.
    pub(super) needs: Option<Needs>,
    /// The reliable messages so far, and how many of them it needs.
    pub(super) pushed: u64,
    pub(super) reliable: u64,
    /// The new entities that it does not carry start to stream.
    pub(super) gives_up: bool,
}

/// How far one client is from a whole scene.
#[derive(Debug, Default)]
pub(super) struct Completeness {
    /// The slots and serials of the entities that events have named since the last snapshot.
    pub(super) named: Vec<(u32, u64)>,
    /// The count of reliable messages up to the last that is waited for.
    reliable: u64,
    /// Snapshots since the last that could be complete.
    overdue: usize,
    /// There has been such a snapshot. Before it, there is no scene to keep whole.
    begun: bool,
    /// Found anew for each snapshot: some entity streams in.
    pub(super) streaming: bool,
    /// Likewise: the global state cannot be sent, since an older one is on the reliable stream.
    pub(super) blocked: bool,
}

impl Completeness {
    /// Notes that the reliable message with this count holds events.
    pub(super) fn note_events(&mut self, count: u64, view: &[Seen]) {
        self.reliable = count;
        // Snapshots may be skipped for any time, and this keeps the list no longer than the view.
        if self.named.len() > 2 * view.len() {
            self.named.sort_unstable();
            self.named.dedup();
            self.named.retain(|(slot, serial)| {
                let found = view.binary_search_by_key(slot, |seen| seen.slot);
                found.is_ok_and(|nth| view[nth].serial == *serial)
            });
        }
    }

    /// Starts a snapshot, whose tracks follow its view.
    pub(super) fn begin(&mut self, tracks: &mut Tracks) {
        (self.streaming, self.blocked) = (false, false);
        for (slot, serial) in self.named.drain(..) {
            if let Ok(nth) = (tracks.live).binary_search_by_key(&slot, |track| track.seen.slot)
                && let track = &mut tracks.live[nth]
                && track.seen.serial == serial
                && track.role != Role::Held
            {
                track.role = Role::Required;
            }
        }
    }

    /// Whether removals and the global state now go whatever the budget.
    pub(super) fn is_overdue(&self) -> bool {
        self.overdue >= PATIENCE
    }

    /// What a snapshot needs that has only `entries` of the `candidates`.
    pub(super) fn outlook(
        &self,
        candidates: &mut [Candidate],
        entries: &[Entry],
        (log, pushed): (&SentLog, u64),
    ) -> Outlook {
        let (mut packets, mut lacks_required) = (0, self.blocked);
        let (mut new_sent, mut new_left) = (0, 0);
        if entries.len() < candidates.len() {
            candidates.iter_mut().for_each(|one| one.chosen = false);
            for entry in entries {
                candidates[entry.candidate as usize].chosen = true;
            }
            for one in candidates.iter().filter(|one| one.role.is_awaited()) {
                match (one.chosen, carrier(one.sent, log)) {
                    (true, _) => new_sent += usize::from(one.queue == Queue::Awaited),
                    (false, Some(number)) if log.delivery(number) == Delivery::Acked => {}
                    (false, Some(number)) => packets |= 1 << (log.next_number() - 1 - number),
                    (false, None) if one.role == Role::New => new_left += 1,
                    (false, None) => lacks_required = true,
                }
            }
        }
        let patience = match self.begun && !self.streaming {
            true => PATIENCE.saturating_sub(self.overdue),
            false => 0,
        };
        let gives_up = new_left > new_sent * patience;
        let streaming = self.streaming || gives_up;
        let is_whole = !lacks_required && (new_left == 0 || gives_up);
        Outlook {
            needs: is_whole.then_some(Needs { packets, streaming }),
            pushed,
            reliable: self.reliable,
            gives_up,
        }
    }

    /// Notes that a snapshot was sent, which needs this many reliable messages.
    pub(super) fn conclude(&mut self, outlook: &Outlook, reliable: u64) {
        self.reliable = reliable;
        self.begun |= outlook.needs.is_some();
        self.overdue = outlook.needs.map_or(self.overdue + 1, |_| 0);
    }
}
