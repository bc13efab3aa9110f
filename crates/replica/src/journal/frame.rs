//! A world at the end of a tick, and a player's view of it, as a recorder reads them.

use derive_where::derive_where;
use tickwire_game::{Game, NetId, Tick};

use crate::capture::Capture;
use crate::interest::Interest;
use crate::world::Record;
use crate::{PlayerId, Team, World};

/// A world's entities by slot, and which of them a tick may have changed.
#[derive_where(Clone, Copy, Debug)]
pub struct Frame<'a, G: Game> {
    /// The world.
    pub world: &'a World<G>,
    /// The slots whose occupants have come, gone or been borrowed mutably since the last frame.
    pub touched: &'a [u32],
}

/// One entity in a [`Frame`].
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Framed<'a, E> {
    pub id: NetId,
    pub terms: Terms,
    pub state: &'a E,
    /// While it stays the same, so does `state`.
    pub edits: u64,
}

/// What decides how an entity is shown, besides its state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Terms {
    pub teleports: u8,
    pub owner: Option<PlayerId>,
    pub controlled: bool,
    pub team: Option<Team>,
}

impl<'a, G: Game> Frame<'a, G> {
    /// The slots that are in use.
    pub fn slots(self) -> impl Iterator<Item = u32> {
        self.world.entities.iter().map(|(slot, _)| slot)
    }

    /// A slot's occupant.
    #[inline]
    pub fn at(self, slot: u32) -> Option<Framed<'a, G::Entity>> {
        self.world.entities.at(slot).map(framed)
    }

    /// An entity.
    pub fn get(self, id: NetId) -> Option<Framed<'a, G::Entity>> {
        self.world.entities.get(id).map(framed)
    }

    /// While it stays the same, so does the global state.
    pub fn global_edits(self) -> u64 {
        self.world.global_edits
    }
}

#[inline]
fn framed<G: Game>(record: &Record<G>) -> Framed<'_, G::Entity> {
    Framed {
        id: record.id,
        terms: Terms {
            teleports: record.teleports,
            owner: record.owner,
            controlled: record.controlled,
            team: record.access.team,
        },
        state: &record.state,
        edits: record.edits,
    }
}

/// The entities in one player's view, at one capture.
#[derive_where(Clone, Copy, Debug)]
pub struct PlayerView<'a, G: Game> {
    /// Whose it is.
    pub player: PlayerId,
    /// They are those of its last view.
    pub is_unchanged: bool,
    pub(crate) interest: &'a Interest,
    pub(crate) capture: &'a Capture<G>,
}

impl<G: Game> PlayerView<'_, G> {
    /// That of the capture.
    pub fn tick(&self) -> Tick {
        self.capture.tick
    }

    /// The player's team.
    pub fn team(&self) -> Option<Team> {
        self.interest.team()
    }

    /// Their slots in rising order, each with a number that tells its occupants apart.
    pub fn slots(&self) -> impl Iterator<Item = (u32, u32)> {
        (self.interest.seen().iter()).map(|seen| (seen.slot, seen.serial as u32))
    }

    /// The occupant of one of those.
    pub fn id(&self, slot: u32) -> Option<NetId> {
        Some(self.capture.entities.get(slot)?.id)
    }
}
