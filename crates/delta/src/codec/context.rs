//! What a codec is handed while it writes or reads one value.

use core::convert::Infallible;

use super::Mode;
use super::attributes::Attributes;
use super::grid::Grid;
use crate::{BitReader, BitWriter, DecodeError};

/// The output and circumstances of one value being written.
pub struct Encoder<'a, P> {
    /// The output.
    pub bits: &'a mut BitWriter,
    /// What both ends know.
    pub shared: Shared,
    probe: P,
}

impl<'a, P: Probe> Encoder<'a, P> {
    #[inline]
    pub(crate) fn new(bits: &'a mut BitWriter, mode: Mode, age: u32, probe: P) -> Self {
        Self {
            bits,
            shared: Shared::new(mode, age),
            probe,
        }
    }

    /// Marks the start of a field or variant.
    #[inline]
    pub fn enter(&mut self, name: &'static str) {
        self.probe.enter(name, self.bits.bit_len());
    }

    /// Marks its end.
    #[inline]
    pub fn leave(&mut self) {
        self.probe.leave(self.bits.bit_len());
    }

    /// Writes the field `name` with code that cannot be generic over the probe, which then hears
    /// nothing from inside it.
    #[inline]
    pub(super) fn within<R>(
        &mut self,
        name: &'static str,
        write: impl FnOnce(&mut Encoder<'_, ()>) -> R,
    ) -> R {
        self.enter(name);
        let mut inner = Encoder {
            bits: &mut *self.bits,
            shared: self.shared.clone(),
            probe: (),
        };
        let result = write(&mut inner);
        self.shared = inner.shared;
        self.leave();
        result
    }

    /// Marks a reference that is written whole.
    #[inline]
    pub(super) fn refer(&mut self, number: u64) {
        self.probe.refer(number);
    }

    /// Writes the length of a collection or string.
    pub(super) fn write_len<A: Attributes>(&mut self, len: usize) {
        match self.shared.mode.max_len::<A>() {
            Some(max @ ..SMALL_BOUND) => self.bits.write_ranged(len as i64, 0..=max as i64),
            _ => self.bits.write_gamma(len as u64, LEN_ORDER),
        }
    }
}

/// The input and circumstances of one value being read.
pub struct Decoder<'a> {
    /// The input.
    pub bits: BitReader<'a>,
    /// What both ends know.
    pub shared: Shared,
}

impl<'a> Decoder<'a> {
    /// Runs `read`, and advances `reader` only if it succeeds.
    #[inline]
    pub(crate) fn run(
        reader: &mut BitReader<'a>,
        mode: Mode,
        age: u32,
        read: impl FnOnce(&mut Self) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        let mut input = Self {
            bits: reader.clone(),
            shared: Shared::new(mode, age),
        };
        read(&mut input)?;
        *reader = input.bits;
        Ok(())
    }

    pub(super) fn read_len<A: Attributes>(&mut self) -> Result<usize, DecodeError> {
        let max_len = self.shared.mode.max_len::<A>();
        let len = match max_len {
            Some(max @ ..SMALL_BOUND) => self.bits.read_bits(crate::bits::width(max as u64))?,
            _ => self.bits.read_gamma(LEN_ORDER)?,
        };
        usize::try_from(len)
            .ok()
            .filter(|len| max_len.is_none_or(|max| *len <= max))
            .ok_or(DecodeError::TooLong)
    }
}

/// Lengths with a bound under this take a fixed number of bits.
const SMALL_BOUND: usize = 32;
const LEN_ORDER: u32 = 2;

/// What the writer and the reader of a value both know at the same point in it.
#[derive(Clone)]
pub struct Shared {
    /// Set by a struct just before it codes a position.
    pub guide: Guide,
    pub(crate) mode: Mode,
    pub(super) age: Age,
    /// How much wider than usual the residuals so far were, in quarter bits. A bump or a turn
    /// upsets every number of a value at once.
    pub(super) surprise: i32,
}

impl Shared {
    #[inline]
    fn new(mode: Mode, age: u32) -> Self {
        Self {
            guide: Guide::default(),
            mode,
            age: Age::new(age),
            surprise: 0,
        }
    }
}

