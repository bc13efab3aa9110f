//! Chooses what goes into one client's snapshot.
//!
//! If not everything fits the budget, [`ranking`] decides. Values are encoded as drafts, and nothing
//! counts as sent until the choice is committed.

use std::mem;

use tickwire_delta::{BitWriter, SizeReport, View};
use tickwire_game::{Game, NetId};

use super::baselines::{Baselines, Route, Sent};
use super::completeness::{Completeness, Outlook, Role, carrier};
use super::config::LaneConfig;
use super::entry::{Candidate, Entry, Form, Source, share_that_fits};
use super::flights::Flights;
use super::job::Job;
use super::lives::Lives;
use super::log::{Delivery, SentLog};
use super::outbox::Outbox;
use super::packer::{Context, Packer, write_oversized};
use super::ranking::{self, Queue, Ranking};
use super::scratch::Scratch;
use super::stats::EncoderStats;
use super::tracks::Tracks;
use crate::interest::Interest;
use crate::lane::format::Identity;
use crate::lane::header::REACH;
use crate::version::Status;

/// The priorities of what is not an entity. An entity's is 1 by default.
const REMOVAL_PRIORITY: f32 = 4.0;
const GLOBAL_PRIORITY: f32 = 8.0;

/// The most oversized states that may be unacknowledged. Others wait for their turn.
const MAX_OVERSIZED: u32 = 16;

/// Decides what one client's snapshots hold, and remembers what was sent.
pub(super) struct Snapshots {
    pub(super) log: SentLog,
    pub(super) packer: Packer,
    pub(super) report: Option<SizeReport>,
    pub(super) completeness: Completeness,
    ranking: Ranking,
    tracks: Tracks,
    flights: Flights,
    lives: Lives,
    global: Baselines,
    global_urgency: f32,
    /// The capture whose global state was sent last, and the packet that had it, or 0.
    global_sent: (u64, u64),
    /// The last snapshot did not fit its budget, so this one probably needs ranking too.
    pub(super) congested: bool,
}

impl Snapshots {
    #[cfg_attr(not(any(test, feature = "test-knobs")), expect(unused_variables))]
    pub(super) fn new(config: &LaneConfig) -> Self {
        let log = SentLog::new();
        #[cfg(any(test, feature = "test-knobs"))]
        let log = log.starting_after(config.packets_before);
        Self {
            log,
            packer: Packer::default(),
            report: None,
            completeness: Completeness::default(),
            ranking: Ranking::default(),
            tracks: Tracks::default(),
            flights: Flights::default(),
            lives: Lives::default(),
            global: Baselines::default(),
            global_urgency: 0.0,
            global_sent: (0, 0),
            congested: false,
        }
    }

    pub(super) fn prefetch(&self) {
        self.log.prefetch();
        self.tracks.prefetch();
        self.flights.prefetch();
        self.packer.packets.prefetch();
    }

    /// Takes in the acknowledgements so far. Call it before each snapshot.
    pub(super) fn settle(&mut self, capture: u64) -> &Flights {
        (self.flights).settle(&self.log, capture, &mut self.tracks.live, &mut self.global);
        &self.flights
    }

    /// Leaves the snapshot's packets in the packer, and its oversized states in `reliable`.
    pub(super) fn make<G: Game>(
        &mut self,
        job: &Job<'_, G>,
        interest: &Interest,
        scratch: &mut Scratch<G>,
        reliable: &mut Outbox,
        stats: &mut EncoderStats,
    ) {
        let known = (&mut self.tracks, &self.log);
        self.lives.gather(job, interest, known, &mut scratch.bench);
        self.tracks.follow(interest.seen(), job.capture, &self.log);
        self.completeness.begin(&mut self.tracks);
        self.tracks.hasten_ancestors(interest.ancestry());
        let may_run = !self.congested && self.report.is_none();
        self.gather(job, scratch, may_run);
        self.lives.settle(&self.tracks, &self.log);
        let pushed = reliable.pushed;
        let outlook = (self.plan_all(job, scratch, pushed)).unwrap_or_else(|| {
            if may_run {
                self.gather(job, scratch, false);
            }
            self.weigh(job, interest, &mut scratch.candidates);
            self.plan_by_priority(job, scratch, pushed)
        });
        let deferred = (scratch.candidates.len()).saturating_sub(scratch.entries.len());
        self.congested = deferred > 0;
        if self.congested {
            let (player, budget) = (job.player, job.budget);
            tracing::debug!(%player, deferred, budget, "entities wait for a later snapshot");
        }
        stats.deferred += deferred as u64;
        if outlook.gives_up {
            self.start_streaming(job, scratch);
        }
        (self.completeness).conclude(&outlook, self.packer.contents[0].0.reliable);
        self.commit(job, scratch, reliable, stats);
    }

