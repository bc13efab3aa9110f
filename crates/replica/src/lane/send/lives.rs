//! Tells a client where a spawn started and where an entity ended, in a packet's trailer.
//!
//! A start goes with an entity's whole state, and an end with its removal, so both are repeated until
//! they are acknowledged. A spawn that lived between two snapshots gets a removal to carry its end.
//! A packet that has none of this has no trailer.

use std::collections::VecDeque;

use derive_where::derive_where;
use tickwire_delta::internal::Rebuilder;
use tickwire_delta::{BitWriter, Delta, Quantized, View};
use tickwire_game::{Game, Tick};

use super::entry::{Entry, Source};
use super::job::Job;
use super::log::SentLog;
use super::tracks::{Track, Tracks};
use crate::interest::Interest;
use crate::lane::format::{Identity, write_index};
use crate::lane::trailer::Kind;
use crate::lives::{End, Start};
use crate::spans::Spans;

/// The most ends that wait for one client.
const MAX_FAREWELLS: usize = 256;

/// For how many snapshots an end is offered. By then it is too late to be drawn, and the client may
/// no longer have its baseline.
const PATIENCE: u8 = 16;

/// More than the fields around an end take.
const FRAMING_BITS: usize = 128;

/// What one client is yet to be told of starts and ends.
#[derive(Default)]
pub(super) struct Lives {
    /// The numbers of the first start and the first end that have not been looked at.
    next: Option<(u64, u64)>,
    /// The serials of the recent spawns that were in view from the first, rising. The start of any
    /// other could give away where something unseen stands.
    witnessed: VecDeque<u64>,
    /// Those of them that are the player's own, and live, and that it is not known to have. One that
    /// has left the view may come back, so its prediction has to go on waiting.
    unconfirmed: Vec<u64>,
    /// The indexes of those that have ended with no farewell. Until the removal is acknowledged, a
    /// late packet may still bring one.
    vanished: Vec<u32>,
    farewells: Vec<Farewell>,
    spare: Vec<BitWriter>,
    /// How many of the player's own spawns it is not known to have.
    pub(super) owed: usize,
}

/// An end that goes with the removal of its entity.
struct Farewell {
    index: u32,
    tick: Tick,
    /// The number of its baseline's packet; 0 without one.
    base: u64,
    /// It is the first that the player hears of its own spawn.
    owed: bool,
    snapshots: u8,
    bits: BitWriter,
}

/// Room to code a state that no capture has.
#[derive_where(Default)]
pub(super) struct Workbench<E: Delta> {
    end: Quantized<E>,
    start: Quantized<E>,
    /// The state that one of those is coded from.
    known: Quantized<E>,
    rebuilder: Rebuilder<E>,
}

