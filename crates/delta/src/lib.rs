#![doc = include_str!("../README.md")]
#![no_std]

extern crate alloc;
// Lets the derive name this crate the same way inside it and outside.
extern crate self as tickwire_delta;

mod audit;
mod baseline;
mod bits;
mod codec;
mod delta;
mod difference;
mod error;
mod exact;
mod fingerprint;
mod oneshot;
mod rebuild;
mod report;
mod stream;
mod transform;
mod view;

pub use audit::{check_lengths, is_finite};
pub use baseline::{Baseline, Quantized};
pub use bits::{BitReader, BitWriter};
pub use codec::blob::BitCodec;
pub use codec::components::{ComponentKey, ComponentTable, Components};
pub use codec::press::Press;
pub use codec::proxy::Proxy;
pub use delta::Delta;
pub use difference::Difference;
pub use error::{DecodeError, EncodeError};
pub use fingerprint::Fingerprint;
pub use oneshot::{decode, encode};
pub use report::{SizeEntry, SizeReport};
pub use stream::{
    AckedReader, AckedWriter, KeyframeReader, KeyframeWriter, RedundantReader, RedundantWriter,
    StreamError,
};
pub use tickwire_derive::Delta;
pub use transform::Transform;
pub use view::View;

/// What derived code and the other tickwire crates call. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::audit::{admit, clamp, confine, redact};
    pub use crate::codec::attributes::{Attributes, Flags, Plain, Predict, Span, Turn};
    pub use crate::codec::blob::{Bytes, Whole};
    pub use crate::codec::context::{Decoder, Encoder, Guide, Probe};
    pub use crate::codec::fields::{Fields, Stepped};
    pub use crate::codec::finding::Finding;
    pub use crate::codec::position::Vector;
    pub use crate::codec::press::{carry_presses, has_presses, latch_bools, without_presses};
    pub use crate::codec::private::{Placement, Private, SelectStorage, is_large};
    pub use crate::codec::proxy::Via;
    pub use crate::codec::reference::{Reference, encode_noting, holds_references, map_references};
    pub use crate::codec::rotation::Quaternions;
    #[cfg(feature = "serde")]
    pub use crate::codec::serde::Serde;
    pub use crate::codec::shift::shift_number;
    pub use crate::codec::{Codec, Mix, Mode, State, swap_if_pressed};
    pub use crate::delta::{has_team_only, hides_fields};
    pub use crate::exact::{read_exact, visit_heap, write_exact, write_next};
    pub use crate::fingerprint::{named, schema};
    pub use crate::oneshot::{decode_any, encode_any, encode_into};
    pub use crate::rebuild::{Earlier, Rebuilder, read_whole, write_whole};
}
