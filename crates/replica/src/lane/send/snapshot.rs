use std::cmp::Reverse;

use tickwire_delta::{BitWriter, SizeReport, View};
use tickwire_game::{Game, NetId, prefetch};

use super::chain::{Chain, Receipt, Route};
use super::entry::{Entry, Form, Source, share_that_fits};
use super::job::Job;
use super::log::SentLog;
use super::outbox::Outbox;
use super::packer::{Context, Packer, parcel};
use super::tracks::Tracks;
use super::workshop::Workshop;
use crate::interest::Seen;
use crate::lane::format::{Identity, Status};
use crate::lane::spans::Span;

/// The priorities of what is not an entity. An entity's is 1 by default.
const REMOVAL_PRIORITY: f32 = 4.0;
const GLOBAL_PRIORITY: f32 = 8.0;

/// How many candidates ahead their states are prefetched: about a miss's worth of coding.
const LOOK_AHEAD: usize = 6;

/// The most oversized states that may be unacknowledged. Others wait for their turn.
const MAX_PARCELS: u32 = 16;

/// Decides what one client's snapshots hold, and remembers what was sent.
pub(super) struct Snapshots<G: Game> {
    pub(super) log: SentLog,
    pub(super) packer: Packer,
    pub(super) report: Option<SizeReport>,
    tracks: Tracks<G::Entity>,
    global: Chain<G::Global>,
    global_urgency: f32,
    /// The last snapshot did not fit its budget, so this one probably needs ranking too.
    congested: bool,
}

/// What a snapshot held.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Summary {
    pub(super) entities: u64,
    pub(super) whole: u64,
    pub(super) oversized: u64,
    pub(super) deferred: u64,
    pub(super) value_bits: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    source: Source,
    /// Infinite for a controlled entity.
    urgency: f32,
    /// Breaks ties: the older entity goes first.
    serial: u64,
}

impl<G: Game> Snapshots<G> {
    pub(super) fn new(max_packet: usize) -> Self {
        Self {
            log: SentLog::new(),
            packer: Packer::new(max_packet),
            report: None,
            tracks: Tracks::new(),
            global: Chain::new(),
            global_urgency: 0.0,
            congested: false,
        }
    }

    pub(super) fn prefetch(&self) {
        self.log.prefetch();
        self.tracks.prefetch();
        self.packer.packets.prefetch();
    }

    /// Leaves the snapshot's packets in the packer, and its oversized states in `reliable`.
    pub(super) fn make(
        &mut self,
        job: &Job<'_, G>,
        view: &[Seen],
        shop: &mut Workshop<G>,
        reliable: &mut Outbox,
    ) -> Summary {
        self.tracks.follow(
            view,
            job.capture,
            job.player,
            &self.log,
            &mut shop.spare_chains,
        );
        self.gather(job, shop);
        if self.congested || !self.plan_all(job, shop) {
            self.plan_by_priority(job, shop);
        }
        self.congested = shop.entries.len() < shop.candidates.len();
        self.commit(job, shop, reliable)
    }

    /// Lists everything that the client is not known to have.
    fn gather(&mut self, job: &Job<'_, G>, shop: &mut Workshop<G>) {
        shop.candidates.clear();
        let mut add = |source, urgency: &mut f32, priority, serial| {
            *urgency += priority;
            let urgency = *urgency;
            shop.candidates.push(Candidate {
                source,
                urgency,
                serial,
            });
        };
        for (nth, removal) in (0..).zip(&mut self.tracks.removals) {
            add(
                Source::Removal(nth),
                &mut removal.urgency,
                REMOVAL_PRIORITY,
                nth.into(),
            );
        }
        if self.global.settle(&self.log) && !self.global.is_current(&job.capture.global) {
            add(Source::Global, &mut self.global_urgency, GLOBAL_PRIORITY, 0);
        }
        for (nth, track) in (0..).zip(&mut self.tracks.live) {
            if !track.chain.settle(&self.log) {
                continue;
            }
            let entity = &job.capture.entities[track.seen.slot as usize];
            let priority = if track.identity.view == View::Exact {
                f32::INFINITY
            } else if track.chain.is_current(entity.for_player(job.player).0) {
                continue;
            } else {
                // An entity at the edge of the view is sent a third as often as one nearby.
                entity.priority / (1.0 + 2.0 * track.seen.range)
            };
            add(
                Source::Track(nth),
                &mut track.urgency,
                priority,
                track.seen.serial,
            );
        }
    }

    /// The usual case, which needs no ranking. `false` if the budget is too small for it.
    fn plan_all(&mut self, job: &Job<'_, G>, shop: &mut Workshop<G>) -> bool {
        self.draft(job, shop, 0);
        shop.entries.len() == shop.candidates.len() && self.pack(job, shop) <= job.budget
    }

    fn plan_by_priority(&mut self, job: &Job<'_, G>, shop: &mut Workshop<G>) {
        // Urgencies are positive, so their bits sort as they do.
        let key = |one: &Candidate| (Reverse(one.urgency.to_bits()), one.serial);
        shop.candidates.sort_unstable_by_key(key);
        // One more than the controlled entities, so that no budget is too small for progress.
        let essential = 1 + shop
            .candidates
            .partition_point(|one| one.urgency.is_infinite());
        self.draft(job, shop, essential);
        loop {
            let bytes = self.pack(job, shop);
            if bytes <= job.budget || shop.entries.len() <= essential {
                return;
            }
            shop.entries.sort_unstable_by_key(|entry| entry.rank);
            let keep = share_that_fits(shop.entries.iter().map(Entry::weight), bytes, job.budget);
            shop.entries.truncate(keep.max(essential));
        }
    }

