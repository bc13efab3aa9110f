//! Ways to choose a baseline that the receiver is sure to have.

mod redundant;

pub use redundant::{RedundantReader, RedundantWriter};
