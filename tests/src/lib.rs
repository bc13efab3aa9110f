//! Shared fixtures for the tests that cross crates.
