//! A scene that is told what time it is, as by a recording. It has no clocks and predicts nothing.

use std::time::Duration;

use tickwire_game::{Game, TickTime, Update};
use web_time::Instant;

use super::{Scene, Unpolled};
use crate::moment::{Moment, Times};

impl<G: Game> Scene<G> {
    /// Takes in a whole snapshot, which is later than the last.
    pub(crate) fn handle_recorded(&mut self, update: &mut Update<G>) -> Result<(), Unpolled> {
        // One that is known already starts no clock.
        let previous = std::mem::replace(&mut self.newest_snapshot, update.snapshot);
        self.previous_snapshot = previous.unwrap_or_default();
        let epoch = *self.epoch.get_or_insert_with(Instant::now);
        self.handle_update(epoch + Duration::from_secs_f64(self.times.now), update)
    }

    /// Moves the scene on to `time`.
    pub(crate) fn show_recorded(&mut self, time: TickTime) {
        let before = self.times.render;
        let ticks = before.map_or(0.0, |before| time.since(before).max(0.0));
        self.times = Times {
            now: self.times.now + ticks / f64::from(self.times.rate.hz()),
            predicted: time,
            render: Some(time),
            speed: 1.0,
            ..self.times
        };
        let moment = Moment {
            times: self.times,
            config: &self.config,
        };
        (self.timeline).release(Some(moment), &mut self.remote, &mut self.events);
        self.finish_frame(before);
    }
}
