//! Keeping a world's clock, and its clients, at the speed that the world has been given.

use std::time::Duration;

use tickwire_game::internal::Speed;
use tickwire_game::{Game, Tick};
use tickwire_predict::internal::set_queue_speed;
use tickwire_wire::proto::WorldSpeed;

use super::HostedWorld;
use crate::context::Context;
use crate::offer::Dialect;

/// An engine that runs no tick for this much game time, and for three ticks, has paused its world.
const HOST_SILENCE: Duration = Duration::from_millis(150);

impl<G: Game> HostedWorld<G> {
    /// Whether a pause keeps the `ticks` that are due from running.
    pub(crate) fn sits_out(&mut self, ticks: u64, cx: &Context) -> bool {
        // Before its first tick a world has nothing to show to those who join.
        if self.realm.world().tick() == Tick(0) {
            return false;
        }
        let was_paused = self.auto_tick && self.clock.speed() == Speed::PAUSED;
        let is_paused = self.realm.world().is_paused();
        if is_paused && !was_paused {
            self.clock.give_back(ticks);
        }
        if is_paused && was_paused {
            self.note_newcomers(cx.config.snapshot_interval());
        }
        // What follows a tick has its turn all the same.
        self.has_ticked = true;
        is_paused || was_paused
    }

    /// Follows what the rules or the host have asked for, and tells each client that does not know.
    pub(crate) fn follow_speed(&mut self, cx: &mut Context) {
        let world = self.realm.world();
        let mut speed = match world.is_paused() {
            true => Speed::PAUSED,
            false => Speed::from_factor(world.speed()).unwrap_or(Speed::NORMAL),
        };
        if speed != self.clock.speed() {
            self.clock.set_speed(speed, cx.now);
        }
        let silence = world.tick_rate().ticks_covering(HOST_SILENCE).max(3);
        if !self.auto_tick && self.clock.fraction(cx.now) > silence as f32 {
            speed = Speed::PAUSED;
        }
        if self.told_speed.replace(speed) == Some(speed) {
            return;
        }
        let mut untold = Vec::new();
        for (&id, session) in &mut self.sessions {
            if std::mem::replace(&mut session.speed, speed) != speed {
                set_queue_speed(&mut session.inputs, speed.factor());
                untold.extend((session.dialect == Dialect::Tickwire).then_some(id));
            }
        }
        for id in untold {
            let permille = speed.permille();
            self.send(cx, id, &WorldSpeed { permille });
        }
    }
}
