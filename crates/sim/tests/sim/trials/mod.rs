//! Fault runs of a game made for them.

mod bank;
mod checks;
mod findings;
mod memory;
mod saves;
mod seeds;
mod setup;
mod wrap;
mod yard;
