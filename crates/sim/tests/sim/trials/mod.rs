//! Fault runs of a game made for them.

mod checks;
mod findings;
mod memory;
mod seeds;
mod setup;
mod wrap;
mod yard;