impl Lives {
    /// Codes the ends since the last snapshot. Call it while the tracks still have their baselines.
    pub(super) fn gather<G: Game>(
        &mut self,
        job: &Job<'_, G>,
        interest: &Interest,
        (tracks, log): (&mut Tracks, &SentLog),
        bench: &mut Workbench<G::Entity>,
    ) {
        let lives = &job.capture.lives;
        let next = (lives.starts.next(), lives.ends.next());
        let (first_start, first_end) = self.next.replace(next).unwrap_or(next);
        let mut newest_starts = lives.starts.since(first_start).peekable();
        let first_serial = newest_starts.peek().map_or(u64::MAX, |start| start.serial);
        let is_forgotten = |serial: &u64| lives.start_of(*serial).is_none();
        while self.witnessed.front().is_some_and(is_forgotten) {
            self.witnessed.pop_front();
        }
        self.unconfirmed.retain(|serial| !is_forgotten(serial));
        let in_view = newest_starts.filter(|start| interest.sees(start.slot, start.serial));
        self.witnessed.extend(in_view.map(|start| start.serial));

        for end in lives.ends.since(first_end) {
            let (serial, index) = (end.sample.serial, end.id.index());
            let unconfirmed = self.unconfirmed.extract_if(.., |other| *other == serial);
            self.vanished.extend(unconfirmed.map(|_| index));
            let slot = tracks
                .live
                .binary_search_by_key(&end.sample.slot, |it| it.seen.slot);
            let nth = slot
                .ok()
                .filter(|nth| tracks.live[*nth].seen.serial == serial);
            let is_new = serial >= first_serial;
            let is_spawn = is_new || self.witnessed.binary_search(&serial).is_ok();
            let start = lives.start_of(serial).filter(|_| is_spawn);
            let is_own = end.sample.owner == Some(job.player);
            let is_known = nth.is_some_and(|nth| tracks.live[nth].introduced);
            // When entities wait for the budget, another player's unseen shot is not worth a place.
            let is_brief =
                start.is_some() && (is_new || nth.is_some()) && (is_own || !job.congested);
            if (!is_known && !is_brief)
                || (is_own && end.sample.controlled)
                || self.farewells.len() == MAX_FAREWELLS
                || !interest.witnesses(&job.capture.index, &end.sample)
                || (nth.is_none() && tracks.speaks_of(index))
            {
                continue;
            }
            let mut bits = self.spare.pop().unwrap_or_default();
            bits.clear();
            let track = nth.map(|nth| (&tracks.live[nth], log));
            let view = interest.view_of::<G::Entity>(&end.sample);
            let base = bench.write_end((end, start), (job, view), track, &mut bits);
            match base.filter(|_| bits.bit_len() + FRAMING_BITS <= job.max_value_bits()) {
                Some(base) => {
                    tracks.insist_on_removal(index, nth, log);
                    self.farewells.push(Farewell {
                        index,
                        tick: end.tick,
                        base,
                        owed: base == 0 && is_own && end.spawn_key.is_some(),
                        snapshots: 0,
                        bits,
                    });
                }
                None => self.spare.push(bits),
            }
        }
    }

    /// Drops the ends whose removals are settled. Call it once the tracks follow the view.
    pub(super) fn settle(&mut self, tracks: &Tracks, log: &SentLog) {
        let is_over = |farewell: &mut Farewell| {
            farewell.snapshots += 1;
            farewell.snapshots > PATIENCE || !tracks.is_removing(farewell.index)
        };
        let over = self.farewells.extract_if(.., is_over);
        self.spare.extend(over.map(|farewell| farewell.bits));
        if !self.witnessed.is_empty() {
            for track in tracks.live.iter().filter(|it| it.has_spawn_key) {
                let serial = track.seen.serial;
                self.unconfirmed.retain(|other| *other != serial);
                self.unconfirmed
                    .extend(self.owes(track, log).then_some(serial));
            }
        }
        let has_farewell = |index| self.farewells.iter().any(|it| it.index == index);
        (self.vanished).retain(|index| tracks.is_removing(*index) && !has_farewell(*index));
        let ends = self.farewells.iter().filter(|it| it.owed).count();
        self.owed = ends + self.unconfirmed.len() + self.vanished.len();
    }

    /// Adds its end to the entry of a removal, if it has one.
    pub(super) fn add_end(&self, entry: &mut Entry, now: Tick, values: &mut Spans) {
        let index = entry.identity.id.index();
        if let Some(farewell) = self.farewells.iter().find(|it| it.index == index) {
            (entry.base, entry.owed) = (farewell.base, farewell.owed);
            entry.value = values.record(|out| {
                out.write_gamma(now.0.saturating_sub(farewell.tick.0), 1);
                out.append(&farewell.bits);
            });
        }
    }

