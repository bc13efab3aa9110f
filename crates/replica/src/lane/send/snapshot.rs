//! Chooses what goes into one client's snapshot.
//!
//! If not everything fits the budget, a priority accumulator decides, as in Glenn Fiedler's "State
//! Synchronization": each waiting item gains its priority with every snapshot, and the highest go
//! first. Values are encoded as drafts, and nothing counts as sent until the choice is committed.

use std::cmp::Reverse;

use tickwire_delta::{BitWriter, SizeReport, View};
use tickwire_game::internal::prefetch;
use tickwire_game::{Game, NetId};

use super::baselines::{Baselines, Route, SendRecord};
use super::config::LaneConfig;
use super::entry::{Candidate, Entry, Form, Source, share_that_fits};
use super::job::Job;
use super::log::SentLog;
use super::outbox::Outbox;
use super::packer::{Context, Packer, write_oversized};
use super::scratch::Scratch;
use super::stats::EncoderStats;
use super::tracks::Tracks;
use crate::capture::Status;
use crate::interest::Seen;
use crate::lane::format::Identity;
use crate::spans::Span;

/// The priorities of what is not an entity. An entity's is 1 by default.
const REMOVAL_PRIORITY: f32 = 4.0;
const GLOBAL_PRIORITY: f32 = 8.0;

/// How many candidates ahead their states are prefetched: about a miss's worth of coding.
const LOOK_AHEAD: usize = 6;

/// The most oversized states that may be unacknowledged. Others wait for their turn.
const MAX_OVERSIZED: u32 = 16;

/// Decides what one client's snapshots hold, and remembers what was sent.
pub(super) struct Snapshots<G: Game> {
    pub(super) log: SentLog,
    pub(super) packer: Packer,
    pub(super) report: Option<SizeReport>,
    tracks: Tracks<G::Entity>,
    global: Baselines<G::Global>,
    global_urgency: f32,
    /// The last snapshot did not fit its budget, so this one probably needs ranking too.
    congested: bool,
}

