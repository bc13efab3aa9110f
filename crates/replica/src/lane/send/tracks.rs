//! Keeps one client's per-entity state in step with its view.
//!
//! The view and the tracks are both sorted by slot, so they are compared in one pass. An index is
//! either tracked or being removed, never both, and a removal is repeated until it is acknowledged.

use tickwire_delta::View;
use tickwire_game::Game;
use tickwire_game::internal::prefetch;

use super::baselines::Baselines;
use super::completeness::Role;
use super::count::Count;
use super::log::{Delivery, SentLog};
use crate::capture::Capture;
use crate::interest::Seen;
use crate::slots::fit;

/// The entities that one client should have, and those that it has yet to forget.
#[derive(Debug, Default)]
pub(super) struct Tracks {
    /// By rising slot.
    pub(super) live: Vec<Track>,
    /// By rising index. No live track has one of their indexes.
    pub(super) removals: Vec<PendingRemoval>,
}

/// One entity in one client's view. It is as large as a cache line.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Track {
    pub(super) seen: Seen,
    /// Of its id.
    pub(super) index: u32,
    pub(super) view: View,
    pub(super) has_spawn_key: bool,
    /// Grows with each snapshot for which the entity has to wait.
    pub(super) urgency: f32,
    /// The client may hold an entity at this index.
    pub(super) introduced: bool,
    pub(super) role: Role,
    /// The last packet that carried it, or 0.
    pub(super) sent: Count,
    /// Its place in that packet's list.
    pub(super) position: u16,
    pub(super) baselines: Baselines,
}

const _: () = assert!(size_of::<Track>() == 64);

/// An index that the client is told to vacate until it has acknowledged that.
#[derive(Debug)]
pub(super) struct PendingRemoval {
    pub(super) index: u32,
    pub(super) urgency: f32,
    /// The last packet that carried it, or 0.
    pub(super) sent: u64,
    /// A packet that carried it.
    watched: Option<u64>,
    /// An oversized state that is still on its way could bring the entity back, so only a
    /// packet sent after this many have arrived settles the removal.
    oversized: u32,
}

impl Tracks {
    pub(super) fn prefetch(&self) {
        prefetch::whole(&*self.live);
    }

    /// Makes the tracks those of `view`.
    pub(super) fn follow<G: Game>(&mut self, view: &[Seen], capture: &Capture<G>, log: &SentLog) {
        self.removals.retain_mut(|removal| removal.is_open(log));
        fit(&mut self.removals, 4);
        let serials = self.live.iter().map(|track| track.seen.serial);
        if !serials.eq(view.iter().map(|seen| seen.serial)) {
            self.drop_unseen(view, log);
            self.add_new(view, capture);
        }
    }

    /// A client holds a child back until it has the ancestors. So those that it lacks are waited for
    /// if the child is, and otherwise go before the rest of what streams in.
    pub(super) fn hasten_ancestors(&mut self, ancestry: &[(u32, u32)]) {
        /// As much as the highest priority adds.
        const HASTE: f32 = 64.0;
        for &(child, ancestor) in ancestry {
            let child = &self.live[child as usize];
            let is_needed = child.role == Role::Required || child.view == View::Exact;
            let is_sent = child.introduced;
            let ancestor = &mut self.live[ancestor as usize];
            if is_needed && ancestor.role != Role::Held {
                ancestor.role = Role::Required;
            } else if is_sent && !ancestor.introduced {
                ancestor.urgency += HASTE;
            }
        }
    }

    pub(super) fn is_removing(&self, index: u32) -> bool {
        let found = self.removals.binary_search_by_key(&index, |one| one.index);
        found.is_ok()
    }

    /// Whether a track or a removal has this index.
    pub(super) fn speaks_of(&self, index: u32) -> bool {
        self.is_removing(index) || self.live.iter().any(|it| it.index == index)
    }

    /// Has an entity that is gone removed even if it was never sent. `track` is its own, if any.
    pub(super) fn insist_on_removal(&mut self, index: u32, track: Option<usize>, log: &SentLog) {
        match track {
            Some(nth) => self.live[nth].introduced = true,
            None => {
                let place = self.removals.partition_point(|one| one.index < index);
                self.removals.insert(place, PendingRemoval::new(index, log));
            }
        }
    }

    fn drop_unseen(&mut self, view: &[Seen], log: &SentLog) {
        let mut view = view.iter().peekable();
        self.live.retain(|track| {
            while view.next_if(|seen| seen.slot < track.seen.slot).is_some() {}
            let stays = view
                .peek()
                .is_some_and(|seen| seen.serial == track.seen.serial);
            if !stays && track.introduced {
                self.removals.push(PendingRemoval::new(track.index, log));
            }
            stays
        });
        self.removals.sort_unstable_by_key(|removal| removal.index);
    }

    /// Merges from the back, so that each track that stays moves at most once.
    fn add_new<G: Game>(&mut self, view: &[Seen], capture: &Capture<G>) {
        let mut unplaced = self.live.len();
        self.fit(view.len());
        self.live.resize_with(view.len(), Track::default);
        for (place, seen) in view.iter().enumerate().rev() {
            if unplaced > place {
                break;
            }
            if self.live[..unplaced].last().map(|last| last.seen.slot) == Some(seen.slot) {
                unplaced -= 1;
                self.live[place] = self.live[unplaced];
                continue;
            }
            let id = capture.entities[seen.slot as usize].id;
            // The new state replaces whatever the client has at the index, whereas a removal
            // that went on being repeated would take the newcomer away.
            let removal = self
                .removals
                .binary_search_by_key(&id.index(), |one| one.index);
            let replaces = removal.map(|nth| self.removals.remove(nth)).is_ok();
            self.live[place] = Track {
                seen: *seen,
                index: id.index(),
                role: if replaces { Role::Required } else { Role::New },
                introduced: replaces,
                ..Track::default()
            };
        }
    }

    /// Leaves room for churn, without holding on to the memory of a crowd that has dispersed.
    fn fit(&mut self, len: usize) {
        let roomy = len + len / 16 + 4;
        if len > self.live.capacity() {
            self.live.reserve_exact(roomy - self.live.len());
        } else if self.live.capacity() > roomy + roomy / 8 + 4 {
            self.live.shrink_to(roomy);
        }
    }
}

impl Track {
    /// Notes how the client gets the entity now. States that it got otherwise are no baselines.
    #[inline]
    pub(super) fn identify(&mut self, view: View, has_spawn_key: bool) {
        if self.view != view || self.has_spawn_key != has_spawn_key {
            if self.baselines.first() != 0 {
                tracing::debug!(
                    entity = self.index,
                    "its owner or team changed, so its baseline is reset"
                );
            }
            (self.view, self.has_spawn_key) = (view, has_spawn_key);
            self.baselines = Baselines::default();
        }
    }
}

impl PendingRemoval {
    fn new(index: u32, log: &SentLog) -> Self {
        Self {
            index,
            urgency: 0.0,
            sent: 0,
            watched: None,
            oversized: log.oversized_sent,
        }
    }

    pub(super) fn note_sent(&mut self, number: u64, log: &SentLog) {
        (self.urgency, self.sent) = (0.0, number);
        if log.oversized_acked >= self.oversized {
            self.watched.get_or_insert(number);
        }
    }

    fn is_open(&mut self, log: &SentLog) -> bool {
        let delivery = self.watched.map(|number| log.delivery(number));
        if delivery == Some(Delivery::Lost) {
            self.watched = None;
        }
        delivery != Some(Delivery::Acked)
    }
}
