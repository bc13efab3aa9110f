//! What each player is shown of the world.

mod game;
mod messages;
mod setup;
mod sight;
