//! Inputs in unreliable packets. Each packet repeats the recent inputs in place of retransmission,
//! as in Glenn Fiedler's "Deterministic Lockstep", so a loss delays an input by one packet and not by
//! a round trip.

mod decoder;
mod encoder;
mod stamp;

pub use self::decoder::InputDecoder;
pub use self::encoder::{InputConfig, InputEncoder};

/// The most inputs in one packet.
const MAX_INPUTS: usize = 64;