    /// Each entity in the snapshot just made and the packet that has it, unless one has all the news.
    pub(super) fn listed<G: Game>(
        &self,
        scratch: &Scratch<G>,
    ) -> Option<impl Iterator<Item = (u32, u8)>> {
        let packets = &self.packer.contents;
        let first = packets[0].0.number;
        let carried = self
            .tracks
            .live
            .iter()
            .filter(move |it| it.sent.get() >= first);
        let carried = carried.map(move |it| (it.index, (it.sent.get() - first) as u8));
        // An oversized state is in none, and counts as in the last.
        let oversized = scratch
            .entries
            .iter()
            .filter(|it| it.entities > 0 && it.is_oversized());
        let oversized = oversized.map(|it| (it.identity.id.index(), (packets.len() - 1) as u8));
        let listed = carried.chain(oversized);
        // An entity waits for its oversized state to arrive.
        let some_wait = self.congested || self.log.oversized_sent > self.log.oversized_acked;
        (some_wait || packets.len() > 1).then_some(listed)
    }

    /// Lists everything that the client is not known to have: in runs if it may, or as candidates.
    fn gather<G: Game>(&mut self, job: &Job<'_, G>, scratch: &mut Scratch<G>, may_run: bool) {
        scratch.candidates.clear();
        let log = &self.log;
        match log.anchor(log.next_number()).filter(|_| may_run) {
            Some(anchor) => scratch.runs.begin(anchor.header.number, anchor.entities),
            None => scratch.runs.begin(0, 0),
        }
        let mut add = |source, (queue, role, sent), status, serial| {
            scratch.candidates.push(Candidate {
                source,
                queue,
                role,
                sent,
                status,
                chosen: false,
                urgency: 0.0,
                distance: 0.0,
                serial,
            });
        };
        let insists = self.completeness.is_overdue() && !log.is_saturated();
        let required = |sent| {
            let queue = match carrier(sent, log) {
                Some(_) => Queue::Backlog,
                None if insists => Queue::Express,
                None => Queue::Awaited,
            };
            (queue, Role::Required, sent)
        };
        for (nth, removal) in (0..).zip(&self.tracks.removals) {
            add(
                Source::Removal(nth),
                required(removal.sent),
                Status::default(),
                nth.into(),
            );
        }
        let (capture, sent) = self.global_sent;
        let is_outdated = capture < job.capture.global.changed;
        if self.global.is_blocked(log) {
            self.global.keep(&job.capture.global, &job.capture.ticks);
            self.completeness.blocked = is_outdated;
        } else if !self.global.is_current(job.capture.global.changed) {
            let standing = required(if is_outdated { 0 } else { sent });
            add(Source::Global, standing, job.capture.global.status, 0);
        }
        for track in &self.tracks.live {
            job.capture.prefetch(track.seen.slot);
        }
        for (nth, track) in (0..).zip(&mut self.tracks.live) {
            let entity = &job.capture.entities[track.seen.slot as usize];
            let (version, spawn_key) = entity.for_player(job.player, job.team);
            track.identify(version.view, spawn_key.is_some());
            if track.role != Role::Held {
                let is_acked = |number| log.delivery(number) == Delivery::Acked;
                if track.baselines.base(log).is_some()
                    || carrier(track.sent.get(), log).is_some_and(is_acked)
                {
                    track.role = Role::Held;
                }
                self.completeness.streaming |= track.role == Role::Streaming;
            }
            if track.baselines.is_blocked(log) {
                track.baselines.keep(version, &job.capture.ticks);
                continue;
            }
            let was_moving = || {
                let base = track
                    .baselines
                    .base(log)
                    .and_then(|base| version.at(base.capture));
                base.is_some_and(|base| !base.status.resting)
            };
            let is_known = track.role == Role::Held || carrier(track.sent.get(), log).is_some();
            let queue = if track.view == View::Exact {
                // No other client's snapshot has fetched these.
                version.prefetch_recent();
                Queue::Express
            } else if job.is_member(track.seen) {
                Queue::Express
            } else if track.baselines.is_current(version.changed) {
                continue;
            } else if is_known && (!version.status.resting || was_moving()) {
                Queue::Moving
            } else if !is_known && track.role.is_awaited() {
                Queue::Awaited
            } else {
                Queue::Backlog
            };
            if queue != Queue::Express
                && let Some(position) = track.baselines.position_in(scratch.runs.base)
                && let Some(basis) = track.baselines.guided(job)
                && let value = (track.seen.slot, version)
                && let Some(coded) =
                    (scratch.entities).get(value, basis, &job.capture.ticks, &mut scratch.values)
                && coded.base_status == version.status
                && coded.bits.bits() <= job.max_value_bits()
            {
                scratch.runs.add(position, nth, coded.bits);
                continue;
            }
            let standing = (queue, track.role, track.sent.get());
            add(
                Source::Track(nth),
                standing,
                version.status,
                track.seen.serial,
            );
        }
    }

