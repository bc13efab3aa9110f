//! With default settings, nothing leaks, is lost, or arrives as something else.

mod client;
mod fleet;
mod server;
mod values;
mod world;