/// Either end, so that one body of code models both and they cannot drift apart.
///
/// A writer sends the value that it is given and returns it. A reader returns what it reads.
pub(super) trait Channel {
    type Error;

    fn shared(&mut self) -> &mut Shared;
    fn flag(&mut self, value: bool) -> Result<bool, Self::Error>;
    fn gamma(&mut self, value: u64, order: u32) -> Result<u64, Self::Error>;
    fn rice(&mut self, value: u64, order: u32) -> Result<u64, Self::Error>;
    /// What a writer knew all along, or the same as a reader has worked it out.
    fn known_or(known: i64, read: i64) -> i64;
    /// The same for a point of `grid`, which a reader must check.
    fn admit(grid: Grid, known: i64, read: i64) -> Result<i64, Self::Error>;
}

impl<P> Channel for Encoder<'_, P> {
    type Error = Infallible;

    #[inline(always)]
    fn shared(&mut self) -> &mut Shared {
        &mut self.shared
    }

    #[inline(always)]
    fn flag(&mut self, value: bool) -> Result<bool, Infallible> {
        self.bits.write_bool(value);
        Ok(value)
    }

    #[inline(always)]
    fn gamma(&mut self, value: u64, order: u32) -> Result<u64, Infallible> {
        self.bits.write_gamma(value, order);
        Ok(value)
    }

    #[inline(always)]
    fn rice(&mut self, value: u64, order: u32) -> Result<u64, Infallible> {
        self.bits.write_rice(value, order);
        Ok(value)
    }

    #[inline(always)]
    fn known_or(known: i64, _: i64) -> i64 {
        known
    }

    #[inline(always)]
    fn admit(_: Grid, known: i64, _: i64) -> Result<i64, Infallible> {
        Ok(known)
    }
}

impl Channel for Decoder<'_> {
    type Error = DecodeError;

    #[inline(always)]
    fn shared(&mut self) -> &mut Shared {
        &mut self.shared
    }

    #[inline(always)]
    fn flag(&mut self, _: bool) -> Result<bool, DecodeError> {
        self.bits.read_bool()
    }

    #[inline(always)]
    fn gamma(&mut self, _: u64, order: u32) -> Result<u64, DecodeError> {
        self.bits.read_gamma(order)
    }

    #[inline(always)]
    fn rice(&mut self, _: u64, order: u32) -> Result<u64, DecodeError> {
        self.bits.read_rice(order)
    }

    #[inline(always)]
    fn known_or(_: i64, read: i64) -> i64 {
        read
    }

    #[inline(always)]
    fn admit(grid: Grid, _: i64, read: i64) -> Result<i64, DecodeError> {
        grid.admit(read)
    }
}

/// A velocity at the baseline and now, in its own steps.
#[derive(Clone, Copy, Default)]
pub struct Guide {
    /// At the baseline.
    pub old: [i32; 3],
    /// In the value being coded.
    pub new: [i32; 3],
}

/// The ticks since the baseline.
#[derive(Clone, Copy)]
pub(super) struct Age {
    pub(super) ticks: i64,
    /// `2^24 / ticks`, so that a value needs one division and not one per number.
    pub(super) inverse: i64,
}

impl Age {
    #[inline]
    fn new(ticks: u32) -> Self {
        let ticks = ticks.clamp(1, 1024);
        Self {
            ticks: i64::from(ticks),
            inverse: i64::from((1 << 24) / ticks),
        }
    }
}

/// Hears where each field starts and ends.
pub trait Probe {
    /// A field or variant starts at this bit.
    fn enter(&mut self, name: &'static str, position: usize);
    /// The innermost one ends at this bit.
    fn leave(&mut self, position: usize);
    /// The value refers to the thing with this number.
    #[inline]
    fn refer(&mut self, _number: u64) {}
}

impl Probe for () {
    #[inline]
    fn enter(&mut self, _: &'static str, _: usize) {}
    #[inline]
    fn leave(&mut self, _: usize) {}
}
