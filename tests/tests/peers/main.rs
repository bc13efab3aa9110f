//! Each end of a session alone, against a scripted peer.

mod client;
mod rail;
mod server;
