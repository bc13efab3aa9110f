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
mod fingerprint;
mod oneshot;
mod press;
mod report;
mod stream;
mod transform;

pub use audit::{check_lengths, is_finite};
pub use baseline::{Baseline, Quantized};
pub use bits::{BitReader, BitWriter};
pub use codec::attributes::Attributes;
pub use codec::blob::{BitCodec, Whole};
pub use codec::proxy::{Proxy, Via};
pub use delta::{Delta, View};
pub use difference::Difference;
pub use error::{DecodeError, EncodeError};
pub use fingerprint::Fingerprint;
pub use oneshot::{decode, decode_from, encode, encode_into};
pub use press::Press;
pub use report::{SizeEntry, SizeReport};
pub use stream::{
    AckedReader, AckedWriter, KeyframeReader, KeyframeWriter, RedundantReader, RedundantWriter,
    StreamError,
};
pub use tickwire_derive::Delta;
pub use transform::Transform;

/// What derived code and the other tickwire crates call. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::audit::{admit, clamp};
    pub use crate::codec::attributes::{Plain, Predict, Span, Takes, Turn};
    pub use crate::codec::blob::Bytes;
    pub use crate::codec::context::{Decoder, Encoder, Guide, Probe};
    pub use crate::codec::fields::{Fields, Stepped};
    pub use crate::codec::owner::{OwnerOnly, Place, Placement, is_large};
    pub use crate::codec::position::Vector;
    pub use crate::codec::rotation::Quaternions;
    #[cfg(feature = "serde")]
    pub use crate::codec::serde::Serde;
    pub use crate::codec::{Codec, Mix, Mode, State, swap_if_pressed};
    pub use crate::delta::has_owner_only;
    pub use crate::difference::Finding;
    pub use crate::fingerprint::{named, schema};
    pub use crate::oneshot::{decode_any, encode_any};
    pub use crate::press::{carry_presses, has_presses, latch_bools, without_presses};
}
