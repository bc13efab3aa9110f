//! What each player is shown of the world.

mod game;
mod messages;
mod sight;