    /// Adds each candidate's priority to its urgency, and keeps its baseline in case it has to wait.
    fn weigh<G: Game>(
        &mut self,
        job: &Job<'_, G>,
        interest: &Interest,
        candidates: &mut [Candidate],
    ) {
        let capture = job.capture;
        for candidate in candidates {
            let (urgency, priority) = match candidate.source {
                Source::Removal(nth) => (
                    &mut self.tracks.removals[nth as usize].urgency,
                    REMOVAL_PRIORITY,
                ),
                Source::Global => {
                    self.global.keep(&capture.global, &capture.ticks);
                    (&mut self.global_urgency, GLOBAL_PRIORITY)
                }
                Source::Track(nth) => {
                    let track = &mut self.tracks.live[nth as usize];
                    (track.baselines).keep(job.version(&track.seen), &capture.ticks);
                    // An entity at the edge of the view is sent a third as often as one nearby.
                    let range = interest.range(&capture.index, track.seen.slot);
                    if range == 0.0 && candidate.queue > Queue::Moving {
                        candidate.distance = interest.distance(&capture.index, track.seen.slot);
                    }
                    let priority = capture.entities[track.seen.slot as usize].priority;
                    (&mut track.urgency, priority / (1.0 + 2.0 * range))
                }
                Source::Run(_) => unreachable!("a run is no candidate"),
            };
            *urgency += priority;
            candidate.urgency = *urgency;
        }
    }

    /// The usual case, which needs no ranking. `None` if the budget is too small for it.
    fn plan_all<G: Game>(
        &mut self,
        job: &Job<'_, G>,
        scratch: &mut Scratch<G>,
        pushed: u64,
    ) -> Option<Outlook> {
        if self.congested {
            return None;
        }
        let mut oversized = self.begin_drafts(scratch);
        let base = scratch.runs.base;
        let limits = (self.log.next_number() - base, job.max_value_bits());
        (scratch.runs).join(limits, &mut scratch.values, &mut scratch.entries);
        let has_runs = !scratch.entries.is_empty();
        let mut bits: usize = scratch.entries.iter().map(Entry::weight).sum();
        for nth in 0..scratch.candidates.len() {
            let entry = self.draft(job, scratch, nth, &mut oversized)?;
            bits += entry.weight();
            if bits / 8 > job.budget {
                return None;
            }
            scratch.entries.push(entry);
        }
        let (bytes, outlook) = self.pack(job, scratch, pushed);
        // A run has no ids, and so can go only in a packet that reaches its base.
        let last = self.log.next_number() + self.packer.contents.len() as u64 - 1;
        (bytes <= job.budget && (!has_runs || last - base <= REACH)).then_some(outlook)
    }

