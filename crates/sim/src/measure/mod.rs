//! What a client predicted and drew, held against what the server really did.

mod figures;
mod ids;
mod meter;
mod tally;
mod totals;
mod truth;

pub use figures::{Measurements, Misprediction};
pub(crate) use meter::{BothEnds, Meter, Traffic};
pub(crate) use totals::{Capacity, Sample};
pub(crate) use truth::Truth;
