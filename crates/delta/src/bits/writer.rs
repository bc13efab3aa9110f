use alloc::vec::Vec;
use core::ops::RangeInclusive;

use super::{RICE_LIMIT, WORD_BITS, low, width, zigzag};

/// Packs bits into a buffer that it keeps, so that a reused writer allocates nothing.
///
/// ```
/// use tickwire_delta::{BitReader, BitWriter};
///
/// let mut writer = BitWriter::new();
/// writer.write_bool(true);
/// writer.write_ranged(-3, -8..=7);
/// assert_eq!(writer.bit_len(), 5);
///
/// let mut reader = BitReader::new(writer.as_bytes());
/// assert!(reader.read_bool()?);
/// assert_eq!(reader.read_ranged(-8..=7)?, -3);
/// reader.finish()?;
/// # Ok::<(), tickwire_delta::DecodeError>(())
/// ```
#[derive(Debug, Default)]
pub struct BitWriter {
    /// The stream, then scratch space: each write stores a whole word.
    buffer: Vec<u8>,
    bit_len: usize,
    /// The bits of the last byte while it is incomplete.
    partial: u64,
}

impl BitWriter {
    /// An empty writer, which allocates on its first write.
    pub const fn new() -> Self {
        Self {
            buffer: Vec::new(),
            bit_len: 0,
            partial: 0,
        }
    }

    /// An empty writer that takes `bytes` bytes before it allocates again.
    pub fn with_capacity(bytes: usize) -> Self {
        Self {
            buffer: alloc::vec![0; bytes + 8],
            ..Self::new()
        }
    }

    /// Empties the writer and keeps its buffer.
    #[inline]
    pub fn clear(&mut self) {
        self.bit_len = 0;
        self.partial = 0;
    }

    /// The number of bits written.
    #[inline]
    pub fn bit_len(&self) -> usize {
        self.bit_len
    }

    /// The length of [`as_bytes`](Self::as_bytes).
    #[inline]
    pub fn byte_len(&self) -> usize {
        self.bit_len.div_ceil(8)
    }

