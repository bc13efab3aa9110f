mod decoder;
mod encoder;
mod stamp;

pub use self::decoder::InputDecoder;
pub use self::encoder::{InputConfig, InputEncoder};

/// The most inputs in one packet.
const MAX_INPUTS: usize = 64;
