//! What the snapshots that await their acknowledgements have carried.

use std::ops::Range;

use smallvec::SmallVec;
use tickwire_game::internal::prefetch;

use super::baselines::Baselines;
use super::log::{Fate, SentLog};
use super::tracks::Track;
use crate::version::MAX_DEPTH;

/// How many captures back a client is sure to hold every state that it has acknowledged.
const MEMORY: u64 = MAX_DEPTH - 4;

/// One client's unacknowledged snapshots, oldest first.
#[derive(Debug, Default)]
pub(super) struct Flights {
    snapshots: SmallVec<[Flight; 2]>,
    /// Their entities, each snapshot's by rising slot.
    carried: Vec<Carried>,
    /// The last capture of which the client may have got a packet in time, unknown to us.
    in_doubt: u64,
}

#[derive(Debug)]
struct Flight {
    capture: u64,
    packets: Range<u64>,
    entities: usize,
    /// The packet with the global state, or 0.
    global: u64,
    /// How many of its packets had arrived at the last look.
    arrived: usize,
}

#[derive(Clone, Copy, Debug)]
struct Carried {
    slot: u32,
    /// Counted from the snapshot's first.
    packet: u16,
    position: u16,
}

impl Flights {
    pub(super) fn prefetch(&self) {
        prefetch::whole(&*self.snapshots);
        prefetch::whole(&*self.carried);
    }

    /// The first capture from which the baselines know all that arrived in time.
    pub(super) fn certain(&self, now: u64) -> u64 {
        (self.in_doubt + 1).max(now.saturating_sub(MEMORY))
    }

    /// The oldest capture whose states may yet become bases.
    pub(super) fn unanswered(&self, now: u64) -> u64 {
        self.snapshots.first().map_or(now, |flight| flight.capture)
    }

    /// Notes a snapshot that has just gone out as `packets`, with `sent` of the tracks. `global` is the
    /// last packet with that state.
    pub(super) fn record(
        &mut self,
        capture: u64,
        packets: Range<u64>,
        (tracks, sent): (&[Track], usize),
        global: u64,
    ) {
        let before = self.carried.len();
        if self.carried.capacity() < before + sent {
            self.carried.reserve_exact(sent + before / 4);
        }
        self.carried.extend(tracks.iter().filter_map(|track| {
            Some(Carried {
                slot: track.seen.slot,
                packet: track
                    .sent
                    .get()
                    .checked_sub(packets.start)?
                    .try_into()
                    .ok()?,
                position: track.position,
            })
        }));
        self.snapshots.push(Flight {
            capture,
            global: if packets.contains(&global) { global } else { 0 },
            packets,
            entities: self.carried.len() - before,
            arrived: 0,
        });
        // A spell without acknowledgements leaves room behind.
        if self.snapshots.capacity() > 4 * self.snapshots.len() + 2 {
            self.snapshots.shrink_to_fit();
        }
        if self.carried.capacity() > 4 * self.carried.len() + 32 {
            self.carried.shrink_to(2 * self.carried.len());
        }
    }

    /// Passes the acknowledgements so far on to the baselines, at the capture `now`.
    pub(super) fn settle(
        &mut self,
        log: &SentLog,
        now: u64,
        tracks: &mut [Track],
        global: &mut Baselines,
    ) {
        let mut start = 0;
        let unanswered = |flight: &&mut Flight| flight.packets.start <= log.newest_acked();
        for flight in self.snapshots.iter_mut().take_while(unanswered) {
            let carried = &self.carried[start..start + flight.entities];
            start += flight.entities;
            let arrivals = flight
                .packets
                .clone()
                .filter(|it| log.fate(*it).has_arrived());
            let arrived = arrivals.count();
            if std::mem::replace(&mut flight.arrived, arrived) != arrived {
                flight.deliver(log, carried, tracks, global);
            }
        }
        while let Some(flight) = self.snapshots.first()
            && (flight.is_over(log)
                || flight.capture + MEMORY < now
                || self.snapshots.len() as u64 > MEMORY)
        {
            if (flight.packets.clone()).any(|number| log.fate(number) == Fate::Unknown) {
                self.in_doubt = flight.capture;
            }
            self.carried.drain(..flight.entities);
            self.snapshots.remove(0);
        }
    }
}

impl Flight {
    /// Whether it has all arrived, or a later snapshot has.
    fn is_over(&self, log: &SentLog) -> bool {
        self.arrived as u64 == self.packets.end - self.packets.start
            || log.newest_acked() >= self.packets.end
    }

    #[inline]
    fn deliver(
        &self,
        log: &SentLog,
        carried: &[Carried],
        tracks: &mut [Track],
        global: &mut Baselines,
    ) {
        let deliver = |baselines: &mut Baselines, (number, fate): (u64, Fate), position| {
            if fate.has_arrived() {
                baselines.acknowledge((number, self.capture, position), fate == Fate::Timely);
            }
        };
        if self.global != 0 {
            deliver(global, (self.global, log.fate(self.global)), 0);
        }
        let (mut next, mut packet) = (0, (self.packets.start, log.fate(self.packets.start)));
        for one in carried {
            while tracks.get(next).is_some_and(|it| it.seen.slot < one.slot) {
                next += 1;
            }
            let Some(track) = tracks.get_mut(next).filter(|it| it.seen.slot == one.slot) else {
                continue;
            };
            let number = self.packets.start + u64::from(one.packet);
            if number != packet.0 {
                packet = (number, log.fate(number));
            }
            deliver(&mut track.baselines, packet, one.position);
            next += 1;
        }
    }
}