    /// What was written, padded with zero bits to a whole byte.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.buffer[..self.byte_len()]
    }

    /// Like [`as_bytes`](Self::as_bytes), but gives the buffer away.
    pub fn into_bytes(mut self) -> Vec<u8> {
        self.buffer.truncate(self.byte_len());
        self.buffer
    }

    /// Takes back all but the first `bit_len` bits, as when a value overflows a packet.
    pub fn truncate(&mut self, bit_len: usize) {
        if bit_len < self.bit_len {
            let last = &mut self.buffer[bit_len / 8];
            *last &= low(bit_len as u32 % 8) as u8;
            self.partial = u64::from(*last);
            self.bit_len = bit_len;
        }
    }

    /// Writes one bit.
    #[inline]
    pub fn write_bool(&mut self, value: bool) {
        self.put(u64::from(value), 1);
    }

    /// Writes the low `count` bits of `value`. A count over 64 is taken as 64.
    #[inline]
    pub fn write_bits(&mut self, value: u64, count: u32) {
        if count <= WORD_BITS {
            self.put(value & low(count), count);
        } else {
            let rest = count.min(64) - 32;
            self.put(value & low(32), 32);
            self.put((value >> 32) & low(rest), rest);
        }
    }

    /// Writes `value`, clamped to `range`, in just enough bits for that range.
    #[inline]
    pub fn write_ranged(&mut self, value: i64, range: RangeInclusive<i64>) {
        let (min, max) = range.into_inner();
        let offset = value.min(max).max(min).abs_diff(min);
        self.write_bits(offset, width(max.abs_diff(min)));
    }

    /// Writes an Exp-Golomb code. Values under `2^order` take `order + 1` bits, and each
    /// doubling takes two more. An order over 63 is taken as 63.
    #[inline]
    pub fn write_gamma(&mut self, value: u64, order: u32) {
        if value >> 26 != 0 || order > 26 {
            return self.write_long_gamma(value, order.min(63));
        }
        // The leading zeros, the marker and the digits go out as one word.
        let biased = value + (1 << order);
        let digits = biased.ilog2();
        let zeros = digits - order;
        self.put(
            ((biased ^ (1 << digits)) * 2 + 1) << zeros,
            zeros + 1 + digits,
        );
    }

    #[cold]
    fn write_long_gamma(&mut self, value: u64, order: u32) {
        let biased = u128::from(value) + (1 << order);
        let digits = biased.ilog2();
        self.write_bits(0, digits - order);
        self.write_bool(true);
        self.write_bits(biased as u64, digits);
    }

    /// Writes a Rice code of an order up to 40, which turns into Exp-Golomb for outliers.
    #[inline(always)]
    pub(crate) fn write_rice(&mut self, value: u64, order: u32) {
        let quotient = value >> order;
        if quotient < u64::from(RICE_LIMIT) {
            let zeros = quotient as u32;
            self.put(((value & low(order)) * 2 + 1) << zeros, zeros + 1 + order);
        } else {
            self.write_outlier(value, order);
        }
    }

    #[inline(never)]
    fn write_outlier(&mut self, value: u64, order: u32) {
        self.put(0, RICE_LIMIT);
        self.write_gamma(value - (u64::from(RICE_LIMIT) << order), order + 1);
    }

    /// Writes an integer of unknown size: 3 bits for zero, 12 for 255, 74 at most.
    #[inline]
    pub fn write_varint(&mut self, value: u64) {
        let digits = width(value);
        self.write_gamma(u64::from(digits), 2);
        self.write_bits(value, digits.saturating_sub(1));
    }

    /// Like [`write_varint`](Self::write_varint), for either sign.
    #[inline]
    pub fn write_signed(&mut self, value: i64) {
        self.write_varint(zigzag(value));
    }

    /// Writes bytes at the current bit, without their length.
    pub fn write_bytes(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(WORD_BITS as usize / 8) {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            self.put(u64::from_le_bytes(word), chunk.len() as u32 * 8);
        }
    }

    /// Writes the bits of `other`, without its padding.
    pub fn append(&mut self, other: &Self) {
        self.write_bytes(&other.buffer[..other.bit_len / 8]);
        self.put(other.partial, other.bit_len as u32 % 8);
    }

    /// Pads with zero bits to a whole byte.
    pub fn align(&mut self) {
        self.put(0, self.bit_len.wrapping_neg() as u32 % 8);
    }

    /// Writes up to [`WORD_BITS`] bits. `value` has none set above them.
    #[inline]
    pub(crate) fn put(&mut self, value: u64, count: u32) {
        let (at, used) = (self.bit_len / 8, self.bit_len as u32 % 8);
        let word = self.partial | value << used;
        self.partial = word >> ((used + count) & !7);
        self.bit_len += count as usize;
        match self.buffer.get_mut(at..at + 8) {
            Some(target) => target.copy_from_slice(&word.to_le_bytes()),
            None => self.grow_and_store(at, word),
        }
    }

    #[cold]
    fn grow_and_store(&mut self, at: usize, word: u64) {
        self.buffer.resize((at + 16) * 2, 0);
        self.buffer[at..at + 8].copy_from_slice(&word.to_le_bytes());
    }
}

impl Clone for BitWriter {
    fn clone(&self) -> Self {
        let mut copy = Self::new();
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, source: &Self) {
        self.buffer.clear();
        self.buffer.extend_from_slice(source.as_bytes());
        self.bit_len = source.bit_len;
        self.partial = source.partial;
    }
}

impl PartialEq for BitWriter {
    fn eq(&self, other: &Self) -> bool {
        self.bit_len == other.bit_len && self.as_bytes() == other.as_bytes()
    }
}

impl Eq for BitWriter {}