    /// Encodes the candidates in order, until they are sure to exceed the budget.
    fn draft(&mut self, job: &Job<'_, G>, shop: &mut Workshop<G>, essential: usize) {
        shop.entries.clear();
        shop.values.clear();
        let (mut bits, mut parcels) = (0, self.log.parcels_sent - self.log.parcels_acked);
        let first = shop.candidates.iter().take(LOOK_AHEAD);
        first.for_each(|candidate| self.prefetch_draft(job, candidate));
        for rank in 0..shop.candidates.len() {
            if let Some(later) = shop.candidates.get(rank + LOOK_AHEAD) {
                self.prefetch_draft(job, later);
            }
            let entry = self.entry(job, shop, rank);
            parcels += u32::from(entry.is_parcel());
            if entry.is_parcel() && parcels > MAX_PARCELS {
                continue;
            }
            bits += entry.weight();
            if bits / 8 > job.budget && shop.entries.len() >= essential {
                break;
            }
            shop.entries.push(entry);
        }
    }

    #[inline]
    fn prefetch_draft(&self, job: &Job<'_, G>, candidate: &Candidate) {
        if let Source::Track(nth) = candidate.source {
            let track = &self.tracks.live[nth as usize];
            prefetch::whole(&job.version(&track.seen).value);
            track.chain.prefetch_draft();
        }
    }

    #[inline]
    fn entry(&mut self, job: &Job<'_, G>, shop: &mut Workshop<G>, rank: usize) -> Entry {
        let Candidate { source, serial, .. } = shop.candidates[rank];
        let mut entry = Entry {
            order: Form::Whole.start() | serial,
            source,
            rank: rank as u32,
            identity: Identity::NONE,
            status: Status::default(),
            base_status: Status::default(),
            base: 0,
            value: Span::default(),
        };
        match source {
            Source::Removal(nth) => {
                entry.order = Form::Removal.start() | serial;
                entry.identity.id = NetId::new(self.tracks.removals[nth as usize].index, 0);
            }
            Source::Global => {
                entry.order = Form::Global.start();
                entry.encode(&mut self.global, &job.capture.global, job, &mut shop.values);
            }
            Source::Track(nth) => {
                let track = &mut self.tracks.live[nth as usize];
                entry.identity = track.identity;
                entry.encode(
                    &mut track.chain,
                    job.version(&track.seen),
                    job,
                    &mut shop.values,
                );
                if let Some(base) = track.chain.base().filter(|_| entry.base != 0) {
                    let index = track.identity.id.index();
                    entry.order = Form::delta_order(base, self.log.next_number(), index);
                }
            }
        }
        if entry.value.bits > job.max_value_bits() {
            entry.order = Form::Parcel.start() | serial;
        }
        entry
    }

    fn pack(&mut self, job: &Job<'_, G>, shop: &mut Workshop<G>) -> usize {
        shop.entries.sort_unstable_by_key(|entry| entry.order);
        let context = Context {
            tick: job.capture.tick,
            max_packet: job.max_packet,
            log: &self.log,
            values: &shop.values,
        };
        self.packer.pack(&shop.entries, context, &mut shop.packet)
    }

    fn commit(
        &mut self,
        job: &Job<'_, G>,
        shop: &mut Workshop<G>,
        reliable: &mut Outbox,
    ) -> Summary {
        let mut summary = Summary {
            deferred: (shop.candidates.len() - shop.entries.len()) as u64,
            ..Summary::default()
        };
        let mut packed = 0;
        for nth in 0..self.packer.contents.len() {
            let (header, entries) = self.packer.contents[nth].clone();
            let mut listed = 0;
            packed = entries.end;
            for nth in entries {
                let route = Route::Packet(listed);
                listed += u16::from(matches!(shop.entries[nth].source, Source::Track(_)));
                self.note_sent(job, shop, nth, header.number, route, &mut summary);
            }
            self.log
                .record(header, listed, self.packer.packets.len_of(nth));
        }
        for nth in packed..shop.entries.len() {
            let header = self.packer.contents[0].0;
            reliable.push(parcel(
                &shop.entries[nth],
                &header,
                &shop.values,
                &mut shop.packet,
            ));
            self.log.parcels_sent += 1;
            summary.oversized += 1;
            let route = Route::Parcel;
            self.note_sent(job, shop, nth, header.number, route, &mut summary);
        }
        summary
    }

    #[inline]
    fn note_sent(
        &mut self,
        job: &Job<'_, G>,
        shop: &mut Workshop<G>,
        entry: usize,
        number: u64,
        route: Route,
        summary: &mut Summary,
    ) {
        let entry = &shop.entries[entry];
        let receipt = Receipt {
            number,
            route,
            tick: job.capture.tick,
            capture: job.capture.number,
            status: entry.status,
            nth_send: 0,
        };
        summary.value_bits += entry.value.bits as u64;
        match entry.source {
            Source::Removal(nth) => self.tracks.removals[nth as usize].note_sent(number, &self.log),
            Source::Global => {
                self.global_urgency = 0.0;
                self.global.commit(receipt, &self.log);
            }
            Source::Track(nth) => {
                let track = &mut self.tracks.live[nth as usize];
                // Measured only now, since a draft may not be sent.
                if let Some(report) = &mut self.report {
                    let (version, delta) = (job.version(&track.seen), entry.base != 0);
                    let out = &mut BitWriter::new();
                    track
                        .chain
                        .draft(version, receipt.tick, delta, out, Some(report));
                }
                track.urgency = 0.0;
                track.introduced = true;
                track.chain.commit(receipt, &self.log);
                summary.entities += 1;
                summary.whole += u64::from(entry.base == 0);
            }
        }
    }
}
