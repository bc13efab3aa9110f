//! Pausing a world, and changing its speed.

use tickwire_game::internal::Speed;
use tickwire_game::{ConfigError, Game};

use super::World;
use crate::journal::Edit;

impl<G: Game> World<G> {
    /// Stops the ticks until [`resume`](Self::resume). Clients stop with the server.
    ///
    /// Commands, pushes, joins and leaves go on, so a command can end the pause. Events and changes
    /// of state are seen only after it. A world's first tick runs even if it is paused.
    pub fn pause(&mut self) {
        self.note_edit(|| Edit::SetPaused(true));
        self.paused = true;
    }

    /// Ends a pause, at the speed that was last set.
    pub fn resume(&mut self) {
        self.note_edit(|| Edit::SetPaused(false));
        self.paused = false;
    }

    /// Whether the world is paused.
    pub fn is_paused(&self) -> bool {
        self.paused
    }

    /// Makes ticks come at `speed` times the tick rate, for slow motion or fast forward. Each tick
    /// still stands for the same game time, so steps and rules need not know.
    ///
    /// An engine that calls `Server::tick` itself has to keep that pace; this tells the clients.
    ///
    /// # Errors
    ///
    /// Unless `speed` is from 0.05 to 4. It is kept to a thousandth.
    pub fn set_speed(&mut self, speed: f32) -> Result<(), ConfigError> {
        self.note_edit(|| Edit::SetSpeed(speed));
        let speed = Speed::from_factor(speed);
        self.speed = speed.unwrap_or(self.speed);
        ConfigError::require(speed.is_some(), "speed", "from 0.05 to 4")
    }

    /// The speed that was last set, even during a pause. It starts as 1.
    pub fn speed(&self) -> f32 {
        self.speed.factor() as f32
    }
}