    fn plan_by_priority<G: Game>(
        &mut self,
        job: &Job<'_, G>,
        scratch: &mut Scratch<G>,
        pushed: u64,
    ) -> Outlook {
        let queues = ranking::sort(&mut scratch.candidates);
        let mut oversized = self.begin_drafts(scratch);
        let (mut ranking, mut chosen) = (
            mem::take(&mut self.ranking),
            mem::take(&mut scratch.entries),
        );
        let draft = |nth| self.draft(job, scratch, nth, &mut oversized);
        let required = ranking.choose(queues, job.budget, draft, &mut chosen);
        (self.ranking, scratch.entries) = (ranking, chosen);
        // Framing is known only once packed, so the least urgent are cut until the result fits.
        let limit = job.budget + required.overdraft;
        loop {
            let (bytes, outlook) = self.pack(job, scratch, pushed);
            if bytes <= limit || scratch.entries.len() <= required.entries {
                return outlook;
            }
            scratch.entries.sort_unstable_by_key(|entry| entry.rank);
            let keep = share_that_fits(scratch.entries.iter().map(Entry::weight), bytes, limit);
            scratch.entries.truncate(keep.max(required.entries));
        }
    }

    /// Returns how many oversized states are unacknowledged.
    fn begin_drafts<G: Game>(&self, scratch: &mut Scratch<G>) -> u32 {
        scratch.entries.clear();
        self.log.oversized_sent - self.log.oversized_acked
    }

    /// Encodes a candidate, unless it would be one `oversized` state too many.
    #[inline]
    fn draft<G: Game>(
        &mut self,
        job: &Job<'_, G>,
        scratch: &mut Scratch<G>,
        nth: usize,
        oversized: &mut u32,
    ) -> Option<Entry> {
        let entry = self.entry(job, scratch, nth);
        *oversized += u32::from(entry.is_oversized());
        (!entry.is_oversized() || *oversized <= MAX_OVERSIZED).then_some(entry)
    }

    /// Stops the scene from waiting for the new entities that are not on their way.
    fn start_streaming<G: Game>(&mut self, job: &Job<'_, G>, scratch: &Scratch<G>) {
        tracing::debug!(player = %job.player, "new entities stream in, as they do not fit the budget");
        for one in (scratch.candidates.iter()).filter(|one| one.role == Role::New && !one.chosen) {
            if let (Source::Track(nth), None) = (one.source, carrier(one.sent, &self.log)) {
                self.tracks.live[nth as usize].role = Role::Streaming;
            }
        }
    }

    #[inline]
    fn entry<G: Game>(&mut self, job: &Job<'_, G>, scratch: &mut Scratch<G>, nth: usize) -> Entry {
        let Candidate {
            source,
            serial,
            role,
            status,
            ..
        } = scratch.candidates[nth];
        let mut entry = Entry {
            order: Form::Whole.start() | serial,
            candidate: nth as u32,
            awaited: role.is_awaited(),
            status,
            ..Entry::new(source)
        };
        match source {
            Source::Removal(nth) => {
                entry.order = Form::Removal.start() | serial;
                entry.identity.id = NetId::new(self.tracks.removals[nth as usize].index, 0);
                (self.lives).add_end(&mut entry, job.capture.tick, &mut scratch.values);
            }
            Source::Global => {
                let room = (&mut scratch.global, &mut scratch.values);
                entry.encode(
                    &mut self.global,
                    (0, &job.capture.global),
                    (job, &self.log),
                    room,
                );
                entry.order = Form::Global.start();
            }
            Source::Track(nth) => {
                let track = &mut self.tracks.live[nth as usize];
                let entity = &job.capture.entities[track.seen.slot as usize];
                let (version, spawn_key) = entity.for_player(job.player, job.team);
                entry.identity = Identity {
                    id: entity.id,
                    view: version.view,
                    spawn_key,
                };
                let value = (track.seen.slot, version);
                let room = (&mut scratch.entities, &mut scratch.values);
                entry.encode(&mut track.baselines, value, (job, &self.log), room);
                if entry.base == 0 {
                    let room = (&mut scratch.bench, &mut scratch.values);
                    self.lives
                        .add_start(&mut entry, (track, job, &self.log), room);
                }
            }
            Source::Run(_) => unreachable!("a run is no candidate"),
        }
        if entry.value.bits() > job.max_value_bits() {
            entry.order = Form::Oversized.start() | serial;
        }
        entry
    }

