//! Which states a client has to draw from.
//!
//! A client interpolates between the snapshots that reached it, and knows nothing of the ticks
//! between. To rewind to what it drew, the server has to leave out the same: snapshots that were
//! thinned or lost, and entities that waited for the byte budget. The client's encoder writes this
//! record, and [`World::as_seen_by`](crate::World::as_seen_by) reads it.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{mem, ptr};

use tickwire_game::internal::prefetch;
use tickwire_game::{Game, NetId, Tick};

use crate::capture::Capture;
use crate::history::History;
use crate::slots::fit;
use crate::{PlayerId, World};

/// The snapshots before the rewind window that are kept, since a view may start from them.
const SPARE: usize = 2;

/// A player's recent snapshots, oldest first. Its clones share them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shown(Arc<Mutex<VecDeque<Snapshot>>>);

/// Each player's [`Shown`] at a capture, where its encoder finds it.
#[derive(Debug, Default)]
pub(crate) struct Logbooks {
    /// The oldest tick of the world's history, if it keeps one.
    oldest: Option<Tick>,
    /// Sorted.
    players: Vec<(PlayerId, Shown)>,
}

/// An encoder's end of a [`Shown`]. It records nothing for a world that keeps no history.
#[derive(Debug, Default)]
pub(crate) struct Recorder {
    shown: Option<Shown>,
    /// The address of the newest snapshot, which lets it be prefetched without the lock.
    newest: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    pub(crate) tick: Tick,
    /// The tick of the capture before it.
    pub(crate) previous: Tick,
    /// The number of its first packet, and how many it has.
    first: u64,
    packets: u16,
    /// A bit for each of them that has arrived. The last stands for all further ones.
    arrived: u64,
    /// All its news is in one packet, so what is not listed is as the client last heard.
    is_whole: bool,
    /// A recording has been told that it arrived.
    is_recorded: bool,
    /// Otherwise, the index of each entity in it and which packet has that, sorted.
    listed: Vec<(u32, u8)>,
}

impl Shown {
    pub(crate) fn snapshots(&self) -> MutexGuard<'_, VecDeque<Snapshot>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The ticks of the snapshots that have arrived since the last call.
    pub(crate) fn take_arrivals(&self) -> Vec<Tick> {
        let mut snapshots = self.snapshots();
        let arrived = snapshots.iter_mut().filter(|one| one.has_arrived());
        let new = arrived
            .filter_map(|one| (!mem::replace(&mut one.is_recorded, true)).then_some(one.tick));
        new.collect()
    }
}

impl Logbooks {
    pub(crate) fn follow<G: Game>(&mut self, world: &World<G>) {
        let window = world.history.as_ref().and_then(History::window);
        self.oldest = window.map(|window| *window.start());
        let known = self.players.iter().map(|(id, _)| id);
        if self.oldest.is_some() && !known.eq(world.players.keys()) {
            let players = world.players().map(|(id, it)| (id, it.shown.clone()));
            self.players = players.collect();
        }
    }

    fn get(&self, player: PlayerId) -> Option<&Shown> {
        let nth = self.players.binary_search_by_key(&player, |(id, _)| *id);
        Some(&self.players[nth.ok()?].1)
    }
}

impl Snapshot {
    pub(crate) fn has_arrived(&self) -> bool {
        self.arrived != 0
    }

    /// Whether it told the client the state of an entity, if there was one.
    pub(crate) fn shows(&self, id: NetId) -> bool {
        let listed = self.listed.binary_search_by_key(&id.index(), |one| one.0);
        match listed {
            Ok(nth) => self.arrived & bit(self.listed[nth].1.into()) != 0,
            Err(_) => self.is_whole && self.has_arrived(),
        }
    }
}

impl Recorder {
    /// Starts loading the newest snapshots and the oldest, which follow them in the ring.
    #[inline]
    pub(crate) fn prefetch(&self) {
        const SIZE: usize = size_of::<Snapshot>();
        if let Some(Shown(shared)) = &self.shown {
            prefetch::whole(&**shared);
            prefetch::bytes(
                ptr::without_provenance(self.newest.wrapping_sub(SIZE)),
                5 * SIZE,
            );
        }
    }

    /// Notes a snapshot that has been sent as `packets`, or reliably if there are none. Unless all
    /// its news went into one, `listed` gives each entity's index and the packet that it is in.
    pub(crate) fn record<G: Game>(
        &mut self,
        (capture, player): (&Capture<G>, PlayerId),
        packets: Range<u64>,
        listed: Option<impl Iterator<Item = (u32, u8)>>,
    ) {
        let Some(oldest) = capture.logbooks.oldest else {
            return;
        };
        if self.shown.is_none() {
            self.shown = capture.logbooks.get(player).cloned();
            // They were of an earlier session.
            self.shown
                .iter()
                .for_each(|shown| shown.snapshots().clear());
        }
        let Some(mut snapshots) = self.shown.as_ref().map(Shown::snapshots) else {
            return;
        };
        let mut room = Vec::new();
        let is_old = |snapshot: &Snapshot| snapshot.tick <= oldest;
        while snapshots.get(SPARE).is_some_and(is_old) {
            room = snapshots.pop_front().unwrap_or_default().listed;
        }
        // A tick that is captured again and again must not add to the record.
        if snapshots
            .back()
            .is_some_and(|last| last.tick >= capture.tick)
        {
            return;
        }
        room.clear();
        let is_whole = listed.is_none();
        room.extend(listed.into_iter().flatten());
        room.sort_unstable();
        fit(&mut room, 0);
        // The window soon fills and then keeps its length, so doubling would waste half.
        snapshots.reserve_exact(1);
        snapshots.push_back(Snapshot {
            tick: capture.tick,
            previous: capture.previous,
            arrived: packets.is_empty().into(),
            first: packets.start,
            packets: (packets.end - packets.start).try_into().unwrap_or(u16::MAX),
            is_whole,
            is_recorded: false,
            listed: room,
        });
        self.newest = snapshots.back().map_or(0, |it| ptr::from_ref(it).addr());
    }

    /// Notes the packets that one acknowledgement vouches for.
    pub(crate) fn acknowledge(&self, has: impl Fn(u64) -> bool) {
        let Some(mut snapshots) = self.shown.as_ref().map(Shown::snapshots) else {
            return;
        };
        // A client does not draw from a snapshot that a later one has overtaken.
        for snapshot in snapshots.iter_mut().rev() {
            let had_arrived = snapshot.has_arrived();
            let packets = (0..snapshot.packets.into()).zip(snapshot.first..);
            let arrived = packets.filter(|(_, number)| has(*number));
            snapshot.arrived |= arrived.fold(0, |bits, (nth, _)| bits | bit(nth));
            if had_arrived {
                break;
            }
        }
    }
}

fn bit(nth: u32) -> u64 {
    1 << nth.min(u64::BITS - 1)
}
