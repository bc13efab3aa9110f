//! A buffer of encoded values, each starting on a byte.

use tickwire_delta::{BitReader, BitWriter};

/// Values that were encoded ahead of time, to be copied into packets in any order.
#[derive(Debug, Default)]
pub(crate) struct Spans {
    bits: BitWriter,
    joined: BitWriter,
}

/// One of the values in [`Spans`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(Rust, packed(4))]
pub(crate) struct Span {
    /// The bits themselves if they fit a word, as most deltas do. Otherwise their first byte.
    word: u64,
    bits: u32,
}

/// The most bits that are read or written at once.
const WORD: u32 = 56;

impl Span {
    /// It stops at 512 MiB, which is far more than can be sent.
    pub(crate) fn bits(self) -> usize {
        self.bits as usize
    }
}

impl Spans {
    pub(crate) fn clear(&mut self) {
        self.bits.clear();
    }

    #[inline]
    pub(crate) fn record(&mut self, write: impl FnOnce(&mut BitWriter)) -> Span {
        self.bits.align();
        let first_byte = self.bits.byte_len();
        write(&mut self.bits);
        let bits = u32::try_from(self.bits.bit_len() - first_byte * 8).unwrap_or(u32::MAX);
        let mut word = first_byte as u64;
        if bits <= WORD {
            let mut source = BitReader::new(&self.bits.as_bytes()[first_byte..]);
            word = source.read_bits(bits).unwrap_or_default();
            self.bits.truncate(first_byte * 8);
        }
        Span { word, bits }
    }

    /// Records the bits of `parts` as one value.
    #[inline]
    pub(crate) fn concatenate(&mut self, parts: impl Iterator<Item = Span>) -> Span {
        let mut joined = std::mem::take(&mut self.joined);
        joined.clear();
        parts.for_each(|part| self.copy(part, &mut joined));
        let span = self.record(|out| copy_bits(joined.as_bytes(), joined.bit_len(), out));
        self.joined = joined;
        span
    }

    #[inline]
    pub(crate) fn copy(&self, span: Span, out: &mut BitWriter) {
        match span.bits {
            ..=WORD => out.write_bits(span.word, span.bits),
            _ => copy_bits(
                &self.bits.as_bytes()[span.word as usize..],
                span.bits(),
                out,
            ),
        }
    }
}

/// Writes the first bits of `bytes`.
pub(crate) fn copy_bits(bytes: &[u8], mut bits: usize, out: &mut BitWriter) {
    let mut source = BitReader::new(bytes);
    while bits > 0 {
        let count = bits.min(WORD as usize);
        let word = source.read_bits(count as u32).unwrap_or_default();
        out.write_bits(word, count as u32);
        bits -= count;
    }
}
