//! A world's speed, and the times that follow from it.

use std::time::Duration;

use tickwire_game::TickRate;

/// How fast ticks come.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pace {
    pub(crate) rate: TickRate,
    /// As a multiple of `rate`.
    pub(crate) speed: f64,
}

impl Pace {
    /// A limit as ticks that last at least `span`, both in the game and on the wall.
    pub(crate) fn limit(self, span: Duration) -> u64 {
        (self.rate.ticks_covering(span) as f64 * self.speed.max(1.0)).ceil() as u64
    }
}

/// Turns local seconds into the game's, which pass at the speed that the server has stated.
///
/// News of a change takes as long to come as a snapshot does. So if it counts from its arrival,
/// snapshots keep to one line in game time, and the clocks need not know that anything happened.
#[derive(Debug)]
pub(crate) struct GameTime {
    speed: f64,
    /// The two times at the last change.
    local: f64,
    game: f64,
}

impl GameTime {
    pub(crate) fn new() -> Self {
        Self {
            speed: 1.0,
            local: 0.0,
            game: 0.0,
        }
    }

    pub(crate) fn speed(&self) -> f64 {
        self.speed
    }

    pub(crate) fn at(&self, local: f64) -> f64 {
        self.game + (local - self.local) * self.speed
    }

    pub(crate) fn set_speed(&mut self, local: f64, speed: f64) {
        let game = self.at(local);
        *self = Self { speed, local, game };
    }
}
