//! A buffer of encoded values, each starting on a byte.

use tickwire_delta::{BitReader, BitWriter};

/// Values that were encoded ahead of time, to be copied into packets in any order.
#[derive(Debug, Default)]
pub(crate) struct Spans(BitWriter);

/// One of the values in [`Spans`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    first_byte: usize,
    bits: usize,
}

impl Span {
    pub(crate) fn bits(self) -> usize {
        self.bits
    }
}

impl Spans {
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub(crate) fn record(&mut self, write: impl FnOnce(&mut BitWriter)) -> Span {
        self.0.align();
        let first_byte = self.0.byte_len();
        write(&mut self.0);
        let bits = self.0.bit_len() - first_byte * 8;
        Span { first_byte, bits }
    }

    #[inline]
    pub(crate) fn copy(&self, span: Span, out: &mut BitWriter) {
        const CHUNK: usize = 56;
        let mut source = BitReader::new(&self.0.as_bytes()[span.first_byte..]);
        let mut left = span.bits;
        while left > 0 {
            let count = left.min(CHUNK);
            let word = source.read_bits(count as u32).unwrap_or_default();
            out.write_bits(word, count as u32);
            left -= count;
        }
    }
}
