//! Deciding which prediction a server's copy, or a replay's spawn, is.
//!
//! A key tells the input that caused a spawn, and settles most cases. But a held trigger fires when
//! the state allows, so a correction moves its shots to other ticks and so to other keys. Those are
//! paired in order, among the spawns of one entity that are of one kind.

use std::mem::discriminant;

use tickwire_game::{Game, NetId, SpawnKey, Tick};

use super::{Firing, Spawn, Spawns};
use crate::moment::Moment;
use crate::remote::RemoteWorld;

/// The most copies that look for a prediction between two frames.
const MAX_ARRIVALS: usize = 256;

/// The server's copy of something that this client's input spawned.
pub(crate) struct Arrival<E> {
    pub(crate) id: NetId,
    pub(crate) key: SpawnKey,
    /// The index of the entity that made it. Classic mode does not say.
    pub(crate) parent: Option<u32>,
    /// Nor the tick that made it.
    pub(crate) born: Option<Tick>,
    /// Its first state, and the tick of that.
    pub(crate) state: E,
    pub(crate) tick: Tick,
}

/// Why a copy may be a prediction's, from the best reason down.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    SameKey,
    SameInput,
    InTurn,
}

impl<G: Game> Spawns<G> {
    pub(crate) fn arrive(&mut self, arrival: Arrival<G::Entity>, remote: &mut RemoteWorld<G>) {
        match !self.spawns.is_empty() && self.arrivals.len() < MAX_ARRIVALS {
            true => self.arrivals.push(arrival),
            false => self.leave_unpaired(arrival.id, remote),
        }
    }

    /// Gives the copies that have arrived their predictions.
    pub(crate) fn pair(&mut self, moment: Moment<'_>) {
        while let Some((_, spawn, arrival)) = self.best_pair(moment) {
            let arrival = self.arrivals.remove(arrival);
            self.spawns[spawn].flight.meet(&arrival, moment);
        }
    }

    /// Takes in what `parent` spawned in a replay from the server's state of tick `base`.
    pub(crate) fn reconsider(
        &mut self,
        parent: NetId,
        base: Tick,
        firings: &mut Vec<Firing<G::Entity>>,
        moment: Moment<'_>,
    ) {
        for spawn in self
            .spawns
            .iter_mut()
            .filter(|it| it.first.parent == parent)
        {
            // The copy of one between those two ticks may be on its way.
            let due = spawn
                .due
                .take_if(|due| due.tick > base || due.tick <= self.complete);
            let is_it = |firing: &Firing<_>| {
                let has_key = |known: &Firing<_>| firing.key.is_some_and(|key| known.has_key(key));
                firing.kind == spawn.first.kind && due.iter().chain([&spawn.first]).any(has_key)
            };
            if let Some(nth) = firings.iter().position(is_it) {
                spawn.due = Some(firings.remove(nth));
            }
        }
        // What the server fired sooner than predicted has left an orphan.
        self.pair(moment);
        // One that nothing adopts was never predicted, and is drawn when its copy comes.
        for firing in firings.drain(..) {
            self.adopt(firing);
        }
    }

    /// Lets the oldest orphan that fits stand for `firing`, and says whether there was one.
    pub(super) fn adopt(&mut self, firing: Firing<G::Entity>) -> bool {
        let fits = |spawn: &&mut Spawn<G>| {
            let first = &spawn.first;
            (spawn.due.is_none() && spawn.flight.copy().is_none())
                && (first.parent, first.kind) == (firing.parent, firing.kind)
                && !(first.pressed && firing.pressed)
        };
        let Some(orphan) = self.spawns.iter_mut().find(fits) else {
            return false;
        };
        orphan.due = Some(firing);
        true
    }

    fn best_pair(&self, moment: Moment<'_>) -> Option<((Claim, u32), usize, usize)> {
        let waiting = self.spawns.iter().enumerate();
        let waiting = waiting.filter(|(_, spawn)| spawn.flight.copy().is_none());
        let pairs = self.arrivals.iter().enumerate().flat_map(|(nth, arrival)| {
            let claims = waiting.clone();
            claims.filter_map(move |(it, spawn)| Some((spawn.claim(arrival, moment)?, it, nth)))
        });
        pairs.min()
    }
}

impl<G: Game> Spawn<G> {
    /// Its claim to a copy, and a tie-break. Lower is better.
    fn claim(&self, copy: &Arrival<G::Entity>, moment: Moment<'_>) -> Option<(Claim, u32)> {
        let same_input = self
            .due
            .iter()
            .chain([&self.first])
            .any(|it| it.has_key(copy.key));
        let is_late = self.due.is_none_or(|due| due.tick <= copy.tick);
        let claim = match copy.parent {
            Some(parent) if parent != self.first.parent.index() => return None,
            Some(_) if copy.key == self.key => Claim::SameKey,
            _ if same_input => Claim::SameInput,
            _ if is_late && discriminant(&copy.state) == self.first.kind => Claim::InTurn,
            _ => return None,
        };
        let miss = self.flight.miss(&copy.state);
        // With no parent to go by, one that is far off the line is another gun's.
        if copy.parent.is_none() && miss > self.flight.reach(moment) {
            return None;
        }
        // A distance is not negative, so its bits sort as it does.
        Some((
            claim,
            if claim == Claim::SameInput {
                miss.to_bits()
            } else {
                0
            },
        ))
    }
}
