//! Keeps one client's per-entity state in step with its view.
//!
//! The view and the tracks are both sorted by slot, so they are compared in one pass. An index is
//! either tracked or being removed, never both, and a removal is repeated until it is acknowledged.

use std::mem;

use derive_where::derive_where;
use tickwire_delta::Delta;
use tickwire_game::Game;
use tickwire_game::internal::prefetch;

use super::baselines::Baselines;
use super::log::{Delivery, SentLog};
use super::picture::Role;
use crate::PlayerId;
use crate::capture::Capture;
use crate::interest::Seen;
use crate::lane::format::Identity;

/// Enough for churn, without holding on to the memory of a crowd that has dispersed.
const MAX_SPARE_BASELINES: usize = 1024;

/// The entities that one client should have, and those that it has yet to forget.
#[derive_where(Default)]
pub(super) struct Tracks<E: Delta> {
    /// By rising slot.
    pub(super) live: Vec<Track<E>>,
    /// By rising index. No live track has one of their indexes.
    pub(super) removals: Vec<PendingRemoval>,
}

/// One entity in one client's view.
#[derive_where(Default)]
pub(super) struct Track<E: Delta> {
    pub(super) seen: Seen,
    pub(super) identity: Identity,
    /// Grows with each snapshot for which the entity has to wait.
    pub(super) urgency: f32,
    /// The client may hold an entity at this index.
    pub(super) introduced: bool,
    pub(super) role: Role,
    /// The last packet that carried it, or 0.
    pub(super) sent: u64,
    pub(super) baselines: Baselines<E>,
}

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

impl<E: Delta> Tracks<E> {
    pub(super) fn prefetch(&self) {
        prefetch::whole(&*self.live);
    }

    /// Makes the tracks those of `view`.
    pub(super) fn follow<G: Game<Entity = E>>(
        &mut self,
        view: &[Seen],
        capture: &Capture<G>,
        (player, team): (PlayerId, Option<crate::Team>),
        log: &SentLog,
        spare_baselines: &mut Vec<Baselines<E>>,
    ) {
        for seen in view {
            capture.entities[seen.slot as usize].prefetch_all_but_value();
        }
        self.live
            .iter()
            .for_each(|track| track.baselines.prefetch_records());
        self.removals.retain_mut(|removal| removal.is_open(log));
        let serials = self.live.iter().map(|track| track.seen.serial);
        if !serials.eq(view.iter().map(|seen| seen.serial)) {
            self.drop_unseen(view, log, spare_baselines);
            self.add_new(view, capture, spare_baselines);
        }
        for (track, seen) in self.live.iter_mut().zip(view) {
            let entity = &capture.entities[seen.slot as usize];
            let (version, spawn_key) = entity.for_player(player, team);
            let identity = Identity {
                id: entity.id,
                view: version.view,
                spawn_key,
            };
            track.seen = *seen;
            if mem::replace(&mut track.identity, identity) != identity {
                if track.baselines.base().is_some() {
                    tracing::debug!(%player, entity = %identity.id, "its owner changed, so its baseline is reset");
                }
                track.baselines.reset();
            }
        }
    }

    pub(super) fn is_removing(&self, index: u32) -> bool {
        let found = self.removals.binary_search_by_key(&index, |one| one.index);
        found.is_ok()
    }

    /// Whether a track or a removal has this index.
    pub(super) fn speaks_of(&self, index: u32) -> bool {
        self.is_removing(index) || self.live.iter().any(|it| it.identity.id.index() == index)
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

    fn drop_unseen(
        &mut self,
        view: &[Seen],
        log: &SentLog,
        spare_baselines: &mut Vec<Baselines<E>>,
    ) {
        let mut view = view.iter().peekable();
        self.live.retain_mut(|track| {
            while view.next_if(|seen| seen.slot < track.seen.slot).is_some() {}
            let stays = view
                .peek()
                .is_some_and(|seen| seen.serial == track.seen.serial);
            if !stays && spare_baselines.len() < MAX_SPARE_BASELINES {
                track.baselines.reset();
                spare_baselines.push(mem::take(&mut track.baselines));
            }
            if !stays && track.introduced {
                let index = track.identity.id.index();
                self.removals.push(PendingRemoval::new(index, log));
            }
            stays
        });
        self.removals.sort_unstable_by_key(|removal| removal.index);
    }

    /// Merges from the back, so that each track that stays moves at most once.
    fn add_new<G: Game<Entity = E>>(
        &mut self,
        view: &[Seen],
        capture: &Capture<G>,
        spare_baselines: &mut Vec<Baselines<E>>,
    ) {
        let mut unplaced = self.live.len();
        self.fit(view.len());
        self.live.resize_with(view.len(), Track::default);
        for (place, seen) in view.iter().enumerate().rev() {
            if unplaced > place {
                break;
            }
            if self.live[..unplaced].last().map(|last| last.seen.slot) == Some(seen.slot) {
                unplaced -= 1;
                self.live.swap(unplaced, place);
                continue;
            }
            let id = capture.entities[seen.slot as usize].id;
            // The new state replaces whatever the client has at the index, whereas a removal
            // that went on being repeated would take the newcomer away.
            let removal = self
                .removals
                .binary_search_by_key(&id.index(), |one| one.index);
            let replaces = removal.map(|nth| self.removals.remove(nth)).is_ok();
            let track = &mut self.live[place];
            track.identity.id = id;
            (track.urgency, track.sent) = (0.0, 0);
            track.role = if replaces { Role::Required } else { Role::New };
            track.introduced = replaces;
            track.baselines = spare_baselines.pop().unwrap_or_default();
        }
    }

    /// Leaves room for churn, without holding on to the memory of a crowd that has dispersed.
    fn fit(&mut self, len: usize) {
        let roomy = len + len / 4 + 8;
        if len > self.live.capacity() {
            self.live.reserve_exact(roomy - self.live.len());
        } else if self.live.capacity() > 4 * roomy {
            self.live.shrink_to(roomy);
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
