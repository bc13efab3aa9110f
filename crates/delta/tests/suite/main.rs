//! Tests of the crate through its public API.

mod bits;
mod bounds;
mod budgets;
mod derive;
mod faults;
mod fixtures;
mod presses;
mod properties;
mod rendering;
mod streams;
