//! A dialer and a listener on a simulated network and a virtual clock.

mod closing;
mod faults;
mod frames;
mod lane;
mod listener;
mod liveness;
mod migration;
mod pair;
mod peers;
