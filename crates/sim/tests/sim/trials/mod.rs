//! Fault runs of a game made for them.

mod bank;
mod checks;
mod cloak;
mod findings;
mod memory;
mod recording;
mod saves;
mod seeds;
mod setup;
mod wrap;
mod yard;
