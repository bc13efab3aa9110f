//! What a client draws and is told agrees with itself, on bad links too.

mod audience;
mod events;
mod levels;
mod stage;
mod streaming;
