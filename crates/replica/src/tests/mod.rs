//! Behaviour of a realm and its clients, on a simulated link.

mod arena;
mod link;
mod pair;

mod allocations;
mod baselines;
mod budget;
mod events;
pub(crate) mod faults;
mod frames;
mod ids;
mod inputs;
mod interest;
mod malformed;
mod panics;
mod standalone;
mod state;
mod tasks;
mod views;
mod world;