impl<G: Game> Snapshots<G> {
    pub(super) fn new(config: &LaneConfig) -> Self {
        let log = SentLog::new();
        #[cfg(any(test, feature = "test-knobs"))]
        let log = log.starting_after(config.packets_before);
        Self {
            log,
            packer: Packer::new(config.max_packet),
            report: None,
            tracks: Tracks::default(),
            global: Baselines::default(),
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
        scratch: &mut Scratch<G>,
        reliable: &mut Outbox,
        stats: &mut EncoderStats,
    ) {
        self.tracks.follow(
            view,
            job.capture,
            job.player,
            &self.log,
            &mut scratch.spare_baselines,
        );
        self.gather(job, scratch);
        if self.congested || !self.plan_all(job, scratch) {
            self.plan_by_priority(job, scratch);
        }
        let deferred = scratch.candidates.len() - scratch.entries.len();
        self.congested = deferred > 0;
        if self.congested {
            let (player, budget) = (job.player, job.budget);
            tracing::debug!(%player, deferred, budget, "entities wait for a later snapshot");
        }
        stats.deferred += deferred as u64;
        self.commit(job, scratch, reliable, stats);
    }

    /// Lists everything that the client is not known to have.
    fn gather(&mut self, job: &Job<'_, G>, scratch: &mut Scratch<G>) {
        scratch.candidates.clear();
        let mut add = |source, urgency: &mut f32, priority, serial| {
            *urgency += priority;
            let urgency = *urgency;
            scratch.candidates.push(Candidate {
                source,
                urgency,
                serial,
            });
        };
        for (nth, removal) in (0..).zip(&mut self.tracks.removals) {
            let source = Source::Removal(nth);
            add(source, &mut removal.urgency, REMOVAL_PRIORITY, nth.into());
        }
        if self.global.settle(&self.log) && !self.global.is_current(&job.capture.global) {
            add(Source::Global, &mut self.global_urgency, GLOBAL_PRIORITY, 0);
        }
        for (nth, track) in (0..).zip(&mut self.tracks.live) {
            if !track.baselines.settle(&self.log) {
                continue;
            }
            let entity = &job.capture.entities[track.seen.slot as usize];
            let priority = if track.identity.view == View::Exact {
                f32::INFINITY
            } else if track.baselines.is_current(entity.for_player(job.player).0) {
                continue;
            } else {
                // An entity at the edge of the view is sent a third as often as one nearby.
                entity.priority / (1.0 + 2.0 * track.seen.range)
            };
            let serial = track.seen.serial;
            add(Source::Track(nth), &mut track.urgency, priority, serial);
        }
    }

    /// The usual case, which needs no ranking. `false` if the budget is too small for it.
    fn plan_all(&mut self, job: &Job<'_, G>, scratch: &mut Scratch<G>) -> bool {
        self.draft(job, scratch, 0);
        scratch.entries.len() == scratch.candidates.len() && self.pack(job, scratch) <= job.budget
    }

    fn plan_by_priority(&mut self, job: &Job<'_, G>, scratch: &mut Scratch<G>) {
        // Urgencies are positive, so their bits sort as they do.
        let key = |one: &Candidate| (Reverse(one.urgency.to_bits()), one.serial);
        scratch.candidates.sort_unstable_by_key(key);
        // One more than the controlled entities, so that no budget is too small for progress.
        let essential = 1 + scratch
            .candidates
            .partition_point(|one| one.urgency.is_infinite());
        self.draft(job, scratch, essential);
        // Framing is known only once packed, so the least urgent are cut until the result fits.
        loop {
            let bytes = self.pack(job, scratch);
            if bytes <= job.budget || scratch.entries.len() <= essential {
                return;
            }
            scratch.entries.sort_unstable_by_key(|entry| entry.rank);
            let keep =
                share_that_fits(scratch.entries.iter().map(Entry::weight), bytes, job.budget);
            scratch.entries.truncate(keep.max(essential));
        }
    }

    /// Encodes the candidates in order, until they are sure to exceed the budget.
    fn draft(&mut self, job: &Job<'_, G>, scratch: &mut Scratch<G>, essential: usize) {
        scratch.entries.clear();
        scratch.values.clear();
        let (mut bits, mut oversized) = (0, self.log.oversized_sent - self.log.oversized_acked);
        let first = scratch.candidates.iter().take(LOOK_AHEAD);
        first.for_each(|candidate| self.prefetch_draft(job, candidate));
        for rank in 0..scratch.candidates.len() {
            if let Some(later) = scratch.candidates.get(rank + LOOK_AHEAD) {
                self.prefetch_draft(job, later);
            }
            let entry = self.entry(job, scratch, rank);
            oversized += u32::from(entry.is_oversized());
            if entry.is_oversized() && oversized > MAX_OVERSIZED {
                continue;
            }
            bits += entry.weight();
            if bits / 8 > job.budget && scratch.entries.len() >= essential {
                break;
            }
            scratch.entries.push(entry);
        }
    }

    #[inline]
    fn prefetch_draft(&self, job: &Job<'_, G>, candidate: &Candidate) {
        if let Source::Track(nth) = candidate.source {
            let track = &self.tracks.live[nth as usize];
            prefetch::whole(&job.version(&track.seen).value);
            track.baselines.prefetch_draft();
        }
    }

    #[inline]
    fn entry(&mut self, job: &Job<'_, G>, scratch: &mut Scratch<G>, rank: usize) -> Entry {
        let Candidate { source, serial, .. } = scratch.candidates[rank];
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
                entry.encode(
                    &mut self.global,
                    &job.capture.global,
                    job,
                    &mut scratch.values,
                );
            }
            Source::Track(nth) => {
                let track = &mut self.tracks.live[nth as usize];
                entry.identity = track.identity;
                entry.encode(
                    &mut track.baselines,
                    job.version(&track.seen),
                    job,
                    &mut scratch.values,
                );
                if let Some(base) = track.baselines.base().filter(|_| entry.base != 0) {
                    let index = track.identity.id.index();
                    entry.order = Form::delta_order(base, self.log.next_number(), index);
                }
            }
        }
        if entry.value.bits > job.max_value_bits() {
            entry.order = Form::Oversized.start() | serial;
        }
        entry
    }

    fn pack(&mut self, job: &Job<'_, G>, scratch: &mut Scratch<G>) -> usize {
        scratch.entries.sort_unstable_by_key(|entry| entry.order);
        let context = Context {
            tick: job.capture.tick,
            max_packet: job.max_packet,
            log: &self.log,
            values: &scratch.values,
        };
        self.packer
            .pack(&scratch.entries, context, &mut scratch.packet)
    }

    fn commit(
        &mut self,
        job: &Job<'_, G>,
        scratch: &mut Scratch<G>,
        reliable: &mut Outbox,
        stats: &mut EncoderStats,
    ) {
        stats.packets += self.packer.contents.len() as u64;
        let mut packed = 0;
        for nth in 0..self.packer.contents.len() {
            let (header, entries) = self.packer.contents[nth].clone();
            let mut listed = 0;
            packed = entries.end;
            for nth in entries {
                let route = Route::Packet(listed);
                listed += u16::from(matches!(scratch.entries[nth].source, Source::Track(_)));
                self.note_sent(job, scratch, nth, header.number, route, stats);
            }
            self.log
                .record(header, listed, self.packer.packets.len_of(nth));
        }
        for nth in packed..scratch.entries.len() {
            let header = self.packer.contents[0].0;
            reliable.push(write_oversized(
                &scratch.entries[nth],
                &header,
                &scratch.values,
                &mut scratch.packet,
            ));
            self.log.oversized_sent += 1;
            stats.oversized_states += 1;
            let (player, entity) = (job.player, scratch.entries[nth].identity.id);
            tracing::debug!(%player, %entity, "a state too large for a packet goes reliably");
            let route = Route::Reliable;
            self.note_sent(job, scratch, nth, header.number, route, stats);
        }
    }

    #[inline]
    fn note_sent(
        &mut self,
        job: &Job<'_, G>,
        scratch: &mut Scratch<G>,
        entry: usize,
        number: u64,
        route: Route,
        stats: &mut EncoderStats,
    ) {
        let entry = &scratch.entries[entry];
        let record = SendRecord {
            number,
            route,
            tick: job.capture.tick,
            capture: job.capture.number,
            status: entry.status,
            nth_send: 0,
        };
        stats.value_bits += entry.value.bits as u64;
        match entry.source {
            Source::Removal(nth) => self.tracks.removals[nth as usize].note_sent(number, &self.log),
            Source::Global => {
                self.global_urgency = 0.0;
                self.global.commit(record, &self.log);
            }
            Source::Track(nth) => {
                let track = &mut self.tracks.live[nth as usize];
                // Measured only now, since a draft may not be sent.
                if let Some(report) = &mut self.report {
                    let (version, delta) = (job.version(&track.seen), entry.base != 0);
                    let out = &mut BitWriter::new();
                    track
                        .baselines
                        .draft(version, record.tick, delta, out, Some(report));
                }
                track.urgency = 0.0;
                track.introduced = true;
                track.baselines.commit(record, &self.log);
                stats.entity_updates += 1;
                stats.whole_states += u64::from(entry.base == 0);
            }
        }
    }
}
