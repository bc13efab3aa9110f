//! Tests of the crate through its public API.

mod bits;
mod budgets;
mod derive;
mod faults;
mod fixtures;
mod properties;
mod rendering;
mod streams;
