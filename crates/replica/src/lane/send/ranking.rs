//! Shares out a budget that is too small for everything.
//!
//! Items wait in three queues, which take turns by bytes (fair queueing): each is sure of an equal
//! share, and gets what the others leave. So no batch, however large, stops what is moving. Within
//! a queue a priority accumulator decides, as in Glenn Fiedler's "State Synchronization": each
//! waiting item gains its priority with every snapshot, and the highest go first.

use std::cmp::Reverse;
use std::ops::Range;

use super::entry::{Candidate, Entry};

/// The most snapshots for which a queue rests after it has exceeded the budget.
const MAX_REST: usize = 8;

/// Where an item waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Queue {
    /// It does not: it is sent whatever the budget.
    Express,
    /// An entity that the client has, and would draw wrongly from one snapshot to the next.
    Moving,
    /// The client's scene waits for it, and it is not on its way.
    Awaited,
    /// Entities that stream in, changes that happened once, and repeats.
    Backlog,
}

const TAKING_TURNS: [Queue; 3] = [Queue::Moving, Queue::Awaited, Queue::Backlog];

/// What one client's queues remember between snapshots.
#[derive(Debug, Default)]
pub(super) struct Ranking {
    /// For how many more snapshots each may not exceed the budget.
    rests: [usize; TAKING_TURNS.len()],
}

/// What must stay of a choice, if it turns out too large once it is framed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Required {
    /// How many of the entries, by rank.
    pub(super) entries: usize,
    /// The bytes of those that are on top of the budget.
    pub(super) overdraft: usize,
}

struct Cursor {
    left: Range<usize>,
    next: Option<Entry>,
    bits: usize,
}

/// Puts the candidates in order, and returns where each queue is, the express one first.
pub(super) fn sort(candidates: &mut [Candidate]) -> [Range<usize>; 4] {
    // Neither urgencies nor distances are negative, so their bits sort as they do.
    candidates.sort_unstable_by_key(|one| {
        let urgency = Reverse(one.urgency.to_bits());
        (one.queue, urgency, one.distance.to_bits(), one.serial)
    });
    let [a, b, c] = TAKING_TURNS.map(|queue| candidates.partition_point(|one| one.queue < queue));
    [0..a, a..b, b..c, c..candidates.len()]
}

impl Ranking {
    /// Fills `chosen` with about `budget` bytes. `draft` encodes a candidate, unless it cannot go now.
    pub(super) fn choose(
        &mut self,
        [express, queues @ ..]: [Range<usize>; 4],
        budget: usize,
        mut draft: impl FnMut(usize) -> Option<Entry>,
        chosen: &mut Vec<Entry>,
    ) -> Required {
        chosen.extend(express.filter_map(&mut draft));
        let mut required = Required {
            entries: chosen.len(),
            overdraft: 0,
        };
        let mut bits: usize = chosen.iter().map(Entry::weight).sum();
        let is_still = queues[0].is_empty();
        let mut cursors = queues.map(|mut left| Cursor {
            next: left.find_map(&mut draft),
            left,
            bits: 0,
        });
        let rested = self.rests.map(|rest| rest == 0);
        self.rests = self.rests.map(|rest| rest.saturating_sub(1));
        loop {
            let finishes = cursors.iter().enumerate().filter_map(|(nth, cursor)| {
                let entry = cursor.next?;
                Some((cursor.bits + entry.weight(), nth, entry))
            });
            let Some((finish, nth, mut entry)) = finishes.min_by_key(|(finish, ..)| *finish) else {
                return required;
            };
            let cursor = &mut cursors[nth];
            let is_first = cursor.bits == 0;
            if (bits + entry.weight()) / 8 <= budget {
                (bits, cursor.bits) = (bits + entry.weight(), finish);
                cursor.next = cursor.left.find_map(&mut draft);
            } else {
                cursor.next = None;
                // An item larger than its queue's share would never go. It goes on top of the
                // budget, and no more often than the budget would pay for, unless nothing moves.
                if !(is_first && (nth == 0 || is_still || rested[nth])) {
                    continue;
                }
                let bytes = entry.weight().div_ceil(8);
                self.rests[nth] = (bytes / budget.max(1)).min(MAX_REST);
                required.overdraft += bytes;
            }
            required.entries += usize::from(is_first);
            entry.rank = if is_first { 0 } else { chosen.len() as u32 };
            chosen.push(entry);
        }
    }
}
