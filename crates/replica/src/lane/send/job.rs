use std::cell::Cell;

use tickwire_game::Game;

use super::baselines::Choice;
use super::set::PredictedSet;
use crate::capture::Capture;
use crate::interest::Seen;
use crate::version::Version;
use crate::{PlayerId, Team};

/// More than a header, the framing of one entry and a trailer of needs can take.
const FRAMING_BYTES: usize = 80;

/// What one snapshot is made from and must fit.
pub(super) struct Job<'a, G: Game> {
    pub(super) capture: &'a Capture<G>,
    pub(super) player: PlayerId,
    pub(super) team: Option<Team>,
    pub(super) budget: usize,
    pub(super) max_packet: usize,
    /// The first capture from which it is known which states arrived in time.
    pub(super) certain: u64,
    /// The oldest capture whose states may yet become bases.
    pub(super) unanswered: u64,
    pub(super) set: Option<&'a PredictedSet>,
    /// The last snapshot did not fit its budget.
    pub(super) congested: bool,
    pub(super) last_choice: Cell<Option<Choice>>,
}

impl<G: Game> Job<'_, G> {
    pub(super) fn version(&self, seen: &Seen) -> &Version<G::Entity> {
        self.capture.entities[seen.slot as usize]
            .for_player(self.player, self.team)
            .0
    }

    pub(super) fn max_value_bits(&self) -> usize {
        max_value_bits(self.max_packet)
    }

    /// Whether the client predicts an entity that is not its own.
    #[inline]
    pub(super) fn is_member(&self, seen: Seen) -> bool {
        self.set.is_some_and(|set| set.contains(seen))
    }
}

/// The most that one value, or the trailer of a set, may take.
pub(super) fn max_value_bits(max_packet: usize) -> usize {
    (max_packet - FRAMING_BYTES) * 8
}
