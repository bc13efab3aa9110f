//! What each player is shown of the world.
