//! Protocol 3's movement and collision arithmetic, with the same bits on every platform.
//!
//! x and y span the ground and z is up. A character's position is its feet.

mod capsule;
mod motor;
mod planar;
mod projectile;
mod rewind;
mod sweep;

pub use capsule::Capsule;
pub use motor::{Body, Motor};
pub use planar::{Verdict, move_planar, resolve_direction};
pub use projectile::{Flight, FlightOutcome};
pub use rewind::{position_at, rewind_time};
pub use sweep::{Contact, sweep};

/// The length of a step in seconds, at most half a second, or `None` if `dt` is not a length.
fn usable_dt(dt: f32) -> Option<f32> {
    crate::vector::finite_positive(dt).then(|| dt.min(0.5))
}