    /// Adds its start to the entry of a whole state, if it has one.
    pub(super) fn add_start<G: Game>(
        &self,
        entry: &mut Entry,
        (track, job, log): (&Track, &Job<'_, G>, &SentLog),
        (bench, values): (&mut Workbench<G::Entity>, &mut Spans),
    ) {
        let (serial, version) = (track.seen.serial, job.version(&track.seen));
        if self.witnessed.binary_search(&serial).is_err() {
            return;
        }
        entry.owed = self.owes(track, log);
        let start = job.capture.lives.start_of(serial);
        if let Some(start) =
            start.filter(|_| version.view != View::Exact && version.status.teleports == 0)
            && version
                .present()
                .read(&mut bench.known, job.capture.components.as_ref())
                .is_some()
        {
            let room = (&mut bench.start, &mut bench.rebuilder);
            let whole = (&bench.known, job.capture.tick);
            let bits = values.record(|out| write_start(start, &entry.identity, whole, room, out));
            if entry.value.bits() + bits.bits() <= job.max_value_bits() {
                entry.start = bits;
            }
        }
    }

    fn owes(&self, track: &Track, log: &SentLog) -> bool {
        track.has_spawn_key
            && track.baselines.base(log).is_none()
            && self.witnessed.binary_search(&{ track.seen.serial }).is_ok()
    }
}

impl<E: Delta> Workbench<E> {
    /// Writes an end, and returns the number of its baseline's packet, or 0. There is nothing to
    /// write if it ended where the client knows it to be, or after a jump that it has not seen.
    fn write_end<G: Game<Entity = E>>(
        &mut self,
        (end, start): (&End<E>, Option<&Start<E>>),
        (job, view): (&Job<'_, G>, View),
        track: Option<(&Track, &SentLog)>,
        out: &mut BitWriter,
    ) -> Option<u64> {
        let is_own = view == View::Owner;
        self.end.set(&end.state, view);
        if let Some((track, log)) = track {
            (!track.baselines.is_blocked(log) && track.view == view).then_some(())?;
            if let Some(base) = track.baselines.base(log) {
                let slot = job.capture.entities.get(track.seen.slot)?;
                let known = slot.sent_as(view)?.at(base.capture)?;
                known.read(&mut self.known, job.capture.components.as_ref())?;
                let has_moved = G::position(&self.known.value()) != G::position(&self.end.value());
                (end.teleports == known.status.teleports && has_moved).then_some(())?;
                let age = known.status.age(known.since(), end.tick);
                (self.rebuilder).write(&self.end, &[(&self.known, age)], out, None);
                return Some(base.number);
            }
        }
        (end.teleports == 0).then_some(())?;
        let identity = Identity {
            id: end.id,
            view,
            spawn_key: end.spawn_key.filter(|_| is_own),
        };
        identity.write(out);
        self.rebuilder.write(&self.end, &[], out, None);
        out.write_bool(start.is_some());
        if let Some(start) = start {
            let room = (&mut self.start, &mut self.rebuilder);
            write_start(start, &identity, (&self.end, end.tick), room, out);
        }
        Some(0)
    }
}

/// Writes a start as a delta from `whole`, which is the state of `tick`.
fn write_start<E: Delta>(
    start: &Start<E>,
    identity: &Identity,
    (whole, tick): (&Quantized<E>, Tick),
    (value, rebuilder): (&mut Quantized<E>, &mut Rebuilder<E>),
    out: &mut BitWriter,
) {
    out.write_gamma(tick.0.saturating_sub(start.tick.0), 1);
    if identity.spawn_key.is_some() {
        write_index(start.parent.index(), out);
    }
    value.set(&start.state, identity.view);
    rebuilder.write(value, &[(whole, 1)], out, None);
}

/// Writes the trailer of packet `number`, if it needs one. `owed` is that of the whole snapshot.
pub(super) fn write_trailer(
    number: u64,
    (removals, wholes): (&[Entry], &[Entry]),
    owed: usize,
    values: &Spans,
    out: &mut BitWriter,
) {
    let entries = || removals.iter().chain(wholes);
    let is_elsewhere = entries().filter(|entry| entry.owed).count() < owed;
    let has_life = |entry: &Entry| match entry.source {
        Source::Removal(_) => entry.value.bits() > 0,
        Source::Global | Source::Track(_) | Source::Run(_) => entry.start.bits() > 0,
    };
    if !is_elsewhere && !entries().any(has_life) {
        return;
    }
    Kind::Lives.write(out);
    out.write_bool(is_elsewhere);
    for entry in removals {
        out.write_bool(has_life(entry));
        if has_life(entry) {
            out.write_gamma(
                if entry.base == 0 {
                    0
                } else {
                    number - entry.base
                },
                2,
            );
            values.copy(entry.value, out);
        }
    }
    for entry in wholes {
        out.write_bool(has_life(entry));
        values.copy(entry.start, out);
    }
}
