//! The lane's encoders and decoders: state down, acknowledgements and inputs up.

mod ack;
mod error;
mod format;
mod header;
mod input;
mod receive;
mod send;
mod spans;

pub use self::error::{EncodeError, PacketError};
pub(crate) use self::format::Status;
#[cfg(test)]
pub(crate) use self::format::write_index;
pub use self::input::{InputConfig, InputDecoder, InputEncoder};
pub use self::receive::{DecoderStats, LaneDecoder};
pub(crate) use self::send::Workshops;
pub use self::send::{EncoderStats, LaneConfig, LaneEncoder};
pub(crate) use self::spans::{Span, Spans};
