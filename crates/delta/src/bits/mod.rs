//! Bit streams. Bits fill each byte from its least significant end.
//!
//! The variable-length codes are the textbook ones: Exp-Golomb (Teuhola, "A compression method for
//! clustered bit-vectors", 1978), which is Elias's gamma code at order 0, and Rice. Both ends move
//! up to 56 bits with one unaligned word, so a code costs no loop.

mod reader;
mod writer;

pub use reader::BitReader;
pub use writer::BitWriter;

/// The most bits that one unaligned 64-bit load or store can move at any bit offset.
const WORD_BITS: u32 = 56;

/// A Rice code with this many leading zeros goes on as Exp-Golomb, so outliers stay short.
const RICE_LIMIT: u32 = 3;

/// The bits that hold every value from zero to `max`.
pub(crate) const fn width(max: u64) -> u32 {
    u64::BITS - max.leading_zeros()
}

/// Folds the sign into the low bit: 0, -1, 1, -2 become 0, 1, 2, 3.
#[inline]
pub(crate) const fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[inline]
pub(crate) const fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

/// A mask of the low `count` bits, for `count` under 64.
#[inline]
const fn low(count: u32) -> u64 {
    (1 << count) - 1
}
