//! Predicted sets, stepped by the game's step functions or by a simulation of its own.

mod effects;
mod engine;
mod health;
mod members;
mod players;
mod requests;
mod rink;
