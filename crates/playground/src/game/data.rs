//! Everything that crosses the network.

use std::collections::BTreeMap;

use macroquad::math::Vec2;
use tickwire::prelude::*;

use super::{BEAM_RELOAD_TICKS, map};

pub(crate) const SLOTS: u8 = 8;

/// A player's number in the match, which decides its colour and its row on the scoreboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Delta)]
pub(crate) struct Slot(#[delta(range = 0..=SLOTS - 1)] pub(crate) u8);

#[derive(Clone, Debug, Default, Delta)]
pub(crate) struct Controls {
    #[delta(range = -1.0..=1.0, step = 0.05)]
    pub(crate) thrust: [f32; 2],
    #[delta(angle, step = 0.005)]
    pub(crate) aim: f32,
    pub(crate) bolts: bool,
    pub(crate) beam: Press,
}

#[derive(Clone, Debug, Delta)]
pub(crate) enum Thing {
    Ship(Ship),
    Bolt(Bolt),
    Repair {
        #[delta(step = 0.5)]
        position: [f32; 2],
    },
}

#[derive(Clone, Debug, Delta)]
pub(crate) struct Ship {
    #[delta(step = 0.01, velocity = velocity)]
    pub(crate) position: [f32; 2],
    #[delta(step = 0.1)]
    pub(crate) velocity: [f32; 2],
    #[delta(angle, step = 0.02)]
    pub(crate) aim: f32,
    pub(crate) slot: Slot,
    #[delta(range = 0..=Self::FULL_HEALTH)]
    pub(crate) health: u8,
    #[delta(owner_only)]
    pub(crate) bolt_reload: u8,
    #[delta(owner_only)]
    pub(crate) beam_reload: u8,
}

#[derive(Clone, Debug, Delta)]
pub(crate) struct Bolt {
    #[delta(step = 0.01, velocity = velocity)]
    pub(crate) position: [f32; 2],
    #[delta(step = 0.1)]
    pub(crate) velocity: [f32; 2],
    pub(crate) slot: Slot,
}

#[derive(Clone, Debug, Default, Delta)]
pub(crate) struct Scores(pub(crate) BTreeMap<Slot, Score>);

#[derive(Clone, Debug, Default, Delta)]
pub(crate) struct Score {
    pub(crate) pilot: Pilot,
    pub(crate) kills: u16,
    pub(crate) deaths: u16,
}

#[derive(Clone, Debug, Delta)]
pub(crate) enum Happening {
    /// Predicted by the ship that fires.
    Beam {
        #[delta(step = 0.02)]
        from: [f32; 2],
        #[delta(step = 0.02)]
        to: [f32; 2],
        slot: Slot,
    },
    Hit {
        ship: NetId,
        by: Slot,
    },
    Destroyed {
        ship: NetId,
        victim: Slot,
        by: Slot,
    },
    Repaired {
        ship: NetId,
    },
}

#[derive(Clone, Debug, Delta)]
pub(crate) enum Command {
    Say {
        #[delta(max_len = ChatLine::MAX_TEXT)]
        text: String,
    },
}

#[derive(Clone, Debug, Delta)]
pub(crate) struct ChatLine {
    pub(crate) slot: Slot,
    pub(crate) pilot: Pilot,
    #[delta(max_len = ChatLine::MAX_TEXT)]
    pub(crate) text: String,
}

#[derive(Clone, Debug, Default, Delta)]
pub(crate) struct Pilot {
    #[delta(max_len = Self::MAX_NAME)]
    pub(crate) name: String,
}

impl Thing {
    pub(crate) fn position(&self) -> Vec2 {
        let (Self::Ship(Ship { position, .. })
        | Self::Bolt(Bolt { position, .. })
        | Self::Repair { position }) = self;
        Vec2::from(*position)
    }

    pub(crate) fn as_ship(&self) -> Option<&Ship> {
        match self {
            Self::Ship(ship) => Some(ship),
            _ => None,
        }
    }

    pub(crate) fn as_ship_mut(&mut self) -> Option<&mut Ship> {
        match self {
            Self::Ship(ship) => Some(ship),
            _ => None,
        }
    }
}

impl Ship {
    pub(crate) const RADIUS: f32 = 0.6;
    pub(crate) const FULL_HEALTH: u8 = 10;

    pub(crate) fn new(slot: Slot, position: Vec2) -> Self {
        Self {
            position: position.into(),
            velocity: [0.0; 2],
            aim: 0.0,
            slot,
            health: Self::FULL_HEALTH,
            bolt_reload: 0,
            beam_reload: 0,
        }
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.health > 0
    }

    /// From 0 when the beam has just fired to 1 when it is ready.
    pub(crate) fn beam_charge(&self) -> f32 {
        1.0 - f32::from(self.beam_reload) / f32::from(BEAM_RELOAD_TICKS)
    }

    pub(crate) fn facing(&self) -> Vec2 {
        // The sine in `std` differs between platforms, which prediction would notice.
        let (sin, cos) = libm::sincosf(self.aim);
        Vec2::new(cos, sin)
    }

    pub(crate) fn muzzle(&self) -> Vec2 {
        Vec2::from(self.position) + self.facing() * Self::RADIUS
    }

    /// From the muzzle to the first wall.
    pub(crate) fn line_of_fire(&self) -> (Vec2, Vec2) {
        let (from, facing) = (self.muzzle(), self.facing());
        (from, from + facing * map::reach(from, facing))
    }
}

impl ChatLine {
    pub(crate) const MAX_TEXT: usize = 60;
}

impl Pilot {
    pub(crate) const MAX_NAME: usize = 12;

    pub(crate) fn named(name: &str) -> Result<Self, String> {
        if name.trim().is_empty() || name.len() > Self::MAX_NAME {
            return Err(format!("a name takes 1 to {} bytes", Self::MAX_NAME));
        }
        Ok(Self { name: name.into() })
    }
}
