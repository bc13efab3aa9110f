//! The transport alone: a raw client and a raw server on the simulator.

mod closing;
mod faults;
mod frames;
mod lane;
mod liveness;
mod migration;
mod pair;
