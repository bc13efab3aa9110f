//! The tick that `FixedUpdate` is running, and its time.

use bevy::prelude::*;
use tickwire::game::{Tick, TickRate};

/// The tick that `FixedUpdate` is simulating, or last did. Both ends number ticks alike.
#[derive(Resource, Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct CurrentTick {
    /// Its number.
    pub tick: Tick,
    /// A client is running it again, after a rollback. Never true outside the fixed schedules.
    pub is_replay: bool,
}

/// A run condition: a client is running a tick again. Give `not(replaying)` to a system in
/// `FixedUpdate` that is no part of the simulation.
pub fn replaying(tick: Res<CurrentTick>) -> bool {
    tick.is_replay
}

/// Makes Bevy's clocks a function of the tick, so that they read the same on every run of it.
pub(crate) fn enter(world: &mut World, tick: Tick, rate: TickRate, is_replay: bool) {
    *world.resource_mut::<CurrentTick>() = CurrentTick { tick, is_replay };
    let (mut fixed, step) = (world.resource_mut::<Time<Fixed>>(), rate.duration_of(1));
    let mut time = Time::new_with(*fixed.context());
    time.set_wrap_period(fixed.wrap_period());
    time.set_timestep(step);
    time.advance_to(rate.duration_of(tick.0).saturating_sub(step));
    time.advance_by(step);
    *fixed = time;
    *world.resource_mut::<Time>() = time.as_generic();
}
