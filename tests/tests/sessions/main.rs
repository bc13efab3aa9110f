//! Real clients, servers and a gateway together, on the simulator.

mod attachment;
mod busy;
mod capacity;
mod contract;
mod defaults;
mod ferry;
mod golden;
mod handover;
mod handshake;
mod health;
mod hooks;
mod limits;
mod load;
mod logs;
mod matches;
mod picture;
mod scene;
mod sets;
mod shots;
mod sockets;
mod stock;
mod support;
mod survival;
mod timing;
mod travel;
mod trial;
