//! What players see, frame by frame, against what the server did.

mod faults;
mod handover;
mod range;
mod rewind;
mod spawns;
mod stage;
