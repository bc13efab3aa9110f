//! Where an entity is between, and after, the states that are known of it.
//!
//! A client draws with these functions and a server rewinds with them, so from the same states both
//! get the same answer.

use std::time::Duration;

use tickwire_delta::Delta;
use tickwire_delta::internal::shift_number;

use crate::{Game, Tick, TickRate, TickTime};

/// How long an entity keeps moving past its newest state, unless the client says otherwise.
pub const MAX_EXTRAPOLATION: Duration = Duration::from_millis(100);
/// How long an entity goes unlisted, while snapshots arrive, before it is taken to have stopped.
const SETTLE_AFTER: Duration = Duration::from_millis(250);
/// How long it then takes to return to its last known state.
const SETTLE_FOR: Duration = Duration::from_millis(100);
/// How many of an entity's numbers are searched for those that make up its position.
const MAX_PROBES: usize = 64;

/// An entity at the end of one tick.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample<E> {
    /// The tick.
    pub tick: Tick,
    /// Its state.
    pub state: E,
    /// A wrapping count of its teleports.
    pub teleports: u8,
}

/// The entity at `time`, which is between two samples. Across a teleport it stays as it was before.
pub fn between<G: Game>(
    before: &Sample<G::Entity>,
    after: &Sample<G::Entity>,
    time: TickTime,
) -> G::Entity {
    if time.tick() >= after.tick {
        return after.state.clone();
    }
    if before.teleports != after.teleports || time.tick() < before.tick {
        return before.state.clone();
    }
    let share = time.since(before.tick) / after.tick.since(before.tick) as f64;
    interpolate::<G>(&before.state, &after.state, share as f32)
}

/// A guess at the entity at `time`, which is after its two newest samples. It goes on as it was
/// going for at most `limit`, waits, and in the end returns to where it was last known to be.
pub fn beyond<G: Game>(
    before: &Sample<G::Entity>,
    newest: &Sample<G::Entity>,
    time: TickTime,
    (rate, limit): (TickRate, Duration),
) -> G::Entity {
    let ticks = |span: Duration| span.as_secs_f64() * f64::from(rate.hz());
    let (span, overdue) = (
        newest.tick.since(before.tick) as f64,
        time.since(newest.tick),
    );
    // An entity that a byte budget sends rarely is given longer.
    let patience = (span * 2.0).clamp(ticks(SETTLE_AFTER), ticks(SETTLE_AFTER * 8));
    let settled = (overdue - patience) / ticks(SETTLE_FOR);
    if settled >= 1.0 || span <= 0.0 || before.teleports != newest.teleports {
        return newest.state.clone();
    }
    let share = 1.0 + overdue.min(ticks(limit)) * (1.0 - settled.max(0.0)) / span;
    interpolate::<G>(&before.state, &newest.state, share as f32)
}

/// [`Delta::interpolate`], with a position that also moves between two variants of an enum. States
/// with different parents have no numbers in common, and are not blended.
pub fn interpolate<G: Game>(a: &G::Entity, b: &G::Entity, share: f32) -> G::Entity {
    if G::parent(a) != G::parent(b) {
        return if share < 1.0 { a } else { b }.clone();
    }
    let mut state = Delta::interpolate(a, b, share);
    if let (Some(from), Some(to)) = (G::position(a), G::position(b)) {
        let (kept, left) = match share < 1.0 {
            true => (from, share),
            false => (to, share - 1.0),
        };
        catch_up::<G>(&mut state, kept, [from, to], left);
    }
    state
}

/// [`Delta::nudge`], with a position that also moves if the three are of different variants. It
/// does nothing unless they have the same parent.
pub fn nudge<G: Game>(state: &mut G::Entity, from: &G::Entity, to: &G::Entity, weight: f32) {
    if G::parent(from) != G::parent(state) || G::parent(to) != G::parent(state) {
        return;
    }
    let start = G::position(state);
    state.nudge(from, to, weight);
    if let (Some(start), Some(from), Some(to)) = (start, G::position(from), G::position(to)) {
        catch_up::<G>(state, start, [from, to], weight);
    }
}

/// Moves a state that is still at `start` by `weight` of the way `from` one point `to` another.
///
/// Variants need have no field in common, and a game only says how to read a position. So the
/// numbers that it is read from are found by changing each in turn.
fn catch_up<G: Game>(
    state: &mut G::Entity,
    start: [f32; 3],
    [from, to]: [[f32; 3]; 2],
    weight: f32,
) {
    let mut missing = [0, 1, 2].map(|axis| (to[axis] - from[axis]) * weight);
    if missing == [0.0; 3] || G::position(state) != Some(start) {
        return;
    }
    for nth in 0..MAX_PROBES {
        let Some(probe) = shift_number(state, nth, 1.0) else {
            return;
        };
        let (here, there) = (G::position(state), G::position(&probe));
        let gains = here
            .zip(there)
            .map(|(a, b)| [0, 1, 2].map(|axis| b[axis] - a[axis]));
        let mut moved = gains
            .into_iter()
            .flatten()
            .enumerate()
            .filter(|(_, gain)| *gain != 0.0);
        if let (Some((axis, gain)), None) = (moved.next(), moved.next())
            && let Some(shifted) = shift_number(state, nth, missing[axis] / gain)
        {
            (*state, missing[axis]) = (shifted, 0.0);
        }
        if missing == [0.0; 3] {
            return;
        }
    }
}
