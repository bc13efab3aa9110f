use tickwire_delta::{Delta, Press};
use tickwire_game::NetId;

use crate::content::AbilityId;
use crate::vector::POSITION_STEP;

/// What a player does during one tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Delta)]
pub struct Input {
    /// The way to walk. A length under 1 gives partial speed; one over 1.5 is discarded.
    #[delta(step = 1.0 / 1024.0, range = -1.75..=1.75)]
    pub direction: [f32; 2],
    /// Jump, if standing on something.
    pub jump: Press,
    /// Strike this entity, if it is within reach.
    pub attack: Press<NetId>,
    /// Use an ability.
    pub cast: Press<Cast>,
}

impl Input {
    /// Walking in `direction` and nothing else.
    pub fn walk(direction: [f32; 2]) -> Self {
        Self {
            direction,
            ..Self::default()
        }
    }
}

/// The use of an ability.
#[derive(Clone, Copy, Debug, PartialEq, Delta)]
pub struct Cast {
    /// Which one.
    pub ability: AbilityId,
    /// Whom it is for, if it takes a target.
    pub target: Option<NetId>,
    /// The point on the ground that it is aimed at. A projectile flies 1 unit above both the
    /// caster's feet and this point.
    #[delta(step = POSITION_STEP)]
    pub aim: [f32; 3],
}
