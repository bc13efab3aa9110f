//! Entities on other entities: what is drawn, what is sent, and what the world allows.

mod drawing;
mod harbour;
mod rewind;
mod sending;
mod sets;
mod stage;
mod world;
