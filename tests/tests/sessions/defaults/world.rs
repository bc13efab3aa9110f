//! What each player is shown of the world.

mod game;
mod messages;
mod recipes;
mod setup;
mod sight;
