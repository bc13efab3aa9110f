//! What the world records about who may see an entity or receive an event.

use crate::ids::{PlayerId, Team};

/// Who sees an entity. Its controller always does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Visibility {
    /// Players within the interest radius, or all of them if the entity has no position.
    #[default]
    Distance,
    /// Everyone, from any distance.
    Always,
    /// Nobody.
    Never,
    /// Only this team, from any distance.
    Team(Team),
    /// Only its owner, from any distance.
    Owner,
}

/// All that decides who sees an entity.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VisibilityState {
    pub(crate) position: Option<[f32; 3]>,
    pub(crate) visibility: Visibility,
    pub(crate) owner: Option<PlayerId>,
    pub(crate) controlled: bool,
}

/// An entity as it was at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EntitySample {
    pub(crate) slot: u32,
    pub(crate) serial: u64,
    pub(crate) state: VisibilityState,
}

/// An [`Audience`](crate::Audience), with its entities as they were when the event happened.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Recipients {
    All,
    Player(PlayerId),
    Seeing {
        samples: [Option<EntitySample>; 2],
        except: Option<PlayerId>,
    },
}

/// Where a player sees from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Eye {
    /// Nothing is in range.
    Nowhere,
    At([f32; 3]),
    /// Everything is in range.
    Everywhere,
}

impl Eye {
    pub(crate) fn at(position: Option<[f32; 3]>) -> Self {
        let finite = position.filter(|at| at.iter().all(|axis| axis.is_finite()));
        finite.map_or(Self::Nowhere, Self::At)
    }
}
