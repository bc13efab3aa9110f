//! The bytes of a recording, as `docs/formats.md` specifies them.
//!
//! This is stored data. A later release may add tags and raise [`chunk::VERSION`], but has to go on
//! reading all that is here, and so the delta format's exact view too. The golden file holds it to that.

pub(crate) mod chunk;
mod decoder;
mod encoder;
mod entries;
mod field;
mod frames;
mod header;
mod inputs;
mod views;

pub(crate) use self::decoder::{Decoder, Item};
pub(crate) use self::encoder::Encoder;
pub(crate) use self::frames::{Changes, MAX_ENTITIES};
pub(crate) use self::header::Header;
pub(crate) use self::views::ViewChange;

/// What each item of a chunk starts with. The most frequent has the shortest code.
mod tag {
    pub(super) const INPUT: u64 = 0;
    pub(super) const VIEW: u64 = 1;
    pub(super) const ENTRY: u64 = 2;
    pub(super) const FRAME: u64 = 3;
    pub(super) const JOINED: u64 = 4;
    pub(super) const LEFT: u64 = 5;
    pub(super) const END: u64 = 6;
}

/// Why the contents of a chunk cannot be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Malformed {
    #[error(transparent)]
    Value(#[from] tickwire_delta::DecodeError),
    #[error("{0}")]
    Other(&'static str),
}

pub(crate) fn require(holds: bool, otherwise: &'static str) -> Result<(), Malformed> {
    holds.then_some(()).ok_or(Malformed::Other(otherwise))
}
