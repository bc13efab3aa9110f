use tickwire_delta::Delta;
use tickwire_game::NetId;

use crate::Actor;
use crate::content::AbilityId;
use crate::physics::Flight;
use crate::vector::POSITION_STEP;

/// Anything in the world. With the built-in content, cloning one never allocates.
#[derive(Clone, Debug, PartialEq, Delta)]
#[non_exhaustive]
#[expect(
    clippy::large_enum_variant,
    reason = "a box would allocate on every rollback"
)]
pub enum Entity {
    /// A player, a mob, or anything else that stands on the ground.
    Actor(Actor),
    /// An ability in flight.
    Projectile(Projectile),
}

impl Entity {
    /// An actor's feet, or a projectile's centre.
    pub fn position(&self) -> [f32; 3] {
        match self {
            Self::Actor(actor) => actor.position,
            Self::Projectile(projectile) => projectile.position,
        }
    }

    /// The actor, if it is one.
    pub fn actor(&self) -> Option<&Actor> {
        match self {
            Self::Actor(actor) => Some(actor),
            Self::Projectile(_) => None,
        }
    }

    /// The actor, if it is one, to change it.
    pub fn actor_mut(&mut self) -> Option<&mut Actor> {
        match self {
            Self::Actor(actor) => Some(actor),
            Self::Projectile(_) => None,
        }
    }
}

impl From<Actor> for Entity {
    fn from(actor: Actor) -> Self {
        Self::Actor(actor)
    }
}

/// An ability in flight.
#[derive(Clone, Debug, PartialEq, Delta)]
#[non_exhaustive]
pub struct Projectile {
    /// Its centre.
    #[delta(step = POSITION_STEP)]
    pub position: [f32; 3],
    /// Units per second.
    #[delta(step = POSITION_STEP)]
    pub velocity: [f32; 3],
    /// Who cast it.
    pub caster: Option<NetId>,
    /// What was cast. Classic snapshots do not say.
    pub ability: Option<AbilityId>,
    #[delta(owner_only)]
    pub(crate) radius: f32,
    /// How much farther it may fly; 0 once it has stopped.
    #[delta(owner_only, step = POSITION_STEP)]
    pub(crate) range: f32,
    /// Where its last step began, for the server's hit test.
    #[delta(skip)]
    pub(crate) previous: [f32; 3],
}

impl Projectile {
    pub(crate) fn new(flight: Flight, caster: Option<NetId>, ability: Option<AbilityId>) -> Self {
        Self {
            position: flight.position,
            velocity: flight.velocity,
            caster,
            ability,
            radius: flight.radius,
            range: flight.range,
            previous: flight.position,
        }
    }

    pub(crate) fn flight(&self) -> Flight {
        Flight {
            position: self.position,
            velocity: self.velocity,
            radius: self.radius,
            range: self.range,
        }
    }
}
