use core::ops::RangeInclusive;

use super::{RICE_LIMIT, WORD_BITS, low, unzigzag, width};
use crate::{ComponentTable, DecodeError};

/// Reads what a [`BitWriter`](crate::BitWriter) wrote. No input makes it panic.
#[derive(Clone, Debug)]
pub struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
    components: Option<&'a ComponentTable>,
}

impl<'a> BitReader<'a> {
    /// A reader at the first bit of `bytes`.
    #[inline]
    pub const fn new(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            position: 0,
            components: None,
        }
    }

    /// Lets it read [`Components`](crate::Components) of the types in `table`.
    #[inline]
    #[must_use]
    pub const fn with_components(mut self, table: Option<&'a ComponentTable>) -> Self {
        self.components = table;
        self
    }

    pub(crate) fn components(&self) -> Option<&'a ComponentTable> {
        self.components
    }

    /// The number of bits read.
    #[inline]
    pub fn bit_position(&self) -> usize {
        self.position
    }

    /// The number of bits left, padding included.
    #[inline]
    pub fn remaining_bits(&self) -> usize {
        self.bytes.len().saturating_mul(8) - self.position
    }

    /// Checks that the input is used up.
    ///
    /// # Errors
    /// [`DecodeError::TrailingData`] if more is left than the zero padding of the last byte.
    pub fn finish(&self) -> Result<(), DecodeError> {
        if self.remaining_bits() < 8 && self.peek() == 0 {
            Ok(())
        } else {
            Err(DecodeError::TrailingData)
        }
    }

    /// Reads one bit.
    ///
    /// # Errors
    /// [`DecodeError::UnexpectedEnd`] if the input runs out.
    #[inline]
    pub fn read_bool(&mut self) -> Result<bool, DecodeError> {
        let byte = self.bytes.get(self.position / 8);
        let bit = byte.ok_or(DecodeError::UnexpectedEnd)? >> (self.position % 8) & 1;
        self.position += 1;
        Ok(bit == 1)
    }

    /// Reads `count` bits. A count over 64 is taken as 64.
    ///
    /// # Errors
    /// [`DecodeError::UnexpectedEnd`] if the input runs out.
    #[inline(always)]
    pub fn read_bits(&mut self, count: u32) -> Result<u64, DecodeError> {
        if count <= WORD_BITS {
            self.take(count)
        } else {
            self.read_wide(count)
        }
    }

    #[inline(never)]
    fn read_wide(&mut self, count: u32) -> Result<u64, DecodeError> {
        Ok(self.take(32)? | self.take(count.min(64) - 32)? << 32)
    }

    /// Reads an integer that was written with the same `range`.
    ///
    /// # Errors
    /// If the input runs out, or the value is outside `range`.
    #[inline(always)]
    pub fn read_ranged(&mut self, range: RangeInclusive<i64>) -> Result<i64, DecodeError> {
        let (min, max) = range.into_inner();
        let offset = self.read_bits(width(max.abs_diff(min)))?;
        min.checked_add_unsigned(offset)
            .filter(|value| *value <= max)
            .ok_or(DecodeError::OutOfRange)
    }

    /// Reads an Exp-Golomb code that was written with the same `order`.
    ///
    /// # Errors
    /// If the input runs out, or the value exceeds 64 bits.
    #[inline]
    pub fn read_gamma(&mut self, order: u32) -> Result<u64, DecodeError> {
        let order = order.min(63);
        let word = self.peek();
        let zeros = word.trailing_zeros();
        let digits = zeros + order;
        if zeros + 1 + digits > WORD_BITS {
            return self.read_long_gamma(order);
        }
        self.skip(zeros + 1 + digits)?;
        Ok((word >> (zeros + 1) & low(digits)) + (1 << digits) - (1 << order))
    }

    #[cold]
    fn read_long_gamma(&mut self, order: u32) -> Result<u64, DecodeError> {
        let mut digits = order;
        while !self.read_bool()? {
            digits += 1;
            if digits > 64 {
                return Err(DecodeError::OutOfRange);
            }
        }
        let biased = u128::from(self.read_bits(digits)?) + (1 << digits);
        u64::try_from(biased - (1 << order)).map_err(|_| DecodeError::OutOfRange)
    }

    #[inline(always)]
    pub(crate) fn read_rice(&mut self, order: u32) -> Result<u64, DecodeError> {
        let word = self.peek();
        let zeros = word.trailing_zeros();
        if zeros >= RICE_LIMIT {
            return self.read_outlier(order);
        }
        self.skip(zeros + 1 + order)?;
        Ok(u64::from(zeros) << order | (word >> (zeros + 1) & low(order)))
    }

    #[inline(never)]
    fn read_outlier(&mut self, order: u32) -> Result<u64, DecodeError> {
        self.skip(RICE_LIMIT)?;
        let excess = self.read_gamma(order + 1)?;
        let value = excess.checked_add(u64::from(RICE_LIMIT) << order);
        value.ok_or(DecodeError::OutOfRange)
    }

    /// Reads what [`write_varint`](crate::BitWriter::write_varint) wrote.
    ///
    /// # Errors
    /// If the input runs out, or the value exceeds 64 bits.
    #[inline(always)]
    pub fn read_varint(&mut self) -> Result<u64, DecodeError> {
        // Up to 27 digits, the count and the digits are all in one word.
        let word = self.peek();
        let zeros = word.trailing_zeros();
        if zeros > 2 {
            return self.read_long_varint();
        }
        let count_bits = 2 * zeros + 3;
        let digits = (word >> (zeros + 1) & low(zeros + 2)) as u32 + (4 << zeros) - 4;
        let rest = digits.saturating_sub(1);
        self.skip(count_bits + rest)?;
        Ok(word >> count_bits & low(rest) | 1 << digits >> 1)
    }

    #[inline(never)]
    fn read_long_varint(&mut self) -> Result<u64, DecodeError> {
        match self.read_gamma(2)? {
            0 => Ok(0),
            digits @ 1..=64 => Ok(self.read_bits(digits as u32 - 1)? | 1 << (digits - 1)),
            _ => Err(DecodeError::OutOfRange),
        }
    }

    /// Reads what [`write_signed`](crate::BitWriter::write_signed) wrote.
    ///
    /// # Errors
    /// If the input runs out, or the value exceeds 64 bits.
    #[inline(always)]
    pub fn read_signed(&mut self) -> Result<i64, DecodeError> {
        self.read_varint().map(unzigzag)
    }

    /// Fills `out` with the next bytes.
    ///
    /// # Errors
    /// [`DecodeError::UnexpectedEnd`] if the input runs out.
    pub fn read_bytes(&mut self, out: &mut [u8]) -> Result<(), DecodeError> {
        for chunk in out.chunks_mut(WORD_BITS as usize / 8) {
            let word = self.take(chunk.len() as u32 * 8)?;
            chunk.copy_from_slice(&word.to_le_bytes()[..chunk.len()]);
        }
        Ok(())
    }

    #[inline(always)]
    fn take(&mut self, count: u32) -> Result<u64, DecodeError> {
        let word = self.peek();
        self.skip(count)?;
        Ok(word & low(count))
    }

    /// At least the next [`WORD_BITS`] bits, with zeros past the end.
    #[inline]
    pub(crate) fn peek(&self) -> u64 {
        let at = self.position / 8;
        let word = match self.bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) {
            Some(word) => u64::from_le_bytes(*word),
            None => last_word(self.bytes, at),
        };
        word >> (self.position % 8)
    }

    #[inline]
    pub(crate) fn skip(&mut self, count: u32) -> Result<(), DecodeError> {
        let position = self.position + count as usize;
        if position.div_ceil(8) > self.bytes.len() {
            return Err(DecodeError::UnexpectedEnd);
        }
        self.position = position;
        Ok(())
    }
}

/// A short input is all near its end, so this is no rare case.
#[inline(never)]
fn last_word(bytes: &[u8], at: usize) -> u64 {
    if let Some(last) = bytes.last_chunk() {
        let passed = (at + 8 - bytes.len()) as u32;
        return u64::from_le_bytes(*last).unbounded_shr(8 * passed);
    }
    let tail = bytes.iter().skip(at).rev();
    tail.fold(0, |word, byte| word << 8 | u64::from(*byte))
}
