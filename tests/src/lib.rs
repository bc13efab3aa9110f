//! Shared fixtures for the tests that cross crates, and the bodies of the fuzz targets.

pub mod fuzz;
pub mod gallery;
mod rig;