    fn pack<G: Game>(
        &mut self,
        job: &Job<'_, G>,
        scratch: &mut Scratch<G>,
        pushed: u64,
    ) -> (usize, Outlook) {
        scratch.entries.sort_unstable_by_key(|entry| entry.order);
        let sent = (&self.log, pushed);
        let outlook = (self.completeness).outlook(&mut scratch.candidates, &scratch.entries, sent);
        let context = Context {
            tick: job.capture.tick,
            max_packet: job.max_packet,
            log: &self.log,
            values: &scratch.values,
            outlook,
            owed: self.lives.owed,
            set: job.set.map(|set| &set.trailer),
        };
        let bytes = (self.packer).pack(&scratch.entries, context, &mut scratch.packet);
        (bytes, outlook)
    }

    fn commit<G: Game>(
        &mut self,
        job: &Job<'_, G>,
        scratch: &mut Scratch<G>,
        reliable: &mut Outbox,
        stats: &mut EncoderStats,
    ) {
        stats.packets += self.packer.contents.len() as u64;
        let (mut packed, mut carried, first) = (0, 0, self.log.next_number());
        for nth in 0..self.packer.contents.len() {
            let (header, entries) = self.packer.contents[nth].clone();
            let mut listed = 0;
            packed = entries.end;
            for nth in entries {
                let route = Route::Packet(listed);
                listed += scratch.entries[nth].entities;
                self.note_sent(job, scratch, nth, header.number, route, stats);
            }
            carried += usize::from(listed);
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
        let packets = first..self.log.next_number();
        (self.flights).record(
            job.capture.number,
            packets,
            (&self.tracks.live, carried),
            self.global_sent.1,
        );
    }

    #[inline]
    fn note_sent<G: Game>(
        &mut self,
        job: &Job<'_, G>,
        scratch: &mut Scratch<G>,
        entry: usize,
        number: u64,
        route: Route,
        stats: &mut EncoderStats,
    ) {
        let entry = &scratch.entries[entry];
        let capture = job.capture.number;
        let sent = Sent {
            number,
            capture,
            route,
        };
        let (packet, position) = match route {
            Route::Packet(position) => (number, position),
            Route::Reliable => (0, 0),
        };
        if !matches!(entry.source, Source::Removal(_)) {
            stats.value_bits += entry.value.bits() as u64;
        }
        match entry.source {
            Source::Removal(nth) => self.tracks.removals[nth as usize].note_sent(number, &self.log),
            Source::Global => {
                (self.global_urgency, self.global_sent) = (0.0, (capture, packet));
                self.global.note_sent(sent, &self.log);
            }
            Source::Track(nth) => {
                let track = &mut self.tracks.live[nth as usize];
                // Measured only now, since a draft may not be sent.
                if let Some(report) = &mut self.report {
                    let basis = entry.basis(&track.baselines, job, &self.log);
                    let (version, ticks) = (job.version(&track.seen), &job.capture.ticks);
                    (scratch.entities).write(
                        version,
                        basis,
                        ticks,
                        &mut BitWriter::new(),
                        Some(report),
                    );
                }
                (track.urgency, track.sent, track.position) = (0.0, packet.into(), position);
                track.introduced = true;
                track.baselines.note_sent(sent, &self.log);
                stats.entity_updates += 1;
                stats.whole_states += u64::from(entry.base == 0);
            }
            Source::Run(first) => {
                for (position, nth) in (position..).zip(scratch.runs.tracks(first, entry.entities))
                {
                    let track = &mut self.tracks.live[nth];
                    (track.urgency, track.sent, track.position) = (0.0, packet.into(), position);
                }
                stats.entity_updates += u64::from(entry.entities);
            }
        }
    }
}
