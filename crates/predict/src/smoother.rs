//! Error smoothing: a correction applies to the simulation at once, and only what is drawn is eased.
//!
//! The offset between what was drawn and the new state is added back when drawing, and decays
//! exponentially. It never feeds back into `Game::step`. See Glenn Fiedler, "State
//! Synchronization", Gaffer On Games, 2015.

use tickwire_game::Game;
use tickwire_game::internal::motion;

use crate::moment::Moment;
use crate::state::distance;

/// After this many time constants, what is left is under a ten-thousandth.
const LIFETIME: f64 = 10.0;

/// Hides a jump in what is drawn: the difference is added back, and shrinks to nothing.
pub(crate) struct Smoother<G: Game> {
    /// What was drawn and what took its place. Boxed because most entities never need it, and
    /// kept so that the next jump allocates nothing.
    jump: Option<Box<(G::Entity, G::Entity)>>,
    started: f64,
}

impl<G: Game> Smoother<G> {
    pub(crate) fn new() -> Self {
        Self {
            jump: None,
            started: f64::NEG_INFINITY,
        }
    }

    /// Starts hiding the jump from `drawn` to `truth`. Returns false if it is longer than `limit`.
    pub(crate) fn start(
        &mut self,
        drawn: G::Entity,
        truth: G::Entity,
        limit: f32,
        moment: Moment<'_>,
    ) -> bool {
        if distance::<G>(&drawn, &truth) > limit {
            self.stop();
            return false;
        }
        self.started = moment.times.now;
        match &mut self.jump {
            Some(jump) => **jump = (drawn, truth),
            None => self.jump = Some(Box::new((drawn, truth))),
        }
        true
    }

    pub(crate) fn stop(&mut self) {
        self.started = f64::NEG_INFINITY;
    }

    pub(crate) fn apply(&self, mut state: G::Entity, moment: Moment<'_>) -> G::Entity {
        let age = (moment.times.now - self.started) / moment.config.smoothing.as_secs_f64();
        if age < LIFETIME
            && let Some((drawn, truth)) = self.jump.as_deref()
        {
            motion::nudge::<G>(&mut state, truth, drawn, libm::exp(-age) as f32);
        }
        state
    }
}
