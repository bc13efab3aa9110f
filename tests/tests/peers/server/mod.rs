//! The game server on a virtual clock, against clients that send exactly what a test says.

mod bench;
mod bound_tokens;
mod guards;
mod joining;
mod playing;
mod slots;
mod sockets;
