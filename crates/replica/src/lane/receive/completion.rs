//! Finds the snapshots of which every appearance, removal, global state and event has arrived.
//!
//! News is dated by the packet that first brings it. So a snapshot that lacks a packet is given up
//! when a later one begins to arrive: what it lacks may now come under the later date. One that
//! lacks only reliable messages can wait, since those carry their own ticks.

use std::collections::VecDeque;

use tickwire_game::internal::Completes;
use tickwire_game::{Game, Tick, Update};

use super::window::Window;
use crate::lane::header::Header;
use crate::lane::trailer::Needs;

/// The most snapshots that wait for the reliable stream. Beyond it, the newest are merged.
const MAX_WAITING: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Completion {
    /// The reliable messages so far.
    reliable: u64,
    /// The newest tick of any state.
    newest: Tick,
    /// A packet of that tick, which waits for others.
    partial: Option<(Header, Needs)>,
    /// Those that wait for the reliable stream, oldest first.
    waiting: VecDeque<(Header, Needs)>,
}

impl Completion {
    /// Notes that states of `tick` have been reported.
    pub(super) fn note_states(&mut self, tick: Tick) {
        if tick > self.newest {
            (self.newest, self.partial) = (tick, None);
        }
    }

    /// Notes a packet that is in `window` now.
    pub(super) fn note_packet(&mut self, header: Header, needs: Option<Needs>, window: &Window) {
        self.note_states(header.tick);
        if let Some(needs) = needs.filter(|_| header.tick == self.newest) {
            self.partial = Some((header, needs));
        }
        let has_all = |(header, needs): &mut (Header, Needs)| {
            (needs.numbers(header.number)).all(|number| window.header(number).is_some())
        };
        if let Some(ready) = self.partial.take_if(has_all) {
            let is_full = self.waiting.len() == MAX_WAITING;
            match self.waiting.back_mut() {
                Some(last) if is_full || last.0.reliable == ready.0.reliable => *last = ready,
                _ => self.waiting.push_back(ready),
            }
        }
    }

    /// Notes that later news of an entity overtook its oversized state, which was then not reported.
    /// The earlier snapshots would be shown without it.
    pub(super) fn note_overtaken(&mut self) {
        self.waiting
            .retain(|(header, _)| header.tick == self.newest);
    }

    pub(super) fn note_reliable(&mut self) {
        self.reliable += 1;
    }

    /// Tells `update` of the newest snapshot that its message has completed.
    pub(super) fn report<G: Game>(&mut self, update: &mut Update<G>) {
        let has_all = |(header, _): &&(Header, Needs)| header.reliable <= self.reliable;
        let count = self.waiting.iter().take_while(has_all).count();
        let newest = self.waiting.drain(..count).next_back();
        update.completes = Completes::Snapshot(newest.map(|(header, _)| header.tick));
        update.streaming = newest.is_some_and(|(_, needs)| needs.streaming);
    }
}
